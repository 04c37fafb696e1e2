"""Run PyMC's samplers."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from bfmodels.core.errors import EstimationError, require_choice, require_count

# Each retry of a troubled fit takes smaller steps after a longer warm-up.
ATTEMPTS: tuple[dict[str, Any], ...] = (
    {},
    {"target_accept": 0.95, "tune": 1_500},
    {"target_accept": 0.99, "tune": 2_000, "draws": 2_500},
)


def require_sampler_options(options: Mapping[str, Any]) -> None:
    """A misspelt option is refused even if the route never samples."""
    known = {*inspect.signature(pm.sample).parameters, "target_accept", "max_treedepth", "nuts"}
    for name in options:
        require_choice("option", name, sorted(known - {"kwargs", "model", "return_inferencedata"}))
    for name in ("draws", "chains"):
        require_count(name, options.get(name, 1))


def sample_posterior(
    model: pm.Model,
    options: Mapping[str, Any],
    attempt: int,
    progressbar: bool,
    rng: np.random.Generator,
) -> xr.DataTree:
    """By nutpie, which PyMC chooses whenever NUTS can sample every variable."""
    settings = {"draws": 1_000, "chains": 4, "compute_convergence_checks": False, **options}
    if "step" not in options:
        nuts = settings["nuts"] = dict(options.get("nuts") or {})
        if "target_accept" in nuts:
            settings["target_accept"] = nuts.pop("target_accept")
        settings |= {name: max(x, settings.get(name) or 0) for name, x in ATTEMPTS[attempt].items()}
    settings.setdefault("quiet", not progressbar)
    try:
        return pm.sample(model=model, progressbar=progressbar, random_seed=rng, **settings)
    except (pm.exceptions.SamplingError, RuntimeError) as error:
        raise EstimationError(
            f"The sampler failed: {error} Give initvals= at which the data are possible."
        ) from error
