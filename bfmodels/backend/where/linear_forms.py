"""Read equalities as linear equations in free variables, whatever Deterministics they go through."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable, graph_replace

from bfmodels.backend.density.discrete import is_discrete
from bfmodels.backend.density.transforms import keeps_support
from bfmodels.backend.graph.queries import family
from bfmodels.backend.graph.shapes import Probe
from bfmodels.backend.where.expressions import Vocabulary, parameters_of
from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, ModelError
from bfmodels.core.where_parser import Relation

MOST_ELEMENTS = 2_000
_ROUNDING = 1e-9
# Two means are equal just where they are on the scale of a link, which may make that linear.
_LINKS: tuple[Callable[[Variable], Variable], ...] = (pt.as_tensor, pt.log, pm.math.logit)


@dataclass(frozen=True)
class Equations:
    """The sum of each variable's ``matrices`` times its flat elements is ``sides``.

    Those are numbers, or where a scale multiplies the variables, an expression in that scale.
    """

    matrices: dict[Variable, Array]
    sides: Array | Variable


def is_gaussian(model: pm.Model, rv: Variable) -> bool:
    transform = model.rvs_to_transforms[rv]
    is_whole = transform is None or keeps_support(rv, transform)
    return family(rv) in ("Normal", "ZeroSumNormal", "MvNormal") and is_whole


def equations_of(vocabulary: Vocabulary, model: pm.Model, relation: Relation) -> Equations:
    """``model`` is what any other equalities have left of the vocabulary's."""
    named = parameters_of(model)
    vocabulary.margin(relation, named)  # which refuses shapes that do not match
    left, right = (vocabulary.build(side, named) for side in (relation.left, relation.right))
    for link in _LINKS:
        if found := _read(model, (link(left) - link(right)).ravel(), relation.text):
            return found
    raise InputError(
        f"{relation.text!r} is not linear in the parameters and does not determine one of them, so "
        "it does not say what prior the others keep. Tie one parameter to another (as in 'a = b'), "
        "or state it in effects on the scale of the link. After glm, .post_hoc() tests pairs of levels."
    )


def _read(model: pm.Model, gap: Variable, text: str) -> Equations | None:
    probe = Probe(model, gap)
    first, second = probe.examples(2), probe.examples(2, seed=1)
    base = probe(first)
    if not np.isfinite(base).all():
        return None

    def moved(variables: Sequence[Variable], share: float) -> Array:
        return probe(first | {x: first[x] + share * (second[x] - first[x]) for x in variables})

    slack = _ROUNDING * np.abs([base, moved(probe.inputs, 1)]).max(axis=(0, 1)) + 1e-13
    linear: list[Variable] = []
    scales: list[Variable] = []
    for rv in sorted(probe.inputs, key=lambda x: not is_gaussian(model, x)):
        if np.all(np.abs(moved([rv], 1) - base) <= slack):
            continue
        steps = [(moved([*linear, rv], share) - base) / share for share in (1, 0.3, -9)]
        is_affine = np.all(np.ptp(steps, axis=0) <= 30 * slack)
        if is_discrete(rv) or (is_gaussian(model, rv) and not is_affine):
            return None
        (linear if is_affine else scales).append(rv)
    for rv in (x for x in linear if family(x) in ("Flat", "HalfFlat")):
        raise ModelError(
            f"{text!r} is about {rv.name!r}, whose prior is improper, so it has no Bayes factor. "
            "Test a difference, or give that a proper prior, as glm(priors=) and declare() do."
        )
    if not linear:
        return None if scales else Equations({}, -np.where(np.abs(base[0]) > slack, base[0], 0))
    if scales and not all(is_gaussian(model, rv) for rv in linear):
        return None
    return _equations(probe, gap, first, linear, text)


def _equations(
    probe: Probe, gap: Variable, examples: dict[Variable, Array], linear: list[Variable], text: str
) -> Equations | None:
    """The matrix must be the same at both examples of the other variables, but for each row's scale."""
    sizes = [examples[rv][0].size for rv in linear]
    if sum(sizes) > MOST_ELEMENTS:
        raise InputError(
            f"{text!r} reads more than {MOST_ELEMENTS:,} parameters. Set those themselves, or for a "
            "random term its sd."
        )
    units = np.split(np.eye(sum(sizes) + 1)[:, 1:], np.cumsum(sizes)[:-1], axis=1)
    values = []
    for n in range(2):
        points = {rv: np.repeat(x[n : n + 1], len(units[0]), axis=0) for rv, x in examples.items()}
        points |= {rv: x.reshape(points[rv].shape) for rv, x in zip(linear, units, strict=True)}
        values.append(probe(points))
    offsets, slopes = np.array(values)[:, 0], np.diff(values, axis=1).cumsum(axis=1).swapaxes(1, 2)
    lengths = np.linalg.norm(slopes, axis=2)
    lengths[lengths < 1e-13] = 1  # a row that holds whatever the parameters are
    rows, sides = slopes / lengths[..., None], -offsets / lengths
    if not np.allclose(rows[0], rows[1], rtol=0, atol=100 * _ROUNDING):
        return None
    matrix = np.where(np.abs(rows[0]) > _ROUNDING / 100, rows[0], 0)
    matrices = dict(zip(linear, np.split(matrix, np.cumsum(sizes)[:-1], axis=1), strict=True))
    if np.allclose(sides[0], sides[1], rtol=100 * _ROUNDING, atol=_ROUNDING / 100):
        return Equations(matrices, np.where(np.abs(sides[0]) > _ROUNDING / 100, sides[0], 0))
    if not np.allclose(offsets[0], offsets[1], rtol=_ROUNDING, atol=1e-13):
        return None
    # A step that moves every row by 1 shows each row's scale.
    step = np.linalg.lstsq(matrix, np.ones(len(matrix)))[0]
    if np.abs(moves := matrix @ step).min() < 1e-3:
        return None
    parts = zip(linear, np.split(step, np.cumsum(sizes)[:-1]), strict=True)
    stepped = graph_replace(
        gap, {rv: rv.type.filter_variable(x.reshape(examples[rv].shape[1:])) for rv, x in parts}
    )
    return Equations(matrices, -offsets[0] * moves / (stepped - offsets[0]))
