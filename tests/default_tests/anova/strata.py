"""The evidence of a balanced ANOVA by a route that shares no code with the library.

In a balanced design the covariance of the data has the classical error strata as eigenspaces. Their
sums of squares are taken in exact fractions, and the integral over the g is a sum on a grid.
"""

from fractions import Fraction
from itertools import combinations

import numpy as np
from scipy.special import logsumexp

# An array of outcomes has these axes. Subjects are nested in arms.
AXES = ("arm", "s", "a", "b", "trial")


def as_table(y):
    columns = dict(zip(AXES, np.indices(y.shape).reshape(len(AXES), -1), strict=True))
    columns["s"] = columns["arm"] * y.shape[1] + columns["s"]
    return {name: [f"level {x}" for x in codes] for name, codes in columns.items()} | {
        "y": y.ravel()
    }


def simulated(shape, sizes, rng):
    """Unit noise, plus effects of the given sd that vary over each named set of axes."""
    y = rng.normal(size=shape)
    for axes, size in sizes.items():
        own = [n if name in axes.split() else 1 for name, n in zip(AXES, shape, strict=True)]
        y = y + size * rng.normal(size=own)
    return y


def _strata(y):
    """For each set of axes: its degrees of freedom and its sum of squares."""
    exact = np.vectorize(Fraction, otypes=[object])(y)
    varying = [name for name, n in zip(AXES, y.shape, strict=True) if n > 1]
    for count in range(1, len(varying) + 1):
        for names in combinations(varying, count):
            part = exact
            for axis, name in enumerate(AXES):
                mean = part.sum(axis=axis, keepdims=True) / y.shape[axis]
                part = part - mean if name in names else mean
            df = np.prod([y.shape[AXES.index(name)] - 1 for name in names])
            yield set(names), df, float(np.sum(part**2) * (y.size // part.size))


def _span(term):
    """The axes in which a term such as ``"a:b"`` or ``"a|s"`` has contrasts, and all its axes."""
    slope, _, group = term.partition("|")
    contrasts = set(slope.split(":")) - {"1"}
    return contrasts, contrasts | ({"arm", "s"} if group else set())


def log_evidence(y, terms, scale_fixed=0.5, step=0.4):
    """Up to a constant that depends on the data alone."""
    spans = [_span(term) for term in terms]
    pooled = {}
    for names, df, squares in _strata(y):
        owners = tuple(n for n, (least, most) in enumerate(spans) if least <= names <= most)
        pooled[owners] = pooled.get(owners, 0) + np.array([df, squares])
    total = sum(squares for _, squares in pooled.values())
    if not terms:
        return -(y.size - 1) / 2 * np.log(total)
    top = np.log(total / min(squares for _, squares in pooled.values())) + 20
    widths = [1 if "|" in term else scale_fixed**2 for term in terms]
    lines = [np.arange(np.log(width) - 7, top + np.log1p(width), step) for width in widths]
    sizes = dict(zip(AXES, y.shape, strict=True))
    repeats = [y.size / np.prod([sizes[name] for name in most]) for _, most in spans]

    def on_plane(first):
        g = [np.exp(x) for x in np.ix_([first], *lines[1:])]
        logs = sum(np.log(w / x / 2 / np.pi) - w / x for w, x in zip(widths, g, strict=True))
        residual = 0
        for owners, (df, squares) in pooled.items():
            variance = 1 + sum(repeats[n] * g[n] for n in owners)
            logs = logs - df * np.log(variance)
            residual = residual + squares / variance
        logs = (logs - (y.size - 1) * np.log(residual)) / 2
        return logs.max() + np.log(np.exp(logs - logs.max()).sum())

    return logsumexp([on_plane(x) for x in lines[0]]) + len(terms) * np.log(step)
