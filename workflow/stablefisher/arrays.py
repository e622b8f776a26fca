"""Array types, for annotations, and what several packages do along an array."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def thinned(count: int, most: int) -> Ints:
    """Evenly spaced indices among `count`, from the first, and no more than `most` of them.

    >>> thinned(10, 4), thinned(3, 4)
    (array([0, 3, 6, 9]), array([0, 1, 2]))
    """
    return np.arange(0, count, math.ceil(count / most))


def curves_of(coordinates: Floats) -> list[Ints]:
    """The indices of each curve. A new one starts where the coordinates turn back.

    >>> [curve.tolist() for curve in curves_of(np.array([0.1, 0.2, 0.3, 0.1, 0.2]))]
    [[0, 1, 2], [3, 4]]
    """
    moves = np.sign(np.diff(coordinates))
    turns = np.flatnonzero((moves != (1 if moves.sum() >= 0 else -1)) & ~np.isnan(moves))
    return np.split(np.arange(len(coordinates)), turns + 1)
