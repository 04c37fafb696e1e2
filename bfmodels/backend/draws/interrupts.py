"""PyMC and nutpie answer Ctrl-C by returning what they have. A partial run must not be used."""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

from bfmodels.core.clock import check_time, seconds_to_the_end


@contextmanager
def interruptible() -> Iterator[None]:
    """A `KeyboardInterrupt` inside arrives outside, whoever caught it on the way.

    The end of ``max_time`` sends one too, since nothing else stops a sampler.
    """
    previous = signal.getsignal(signal.SIGINT)
    is_ours = callable(previous) or previous == signal.SIG_IGN  # as in a job in the background
    if threading.current_thread() is not threading.main_thread() or not is_ours:
        yield  # only the main thread is ever interrupted
        return
    interrupts: list[KeyboardInterrupt] = []

    def recording(number: int, frame: FrameType | None) -> None:
        try:
            if seconds_to_the_end() < 0:
                raise KeyboardInterrupt
            if callable(previous):
                previous(number, frame)
        except KeyboardInterrupt as interrupt:
            interrupts.append(interrupt)
            raise

    signal.signal(signal.SIGINT, recording)
    try:
        with _alarm():
            yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if interrupts:
            check_time()
            raise KeyboardInterrupt from None


def _alarm() -> ExitStack:
    stack = ExitStack()
    if (seconds := seconds_to_the_end()) < threading.TIMEOUT_MAX:
        timer = threading.Timer(seconds + 0.01, _thread.interrupt_main)
        timer.start()
        stack.callback(timer.join)
        stack.callback(timer.cancel)
    return stack
