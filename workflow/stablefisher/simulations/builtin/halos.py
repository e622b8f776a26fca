"""Friends-of-friends groups in a periodic box."""

import numba
import numpy as np

from stablefisher.arrays import Singles
from stablefisher.catalogs.cells import PointIndices, sort_into_cells


def friends_of_friends(positions: Singles, box_size: float, linking_length: float) -> PointIndices:
    """For each of (n, 3) positions in [0, L], the index of one fixed member of its group."""
    # Cells of half the mean spacing balance visits to empty cells against pairs in full ones.
    side = max(1, int(min(2 * len(positions) ** (1 / 3), box_size / linking_length)))
    order, starts = sort_into_cells(positions, box_size, side)
    roots = _link(positions.take(order, axis=0), starts, box_size, side, linking_length)
    groups = np.empty_like(order)
    groups[order] = order[roots]
    return groups


@numba.njit(cache=True)
def _root(parents: PointIndices, p: int) -> int:
    while parents[p] != p:
        parents[p] = parents[parents[p]]
        p = parents[p]
    return p


@numba.njit(cache=True)
def _fold(cell: int, side: int) -> int:
    return cell if 0 <= cell < side else cell % side


@numba.njit(cache=True)
def _link(
    points: Singles, starts: PointIndices, box_size: float, side: int, reach: float
) -> PointIndices:
    """Union-find over the points, sorted by cell. Each looks in the cells its reach touches."""
    scale = side / box_size
    parents = np.arange(len(points), dtype=np.int32)

    def touched(x: float) -> range:
        return range(int(np.floor((x - reach) * scale)), int((x + reach) * scale) + 1)

    def squared_gap(x: float, other: float) -> float:
        gap = abs(x - other)
        return min(gap, box_size - gap) ** 2

    for p in range(len(points)):
        x, y, z = np.float64(points[p, 0]), np.float64(points[p, 1]), np.float64(points[p, 2])
        root = p
        for i in touched(x):
            for j in touched(y):
                row = (_fold(i, side) * side + _fold(j, side)) * side
                for k in touched(z):
                    cell = row + _fold(k, side)
                    for q in range(starts[cell], min(starts[cell + 1], p)):
                        if parents[q] == root:
                            continue
                        distance = (
                            squared_gap(x, points[q, 0])
                            + squared_gap(y, points[q, 1])
                            + squared_gap(z, points[q, 2])
                        )
                        if distance <= reach**2:
                            other = _root(parents, q)
                            root, merged = min(root, other), max(root, other)
                            parents[merged] = root
    # A parent always comes before its children, so one pass flattens every tree.
    for p in range(len(points)):
        parents[p] = parents[parents[p]]
    return parents
