"""Bayes factor design analysis (Schönbrodt and Wagenmakers 2018)."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bfmodels.core.arrays import Array, Seed, generator
from bfmodels.core.errors import EstimationError, InputError, require_count, require_positive
from bfmodels.core.markup import preformatted
from bfmodels.data.statistics import require_counts
from bfmodels.results.analysis.curves import curve_values
from bfmodels.results.analysis.tables import checked_probability
from bfmodels.workflow.running import run_batches
from bfmodels.workflow.studies import Study

if TYPE_CHECKING:
    import pandas as pd

TRUTHS = ("effect", "null")
# A batch of vectorised tests costs about the same whatever its size.
_BATCH, _SLOW_BATCH = 10_000, 100
_MOST_FACTORS, _LARGEST_N = 50_000_000, 10**9
_FIRST_LOOK, _MOST_LOOKS = 10, 100


def design_analysis(
    test: Any,
    *,
    effect: Any,
    n: Any,
    threshold: float = 10,
    sequential: bool = False,
    alternative: str = "H1",
    n_simulations: int | None = None,
    random_seed: Seed = None,
    executor: Executor | None = None,
    progressbar: bool = True,
    **options: Any,
) -> DesignAnalysis:
    """How often would a planned study give compelling, misleading or inconclusive evidence?

    Studies are simulated both with the effect and under the null.

    Parameters
    ----------
    test
        `ttest`, `binomial_test`, `correlation_test` or `ab_test`, or its name.
    effect
        The true standardised effect, rate, correlation or log odds ratio; or a `Prior` for it.
    n
        Observations in each group, or a list of such sizes.
    threshold
        The Bayes factor, either way, that counts as compelling.
    sequential
        Stop at the first size in ``n`` at which the threshold is crossed. A single ``n`` is then
        the largest, with up to 100 looks from 10 on.
    alternative
        The hypothesis to hold against ``H0``, such as ``"H+"``.
    n_simulations
        Under each truth: 10,000 by default, or 500 for the A/B test.
    executor
        Any ``concurrent.futures.Executor``. The result does not depend on it.
    **options
        The test's prior settings. A t test has two groups unless ``paired`` or ``one_sample`` is
        true, and the A/B test takes the control's rate as ``baseline``.
    """
    study, looks = (
        Study.of(test, alternative, options),
        np.unique(curve_values("n", np.atleast_1d(n))),
    )
    require_counts("n", looks, study.fewest)
    if sequential and len(looks) == 1:
        looks = np.unique(np.linspace(min(_FIRST_LOOK, looks[0]), looks[0], _MOST_LOOKS).round())
    if require_positive("threshold", threshold) <= 1:
        raise InputError(f"threshold must be a Bayes factor above 1, not {threshold!r}.")
    is_slow = study.test == "ab_test"
    count = require_count(
        "n_simulations", (500 if is_slow else 10_000) if n_simulations is None else n_simulations
    )
    if count * len(looks) > _MOST_FACTORS:
        raise InputError(
            f"n_simulations times the number of sizes must be at most {_MOST_FACTORS:,}."
        )
    size = _SLOW_BATCH if is_slow else _BATCH
    counts = np.diff([*range(0, count, size), count]).tolist()
    seeds = generator(random_seed).integers(2**62, size=(2, len(counts))).tolist()

    def simulate(sizes: Array, truths: int = 2) -> Array:
        batches = [
            (truth, sizes.astype(int), number, seed)
            for truth, own in zip((effect, study.null)[:truths], seeds, strict=False)
            for number, seed in zip(counts, own, strict=True)
        ]
        return np.concatenate(
            run_batches(
                study.log_factors,
                batches,
                executor if truths == 2 else None,
                progressbar and truths == 2,
                "Simulating studies",
            )
        ).reshape(truths, count, -1)

    title = (
        f"{'Sequential' if sequential else 'Fixed-n'} design for {study.test}: "
        f"{alternative} against H0, effect {effect}, threshold {threshold:g}"
    )
    return DesignAnalysis(
        title,
        looks.astype(int),
        simulate(looks),
        float(threshold),
        sequential,
        alternative,
        study.fewest,
        lambda size: simulate(np.array([size]), 1)[0],
    )


@dataclass(frozen=True, eq=False, repr=False)
class DesignAnalysis:
    """Simulated studies. ``log_bf`` has the shape ``(truth, study, size)``, the effect first."""

    title: str
    sizes: Array
    log_bf: Array
    threshold: float
    sequential: bool
    alternative: str
    _fewest: int
    _at_size: Callable[[int], Array]

    @property
    def verdicts(self) -> Array:
        """At each size: 1 for the alternative, -1 for the null, 0 for neither. A stop is final."""
        crossed = np.sign(self.log_bf) * (np.abs(self.log_bf) >= np.log(self.threshold))
        if not self.sequential:
            return crossed
        first = np.take_along_axis(crossed, np.abs(crossed).argmax(axis=-1, keepdims=True), axis=-1)
        return first * (np.cumsum(np.abs(crossed), axis=-1) > 0)

    def table(self) -> pd.DataFrame:
        """For each truth and size: the chance of each outcome, its simulation error, and the mean n."""
        import pandas as pd

        towards_truth = self.verdicts * np.array([1, -1])[:, None, None]
        chances = {
            name: np.mean(towards_truth == code, axis=1)
            for name, code in (("compelling", 1), ("misleading", -1), ("inconclusive", 0))
        }
        going_on = (
            np.pad(chances["inconclusive"][:, :-1], ((0, 0), (1, 0)), constant_values=1)
            if self.sequential
            else np.ones((2, 1))
        )
        columns = chances | {
            "mcse": np.sqrt(
                np.max([p * (1 - p) for p in chances.values()], axis=0) / self.log_bf.shape[1]
            ),
            "mean_n": np.cumsum(going_on * np.diff(self.sizes, prepend=0), axis=1),
        }
        index = pd.MultiIndex.from_product([TRUTHS, self.sizes], names=["truth", "n"])
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)

    @property
    def power(self) -> float:
        """The chance of compelling evidence for a true effect, by the largest n."""
        return float(np.mean(self.verdicts[0, :, -1] == 1))

    @property
    def misleading(self) -> dict[str, float]:
        """Under each truth, the chance of compelling evidence for the other, by the largest n."""
        return {
            truth: float(np.mean(self.verdicts[n, :, -1] == 2 * n - 1))
            for n, truth in enumerate(TRUTHS)
        }

    def sample_size(self, power: float = 0.8) -> int:
        """The n in each group that reaches this power: a fixed one, or if sequential the largest."""
        checked_probability(power, "power")
        if self.sequential:
            reached = np.mean(self.verdicts[0] == 1, axis=0) >= power
            if not reached.any():
                raise EstimationError(
                    f"By n = {self.sizes[-1]} the power is {self.power:.2f}. Plan for a larger n "
                    "or a higher threshold."
                )
            return int(self.sizes[reached.argmax()])

        def suffices(size: int) -> bool:
            return bool(np.mean(self._at_size(size) >= np.log(self.threshold)) >= power)

        low, high = self._fewest - 1, int(self.sizes[-1])
        while not suffices(high):
            low, high = high, 2 * high
            if high > _LARGEST_N:
                raise EstimationError(
                    f"No n up to {_LARGEST_N:,} reaches a power of {power:g}. Check the effect "
                    "and its direction."
                )
        while high - low > max(1, high // 1000):
            middle = (low + high) // 2
            low, high = (low, middle) if suffices(middle) else (middle, high)
        return high

    def plot(self, ax: Any = None) -> Any:
        """The Bayes factors to expect at one size, or the chances of each outcome over several."""
        from bfmodels.workflow.plots import plot_design

        return plot_design(self, ax)

    def __repr__(self) -> str:
        shown = self.sizes[-1:] if self.sequential else self.sizes
        return (
            f"{self.title}\n{self.table().loc[:, shown, :].to_string(float_format='{:.3f}'.format)}"
        )

    def _repr_html_(self) -> str:
        return preformatted(repr(self))
