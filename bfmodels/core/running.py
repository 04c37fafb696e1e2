"""Run batches of simulations here or on an executor, with a progress bar."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any

from bfmodels.core.errors import InputError
from bfmodels.core.progress import counted, working


def run_batches[T](
    function: Callable[..., T],
    batches: Sequence[tuple[Any, ...]],
    executor: Executor | None,
    progressbar: bool,
    label: str,
) -> list[T]:
    """Results in the batches' order. Each batch carries its own seed, so workers do not matter."""
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(
            "executor must be a concurrent.futures.Executor, such as client.get_executor() for "
            "Dask."
        )
    futures = [] if executor is None else [executor.submit(function, *batch) for batch in batches]
    results = (
        (function(*batch) for batch in batches)
        if executor is None
        else (each.result() for each in futures)
    )
    try:
        with working(label, progressbar):
            return list(counted(results, len(batches)))
    finally:
        for future in futures:
            future.cancel()
