import math
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from distributed import Client, LocalCluster
from scipy import special, stats

import bfmodels as bf
from tests.support.helpers import QUIET, assert_evidence

STEPS = np.random.default_rng(0).normal(np.repeat([0, 0.8], [25, 15]))


def disc(point):
    """A plateau with a step, and no likelihood beyond it."""
    radius = math.hypot(*point)
    return math.nan if radius > 0.5 else math.log(9) if radius < 0.1 else 0.0


def centred(cube):
    cube -= 0.5  # in place, as transforms for dynesty often are
    return 2 * cube


def fails_at_the_edge(points):
    if np.any(np.asarray(points)[..., 0] > 0.95):
        raise KeyError("no such template")
    return -np.sum(np.square(points), axis=-1)


def test_plateaus_and_undefined_points(tmp_path):
    found = bf.evidence_from_likelihood(disc, centred, 2, names=["x", "y"], **QUIET)
    assert_evidence(found, np.log(np.pi * (0.25 + 8 * 0.01) / 4), within=0.02)
    assert 0 < found.diagnostics["zero_likelihood"] < found.diagnostics["evaluations"]
    radii = np.hypot(found.idata.posterior["x"], found.idata.posterior["y"])
    assert float((radii < 0.1).mean()) == pytest.approx(0.09 / 0.33, abs=0.02)
    loaded = bf.load(found.save(tmp_path / "disc.nc"))
    assert bf.compare({"a": loaded, "b": bf.Evidence(0, 0)}).log_bf("a", "b") == found.log_evidence


def test_a_hard_change_point():
    def log_likelihood(points):
        means = np.where(np.arange(40) < points[:, :1], points[:, 1:2], points[:, 2:])
        return -np.sum((STEPS - means) ** 2 + np.log(2 * np.pi), axis=1) / 2

    def prior_transform(cube):
        return np.column_stack([39 * cube[:, 0], special.ndtri(cube[:, 1:])])

    def stretch(values):
        return stats.multivariate_normal.logpdf(values, cov=np.eye(len(values)) + 1)

    truth = special.logsumexp([stretch(STEPS[:n]) + stretch(STEPS[n:]) for n in range(1, 40)])
    found = bf.evidence_from_likelihood(
        log_likelihood, prior_transform, 3, vectorized=True, **QUIET
    )
    assert_evidence(found, truth - np.log(39), within=0.02)


def test_angles_of_which_only_the_sum_is_known():
    def log_likelihood(angles):
        return 400 * np.cos(angles[:, 0] + angles[:, 1]) + 30 * np.cos(angles[:, 2])

    found = bf.evidence_from_likelihood(
        log_likelihood, lambda cube: 2 * np.pi * cube, 3, vectorized=True, **QUIET
    )
    assert_evidence(found, 430 + np.log(special.i0e(400) * special.i0e(30)), within=0.01)


def bowl(**options):
    return bf.evidence_from_likelihood(np.negative, np.square, 1, **QUIET, **options)


def test_workers_change_nothing():
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        shared = bowl(executor=pool)
    assert shared.log_evidence == bowl().log_evidence
    assert_evidence(shared, np.log(np.sqrt(np.pi) * special.erf(1) / 2), within=0.01)


@pytest.mark.slow
def test_dask_changes_nothing():
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        assert bowl(executor=client.get_executor()).log_evidence == bowl().log_evidence


@pytest.mark.parametrize("vectorized", [False, True])
def test_an_exception_arrives_with_its_point(vectorized):
    with pytest.raises(
        KeyError, match=r"(?s)no such template.*log_likelihood raised this at the point \[0\.9"
    ):
        bf.evidence_from_likelihood(
            fails_at_the_edge, np.asarray, 2, vectorized=vectorized, **QUIET
        )


def test_the_limits_hold():
    calls = []

    def log_likelihood(points):
        calls.append(len(points))
        return -50 * np.sum(points**2, axis=1)

    def run(**options):
        calls.clear()
        return bf.evidence_from_likelihood(
            log_likelihood, centred, 2, vectorized=True, **QUIET, **options
        )

    found = run(max_evaluations=60_000, target_mcse=1e-6)
    assert found.diagnostics["evaluations"] == sum(calls) <= 60_000
    assert "above target_mcse" in repr(found)
    assert_evidence(found, np.log(np.pi / 200), within=0.02)
    with pytest.raises(bf.EstimationError, match="max_evaluations=2,000 is too few"):
        run(max_evaluations=2_000)
    assert sum(calls) <= 2_000
    with pytest.raises(bf.EstimationError, match="max_time"):
        run(max_time=1e-4)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((disc, centred, 41), {}, "the limit is 40"),
        ((disc, centred, 2.0), {}, "ndim must be a whole number"),
        ((disc, None, 2), {}, "prior_transform must be a function"),
        ((disc, np.sum, 2), {}, "must give 2 real numbers"),
        ((np.sum, centred, 2), {"vectorized": True}, "one real number for each point"),
        ((lambda _: None, centred, 2), {}, "one real number"),
        ((lambda _: np.inf, centred, 2), {}, "infinite at"),
        ((lambda _: -np.inf, centred, 2), {}, "zero at nearly all"),
        (
            (lambda x: -50 * (x[:, 0] - 9) ** 2, special.ndtri, 1),
            {"vectorized": True},
            "prior's tail",
        ),
        ((disc, centred, 2), {"names": ["a", "a"]}, "2 different texts"),
    ],
)
def test_bad_input_names_its_cause(arguments, options, message):
    with pytest.raises(bf.BayesFactorError, match=message):
        bf.evidence_from_likelihood(*arguments, **options, **QUIET)
