import numpy as np
import pytest
from scipy import stats

from bfmodels.estimators.populations.bending import Bend, Chart
from bfmodels.estimators.populations.emulator import Emulator


@pytest.mark.parametrize("order", [1, -1])
def test_a_bend_straightens_a_chain_of_parabolas_and_keeps_volumes(order):
    rng = np.random.default_rng(0)
    first = rng.uniform(-1, 1, 2_000)
    second = first**2 + rng.normal(0, 0.01, 2_000)
    points = np.column_stack([first, second, second**2 + rng.normal(0, 0.02, 2_000)])[:, ::order]
    bend = Bend.of(points, np.ones(2_000))
    assert bend.forward(points).std(axis=0)[::order][1:] == pytest.approx([0.01, 0.02], rel=0.1)
    anywhere = rng.normal(0, 2, (50, 3))
    assert bend.back(bend.forward(anywhere), wraps=False) == pytest.approx(anywhere)
    steps = (bend.forward(points[0] + 1e-7 * np.eye(3)) - bend.forward(points[:1])) / 1e-7
    assert np.linalg.det(steps) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("is_flat", [True, False])
def test_a_chart_bends_where_the_ridge_is_a_parabola(is_flat):
    rng = np.random.default_rng(0)
    first = rng.uniform(-2, 2, 2_000)
    ridge = np.column_stack([first, first**2 - 2 + rng.normal(0, 0.01, 2_000)])
    cube = (ridge + 2.05) / 4.1 if is_flat else stats.norm.cdf(ridge)
    chart = Chart.candidates(cube, np.ones(2_000))[-1]
    assert (bool(chart.before), bool(chart.after)) == (is_flat, not is_flat)
    anywhere = rng.uniform(0.01, 0.99, (50, 2))
    points, volumes = chart.forward(anywhere)
    assert chart.back(points) == pytest.approx(anywhere)
    steps = (chart.forward(anywhere[0] + 1e-8 * np.eye(2))[0] - points[0]) / 1e-8
    assert np.linalg.slogdet(steps)[1] == pytest.approx(volumes[0], abs=1e-4)


def test_a_straight_ridge_is_not_bent():
    points = np.random.default_rng(0).normal(size=(2_000, 4)).cumsum(axis=1)
    assert Bend.of(points, np.ones(2_000)) is None


def test_an_emulator_is_exact_for_a_normal_and_close_for_a_skewed_density():
    points, new = np.random.default_rng(0).uniform(-1, 1, (2, 300, 3))
    for density, error in (
        (lambda x: -(x.cumsum(axis=1) ** 2), 1e-6),
        (lambda x: x - np.exp(x), 0.03),
    ):
        emulator = Emulator.fitted(points, density(points).sum(axis=1))
        assert emulator(new) == pytest.approx(density(new).sum(axis=1), abs=error)
