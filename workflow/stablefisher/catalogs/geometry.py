"""The periodic box and its grid of sub-boxes."""

import numpy as np
from numpy.typing import ArrayLike

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError


def checked_positions(positions: ArrayLike, box_size: float) -> Floats:
    """The (n, 3) positions as floats, or an `InputError` if they or the box make no sense."""
    if not 1e-90 < float(box_size) < 1e90:
        raise InputError(f"the box size must be a positive, finite length, not {box_size}")
    try:
        positions = np.asarray(positions, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"positions must be an (n, 3) array of numbers ({error})") from error
    if positions.ndim != 2 or positions.shape[1] != 3 or len(positions) == 0:
        raise InputError(f"positions must have shape (n, 3) with n ≥ 1, not {positions.shape}")
    if not np.isfinite(positions).all():
        rows = np.flatnonzero(~np.isfinite(positions).all(axis=1))
        raise InputError(f"{len(rows)} positions are NaN or infinite, the first in row {rows[0]}")
    return positions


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


def subbox_positions(positions: Floats, box_size: float, subboxes: int) -> list[Floats]:
    """The positions in each sub-box, from its own corner, in C order of (ix, iy, iz).

    >>> subbox_positions(np.array([[1.0, 1.0, 6.0], [6.0, 1.0, -8.0]]), 10.0, 2)[4].tolist()
    [[1.0, 1.0, 2.0]]
    """
    if positions.min() < 0 or positions.max() >= box_size:
        positions = wrap(positions, box_size)
    if subboxes == 1:
        return [positions]
    side = box_size / subboxes
    index = subbox_index(positions, box_size, subboxes)
    order = np.argsort(index, kind="stable")
    groups = np.split(positions[order], np.searchsorted(index[order], range(1, subboxes**3)))
    corners = side * np.array(list(np.ndindex(subboxes, subboxes, subboxes)))
    return [np.clip(group - corner, 0, side) for group, corner in zip(groups, corners, strict=True)]
