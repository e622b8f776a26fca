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

# Users type values to a few digits, so those within this share of a step are the same.
SAME_OFFSET = 1e-3


def thinned(count: int, most: int) -> Ints:
    """Evenly spaced indices among `count`, from the first, and no more than `most` of them.

    >>> thinned(10, 4), thinned(3, 4)
    (array([0, 3, 6, 9]), array([0, 1, 2]))
    """
    return np.arange(0, count, math.ceil(count / most) or 1)


def as_columns(coordinates: Floats) -> Floats:
    """(points, n) from one coordinate or several, without the NaN that pad a joint vector's.

    >>> as_columns(np.array([[0.1, np.nan], [0.2, np.nan]])).shape, as_columns(np.zeros(3)).shape
    ((2, 1), (3, 1))
    """
    columns = coordinates[:, None] if coordinates.ndim == 1 else coordinates
    given = np.asarray(~np.isnan(columns).all(axis=0))
    given[0] = True
    return columns[:, given]


def has_several(coordinates: Floats) -> bool:
    """Whether these points have more than one coordinate each."""
    return as_columns(coordinates).shape[1] > 1


def extent(coordinates: Floats) -> Floats:
    """(points, 2) the least and the greatest of each point's coordinates."""
    columns = as_columns(coordinates)
    return np.column_stack([np.fmin.reduce(columns, axis=1), np.fmax.reduce(columns, axis=1)])


def curves_of(coordinates: Floats) -> list[Ints]:
    """The indices of each curve, such as one multipole.

    With one coordinate, a new curve starts where it turns back. Points with several may be in any
    order, and one that repeats an earlier point's coordinates belongs to the next curve.

    >>> [curve.tolist() for curve in curves_of(np.array([0.1, 0.2, 0.3, 0.1, 0.2]))]
    [[0, 1, 2], [3, 4]]
    >>> [curve.tolist() for curve in curves_of(np.array([[2, 1], [2, 1], [1, 1], [1, 1]]))]
    [[0, 2], [1, 3]]
    """
    columns, points = as_columns(coordinates), np.arange(len(coordinates))
    if has_several(columns):
        repeats = np.zeros_like(points)
        for alike in grouped(points, ranks(*columns.T)):
            repeats[alike] = np.arange(len(alike))
        return grouped(points, repeats)
    moves = np.sign(np.diff(columns[:, 0]))
    turns = np.flatnonzero((moves != (1 if moves.sum() >= 0 else -1)) & ~np.isnan(moves))
    return np.split(points, turns + 1)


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
