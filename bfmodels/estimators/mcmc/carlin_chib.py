"""The Gibbs sampler of Carlin and Chib (1995) over a model index.

Given the index, every inactive model's parameters are fresh draws from its pseudo-prior, and the
active model's take Metropolis steps with independent proposals. Neither depends on the chain's
past, so all densities are evaluated beforehand in batches and the loop sees only numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, logsumexp

from bfmodels.core.arrays import Array
from bfmodels.estimators import error_model
from bfmodels.estimators.diagnostics import effective_size
from bfmodels.estimators.routes.cross_fitting import batch_errors

STEPS_WITHIN = 2


@dataclass(frozen=True)
class Pool:
    """One model's candidate points, by their log density over the pseudo-prior's and the proposal's.

    With ``n`` draws, rows ``[0, n)`` come from the pseudo-prior, the next ``STEPS_WITHIN * n`` from
    the proposal, and the rest from the posterior, one to start each chain.
    """

    over_pseudo_prior: Array
    over_proposal: Array


@dataclass(frozen=True)
class IndexChain:
    """For each draw: the active model, every model's row in its pool, and the index's conditional."""

    index: Array
    rows: Array
    log_conditional: Array
    chains: int

    @property
    def transitions(self) -> Array:
        """Counts of moves from the row's model to the column's."""
        paths, count = self.index.reshape(self.chains, -1), self.rows.shape[1]
        return np.bincount(
            (paths[:, :-1] * count + paths[:, 1:]).ravel(), minlength=count**2
        ).reshape(count, count)

    def effective_size(self, model: int) -> float:
        is_active = (self.index == model).astype(float)
        # A handful of isolated visits looks uncorrelated, but is worth no more than that handful.
        return min(effective_size(is_active), 4.0 * min(is_active.sum(), np.sum(1 - is_active)))

    def log_probabilities(self) -> tuple[Array, Array]:
        """From the conditional probabilities, which vary far less than counts; and error loadings."""
        logs = logsumexp(self.log_conditional, axis=0)
        shares = np.exp(self.log_conditional - logs)
        return logs - np.log(len(self.index)), error_model.FEW_BATCHES * np.array(
            [batch_errors(each) for each in shares.T]
        )


def run_index(
    pools: Sequence[Pool], log_prior: Array, draws: int, chains: int, rng: np.random.Generator
) -> IndexChain:
    total, count = draws * chains, len(pools)
    weights = (
        np.clip([pool.over_pseudo_prior for pool in pools], -1e300, 1e300) + log_prior[:, None]
    )
    # Drawing from a conditional is taking the largest of its log weights plus Gumbel noise.
    noise = rng.gumbel(size=(total, count))
    bids = weights[:, :total].T + noise
    ranked = np.argsort(-bids, axis=1)[:, :2]
    best_bids, ranked_list = np.take_along_axis(bids, ranked, axis=1).tolist(), ranked.tolist()
    thresholds, own_noise = np.log(rng.random(total * STEPS_WITHIN)).tolist(), noise.tolist()
    own_weights, fits = weights.tolist(), [pool.over_proposal.tolist() for pool in pools]
    index, rows = np.empty(total, dtype=int), np.tile(np.arange(total)[:, None], count)
    kept = np.empty((total, 2), dtype=int)
    for chain in range(chains):
        active, row = chain % count, total * (1 + STEPS_WITHIN) + chain
        for draw in range(chain * draws, (chain + 1) * draws):
            fit = fits[active]
            for step in range(draw * STEPS_WITHIN, (draw + 1) * STEPS_WITHIN):
                if thresholds[step] < fit[total + step] - fit[row]:
                    row = total + step
            kept[draw] = active, row
            rival = int(ranked_list[draw][0] == active)
            if best_bids[draw][rival] > own_weights[active][row] + own_noise[draw][active]:
                active, row = ranked_list[draw][rival], draw
            index[draw] = active
    rows[np.arange(total), kept[:, 0]] = kept[:, 1]
    return IndexChain(index, rows, log_softmax(weights[np.arange(count), rows], axis=1), chains)
