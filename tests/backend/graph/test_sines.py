import numpy as np
import pytensor.tensor as pt
import pytest

from bfmodels.backend.graph.program import Program
from bfmodels.backend.graph.sines import sine_and_cosine


@pytest.mark.parametrize("size", [1e-300, 1e-5, 1, 1e3, 8e5, 1e7, 1e300])
def test_the_table_gives_numpys_values(size):
    angles = size * np.random.default_rng(0).uniform(-1, 1, (3, 7_000)).T
    angles[:3, 0] = np.nan, np.inf, 0
    with np.errstate(invalid="ignore"):
        expected = np.sin(angles), np.cos(angles)
    np.testing.assert_allclose(sine_and_cosine(angles), expected, rtol=0, atol=4e-16 * min(size, 1))


def test_digits_are_kept_near_the_zeros():
    angles = np.pi / 2 * np.arange(-4, 5)[:, None] + np.geomspace(1e-9, 1, 200)
    np.testing.assert_allclose(
        sine_and_cosine(angles), [np.sin(angles), np.cos(angles)], rtol=1e-12
    )


def test_a_graph_shares_one_table_between_both():
    x, points = pt.vector("x"), np.random.default_rng(0).normal(size=(400, 5))
    program = Program([x], [pt.cos(x) - 2 * pt.sin(x) + pt.cos(3 * x)], [(5,)])
    expected = np.cos(points) - 2 * np.sin(points) + np.cos(3 * points)
    np.testing.assert_allclose(program([points], 400)[0], expected, atol=1e-14)
    assert not program.compiled
