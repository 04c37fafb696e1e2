"""Evidence for hypotheses cut from a parent, drawing on the parent's fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bfmodels.backend.audit.prior_mass import PriorMass
from bfmodels.backend.density.log_density import Density
from bfmodels.backend.draws.marginals import element_line
from bfmodels.backend.reductions.slicing import Slice, no_density, slice_of
from bfmodels.backend.where.inequalities import Inequalities, PriorRegion, box_mass
from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError, InputError
from bfmodels.estimators.estimate import Estimate, WeightedSample, in_other_coordinates
from bfmodels.estimators.regions.region import EmptyRegionError, integrate_region
from bfmodels.estimators.routes.integrate import from_rough_points
from bfmodels.hypotheses.where import Nested
from bfmodels.inference.drawing import Drawing
from bfmodels.inference.fit import Fit
from bfmodels.inference.options import Options
from bfmodels.results.evidence import Evidence

_ROUGH_POINTS = 1_024
_FEWEST_IN_REGION = 500


class PointFit(Fit):
    """A hypothesis with equalities. Its integral is a slice through its parent's.

    Over the parent's integral and times the prior density at the point, that slice is the
    posterior density there, so this is the Savage-Dickey ratio with no density estimate.
    """

    hypothesis: Nested

    def __init__(
        self, hypothesis: Nested, parent: Fit, options: Options, rng: np.random.Generator
    ) -> None:
        super().__init__(hypothesis, options, rng)
        self._parent = parent

    def check(self, *, allow_improper: bool) -> None:
        if self._slice is None:
            super().check(allow_improper=allow_improper)
        if self.options.method == "savage_dickey" and (reason := self._no_density):
            raise InputError(
                f'The Savage-Dickey ratio is undefined here: {reason}. Use method="auto".'
            )

    @property
    def _no_density(self) -> str | None:
        return no_density(
            self._parent.snapshot.space, self.hypothesis.assignments, self.hypothesis.restricted
        )

    @cached_property
    def _slice(self) -> Slice | None:
        """On the parent's own density, where that is sound and the parent is fitted anyway."""
        method, parent = self.options.method, self._parent
        wanted = method == "savage_dickey" or (
            method == "auto" and parent.is_needed and parent.snapshot.conjugate is None
        )
        if not wanted or self.hypothesis.inequalities is not None:
            return None
        parent.check(allow_improper=True)
        unnormalised = {
            *parent.snapshot.audit.cut,
            *(rv for part in parent.mass.parts for rv in part.variables),
        }
        if (
            self._no_density
            or parent.snapshot.space.discrete
            or unnormalised & set(self.hypothesis.assignments)
        ):
            return None
        if any(rv.name in parent.improper for rv in self.hypothesis.assignments):
            return None
        return slice_of(parent.snapshot.density, self.hypothesis.assignments)

    @property
    def mass(self) -> PriorMass:
        return self._parent.mass if self._slice else self.snapshot.mass

    def _integrate(self) -> Estimate:
        explicit = self.options.method == "savage_dickey"
        if explicit or self._slice is not None:
            try:
                return replace(self._from_parent(), method="savage_dickey")
            except EstimationError:
                if explicit:
                    raise
                self.__dict__["_slice"] = None
        return super()._integrate()

    def _without_mcmc(self) -> Estimate | None:
        """The parent's draws are a good start however many parameters there are."""
        try:
            if estimate := super()._without_mcmc():
                return estimate
        except EstimationError:
            pass
        return self._from_parent() if self._parent.is_needed else None

    def _from_parent(self) -> Estimate:
        parent = self._parent
        parent.check(allow_improper=True)
        if self._slice is not None and parent.coordinates is parent.snapshot.density:
            if self._slice.target.dim == 0:
                return Estimate(float(self._slice.target(np.empty((1, 0)))[0]), 0.0, "exact")
            points = self._slice.enter(parent.points(_ROUGH_POINTS, self._rng))
            return from_rough_points(
                self._slice.target, points, budget=self.budget(), rng=self._rng
            )
        self.__dict__["_slice"] = None
        space = self.snapshot.space
        if space.dim == 0:
            return self._at_the_point()
        values = parent.coordinates.space.constrain(
            parent.points(_ROUGH_POINTS, self._rng), derived=False
        )
        points = space.unconstrain(self.hypothesis.restricted.project(values))
        view, _, points = self._in_best_coordinates(points[np.isfinite(points).all(axis=1)])
        return in_other_coordinates(
            from_rough_points(view.target, points, budget=self.budget(), rng=self._rng), view.leave
        )

    def _in_own_space(self, points: Array) -> Array:
        assert self._slice is not None
        values = self._parent.coordinates.space.constrain(self._slice.place(points), derived=False)
        space = self.snapshot.space
        return (
            space.unconstrain(self.hypothesis.restricted.project(values)) if space.dim else points
        )

    def points(self, size: int, rng: np.random.Generator) -> Array:
        integral = self.integral  # which may give up the slice
        return (
            super().points(size, rng)
            if self._slice is None
            else self._in_own_space(integral.resample(size, rng))
        )

    def weighted_sample(self) -> tuple[Density, WeightedSample | None, Callable[[Array], Array]]:
        density, sample, everywhere = super().weighted_sample()
        if self._slice is not None:
            sample = in_other_coordinates(self.integral, self._in_own_space).sample
        return density, sample, everywhere


