"""Two and three planets of the EPRV3 challenge as PyMC models, over five seeds.

The narrow prior's evidence, times its share of the broad prior under every labelling, is a lower bound.
"""

import argparse
import math
import time

import numpy as np

import bfmodels as bf
from benchmarks.processes import ONE_THREAD, in_process
from tests.support import planets

LINE = "{:.3f} ± {:.3f} in {:.0f} s"


def run(data_set, count, narrow, seed):
    model, start = planets.model(data_set, count, narrow), time.process_time()
    found = bf.evidence(model, random_seed=seed, progressbar=False)
    return found.log_evidence, found.mcse, time.process_time() - start


def bound(data_set, count):
    widths = np.diff(np.log(planets.period_bounds(data_set, count, narrow=True)))
    share = np.prod(widths / np.diff(np.log(planets.BROAD))) * math.factorial(count)
    value, error, seconds = in_process(run, data_set, count, True, 0, **ONE_THREAD)
    return value + np.log(share), error, seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", nargs="+", type=int, default=[1, 5])
    parser.add_argument("--planets", nargs="+", type=int, default=[2, 3])
    chosen = parser.parse_args()
    for count in chosen.planets:
        for data_set in chosen.data_sets:
            least = LINE.format(*bound(data_set, count))
            print(f"data set {data_set}, {count} planets: at least {least}", flush=True)
            for seed in range(5):
                found = in_process(run, data_set, count, False, seed, **ONE_THREAD)
                print(" ", LINE.format(*found), flush=True)
