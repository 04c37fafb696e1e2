import multiprocessing
from concurrent.futures import ProcessPoolExecutor


def in_fresh_process(function, argument):
    """A spawned worker gets its argument by plain `pickle`, and inherits no state."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, argument).result()
