"""Hard posteriors, beside dynesty and nautilus at their defaults.

Each run has a process of its own and one thread, and its CPU seconds leave out imports and the building
of the problem. A peer is stopped after 15 minutes. A tool gets another seed while it has used under two.
The black boxes take one point at a time for dynesty, which knows no other way, and many for the others.
"""

import argparse
import time
import warnings

import numpy as np

from benchmarks import more_hard_problems
from benchmarks.processes import ONE_THREAD, in_process
from tests.support import hard_problems

PROBLEMS = hard_problems.PROBLEMS | more_hard_problems.PROBLEMS
CAP, ENOUGH, SEEDS = 900, 120, 5


class CapError(Exception):
    pass


def by_model(problem, _, seed):
    import bfmodels as bf

    hypothesis = problem.hypothesis()
    yield
    found = bf.evidence(hypothesis, random_seed=seed, progressbar=False)
    yield found.log_evidence, found.mcse


def by_black_box(problem, like, seed):
    import bfmodels as bf

    run, options = bf.evidence_from_likelihood, {"vectorized": True, "progressbar": False}
    yield
    found = run(like, problem.transform, problem.dim, random_seed=seed, **options)
    yield found.log_evidence, found.mcse


def by_dynesty(problem, like, seed):
    from dynesty import NestedSampler

    yield
    rng = np.random.default_rng(seed)
    sampler = NestedSampler(like, problem.transform, problem.dim, rstate=rng)
    sampler.run_nested(print_progress=False)
    yield sampler.results.logz[-1], sampler.results.logzerr[-1]


def by_nautilus(problem, like, seed):
    from nautilus import Sampler

    yield
    sampler = Sampler(problem.transform, like, problem.dim, vectorized=True, seed=seed)
    sampler.run(discard_exploration=True)
    yield sampler.log_z, sampler.n_eff**-0.5


TOOLS = {
    "model": by_model,
    "black_box": by_black_box,
    "dynesty": by_dynesty,
    "nautilus": by_nautilus,
}


def run(tool, name, seed):
    """The log evidence, its stated error, the evaluations and the CPU seconds."""
    warnings.simplefilter("ignore")
    problem, calls = PROBLEMS[name](), [0]

    def like(x):
        if time.process_time() - start > CAP:
            raise CapError
        calls[0] += np.size(x) // problem.dim
        return problem.log_likelihood(x)

    next(steps := TOOLS[tool](problem, like, seed))
    start = time.process_time()
    try:
        found = next(steps)
    except CapError:
        found = np.nan, np.nan
    return *found, calls[0], time.process_time() - start


def row(tool, name, truth):
    runs = []
    while len(runs) < SEEDS and sum(x[3] for x in runs) < ENOUGH:
        runs.append(in_process(run, tool, name, len(runs), **ONE_THREAD))
    values, stated, calls, seconds = np.transpose(runs)
    error = f"RMSE {np.sqrt(np.mean((values - truth) ** 2)):.4f} (stated {stated.mean():.4f})"
    return (
        f"{name}, {tool}, {len(runs)} runs: {'capped' if np.isnan(values).any() else error}, "
        f"{calls.mean():,.0f} evaluations, {seconds.mean():.1f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=PROBLEMS)
    chosen = parser.parse_args()
    for name in chosen.problems:
        truth = PROBLEMS[name]().log_evidence()
        for tool in chosen.tools:
            print(row(tool, name, truth), flush=True)
