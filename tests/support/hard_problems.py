"""Hard evidence problems from the physical sciences: many modes, thin ridges, phase changes.

Each gives a log likelihood on the unit cube for nested samplers, the same problem as a PyMC
model, and its log evidence from a closed form or a collapsed low-dimensional integral.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats


@dataclass(frozen=True)
class Problem:
    dim: int
    transform: Callable  # (n, dim) points of the unit cube to parameters
    log_likelihood: Callable  # (n, dim) parameters to (n,)
    model: Callable  # builds a pm.Model whose Potential "like", if any, is the likelihood
    log_evidence: Callable[[], float]

    def hypothesis(self):
        import bfmodels as bf

        model = self.model()
        return bf.Hypothesis(model, potentials={x.name: "likelihood" for x in model.potentials})


def box(dim, low, high, like, truth):
    def model():
        import pymc as pm
        import pytensor.tensor as pt

        with pm.Model() as built:
            pm.Potential("like", like(pm.Uniform("x", low, high, shape=dim), pt))
        return built

    return Problem(dim, lambda u: low + (high - low) * u, lambda x: like(x, np), model, truth)


def eggbox():
    def like(x, xp):
        return (2 + xp.cos(x[..., 0] / 2) * xp.cos(x[..., 1] / 2)) ** 5

    def truth():
        grid = (np.arange(3000) + 0.5) / 3000 * 10 * np.pi
        values = (2 + np.outer(np.cos(grid / 2), np.cos(grid / 2))) ** 5
        return float(special.logsumexp(values) - np.log(values.size))

    return box(2, 0.0, 10 * np.pi, like, truth)


def shells(dim=10, radius=2.0, width=0.1):
    centre = np.r_[3.5, np.zeros(dim - 1)]

    def like(x, xp):
        a, b = (
            -((xp.sqrt(((x - c) ** 2).sum(-1)) - radius) ** 2) / (2 * width**2)
            for c in (centre, -centre)
        )
        return xp.logaddexp(a, b) - np.log(width * np.sqrt(2 * np.pi))

    def truth():
        r = np.linspace(radius - 8 * width, radius + 8 * width, 4001)
        area = np.log(2) + dim / 2 * np.log(np.pi) - special.gammaln(dim / 2)
        radial = np.trapezoid(r ** (dim - 1) * stats.norm.pdf(r, radius, width), r)
        return float(np.log(2 * radial) + area - dim * np.log(12))

    return box(dim, -6.0, 6.0, like, truth)


def log_gamma(dim=10):
    """Beaujean and Caldwell's (2013) four skewed modes."""
    s = 1 / 30

    def like(x, xp):
        def skewed(v, at):
            return (v - at) / s - xp.exp((v - at) / s) - np.log(s)

        def normal(v, at):
            return -(((v - at) / s) ** 2) / 2 - np.log(s * np.sqrt(2 * np.pi))

        half = dim // 2 + 1
        return (
            xp.logaddexp(skewed(x[..., 0], 1 / 3), skewed(x[..., 0], 2 / 3))
            + xp.logaddexp(normal(x[..., 1], 1 / 3), normal(x[..., 1], 2 / 3))
            - 2 * np.log(2)
            + skewed(x[..., 2:half], 2 / 3).sum(-1)
            + normal(x[..., half:], 2 / 3).sum(-1)
        )

    return box(dim, 0.0, 1.0, like, lambda: float(np.log1p(-np.exp(-10) / 2)))


def rosenbrock(dim=10):
    def like(x, xp):
        return -(100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + (1 - x[..., :-1]) ** 2).sum(-1)

    def truth():
        grid, step = np.linspace(-5, 5, 4001, retstep=True)
        kernel = np.exp(-100 * (grid[None] - grid[:, None] ** 2) ** 2 - (1 - grid[:, None]) ** 2)
        message = np.ones(len(grid))
        for _ in range(dim - 1):
            message = kernel @ message * step
        return float(np.log(message.sum() * step) - dim * np.log(10))

    return box(dim, -5.0, 5.0, like, truth)


def spike_on_plateau(dim=10, wide=0.1, narrow=0.01):
    """After Skilling (2006): nearly all the evidence is in a spike that tempering jumps over."""

    def like(x, xp):
        a, b = (
            -(((x - at) / s) ** 2).sum(-1) / 2 - dim * np.log(s * np.sqrt(2 * np.pi))
            for at, s in ((0.0, wide), (0.031, narrow))
        )
        return xp.logaddexp(a, b + np.log(100))

    return box(dim, -0.5, 0.5, like, lambda: float(np.log(101)))


def sinusoids(count=1, seed=0, n=40, span=100.0, highest=1.0, amplitudes=(1.1, 0.9)):
    """Unevenly timed observations with unknown frequencies, as in a search for planets."""
    rng = np.random.default_rng(seed)
    t = np.sort(rng.uniform(0, span, n))
    true = rng.uniform(0.1, 0.9, 2) * highest
    y = sum(
        a * np.sin(2 * np.pi * f * t + f) for a, f in zip(amplitudes[:count], true, strict=False)
    ) + rng.normal(size=n)

    def transform(u):
        return np.concatenate([highest * u[..., :count], special.ndtri(u[..., count:])], axis=-1)

    def log_likelihood(x):
        phase = 2 * np.pi * x[..., :count, None] * t
        mean = (
            x[..., count : 2 * count, None] * np.sin(phase)
            + x[..., 2 * count :, None] * np.cos(phase)
        ).sum(-2)
        return -((y - mean) ** 2).sum(-1) / 2 - n / 2 * np.log(2 * np.pi)

    def model():
        import pymc as pm

        with pm.Model() as built:
            phase = 2 * np.pi * pm.Uniform("f", 0, highest, shape=count)[:, None] * t
            a, b = pm.Normal("a", shape=count), pm.Normal("b", shape=count)
            pm.Normal("y", a @ pm.math.sin(phase) + b @ pm.math.cos(phase), 1, observed=y)
        return built

    def truth():
        size = int(span * highest * (400 if count == 1 else 25))
        phase = 2 * np.pi * ((np.arange(size) + 0.5) / size * highest)[:, None] * t
        waves = np.stack([np.sin(phase), np.cos(phase)], axis=1)

        def collapsed(design):
            precision = design @ design.swapaxes(1, 2) + np.eye(2 * count)
            b = design @ y
            fit = (b * np.linalg.solve(precision, b[..., None])[..., 0]).sum(1)
            return special.logsumexp((fit - np.linalg.slogdet(precision)[1]) / 2)

        parts = (
            [collapsed(waves)]
            if count == 1
            else [
                collapsed(np.concatenate([np.broadcast_to(w, waves.shape), waves], axis=1))
                for w in waves
            ]
        )
        return float(
            special.logsumexp(parts) - count * np.log(size) - y @ y / 2 - n / 2 * np.log(2 * np.pi)
        )

    return Problem(3 * count, transform, log_likelihood, model, truth)


PROBLEMS = {
    "eggbox": eggbox,
    "sinusoid": sinusoids,
    "two_sinusoids": lambda: sinusoids(2),
    "shells_10": shells,
    "log_gamma_10": log_gamma,
    "rosenbrock_10": rosenbrock,
    "spike_on_plateau": spike_on_plateau,
}
