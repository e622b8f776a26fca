"""Neighbours among points that have several coordinates, such as the sides of a triangle.

The order of such points means little. Each function takes their (points, n) coordinates.
"""

import numpy as np
from scipy.sparse import csr_array

from stablefisher.arrays import Floats, Ints, curves_of, ranks

# A polynomial is new if this share of it is not made of the earlier ones.
_NEW = 1e-6


def places(coordinates: Floats) -> Floats:
    """(points, n) between 0 and 1, with equal steps between the values that each coordinate takes.

    So logarithmic bins are as good as linear ones, and the units don't matter.

    >>> places(np.array([[1.0, 5.0], [100.0, 5.0]]))
    array([[0.25, 0.5 ],
           [0.75, 0.5 ]])
    """
    bins = np.column_stack([ranks(column) for column in coordinates.T])
    return np.asarray((bins + 0.5) / (bins.max(axis=0) + 1))


def wider_bins(coordinates: Floats, most: int) -> Ints:
    """Each point's cell, in the finest grid of which no more than `most` cells hold a point.

    >>> wider_bins(np.argwhere(np.ones((4, 2))), most=4)
    array([0, 1, 0, 1, 2, 3, 2, 3])
    """
    at, found = places(coordinates), np.zeros(len(coordinates), dtype=np.int64)
    for per_side in range(2, most + 1):
        cells = ranks(*np.floor(at * per_side).T)
        if cells.max() >= most:
            break
        found = cells
    return found


def smooth_modes(coordinates: Floats, count: int) -> Floats:
    """(points, up to `count`) the polynomials of lowest degree, orthonormal over these points.

    Cosines would not do, since the points need not fill a box: triangles fill a tetrahedron.
    """
    at = places(coordinates) - 0.5
    modes = np.zeros((count, len(at)))
    modes[0], found = len(at) ** -0.5, 1
    # Each mode in turn is multiplied by every coordinate, which raises its degree by one.
    for parent, axis in np.ndindex(count, at.shape[1]):
        if found in (parent, count):
            break
        mode = modes[parent] * at[:, axis]
        for _ in range(2):  # the second pass takes off the rounding of the first
            mode -= (modes[:found] @ mode) @ modes[:found]
        size = np.linalg.norm(mode)
        if size > _NEW:
            modes[found] = mode / size
            found += 1
    return modes[:found].T


def nearest(coordinates: Floats, count: int) -> Ints:
    """(points, up to `count`) each point, and then the nearest to it, from its own curve first."""
    from scipy.spatial import KDTree

    curve_numbers = np.zeros(len(coordinates))
    for number, curve in enumerate(curves_of(coordinates)):
        curve_numbers[curve] = number
    # No two places of one curve are as far apart as two curves then are.
    at = np.column_stack([places(coordinates), curve_numbers * coordinates.shape[1]])
    _, found = KDTree(at).query(at, range(1, min(count, len(at)) + 1))
    return np.asarray(found, dtype=np.int64)


def smoothing(coordinates: Floats) -> csr_array:
    """(points, points) from one curve's values to those of a plane through each one's neighbours.

    A mean would not do, since many points lie at an edge, with their neighbours on one side.
    """
    size, n = coordinates.shape
    # On a grid, 2n neighbours are one step away, and 2n² are within a step in two coordinates.
    near = nearest(coordinates, 1 + int(np.clip(size // 5, 2 * n, 2 * n**2)))
    at = places(coordinates)
    terms = np.insert(at[near] - at[:, None], 0, 1, axis=2)
    weights = np.linalg.pinv(terms)[:, 0]
    rows = np.repeat(np.arange(size), near.shape[1])
    return csr_array((weights.ravel(), (rows, near.ravel())), shape=(size, size))
