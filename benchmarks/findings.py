"""What follows a test, beside the test itself; and the default factors of `glm` beside `anova`'s.

Times are CPU seconds on one thread: the best of three, each on a new result. The Stroop data are 50
trials each of 20 people in Lin, Saunders, Friese, Evans and Inzlicht (2020), as distributed with the
R package afex. The others come from the R packages MASS, nlme and lme4.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd

import bfmodels as bf
from benchmarks.anova import DATA, show
from benchmarks.mixed_models import from_r
from benchmarks.processes import ONE_THREAD, in_process

CONTRASTS = {
    "linear": "2*phase_mean['post'] = phase_mean['pre'] + phase_mean['fup']",
    "simple": "`treatment:phase_mean`['A', 'pre'] = `treatment:phase_mean`['A', 'post']",
    "rising": "phase_mean['pre'] < phase_mean['post'] < phase_mean['fup']",
}


def best_times(test, follow_ups):
    rows = []
    for _ in range(4):  # the first loads the libraries
        start, row = time.process_time(), {}
        result, row["test"] = test(), time.process_time() - start
        for name, call in follow_ups.items():
            start = time.process_time()
            call(result)
            row[name] = time.process_time() - start
        rows.append(row)
    return pd.DataFrame(rows[1:]).min()


def contrasts(result):
    full = result.hypotheses[result.table().index[-1]]
    return bf.compare({"full": full} | {name: full.where(x) for name, x in CONTRASTS.items()})


def after_anova(formula, data):
    calls = {"post_hoc": lambda x: x.post_hoc("phase"), "contrasts": contrasts}
    calls |= {"effects": bf.Comparison.effects, "report": bf.Comparison.report}
    times = best_times(lambda: bf.anova(formula, data, subject="id", progressbar=False), calls)
    return {**times, "ratio": times.drop("test").sum() / times["test"]}


def after_regression(data):
    calls = {"effects": bf.Comparison.effects, "average": lambda x: x.average("beta_effect")}
    times = best_times(lambda: bf.regression("y ~ .", data), calls)
    return {**times, "ratio": times.drop("test").max() / times["test"]}


def both_defaults(data, outcome, term, subject):
    full = bf.glm(f"{outcome} ~ {term} + (1 + {term}|{subject})", data)
    formula = f"{outcome} ~ {term}"
    return {
        "glm": bf.compare_terms(full, random_seed=0, progressbar=False).bf10,
        "anova": bf.anova(formula, data, subject=subject, progressbar=False).bf10,
    }


if __name__ == "__main__":
    hourly = pd.read_csv(DATA)
    means = hourly.groupby(["id", "treatment", "phase"], as_index=False)["value"].mean()
    for terms, data in (("", means), (" * C(hour)", hourly), (" * gender * C(hour)", hourly)):
        formula = f"value ~ treatment * phase{terms}"
        show(formula, in_process(after_anova, formula, data, **ONE_THREAD))
    show("15 predictors", in_process(after_regression, from_r("MASS::UScrime"), **ONE_THREAD))
    stroop = pd.read_csv(Path(__file__).parents[1] / "examples" / "stroop20.csv")
    show("Machines", both_defaults(from_r("nlme::Machines"), "score", "Machine", "Worker"))
    show("sleepstudy", both_defaults(from_r("lme4::sleepstudy"), "Reaction", "Days", "Subject"))
    show(
        "Stroop",
        both_defaults(stroop.assign(log_rt=np.log(stroop["rt"])), "log_rt", "congruency", "pno"),
    )
