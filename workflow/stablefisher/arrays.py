"""Array types, for annotations, and what several packages do along an array."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Texts = NDArray[np.str_]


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


def ranks(*columns: NDArray[Any]) -> Ints:
    """A number for each row of those columns, which is the same for equal rows.

    The numbers count from 0 without a gap, in the order of the first column, then the second.

    >>> ranks(np.array(["b", "a", "b", "a"]), np.array([0.5, 2.0, 0.5, 1.0]))
    array([2, 1, 2, 0])
    """
    order = np.lexsort(columns[::-1])
    in_order = [column[order] for column in columns]
    differs = np.any([column[1:] != column[:-1] for column in in_order], axis=0)
    found = np.zeros(len(order), dtype=np.int64)
    found[order[1:]] = np.cumsum(differs)
    return found


def grouped(rows: Ints, labels: Ints) -> list[Ints]:
    """The rows of each label, by rising label. The rows of one label keep their order.

    >>> grouped(np.array([7, 8, 9]), np.array([1, 0, 1]))
    [array([8]), array([7, 9])]
    """
    order = np.argsort(labels, kind="stable")
    starts = np.flatnonzero(np.diff(labels[order])) + 1
    return np.split(rows[order], starts) if len(rows) else []


def take_rows(values: Floats, rows: Ints) -> Floats:
    """`values[rows]`, without a copy if the rows follow each other."""
    if len(rows) and (np.diff(rows) == 1).all():
        return values[rows[0] : rows[-1] + 1]
    return values[rows]
