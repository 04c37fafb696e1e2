"""One model's integral by the cheapest sound route, and the draws that go with it."""

import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import xarray as xr

from bfmodels.backend.audit.observations import data_signature
from bfmodels.backend.audit.prior_mass import PriorMass
from bfmodels.backend.density.log_density import Density
from bfmodels.backend.draws.marginals import marginal_density
from bfmodels.backend.draws.sampling import ATTEMPTS, sample_posterior
from bfmodels.backend.draws.traces import divergent_share
from bfmodels.backend.reductions.noncentring import noncentred
from bfmodels.backend.reductions.summing_out import View, easiest_view
from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError, InputError
from bfmodels.data.signature import DataSignature
from bfmodels.estimators.estimate import Estimate, WeightedSample, in_other_coordinates
from bfmodels.estimators.modes.peaks import Starts
from bfmodels.estimators.routes.integrate import (
    MOST_WITHOUT_MCMC,
    from_draws,
    from_modes,
    from_starts,
    locate_modes,
)
from bfmodels.estimators.routes.quadrature import MOST_QUADRATURE_DIMENSIONS, quadrature
from bfmodels.estimators.target import Budget
from bfmodels.hypotheses.hypothesis import Hypothesis
from bfmodels.inference.drawing import Drawing
from bfmodels.inference.options import Options
from bfmodels.results.evidence import Evidence

_GOOD_R_HAT = 1.05
_HARMLESS_DIVERGENCES = 0.004


