"""Random products of tables, against a sum over every joint state."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from bfmodels.estimators.special.variable_elimination import Elimination, Table, TooJointError


def laid_out(scopes, counts):
    tables, rows = [], 0
    for scope in scopes:
        sizes = [counts[each] for each in scope]
        tables.append(Table(rows, {x: int(np.prod(sizes[n + 1 :])) for n, x in enumerate(scope)}))
        rows += int(np.prod(sizes))
    return tables, rows


@pytest.mark.parametrize("seed", range(30))
def test_sums_derivatives_and_draws(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 5, rng.integers(1, 7)).tolist()
    scopes = [rng.permutation(len(counts))[: rng.integers(4)].tolist() for _ in range(6)]
    tables, rows = laid_out(scopes, counts)
    plan, logs = Elimination(tables, rows, counts), rng.normal(size=rows)
    logs[rng.random(rows) < 0.05] = -np.inf
    states = np.indices(counts).reshape(len(counts), -1)
    cells = [
        x.start + sum(states[v] * n for v, n in x.strides.items()) + 0 * states[0] for x in tables
    ]
    joint = sum(logs[each] for each in cells)
    with np.errstate(all="ignore"):
        sums = plan.forward(np.tile(np.append(logs, np.zeros(plan.rows - rows))[:, None], 20_000))
    assert sums.log_total[0] == pytest.approx(logsumexp(joint))
    if np.isfinite(joint).any():
        chances = softmax(joint)
        expected = sum(np.bincount(each, chances, rows) for each in cells)
        assert plan.posterior(sums)[:, 0] == pytest.approx(expected)
        drawn, log_chances = plan.draw(sums, rng)
        numbers = np.ravel_multi_index(drawn, counts)
        np.testing.assert_allclose(np.exp(log_chances), chances[numbers])
        assert np.bincount(numbers, minlength=len(joint)) / 20_000 == pytest.approx(
            chances, abs=0.015
        )


@pytest.mark.parametrize("count", [2, 8])
def test_a_chain_costs_in_proportion_to_its_length(count):
    def work(steps):
        scopes = [[n, n + 1] for n in range(steps - 1)]
        return Elimination(*laid_out(scopes, [count] * steps), [count] * steps).work

    assert work(2_000) < 11 * work(200)


def test_a_wide_grid_is_too_joint():
    cells = np.arange(400).reshape(20, 20)
    scopes = [
        *zip(cells[1:].flat, cells[:-1].flat, strict=True),
        *zip(cells[:, 1:].flat, cells[:, :-1].flat, strict=True),
    ]
    with pytest.raises(TooJointError):
        Elimination(*laid_out(scopes, [2] * 400), [2] * 400)
