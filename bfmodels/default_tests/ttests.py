"""The t tests of Rouder et al. (2009), with informed priors, intervals and unequal variances."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, require_positive
from bfmodels.core.prior import Prior
from bfmodels.data import samples as reading
from bfmodels.data.statistics import Layout, broadcast, require_counts
from bfmodels.default_tests.effects import (
    BellPrior,
    Drawing,
    Effect,
    checked_interval,
    effect_comparison,
)
from bfmodels.default_tests.t_likelihood import (
    TStatistics,
    cauchy_factors,
    draw_sigma,
    is_default,
    unequal_variances,
)
from bfmodels.estimators.special.quadrature_1d import interpolated
from bfmodels.results.comparison import Comparison

DEFAULT_SCALE = math.sqrt(2) / 2
_LARGEST_T = 1e9


def ttest(
    x: Any,
    y: Any = None,
    *,
    paired: bool = False,
    mu: float = 0,
    scale: float = DEFAULT_SCALE,
    prior: Any = None,
    interval: Any = None,
    equal_var: bool = True,
    dim: str | None = None,
    data: Any = None,
    reference: Any = None,
    subject: str | None = None,
    check_codes: bool = True,
) -> Comparison:
    """Is the mean of ``x``, or of ``x`` less ``y``, equal to ``mu``?

    Parameters
    ----------
    x, y
        One or two samples. Or a formula, ``"score ~ group"``, for columns of ``data``; the
        ``reference`` group (by default the first) is subtracted, and ``subject`` pairs the rows.
    scale
        Of the Cauchy prior on the standardised effect ``delta``.
    prior
        A Normal, Cauchy or StudentT `Prior` on ``delta``, in place of that.
    interval
        ``(low, high)`` for ``delta``, which adds the hypotheses ``inside`` and ``outside``.
    equal_var
        If false, the first group's share of the variance is uniform under every hypothesis.
    dim
        For DataArrays, the dimension of the observations. The others index separate tests.
    check_codes
        Refuse a second sample that looks like group codes.

    Examples
    --------
    >>> round(ttest([0.7, 1.9, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4], mu=1).bf("H+", "H0"), 2)
    2.68
    """
    if isinstance(x, str):
        if y is not None and data is not None:
            raise InputError("With a formula, pass the table once, as data=.")
        samples = reading.from_formula(x, y if data is None else data, reference, subject, paired)
    elif data is not None or reference is not None or subject is not None:
        raise InputError(
            'data=, reference= and subject= go with a formula, as in ttest("score ~ group", '
            "data=df)."
        )
    else:
        samples = (
            reading.from_arrays(x, y, paired, check_codes)
            if dim is None
            else reading.from_dataarrays(x, y, paired, dim)
        )
    (null,), _ = broadcast(mu=mu)
    if null.ndim:
        raise InputError("mu must be one number. For several, subtract them from the data.")
    if not (equal_var or len(samples.groups) == 2):
        raise InputError("equal_var=False is for two independent samples.")
    return _of_samples(samples, float(null), equal_var).compare(
        _effect_prior(scale, prior), checked_interval(interval)
    )


def ttest_from_stats(
    t: Any,
    n1: Any,
    n2: Any = None,
    *,
    scale: float = DEFAULT_SCALE,
    prior: Any = None,
    interval: Any = None,
) -> Comparison:
    """`ttest` from a t statistic and one or two sample sizes. Arrays broadcast.

    Examples
    --------
    >>> round(ttest_from_stats(2.5, 20).bf10, 3)
    2.702
    """
    t, sizes, layout = _statistics(t, n1, n2)
    return _Test.of_statistics("t test", t, sizes, layout).compare(
        _effect_prior(scale, prior), checked_interval(interval)
    )


def meta_ttest(
    t: Any,
    n1: Any,
    n2: Any = None,
    *,
    scale: float = DEFAULT_SCALE,
    prior: Any = None,
    interval: Any = None,
) -> Comparison:
    """Do studies with these t statistics and sample sizes share an effect? (Rouder and Morey 2011)"""
    t, sizes, _ = _statistics(t, n1, n2)
    if t.ndim > 1 or t.size > 10_000:
        raise InputError("meta_ttest takes one t for each of up to 10,000 studies.")
    test = _Test.of_statistics(
        f"Meta-analytic t test of {t.size} studies",
        t.ravel(),
        [each.ravel() for each in sizes],
        Layout(),
    )
    return test.compare(_effect_prior(scale, prior), checked_interval(interval))


def _effect_prior(scale: float, prior: Any) -> BellPrior:
    if prior is not None and scale != DEFAULT_SCALE:
        raise InputError("Pass scale= for the default Cauchy prior, or prior=, but not both.")
    return BellPrior.of(
        Prior("Cauchy", alpha=0, beta=require_positive("scale", scale)) if prior is None else prior
    )


def _statistics(t: Any, n1: Any, n2: Any) -> tuple[Array, list[Array], Layout]:
    (t, *sizes), layout = broadcast(t=t, n1=n1, **({} if n2 is None else {"n2": n2}))
    for name, size in zip(("n1", "n2"), sizes, strict=False):
        require_counts(name, size, 1)
    if np.any(np.abs(t) > _LARGEST_T):
        raise InputError(f"t is beyond {_LARGEST_T:g}, so the data are constant but for rounding.")
    _require_rows(sizes)
    return t, sizes, layout


def _require_rows(sizes: list[Array]) -> None:
    if np.any(sum(sizes) <= len(sizes)) or any(np.any(size < 1) for size in sizes):
        raise InputError("Too few observations: a t test needs two values, or three in two groups.")


@dataclass(frozen=True)
class _Test:
    """Means and sums of squares of each group; arrays of them for many tests or many studies."""

    title: str
    means: list[Array]
    squares: list[Array]
    sizes: list[Array]
    layout: Layout
    samples: reading.Samples | None = None
    mu: float = 0.0
    equal_var: bool = True

    @classmethod
    def of_statistics(cls, title: str, t: Array, sizes: list[Array], layout: Layout) -> "_Test":
        means = [t * np.sqrt(sum(1 / size for size in sizes)), 0 * t]
        return cls(title, means[: len(sizes)], [size - 1 for size in sizes], sizes, layout)

    @cached_property
    def _difference(self) -> Array:
        return self.means[0] - sum(self.means[1:]) - self.mu

    @cached_property
    def _pooled(self) -> tuple[Array, Array, Array]:
        """t, the effective sample size and the degrees of freedom."""
        size, df = 1 / sum(1 / each for each in self.sizes), sum(self.sizes) - len(self.sizes)
        return (
            self._difference * np.sqrt(size * df / sum(self.squares)),
            np.asarray(size),
            np.asarray(df),
        )

    def _one(self, index: Any = ...) -> tuple[TStatistics, Array]:
        """One test's statistics, and the standard errors that go with them."""
        if not self.equal_var:
            return unequal_variances(
                float(self._difference[index]),
                *(np.array([x[index] for x in each]) for each in (self.squares, self.sizes)),
            )
        t, size, df = (np.atleast_1d(each[index]) for each in self._pooled)
        return TStatistics(t, size, df), np.sqrt(np.asarray(sum(self.squares))[index] / df / size)

    def _log_factors(self, prior: BellPrior, pieces: Array) -> Array:
        t, size, df = self._pooled
        if self.equal_var and is_default(prior, pieces) and (self.layout.dims or t.size == 1):
            return cauchy_factors(t.ravel(), size.ravel(), df.ravel(), prior.scale).reshape(
                3, *(t.shape if self.layout.dims else ())
            )
        if not self.layout.dims:
            return self._one()[0].log_factors(prior, pieces)
        if self.equal_var and np.ptp(size) == np.ptp(df) == 0:

            def of_strength(x: Array) -> Array:
                own = (
                    TStatistics(each, size.ravel()[:1], df.ravel()[:1])
                    for each in np.sinh(x)[:, None]
                )
                return np.transpose([each.log_factors(prior, pieces) for each in own])

            return interpolated(of_strength, np.arcsinh(t.ravel())).reshape(-1, *t.shape)
        logs = [self._one(index)[0].log_factors(prior, pieces) for index in np.ndindex(t.shape)]
        return np.transpose(logs).reshape(-1, *t.shape)

    def _effect(self, prior: BellPrior, interval: tuple[float, float] | None) -> Effect:
        labels = (
            self.samples.labels
            if self.samples
            else ("first group", "second group")
            if len(self.sizes) == 2
            else ("mean",)
        )
        left, right = (
            labels[0],
            f"{self.mu:g}"
            if len(labels) == 1
            else labels[1] + (f" {self.mu:+g}" if self.mu else ""),
        )
        meaning = f"({left}) minus ({right}), in standard deviations and not the data's units"
        return Effect("delta", meaning, left, right, prior.stated, interval=interval)

    def _in_data_units(self, effects: Array, rng: np.random.Generator) -> dict[str, Array]:
        statistics, errors = self._one()
        sigma = draw_sigma(statistics, errors, effects, rng)
        return {
            "mean" if self.samples and len(self.samples.labels) == 1 else "difference": self.mu
            + effects * sigma,
            "sigma": sigma,
        }

    def _growing(self) -> "_Test":
        assert self.samples is not None
        groups = self.samples.groups
        # Without rows to say otherwise, two samples are taken to have grown in step.
        arrival = self.samples.arrival or [
            (np.arange(len(each)) + 0.5) / len(each) for each in groups
        ]
        owners = np.repeat(range(len(groups)), list(map(len, groups)))[
            np.argsort(np.concatenate(arrival), kind="stable")
        ]
        sizes = [np.cumsum(owners == number) for number in range(len(groups))]
        means, squares = [], []
        for group, size in zip(groups, sizes, strict=True):
            shifted, counts = group - group[0], np.arange(1, len(group) + 1)
            totals = np.cumsum(shifted)
            means.append((group[0] + totals / counts)[size - 1])
            squares.append((np.cumsum(shifted**2) - totals**2 / counts)[size - 1])
        ready = np.all(np.array(sizes) >= 1, axis=0) & (
            (sum(squares) if self.equal_var else np.min(squares, axis=0)) > 0
        )
        layout = Layout(("n",), {"n": np.flatnonzero(ready) + 1})
        return replace(
            self,
            means=[x[ready] for x in means],
            squares=[x[ready] for x in squares],
            sizes=[1.0 * x[ready] for x in sizes],
            layout=layout,
        )

    def compare(self, prior: BellPrior, interval: tuple[float, float] | None) -> Comparison:
        effect, (t, _, df) = self._effect(prior, interval), self._pooled
        pieces = effect.pieces()

        def full() -> Any:
            from bfmodels.default_tests.models import t_model

            groups = self.samples.groups if self.samples else None
            return t_model(groups, self.means, self.sizes, self.mu, prior.stated, self.equal_var)

        def growing() -> Comparison:
            return self._growing().compare(prior, interval)

        statistic = (
            f", t({df.item():,.0f}) = {t.item():.3f}" if t.size == 1 and self.equal_var else ""
        )
        return effect_comparison(
            self.title + statistic,
            effect,
            self._log_factors(prior, pieces),
            full=full,
            drawing=Drawing(
                lambda: self._one()[0].under(prior, pieces),
                lambda: prior.log_masses(pieces),
                self._in_data_units if self.samples else None,
            ),
            notes=self.samples.notes if self.samples else (),
            settings=("scale", "location"),
            again=lambda **settings: self.compare(prior.changed(**settings), interval),
            growing=growing if self.samples and not self.layout.dims else None,
            **vars(self.layout),
        )


