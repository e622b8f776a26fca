"""Pseudo-random numbers that belong to haloes, whatever the order of a file's rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SEED = np.uint64(0)


def row_hashes(columns: Iterable[NDArray[Any]], state: Any = _SEED) -> NDArray[np.uint64]:
    """A pseudo-random number for each row, fixed by its values in single precision.

    `state` carries on from the hashes of other columns.
    """
    for values in columns:
        state = (state ^ values.astype(np.float32).view(np.uint32)) + np.uint64(0x9E3779B97F4A7C15)
        # SplitMix64's finaliser: every bit of the input moves every bit of the output.
        for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            state ^= state >> np.uint64(shift)
            state *= np.uint64(multiplier)
        state ^= state >> np.uint64(31)
    return state
