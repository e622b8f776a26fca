"""Random sub-samples of a tracer sample (the paper's section 2.3)."""

import hashlib
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from stablefisher.arrays import Bools, Floats
from stablefisher.catalogs.ranking import row_hashes
from stablefisher.errors import InputError

FULL = 0  # the draw that holds every tracer; the random ones count from 1
ROBUSTNESS_SUBSAMPLES = (5, 10, 20, 30)  # the paper's Appendix B


def draw_members(
    positions: Floats,
    draws: Sequence[int],
    fraction: float,
    seed: int,
    simulation: str = "",
    by_position: bool = False,
) -> Bools:
    """Which of the (n, 3) tracers are in each draw: (draws, n), with floor(fraction · n) in each.

    A draw depends on the seed, the simulation's name and the draw's index alone: not on the order
    of the rows, nor on which other draws are asked for. With `by_position`, a tracer's lot follows
    from its position, so that two samples of one box draw the tracers that they share alike.
    """
    count = len(positions)
    # In floating point 0.7 × 90 is just under 63.
    size = math.floor(Fraction(str(fraction)) * count)
    members = np.ones((len(draws), count), dtype=bool)
    if set(draws) == {FULL}:
        return members
    if size < 1:
        raise InputError(f"a fraction {fraction:g} of {count} tracers is an empty sub-sample")

    order = np.arange(count) if by_position else np.lexsort(positions.T)
    for row, draw in zip(members, draws, strict=True):
        if draw != FULL:
            key = hashlib.sha256(f"{seed}/{draw}/{simulation}".encode()).digest()
            if by_position:
                lots = row_hashes(positions.T, np.uint64(int.from_bytes(key[:8])))
            else:  # numpy promises a bit generator's raw stream across releases, but not shuffles
                lots = np.random.PCG64(int.from_bytes(key)).random_raw(count)
            row[order[np.argpartition(lots, size - 1)[size:]]] = False
    return members
