"""Regions in which every group's effect has one sign."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import bfmodels as bf
from bfmodels.inference import nested
from tests.support.helpers import QUIET
from tests.support.trials import trials

SD = 0.4


def log_evidence_on_a_grid(y, sign, spread_prior):
    """The effects integrate in closed form, and leave their mean and their spread."""
    tau = np.geomspace(1e-5, 5, 400)[:, None]
    ratio = np.sinh(u := np.linspace(-1, 11, 500))
    mu, precision = sign * tau * ratio, tau**-2 + SD**-2
    prior = stats.norm.logpdf(mu) + spread_prior.logpdf(tau) + np.log(tau**2 * np.cosh(u))
    logs = sum(
        stats.norm.logpdf(x, mu, np.hypot(tau, SD))
        + special.log_ndtr(sign * (mu / tau**2 + x / SD**2) / np.sqrt(precision))
        for x in y
    )
    inside = special.logsumexp(prior + len(y) * special.log_ndtr(ratio))
    return special.logsumexp(prior + logs) - inside


@pytest.mark.parametrize(
    ("sign", "spread", "law"),
    [
        pytest.param(1, lambda: pm.HalfNormal("tau"), stats.halfnorm(), marks=pytest.mark.slow),
        pytest.param(-1, lambda: pm.HalfNormal("tau"), stats.halfnorm(), marks=pytest.mark.slow),
        # No draw of this prior has 200 effects of one sign.
        (1, lambda: pm.LogNormal("tau", 1, 0.1), stats.lognorm(0.1, scale=np.e)),
    ],
)
def test_two_hundred_effects_of_one_sign(sign, spread, law):
    y = np.random.default_rng(0).normal(0.3, 0.6, 200)
    with pm.Model() as model:
        theta = pm.Deterministic("theta", pm.Normal("mu") + spread() * pm.Normal("z", shape=200))
        pm.Normal("y", theta, SD, observed=y)
    found = bf.evidence(bf.Hypothesis(model).where(f"{sign} * theta > 0"), **QUIET)
    assert found.mcse < 0.02
    truth = log_evidence_on_a_grid(y, sign, law)
    assert found.log_evidence == pytest.approx(truth, abs=4 * found.mcse)
    assert np.all(sign * found.posterior.draws()["posterior"]["theta"] > 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("correct ~ cue + (1 + cue|subject)", {"family": "bernoulli"}),
        (
            "rt ~ cue + (1 + cue|subject) + (1 + cue|item)",
            {"family": "lognormal", "correlated": True},
        ),
    ],
)
def test_it_agrees_with_the_share_of_draws(formula, options, monkeypatch):
    positive = bf.glm(formula, trials(10, 16, 0.4), **options).where(
        "cue_difference + `cue|subject` > 0"
    )
    with monkeypatch.context() as patch:
        patch.setattr(nested, "integral_by_groups", lambda *_: None)
        by_draws = bf.evidence(positive, target_mcse=0.02, **QUIET)
    monkeypatch.setattr(nested, "_mean_within", lambda *_: None)
    monkeypatch.setattr(nested, "integrate_region", None)
    by_walls = bf.evidence(positive, target_mcse=0.02, **QUIET)
    allowed = 4 * np.hypot(by_draws.mcse, by_walls.mcse)
    assert by_walls.log_evidence == pytest.approx(by_draws.log_evidence, abs=allowed)
