"""Small public data sets; see tests/data/README.md."""

import pandas as pd

from tests.support.helpers import ROOT

SLEEP = [1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4]
FULL = "treatment + phase + treatment:phase"


def obrien_kaiser():
    return pd.read_csv(ROOT / "tests" / "data" / "obrien_kaiser.csv")


def machines():
    return pd.read_csv(ROOT / "tests" / "data" / "Machines.csv")


def attitude():
    return pd.read_csv(ROOT / "tests" / "data" / "attitude.csv")


def plants():
    """Two groups of R's PlantGrowth (Dobson 1983)."""
    control = [4.17, 5.58, 5.18, 6.11, 4.50, 4.61, 5.17, 4.53, 5.33, 5.14]
    treated = [4.81, 4.17, 4.41, 3.59, 5.87, 3.83, 6.03, 4.89, 4.32, 4.69]
    return pd.DataFrame({"y": control + treated, "g": ["ctrl"] * 10 + ["trt"] * 10})
