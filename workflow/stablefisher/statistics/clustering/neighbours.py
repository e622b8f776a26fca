"""k-nearest-neighbour distributions (Banerjee and Abel 2021)."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError
from stablefisher.statistics.clustering.shells import (
    Shells,
    check_search,
    count_shells,
    prepare_shells,
)


class _QueryGrid(NamedTuple):
    """The query points along one axis; a point's weight is the product of its three."""

    coordinates: Floats
    slabs: Ints  # the sub-box's index along the axis
    weights: Floats  # (points, radii)
    usable: Ints  # how many radii have any weight


def knn_cdf(
    positions: Floats,
    box_size: float,
    radii: Floats,
    neighbours: Sequence[int],
    subboxes: int,
    queries_per_side: int,
) -> Floats:
    """The share of space whose k-th nearest tracer is closer than each radius.

    The shape is (subboxes³, len(neighbours) × len(radii)), with all radii of the first k first.
    Lengths are in the unit of `box_size`. Space is sampled at the cell centres of a grid with
    `queries_per_side` cells across the whole box. A whole box is periodic, and uses them all.

    A sub-box uses, at each radius, the query points whose sphere lies inside it. That is unbiased,
    and reads no tracer outside: sub-boxes share no data, and errors are those of the sub-box's
    own volume. A point's weight rises from 0 to 1 over one grid step as its sphere clears each
    face, so the estimate doesn't jump when h changes the ratio of radius to box.
    """
    radii = np.asarray(radii, np.float64)
    positions = check_search(positions, box_size, radii, subboxes)
    if not len(neighbours) or min(neighbours) < 1 or max(neighbours) > len(positions):
        raise InputError(
            f"neighbours must be from 1 to the number of tracers, {len(positions)}, "
            f"but are {list(neighbours)}"
        )

    grid = _query_grid(box_size, radii, subboxes, queries_per_side)
    # The search starts with a sphere that holds, on average, twice the tracers that are sought.
    reach = box_size * (2 * max(neighbours) / len(positions) / (4 / 3 * np.pi)) ** (1 / 3)
    shells = prepare_shells(positions, box_size, radii, cell_size=min(reach, radii[-1]))
    # Every sphere holds at least 0 tracers, so k = 0 gives the total weight.
    least = np.array([0, *neighbours], np.int64)
    sums = np.zeros((subboxes, subboxes, subboxes, len(least), len(radii)))
    first = int(np.searchsorted(radii, reach))
    _sum_weights(shells, grid, radii, first, least, least.max(), sums)
    return (sums[..., 1:, :] / sums[..., :1, :]).reshape(subboxes**3, -1)


def _query_grid(box_size: float, radii: Floats, subboxes: int, queries_per_side: int) -> _QueryGrid:
    step, side = box_size / queries_per_side, box_size / subboxes
    queries = (np.arange(queries_per_side) + 0.5) * step
    slabs = (queries / side).astype(np.int64)
    depth = side / 2 - np.abs(queries - (slabs + 0.5) * side)
    weights = np.clip((depth[:, None] - radii) / step, 0, 1)
    if subboxes == 1:
        weights[:] = 1
    if not np.bincount(slabs, weights[:, -1], minlength=subboxes).all():
        raise InputError(
            f"no query point is more than the largest radius, {radii[-1]:g}, inside a sub-box of "
            f"side {side:g}; use smaller radii, or more queries_per_side than {queries_per_side}"
        )
    return _QueryGrid(queries, slabs, weights, np.count_nonzero(weights, axis=1))


@numba.njit(cache=True)
def _sum_weights(
    shells: Shells,
    grid: _QueryGrid,
    radii: Floats,
    first: int,
    least: Ints,
    enough: int,
    sums: Floats,
) -> None:
    """Sum, by sub-box, k and radius, the weights of the query points with at least k tracers."""
    queries, slabs, weights, usable = grid
    side, tracers = len(queries), len(shells.points)
    counts = np.empty(len(radii) + 1, np.int64)
    for query in range(side**3):
        x, y, z = query // side**2, query // side % side, query % side
        last = min(usable[x], usable[y], usable[z]) - 1
        if last < 0:
            continue
        # Once a sphere holds enough, so do all larger ones, and they need no search.
        outer = min(first, last)
        while True:
            counts[:] = 0
            count_shells(shells, queries[x], queries[y], queries[z], radii[outer], tracers, counts)
            for i in range(last):
                counts[i + 1] += counts[i]
            if outer == last or counts[outer] >= enough:
                break
            wider = 1.5 * radii[outer]
            while outer < last and radii[outer] <= wider:
                outer += 1
        for i in range(last + 1):
            weight = weights[x, i] * weights[y, i] * weights[z, i]
            for k in range(len(least)):
                if counts[i] >= least[k]:
                    sums[slabs[x], slabs[y], slabs[z], k, i] += weight
