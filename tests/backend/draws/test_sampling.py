"""Our own sampling: its starts, its failures, and what it leaves alone."""

import signal
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import wraps

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bfmodels as bf
from bfmodels.core.threads import WARNINGS_LOCK
from tests.support.helpers import QUIET, assert_evidence

Y = np.array([1.0, 2.0, 0.5])
TRUTH = stats.multivariate_normal.logpdf(Y, cov=np.eye(3) + 2)
BY_NUTS = {"method": "bridge", **QUIET}


def two_means():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a") + pm.Normal("b", 0, 1), observed=Y)
    return model


def replace_sampler(monkeypatch, function):
    monkeypatch.setattr("pymc.sample", wraps(pm.sample)(function))


def test_ctrl_c_arrives_although_the_sampler_swallows_it(monkeypatch):
    sample = pm.sample

    def swallowing(**options):
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        return sample(**options)

    replace_sampler(monkeypatch, swallowing)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        bf.evidence(two_means(), **BY_NUTS)
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


def test_a_partial_trace_is_not_used():
    def stop(trace, draw):
        if draw.draw_idx == 700:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bf.evidence(two_means(), callback=stop, tune=100, cores=1, nuts_sampler="pymc", **BY_NUTS)


def test_a_panic_in_the_sampler_is_a_refusal(monkeypatch):
    def panicking(**options):
        raise type("PanicException", (BaseException,), {"__module__": "pyo3_runtime"})("overflow")

    replace_sampler(monkeypatch, panicking)
    with pytest.raises(bf.EstimationError, match="sampler failed.*overflow"):
        bf.evidence(two_means(), **BY_NUTS)


def test_a_huge_negative_potential_is_an_impossible_region():
    with pm.Model() as model:
        share = pm.Dirichlet("share", np.ones(6))
        pm.Potential("box", pm.math.switch((share[0] > 0.6) & (share[0] < 0.7), 0.0, -1e100))
        pm.Multinomial("y", 12, share, observed=[7, 1, 2, 0, 1, 1])
    inside = np.diff(stats.beta.cdf([0.6, 0.7], 8, 10)).item()
    found = bf.evidence(bf.Hypothesis(model, potentials={"box": "likelihood"}), **QUIET)
    assert_evidence(found, np.log(inside / 6188))  # the number of tables with a total of 12


def test_chains_start_well_in_any_units():
    x = np.linspace(400, 530, 40)
    counts = np.random.default_rng(0).poisson(np.exp(0.004 * x))
    with pm.Model() as model:
        pm.Poisson("y", pm.math.exp(pm.Normal("slope", 0, 0.01) * x), observed=counts)
    grid = np.linspace(0.002, 0.006, 2001)
    joint = stats.poisson.pmf(counts, np.exp(np.outer(grid, x))).prod(1) * stats.norm.pdf(
        grid, 0, 0.01
    )
    found = bf.evidence(model, **BY_NUTS)
    assert_evidence(found, np.log(np.trapezoid(joint, grid)))
    assert found.diagnostics["fits"] == 1


def test_warning_filters_are_swapped_only_under_the_lock(monkeypatch):
    def run():
        for method in ("bridge", "auto", "importance"):
            bf.evidence(two_means(), method=method, max_treedepth=8, **QUIET)

    run()  # imports swap them too
    enter, held = warnings.catch_warnings.__enter__, []
    with monkeypatch.context() as patch:
        patch.setattr(
            warnings.catch_warnings,
            "__enter__",
            lambda self: (held.append(WARNINGS_LOCK._is_owned()), enter(self))[1],
        )
        run()
    assert held and all(held)


def test_threads_agree_and_leave_the_warning_filters_alone():
    def run(method):
        return bf.evidence(two_means(), method=method, max_treedepth=8, **QUIET)

    methods = ["bridge", "auto", "importance"]
    alone, before = [run(each).log_evidence for each in methods], list(warnings.filters)
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(run, methods * 2))
    assert warnings.filters == before
    assert [each.log_evidence for each in found] == pytest.approx(alone * 2, abs=1e-9)
    assert_evidence(found[0], TRUTH)
