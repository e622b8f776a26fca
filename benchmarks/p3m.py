"""The P³M suite of examples/p3m, and parts of it."""

from functools import cache

import numpy as np

import stablefisher as sf
from stablefisher.bundle import ROOT

STEPS = np.array([0.01569, 0.048245])


@cache
def whole(statistic):
    """All 554 boxes of `hmf` or `vvf`."""
    return sf.read_summaries(ROOT / f"examples/p3m/{statistic}.h5")


def papers(suite):
    """The paper's 221 boxes."""
    near = abs(suite.offsets / STEPS).max(axis=1) < 2.01
    return suite.only(~suite.moved | (near & (suite.seeds.astype(int) <= 10)))
