"""Linear maps of a vector, spelt in PyTensor's idioms.

Each takes a vector and its length, and returns the mapped vector and the matrix of the map.
"""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
from pytensor.ifelse import ifelse


def fresh(stem):
    return f"{stem}{len(pm.modelcontext(None).named_vars)}"


def indices(d, n, size):
    dtype = d.pick(["int8", "uint8", "int16", "int32", "int64"])
    return d.rng.integers(n, size=size).astype(dtype)


def some(d, n):
    mask = d.rng.random(n) < 0.6
    mask[d.integer(0, n - 1)] = True
    return mask


def product(d, x, n):
    design = d.normal((d.integer(2, 10), n)) / np.sqrt(n)
    dtype = d.pick({"float64": 4, "float32": 1, "int8": 1, "bool": 1})
    design = {"int8": np.sign(design), "bool": design > -0.1}.get(dtype, design).astype(dtype)
    held = pt.as_tensor(d.held(fresh("design"), design))
    spellings = {
        "@": lambda: held @ x,
        "dot": lambda: pm.math.dot(x, held.T),
        "einsum": lambda: pt.einsum("ij,j->i", held, x),
        "tensordot": lambda: pt.tensordot(held, x, axes=1),
        "broadcast and sum": lambda: (held * x[None, :]).sum(axis=-1),
        "column": lambda: (held @ x[:, None]).squeeze(-1),
        "loop": lambda: sum(held[:, j] * x[j] for j in range(n)),
        "dims dot": lambda: (
            pmd.as_xtensor(held, dims=("i", "j")).dot(pmd.as_xtensor(x, dims=("j",))).values
        ),
    }
    return d.entry(spellings)(), design.astype(float)


def gather(d, x, n):
    index = indices(d, n, d.integer(2, 10))
    held = d.held(fresh("index"), index)
    return (pt.take(x, held) if d.chance(0.3, "take") else x[held]), np.eye(n)[index]


def mask(d, x, n):
    keep = some(d, n)
    return x[keep], np.eye(n)[keep]


def sliced(d, x, n):
    part = d.one_of([slice(None, None, -1), slice(None, None, 2), slice(-2, None)])
    return x[part], np.eye(n)[part]


def set_subtensor(d, x, n):
    index = d.rng.permutation(n + 2)[:n]
    return pt.set_subtensor(pt.zeros(n + 2)[index], x), np.eye(n + 2)[:, index]


def set_slice(d, x, n):
    matrix = np.eye(n)
    matrix[0] = -2 * matrix[-1]
    return x[:1].set(-2 * x[-1]), matrix


def inc_subtensor(d, x, n):
    size = d.integer(2, 5)
    index = indices(d, size, n)
    return pt.inc_subtensor(pt.zeros(size)[index], x), np.eye(size)[:, index]


def cumsum(d, x, n):
    return pt.cumsum(x), np.tri(n)


def diff(d, x, n):
    return pt.diff(pt.concatenate([[0.0], x])), np.eye(n) - np.eye(n, k=-1)


def concatenate(d, x, n):
    matrix = np.vstack([np.eye(n), np.full(n, -1 / n)])
    return pt.concatenate([x, -x.mean(keepdims=True)]), matrix


def stack(d, x, n):
    pair, matrix = pt.stack([x, -0.5 * x]), np.stack([np.eye(n), -0.5 * np.eye(n)])
    if d.chance(0.5, "transpose"):
        pair, matrix = pair.T, matrix.swapaxes(0, 1)
    return pair.reshape((-1,)), matrix.reshape(-1, n)


def repeat(d, x, n):
    if d.chance(0.5, "tile"):
        return pt.tile(x, 2), np.tile(np.eye(n), (2, 1))
    return pt.repeat(x, 2), np.repeat(np.eye(n), 2, axis=0)


def roll(d, x, n):
    return pt.roll(x, 1), np.roll(np.eye(n), 1, axis=0)


def switch(d, x, n):
    keep = some(d, n)
    return pt.switch(keep, x, -x[::-1]), np.where(keep[:, None], np.eye(n), -np.eye(n)[::-1])


def branch(d, x, n):
    flag = d.normal()
    return ifelse(pm.Data(fresh("flag"), flag) > 0, 2 * x, -x), np.eye(n) * (2 if flag > 0 else -1)


def solve(d, x, n):
    matrix = d.covariance(n)
    if d.chance(0.5, "triangular"):
        matrix = np.linalg.cholesky(matrix)
        return pt.linalg.solve_triangular(matrix, x, lower=True), np.linalg.inv(matrix)
    return pt.linalg.solve(matrix, x), np.linalg.inv(matrix)


def diagonal(d, x, n):
    weights = d.normal(n)
    return pt.diagonal(pt.outer(x, pt.as_tensor(weights))), np.diag(weights)


def halves(d, x, n):
    return pt.maximum(x, 0) + pt.minimum(x, 0), np.eye(n)


def deterministic(d, x, n):
    return pm.Deterministic(fresh("step"), x), np.eye(n)


def scan(d, x, n):
    rho = np.float64(d.real(-0.9, 0.9))
    path = pytensor.scan(
        lambda new, last: new + rho * last,
        sequences=[x],
        outputs_info=[pt.zeros(())],
        return_updates=False,
    )
    return path, np.tril(rho ** abs(np.subtract.outer(np.arange(n), np.arange(n))))


IDIOMS = {product: 7, gather: 3, scan: 0.4} | dict.fromkeys(
    [
        *(mask, sliced, set_subtensor, set_slice, inc_subtensor, cumsum, diff, concatenate),
        *(stack, repeat, roll, switch, branch, solve, diagonal, halves, deterministic),
    ],
    1,
)


def chain(d, x, n):
    """One to three idioms, one after another."""
    matrix = np.eye(n)
    for _ in range(d.integer(1, 3)):
        x, step = d.pick(IDIOMS)(d, x, len(matrix))
        matrix = step @ matrix
    return x, matrix
