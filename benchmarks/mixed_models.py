"""The test of a fixed effect in a mixed model: a whole comparison, beside sampling and lme4.

Each tool runs on one thread in a new process, with its imports done. Times are CPU seconds.
"""

import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm

import bfmodels as bf
from benchmarks.evidence import rscript
from benchmarks.processes import ONE_THREAD, in_process, peak_megabytes
from tests.support.trials import trials


def mostly_correct(subjects=25, items=300):
    rng = np.random.default_rng(0)
    subject, item = np.divmod(np.arange(subjects * items), items)
    sign = (subject + item) % 2 - 0.5
    linear = 3.4 + rng.normal(0, 0.6, subjects)[subject] + rng.normal(0, 0.9, items)[item]
    linear += sign * rng.normal(0.3, 0.3, subjects)[subject]
    correct = (linear + rng.logistic(size=len(sign)) > 0).astype(int)
    cue = np.where(sign > 0, "valid", "invalid")
    return pd.DataFrame({"subject": subject, "item": item, "cue": cue, "correct": correct})


def from_r(name):
    script = f"write.csv({name}, row.names = FALSE)"
    return pd.read_csv(io.BytesIO(subprocess.check_output(["Rscript", "-e", script])))


SLOPES = "(1 + cue|subject) + (1 + cue|item)"
# The data, the outcome, the tested term, the other terms, and the family.
CASES = {
    "sleepstudy": (lambda: from_r("lme4::sleepstudy"), "Reaction", "Days", "(1 + Days|Subject)", "gaussian"),
    "lognormal": (trials, "rt", "cue", SLOPES, "lognormal"),
    "lognormal_400": (lambda: trials(400), "rt", "cue", SLOPES, "lognormal"),
    "logistic": (trials, "correct", "cue", SLOPES, "bernoulli"),
    "accurate": (mostly_correct, "correct", "cue", "(1 + cue|subject) + (1|item)", "bernoulli"),
    "VerbAgg": (lambda: from_r("lme4::VerbAgg"), "r2 == 'Y'", "Anger", "situ + (1|id) + (1|item)", "bernoulli"),
    "InstEval": (lambda: from_r("lme4::InstEval"), "y", "service", "(1|s) + (1|d)", "gaussian"),
}  # fmt: skip
NOT_SAMPLED = ("InstEval", "lognormal_400")


def hypothesis(name, effect_prior=None):
    data, outcome, term, rest, family = CASES[name]
    tested = f"C({term})" if name == "InstEval" else term
    return bf.glm(
        f"{outcome} ~ {tested} + {rest}", data(), family=family, effect_prior=effect_prior
    )


def run_bfmodels(name, effect_prior=None):
    full, start = hypothesis(name, effect_prior), time.process_time()
    null = full.where(f"{CASES[name][2]} = 0")
    result = bf.compare({"H1": full, "H0": null}, random_seed=0, progressbar=False)
    return {
        "log_bf": result.log_bf("H1", "H0"),
        "mcse": result.mcse("H1", "H0"),
        "seconds": time.process_time() - start,
        "megabytes": peak_megabytes(),
    }


def run_sampler(name):
    model, start = hypothesis(name).model, time.process_time()
    pm.sample(model=model, chains=4, cores=1, random_seed=0, progressbar=False, quiet=True)
    return time.process_time() - start


def run_lme4(name):
    data, outcome, term, rest, family = CASES[name]
    left = f"log({outcome})" if family == "lognormal" else outcome
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        data().to_csv(file.name, index=False)
        formulas = [f"{left} ~ {term} + {rest}", f"{left} ~ {rest}"]
        job = {"data": file.name, "formulas": formulas, "binary": family == "bernoulli"}
        return rscript(Path(__file__).with_name("lme4.R"), job)["seconds"]


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        row = in_process(run_bfmodels, name, **ONE_THREAD) | {"lme4": run_lme4(name)}
        if CASES[name][-1] != "bernoulli":  # whose default that is
            normal = in_process(
                run_bfmodels, name, bf.Prior("Normal", mu=0, sigma=0.5), **ONE_THREAD
            )
            row |= {f"normal prior {key}": normal[key] for key in ("log_bf", "mcse", "seconds")}
        if name not in NOT_SAMPLED:
            row["pm.sample"] = in_process(run_sampler, name, **ONE_THREAD)
        print(name, *(f"{key} {value:.4g}" for key, value in row.items()), sep="; ", flush=True)
