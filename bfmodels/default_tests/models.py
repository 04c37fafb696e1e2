"""The PyMC models of the simple default tests. Their flat priors are the same in every hypothesis."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bfmodels.backend.audit.labels import attach_lineage
from bfmodels.backend.build.priors import build_prior
from bfmodels.core.arrays import Array
from bfmodels.core.prior import Prior
from bfmodels.default_tests.contingency import table_weights
from bfmodels.hypotheses.hypothesis import Hypothesis


def _standard_scores(size: int) -> Array:
    """Stand-in data with mean 0 and variance 1, for a test that was given only statistics."""
    steps = np.arange(size) - (size - 1) / 2
    return steps / steps.std(ddof=1) if size > 1 else steps


def scale_parameter(name: str, guess: Array | float, **options: object) -> pt.TensorVariable:
    """Jeffreys's prior, which is flat in the log."""
    return pm.Deterministic(name, pt.exp(pm.Flat(f"log_{name}", initval=np.log(guess), **options)))


def t_model(
    groups: list[Array] | None,
    means: list[Array],
    sizes: list[Array],
    mu: float,
    prior: Prior,
    equal_var: bool,
) -> Hypothesis:
    counts = [np.ravel(each).astype(int) for each in sizes]
    if groups is None:
        groups = [
            np.concatenate(
                [m + _standard_scores(n) for m, n in zip(np.ravel(own), count, strict=True)]
            )
            for own, count in zip(means, counts, strict=True)
        ]
    study = np.concatenate([np.repeat(range(len(count)), count) for count in counts])
    y, is_first = np.concatenate(groups), np.arange(len(study)) < len(groups[0])
    shape = () if len(counts[0]) == 1 else (len(counts[0]),)
    with pm.Model(model=None) as model:
        delta = build_prior(prior, "delta")
        sigma = scale_parameter("sigma", np.full(shape, y.std()), shape=shape)
        spread = sigma[study] if shape else sigma
        mean = mu + delta * spread
        if len(groups) == 2:
            level = pm.Flat("grand_mean", shape=shape, initval=np.full(shape, y.mean()))
            mean = (level[study] if shape else level) + (is_first - 0.5) * mean
        if not equal_var:
            share = pm.Beta("variance_share", 1, 1)
            spread = spread * pt.sqrt(2 * pt.where(is_first, share, 1 - share))
        pm.Normal("y", mean, spread, observed=y)
    return Hypothesis(attach_lineage(model, "t test"))


def correlation_model(data: Array | None, r: float, size: int, kappa: float) -> Hypothesis:
    if data is None:
        first = _standard_scores(size)
        second = first**2 - np.mean(first**2)
        data = np.array([first, r * first + np.sqrt(1 - r**2) * second / second.std(ddof=1)])
    with pm.Model(model=None) as model:
        rho = pm.Deterministic("rho", 2 * pm.Beta("rho_unit", 1 / kappa, 1 / kappa) - 1)
        mean, sigma = (
            pm.Flat("mean", shape=2, initval=data.mean(axis=1)),
            scale_parameter("sigma", data.std(axis=1), shape=2),
        )
        pm.Normal("x", mean[0], sigma[0], observed=data[0])
        pm.Normal(
            "y",
            mean[1] + rho * sigma[1] * (data[0] - mean[0]) / sigma[0],
            sigma[1] * pt.sqrt(1 - rho**2),
            observed=data[1],
        )
    return Hypothesis(attach_lineage(model, "correlation test"))


def ab_model(successes: Array, trials: Array, prior: Prior) -> Hypothesis:
    with pm.Model(model=None, coords={"arm": ["control", "treatment"]}) as model:
        log_odds = pm.Normal("beta") + build_prior(prior, "psi") * np.array([-0.5, 0.5])
        rates = pm.Deterministic("p", pt.sigmoid(log_odds), dims="arm")
        pm.Deterministic("difference", rates[1] - rates[0])
        pm.Deterministic("lift", rates[1] / rates[0] - 1)
        pm.Binomial("y", trials, logit_p=log_odds, observed=successes, dims="arm")
    return Hypothesis(model)


def contingency_model(counts: Array, sampling: str, a: float, associated: bool) -> Hypothesis:
    """For fixed column totals, ``counts`` comes transposed."""
    (rows, columns), total = counts.shape, counts.sum()
    with pm.Model(model=None) as model:
        if sampling == "hypergeometric":
            _first_cell(counts, a, associated)
        elif sampling in ("rows", "columns"):
            weights = (
                np.full(counts.shape, a) if associated else np.full(columns, rows * (a - 1) + 1)
            )
            pm.Multinomial("y", counts.sum(axis=1), pm.Dirichlet("p", weights), observed=counts)
        elif associated and sampling == "poisson":
            pm.Poisson(
                "y",
                pm.Gamma("rate", a, counts.size * a / total, shape=counts.size),
                observed=counts.ravel(),
            )
        elif associated:
            pm.Multinomial(
                "y", total, pm.Dirichlet("p", np.full(counts.size, a)), observed=counts.ravel()
            )
        else:
            by_row = pm.Dirichlet("p_row", np.full(rows, columns * (a - 1) + 1))
            cells = pt.outer(
                by_row, pm.Dirichlet("p_column", np.full(columns, rows * (a - 1) + 1))
            ).ravel()
            if sampling == "joint":
                pm.Multinomial("y", total, cells, observed=counts.ravel())
            else:
                rate = pm.Gamma(
                    "rate", counts.size * a - (rows - 1) * (columns - 1), counts.size * a / total
                )
                pm.Poisson("y", rate * cells, observed=counts.ravel())
    return Hypothesis(model)


def _first_cell(counts: Array, a: float, associated: bool) -> None:
    """With all totals fixed, one cell gives the table."""
    if not associated:
        pm.HyperGeometric(
            "y", counts.sum(), counts[0].sum(), counts[:, 0].sum(), observed=counts[0, 0]
        )
        return
    logs, place = table_weights(counts, a)
    weights = np.append(np.zeros(int(counts[0, 0]) - place), np.exp(logs))
    pm.Categorical("y", weights / weights.sum(), observed=counts[0, 0])
