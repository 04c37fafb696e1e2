"""The log evidence from one trace: bfmodels beside every installed peer, on the same draws.

Each tool runs on one thread in a process of its own, and is timed in CPU seconds. The Python tools start
from the PyMC model, so their times include building its density; R's is written by hand. Evaluations are
the points at which a density was computed for any purpose, and one with its gradient counts as three.

On the problems kept out of tuning there are two more comparisons. At equal evaluations, bfmodels is held
to 2,048 proposal points and each peer gets as many more as make up its total. At equal time, each peer
that is quicker gets as many more as fill our time.
"""

import argparse
import contextlib
import importlib.util
import io
import json
import logging
import os
import re
import shutil
import subprocess
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.more_problems import HELD_OUT
from benchmarks.processes import ONE_THREAD, in_process, peak_megabytes, reset_peak
from benchmarks.traces import PROBLEMS, as_stored, sampled, unconstrained_draws

HERE = Path(__file__).parent


FEW_POINTS, PEER_POINTS, GRADIENT_COST = 2_048, 2_000, 3


def timed(estimate, runs):
    """``estimate`` is given the run's number and a function that counts the calls of a density."""
    rows, calls = [], []

    def counted(function, cost=lambda point: 1):
        return lambda point: (calls.append(cost(point)), function(point))[1]

    reset_peak()
    for run in range(runs):
        calls.clear()
        start = time.process_time()
        log_evidence, mcse = estimate(run, counted)
        spent = {"seconds": time.process_time() - start, "evaluations": sum(calls) or np.nan}
        rows.append({"log_evidence": log_evidence, "mcse": mcse, **spent})
    return {"runs": rows, "megabytes": peak_megabytes()}


def run_bfmodels(name, runs, is_frugal=False):
    import bfmodels as bf
    from bfmodels.backend.density import log_density
    from bfmodels.estimators.routes import adaptive, one_basin

    model, as_target = PROBLEMS[name]().model, log_density._as_target
    traces = [as_stored(model, path) for path in sampled(name, runs)]
    options = {"method": "bridge", "progressbar": False}
    if is_frugal:  # sixteen replicates, and a target that they meet at once
        one_basin.replicate_size = adaptive.replicate_size = lambda *_: FEW_POINTS // 16
        options["target_mcse"] = 1.0

    def estimate(run, counted):
        def counting_target(*args, **kwargs):
            target = as_target(*args, **kwargs)
            both = target.value_and_gradient
            return replace(
                target,
                log_density=counted(target.log_density, len),
                value_and_gradient=both and counted(both, lambda x: GRADIENT_COST * len(x)),
            )

        with mock.patch.object(log_density, "_as_target", counting_target):
            found = bf.evidence(model, traces[run], random_seed=run, **options)
        return found.log_evidence, found.mcse

    return timed(estimate, runs)


def flat_log_density(model):
    """PyMC's own compiled log density, of one flat point."""
    from pymc.pytensorf import join_nonshared_inputs

    values = [model.rvs_to_values[rv] for rv in model.free_RVs]
    (logp,), flat = join_nonshared_inputs(model.initial_point(), [model.logp()], values)
    function = model.compile_fn(logp, inputs=[flat], point_fn=False)
    return lambda point: float(function(point))


def run_morphz(name, runs, repetitions=1):
    import morphZ

    model, traces = PROBLEMS[name]().model, unconstrained_draws(name, runs)
    options = {
        "morph_type": "2_group" if 2 <= traces[0].shape[1] <= 50 else "indep",
        "n_resamples": PEER_POINTS * repetitions,
        "show_progress": False,
    }

    def estimate(run, counted):
        np.random.seed(run)  # noqa: NPY002  (MorphZ takes no seed)
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            return morphZ.evidence(traces[run], counted(flat_log_density(model)), **options)[0]

    return timed(estimate, runs)


def smc_evidence(model, seed, **options):
    """The mean of its chains' estimates."""
    import pymc as pm

    logging.getLogger("pymc").setLevel(logging.ERROR)
    trace = pm.sample_smc(
        model=model,
        random_seed=seed,
        progressbar=False,
        compute_convergence_checks=False,
        **options,
    )
    stages = pd.DataFrame(np.ravel(x) for x in trace.sample_stats["log_marginal_likelihood"].values)
    return stages.astype(float).ffill(axis=1).iloc[:, -1].mean()


def run_smc(name, runs):
    """It takes no trace and states no error."""
    model = PROBLEMS[name]().model
    return timed(lambda run, _: (smc_evidence(model, run, cores=1), None), runs)


