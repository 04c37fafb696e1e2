"""``max_time`` bounds the whole call. The clock here counts evaluations, unless a sampler runs."""

import signal
import time

import numpy as np
import pymc as pm
import pytest

import bfmodels as bf
from bfmodels.core import clock
from tests.support.helpers import QUIET, assert_evidence


@pytest.fixture
def now(monkeypatch):
    reading = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: reading[0])
    return reading


def test_an_inner_limit_cannot_outlast_an_outer_one(now):
    with pytest.raises(bf.EstimationError, match="max_time=10 "), clock.time_limit(10):
        now[0] = 8
        with clock.time_limit(5):
            now[0] = 11
            clock.check_time()
    clock.check_time()


def test_no_route_can_take_the_end_for_a_failure(now):
    with pytest.raises(bf.EstimationError, match="max_time"), clock.time_limit(1):
        now[0] = 2
        try:
            clock.check_time()
        except Exception:
            pytest.fail("caught")


def test_refining_ends_in_time_for_the_other_parts(now):
    with clock.time_limit(101):
        with clock.share_of_time(1 / 2), clock.while_there_is_time():
            while True:
                now[0] += 1
                clock.check_time()
        assert now[0] == 31
        clock.check_time()


@pytest.mark.parametrize("seconds", [500, 5_000, 150_000])
def test_a_slow_black_box_ends_on_time(now, seconds):
    def log_likelihood(x):
        now[0] += len(x)
        return -np.sum((x - 0.5) ** 2, axis=1) / 0.005 - np.log(0.005 * np.pi)

    options = {"vectorized": True, "max_time": seconds, "target_mcse": 1e-6, **QUIET}
    try:
        assert_evidence(bf.evidence_from_likelihood(log_likelihood, lambda u: u, 2, **options), 0)
    except bf.EstimationError as error:
        assert "max_time" in str(error) and seconds < 100_000
    assert now[0] <= seconds + 1_024


@pytest.mark.parametrize("handler", [signal.default_int_handler, signal.SIG_IGN])
def test_a_sampler_is_stopped(monkeypatch, handler):
    def endless(**options):
        with pytest.raises(KeyboardInterrupt):
            for _ in range(6_000):
                time.sleep(0.01)

    with pm.Model() as model:
        pm.StudentT("y", 4, pm.Normal("mu"), observed=[0.3, 1.0])
    monkeypatch.setattr(pm, "sample", endless)
    previous = signal.signal(signal.SIGINT, handler)
    with pytest.raises(bf.EstimationError, match="max_time=1.5 "):
        bf.evidence(model, method="bridge", max_time=1.5, **QUIET)
    assert signal.signal(signal.SIGINT, previous) is handler
