"""A rank test beside its published sampler, and a meta-analysis beside `compare` on its own models."""

import timeit

import numpy as np
from scipy import special, stats

import bfmodels as bf
from benchmarks.default_tests import seconds
from tests.default_tests.test_meta_analysis import EFFECTS, ERRORS

SCALE = 0.5**0.5


def data_augmentation(x, y, rng, chains=5, iterations=1_000):
    """The Gibbs sampler of van Doorn et al. (2020), with the density at zero averaged over its conditionals.

    Each latent value is drawn between its neighbours in rank, then all are shifted together, and then
    the effect and its prior variance are drawn. The neighbours are looked up and not searched for.
    """
    signs = np.repeat([0.5, -0.5], [len(x), len(y)])[np.argsort(np.append(x, y))]
    count, ordinates = len(signs), []
    for _ in range(chains):
        latent, delta, g = np.r_[-np.inf, np.sort(rng.normal(size=count)), np.inf], 0.0, 1.0
        for iteration in range(iterations):
            for n, u in zip(rng.permutation(count), rng.random(count), strict=True):
                mean = signs[n] * delta
                low, high = special.ndtr(latent[n] - mean), special.ndtr(latent[n + 2] - mean)
                latent[n + 1] = mean + special.ndtri(low + u * (high - low))
            latent += rng.normal(np.mean(signs * delta - latent[1:-1]), count**-0.5)
            variance = 1 / (count / 4 + 1 / g)
            centre = variance * (signs @ latent[1:-1])
            delta = rng.normal(centre, variance**0.5)
            g = (delta**2 + SCALE**2) / 2 / rng.gamma(1)
            ordinates += [(centre, variance**0.5)] * (iteration >= iterations // 10)
    return np.log(
        stats.cauchy.pdf(0, 0, SCALE) / stats.norm.pdf(0, *np.transpose(ordinates)).mean()
    )


def main():
    rng = np.random.default_rng(0)
    x, y = rng.normal([[0.6], [0]], 1, (2, 50))
    sampled = []
    theirs = seconds(lambda: sampled.append(data_augmentation(x, y, rng)))
    ours = seconds(lambda: bf.mann_whitney_test(x, y), 20)
    print(
        f"50 and 50: log BF {bf.mann_whitney_test(x, y).log_bf('H1', 'H0'):.4f} in {1e3 * ours:.1f} ms; sampled "
        f"{min(sampled):.2f} to {max(sampled):.2f} in {theirs:.2f} s; {theirs / ours:.0f} times as fast"
    )
    for size in (50, 500, 5_000):
        x, y = rng.normal([[0.3], [0]], 1, (2, size))
        for kind, pair in (
            ("no ties", (x, y)),
            ("whole numbers", (x.round(), y.round())),
            ("one decimal", (x.round(1), y.round(1))),
        ):
            start = timeit.default_timer()
            error = bf.mann_whitney_test(*pair).mcse("H1", "H0")
            print(
                f"{size:,} a group, {kind}: {timeit.default_timer() - start:.3f} s, error {error:.0e}"
            )
    result = bf.meta_analysis(EFFECTS, ERRORS)
    models = dict(result.hypotheses)
    theirs = seconds(lambda: bf.compare(models, random_seed=0, progressbar=False))
    ours = seconds(lambda: bf.meta_analysis(EFFECTS, ERRORS), 20)
    print(
        f"13 studies: {1e3 * ours:.1f} ms; compare {theirs:.2f} s; {theirs / ours:.0f} times as fast"
    )
    errors = rng.uniform(0.1, 0.3, 1_000)
    effects = rng.normal(0.2, np.hypot(errors, 0.2))
    print(f"1,000 studies: {1e3 * seconds(lambda: bf.meta_analysis(effects, errors)):.1f} ms")


if __name__ == "__main__":
    main()
