"""The prior of a regression's standardised effects."""

from typing import Any

from bfmodels.core.errors import InputError, require_positive
from bfmodels.core.prior import Prior
from bfmodels.hypotheses.bell_prior import BellPrior

DEFAULT_SCALE = 0.5


def standard_prior(given: Any, scale: float | None, *, has_residual_sd: bool) -> BellPrior:
    """Effects can be many residual sds, so there the default has the default tests' heavy tails."""
    if given is None:
        width = DEFAULT_SCALE if scale is None else require_positive("scale", scale)
        heavy, light = Prior("Cauchy", alpha=0, beta=width), Prior("Normal", mu=0, sigma=width)
        return BellPrior.of(heavy if has_residual_sd else light)
    if scale is not None:
        raise InputError("Pass scale= for the default prior, or effect_prior=, but not both.")
    prior = BellPrior.of(given, "effect_prior", "For any other, state each term's in priors=.")
    if prior.location:
        raise InputError(
            "effect_prior must be centred on 0, since it serves every term and either order of "
            "the levels. For an effect with a direction, state its prior in priors=."
        )
    return prior
