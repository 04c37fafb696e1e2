"""Models with a latent variable for each row or group, beside their marginal forms.

Times are CPU seconds on one thread, each in a new process with the model built.
"""

import time
from functools import partial

import bfmodels as bf
from benchmarks.processes import ONE_THREAD, in_process
from tests.estimators.latent.test_group_quadrature import both_forms, proportions
from tests.support.labelled import hidden_markov, mixture


def hierarchy(form):
    return list(both_forms(proportions, 0, 1_000))[form]


CASES = {
    "mixture, marginal": partial(mixture, labels=False),
    "mixture, 1,000 labels": partial(mixture, labels=True),
    **{
        f"hidden Markov, {x}": partial(hidden_markov, x)
        for x in ("marginal", "logp", "potential", "scan")
    },
    "beta-binomial, marginal": partial(hierarchy, 1),
    "beta-binomial, 1,000 groups": partial(hierarchy, 0),
}


def run(name):
    model, start = CASES[name](), time.process_time()
    found = bf.evidence(model, random_seed=0, progressbar=False)
    return f"{found.log_evidence:.4f} ± {found.mcse:.4f} in {time.process_time() - start:.1f} s"


if __name__ == "__main__":
    for name in CASES:
        print(f"{name}: {in_process(run, name, **ONE_THREAD)}", flush=True)
