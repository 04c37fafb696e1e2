"""A scan without its loop, against the loop."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.distributions.dist_math import check_parameters
from pytensor.graph.traversal import toposort
from pytensor.scan.op import Scan

from bfmodels.backend.graph.scans import without_maps

ROWS, SQUARE, INDEX = pt.dmatrix("rows"), pt.dmatrix("square"), pt.lvector("index")
MAPS = {
    "arithmetic": lambda row, n, square: pt.exp(row).sum() * n + square[0, 0],
    "a shape": lambda row, n, square: row * row.shape[0] + square.mean(axis=1),
    "a shared table": lambda row, n, square: square[n] + square[n, 2 - n],
    "its own row": lambda row, n, square: row[n] + row[pt.stack([n, 0])].prod() + row[1:].max(),
    "both": lambda row, n, square: (square * row)[n][[0, 2]],
    "a check": lambda row, n, square: check_parameters(row, row[0] > 0, square[0, 0] < 99),
}
LOOPS = {
    "a slice that varies": lambda row, n, square: row[n:].sum(),
    "a solve": lambda row, n, square: pt.linalg.solve(square, row),
    "no step": lambda row, n, square: square.sum(),
}


@pytest.mark.parametrize("name", MAPS | LOOPS)
def test_the_values_are_the_loops(name):
    step = (MAPS | LOOPS)[name]
    looped = pytensor.scan(step, [ROWS, INDEX], None, [SQUARE], return_updates=False)
    (found,) = without_maps([looped])
    assert any(isinstance(each.op, Scan) for each in toposort([found])) == (name in LOOPS)
    rng, mode = np.random.default_rng(0), pytensor.compile.Mode("py", None)
    rows, square, index = rng.normal(size=(7, 3)), rng.normal(size=(3, 3)), rng.integers(3, size=6)
    if name == "a check":
        expected = np.where(rows[:6, :1] > 0, rows[:6], -np.inf)
    else:
        expected = [
            step(*map(pt.constant, (*x, square))).eval(mode=mode)
            for x in zip(rows, index, strict=False)
        ]
    if name in MAPS:
        given = {ROWS: rows, SQUARE: square, INDEX: index}
        np.testing.assert_allclose(found.eval(given, mode=mode, on_unused_input="ignore"), expected)


def test_a_recursion_stays_a_loop():
    sums = pytensor.scan(lambda row, last: row + last, [ROWS], [ROWS[0]], return_updates=False)
    assert without_maps([sums]) == [sums]
