"""Compiled counts of tracers in spherical shells, and the two estimators that rest on them: the
correlation function without random points, and the k-nearest-neighbour distributions."""

from collections.abc import Sequence
from math import atan2, floor, pi, sqrt
from typing import NamedTuple

import numba
import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.catalogs.catalog import subbox_positions, wrap
from stablefisher.catalogs.cells import PointIndices, sort_into_cells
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


def correlation_function(
    positions: Floats, box_size: float, edges: Floats, subboxes: int
) -> Floats:
    """ξ in each sub-box and bin [edges[i], edges[i + 1]): (subboxes³, len(edges) − 1).

    Lengths are in the unit of `box_size`, and `edges` reach at most half a sub-box's side. A whole
    box has the periodic estimator DD/RR − 1, with RR = N(N − 1) V_shell / V.

    A sub-box has Landy and Szalay's (DD − 2DR + RR)/RR, with DR and RR integrated exactly over the
    cube. Only pairs inside it count, so sub-boxes share no pair and each has the variance of its
    own volume; DR removes the noise that the cube's faces would add. As in a survey, and as for the
    power spectrum, the mean density is the sub-box's own. That imposes the integral constraint,
    which is not undone. A sub-box with fewer than two tracers has no pairs, and ξ = 0.

    As in any survey, a bin's ξ is the average over its pairs, and in a cube the closer ones are a
    little more common: compare sub-boxes of one size, or use narrow bins.
    """
    positions = wrap(np.asarray(positions, np.float64), box_size)
    if len(positions) < 2:
        raise InputError("a correlation function needs at least two tracers")
    if subboxes == 1:
        pairs = len(positions) * (len(positions) - 1)
        expected = pairs * np.diff(4 / 3 * pi * edges**3) / box_size**3
        return np.atleast_2d(_pair_counts(positions, box_size, edges) / expected - 1)
    groups = subbox_positions(positions, box_size, subboxes)
    return np.array([_landy_szalay(group, box_size / subboxes, edges) for group in groups])


def _landy_szalay(positions: Floats, side: float, edges: Floats) -> Floats:
    """ξ of points in a cube. DD, DR and RR are each bin's share of all pairs of their kind."""
    count = len(positions)
    if count < 2:
        return np.zeros(len(edges) - 1)
    # In a periodic box this much larger, no pair reaches round.
    dd = _pair_counts(positions, side + 1.01 * edges[-1], edges) / (count * (count - 1))
    dr = np.diff(_ball_volumes(positions, side, edges)) / (count * side**3)
    rr = np.diff(_pair_volume(edges, side)) / side**6
    return (dd - 2 * dr + rr) / rr


def _pair_counts(positions: Floats, period: float, edges: Floats) -> Ints:
    """Ordered pairs in each bin."""
    shells = prepare_shells(positions, period, edges, cell_size=edges[-1] / 4)
    counts = np.zeros(len(edges) + 1, np.int64)
    _count_pairs(shells, edges[-1], counts)
    return 2 * counts[1:-1]


@numba.njit(cache=True)
def _count_pairs(shells: Shells, reach: float, counts: Ints) -> None:
    points = shells.points
    for p in range(len(points)):
        count_shells(shells, points[p, 0], points[p, 1], points[p, 2], reach, p, counts)


def _pair_volume(r: Floats, side: float) -> Floats:
    """The six-dimensional volume of the pairs of points in a cube that are within r ≤ side."""
    x = r / side
    return side**6 * x**3 * (4 * pi / 3 - 3 * pi / 2 * x + 8 / 5 * x**2 - x**3 / 6)


@numba.njit(cache=True)
def _ball_volumes(centres: Floats, side: float, radii: Floats) -> Floats:
    """For each radius ≤ side/2, the volume inside the cube of a ball, summed over the centres."""
    volumes = np.zeros(len(radii))
    for x, y, z in centres:
        x, y, z = min(x, side - x), min(y, side - y), min(z, side - z)
        for i, r in enumerate(radii):
            volume = 4 / 3 * pi
            if min(x, y, z) < r:
                # Inclusion and exclusion over the three nearest faces.
                a, b, c = x / r, y / r, z / r
                volume -= _cap(a) + _cap(b) + _cap(c)
                volume += 2 * (_corner(a, b, 0.0) + _corner(b, c, 0.0) + _corner(c, a, 0.0))
                volume -= _corner(a, b, c)
            volumes[i] += volume
    return volumes * radii**3


@numba.njit(cache=True)
def _cap(a: float) -> float:
    """The volume of the unit ball where x > a ≥ 0."""
    return pi / 3 * max(1 - a, 0.0) ** 2 * (2 + a)


@numba.njit(cache=True)
def _corner(a: float, b: float, c: float) -> float:
    """The volume of the unit ball where x > a, y > b and z > c, all ≥ 0.

    By the divergence theorem it is (Ω − a S_a − b S_b − c S_c)/3, with S the areas of the flat
    faces and Ω that of the curved one, which follows from the Gauss–Bonnet theorem.
    """
    if a * a + b * b + c * c >= 1:
        return 0.0
    total = pi / 2
    for u, v, w in ((a, b, c), (b, c, a), (c, a, b)):
        # The face at u has a right angle at (v, w), and straight edges out to the sphere.
        v_end, w_end = sqrt(max(1 - u * u - w * w, 0.0)), sqrt(max(1 - u * u - v * v, 0.0))
        arc = atan2(w_end, v) - atan2(w, v_end)
        face = ((1 - u * u) * arc - v * w_end - w * v_end) / 2 + v * w
        total -= atan2(u * v, w_end) + u * (arc + face)
    return total / 3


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
    positions = wrap(np.asarray(positions, np.float64), box_size)
    if max(neighbours) > len(positions):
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
