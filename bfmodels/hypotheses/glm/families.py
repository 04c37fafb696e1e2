"""The table of families. Nothing outside it knows one family from another."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bfmodels.core.errors import InputError, unknown_name
from bfmodels.core.prior import Prior
from bfmodels.hypotheses.glm import likelihoods, outcomes
from bfmodels.hypotheses.glm.family import Family, Parameter, Predictor, ResidualSd
from bfmodels.hypotheses.glm.outcomes import Outcome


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


def _expected_score(x: Predictor, inverse_link: Callable[[Any], Any] = pt.sigmoid) -> Any:
    """Levels that are numbers are their own scores, and others count from 1."""
    levels = x.outcome.levels
    are_numbers = all(isinstance(level, int | float) for level in levels)
    scores = np.array(levels if are_numbers else range(1, len(levels) + 1), dtype=float)
    above = inverse_link(x.linear[..., None] - x.parameters["threshold"])
    return scores[0] + pt.sum(np.diff(scores) * above, axis=-1)


def _part_of_the_spread(outcome: Outcome) -> Prior:
    """It keeps away from zero, where the likelihood has a wall or one part is lost."""
    return Prior("Gamma", alpha=3, beta=5 / outcome.unit)


def _mean_of_logs(x: Predictor) -> Any:
    return pt.exp(x.linear + x.parameters["sigma"] ** 2 / 2)


def _mean_with_zeros(x: Predictor) -> Any:
    return x.parameters["psi"] * pt.exp(x.linear)


_GUMBEL_SD = math.pi / math.sqrt(6)
_SIGMA = Parameter("sigma", "the residual sd", lambda x: Prior("HalfStudentT", nu=4, sigma=x.unit))
_IN_SIGMAS = ResidualSd("{sigma}", lambda x: x["sigma"])
_DISPERSION = Parameter("alpha", "the shape", lambda _: Prior("LogNormal", mu=1, sigma=1.5))
_NOT_INFLATED = Parameter(
    "psi", "the share of rows that are no extra zero", lambda _: Prior("Beta", alpha=1, beta=1)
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
        effect_unit=_IN_SIGMAS,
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
        effect_unit=_IN_SIGMAS,
        aliases=("studentt", "student"),
    ),
    Family(
        "lognormal",
        "log-normal",
        outcomes.POSITIVE,
        pm.LogNormal,
        _linear_mu,
        mean=_mean_of_logs,
        parameters=(_SIGMA,),
        effect_unit=_IN_SIGMAS,
        link="log",
        ratio="ratio",
    ),
    Family(
        "shifted_lognormal",
        "shifted log-normal",
        outcomes.SHIFTED,
        likelihoods.ShiftedLogNormal(),
        _linear_mu,
        mean=lambda x: x.parameters["shift"] + _mean_of_logs(x),
        parameters=(
            _SIGMA,
            Parameter(
                "shift",
                "the shift",
                lambda x: Prior("Uniform", lower=0, upper=x.values.min().item()),
            ),
        ),
        effect_unit=_IN_SIGMAS,
        link="log",
        ratio="ratio beyond the shift",
    ),
    Family(
        "exgaussian",
        "ex-Gaussian",
        outcomes.REAL,
        pm.ExGaussian,
        lambda x: {"mu": x.linear - x.parameters["nu"], **x.parameters},
        mean=lambda x: x.linear,
        parameters=(
            Parameter("sigma", "the sd of the normal part", _part_of_the_spread),
            Parameter("nu", "the mean of the exponential part", _part_of_the_spread),
        ),
        effect_unit=ResidualSd(
            "hypot({sigma}, {nu})", lambda x: pt.sqrt(x["sigma"] ** 2 + x["nu"] ** 2)
        ),
    ),
    Family(
        "gamma",
        "gamma",
        outcomes.POSITIVE,
        pm.Gamma,
        lambda x: {"beta": x.parameters["alpha"] * pt.exp(-x.linear), **x.parameters},
        mean=lambda x: pt.exp(x.linear),
        parameters=(
            Parameter(
                "alpha",
                "the shape",
                lambda x: Prior("LogNormal", mu=-2 * math.log(x.unit), sigma=2),
            ),
        ),
        effect_unit=ResidualSd("{alpha}**-0.5", lambda x: x["alpha"] ** -0.5),
        link="log",
        ratio="ratio",
    ),
    Family(
        "weibull",
        "Weibull",
        outcomes.POSITIVE,
        pm.Weibull,
        lambda x: {
            "beta": pt.exp(x.linear - pt.gammaln(1 + 1 / x.parameters["alpha"])),
            **x.parameters,
        },
        mean=lambda x: pt.exp(x.linear),
        parameters=(
            Parameter(
                "alpha",
                "the shape",
                lambda x: Prior("LogNormal", mu=math.log(_GUMBEL_SD / x.unit), sigma=1),
            ),
        ),
        effect_unit=ResidualSd("(1.283 / {alpha})", lambda x: _GUMBEL_SD / x["alpha"]),
        link="log",
        ratio="ratio",
    ),
    Family(
        "beta",
        "beta",
        outcomes.SHARES,
        pm.Beta,
        lambda x: {
            "alpha": x.parameters["kappa"] * pt.sigmoid(x.linear),
            "beta": x.parameters["kappa"] * pt.sigmoid(-x.linear),
        },
        mean=lambda x: pt.sigmoid(x.linear),
        parameters=(
            Parameter("kappa", "the precision", lambda _: Prior("LogNormal", mu=2.5, sigma=2)),
        ),
        link="logit",
        ratio="odds ratio",
    ),
    Family(
        "bernoulli",
        "logistic",
        outcomes.BINARY,
        pm.Bernoulli,
        lambda x: {"logit_p": x.linear},
        mean=lambda x: pt.sigmoid(x.linear),
        link="logit",
        ratio="odds ratio",
    ),
    Family(
        "binomial",
        "binomial logistic",
        outcomes.SUCCESSES,
        pm.Binomial,
        lambda x: {"n": x.outcome.trials, "logit_p": x.linear},
        mean=lambda x: pt.sigmoid(x.linear),
        link="logit",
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
        parameters=(_DISPERSION,),
        link="log",
        ratio="rate ratio",
    ),
    Family(
        "zero_inflated_poisson",
        "zero-inflated Poisson",
        outcomes.COUNTS,
        pm.ZeroInflatedPoisson,
        _exponential_mu,
        mean=_mean_with_zeros,
        parameters=(_NOT_INFLATED,),
        link="log",
        ratio="rate ratio",
        aliases=("zip",),
    ),
    Family(
        "zero_inflated_negativebinomial",
        "zero-inflated negative binomial",
        outcomes.COUNTS,
        pm.ZeroInflatedNegativeBinomial,
        _exponential_mu,
        mean=_mean_with_zeros,
        parameters=(_DISPERSION, _NOT_INFLATED),
        link="log",
        ratio="rate ratio",
        aliases=("zinb", "zero_inflated_negbinomial"),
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
        link="logit",
        ratio="odds ratio",
        has_intercept=False,
        aliases=("ordinal",),
    ),
)


def _with_probit(logistic: Family) -> Family:
    family = replace(
        logistic, title=logistic.title.replace("logistic", "probit"), link="probit", ratio=None
    )
    if logistic.distribution is pm.OrderedLogistic:
        mean = partial(_expected_score, inverse_link=pm.math.invprobit)
        return replace(family, distribution=likelihoods.ordered_probit, mean=mean)
    return replace(
        family,
        arguments=lambda x: logistic.arguments(
            replace(x, linear=likelihoods.normal_log_odds(x.linear))
        ),
        mean=lambda x: pm.math.invprobit(x.linear),
    )


_PROBITS = tuple(_with_probit(each) for each in FAMILIES if "logistic" in each.title)


def _key(name: Any) -> str:
    return re.sub(r"[-_ ]", "", str(name).casefold())


def family_named(name: Any, link: Any = None) -> Family:
    found = [x for x in (*FAMILIES, *_PROBITS) if _key(name) in map(_key, (x.name, *x.aliases))]
    if not found:
        raise unknown_name("family", str(name).casefold(), [family.name for family in FAMILIES])
    for family in found:
        if link is None or _key(link) == family.link:
            return family
    links = " or ".join(repr(each.link) for each in found)
    raise InputError(f"The link of the {found[0].name} family is {links}, not {link!r:.40}.")
