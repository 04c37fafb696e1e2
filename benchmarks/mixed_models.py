"""The test of a fixed effect with 40 subjects, 40 items and random slopes; and the audit's cost."""

import sys
import time
from unittest import mock

import numpy as np
import pandas as pd
import pymc as pm

import bfmodels as bf
from benchmarks.nested import seconds
from benchmarks.traces import PROBLEMS, as_stored, sampled
from bfmodels.backend.draws.traces import checked_trace


def trials(subjects=40, items=40, seed=0):
    rng = np.random.default_rng(seed)
    subject, item = np.divmod(np.arange(subjects * items), items)
    sign = (subject + item) % 2 - 0.5
    linear = 0.25 * sign
    for unit, count in ((subject, subjects), (item, items)):
        linear = linear + rng.normal(0, 0.6, count)[unit] + sign * rng.normal(0, 0.4, count)[unit]
    return pd.DataFrame(
        {
            "subject": subject,
            "item": item,
            "cue": np.where(sign > 0, "valid", "invalid"),
            "correct": (linear + 0.8 + rng.logistic(size=len(sign)) > 0).astype(int),
            "rt": np.exp(6.3 + 0.25 * (linear + rng.normal(size=len(sign)))),
        }
    )


def fixed_effect(outcome, family):
    full = bf.glm(f"{outcome} ~ cue + (1 + cue|subject) + (1 + cue|item)", trials(), family=family)
    sample = pm.sample
    for seed in range(5):
        sampling = []

        def timed_sample(sampling=sampling, **options):
            start, trace = time.perf_counter(), sample(**options)
            sampling.append(time.perf_counter() - start)
            return trace

        start = time.perf_counter()
        with mock.patch("pymc.sample", timed_sample):
            result = bf.compare(
                {"H1": full, "H0": full.where("cue = 0")}, random_seed=seed, progressbar=False
            )
        rest = time.perf_counter() - start - sum(sampling)
        print(
            f"{family}, seed {seed}: log BF {result.log_bf('H1', 'H0'):.4f} ± "
            f"{result.mcse('H1', 'H0'):.4f}; "
            f"{len(sampling)} fits {sum(sampling):.1f} s, the rest {rest:.1f} s",
            flush=True,
        )


def audit_cost(name):
    """The audit, beyond the log density that the estimate needs anyway, over the rest of the call."""
    model = PROBLEMS[name]().model
    trace = as_stored(model, sampled(name, 1)[0])

    def audit():
        snapshot = bf.Hypothesis(model).frozen().snapshot()
        space, target = snapshot.space, snapshot.target
        return seconds(
            lambda: (
                snapshot.require_sound(allow_improper=False),
                checked_trace(space, target, trace),
            )
        )

    extra, whole = (
        min(audit() for _ in range(3)),
        min(seconds(lambda: bf.evidence(model, trace)) for _ in range(3)),
    )
    print(f"{name}: the audit and trace checks add {extra / (whole - extra):.0%}")


if __name__ == "__main__":
    for name in ("regression_10", "eight_schools", "turtles", "varying_intercepts_100"):
        audit_cost(name)
    if "--audit-only" not in sys.argv:
        fixed_effect("correct", "bernoulli")
        fixed_effect("rt", "lognormal")
