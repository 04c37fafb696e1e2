"""Read from a model which data it gives a probability to, and under which measure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import IntervalTransform
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors, toposort

from bfmodels.backend.audit.measures import Measure, listed_measure
from bfmodels.backend.audit.normalisation import measure_likelihood
from bfmodels.backend.graph.queries import constant_values, is_random, observed_values
from bfmodels.backend.graph.shapes import shapes_of
from bfmodels.backend.snapshot import Snapshot
from bfmodels.core.arrays import Array
from bfmodels.core.errors import ModelError, require_choice
from bfmodels.data.columns import as_numbers
from bfmodels.data.digests import Digest
from bfmodels.data.rows import Rows
from bfmodels.data.signature import DataSignature, slack_of
from bfmodels.estimators.modes.peaks import climb, natural_scale

_LARGE_DATA, _MOST_HIDDEN = 20_000, 10


@dataclass(frozen=True)
class Observations:
    """What a model observes.

    Attributes
    ----------
    visible
        The data of its observed variables, or those that the user named.
    hidden
        If a Potential may hold more data, the arrays of numbers in it; otherwise None.
    unnormalised
        For each observed variable whose density does not integrate to 1, its mass.
    notes
        The checks that could not be made.
    """

    visible: DataSignature
    hidden: list[Array] | None
    unnormalised: Mapping[str, float]
    notes: tuple[str, ...]

    @property
    def signature(self) -> DataSignature | None:
        return self.visible if self.hidden is None else None

    def require_normalised(self) -> None:
        """A constant that a likelihood lacks cancels only between hypotheses cut from one parent."""
        for name, mass in self.unnormalised.items():
            raise ModelError(_unnormalised_message(name, mass))

    def could_be(self, other: DataSignature) -> bool:
        """Whether the visible data and some of the hidden arrays make up just the other's."""
        assert self.hidden is not None and not isinstance(self.visible.values, Digest)
        if isinstance(other.values, Digest):
            return _make_up(self.visible.values, self.hidden, other.values)
        left = _without(other.values, self.visible.values)
        if left is None or not len(left):
            return left is not None and all(each.size == 1 for each in self.hidden)
        for array in sorted(self.hidden, key=np.size, reverse=True):
            if (rest := _without(left, np.sort(array))) is not None:
                left = rest
        return not len(left)


def _make_up(visible: Array, hidden: list[Array], digest: Digest) -> bool:
    """A digest cannot be taken apart, so each choice of the largest arrays is tried."""
    largest = sorted(hidden, key=np.size, reverse=True)[:_MOST_HIDDEN]
    sizes = range(0 if all(each.size == 1 for each in hidden) else 1, len(largest) + 1)
    return any(
        Digest.of(np.sort(np.concatenate([visible, *chosen]))).matches(digest)
        for size in sizes
        for chosen in combinations(largest, size)
        if len(visible) + sum(map(len, chosen)) == len(digest)
    )


def _without(values: Array, part: Array) -> Array | None:
    """Sorted values less a sorted part of them; None if it is no part."""
    repeats = np.arange(len(part)) - np.searchsorted(part, part)
    places = np.searchsorted(values, part - slack_of(values)) + repeats
    if np.any(places >= len(values)) or np.any(np.abs(values[places] - part) > slack_of(values)):
        return None
    return np.delete(values, places)


def observations_of(
    snapshot: Snapshot, observed: Any, log_jacobian: float, rows: Rows | None
) -> Observations:
    model, measures, unnormalised, notes = snapshot.model, [], {}, []
    for rv, data in zip(model.observed_RVs, observed_values(model).values(), strict=True):
        data = np.asarray(data, dtype=float)
        measure = listed_measure(rv, data)
        if measure is None:
            found = measure_likelihood(snapshot.space, rv, data, _plausible_points(snapshot, data))
            measure = Measure(
                data.ravel(), found.atoms, found.censored, found.trials, weights=found.weights
            )
            if found.mass != 1:
                measure = replace(measure, is_understood=False)
            if found.mass is None or (found.mass != 1 and snapshot.roles.get(rv.name)):
                notes.append(
                    f"The logp of {rv.name!r} is taken to include all its constants, which could not be confirmed."
                )
            elif found.mass != 1:
                unnormalised[rv.name] = found.mass
                notes.append(
                    f"The logp of {rv.name!r} is not normalised. What it lacks is taken to be "
                    "free of the parameters, so that it cancels."
                )
        measures.append(measure)
    bounds = [_censoring_bounds(model, rv) for rv in snapshot.audit.censored]
    measures += [Measure(x, np.isfinite(x), np.isfinite(x)) for x in bounds if x is not None]
    potentials = [x for x in model.potentials if snapshot.roles.get(x.name) == "likelihood"]
    is_hidden = bool(potentials) or any(each is None for each in bounds)
    own = replace(_signature(measures), rows=rows)
    if observed is None:
        hidden = _arrays_in(model, potentials) if is_hidden else None
        return Observations(own, hidden, unnormalised, tuple(notes))
    named = np.sort(_named_data(model, observed))
    if not (is_hidden or log_jacobian):
        _require_no_rescaling(named, own)
    signature = DataSignature(named)
    if log_jacobian and not is_hidden and own.atoms is not None and not len(own.atoms):
        # A density stays one under a change of variables.
        signature = DataSignature(named, own.atoms, own.censored, rows=rows)
    return Observations(signature, None, unnormalised, tuple(notes))


