"""The periodic box and its grid of sub-boxes."""

import numpy as np

from stablefisher.arrays import Floats, Ints


def wrap(positions: Floats, box_size: float) -> Floats:
    """Positions folded into [0, L).

    >>> wrap(np.array([10.0, -1e-20, 12.5]), 10.0).tolist()
    [0.0, 0.0, 2.5]
    """
    wrapped = np.mod(positions, box_size)
    # A tiny negative number rounds to L itself.
    wrapped[wrapped >= box_size] = 0.0
    return wrapped


def subbox_index(positions: Floats, box_size: float, subboxes: int) -> Ints:
    """The sub-box of each of (n, 3) positions in [0, L), in C order of (ix, iy, iz).

    >>> subbox_index(np.array([[1.0, 1.0, 6.0], [6.0, 1.0, 1.0]]), 10.0, 2).tolist()
    [1, 4]
    """
    cell = np.minimum((positions * subboxes / box_size).astype(np.int64), subboxes - 1)
    return (cell[:, 0] * subboxes + cell[:, 1]) * subboxes + cell[:, 2]
