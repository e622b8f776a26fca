"""The two-point correlation function, without random points."""

from math import atan2, pi, sqrt

import numba
import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.catalogs.geometry import subbox_positions
from stablefisher.errors import InputError
from stablefisher.statistics.clustering.shells import (
    Shells,
    check_search,
    count_shells,
    prepare_shells,
)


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
    edges = np.asarray(edges, np.float64)
    positions = check_search(positions, box_size, edges, subboxes)
    if len(positions) < 2 or len(edges) < 2:
        raise InputError("a correlation function needs at least two tracers and two bin edges")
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