def _of_samples(samples: reading.Samples, mu: float, equal_var: bool) -> _Test:
    missing = [np.isnan(each) for each in samples.groups]
    sizes = [np.asarray(len(each) - each.sum(axis=0), dtype=float) for each in missing]
    _require_rows(sizes)
    totals = [
        np.where(gaps, 0, each).sum(axis=0)
        for each, gaps in zip(samples.groups, missing, strict=True)
    ]
    means = [np.asarray(total / size) for total, size in zip(totals, sizes, strict=True)]
    squares = [
        np.asarray(np.nansum((each - mean) ** 2, axis=0))
        for each, mean in zip(samples.groups, means, strict=True)
    ]
    spread = np.sqrt((sum(squares) if equal_var else np.minimum(*squares)) / sum(sizes))
    if (constant := spread <= 8 * np.spacing(np.max(np.abs(means), axis=0))).any():
        where = f" in {constant.sum()} of the tests" if samples.layout.dims else ""
        raise InputError(
            f"The {'differences' if samples.kind == 'Paired' else 'data'} are constant{where}, so "
            "there is no variance to test against."
        )
    title = f"{samples.kind} t test" + ("" if equal_var else " with unequal variances")
    return _Test(title, means, squares, sizes, samples.layout, samples, mu, equal_var)
