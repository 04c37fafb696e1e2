"""Weigh draws and proposal points against a cross-fitted pair of proposals."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logsumexp

from bfmodels.core.arrays import Array
from bfmodels.estimators import error_model
from bfmodels.estimators.diagnostics import variance_of_mean, weights_size
from bfmodels.estimators.estimate import Average
from bfmodels.estimators.proposals.selection import Draws, cross_fitted_flows
from bfmodels.estimators.special.sobol import NormalPoints
from bfmodels.estimators.target import Target, zero_where_undefined

_BATCH_ELEMENTS = 2**18
_DRAW_BATCHES = 20
_WATCHED = 12
_PROBED_DRAWS = 1_000
_MOST_KEPT_VALUES = 4_000_000


class CrossFittedWeights:
    """Log weights ``log target - log proposal`` of the draws and of points from the proposals.

    The draws are dealt into two folds. Each fold fits one proposal and is weighed against the
    other, so no draw judges a proposal that it helped to fit. Replicate ``r`` of the proposal
    points comes from proposal ``r % 2``.
    """

    def __init__(self, target: Target, draws: Draws, size: int, rng: np.random.Generator) -> None:
        self.target, self.draws, self.log_density = target, draws.points, draws.log_density
        self._probes = draws[np.arange(0, len(draws), -(-len(draws) // _PROBED_DRAWS))]
        # Eight runs are the halves of four chains.
        self.fold = np.arange(len(draws)) * 8 // len(draws) % 2
        folds = draws[self.fold == 0], draws[self.fold == 1]
        self.flows = cross_fitted_flows(*folds, target.blocks)
        self.at_draws = np.empty(len(draws))
        self.draw_radii = np.empty(len(draws))
        for number, (flow, fold) in enumerate(zip(self.flows, folds, strict=True)):
            batch = flow.to_normal(fold.points)
            log_weights = fold.log_density - batch.log_normal() - batch.log_det
            self.at_draws[self.fold == number] = np.nan_to_num(log_weights, nan=np.inf)
            self.draw_radii[self.fold == number] = np.einsum("ij,ij->j", batch.x, batch.x)
        self.normal = NormalPoints(target.dim, size, rng)
        self.at_points = np.empty((0, size))
        self.undefined = 0
        self._kept: list[tuple[Array, Array]] = []
        self.watched = self.flows[0].order[:_WATCHED]
        self._watched_at_points = np.empty((0, size, len(self.watched)), dtype=np.float32)
        self._watched_centre = self.draws[:, self.watched].mean(axis=0)
        self._watched_scale = self.draws[:, self.watched].std(axis=0) + 1e-300

    def _watch(self, points: Array) -> Array:
        relative = (points[:, self.watched] - self._watched_centre) / self._watched_scale
        return np.clip(np.nan_to_num(relative), -1e6, 1e6)

    def mass_beyond_draws(self, log_cap: float) -> float:
        """The most mass that the proposal points find past the farthest draw of a coordinate."""
        weights = expit(self.at_points[: len(self._watched_at_points)].ravel() - log_cap)
        points, draws = self._watched_at_points.reshape(len(weights), -1), self._watch(self.draws)
        beyond = np.concatenate([points < draws.min(axis=0), points > draws.max(axis=0)], axis=1)
        return float(np.max(weights @ beyond) / weights.sum())

    def with_gradients(self) -> Draws:
        """Some of the draws, with the target's gradient at them."""
        probes = self._probes
        if probes.gradient is not None:
            return probes
        points = probes.thinned(
            int(np.clip(self.target.allowance / 8 / self.target.dim, 100, 400))
        ).points
        return Draws(points, *self.target.with_slope(points))

    def watched_sample(self, log_value: float) -> tuple[Array, Array, Array]:
        """The watched coordinates of the first proposal points and of the draws; the points' weights."""
        log_weights = self.at_points[: len(self._watched_at_points)].ravel() - log_value
        points = self._watched_at_points.reshape(len(log_weights), -1)
        return points, self._watch(self.draws), np.exp(np.minimum(log_weights, 6))

    def mismatch(self, log_value: float) -> float:
        """How far, in standard deviations and beyond noise, the draws lie from the target.

        Suitably weighted, draws and proposal points are both samples of the bridge density
        between target and proposal, so their moments must agree.
        """
        at_points = self.at_points[: len(self._watched_at_points)].ravel()
        of_points, of_draws = expit(at_points - log_value), expit(log_value - self.at_draws)
        points = self._watched_at_points.reshape(len(at_points), -1)
        draws = self._watch(self.draws)
        points, draws = (
            np.concatenate([x, np.abs(x)], axis=1).clip(-3, 3) for x in (points, draws)
        )
        expected = of_points @ points / of_points.sum()
        deviations = (draws - expected) * (of_draws / of_draws.mean())[:, None]
        runs = np.array([run.mean(axis=0) for run in np.array_split(deviations, _DRAW_BATCHES)])
        noise = np.sqrt(runs.var(axis=0) / _DRAW_BATCHES + 1 / weights_size(of_points))
        return float(np.max(np.abs(deviations.mean(axis=0)) - 5 * noise))

    def add_replicates(self, count: int) -> None:
        done, self._kept = len(self.at_points), []
        added = np.empty((count, self.normal.size))
        if done == 0:
            self._watched_at_points = np.empty((*added.shape, len(self.watched)), dtype=np.float32)
        for numbers, points, log_proposal in self.points(range(done, done + count)):
            if done == 0:
                self._watched_at_points[numbers] = self._watch(points).reshape(
                    *added[numbers].shape, -1
                )
            values = self.target.log_density(points)
            self.undefined += int(np.isnan(values).sum())
            with np.errstate(invalid="ignore"):
                log_weights = zero_where_undefined(values - log_proposal)
            added[numbers - done] = log_weights.reshape(len(numbers), -1)
        self.at_points = np.concatenate([self.at_points, added])

    def points(self, replicates: range) -> Iterator[tuple[Array, Array, Array]]:
        """Replicate numbers, their points and log proposal densities, in bounded batches."""
        together = max(1, _BATCH_ELEMENTS // (self.normal.size * self.target.dim))
        for parity, flow in enumerate(self.flows):
            own = np.array([number for number in replicates if number % 2 == parity])
            for start in range(0, len(own), together):
                numbers = own[start : start + together]
                normal = np.concatenate([self.normal.replicate(n) for n in numbers], axis=1)
                yield numbers, *flow.from_normal(normal)

    def all_points(self) -> Iterable[tuple[Array, Array]]:
        """The points weighed so far. A small set is kept for the next time that it is asked for."""
        batches = (each[:2] for each in self.points(range(len(self.at_points))))
        if self.at_points.size * self.target.dim > _MOST_KEPT_VALUES:
            return batches
        self._kept = self._kept or list(batches)
        return self._kept

    def over_points(self, functions: Callable[[Array], Array], count: int) -> Array:
        """The values of ``count`` functions at all proposal points, each shaped like the weights."""
        values = np.empty((count, *self.at_points.shape))
        for numbers, points in self.all_points():
            values[:, numbers] = functions(points).reshape(count, len(numbers), -1)
        return values

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_kept": []}  # the points are made again from their seed


def replicate_errors(terms: Array) -> Array:
    """Loadings of the error of ``terms.mean()``: one for each replicate, centred by proposal."""
    means = terms.mean(axis=1).reshape(-1, 2)
    count = means.size
    return (means - means.mean(axis=0)).ravel() / np.sqrt(count * (count - 2))


@dataclass(frozen=True)
class BridgedSample:
    """The draws and the proposal points as one sample of the target.

    Where the weight is below ``exp(log_cap)`` the proposal points carry the mass, and where it is
    above, the draws do (the balance heuristic of multiple importance sampling).
    """

    fitted: CrossFittedWeights
    log_cap: float

    @cached_property
    def _weights(self) -> tuple[Array, Array]:
        at_points, at_draws = self.fitted.at_points, self.fitted.at_draws
        of_draws = expit(at_draws - self.log_cap) / len(at_draws)
        log_points = at_points - np.logaddexp(0, at_points - self.log_cap)
        return np.exp(log_points - logsumexp(log_points)) * (1 - of_draws.sum()), of_draws

    def resample(self, size: int, rng: np.random.Generator) -> Array:
        of_points, of_draws = self._weights
        weights = np.concatenate([of_points.ravel(), of_draws])
        positions = (np.arange(size) + rng.random()) / size
        chosen = np.minimum(np.searchsorted(np.cumsum(weights), positions), len(weights) - 1)
        counts = np.bincount(chosen, minlength=len(weights))
        point_counts = counts[: of_points.size].reshape(of_points.shape)
        parts = [np.repeat(self.fitted.draws, counts[of_points.size :], axis=0)]
        for numbers, points in self.fitted.all_points():
            parts.append(np.repeat(points, point_counts[numbers].ravel(), axis=0))
        return rng.permutation(np.concatenate(parts))

    def log_means(self, log_functions: Callable[[Array], Array]) -> list[Average]:
        at_draws = zero_where_undefined(log_functions(self.fitted.draws))
        at_points = zero_where_undefined(self.fitted.over_points(log_functions, len(at_draws)))
        return [self._log_mean(*pair) for pair in zip(at_points, at_draws, strict=True)]

    def _log_mean(self, at_points: Array, at_draws: Array) -> Average:
        of_points, of_draws = self._weights
        with np.errstate(divide="ignore"):
            log_terms = np.log(np.append(of_points, of_draws)) + np.append(at_points, at_draws)
        log_value = float(logsumexp(log_terms))
        if log_value == -np.inf:
            return Average(log_value, np.zeros(len(of_points) + _DRAW_BATCHES), 0.0)
        terms = np.exp(log_terms - log_value)
        point_terms = terms[: of_points.size].reshape(of_points.shape) - of_points
        draw_terms = terms[of_points.size :] - of_draws
        errors = [replicate_errors(point_terms) * of_points.size, batch_errors(draw_terms)]
        return Average(
            log_value,
            error_model.FEW_REPLICATES_OF_A_MEAN * np.concatenate(errors),
            weights_size(terms),
        )


def batch_errors(terms: Array) -> Array:
    """Loadings of the error of ``terms.sum()``, scaled to its autocorrelation-aware size."""
    sums = np.array([part.sum() for part in np.array_split(terms - terms.mean(), _DRAW_BATCHES)])
    size = np.sqrt(variance_of_mean(terms)) * len(terms)
    return sums * size / (np.linalg.norm(sums) + 1e-300)
