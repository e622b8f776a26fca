"""The curves of a statistic, such as the multipoles of a power spectrum."""

import numpy as np

from stablefisher.arrays import Floats, Ints


def curves_of(coordinates: Floats) -> list[Ints]:
    """The indices of each curve. A new one starts where the coordinates turn back.

    >>> [curve.tolist() for curve in curves_of(np.array([0.1, 0.2, 0.3, 0.1, 0.2]))]
    [[0, 1, 2], [3, 4]]
    """
    moves = np.sign(np.diff(coordinates))
    turns = np.flatnonzero((moves != (1 if moves.sum() >= 0 else -1)) & ~np.isnan(moves))
    return np.split(np.arange(len(coordinates)), turns + 1)
