"""How much better each hypothesis predicted the data than the others."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from os import PathLike
from pathlib import Path
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from bfmodels.core.errors import InputError, require_flag
from bfmodels.core.pickling import Portable
from bfmodels.core.progress import working
from bfmodels.results.analysis import tables
from bfmodels.results.analysis.arms import arms_table
from bfmodels.results.analysis.curves import curve_details, curve_values
from bfmodels.results.details import Analysis, Details
from bfmodels.results.evidence import Evidence
from bfmodels.results.scores import ByName, Scores
from bfmodels.results.text import display

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


def _with_progress[F: Callable[..., Any]](label: str) -> Callable[[F], F]:
    def decorate(method: F) -> F:
        @wraps(method)
        def shown(self: Comparison, *args: Any, **kwargs: Any) -> Any:
            with working(label, self.details.progressbar):
                return method(self, *args, **kwargs)

        return cast("F", shown)

    return decorate


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Portable):
    """Bayes factors between named hypotheses.

    Numbers are floats, or DataArrays when the comparison has extra dimensions. Logs are natural.
    """

    scores: Scores
    details: Details

    def _pair(self, a: str, b: str) -> tuple[int, int]:
        return self.scores.position(a), self.scores.position(b)

    def _spelt(self, name: str) -> str:
        return self.scores.names[self.scores.position(name)]

    def _factor(self, log_value: Any) -> Any:
        with np.errstate(over="ignore"):
            return self.scores.labelled(np.exp(log_value))

    def log_bf(self, a: str, b: str) -> Any:
        """Log of the Bayes factor for ``a`` over ``b``."""
        return self.scores.labelled(self.scores.log_bf(*self._pair(a, b)))

    def bf(self, a: str, b: str) -> Any:
        """The Bayes factor for ``a`` over ``b``. Beyond the range of floats use `log_bf`."""
        return self._factor(self.scores.log_bf(*self._pair(a, b)))

    def mcse(self, a: str, b: str) -> Any:
        """Standard error of `log_bf`, which is also the relative error of `bf`."""
        return self.scores.labelled(self.scores.mcse(*self._pair(a, b)))

    def bf_interval(self, a: str, b: str, prob: float = 0.95) -> tuple[Any, Any]:
        """The range of `bf` that its numerical error allows."""
        pair = self._pair(a, b)
        margin = NormalDist().inv_cdf(
            (1 + tables.checked_probability(prob)) / 2
        ) * self.scores.mcse(*pair)
        centre = self.scores.log_bf(*pair)
        return self._factor(centre - margin), self._factor(centre + margin)

    @property
    def bf10(self) -> Any:
        """The Bayes factor for ``H1`` over ``H0``.

        Of any other two, the null is the one that fixes more parameters, or else the first.
        """
        return self.bf(*tables.alternative_and_null(self.scores, self.details))

    @property
    def bf01(self) -> Any:
        """The reciprocal of `bf10`."""
        return self.bf(*tables.alternative_and_null(self.scores, self.details)[::-1])

    @property
    def prior_probabilities(self) -> Mapping[str, Any]:
        return ByName(self.scores, np.exp(self.scores.log_priors))

    @property
    def probabilities(self) -> Mapping[str, Any]:
        """Posterior probabilities of the hypotheses."""
        return ByName(self.scores, np.exp(self.scores.log_posteriors))

    def with_probabilities(self, prior_probabilities: Any) -> Comparison:
        """The same factors under other prior probabilities, by name or in order.

        In a default test, give those of ``H0`` and ``H1``, whose parts then share its own; or give
        those of ``H0`` and of parts.

        Examples
        --------
        >>> import bfmodels as bf
        >>> sceptic = bf.binomial_test(9, 10).with_probabilities({"H0": 0.9, "H1": 0.1})
        >>> round(sceptic.probabilities["H1"], 3)
        0.508
        """
        scores = self.scores.with_probabilities(prior_probabilities)
        return Comparison(scores, replace(self.details, averaged=None))

    def _odds(self, log_probabilities: Any, a: str, b: str) -> Any:
        first, second = self._pair(a, b)
        if np.all(self.scores.log_priors[[first, second]] == -np.inf):
            raise InputError(
                f"{a!r} and {b!r} both have prior probability 0, so they have no odds."
            )
        with np.errstate(invalid="ignore"):
            odds = log_probabilities[first] - log_probabilities[second]
        return self._factor(np.broadcast_to(odds, self.scores.log_evidence.shape[1:]))

    def prior_odds(self, a: str, b: str) -> Any:
        return self._odds(self.scores.log_priors, a, b)

    def posterior_odds(self, a: str, b: str) -> Any:
        """The prior odds times the Bayes factor."""
        return self._odds(self.scores.log_posteriors, a, b)

    def table(self, reference: str | None = None) -> pd.DataFrame:
        """A row for each hypothesis, with factors against ``reference``: ``H0`` or else the best."""
        return tables.comparison_table(self.scores, self.details, reference)

    def inclusion(self, matched: bool | None = None) -> pd.DataFrame:
        """For each term, the Bayes factor of the models with it over those without it.

        With ``matched`` only pairs of models that differ in that term alone count. That is the
        default when single terms were dropped from one full model.
        """
        from bfmodels.results.analysis.inclusion import inclusion_table

        return inclusion_table(self.scores, matched)

    @property
    def hypotheses(self) -> Mapping[str, Any]:
        return self.details.hypotheses

    @property
    def diagnostics(self) -> dict[str, Mapping[str, Any]]:
        """For each hypothesis, the checks that its estimate passed."""
        return {name: self.details.entries[name].diagnostics for name in self.scores.names}

    @property
    def idata(self) -> xr.DataTree | None:
        """The joint trace of a product-space comparison; None for other routes."""
        return self.details.idata

    @_with_progress("Drawing from the posterior")
    def posterior(self, name: str) -> xr.DataTree:
        """Draws from one hypothesis's posterior, for ArviZ."""
        return self.details.entries[self._spelt(name)].posterior.draws()

    @_with_progress("Drawing from the prior")
    def prior(self, name: str) -> xr.DataTree:
        """Draws from one hypothesis's prior, with its predictions."""
        return self.details.entries[self._spelt(name)].posterior.prior_draws()

    def summary(self, name: str, prob: float = 0.95) -> pd.DataFrame:
        """Posterior mean, sd, median and equal-tailed interval of each of a hypothesis's variables."""
        from bfmodels.results.analysis.estimates import posterior_summary

        computed = self.details.entries[self._spelt(name)].posterior.marginals
        return posterior_summary(self.posterior(name), prob, computed())

    @_with_progress("Estimating the effects")
    def effects(self, name: str | None = None, prob: float = 0.95) -> pd.DataFrame:
        """A row for each slope, difference between levels or ratio, in the data's units.

        With no ``name`` it averages over the hypotheses, and one without an effect adds a spike at
        none. ``mcse`` is the numerical error of ``median``, ``lower`` and ``upper``.
        """
        from bfmodels.results.analysis.estimates import effects_table

        return effects_table(self.scores, self.details, name, prob)

    @_with_progress("Estimating the means")
    def marginal_means(
        self, term: str, name: str | None = None, prob: float = 0.95
    ) -> pd.DataFrame:
        """The mean outcome in each level of a factor or cell of an interaction, as in `effects`.

        Other factors' levels are weighted equally, and covariates stand at their means.
        """
        from bfmodels.results.analysis.estimates import means_table

        return means_table(self.scores, self.details, term, name, prob)

    @_with_progress("Testing the pairs")
    def post_hoc(self, term: str, by: str | Sequence[str] | None = None) -> pd.DataFrame:
        """Test each pair of a factor's levels, within each level of ``by``.

        After `anova` a pair gets the default t test, paired within subjects. After `glm` the full
        model is compared with the one in which the two levels are equal. ``prior_odds`` allow for
        the number of levels (Westfall, Johnson and Utts 1997). ``difference`` is the posterior
        median of ``a`` less ``b`` if they differ, with its 95% interval.
        """
        from bfmodels.results.analysis.post_hoc import post_hoc_table

        return post_hoc_table(self._analysis().post_hoc(term, by))

    def arms(self) -> pd.DataFrame:
        """After `ab_test` of three or more arms, a row for each.

        ``probability_best`` is that of having the highest rate, if the rates differ. ``log_bf``,
        ``log_bf_better`` and ``log_bf_worse`` are those of H1, H+ and H- over H0 in its test against the
        control alone.
        """
        return arms_table(self.details.arms)

    @_with_progress("Estimating the studies")
    def studies(self, name: str | None = None, prob: float = 0.95) -> pd.DataFrame:
        """After `meta_analysis`, each study's own true effect, shrunk towards the others, as in `effects`."""
        from bfmodels.results.analysis.estimates import studies_table

        return studies_table(self.scores, self.details, name, prob)

    @_with_progress("Estimating the effects")
    def individuals(self, name: str | None = None, prob: float = 0.95) -> pd.DataFrame:
        """After `individual_effects`, each unit's own effect, as in `effects`."""
        from bfmodels.results.analysis.estimates import individuals_table

        return individuals_table(self.scores, self.details, name, prob)

    @_with_progress("Averaging")
    def average(self, var_name: str, among: Sequence[str] | None = None) -> xr.DataArray:
        """Model-averaged draws of a parameter, or predictions of an observed variable.

        A hypothesis that fixes the parameter adds a spike there. ``among`` picks hypotheses; the
        coordinate ``hypothesis`` says where each draw came from.
        """
        from bfmodels.results.analysis.averaging import average

        return average(self.scores, self.details, var_name, among)

    @_with_progress("Varying the prior")
    def sensitivity(self, **setting: Any) -> Comparison:
        """The comparison over values of one prior setting, as in ``.sensitivity(scale=[0.5, 1])``.

        For models, a setting is a ``pm.Data`` or a parameter of a `Prior` (``mu_sigma``, or just
        ``sigma`` if that is unique).
        """
        if len(setting) != 1:
            raise InputError("Vary one setting at a time, as in .sensitivity(scale=[0.5, 1, 1.5]).")
        ((name, values),) = setting.items()
        return self._curve(self._analysis().sensitivity(name, curve_values(name, values)))

    def _analysis(self) -> Analysis:
        if self.details.analysis is None:
            raise InputError(
                "This result is a curve or was loaded from a file, so it has no models to vary "
                "and no raw data. Ask a result of compare() or of a default test."
            )
        return self.details.analysis

    def _curve(self, scores: Scores) -> Comparison:
        parts = scores.parts if self.scores.parts else {}
        scores = replace(
            scores, names=self.scores.names, log_prior=self.scores.log_prior, parts=parts
        )
        details = replace(self.details, counted=self._analysis().counted)
        return Comparison(scores, curve_details(details, scores.names))

    @_with_progress("Adding observations")
    def sequential(self, n: Sequence[int] | None = None) -> Comparison:
        """The comparison as the observations came in, along the dimension ``n``.

        By default after every observation for the binomial, t and correlation tests, and at up to
        50 evenly spaced sizes otherwise. A mixed model adds whole units of its first grouping.
        """
        return self._curve(self._analysis().sequential(n))

    @_with_progress("Estimating the effects")
    def report(self, a: str | None = None, b: str | None = None, style: str = "text") -> str:
        """A paragraph for a paper: sample, hypotheses, priors, factor, estimates, method and error.

        With no names, one on models of terms is about each term. ``style`` may also be
        ``"markdown"`` or ``"latex"``.
        """
        from bfmodels.results.text.report import report

        return report(self.scores, self.details, a, b, style)

    @_with_progress("Saving")
    def save(self, path: str | PathLike[str], include_data: bool = False) -> Path:
        """Write a netCDF file with the numbers, descriptions, diagnostics and draws, for `load`.

        Observations, covariates and row labels are written only with ``include_data=True``.
        """
        from bfmodels.results.io.comparison_file import write_comparison

        return write_comparison(
            self.scores, self.details, path, require_flag("include_data", include_data)
        )

    @_with_progress("Plotting")
    def plot(
        self,
        kind: str | None = None,
        *,
        a: str | None = None,
        b: str | None = None,
        var_name: str | None = None,
        ax: Any = None,
    ) -> Any:
        """Draw a figure about ``a`` against ``b`` and return its Matplotlib axes.

        The kinds are ``prior_posterior``, ``effects``, ``forest``, ``individuals``, ``means``, ``prior_predictive``,
        ``posterior_predictive``, ``probabilities``, ``inclusion``, ``curve``, ``model_index`` and
        ``pseudo_priors``. The default suits the result. Effects and means are those of ``a``, or
        else averaged, and ``var_name`` picks their term.
        """
        from bfmodels.results.plots.kinds import plot

        return plot(self.scores, self.details, kind, a, b, var_name, ax)

    def __repr__(self) -> str:
        return display.as_text(self.scores, self.details)

    def _repr_html_(self) -> str:
        return display.as_html(self.scores, self.details)


def load(path: str | PathLike[str]) -> Any:
    """Read a saved `Comparison` or `Evidence`. It does everything that needs no new fit."""
    from bfmodels.results.io.archive import read_archive
    from bfmodels.results.io.comparison_file import read_comparison
    from bfmodels.results.io.evidence_file import read_evidence

    metadata, groups = read_archive(path)
    if metadata["kind"] == "evidence":
        return Evidence(**read_evidence(metadata, groups))
    return Comparison(*read_comparison(metadata, groups))
