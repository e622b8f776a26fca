"""Counts of tracers in spherical shells: the search behind pair counts and nearest neighbours."""

from math import floor, sqrt
from typing import NamedTuple

import numba
import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.catalogs.cells import PointIndices, sort_into_cells
from stablefisher.catalogs.geometry import wrap
from stablefisher.errors import InputError

_TABLE_SIZE = 4096


class Shells(NamedTuple):
    """Tracers in a periodic box, ready for `count_shells`."""

    points: Floats  # (n, 3), sorted by cell
    starts: PointIndices  # the first point of each cell
    side: int  # cells per side
    period: float
    squared_radii: Floats  # ending in infinity
    table: PointIndices  # the innermost shell in each even step of squared distance


def check_search(positions: Floats, box_size: float, radii: Floats, subboxes: int) -> Floats:
    """Refuse what can't be searched; return the positions, wrapped and in double precision."""
    if not np.isfinite(positions).all():
        raise InputError("some positions are NaN or infinite")
    if not (len(radii) and radii[0] >= 0 and radii[-1] > 0 and np.all(np.diff(radii) > 0)):
        raise InputError("the radii must increase, and must not be negative")
    if radii[-1] > box_size / subboxes / 2:
        raise InputError(
            f"the largest radius, {radii[-1]:g}, is over half the side of a "
            f"{'sub-box' if subboxes > 1 else 'box'}, {box_size / subboxes:g}; use smaller radii"
        )
    return wrap(np.asarray(positions, np.float64), box_size)


def prepare_shells(positions: Floats, period: float, radii: Floats, cell_size: float) -> Shells:
    """Index (n, 3) positions in [0, period), for increasing radii up to half the period."""
    side = max(1, int(min(period / cell_size, (len(positions) / 2) ** (1 / 3))))
    order, starts = sort_into_cells(positions, float(period), side)
    squared = np.append(np.square(radii, dtype=np.float64), np.inf)
    # Half a step low, so that rounding can never skip a shell.
    steps = (np.arange(_TABLE_SIZE + 2) - 0.5) * squared[-2] / _TABLE_SIZE
    table = np.searchsorted(squared, steps).astype(np.int32)
    return Shells(positions[order], starts, side, float(period), squared, table)


@numba.njit(cache=True)
def count_shells(
    shells: Shells, x: float, y: float, z: float, reach: float, before: int, counts: Ints
) -> None:
    """Add to `counts[i]` the points with radii[i − 1] ≤ distance from (x, y, z) < radii[i].

    Only the first `before` points count, and only counts within `reach` are complete. `counts` has
    a last entry, of no meaning, for what lies beyond the radii.
    """
    points, starts, side, period, squared_radii, table = shells
    cell, scale = period / side, side / period
    steps_per_area = _TABLE_SIZE / squared_radii[-2]

    def gap(x: float, i: int) -> float:
        return max(i * cell - x, x - (i + 1) * cell, 0.0)

    def image(i: int) -> int:
        """The periodic copy of the box that cell i is in: -1, 0 or 1."""
        return (i >= side) - (i < 0)

    # Cells along z are consecutive in memory, so each column is one run of points per image.
    for i in range(floor((x - reach) * scale), floor((x + reach) * scale) + 1):
        for j in range(floor((y - reach) * scale), floor((y + reach) * scale) + 1):
            column = ((i - image(i) * side) * side + j - image(j) * side) * side
            squared_chord = reach**2 - gap(x, i) ** 2 - gap(y, j) ** 2
            if squared_chord < 0 or starts[column] >= before:
                continue
            chord = sqrt(squared_chord)
            low, high = floor((z - chord) * scale), floor((z + chord) * scale)
            for turn in range(image(low), image(high) + 1):
                first = starts[column + max(low - turn * side, 0)]
                last = min(starts[column + min(high + 1 - turn * side, side)], before)
                u, v, w = x - image(i) * period, y - image(j) * period, z - turn * period
                # Unsigned indices spare numba's test for negative ones.
                for q in range(np.uint64(first), np.uint64(last)):
                    area = (points[q, 0] - u) ** 2 + (points[q, 1] - v) ** 2
                    area += (points[q, 2] - w) ** 2
                    shell = np.uint32(table[np.uint32(min(area * steps_per_area, _TABLE_SIZE + 1))])
                    while area >= squared_radii[shell]:
                        shell = np.uint32(shell + 1)
                    counts[shell] += 1
