"""From a statistic's D points to the d numbers that a forecast is made from, with unit covariance.

A compression joins neighbours. It never looks at the slopes, so it can't be fitted to their noise.
Where points have several coordinates, such as the sides of a triangle, those say which are
neighbours, and their order means little.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.linalg.blas import dtrmm
from scipy.sparse import csc_array, csr_array

from stablefisher.arrays import Floats, Ints, curves_of, ranks
from stablefisher.estimator.matrices import chunks, indicator, submatrix, whiten

_MOST_MODES = 128  # beyond this, averages do as well at far less cost
_NEW = 1e-6  # a polynomial is new if this share of it is not made of the earlier ones


@dataclass(frozen=True)
class Part:
    """The numbers that are made from some `points` in one way."""

    kind: str
    points: Ints  # (n,)
    weights: Floats | csc_array | None = None  # (n, numbers); None takes the points as they are

    @property
    def size(self) -> int:
        return len(self.points) if self.weights is None else int(self.weights.shape[1])

    def apply(self, values: Floats) -> Floats:
        """From (rows, D) to (rows, numbers)."""
        own = values[:, self.points]
        return own if self.weights is None else own @ self.weights


@dataclass(frozen=True, eq=False)
class Vector:
    """The numbers of several parts, end to end. `length` is D."""

    parts: tuple[Part, ...]
    length: int

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @cached_property
    def points(self) -> Ints:
        """The points that enter."""
        return np.concatenate([part.points for part in self.parts])

    @cached_property
    def anchors(self) -> Ints:
        """(d,) for each number, a point of the part that it is made from."""
        return np.concatenate([part.points[: part.size] for part in self.parts])

    def only(self, points: Ints) -> "Vector":
        """The numbers that are made from those points."""
        parts = (Part(p.kind, p.points[np.isin(p.points, points)], p.weights) for p in self.parts)
        return Vector(tuple(part for part in parts if len(part.points)), self.length)

    def apply(self, values: Floats) -> Floats:
        """From (rows, D) to (rows, d)."""
        numbers = np.empty((len(values), self.size))
        for rows in chunks(*values.shape):
            for part, columns in self._columns():
                numbers[rows, columns] = part.apply(values[rows])
        return numbers

    def spread(self, weights: Floats) -> Floats:
        """From weights (d, m) on the numbers to weights (D, m) on the points."""
        full = np.zeros((self.length, weights.shape[1]))
        for part, columns in self._columns():
            own = weights[columns]
            full[part.points] += own if part.weights is None else part.weights @ own
        return full

    def _columns(self) -> Iterator[tuple[Part, slice]]:
        ends = np.cumsum([part.size for part in self.parts]).tolist()
        return zip(self.parts, map(slice, [0, *ends], ends), strict=False)


class Whitening:
    """A vector, turned by the covariance `matrix` (D, D) so that its numbers have unit covariance.

    Numbers that are fixed by earlier ones, as in a constant total, are left out.
    """

    def __init__(self, matrix: Floats, vector: Vector) -> None:
        self._matrix, self.vector = matrix, vector
        self.kept, self._white = whiten(self._covariance())

    def __call__(self, values: Floats) -> Floats:
        """From (rows, D) to (rows, d)."""
        numbers = self.vector.apply(values)
        if len(self.kept) < self.vector.size:
            numbers = numbers[:, self.kept]
        if not numbers.size:
            return numbers
        return dtrmm(1.0, self._white, numbers.T, trans_a=True, overwrite_b=True).T

    def view(self, columns: slice) -> Callable[[Floats], Floats]:
        """The same for rows of only some points, with the others at zero."""

        def whitened(values: Floats) -> Floats:
            after = self.vector.length - columns.stop
            padded = columns.start or after
            return self(np.pad(values, [(0, 0), (columns.start, after)]) if padded else values)

        return whitened

    def scaled(self, scales: Floats) -> "Whitening":
        """With these standard deviations (d,) in place of unit ones."""
        other = copy(self)
        other._white = self._white * scales
        return other

    def weights(self, white: Floats) -> Floats:
        """(D, m) the weights on the points that give dot products with the rows of `white`."""
        numbers = np.zeros((self.vector.size, len(white)))
        numbers[self.kept] = self._white @ white.T
        return self.vector.spread(numbers)

    @property
    def projection(self) -> Floats:
        """(D, d) from the points to the numbers, before they are whitened."""
        vector = self.vector
        if all(part.weights is None for part in vector.parts):
            return indicator(vector.points[self.kept], vector.length).toarray()
        return vector.spread(np.eye(vector.size)[:, self.kept])

    @cached_property
    def used(self) -> Ints:
        """The vector's points that have a weight in some number that is kept."""
        points = self.vector.points
        weighted = np.count_nonzero(self.projection, axis=1) > 0
        return points[weighted[points]]

    @property
    def covariance(self) -> Floats:
        """(d, d) of the numbers, before they are whitened."""
        return submatrix(self._covariance(), self.kept)

    def _covariance(self) -> Floats:
        vector = self.vector
        if all(part.weights is None for part in vector.parts):
            return submatrix(self._matrix, vector.points)
        return vector.apply(vector.apply(self._matrix).T)


