"""Six more kinds of hard posterior. The global route was not tuned on the last three."""

import numpy as np
from scipy import integrate, special, stats

from tests.support.hard_problems import Problem, box


def change_points(days=60):
    """Daily counts whose rate jumps twice, at any time. The rates have exponential priors."""
    t, mean = np.arange(days) + 0.5, 4.0
    y = np.random.default_rng(0).poisson(np.select([t < 17, t < 41], [3.0, 4.5], 2.0))

    def rates(times, levels):
        passed = (t > times[..., :1]) * 1 + (t > times[..., 1:])
        return sum((abs(passed - n) < 0.5) * levels[..., n, None] for n in range(3))

    def model():
        import pymc as pm

        with pm.Model() as built:
            times = pm.Uniform("times", 0, days, shape=2)
            levels = pm.Exponential("levels", scale=mean, shape=3)
            pm.Poisson("y", rates(times, levels), observed=y)
        return built

    def truth():
        sums, widths = np.append(0, np.cumsum(y)), np.r_[0.5, np.ones(days - 1), 0.5] / days
        low, high = np.sort(np.meshgrid(*[np.arange(days + 1)] * 2), axis=0)
        total = np.log(np.outer(widths, widths)) - special.gammaln(y + 1).sum() - 3 * np.log(mean)
        for first, last in ((0, low), (low, high), (high, days)):
            shape = 1 + sums[last] - sums[first]
            total += special.gammaln(shape) - shape * np.log(1 / mean + last - first)
        return float(special.logsumexp(total))

    def transform(u):
        return np.concatenate([days * u[..., :2], -mean * np.log1p(-u[..., 2:])], axis=-1)

    def log_likelihood(x):
        rate = rates(x[..., :2], x[..., 2:])
        return np.sum(y * np.log(rate) - rate, axis=-1) - special.gammaln(y + 1).sum()

    return Problem(5, transform, log_likelihood, model, truth)


def wedding_cake(dim=4, ratio=0.7, width=0.02):
    """Nothing but plateaus: nested cubes of falling volume (Fowlie, Handley and Su 2021)."""

    def height(step):
        return -((ratio ** (step / dim) / 2 / width) ** 2) / 2

    def like(x, xp):
        return height(xp.floor(dim * xp.log(2 * abs(x).max(-1)) / np.log(ratio)))

    def truth():
        steps = np.arange(500)
        return float(special.logsumexp(height(steps) + steps * np.log(ratio)) + np.log1p(-ratio))

    return box(dim, -0.5, 0.5, like, truth)


def heavy_tails(dim=6, scale=0.5):
    """Two Cauchy modes in each coordinate, under a wide prior."""

    def like(x, xp):
        both = sum(1 / (1 + ((x - at) / scale) ** 2) for at in (-5, 5))
        return xp.log(both / (2 * np.pi * scale)).sum(-1)

    def truth():
        return dim * float(np.log(np.diff(stats.cauchy.cdf([-100, 100], 5, scale))[0] / 200))

    return box(dim, -100.0, 100.0, like, truth)


def three_labels(n=60):
    """The means of three normal components, which the data cannot tell apart."""
    rng = np.random.default_rng(0)
    y = rng.choice([-4.0, 0.5, 3.0], n) + rng.normal(size=n)

    def like(x, xp):
        a, b, c = (-((y - x[..., k, None]) ** 2) / 2 for k in range(3))
        return (xp.logaddexp(xp.logaddexp(a, b), c) - np.log(3 * np.sqrt(2 * np.pi))).sum(-1)

    def truth():
        grid = np.linspace(-10, 10, 161)
        terms = stats.norm.pdf(y, grid[:, None]) / 3
        logs = [np.log(first + terms + terms[:, None]).sum(-1) for first in terms]
        return float(special.logsumexp(logs) - 3 * np.log(160))

    return box(3, -10.0, 10.0, like, truth)


def linked_angles(dim=6, concentration=20.0):
    """Each angle is tied to the one before, up to half a turn, and the first lies on the cut."""

    def like(x, xp):
        return concentration * (xp.cos(x[..., 0]) + xp.cos(2 * (x[..., 1:] - x[..., :-1])).sum(-1))

    return box(dim, 0.0, 2 * np.pi, like, lambda: dim * float(np.log(special.i0(concentration))))


def hyperbolas(pairs=3, width=0.05):
    """Only the product of each pair is measured, so each has two thin and curved branches."""

    def like(x, _):
        return -(((x[..., ::2] * x[..., 1::2] - 1) / width) ** 2).sum(-1) / 2

    def truth():
        def by_product(z):  # the density of a product of two uniforms on (-5, 5)
            return np.exp(-(((z - 1) / width) ** 2) / 2) * np.log(25 / z) / 50

        return pairs * float(np.log(integrate.quad(by_product, 1 - 12 * width, 1 + 12 * width)[0]))

    return box(2 * pairs, -5.0, 5.0, like, truth)


PROBLEMS = {
    each.__name__: each
    for each in (change_points, wedding_cake, heavy_tails, three_labels, linked_angles, hyperbolas)
}
