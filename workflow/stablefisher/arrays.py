"""Array types, for annotations, and what several packages do along an array."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def thinned(count: int, most: int) -> Ints:
    """Evenly spaced indices among `count`, from the first, and no more than `most` of them.

    >>> thinned(10, 4), thinned(3, 4)
    (array([0, 3, 6, 9]), array([0, 1, 2]))
    """
    return np.arange(0, count, math.ceil(count / most))


def turns_back(coordinates: Floats) -> Bools:
    """Whether each step to the next coordinate goes against most steps, and so starts a curve.

    >>> turns_back(np.array([0.1, 0.2, 0.1, 0.2]))
    array([False,  True, False])
    """
    moves = np.sign(np.diff(coordinates))
    return (moves != (1 if moves.sum() >= 0 else -1)) & ~np.isnan(moves)