class Curve(NamedTuple):
    """Points that are neighbours, such as those of one multipole."""

    points: Ints  # (n,)
    scatter: Floats  # (n,) each one's standard deviation, in units of which it counts
    coordinates: Floats | None  # (n, k) if each has several; otherwise they lie in their order


def all_points(curves: Sequence[Curve], size: int) -> Part | None:
    """Every point, as it is, if `size` leaves room for all."""
    points = np.concatenate([curve.points for curve in curves])
    return Part("all", points) if size >= len(points) else None


def modes(curves: Sequence[Curve], size: int) -> Part | None:
    """The smoothest functions on each curve: cosines, or polynomials in several coordinates."""
    counts = share_among(curves, size)
    if size > _MOST_MODES or not counts:
        return None
    weights = []
    for curve, count in zip(curves, counts, strict=True):
        if curve.coordinates is None:
            x = (np.arange(len(curve.points)) + 0.5) / len(curve.points)
            functions = np.cos(np.pi * np.outer(x, range(count)))
        else:
            functions = smooth_modes(curve.coordinates, count)
        weights.append(functions / curve.scatter[:, None])
    return Part("modes", np.concatenate([curve.points for curve in curves]), block_diag(*weights))


def averages(curves: Sequence[Curve], size: int) -> Part | None:
    """The means of wider bins, in every coordinate, where modes would be too many."""
    counts = share_among(curves, size)
    if size <= _MOST_MODES or not counts:
        return None
    bins, first = [], 0
    for curve, count in zip(curves, counts, strict=True):
        if curve.coordinates is None:
            own = np.arange(len(curve.points)) * count // len(curve.points)
        else:
            own = wider_bins(curve.coordinates, count)
        bins.append(first + own)
        first += own.max() + 1
    which = np.concatenate(bins)
    weights = 1 / np.concatenate([curve.scatter for curve in curves])
    weights /= np.bincount(which, weights)[which]
    matrix = csc_array((weights, (np.arange(len(which)), which)))
    return Part("averages", np.concatenate([curve.points for curve in curves]), matrix)


# Each makes about `size` numbers, or None if it doesn't apply. The first is preferred in a tie.
COMPRESSIONS = (all_points, modes, averages)


def share_among(curves: Sequence[Curve], size: int) -> list[int] | None:
    """`size` shared by length. None if that shortens nothing, or there are too many curves."""
    total = sum(len(curve.points) for curve in curves)
    shares = [max(1, round(size * len(curve.points) / total)) for curve in curves]
    return shares if sum(shares) <= min(1.5 * size, 0.8 * total) else None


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
    from scipy.spatial import KDTree  # which is slow to load, and seldom needed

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
