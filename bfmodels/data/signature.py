"""Which data an evidence is for. A Bayes factor needs the same data on both sides."""

from dataclasses import dataclass, field

import numpy as np

from bfmodels.core.arrays import Array

_REMEDY = (
    "Fit both to the same observations. If one model sees them transformed or hidden, pass the "
    "original data as Hypothesis(model, observed=..., log_jacobian=...)."
)


def _none() -> Array:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class DataSignature:
    """Sorted observations, so that names, order and splitting over variables do not matter.

    Attributes
    ----------
    values
        All observations.
    atoms
        Those that have a probability and not a density, or None if that is not known.
    trials
        The trial counts of the observations that have one, in the order of ``counted``.
    counted
        Those observations.
    censored
        Those that stand for "this value or beyond", or None if that is not known.
    """

    values: Array
    atoms: Array | None = None
    censored: Array | None = None
    counted: Array = field(default_factory=_none)
    trials: Array = field(default_factory=_none)

    def difference(self, other: "DataSignature") -> str | None:
        """How the data differ and what to do about it, or None if they are the same."""
        if len(self.values) != len(other.values):
            hint = "Rows may have been dropped from one, or one holds counts and the other single trials."
            return f"they saw {len(self.values)} and {len(other.values)} observations. {hint} {_REMEDY}"
        if not _same(self.values, other.values):
            return f"the observed values differ. {_REMEDY}"
        if not _same(self.censored, other.censored):
            return "they treat different observations as censored. Censor the same ones in both."
        if not _same(self.atoms, other.atoms):
            return (
                "one gives some observations a probability and the other a density. Use discrete "
                "likelihoods in both, or pass observed= and the log bin widths as log_jacobian=."
            )
        if _same(self.counted, other.counted) and not _same(self.trials, other.trials):
            return "the numbers of trials differ. Give both the same n."
        return None


def _same(first: Array | None, second: Array | None) -> bool:
    if first is None or second is None:
        return True
    if first.shape != second.shape:
        return False
    # Loose enough for a trip through a transform; single precision is matched digit for digit.
    slack = 1e-10 * np.abs(first).max(initial=0, where=np.isfinite(first))
    rounded = np.array_equal(first.astype(np.float32), second) or np.array_equal(
        second.astype(np.float32), first
    )
    return rounded or bool(np.allclose(first, second, rtol=0, atol=slack))
