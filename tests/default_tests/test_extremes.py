"""Huge and tiny effects, units and offsets, against integrals in 60 digits of the same floats."""

import mpmath as mp
import numpy as np
import pytest
from scipy.special import logsumexp

import bfmodels as bf

EFFECTS = [1e-9, 3, 1e4, 1e7, 1e10]
# A unit, and an offset in that unit.
FRAMES = [(1, 0), (1e-8, 1e4), (1e8, 1e8)]


@pytest.fixture(autouse=True)
def many_digits():
    with mp.workdps(60):
        yield


def assert_within_error(result, name, truth, errors=2):
    assert abs(result.log_bf(name, "H0") - truth) <= errors * result.mcse(name, "H0")


def deviations(values):
    exact = mp.matrix(np.asarray(values).tolist())
    return exact - sum(exact) / len(exact)


def unexplained(y, *columns):
    """1 - R², by the normal equations."""
    y = deviations(y)
    x = mp.matrix([list(deviations(each) / mp.norm(deviations(each))) for each in columns]).T
    return mp.norm(y - x * mp.lu_solve(x.T * x, x.T * y)) ** 2 / mp.norm(y) ** 2


def zellner_siow(left, df, predictors, width):
    """Liang et al. (2008), by the trapezoid rule in log g. ``left`` is 1 - R²."""
    g = np.exp(np.arange(-12, 110, 0.05))
    likelihood = (df - predictors) * np.log1p(g) - df * np.log1p(g * float(left))
    return logsumexp((likelihood + np.log(width / (2 * np.pi * g)) - width / g) / 2) + np.log(0.05)


def noise(rows, count):
    return np.random.default_rng(rows).normal(size=(count, rows))


@pytest.mark.parametrize("rows", [4, 60])
@pytest.mark.parametrize(("unit", "offset"), FRAMES)
@pytest.mark.parametrize("effect", EFFECTS)
def test_t_tests(effect, unit, offset, rows):
    x, y = (noise(rows, 2) + offset + [[effect], [0]]) * unit
    left = unexplained(np.append(x, y), np.repeat([0, 1], rows))
    truth = zellner_siow(left, 2 * rows - 1, 1, rows / 4)
    result = bf.ttest(x, y)
    assert_within_error(result, "H1", truth)
    assert_within_error(bf.ttest(x, y, interval=(-0.1, 0.1)), "H1", truth)
    assert result.sequential().log_bf("H1", "H0")[-1] == pytest.approx(truth, abs=2e-8)
    if effect > 100:
        spread = np.sqrt((x.var(ddof=1) + y.var(ddof=1)) / 2)
        median = result.summary("H1").loc["delta", "median"]
        assert median == pytest.approx(effect * unit / spread, rel=0.2)


@pytest.mark.parametrize("rows", [4, 60])
@pytest.mark.parametrize("effect", EFFECTS)
def test_unequal_variances(effect, rows):
    """Given the first group's share of the variance, it is a weighted regression."""
    x, y = noise(rows, 2) * [[1], [30]] + [[effect], [0]]
    squares = [float(mp.norm(deviations(each)) ** 2) for each in (x, y)]
    between = float(mp.fsum(x) - mp.fsum(y)) ** 2 / rows / 2
    log_odds = np.arange(-70, 70, 0.1)
    first, second = 2 / (1 + np.exp([-log_odds, log_odds]))
    within = squares[0] / first + squares[1] / second
    # The uniform prior on the log odds, the data's determinant, and the common mean's integral.
    null = (3 - rows) / 2 * np.log(first * second) - (rows - 0.5) * np.log(within + between)
    factors = [zellner_siow(x, 2 * rows - 1, 1, rows / 4) for x in within / (within + between)]
    truth = logsumexp(null + factors) - logsumexp(null)
    assert_within_error(bf.ttest(x, y, equal_var=False), "H1", truth)


@pytest.mark.parametrize("rows", [5, 200])
@pytest.mark.parametrize(("unit", "offset"), FRAMES)
@pytest.mark.parametrize("effect", EFFECTS)
@pytest.mark.parametrize("gap", [1, 1e-6])
def test_regressions_and_their_ancovas(gap, effect, unit, offset, rows):
    """With a small ``gap`` the predictors are nearly collinear, and the effect lies between them."""
    x, w, e = noise(rows, 3)
    data = {"x": x / unit, "w": (x + gap * w) * unit, "y": (effect * w + e + offset) * unit}
    truth = zellner_siow(unexplained(data["y"], data["x"], data["w"]), rows - 1, 2, rows / 8)
    assert_within_error(bf.regression("y ~ x + w", data), "x + w", truth)
    assert_within_error(bf.anova("y ~ I(x) + I(w)", data), "x + w", truth)


@pytest.mark.parametrize("rows", [4, 40])
@pytest.mark.parametrize(("unit", "offset"), FRAMES)
@pytest.mark.parametrize("effect", [1e-9, 1e4, 1e10])
def test_correlations(effect, unit, offset, rows):
    x, e = noise(rows, 2)
    x, y = (np.array([x, effect * x + e]) + offset) * unit
    r = mp.sqrt(1 - unexplained(y, x))
    # Jeffreys's closed form for a uniform prior (Ly, Verhagen and Wagenmakers 2016).
    series = mp.hyp2f1((rows - 1) / 2, (rows - 1) / 2, (rows + 2) / 2, r**2)
    truth = float(mp.log(mp.beta(0.5, (rows + 1) / 2) / 2 * series))
    result = bf.correlation_test(x, y)
    assert_within_error(result, "H1", truth)
    curve = result.sequential(n=[rows])
    assert abs(curve.log_bf("H1", "H0") - truth) <= 2 * curve.mcse("H1", "H0")


@pytest.mark.parametrize("n", [1e10, 3e11, 1e13])
def test_no_effect_in_a_huge_sample(n):
    """Laplace's approximation is then exact to 1 / n."""
    assert_within_error(bf.ab_test([n / 2, n / 2], [n, n]), "H1", np.log(8 / n) / 2)
    assert_within_error(bf.correlation_from_stats(0, n), "H1", np.log(np.pi / 2 / n) / 2)


def test_draws_under_a_huge_factor():
    summary = bf.binomial_test(1e10, 3e10).summary("H1")
    assert summary.loc["p", "sd"] == pytest.approx(np.sqrt(2 / 9 / 3e10), rel=0.05)
    lift = bf.ab_test([1e9, 2e9], [4e9, 4e9]).summary("H1").loc["lift", "mean"]
    assert lift == pytest.approx(1, abs=1e-4)
