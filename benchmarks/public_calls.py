"""Seconds for every public call, on a usual input and on one ten times its size.

Each group of calls starts in a new process. "Cold" is a call's first use there, with the imports
that it sets off; "warm" is its second. Name groups as arguments to run only those.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import bfmodels as bf
from benchmarks.processes import in_process

QUIET = {"random_seed": 0, "progressbar": False}


def study(subjects):
    rng = np.random.default_rng(subjects)
    levels = [range(subjects), ["a", "b"], ["low", "mid", "high"]]
    data = pd.MultiIndex.from_product(levels, names=["id", "cue", "load"]).to_frame(index=False)
    data[["u", "v", "w"]] = rng.normal(size=(len(data), 3))
    noise = rng.normal(size=len(data)) + rng.normal(size=subjects)[data["id"]]
    return data.assign(y=0.2 * (data["cue"] == "b") + 0.1 * data["u"] + noise)


def default_tests(times):
    data, t = study(30 * times), np.linspace(-3, 3, 20 * times)
    counts = np.array([[12, 20, 31], [25, 18, 9]]) * times
    return {
        "binomial_test": lambda: bf.binomial_test(60 * times, 100 * times),
        "ttest": lambda: bf.ttest("y ~ cue", data=data),
        "ttest_from_stats": lambda: bf.ttest_from_stats(t, 30),
        "meta_ttest": lambda: bf.meta_ttest(t / 3 + 1, np.arange(len(t)) + 20),
        "correlation_test": lambda: bf.correlation_test(data["u"], data["y"]),
        "correlation_from_stats": lambda: bf.correlation_from_stats(t / 4, 30),
        "contingency_test": lambda: bf.contingency_test(counts, sampling="rows"),
        "ab_test": lambda: bf.ab_test(counts[:, 0], counts.sum(axis=1)),
        "ab_test, arms": lambda: bf.ab_test(counts[0], counts.sum(axis=0)).arms(),
        "multinomial_test": lambda: bf.multinomial_test(counts[0]),
        "mann_whitney_test": lambda: bf.mann_whitney_test("y ~ cue", data=data),
        "signed_rank_test": lambda: bf.signed_rank_test(data["y"]),
        "kendall_test": lambda: bf.kendall_test(data["u"], data["y"]),
        "meta_analysis, studies": lambda: bf.meta_analysis(t / 10 + 0.2, 0.3 + t / 20).studies(),
        "regression_from_stats": lambda: bf.regression_from_stats(0.3, 50 * times, 3),
        "regression": lambda: bf.regression("y ~ u + v + w", data),
        "anova": lambda: bf.anova("y ~ cue * load", data, subject="id"),
        "inclusion": lambda: bf.regression("y ~ u + v + w", data).inclusion(),
        "design_analysis": lambda: bf.design_analysis("ttest", effect=0.3, n=50 * times, **QUIET),
        "design_analysis, sequential": lambda: bf.design_analysis(
            "ttest", effect=0.3, n=100 * times, sequential=True, **QUIET
        ),
    }


def methods(result, label, var_name, setting):
    path = Path(tempfile.mkdtemp()) / "result.nc"
    calls = {
        "table": lambda made: made.table(),
        "posterior": lambda made: made.posterior("H1"),
        "prior": lambda made: made.prior("H1"),
        "summary": lambda made: made.summary("H1"),
        "average": lambda made: made.average(var_name),
        "report": lambda made: made.report("H1", "H0"),
        "sensitivity": lambda made: made.sensitivity(**{setting: np.linspace(0.2, 2, 50)}),
        "sequential": lambda made: made.sequential(),
        "plot": lambda made: made.plot().figure.canvas.draw(),
        "save": lambda made: made.save(path),
        "load": lambda _: bf.load(path),
    }
    return {f"{label}: {name}": lambda call=call: call(result) for name, call in calls.items()}


def default_results(times):
    return methods(bf.ttest("y ~ cue", data=study(30 * times)), "t test", "delta", "scale")


def findings(times):
    result = bf.anova("y ~ cue * load", study(30 * times), subject="id")
    return {
        "anova: effects": result.effects,
        "anova: marginal_means": lambda: result.marginal_means("load"),
        "anova: post_hoc": lambda: result.post_hoc("load"),
    }


def declared(times):
    y = np.random.default_rng(0).standard_t(4, 100 * times) + 0.1
    priors = {"mu": bf.Prior("Cauchy", alpha=0, beta=1), "sigma": bf.Prior("HalfNormal", sigma=2)}
    full = bf.declare("StudentT", observed=y, nu=4, **priors)
    return {"H0": full.where("mu = 0"), "H1": full}


def models(times):
    data, draws = study(8 * times), np.random.default_rng(0).normal(size=(4_000, 5 * times))

    def coins():
        priors = {"a": bf.Prior("Beta", alpha=2, beta=5), "b": bf.Prior("Beta", alpha=5, beta=2)}
        return {k: bf.declare("Binomial", observed=6, n=9, p=p) for k, p in priors.items()}

    return {
        "declare, where, model": lambda: declared(times)["H0"].model,
        "check": lambda: declared(times)["H1"].check(),
        "evidence": lambda: bf.evidence(declared(times)["H1"], **QUIET),
        "compare": lambda: bf.compare(declared(times), **QUIET),
        "product_space, sample": lambda: bf.product_space(declared(times), **QUIET).sample(
            random_seed=0
        ),
        "evidence_from_draws": lambda: bf.evidence_from_draws(
            draws, lambda x: -np.sum(x**2, axis=-1) / 2, vectorized=True, random_seed=0
        ),
        "evidence_from_likelihood": lambda: bf.evidence_from_likelihood(
            lambda x: -np.sum((x[:, :, None] - draws[:20].ravel()) ** 2, axis=(1, 2)) / 2,
            lambda u: 10 * u - 5,
            3,
            vectorized=True,
            **QUIET,
        ),
        "calibrate": lambda: bf.calibrate(coins(), n_simulations=200 * times, **QUIET),
        "glm, compare_terms": lambda: bf.compare_terms(
            bf.glm("y ~ cue + u + (1|id)", data), **QUIET
        ),
        "compare_random": lambda: bf.compare_random(bf.glm("y ~ u + (u|id)", data), **QUIET),
        "individual_effects": lambda: bf.individual_effects(
            bf.glm("y ~ cue + (1|id)", data), "cue", "id", **QUIET
        ),
    }


def model_results(times):
    return methods(bf.compare(declared(times), **QUIET), "models", "mu", "mu_beta")


GROUPS = {
    group.__name__: group
    for group in (default_tests, default_results, findings, models, model_results)
}


def measured(group, times):
    seconds = {}
    for name, call in GROUPS[group](times).items():
        for _ in ("cold", "warm"):
            start = time.perf_counter()
            call()
            seconds.setdefault(name, []).append(time.perf_counter() - start)
    return seconds


if __name__ == "__main__":
    print("| Call | Cold | Warm | Cold, 10× | Warm, 10× |\n|---|---|---|---|---|")
    for group in sys.argv[1:] or GROUPS:
        usual, large = (in_process(measured, group, times, MPLBACKEND="Agg") for times in (1, 10))
        for name in usual:
            cells = " | ".join(f"{each:.2g}" for each in usual[name] + large[name])
            print(f"| {name} | {cells} |", flush=True)
