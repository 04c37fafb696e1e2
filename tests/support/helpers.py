from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

import bfmodels as bf

ROOT = Path(__file__).parents[2]
QUIET = {"random_seed": 1, "progressbar": False}
UNIFORM = bf.Prior("Beta", alpha=1, beta=1)


def trace_of(**draws):
    """A trace from each variable's independent draws, dealt into four chains."""
    variables = {}
    for name, values in draws.items():
        values = np.asarray(values).reshape(4, -1, *np.shape(values)[1:])
        dims = ("chain", "draw", *(f"{name}_dim_{axis}" for axis in range(values.ndim - 2)))
        variables[name] = (dims, values)
    return xr.DataTree.from_dict({"posterior": xr.Dataset(variables)})


def sample(model, **options):
    return pm.sample(model=model, **{"chains": 4, "quiet": True, **QUIET, **options})


def flips(heads, total):
    return [1] * heads + [0] * (total - heads)


def factory(heads, total, mode, concentration):
    prior = bf.Prior("Beta", mode=mode, concentration=concentration)
    return bf.declare("Bernoulli", observed=flips(heads, total), p=prior)


def smart_drug():
    return pd.read_csv(ROOT / "examples" / "smart_drug.csv")


def noise_models():
    scores = smart_drug().query("Group == 'SmartDrug'")["IQ"]
    priors = {"mu": bf.Prior("Normal", mu=100, sigma=15), "sigma": bf.Prior("HalfNormal", sigma=10)}
    return {
        "Normal": bf.declare("Normal", observed=scores, **priors),
        "t": bf.declare("StudentT", observed=scores, nu=3, **priors),
    }


def assert_evidence(found, truth, *, within=0.02, slack=1e-6):
    """Right within its own stated error, which must itself be small. ``slack`` is the truth's."""
    assert abs(found.log_evidence - truth) <= 4.5 * found.mcse + slack, (found, truth)
    assert found.mcse <= within, found


def assert_log_bf(result, a, b, truth, *, within=0.02, slack=1e-6):
    error = abs(result.log_bf(a, b) - truth)
    assert error <= 4.5 * result.mcse(a, b) + slack, (result.log_bf(a, b), result.mcse(a, b), truth)
    assert error <= within
