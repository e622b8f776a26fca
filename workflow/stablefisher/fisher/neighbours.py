"""Neighbours among points that have several coordinates, such as the sides of a triangle.

The order of such points means little. Each function takes their (points, n) coordinates.
"""

import numpy as np
from scipy.sparse import csr_array

from stablefisher.arrays import Floats, Ints, curves_of
from stablefisher.estimator.compression import places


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
