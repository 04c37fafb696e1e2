"""The evidence under other values of a prior's setting: reweigh one fit, refit where that fails."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bfmodels.backend.build.settings import dependence_on, find_setting, settings_of
from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, unknown_name
from bfmodels.inference.fits import AnyFit, fits_for
from bfmodels.inference.nested import RegionFit
from bfmodels.inference.options import Options
from bfmodels.inference.preparation import blaming
from bfmodels.results.evidence import Evidence

_LEAST_EFFICIENCY = 0.2


def evidence_curves(
    evidences: Mapping[str, Evidence],
    fits: Mapping[str, AnyFit],
    name: str,
    values: Array,
    options: Options,
    rng: np.random.Generator,
) -> Array:
    """Log evidences and their errors, shaped ``(2, hypothesis, value)``."""
    if finished := [key for key in evidences if key not in fits]:
        raise InputError(
            f"{finished[0]!r} is a finished Evidence, whose prior cannot be varied. Pass its model."
        )
    roots = [fit.hypothesis.root.model for fit in fits.values()]
    if all(find_setting(model, name) is None for model in roots):
        known = sorted({x.name for model in roots for x in settings_of(model) if not x.ndim})
        raise InputError(
            f"{unknown_name('setting', name, known)} A setting is a Prior's parameter or a pm.Data."
        )
    curves = []
    for key, fit in fits.items():
        with blaming(key):
            curves.append(_Curve(fit, name, values, options, rng).compute())
    return np.stack(curves, axis=1)


class _Curve:
    def __init__(
        self, fit: AnyFit, name: str, values: Array, options: Options, rng: np.random.Generator
    ) -> None:
        self._fit, self._name, self._values, self._rng = fit, name, values, rng
        self._options = replace(options, method="auto")
        self._refits: dict[float, AnyFit] = {}

    def _refit(self, value: float) -> AnyFit:
        if value not in self._refits:
            (fit,) = fits_for(
                [self._fit.hypothesis.varied({self._name: value})], self._options, self._rng
            )
            fit.check(allow_improper=True)
            self._refits[value] = fit
        return self._refits[value]

    def compute(self) -> Array:
        found, curve = self._fit.evidence, np.full((2, len(self._values)), np.nan)
        if find_setting(self._fit.snapshot.model, self._name) is None:
            return np.broadcast_to([[found.log_evidence], [found.mcse]], curve.shape)
        anchor = self._fit
        while (waiting := np.flatnonzero(np.isnan(curve[0]))).size:
            if anchor.evidence.method != "exact":
                self._reweigh(anchor, waiting, curve)
            if (waiting := np.flatnonzero(np.isnan(curve[0]))).size:
                # The middle of a stretch that failed reaches most of it.
                stretch = np.split(waiting, np.flatnonzero(np.diff(waiting) > 1) + 1)[0]
                middle = stretch[len(stretch) // 2]
                anchor = self._refit(float(self._values[middle]))
                curve[:, middle] = anchor.evidence.log_evidence, anchor.evidence.mcse
        return curve

    def _reweigh(self, anchor: AnyFit, waiting: Array, curve: Array) -> None:
        density, sample, log_indicator = anchor.weighted_sample()
        variable = find_setting(density.space.model, self._name)
        if sample is None or variable is None:
            return
        terms, own = dependence_on(density, variable), float(variable.get_value())
        fixed = _remembering(lambda points: log_indicator(points) - terms(points, own))

        def log_ratio(value: float, points: Array) -> Array:
            return terms(points, value) + fixed(points)

        here = sample.log_mean(log_indicator)
        for position in waiting:
            value = float(self._values[position])
            with np.errstate(invalid="ignore"):
                there = sample.log_mean(partial(log_ratio, value))
            error = float(np.linalg.norm(there.errors - here.errors))
            if (
                there.effective_size > _LEAST_EFFICIENCY * here.effective_size
                and error < self._options.target_mcse / 2
            ):
                change, mass_error = self._mass_change(anchor, value)
                curve[0, position] = (
                    anchor.evidence.log_evidence + there.log_value - here.log_value - change
                )
                curve[1, position] = np.linalg.norm([anchor.evidence.mcse, error, mass_error])

    def _mass_change(self, anchor: AnyFit, value: float) -> tuple[float, float]:
        """A cut prior is renormalised anew, unless its mass is exactly the same at both ends."""
        snapshot = anchor.snapshot
        if not (isinstance(anchor, RegionFit) or snapshot.mass.parts or snapshot.audit.cut):
            return 0.0, 0.0
        own = anchor.log_prior_mass
        ends = (
            self._refit(float(end)).log_prior_mass
            for end in (self._values.min(), self._values.max())
        )
        if own[1] < 1e-6 and all(abs(end[0] - own[0]) + end[1] < 1e-6 for end in ends):
            return 0.0, 0.0
        other = self._refit(value).log_prior_mass
        return other[0] - own[0], other[1]


def _remembering(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """For the same few batches of points, which are told apart by their first."""
    known: dict[bytes, Array] = {}

    def remembered(points: Array) -> Array:
        key = points[0].tobytes() + points[-1].tobytes() + len(points).to_bytes(8)
        if key not in known:
            known[key] = function(points)
        return known[key]

    return remembered
