"""The rank tests of van Doorn, Ly, Marsman and Wagenmakers (2020), computed without sampling."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, require_number, require_positive
from bfmodels.core.prior import Prior
from bfmodels.core.wording import counted
from bfmodels.data.decimals import as_on_paper
from bfmodels.data.samples import Samples, read_samples
from bfmodels.data.ties import rounding_of
from bfmodels.default_tests.ranks.rank_likelihood import RankLikelihood, Ranks
from bfmodels.default_tests.shared.direct_draws import Variables
from bfmodels.default_tests.shared.effect_record import EffectTest
from bfmodels.default_tests.shared.effects import Effect, EffectLine
from bfmodels.default_tests.shared.study import OneEffectStudy
from bfmodels.default_tests.ttests.t_calls import DEFAULT_SCALE
from bfmodels.hypotheses.bell_prior import BellPrior
from bfmodels.hypotheses.hypothesis import Hypothesis
from bfmodels.results.analysis.curves import over_prefixes
from bfmodels.results.comparison import Comparison
from bfmodels.results.marginal import Marginal
from bfmodels.results.scores import Scores

MOST_VALUES = 200_000


def mann_whitney_test(
    x: Any,
    y: Any = None,
    *,
    scale: float = DEFAULT_SCALE,
    data: Any = None,
    reference: Any = None,
    check_codes: bool = True,
) -> Comparison:
    """Does one of two independent groups tend to lie above the other? Only the ranks count.

    The values are taken to be a rising function of normal ones, whose means differ by ``delta``
    standard deviations. Ties are allowed.

    Parameters
    ----------
    x, y
        Two samples of numbers or of ordered categories. Or a formula, ``"score ~ group"``, for
        columns of ``data``, in which case the other group is held against the ``reference``.
    scale
        Of the Cauchy prior on ``delta``.
    data, reference
        As in `ttest`.
    check_codes
        Refuse a second sample that looks like group codes.

    Returns
    -------
    Comparison
        Of ``H0``, ``H1``, ``H+`` (x lies above y) and ``H-``.

    References
    ----------
    - van Doorn et al. (2020). https://doi.org/10.1080/02664763.2019.1709053

    Examples
    --------
    >>> import bfmodels as bf
    >>> x, y = [19, 22, 16, 29, 24, 31, 27, 18.5], [20, 11, 17, 12, 15, 21, 14]
    >>> round(bf.mann_whitney_test(x, y).bf10, 2)
    5.07
    """
    samples = read_samples(
        x, y, data, reference=reference, check_codes=check_codes, are_ordinal=True
    )
    if len(samples.groups) != 2:
        raise InputError("mann_whitney_test needs two samples. For one, use signed_rank_test().")
    return RankTest.of(samples, 0.0, scale).compare()


def signed_rank_test(
    x: Any,
    y: Any = None,
    *,
    mu: float = 0,
    scale: float = DEFAULT_SCALE,
    data: Any = None,
    reference: Any = None,
    subject: str | None = None,
    check_codes: bool = True,
) -> Comparison:
    """Do the values of ``x``, or of ``x`` less ``y``, lie evenly about ``mu``?

    Only the signs and the order of the sizes count. They are taken to be those of normal values whose
    mean is ``delta`` standard deviations. Ties are allowed, and values equal to ``mu`` are left out.

    Parameters
    ----------
    x, y
        One sample, or two that are paired. Or a formula for columns of ``data``: ``"gain ~ 1"``, or
        ``"score ~ time"`` with ``subject`` to pair the rows and a ``reference`` level to subtract.
    mu
        The centre under ``H0``.
    scale
        Of the Cauchy prior on ``delta``.
    data, reference, subject
        As in `ttest`.
    check_codes
        Refuse a second sample that looks like group codes.

    Returns
    -------
    Comparison
        Of ``H0``, ``H1``, ``H+`` (above ``mu``) and ``H-``.

    References
    ----------
    - van Doorn et al. (2020). https://doi.org/10.1080/02664763.2019.1709053

    Examples
    --------
    >>> import bfmodels as bf
    >>> round(bf.signed_rank_test([1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4]).bf10)
    82
    """
    paired = y is not None and not isinstance(x, str)
    samples = read_samples(
        x, y, data, paired=paired, reference=reference, subject=subject, check_codes=check_codes
    )
    if len(samples.groups) == 2:
        raise InputError(
            "signed_rank_test needs subject=, the column that says which rows belong together. For "
            "independent groups use mann_whitney_test()."
        )
    return RankTest.of(samples, require_number("mu", mu), scale).compare()


@dataclass(frozen=True, eq=False)
class RankTest(EffectTest):
    """The arrays have an entry for each observation, in the order in which they came. A signed test's
    ``values`` are sizes, and its first group is the positive one."""

    settings = ("scale",)

    values: Array
    is_first: Array
    rounding: Array
    prior: BellPrior
    kind: str
    labels: tuple[str, str]

    @classmethod
    def of(cls, samples: Samples, mu: float, scale: float) -> Self:
        prior = BellPrior.of(Prior("Cauchy", alpha=0, beta=require_positive("scale", scale)))
        owners, (left, *others), notes = samples.owners, samples.labels, samples.notes
        if len(owners) > MOST_VALUES:
            raise InputError(
                f"A rank test takes up to {MOST_VALUES:,} values. With more, use ttest() on their "
                "normal scores."
            )
        values = np.empty(len(owners))
        for number, group in enumerate(samples.groups):
            values[owners == number] = group
        values = as_on_paper(values, samples.precision, mu)
        rounding = rounding_of(values, samples.operands, samples.precision, mu)
        is_first = owners == 0
        if len(samples.groups) == 1:
            values, is_first = np.abs(values - mu), values > mu
            if zeros := int(np.sum(values <= rounding)):
                notes += (
                    f"{counted(zeros, 'value')} equal to {mu:g} had no sign, and no part in the test.",
                )
        right = f"{others[0]}{f' {mu:+g}' * bool(mu)}" if others else f"{mu:g}"
        labels = left.replace("mean of ", "median of ", not others), right
        return cls(values, is_first, rounding, prior, samples.kind, labels, cleaning=notes)

    @property
    def _is_signed(self) -> bool:
        return self.kind != "Two-sample"

    @cached_property
    def ranks(self) -> Ranks:
        kept = (self.values > self.rounding) | (not self._is_signed)
        if self._is_signed and not kept.any():
            raise InputError("No value differs from mu, so there are no signs to test.")
        if not self._is_signed and self.is_first.all() == self.is_first.any():
            raise InputError("Too few observations: each group needs a value.")
        return Ranks.of(
            self.values[kept], self.is_first[kept], self.rounding[kept], self._is_signed
        )

    @cached_property
    def _likelihood(self) -> RankLikelihood:
        return RankLikelihood.of(self.ranks)

    @property
    def _statistic(self) -> str:
        return f"{'W' if self._is_signed else 'U'} = {self.ranks.statistic:,.1f}".removesuffix(".0")

    @property
    def title(self) -> str:
        name = f"{self.kind} signed-rank" if self._is_signed else "Mann-Whitney"
        return f"{name} test, {self._statistic}"

    @property
    def has_observations(self) -> bool:
        return False

    @cached_property
    def effect(self) -> Effect:
        left, right = self.labels
        meaning = f"({left}) minus ({right}), in standard deviations of a latent normal scale"
        measure = f"latent standardised {'effect' if self.kind == 'One-sample' else 'difference'}"
        phrase = f"the {measure}" + f" ({left} - {right})" * (self.kind != "One-sample")
        return Effect("delta", meaning, left, right, self.prior.stated, measure, phrase)

    def in_words(self) -> tuple[str, str, str]:
        first, second = self.ranks.sizes.tolist()
        sample, test = f"groups of {first:,} and {counted(second, 'observation')}", "Mann-Whitney"
        if self._is_signed:
            noun = "pair" if self.kind == "Paired" else "observation"
            sample, test = counted(first + second, noun), "Wilcoxon signed-rank"
        model = f"a Bayesian {test} test with latent normal values"
        return f"{sample}, {self._statistic},", model, self.prior.in_words

    def log_prior_masses(self) -> Array:
        return self.prior.log_masses(self.effect.pieces())

    def line(self) -> EffectLine:
        return self._line(self.prior)

    def _line(self, prior: BellPrior) -> EffectLine:
        # Where the groups are apart only the prior ends the integral.
        reach = 1e10 * prior.scale if np.isfinite(self.ranks.level_beyond).any() else 0
        return EffectLine(
            self._likelihood,
            prior.log_density,
            [self._likelihood.peak, (0.0, prior.scale)],
            reach + 2 * float(np.ptp(self._likelihood.series.domain)),
            self.effect.pieces(),
            self.log_prior_masses(),
        )

    def errors(self, log_factors: Array) -> Array:
        return np.full_like(log_factors, self._likelihood.error)

    def with_setting(self, setting: str, value: float) -> Self:
        varied = replace(self, prior=self.prior.with_setting(setting, value))
        vars(varied)["_likelihood"] = self._likelihood  # which no prior changes
        return varied

    def _superiority(self, effects: Array) -> Array:
        return ndtr(effects if self._is_signed else effects / math.sqrt(2))

    def derived_marginals(self, name: str) -> dict[str, Marginal]:
        return {"superiority": self.once(self.effect_marginal, name).mapped(self._superiority)}

    def derived_effects(self) -> dict[str, tuple[str, str]]:
        left, right = self.labels[0].removeprefix("median of "), self.labels[1]
        right = right if self.kind == "One-sample" else f"that of {right}"
        phrase = f"the probability that a latent value of {left} lies above {right}"
        return {"superiority": ("probability of superiority", phrase)}

    def derived(self, effects: Array, rng: np.random.Generator) -> Variables:
        return {"superiority": self._superiority(effects)}

    def first(self, count: int) -> Self:
        own = {name: getattr(self, name)[:count] for name in ("values", "is_first", "rounding")}
        return replace(self, **own)

    def sequential(self, sizes: Sequence[int] | None) -> Scores:
        return over_prefixes(lambda count: self.first(count).scores(), len(self.values), sizes)

    def full_model(self) -> Hypothesis:
        from bfmodels.default_tests.ranks.rank_model import rank_model

        return rank_model(self.ranks, self.prior.stated)


class MannWhitneyStudy(OneEffectStudy):
    """The effect is the latent one. Each study is tested by itself, so there are fewer."""

    functions = (mann_whitney_test,)
    test_options = ("scale",)
    simulations, batch = 500, 50

    def simulate(self, effects: Array, looks: Array, rng: np.random.Generator) -> Array:
        test, groups = self.functions[0], 2 if mann_whitney_test in self.functions else 1
        if groups * looks[-1] > MOST_VALUES:
            raise InputError(f"A rank test takes up to {MOST_VALUES:,} values. Plan with ttest.")
        studies = (rng.normal([x, 0][:groups], size=(looks[-1], groups)) for x in effects[:, 0])
        return self.one_by_one((test(*x[:n].T, **self.for_test) for n in looks) for x in studies)


class SignedRankStudy(MannWhitneyStudy):
    functions = (signed_rank_test,)
