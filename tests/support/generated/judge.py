"""Holds the library's answer for a seed against the truth."""

import math
import pickle
import time
from dataclasses import dataclass

import bfmodels as bf
from bfmodels.backend.density.distributions import IS_EARLY_PYMC
from tests.support.generated.kinds import generate

STANDARD_ERRORS = 5


@dataclass(frozen=True)
class Outcome:
    """The verdict is "right", "wrong", "refused" or "raw" (any other exception).

    `z` is the error over `mcse + precision / 5`, so that it is wrong beyond 5. It is NaN without
    both an answer and a truth.
    """

    seed: int
    sound: bool
    verdict: str
    z: float
    seconds: float
    message: str
    recipe: str

    @property
    def passed(self):
        is_answerable = self.sound and not (IS_EARLY_PYMC and "has a wrong density" in self.message)
        return self.verdict == ("right" if is_answerable else "refused")

    def __str__(self):
        return f"seed {self.seed} {self.verdict}: {self.message} [{self.recipe}]"


def outcome(seed):
    case = generate(seed)
    start = time.perf_counter()
    verdict, z, message = _attempt(case, seed)
    seconds = time.perf_counter() - start
    return Outcome(seed, case.log_evidence is not None, verdict, z, seconds, message, case.recipe)


def _attempt(case, seed):
    try:
        answer = bf.evidence(case.hypothesis, random_seed=seed, progressbar=False)
        answer = pickle.loads(pickle.dumps(answer))
    except KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # a panic in the sampler is not an Exception
        verdict = "refused" if isinstance(error, bf.BayesFactorError) else "raw"
        return verdict, math.nan, f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    return _graded(case, answer)


def _graded(case, answer):
    said = f"{answer.log_evidence:.7f} +- {answer.mcse:.2g} by {answer.method}"
    if case.log_evidence is None:
        return "wrong", math.nan, f"{said}, but the model is unsound"
    error = float(answer.log_evidence - case.log_evidence)
    z = error / (answer.mcse + case.precision / STANDARD_ERRORS)
    right = math.isfinite(answer.mcse) and abs(z) <= STANDARD_ERRORS
    return "right" if right else "wrong", z, f"{said}, truth {case.log_evidence:.7f}"