class Fit(Drawing):
    """A hypothesis within one call. Checks come first, so that nothing is sampled in vain."""

    def __init__(self, hypothesis: Hypothesis, options: Options, rng: np.random.Generator) -> None:
        self.hypothesis, self.options, self.idata = hypothesis, options, hypothesis.idata
        examining, self._rng, self._sampling_rng = rng.spawn(3)
        self._drawing_seed = int(rng.integers(2**62))
        self.snapshot = hypothesis.examine(examining)
        self.snapshot.budget = Budget(options.target_mcse)
        self.token = uuid.uuid4().hex
        self.is_needed = self.idata is not None  # whether its integral will be found in any case
        self._given_points: Array | None = None
        self._density: Density | None = None
        self._checked = False

    def check(self, *, allow_improper: bool) -> None:
        if not self._checked:
            self.snapshot.require_sound(allow_improper=allow_improper)
            if self.idata is not None:
                self._given_points = self.snapshot.points(self.hypothesis.as_sampled(self.idata))
            self._checked = True

    @property
    def coordinates(self) -> Density:
        """The density in the coordinates of the integral and of its sample."""
        _ = self.integral
        return self._density or self.snapshot.density

    @property
    def mass(self) -> PriorMass:
        return self.snapshot.mass

    @cached_property
    def data(self) -> DataSignature | None:
        given = self.hypothesis
        return data_signature(given.model, given.potentials, given.observed, given.log_jacobian)

    @property
    def improper(self) -> dict[str, str]:
        return self.mass.improper

    @property
    def automatic_priors(self) -> Mapping[str, str]:
        return self.hypothesis.root.automatic_priors

    @cached_property
    def evidence(self) -> Evidence:
        integral, mass = self.integral, self.mass
        mcse = float(np.hypot(integral.mcse, mass.mcse))
        return Evidence(
            float(integral.log_value - mass.log_value + self.hypothesis.log_jacobian),
            mcse,
            integral.method,
            diagnostics=dict(integral.diagnostics),
            idata=self.idata,
            description=self.hypothesis.description,
            notes=(*self.hypothesis.notes, *mass.notes),
            data=self.data,
            improper=self.improper,
            shared_errors={self.token: integral.mcse, f"{self.token}:prior": mass.mcse},
            fixed=self.hypothesis.fixed,
            automatic_priors=self.automatic_priors,
            posterior=self,
        )

    @cached_property
    def integral(self) -> Estimate:
        """Of prior times likelihood, as the model states them."""
        return self._integrate()

    def _integrate(self) -> Estimate:
        method, snapshot = self._method, self.snapshot
        if method in ("auto", "exact") and snapshot.conjugate is not None:
            return Estimate(snapshot.conjugate.log_evidence, 0.0, "exact")
        if snapshot.space.dim == 0:
            return self._at_the_point()
        if method == "exact":
            raise InputError(
                'This model has no closed form, which method="exact" needs. It knows beta with '
                "Bernoulli or binomial, gamma with Poisson, normal with a normal of known sd, and "
                'Dirichlet with categorical or multinomial. Use method="auto".'
            )
        if method == "quadrature":
            return self._by_quadrature()
        if self._given_points is not None:
            return self._from_points(self._given_points)
        if method in ("auto", "importance"):
            with suppress(EstimationError):  # its checks fail, as they should, on a hard posterior
                if estimate := self._without_mcmc():
                    return estimate
        return self._by_sampling()

    @property
    def _method(self) -> str:
        """The parent of a Savage-Dickey ratio and the pilot of a product space use a given trace."""
        unaided = {"savage_dickey": "auto", "product_space": "importance"}
        if self.options.method in unaided:
            return unaided[self.options.method] if self.hypothesis.idata is None else "bridge"
        return self.options.method

    def _at_the_point(self) -> Estimate:
        return Estimate(float(self.snapshot.target(np.empty((1, 0)))[0]), 0.0, "exact")

    def budget(self) -> Budget:
        return Budget.starting_now(self.options.target_mcse, self.options.max_time)

    def _starts(self, count: int) -> Array:
        space = (self._density or self.snapshot.density).space
        return space.converted(self.snapshot.space, self.snapshot.starts(count, self._rng))

    def _view(self, points: Array | None = None) -> tuple[View, Starts]:
        density = self._density or self.snapshot.density
        view = easiest_view(
            density.space, density.target, self._starts(16) if points is None else points, self._rng
        )
        return view, lambda count: view.enter(self._starts(count))

    def _by_quadrature(self) -> Estimate:
        view, starts = self._view()
        target = view.target
        if target.dim > MOST_QUADRATURE_DIMENSIONS:
            raise InputError(
                f'method="quadrature" takes up to {MOST_QUADRATURE_DIMENSIONS} free parameters and '
                f'this model has {target.dim}. Use method="auto".'
            )
        budget = self.budget()
        estimate = quadrature(target, locate_modes(target, starts), budget)
        if estimate.mcse > max(budget.target_mcse, 0.01):
            raise EstimationError('The quadrature did not converge. Use method="auto".')
        return in_other_coordinates(estimate, view.leave)

    def _without_mcmc(self) -> Estimate | None:
        if self.snapshot.space.dim > MOST_WITHOUT_MCMC:
            return None
        self._density = noncentred(self.snapshot.space, None)
        (view, starts), budget = self._view(), self.budget()
        if self._method == "auto":
            estimate = from_starts(view.target, starts, budget=budget, rng=self._rng)
        else:
            estimate = from_modes(
                view.target, locate_modes(view.target, starts), budget=budget, rng=self._rng
            )
        return in_other_coordinates(estimate, view.leave)

    def _in_best_coordinates(self, points: Array) -> tuple[View, Starts, Array]:
        self._density = noncentred(self.snapshot.space, points)
        density = self._density or self.snapshot.density
        points = density.space.converted(self.snapshot.space, points)
        view, starts = self._view(points)
        return view, starts, view.enter(points)

    def _from_points(self, points: Array) -> Estimate:
        view, starts, points = self._in_best_coordinates(points)
        divergent = divergent_share(self.idata)
        estimate = from_draws(
            view.target,
            points,
            method=self._method
            if self.options.method in ("importance", "reciprocal")
            else "bridge",
            budget=self.budget(),
            rng=self._rng,
            starts=starts,
            # Other coordinates were chosen only if the draws near a neck.
            troubled=divergent > (0 if self._density else _HARMLESS_DIVERGENCES),
        )
        estimate = in_other_coordinates(estimate, view.leave)
        return replace(estimate, diagnostics={**estimate.diagnostics, "divergent_share": divergent})

    def _by_sampling(self) -> Estimate:
        """Our own fit is retried with stricter settings while it shows trouble."""
        for attempt in range(len(ATTEMPTS)):
            last = attempt == len(ATTEMPTS) - 1
            self._sample(attempt)
            if divergent_share(self.idata) > _HARMLESS_DIVERGENCES * 2**attempt and not last:
                continue
            try:
                estimate = self._from_points(self.snapshot.points(self.idata))
            except EstimationError:
                if last or self.options.max_time is not None:
                    raise
                continue
            if last or estimate.diagnostics.get("r_hat", 1) < _GOOD_R_HAT:
                break
        return replace(estimate, diagnostics={**estimate.diagnostics, "fits": attempt + 1})

    def _sample(self, attempt: int) -> None:
        options = self.options
        self.idata = sample_posterior(
            self.snapshot.model,
            options.sample_kwargs,
            attempt,
            options.progressbar,
            self._sampling_rng,
        )

    def draws(self) -> xr.DataTree:
        return self._drawn_posterior if self.idata is None else self.idata

    def points(self, size: int, rng: np.random.Generator) -> Array:
        """Posterior draws in the coordinates of `density`."""
        conjugate = self.snapshot.conjugate
        if conjugate is not None and self.integral.sample is None:
            return self.snapshot.space.unconstrain(conjugate.draw(size, rng))
        return self.integral.resample(size, rng)

    def values(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        return self.coordinates.space.constrain(self.points(size, rng))

    @property
    def log_prior_mass(self) -> tuple[float, float]:
        """What the prior is divided by, and its error."""
        return self.mass.log_value, self.mass.mcse

    def weighted_sample(self) -> tuple[Density, WeightedSample | None, Callable[[Array], Array]]:
        """A density, a sample of it, and the log indicator of the part that is this hypothesis's."""
        return self.coordinates, self.integral.sample, lambda points: np.zeros(len(points))

    def density(self, group: str, label: str, grid: Array) -> Array | None:
        log_integral = self.integral.log_value if group == "posterior" else None
        return marginal_density(self.snapshot, label, grid, log_integral)
