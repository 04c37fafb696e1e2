"""Time, memory and error with thousands of parameters, and with a million rows."""

import time
from functools import partial

import numpy as np
from scipy import optimize, special, stats

from benchmarks.processes import in_process, peak_megabytes
from benchmarks.reference_problems import varying_intercepts
from benchmarks.traces import CACHE, as_stored, sampled


def measured(model, trace, truth):
    import bfmodels as bf

    start = time.perf_counter()
    found = bf.evidence(model, trace, method="bridge", random_seed=0)
    seconds = time.perf_counter() - start
    return f"error {found.log_evidence - truth:+.5f}, mcse {found.mcse:.5f}, {seconds:.1f} s, {peak_megabytes():.0f} MB"


def store(groups):
    make = partial(varying_intercepts, groups)
    trace = as_stored(make().model, sampled(f"varying_intercepts_{groups}", 1, make)[0])
    trace.to_netcdf(CACHE / f"groups_{groups}.nc", engine="h5netcdf")


def many_groups(groups):
    import xarray as xr

    model, truth, _ = varying_intercepts(groups)
    return measured(
        model, xr.open_datatree(CACHE / f"groups_{groups}.nc", engine="h5netcdf").load(), truth
    )


def many_rows(rows=1_000_000, predictors=10):
    """With so many rows the posterior is normal, which gives both the draws and the truth."""
    import pymc as pm

    from bfmodels.backend.draws.traces import as_trace

    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, predictors))
    y = rng.random(rows) < special.expit(x @ rng.normal(0, 0.3, predictors))

    def curvature(b):
        p = special.expit(x @ b)
        return (x.T * (p * (1 - p))) @ x + np.eye(predictors)

    mode = optimize.root(
        lambda b: x.T @ (special.expit(x @ b) - y) + b, np.zeros(predictors), jac=curvature
    ).x
    posterior = stats.multivariate_normal(mode, np.linalg.inv(curvature(mode)))
    truth = (
        special.log_expit((2 * y - 1) * (x @ mode)).sum()
        + stats.norm.logpdf(mode).sum()
        - posterior.logpdf(mode)
    )
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=x @ pm.Normal("b", shape=predictors), observed=y)
    return measured(model, as_trace(model, {"b": posterior.rvs(4000, random_state=rng)}), truth)


if __name__ == "__main__":
    for groups in (400, 4000):
        in_process(store, groups)
        print(f"{groups} groups:", in_process(many_groups, groups), flush=True)
    print("a million rows:", in_process(many_rows))
