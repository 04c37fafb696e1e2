"""The table of families. Nothing outside it knows one family from another."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bfmodels.core.errors import unknown_name
from bfmodels.core.prior import Prior
from bfmodels.hypotheses.glm import outcomes
from bfmodels.hypotheses.glm.outcomes import Outcome, OutcomeKind


@dataclass(frozen=True)
class Parameter:
    """One of a family's own parameters: its default prior, and further options for PyMC."""

    name: str
    meaning: str
    prior: Callable[[Outcome], Prior]
    options: Callable[[Outcome], Mapping[str, Any]] = lambda _: {}


@dataclass(frozen=True)
class Predictor:
    """What a likelihood is made from: the linear predictor and the family's own parameters."""

    linear: Any
    parameters: Mapping[str, Any]
    outcome: Outcome


@dataclass(frozen=True)
class Family:
    """A likelihood with its link.

    Attributes
    ----------
    name, aliases
        In lower case. Hyphens, underscores and spaces do not matter in what the user writes.
    title, link
        In a paragraph's words.
    ratio
        What the exponential of an effect is; None if effects are in the outcome's units.
    outcome
        How the formula's left side is read and checked.
    distribution, arguments
        The PyMC distribution, and its keyword arguments.
    mean
        The expected outcome, for the marginal means.
    parameters
        Those beside the linear predictor. ``priors=`` can replace their priors by name.
    effect_unit
        The parameter in whose units the effects are standardised; None for the link scale's.
    has_intercept
        False if the family's own parameters take its place.
    """

    name: str
    title: str
    outcome: OutcomeKind
    distribution: Callable[..., Any]
    arguments: Callable[[Predictor], Mapping[str, Any]]
    mean: Callable[[Predictor], Any]
    parameters: tuple[Parameter, ...] = ()
    effect_unit: str | None = None
    link: str = "outcome's"
    ratio: str | None = None
    has_intercept: bool = True
    aliases: tuple[str, ...] = ()


def _linear_mu(x: Predictor) -> Mapping[str, Any]:
    return {"mu": x.linear, **x.parameters}


def _exponential_mu(x: Predictor) -> Mapping[str, Any]:
    return {"mu": pt.exp(x.linear), **x.parameters}


def _threshold_options(outcome: Outcome) -> Mapping[str, Any]:
    count = len(outcome.levels) - 1
    if count == 1:
        return {"shape": count}
    ordered = pm.distributions.transforms.ordered
    return {"shape": count, "transform": ordered, "initval": np.linspace(-1, 1, count)}


def _expected_score(x: Predictor) -> Any:
    """Levels that are numbers are their own scores, and others count from 1."""
    levels = x.outcome.levels
    are_numbers = all(isinstance(level, int | float) for level in levels)
    scores = np.array(levels if are_numbers else range(1, len(levels) + 1), dtype=float)
    above = pt.sigmoid(x.linear[..., None] - x.parameters["threshold"])
    return scores[0] + pt.sum(np.diff(scores) * above, axis=-1)


_SIGMA = Parameter(
    "sigma", "the residual sd", lambda outcome: Prior("HalfStudentT", nu=4, sigma=outcome.unit)
)

FAMILIES = (
    Family(
        "gaussian",
        "linear",
        outcomes.REAL,
        pm.Normal,
        _linear_mu,
        mean=lambda x: x.linear,
        parameters=(_SIGMA,),
        effect_unit="sigma",
        aliases=("normal",),
    ),
    Family(
        "t",
        "robust (Student t)",
        outcomes.REAL,
        pm.StudentT,
        _linear_mu,
        mean=lambda x: x.linear,
        parameters=(
            _SIGMA,
            Parameter("nu", "the degrees of freedom", lambda _: Prior("Gamma", alpha=2, beta=0.1)),
        ),
        effect_unit="sigma",
        aliases=("studentt", "student"),
    ),
    Family(
        "lognormal",
        "log-normal",
        outcomes.POSITIVE,
        pm.LogNormal,
        _linear_mu,
        mean=lambda x: pt.exp(x.linear + x.parameters["sigma"] ** 2 / 2),
        parameters=(_SIGMA,),
        effect_unit="sigma",
        link="log",
        ratio="ratio",
    ),
    Family(
        "bernoulli",
        "logistic",
        outcomes.BINARY,
        pm.Bernoulli,
        lambda x: {"logit_p": x.linear},
        mean=lambda x: pt.sigmoid(x.linear),
        link="log-odds",
        ratio="odds ratio",
    ),
    Family(
        "binomial",
        "binomial logistic",
        outcomes.SUCCESSES,
        pm.Binomial,
        lambda x: {"n": x.outcome.trials, "logit_p": x.linear},
        mean=lambda x: pt.sigmoid(x.linear),
        link="log-odds",
        ratio="odds ratio",
    ),
    Family(
        "poisson",
        "Poisson",
        outcomes.COUNTS,
        pm.Poisson,
        _exponential_mu,
        mean=lambda x: pt.exp(x.linear),
        link="log",
        ratio="rate ratio",
    ),
    Family(
        "negativebinomial",
        "negative binomial",
        outcomes.COUNTS,
        pm.NegativeBinomial,
        _exponential_mu,
        mean=lambda x: pt.exp(x.linear),
        parameters=(
            Parameter("alpha", "the shape", lambda _: Prior("LogNormal", mu=1, sigma=1.5)),
        ),
        link="log",
        ratio="rate ratio",
    ),
    Family(
        "cumulative",
        "ordinal logistic",
        outcomes.ORDERED,
        pm.OrderedLogistic,
        lambda x: {"eta": x.linear, "cutpoints": x.parameters["threshold"], "compute_p": False},
        mean=_expected_score,
        parameters=(
            Parameter(
                "threshold",
                "the ordered thresholds",
                lambda _: Prior("Normal", mu=0, sigma=2.5),
                _threshold_options,
            ),
        ),
        link="log-odds",
        ratio="odds ratio",
        has_intercept=False,
        aliases=("ordinal",),
    ),
)


def _key(name: Any) -> str:
    return re.sub(r"[-_ ]", "", str(name).casefold())


def family_named(name: Any) -> Family:
    for family in FAMILIES:
        if _key(name) in map(_key, (family.name, *family.aliases)):
            return family
    raise unknown_name("family", _key(name), [family.name for family in FAMILIES])
