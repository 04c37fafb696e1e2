"""Choose the rule for the groups, and how many draws and nodes each outer point gets."""

from itertools import product

import numpy as np
from scipy.special import logsumexp, softmax

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.estimators.latent.conditional import Conditional, Normal
from bfmodels.estimators.latent.groups import Groups
from bfmodels.estimators.latent.nodes import WIDEST_GROUP, mirrored_pairs
from bfmodels.estimators.latent.skew import Skew
from bfmodels.estimators.latent.weights import Weigher

_TAIL = 4.0  # in standard deviations: about as far as random draws reliably go
_PROBES = np.array([_TAIL + 0.25, _TAIL + 1, _TAIL + 2])
_PROBE_WIDTHS = np.array([0.6, 0.9, 1.1])
_MOST_UNSEEN = 2e-3
_TRIED_PAIRS, _PAIRS = 6, (1, 2, 3, 4, 6, 8, 12, 16)
# About what the outer proposal adds to the weights' variance, which no inner effort removes.
_OUTER_VARIANCE = 0.01


def weigher_for(conditional: Conditional, points: Array, rng: np.random.Generator) -> Weigher:
    """With the least variance for its work, as measured at these outer points.

    It takes the lattice where the groups allow that and their tails are heavy.
    """
    layout, groups = conditional.layout, Groups(conditional)
    normals = [conditional.normals(each[None])[0] for each in points]
    known = [(x, normal) for x, normal in zip(points, normals, strict=True) if normal is not None]
    if len(known) < len(points):
        raise EstimationError("The latent variables have no normal approximation.")
    sizes = np.bincount(layout.groups)
    is_narrow = layout.local and sizes.min() == sizes.max() <= WIDEST_GROUP
    has_tails = (
        is_narrow
        and np.mean([_unseen_mass(conditional, groups, *x) for x in known]) >= _MOST_UNSEEN
    )
    skew = Skew.of(conditional)
    of_border, of_groups = np.mean(
        [_variances(conditional, groups, skew, *x, rng) for x in known], axis=0
    )

    def cost(weigher: Weigher) -> float:
        inner = 2 * of_border / weigher.draws + (of_groups / weigher.pairs if weigher.pairs else 0)
        return (_OUTER_VARIANCE + inner) * weigher.work

    choices = product(_PAIRS, (0,) if has_tails else _PAIRS)
    return min((Weigher(2 * draws, conditional, pairs, skew) for draws, pairs in choices), key=cost)


def _variances(
    conditional: Conditional,
    groups: Groups,
    skew: Skew,
    point: Array,
    normal: Normal,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Of the log weight, from one mirrored pair of draws of the border, and from one of nodes."""
    layout = conditional.layout
    half = rng.standard_normal((len(layout.order), _TRIED_PAIRS))
    half[: layout.local] = 0
    nodes = mirrored_pairs(layout, rng.standard_normal((layout.local, _TRIED_PAIRS))).values
    noise = np.hstack([half, -half])
    noise[layout.local :], ratios = skew(noise[layout.local :])
    excess = groups.excess(point, normal, noise, nodes)
    by_draw = np.logaddexp(*np.split(logsumexp(excess, axis=2).sum(axis=0) + ratios, 2))
    by_node = _TRIED_PAIRS * np.add(*np.split(softmax(excess, axis=2), 2, axis=2))
    return by_draw.var(ddof=1), by_node.var(axis=2, ddof=1).mean(axis=1).sum()


def _unseen_mass(conditional: Conditional, groups: Groups, point: Array, normal: Normal) -> float:
    """Over all groups: the mass beyond the reach of random draws, less what a normal has there."""
    layout, steps = conditional.layout, np.concatenate([_PROBES, -_PROBES])
    axes = np.eye(WIDEST_GROUP)[layout.places_in_group]
    nodes = np.column_stack([0 * axes[:, 0], np.kron(axes, steps)])
    excess = groups.excess(point, normal, np.zeros((len(layout.order), 1)), nodes)[:-1, 0]
    masses = np.tile(_PROBE_WIDTHS, 2) * np.exp(-(steps**2) / 2) / np.sqrt(2 * np.pi)
    ratios = np.exp(excess[:, 1:] - excess[:, :1])
    return float(np.sum(np.maximum(ratios - 1, 0) @ np.tile(masses, WIDEST_GROUP)))