def run_bridgesampling(name, runs, repetitions=1, *, method):
    problem, traces = PROBLEMS[name](), unconstrained_draws(name, runs)
    log_density = flat_log_density(problem.model)
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{run}.bin" for run in range(runs)]
        for path, draws in zip(paths, traces, strict=True):
            draws.tofile(path)
        job = {
            "densities": str(HERE / "densities.R"),
            "family": re.sub(r"_\d+$", "", name),
            "data": {key: np.asarray(values).tolist() for key, values in problem.data.items()},
            "traces": paths,
            "draws": len(traces[0]),
            "dim": traces[0].shape[1],
            "first_log_density": [log_density(draws[0]) for draws in traces],
            "method": method,
            "repetitions": repetitions,
        }
        return rscript(HERE / "bridgesampling.R", job)


def rscript(script, job):
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(job, file)
        file.flush()
        return json.loads(
            subprocess.check_output(["Rscript", script, file.name], env=os.environ | ONE_THREAD)
        )


TOOLS = {
    "bfmodels": run_bfmodels,
    "normal": partial(run_bridgesampling, method="normal"),
    "warp3": partial(run_bridgesampling, method="warp3"),
    "morphz": run_morphz,
    "smc": run_smc,
}
SLOW_TOOLS = ("morphz", "smc")
MOST_SMC_DIMENSIONS = 110


def installed(tool):
    if tool in ("normal", "warp3"):
        return shutil.which("Rscript") is not None
    return tool != "morphz" or importlib.util.find_spec("morphZ") is not None


def measure(name, tool, runs, *options, terms="defaults"):
    result = in_process(TOOLS[tool], name, runs, *options, **ONE_THREAD)
    table = pd.DataFrame(result["runs"]).astype(float)
    error = (table["log_evidence"] - PROBLEMS[name]().log_evidence).abs()
    return {
        "problem": name,
        "terms": terms,
        "tool": tool,
        "runs": runs,
        "rmse": np.sqrt(np.mean(error**2)),
        "mcse": table["mcse"].median(),
        "within_2": (error <= 2 * table["mcse"]).mean() if table["mcse"].notna().all() else np.nan,
        "worst_z": (error / table["mcse"]).max(),
        "evaluations": table["evaluations"].mean(),
        "seconds": table["seconds"].median(),
        "megabytes": result["megabytes"],
    }


def on_equal_terms(defaults):
    """From the rows of one problem at each tool's defaults, of which ours is the first."""
    ours, *peers = defaults
    frugal = measure(ours["problem"], "bfmodels", ours["runs"], True, terms="evaluations")
    for terms, own in (("evaluations", frugal), ("seconds", ours | {"terms": "seconds"})):
        yield own
        for peer in peers:
            # Half of a peer's work is at the draws, which a repetition does not repeat.
            repetitions = np.ceil(2 * own[terms] / peer[terms] - 1)
            if repetitions > 1 and peer["tool"] != "smc":
                yield measure(
                    peer["problem"], peer["tool"], peer["runs"], int(repetitions), terms=terms
                )
            else:
                yield peer | {"terms": terms}


def rows_of(name, arguments):
    dim, defaults = unconstrained_draws(name, arguments.runs)[0].shape[1], []
    for tool in filter(arguments.tools.__contains__, TOOLS):
        if tool != "smc" or dim <= MOST_SMC_DIMENSIONS:
            runs = arguments.slow_runs if tool in SLOW_TOOLS else arguments.runs
            defaults.append(measure(name, tool, runs))
            yield defaults[-1]
    if name in HELD_OUT and "bfmodels" in arguments.tools:
        yield from on_equal_terms(defaults)


def summarise(table):
    for terms, rows in table[table["problem"].isin(HELD_OUT)].groupby("terms"):
        rmse = rows.pivot(index="problem", columns="tool", values="rmse")
        if "bfmodels" in rmse and len(rmse.columns) > 1:
            leads = rmse.drop(columns="bfmodels").min(axis=1) / rmse["bfmodels"]
            print(
                f"Held out, at equal {terms}: {leads.min():.1f} to {leads.max():.1f} times as accurate "
                f"as the best peer, and {np.exp(np.log(leads).mean()):.1f} in the geometric mean"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(filter(installed, TOOLS)))
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--slow-runs", type=int, default=3, help=f"for {' and '.join(SLOW_TOOLS)}")
    arguments, rows = parser.parse_args(), []
    for name in arguments.problems:
        for row in rows_of(name, arguments):
            line = pd.DataFrame([row]).to_string(
                index=False, float_format="{:.3g}".format, col_space=[24, *[11] * 10]
            )
            print(line.splitlines()[1] if rows else line, flush=True)
            rows.append(row)
    summarise(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
