"""One clock for a whole call, which ``max_time`` sets.

Time limits the number of points in an estimate. It never shortens a check: one that does not finish
in time is a refusal.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace

from bfmodels.core.errors import EstimationError

_FOR_REFINING = 0.6  # the rest is for the step that is under way, and for the last checks


class _TimeIsUp(BaseException):
    """Not an `Exception`, so that no route takes it for a failure and goes on without a check."""


@dataclass(frozen=True)
class _Limit:
    """At the reading ``aim`` of `time.monotonic` no more refining starts, and at ``end`` all stops."""

    seconds: float = math.inf
    aim: float = math.inf
    end: float = math.inf


_LIMIT: ContextVar[_Limit] = ContextVar("limit", default=_Limit())  # noqa: B039


@contextmanager
def _under(limit: _Limit) -> Iterator[None]:
    token = _LIMIT.set(limit)
    try:
        yield
    finally:
        _LIMIT.reset(token)


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """An earlier end, which an outer call has set, still holds."""
    end = time.monotonic() + (seconds or math.inf)
    own = _Limit(seconds or math.inf, end, end)
    with _under(min(_LIMIT.get(), own, key=lambda x: x.end)), share_of_time(_FOR_REFINING):
        yield


@contextmanager
def share_of_time(share: float) -> Iterator[None]:
    """For one of several parts, so that refining it leaves time for the others."""
    limit = _LIMIT.get()
    try:
        with _under(replace(limit, aim=time.monotonic() + share * seconds_left())):
            yield
    except _TimeIsUp:
        raise EstimationError(
            f"max_time={limit.seconds:g} is too short for the sampling, the search for other modes "
            "and the checks that a sound estimate needs. Allow more time."
        ) from None


@contextmanager
def while_there_is_time() -> Iterator[None]:
    """For work that only improves on a sound estimate: the block is left once the time is used."""
    with suppress(_TimeIsUp), _under(replace(limit := _LIMIT.get(), end=limit.aim)):
        yield


def seconds_left() -> float:
    """For refining."""
    return _LIMIT.get().aim - time.monotonic()


def seconds_to_the_end() -> float:
    return _LIMIT.get().end - time.monotonic()


def check_time() -> None:
    if seconds_to_the_end() < 0:
        raise _TimeIsUp
