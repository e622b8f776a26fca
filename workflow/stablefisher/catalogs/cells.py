"""Points sorted into a grid of cells, so that neighbours in space are neighbours in memory."""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

PointIndices = NDArray[np.int32]


@numba.njit(cache=True)
def sort_into_cells(
    positions: NDArray[np.floating[Any]], box_size: float, side: int
) -> tuple[PointIndices, PointIndices]:
    """Sort (n, 3) positions in [0, L] into side³ cells, which are in C order.

    Returns `order` and `starts`: cell c holds the rows `order[starts[c] : starts[c + 1]]`.
    """
    scale = side / box_size
    cells = np.zeros(len(positions), np.int32)
    starts = np.zeros(side**3 + 1, np.int32)
    for p in range(len(positions)):
        for axis in range(3):
            cells[p] = cells[p] * side + min(int(positions[p, axis] * scale), side - 1)
    for cell in cells:
        starts[cell] += 1
    for c in range(side**3):
        starts[c + 1] += starts[c]
    order = np.empty(len(positions), np.int32)
    for p in range(len(positions) - 1, -1, -1):
        starts[cells[p]] -= 1
        order[starts[cells[p]]] = p
    return order, starts
