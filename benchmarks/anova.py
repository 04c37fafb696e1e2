"""Large mixed designs beside BayesFactor, and the cost of missing cells.

The data are O'Brien and Kaiser's (1985), as distributed with the R package afex. Our models hold
the subjects' random slopes, and BayesFactor's only their intercepts. Times are CPU seconds on one
thread, in a new process with the imports done.
"""

import time
from pathlib import Path

import pandas as pd

import bfmodels as bf
from benchmarks.default_tests import within_design
from benchmarks.evidence import rscript
from benchmarks.processes import ONE_THREAD, in_process

DATA = Path(__file__).with_name("obk.csv")


def timed(call):
    start = time.process_time()
    return call(), time.process_time() - start


def run(formula, data):
    result, test = timed(lambda: bf.anova(formula, data, subject="id", progressbar=False))
    table = result.table()
    summary = timed(lambda: result.summary(table.index[-1]))[1]
    return {"test": test, "summary": summary, "error": table["mcse"].median()}


def show(name, row):
    print(name, *(f"{key} {value:.3g}" for key, value in row.items()), sep="; ", flush=True)


if __name__ == "__main__":
    obk = pd.read_csv(DATA)
    for terms in ("treatment * phase * hour", "treatment * gender * phase * hour"):
        formula = f"value ~ {terms.replace('hour', 'C(hour)')}"
        show(terms, in_process(run, formula, obk, **ONE_THREAD))
        fewer = obk.sample(frac=0.98, random_state=0)
        show("  2% missing", in_process(run, formula, fewer, **ONE_THREAD))
        job = {"data": str(DATA), "terms": terms}
        show("  BayesFactor", rscript(Path(__file__).with_name("anova.R"), job))
    for subjects in (200, 2_000):
        for missing in (0, 0.02):
            row = in_process(run, "y ~ a * b * c", within_design(subjects, missing), **ONE_THREAD)
            show(f"2 x 3 x 2, {subjects} subjects, {missing:.0%} missing", row)
