"""The Fourier modes of a cube, and the bin of wavenumber that each falls in."""

from collections.abc import Iterator
from math import pi
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError

# The highest wavenumber, in units of the fundamental 2π/side. Time and memory go as its cube.
MAX_HARMONIC = 512
MAX_TRIANGLE_HARMONIC = 160  # for the bispectrum
# Edges are often whole multiples of the fundamental, and so lie exactly on modes. Without this
# margin on k², rounding (even in single precision) would choose the bin of those modes.
_ROUNDING = 1e-6
# A bin with this many modes has them at many angles to the line of sight.
_MANY_MODES = 200


class Rings(NamedTuple):
    """The modes of one plane across the line of sight, grouped by their distance from it.

    All modes of a ring have the same wavenumber and the same angle to the line of sight.
    """

    across: Ints  # the squared distance from the line of sight, in fundamentals
    harmonic: Floats  # the wavenumber, in fundamentals
    bin: Ints
    modes: Ints  # in this plane alone
    copies: int  # 2 if the plane also stands for its mirror image, which has the same power


class ModeBins:
    """The modes k = 2π n/side of a cube, for whole vectors n ≠ 0, in bins [edges[i], edges[i + 1]).

    Args:
        side: The cube's side.
        edges: Increasing wavenumbers, in radians per unit of `side`.
        max_harmonic: The limit on the last of them, in fundamentals.

    Raises:
        InputError: If the edges don't increase, reach too far, or make a bin without a mode.

    Examples:
        >>> ModeBins(2 * np.pi, [1, 2, 3]).modes.tolist()
        [26, 66]
    """

    def __init__(self, side: float, edges: ArrayLike, max_harmonic: int = MAX_HARMONIC) -> None:
        self.side = side
        self.fundamental = 2 * pi / side
        self.edges = _checked_edges(edges)
        check_reach(self.edges[-1], side, max_harmonic)
        squared = (self.edges / self.fundamental) ** 2
        self._bounds = np.maximum(np.ceil(squared * (1 - _ROUNDING)), 1).astype(np.int64)
        self.reach = self.reach_of(len(self) - 1)

        in_plane = np.bincount(squared_distances(self.reach))
        self._across = np.flatnonzero(in_plane)
        self._in_ring = in_plane[self._across]

        modes = np.zeros(len(self))
        for rings in self.planes():
            modes += self.total(rings, rings.modes)
        empty = np.flatnonzero(modes == 0)
        if len(empty):
            low, high = self.edges[empty[0] : empty[0] + 2]
            others = f" (nor do {len(empty) - 1} more)" if len(empty) > 1 else ""
            raise InputError(
                f"the bin from k = {low:g} to {high:g} h/Mpc holds no mode of a cube of side "
                f"{side:g} Mpc/h{others}. The lowest mode is at {self.fundamental:.4g} h/Mpc: "
                "end the first bin above that, and make the bins about as wide or wider"
            )
        # The number of modes in each bin, with k and −k counted apart.
        self.modes: Ints = modes.astype(np.int64)

    def __len__(self) -> int:
        return len(self.edges) - 1

    def planes(self) -> Iterator[Rings]:
        """The rings within the bins, for n = 0, 1, … `reach` along the line of sight."""
        for along in range(self.reach + 1):
            inside = slice(*np.searchsorted(self._across, self._bounds[[0, -1]] - along**2))
            squared = self._across[inside] + along**2
            bins = self.bin_of(squared)
            copies = 2 if along else 1
            yield Rings(self._across[inside], np.sqrt(squared), bins, self._in_ring[inside], copies)

    def bin_of(self, squared: Ints) -> Ints:
        """The bin of modes with those values of n², which is −1 or `len(self)` outside all."""
        return np.searchsorted(self._bounds, squared, side="right") - 1

    def reach_of(self, index: int) -> int:
        """The largest component of any n in that bin."""
        return int(np.sqrt(self._bounds[index + 1] - 1))

    def total(self, rings: Rings, values: ArrayLike) -> Floats:
        """The sum in each bin of a value for each ring, over a plane and its mirror image."""
        return rings.copies * np.bincount(rings.bin, values, len(self)).astype(np.float64)

    def first_with_fewer_angles(self, count: int) -> int | None:
        """The first bin whose modes have fewer than `count` values of μ², if there is one.

        In such a bin, that many multipoles are linear combinations of one another.
        """
        angles: list[set[float]] = [set() for _ in range(len(self))]
        for along, rings in enumerate(self.planes()):
            sparse = self.modes[rings.bin] < _MANY_MODES
            for index, across in zip(rings.bin[sparse], rings.across[sparse], strict=True):
                angles[index].add(along**2 / (along**2 + across))
        return next((i for i, found in enumerate(angles) if 0 < len(found) < count), None)


def possible_triangles(edges: ArrayLike) -> Ints:
    """(n, 3) bins a ≥ b ≥ c whose wavenumbers can be a triangle's sides, in order of a, b and c.

    >>> possible_triangles([1, 2, 4]).tolist()
    [[0, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 1]]
    """
    low, high = np.asarray(edges)[:-1], np.asarray(edges)[1:]
    a, b, c = np.indices((len(low),) * 3)
    closes = low[a] * (1 + _ROUNDING) < high[b] + high[c]
    return np.argwhere((a >= b) & (b >= c) & closes)


def check_reach(k_max: float, side: float, harmonic: int) -> None:
    """Refuse a wavenumber beyond the limit in a cube of that side."""
    limit = harmonic * 2 * pi / side
    if k_max > limit * (1 + _ROUNDING):
        raise InputError(
            f"the bins reach k = {k_max:g} h/Mpc, but the limit in a cube of side {side:g} "
            f"Mpc/h is {limit:.4g} h/Mpc, which is {harmonic} times its lowest mode"
        )


def squared_distances(reach: int) -> Ints:
    """i² + j² for i and j from −reach to reach, flattened."""
    squares = np.arange(-reach, reach + 1) ** 2
    return np.add.outer(squares, squares).ravel()


def _checked_edges(edges: ArrayLike) -> Floats:
    try:
        edges = np.asarray(edges, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the bin edges must be numbers ({error})") from error
    if edges.ndim != 1 or len(edges) < 2:
        raise InputError("the bin edges must be a list of at least two wavenumbers, in h/Mpc")
    if not (np.isfinite(edges).all() and edges[0] >= 0 and (np.diff(edges) > 0).all()):
        raise InputError("the bin edges must be finite, must increase, and must not be negative")
    return edges