class RegionFit(Drawing):
    """A hypothesis with inequalities: its base's evidence, times posterior over prior mass."""

    inequalities: Inequalities

    def __init__(self, hypothesis: Nested, base: Fit, rng: np.random.Generator) -> None:
        assert hypothesis.inequalities is not None
        self.hypothesis, self.base, self.inequalities = hypothesis, base, hypothesis.inequalities
        self.snapshot, self._drawing_seed = base.snapshot, int(rng.integers(2**62))
        self._prior_rng, self._rng = rng.spawn(2)

    @property
    def idata(self) -> Any:
        return self.base.idata

    @property
    def data(self) -> Any:
        return self.base.data

    @property
    def improper(self) -> dict[str, str]:
        return self.base.improper

    @property
    def automatic_priors(self) -> Any:
        return self.base.automatic_priors

    def check(self, *, allow_improper: bool) -> None:
        self.base.check(allow_improper=allow_improper)
        _ = self._prior_mass

    @cached_property
    def _prior_region(self) -> PriorRegion:
        return PriorRegion.of(self.base.snapshot, self.inequalities)

    @cached_property
    def _prior_mass(self) -> Estimate:
        return self._prior_region.mass(self.base.budget(), self._prior_rng)

    @cached_property
    def evidence(self) -> Evidence:
        whole, prior = self.base.evidence, self._prior_mass
        log_mass, errors, own, method = self._posterior_mass()
        mcse = float(np.sqrt(sum(x**2 for x in errors.values()) + own**2 + prior.mcse**2))
        if method == "exact" and mcse:
            method = prior.method
        if self.base.options.method == "exact" and mcse:
            raise InputError(f'{self.hypothesis.text!r} has no closed form. Use method="auto".')
        diagnostics = {
            **whole.diagnostics,
            "log_prior_mass": prior.log_value,
            "log_posterior_mass": log_mass,
        }
        if mcse > self.base.options.target_mcse:
            diagnostics.setdefault(
                "advice", "The error is above target_mcse, mostly from the mass of the region."
            )
        return replace(
            whole,
            log_evidence=whole.log_evidence + log_mass - prior.log_value,
            mcse=mcse,
            method=method,
            diagnostics=diagnostics,
            idata=None,
            description=self.hypothesis.description,
            shared_errors=errors
            | {f"{self.base.token}:{self.hypothesis.clauses}": float(np.hypot(own, prior.mcse))},
            posterior=self,
        )

    def _posterior_mass(self) -> tuple[float, dict[str, float], float, str]:
        """Its log, its errors that the base's other hypotheses share, its own error, the method."""
        base, whole = self.base, self.base.integral
        shared, small = dict(base.evidence.shared_errors), self.inequalities.space
        if not small.dim:
            return 0.0, shared, 0.0, whole.method
        if whole.method == "exact" and (conjugate := base.snapshot.conjugate):
            known = {
                name: law for name, law in conjugate.posteriors.items() if conjugate.priors[name]
            }
            if exact := box_mass(known, small, self.inequalities.on(small)):
                return exact.log_value, shared, 0.0, "exact"
        space = base.coordinates.space
        if whole.sample is not None and space.dim > 2:
            share = whole.sample.log_mean(self.inequalities.on(space).log_indicator)
            # Points that all agree say no more than that the other side has less than one's mass.
            unseen = 1 / max(share.effective_size, 1)
            if (
                share.effective_size >= _FEWEST_IN_REGION
                and share.mcse <= base.options.target_mcse / 2
            ):
                shared |= {f"{base.token}:{n}": float(x) for n, x in enumerate(share.errors)}
                return share.log_value, shared, unseen, whole.method
        inside = self._integral
        # The base's own integral drops out, and with it that error.
        shared.pop(base.token, None)
        return inside.log_value - whole.log_value, shared, inside.mcse, inside.method

    @cached_property
    def _integral(self) -> Estimate:
        base = self.base
        points, budget = base.points(_ROUGH_POINTS, self._rng), base.budget()
        region = self.inequalities.on(base.coordinates.space)
        try:
            return integrate_region(
                base.coordinates.target, region, points, budget=budget, rng=self._rng
            )
        except EmptyRegionError:
            raise InputError(
                f"The data are impossible wherever {self.hypothesis.text!r} holds."
            ) from None

    @property
    def log_prior_mass(self) -> tuple[float, float]:
        whole = self.base.mass
        return whole.log_value + self._prior_mass.log_value, float(
            np.hypot(whole.mcse, self._prior_mass.mcse)
        )

    def weighted_sample(self) -> tuple[Density, WeightedSample | None, Callable[[Array], Array]]:
        density, sample, _ = self.base.weighted_sample()
        own = self._integral.sample if "_integral" in vars(self) else sample
        return density, own, self.inequalities.on(density.space).log_indicator

    def values(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        if not self.inequalities.space.dim:
            return self.base.values(size, rng)
        space, points = self.base.coordinates.space, self.base.points(4 * size, rng)
        points = points[self.inequalities.on(space).contains(points)][:size]
        return space.constrain(
            points if len(points) == size else self._integral.resample(size, rng)
        )

    def density(self, group: str, label: str, grid: Array) -> Array | None:
        """The base's, cut and renormalised, if the region is about this element alone."""
        whole, space = self.base.density(group, label, grid), self.inequalities.space
        region, line = self.inequalities.on(space), element_line(space, label, grid)
        if (
            whole is None
            or line is None
            or region.columns.tolist() != [space[line[0]].columns.start + line[1]]
        ):
            return None
        return (
            whole
            * region.contains(line[2])
            / np.exp(self.evidence.diagnostics[f"log_{group}_mass"])
        )