def _unnormalised_message(name: str, mass: float) -> str:
    total = "does not integrate to 1" if np.isfinite(mass) else "has no finite integral"
    return (
        f"The logp of {name!r} {total}, so it is not the probability of the data: it lacks a "
        "constant. Add that, or use a PyMC distribution. If it is right as it stands, as when other "
        f'outcomes hold the rest, say so: Hypothesis(model, potentials={{{name!r}: "likelihood"}}).'
    )


def _plausible_points(snapshot: Snapshot, data: Array) -> Array:
    """Two unlike points, a short and a longer way uphill from the prior."""
    if not snapshot.space.dim:
        return np.empty((1, 0))
    rng = np.random.default_rng([snapshot.seed, 2])
    starts = snapshot.starts(8, rng)
    density = snapshot.summed
    if not density.space.dim:
        return density.completed(starts[:2], rng)
    scale, points = natural_scale(density.target, starts), []
    for steps in (30, 5)[: 1 if data.size > _LARGE_DATA else 2]:
        ends, heights, _ = climb(density.target, starts, scale, steps)
        # The very top may be a limit of the family, such as a scale of zero.
        points.append(ends[np.argsort(heights)[-1 - len(heights) // 4]])
    return density.completed(np.array(points), rng)


def _censoring_bounds(model: pm.Model, rv: Variable) -> Array | None:
    """Values imputed beyond one fixed bound are censored observations of that bound."""
    transform = model.rvs_to_transforms[rv]
    if not isinstance(transform, IntervalTransform):
        return None
    ends = [pt.as_tensor(x) for x in transform.args_fn(*rv.owner.inputs) if x is not None]
    if len(ends) != 1 or is_random(ends):
        return None
    return np.broadcast_to(constant_values(ends)[0], shapes_of([rv])[0]).astype(float).ravel()


def _arrays_in(model: pm.Model, potentials: list[Variable]) -> list[Array]:
    """The largest expressions in Potentials that hold no random variable."""
    random: set[Variable] = set()
    fixed: dict[Variable, None] = {}
    blockers = [x for x in ancestors(potentials) if x.owner and hasattr(x.owner.op, "ndim_supp")]
    blockers += model.basic_RVs
    random.update(blockers)
    for node in toposort(potentials, blockers=blockers):
        if random & set(node.inputs):
            random.update(node.outputs)
            fixed |= dict.fromkeys(x for x in node.inputs if x not in random)
    numeric = [x for x in fixed if isinstance(x.type, pt.TensorType)]
    # Data often enter through a function, such as their log.
    leaves = [
        x for x in ancestors(numeric) if x.owner is None and isinstance(x.type, pt.TensorType)
    ]
    sizes = {each.size for each in constant_values(numeric)}
    arrays = constant_values(numeric) + [x for x in constant_values(leaves) if x.size in sizes]
    return [each.astype(float).ravel() for each in arrays if each.size]


def _require_no_rescaling(named: Array, own: DataSignature) -> None:
    is_density = own.atoms is not None and len(own.atoms) == 0
    is_comparable = is_density and len(named) == len(own.values) > 1
    if is_comparable and not np.isclose(
        named.std(), np.std(np.asarray(own.values)), rtol=1e-6, atol=0
    ):
        raise ModelError(
            "observed= is a rescaled or transformed form of what the model observes, so the "
            "density needs log_jacobian=: the sum of log |d modelled / d original|. For a "
            "model of log(y) that is -np.log(y).sum()."
        )


def _named_data(model: pm.Model, observed: Any) -> Array:
    if isinstance(observed, str):
        known = {each.name: each for each in model.data_vars}
        known |= {rv.name: model.rvs_to_values[rv] for rv in model.observed_RVs}
        require_choice("data variable", observed, known)
        observed = constant_values([known[observed]])[0]
    parts = observed.values() if isinstance(observed, Mapping) else [observed]
    values = np.concatenate([as_numbers(part, "observed").ravel() for part in parts])
    return values[~np.isnan(values)]


def _signature(measures: list[Measure]) -> DataSignature:
    def those(masks: Iterable[Array | None]) -> Array | None:
        masks = list(masks)
        if any(mask is None for mask in masks):
            return None
        parts = (each.values[mask] for each, mask in zip(measures, masks, strict=True))
        return np.sort(np.concatenate([np.empty(0), *parts]))

    def paired(numbers: Iterable[Array | None], unless: float = np.nan) -> tuple[Array, Array]:
        pairs = [np.empty((0, 2))]
        for each, own in zip(measures, numbers, strict=True):
            if own is not None:
                pairs.append(np.column_stack([each.values, own])[~np.isnan(own) & (own != unless)])
        stacked = np.concatenate(pairs)
        values, attributes = stacked[np.lexsort(stacked.T[::-1])].T
        return values, attributes

    unknown = (None, None)
    are_understood = all(each.is_understood for each in measures)
    return DataSignature(
        np.sort(np.concatenate([np.empty(0), *(each.values for each in measures)])),
        those(each.atoms for each in measures),
        those(each.censored for each in measures),
        *paired(each.trials for each in measures),
        *(paired(each.totals for each in measures) if are_understood else unknown),
        *(paired((each.weights for each in measures), unless=1) if are_understood else unknown),
    )
