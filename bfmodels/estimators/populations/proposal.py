"""A proposal on the cube: a product of mixtures, each over coordinates that depend on each other.

Where components have modes of their own, a product needs the sum of their numbers and one mixture
their product.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.sparse import csgraph
from scipy.special import ndtr, xlogy

from bfmodels.core.arrays import Array
from bfmodels.estimators.populations.bending import Bend
from bfmodels.estimators.populations.cube import scores_of
from bfmodels.estimators.populations.labels import Labels
from bfmodels.estimators.populations.nested_sampling import Weighted
from bfmodels.estimators.populations.splitting import Cells
from bfmodels.estimators.populations.torus import Torus
from bfmodels.estimators.proposals.student_mixture import StudentMixture

_BINS, _DEPENDENCES = 6, (0.01, 0.06, np.inf)  # in nats of mutual information
# Of all points, these shares have one block drawn from its prior, or far around its draws.
_FROM_THE_PRIOR, _WIDE, _WIDTH = 0.04, 0.06, 2.0
# In nats a point. A product also covers the pairs of modes that no draw has shown, and so has the
# lighter tail of weights, which the likelihood of the draws does not reward.
_FOR_A_PRODUCT = 0.5
_FOR_A_BEND = 1.0  # likewise, for the ends of a ridge
_BATCH_VALUES = 2**18


@dataclass(frozen=True)
class _Block:
    """A mixture on the normal scores of some ``columns``, after any ``bend``."""

    columns: Array
    bend: Bend | None
    mixture: StudentMixture

    def place(self, uniform: Array) -> Array:
        straight = self.mixture.place(uniform)
        return self.bend.back(straight) if self.bend else straight

    def log_density(self, cube: Array) -> Array:
        scores = scores_of(cube[:, self.columns])
        volumes = (np.vecdot(scores, scores) + len(self.columns) * np.log(2 * np.pi)) / 2
        return (
            self.mixture.log_density(self.bend.forward(scores) if self.bend else scores) + volumes
        )


@dataclass(frozen=True)
class ProductProposal:
    torus: Torus
    blocks: list[_Block]
    labels: Labels

    @classmethod
    def fitted(cls, draws: Weighted, labels: Labels) -> "ProductProposal":
        weights = draws.weights / draws.weights.sum()
        cube = labels.aligned(draws.points, weights, draws.best)
        torus = Torus.of(cube, weights, labels)
        scores = scores_of(torus.forward(cube))

        @cache
        def cells(columns: tuple[int, ...]) -> tuple[Cells, Bend | None]:
            own, counts = scores[:, columns], weights * draws.size
            fits: list[tuple[Cells, Bend | None]] = [(Cells.of(own, counts), None)]
            if len(columns) > 1 and (bend := Bend.of(own, counts)):
                fits.append((Cells.of(bend.forward(own), counts), bend))
            return max(fits, key=lambda x: x[0].score + _FOR_A_BEND * draws.size * bool(x[1]))

        best = max(
            _partitions(scores, weights, draws.size, torus, labels),
            key=lambda blocks: (
                sum(cells(each)[0].score for each in blocks)
                + _FOR_A_PRODUCT * draws.size * min(len(blocks), len(labels.columns))
            ),
        )
        df = 6 + 2 * cube.shape[1]
        blocks = [
            _Block(np.array(x), cells(x)[1], _defended(cells(x)[0].mixture(df), len(best)))
            for x in best
        ]
        return cls(torus, blocks, labels)

    def place(self, uniform: Array) -> Array:
        """Each row has three numbers for each coordinate, and one for the labelling."""
        dim = self.labels.dim
        scores = np.empty((len(uniform), dim))
        for number, block in enumerate(self.blocks):
            own = uniform[:, [number, 2 * dim + number, *dim + block.columns]]
            scores[:, block.columns] = block.place(own)
        cube = self.torus.back(ndtr(scores))
        orders = self.labels.orders[(uniform[:, -1] * len(self.labels.orders)).astype(int)]
        # Beyond 8 sds the cube has no floats left, so those points count as lying outside it.
        cube[np.abs(scores).max(axis=1) > 8] = np.nan
        return np.take_along_axis(cube, orders, axis=1)

    def log_density(self, cube: Array) -> Array:
        most = max(len(block.mixture.shares) for block in self.blocks)
        parts = np.array_split(cube, 1 + len(cube) * most // _BATCH_VALUES)
        return np.concatenate([self._log_density(each) for each in parts])

    def _log_density(self, cube: Array) -> Array:
        known: dict[tuple[int, ...], Array] = {}
        total = np.full(len(cube), -np.inf)
        for order in self.labels.orders:
            keys = [(n, *order[block.columns]) for n, block in enumerate(self.blocks)]
            moved = self.torus.forward(cube[:, order])
            for key, block in zip(keys, self.blocks, strict=True):
                if key not in known:
                    known[key] = block.log_density(moved)
            total = np.logaddexp(total, sum(known[key] for key in keys))
        return total - np.log(len(self.labels.orders))


def _defended(mixture: StudentMixture, blocks: int) -> StudentMixture:
    dim, mean = mixture.means.shape[1], mixture.shares @ mixture.means
    gaps = mixture.means - mean
    spreads = mixture.roots @ mixture.roots.mT + gaps[:, :, None] * gaps[:, None]
    whole = np.tensordot(mixture.shares, spreads, 1)
    root = np.linalg.cholesky(whole + 1e-9 * np.diag(whole.diagonal()))
    wide = replace(
        mixture,
        shares=np.array([_FROM_THE_PRIOR, _WIDE]) / (_FROM_THE_PRIOR + _WIDE),
        means=np.array([np.zeros(dim), mean]),
        roots=np.array([np.eye(dim), _WIDTH * root]),
    )
    return mixture.blended(wide, (_FROM_THE_PRIOR + _WIDE) / blocks)


def _partitions(
    scores: Array, weights: Array, size: float, torus: Torus, labels: Labels
) -> list[tuple[tuple[int, ...], ...]]:
    """All coordinates as one block, and the blocks that links of several strengths leave."""
    dim, shares = scores.shape[1], np.arange(1, _BINS) / _BINS
    edges = np.quantile(scores, shares, axis=0, weights=weights, method="inverted_cdf")
    bins = np.eye(_BINS)[np.sum(scores[:, None] > edges, axis=1)].reshape(len(scores), -1)
    joint = ((bins.T * weights) @ bins).reshape(dim, _BINS, dim, _BINS)
    entropies = -xlogy(joint, joint).sum(axis=(1, 3))
    information = entropies.diagonal() + entropies.diagonal()[:, None] - entropies
    information -= 1.5 * (_BINS - 1) ** 2 / size  # three times what chance gives
    tied = np.eye(dim, dtype=bool)[torus.partners]
    for row in labels.columns:
        tied[np.ix_(row, row)] = True
    found: list[tuple[tuple[int, ...], ...]] = [(tuple(range(dim)),)]
    for least in _DEPENDENCES if len(labels.columns) else _DEPENDENCES[:-1]:
        count, owners = csgraph.connected_components(tied | (information > least), directed=False)
        found.append(tuple(tuple(np.flatnonzero(owners == n).tolist()) for n in range(count)))
    return list(dict.fromkeys(found))
