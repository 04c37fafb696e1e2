"""The importance sample of a model with latent coordinates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np
from scipy.special import logsumexp, softmax

from bfmodels.core.arrays import Array
from bfmodels.estimators.estimate import Average, log_mean
from bfmodels.estimators.latent.inner import InnerIntegral
from bfmodels.estimators.latent.proposal import OuterProposal
from bfmodels.estimators.special.nested_sample import NestedSample
from bfmodels.estimators.special.sobol import UniformPoints

REPLICATES = 16
_MOST_WORK, _MOST_VALUES = 2e9, 2e7
_MOST_SIZE, _MOST_DRAWS = 256, 32_768


def weighed(
    inner: InnerIntegral,
    proposal: OuterProposal,
    uniform: Array,
    rng: np.random.Generator,
    keep: bool,
) -> NestedSample:
    """Its points are whole if asked to ``keep`` them, and else only the outer ones."""
    outer, log_proposal = proposal.place(uniform)
    found = replace(inner, run=uniform.shape[1])(outer, rng, keep)
    logs = found.log_weights - np.log(found.log_weights.shape[1]) - log_proposal[:, None]
    arrays = (found.points if keep else outer[:, None], logs, found.least_pivots)
    return NestedSample(*(x.reshape(*uniform.shape[:2], *x.shape[1:]) for x in arrays))


@dataclass(frozen=True, eq=False)
class LatentSample:
    """Draws of all coordinates. An estimate needs far fewer, so they are made when first asked for.

    ``efficiency`` is the share of its draws that count.
    """

    inner: InnerIntegral
    proposal: OuterProposal
    efficiency: float
    seed: int

    @cached_property
    def _sample(self) -> NestedSample:
        affordable = _MOST_WORK / (REPLICATES * replace(self.inner, draws=0).work)
        size = int(np.clip(2 ** np.floor(np.log2(affordable)), 4, _MOST_SIZE))
        wanted = _MOST_DRAWS if self.inner.is_exact else _MOST_DRAWS / 8 / self.efficiency
        draws = min(wanted, _MOST_VALUES / self.inner.target.dim) / (REPLICATES * size)
        return self._weighed(size, 2 * int(np.ceil(draws / 2)))

    @np.errstate(all="ignore")
    def _weighed(self, size: int, draws: int) -> NestedSample:
        rng = np.random.default_rng(self.seed)
        uniform = UniformPoints(len(self.inner.outer) + 3, REPLICATES, rng, size).between(0, size)
        return weighed(replace(self.inner, draws=draws), self.proposal, uniform, rng, keep=True)

    def glimpse(self, size: int, rng: np.random.Generator) -> Array:
        """Points that show where the mass lies, from far fewer draws than its shape needs."""
        return self._weighed(1, 2).resample(size, rng)

    def resample(self, size: int, rng: np.random.Generator) -> Array:
        return self._sample.resample(size, rng)

    def log_means(self, log_functions: Callable[[Array], Array]) -> list[Average]:
        return self._sample.log_means(log_functions)

    def running_means(self, log_function: Callable[[Array], Array]) -> Iterator[Average]:
        """Over this sample, and then over ever more independent ones."""
        means = []
        for number in count():
            sample = replace(self, seed=self.seed + number) if number else self
            means.append(log_mean(sample, log_function))
            logs = np.array([each.log_value for each in means])
            shares = softmax(logs) if logs.max() > -np.inf else np.ones(len(logs))
            errors = np.concatenate([x.errors * y for x, y in zip(means, shares, strict=True)])
            size = sum(each.effective_size for each in means)
            yield Average(float(logsumexp(logs) - np.log(len(means))), errors, size)

    def __getstate__(self) -> dict[str, object]:
        return {
            key: x for key, x in vars(self).items() if key != "_sample"
        }  # it follows from the seed
