"""The multipoles of the bispectrum about a line of sight along one axis of the box.

Sums over closed triangles of modes are sums over the cells of a grid (Scoccimarro 2015).
Let F_a(x) be the field of the modes in bin a alone. The mean of F_a F_b F_c over the cube is the
sum of the products of three amplitudes over the triangles with k₁ + k₂ + k₃ = 0 in those bins. On a
grid of over three times `reach` cells a side that is exact, since no triangle closes by an alias.

A field is written in real waves that are products of one wave along each axis. So three matrix
products make it, and they skip the harmonics beyond its own bin.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import pi
from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import eval_legendre

from stablefisher.arrays import Floats, Ints
from stablefisher.catalogs.catalog import checked_positions, subbox_positions
from stablefisher.statistics.spectrum.bins import (
    ModeBins,
    axis_index,
    check_triangle_limits,
    checked_orders,
    possible_triangles,
)
from stablefisher.statistics.spectrum.mesh import mode_planes

Reals = NDArray[np.floating[Any]]

_SLAB_CELLS = 2**15  # that are made at a time
_BLOCK_BYTES = 4096  # of each field at a time, so that all fields stay in the processor's cache


def bispectrum(
    positions: ArrayLike,
    box_size: float,
    edges: ArrayLike,
    multipoles: Sequence[int] = (0,),
    axis: str = "z",
) -> tuple[Ints, Floats]:
    """The bispectrum multipoles of points in a periodic box, without the shot noise.

    For N points in a volume V, a mode k has δ = Σ exp(i k·x)/N. The multipole ℓ of three bins is
    the mean, over their closed triangles of modes k₁ + k₂ + k₃ = 0, of

        (2ℓ + 1) L_ℓ(μ₁) V² [δ₁ δ₂ δ₃ − (|δ₁|² + |δ₂|² + |δ₃|²)/N + 2/N²].

    L_ℓ is a Legendre polynomial, and μ₁ is the cosine of the angle between the line of sight and
    the side in the first bin, which is the highest. The shot noise is taken from each triangle with
    the power of its own three modes, so only triples of different points are left.

    Args:
        positions: (n, 3) positions in Mpc/h. They are wrapped into the box.
        box_size: The side of the box in Mpc/h.
        edges: Increasing wavenumbers in h/Mpc, for up to 80 bins and up to 160 times the box's
            fundamental, 2π/box_size. A bin includes its lower edge, and never k = 0.
        multipoles: The orders ℓ, from 0, 2, 4, 6 and 8.
        axis: The line of sight: "x", "y" or "z". Positions must already be in redshift space.

    Returns:
        `triangles`, the (n, 3) indices a ≥ b ≥ c of every three bins that hold a closed triangle,
        in order of a, then b, then c; and their (len(multipoles), n) `values` in (Mpc/h)⁶.

    Raises:
        InputError: If an argument is malformed, the edges pass a limit, or a bin holds no mode.

    Examples:
        Points that come in coincident triples have the bispectrum 2 (V/N)² = 200.

        >>> import stablefisher as sf
        >>> triples = np.random.default_rng(1).uniform(0, 30, (900, 3)).repeat(3, axis=0)
        >>> triangles, values = sf.bispectrum(triples, 30, edges=[2, 4, 6])
        >>> triangles.tolist()
        [[0, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 1]]
        >>> values.round(-2).tolist()
        [[200.0, 200.0, 200.0, 200.0]]
    """
    positions = checked_positions(positions, box_size)
    bins = ModeBins(float(box_size), edges)
    [values] = subbox_bispectra(positions, bins.side, bins, multipoles, axis, subboxes=1)
    triangles = _triangles(bins.side, tuple(bins.edges))
    closed = triangles.counts > 0
    return triangles.sides[closed], values[:, closed]


def subbox_bispectra(
    positions: Floats,
    box_size: float,
    bins: ModeBins,
    multipoles: Sequence[int],
    axis: str,
    subboxes: int,
) -> Floats:
    """(subboxes³, multipoles, triangles) values for the `possible_triangles` of the bins.

    Each sub-box is measured as in `subbox_multipoles`: as a cube by itself, with its own modes and
    mean density. The value is 0 if it has under three tracers, or the bins no closed triangle.
    """
    orders, column = checked_orders(multipoles), axis_index(axis)
    check_triangle_limits(bins)
    triangles = _triangles(bins.side, tuple(bins.edges))
    values = np.zeros((subboxes**3, len(orders), len(triangles.sides)))
    for index, inside in enumerate(subbox_positions(positions, box_size, subboxes)):
        if len(inside) >= 3:
            values[index] = triangles.multipoles(inside, column, orders)
    return values


class TriangleBins:
    """The closed triangles of a cube's modes, by the bins of their three sides."""

    def __init__(self, bins: ModeBins) -> None:
        self.bins = bins
        self.sides = possible_triangles(bins.edges)
        self._whole = ShellGrid.whole(bins)
        self._octant = ShellGrid.octant(bins)
        self._ones = _folded(np.ones((2 * bins.reach + 1,) * 3))
        [counts] = self._octant.triangle_sums([self._ones], [(0, 0, 0)], self.sides)
        self.counts = counts.round()

    def multipoles(self, positions: Floats, axis: int, orders: list[int]) -> Floats:
        """(orders, triangles) values of (n, 3) positions inside the cube."""
        count = len(positions)
        upper = np.array(list(mode_planes(positions, self.bins.side, axis, self.bins.reach)))
        delta = np.concatenate([upper[:0:-1, ::-1, ::-1].conj(), upper]) / count

        sums = self._products(delta, orders) - self._shot_noise(delta, count, orders)
        means = np.divide(sums, self.counts, out=np.zeros_like(sums), where=self.counts > 0)
        return (2 * np.array(orders)[:, None] + 1) * self.bins.side**6 * means

    def _products(self, delta: NDArray[np.complex128], orders: list[int]) -> Floats:
        """The sums of L_ℓ(μ₁) δ₁ δ₂ δ₃."""
        grid = self._whole
        rows = grid.harmonics + self.bins.reach
        amplitudes = _hartley(delta)[np.ix_(rows, rows, rows)]
        cubes, firsts = _with_legendre(amplitudes, grid, orders)
        return grid.triangle_sums(cubes, [(first, 0, 0) for first in firsts], self.sides)

    def _shot_noise(self, delta: NDArray[np.complex128], count: int, orders: list[int]) -> Floats:
        """The sums of L_ℓ(μ₁) (s₁ + s₂ + s₃), where a side has s = |δ|²/N − 2/(3N²).

        The triangles and L_ℓ are the same in a mirror, so only the even part of s counts.
        """
        grid = self._octant
        noise = _folded((delta.real**2 + delta.imag**2) / count - 2 / (3 * count**2))
        ones, firsts = _with_legendre(self._ones, grid, orders)
        noises, _ = _with_legendre(noise, grid, orders)
        plain_noise = len(ones)  # its place among the cubes
        choices = []
        for first in firsts:
            choices.append((plain_noise + first, 0, 0))
            choices.append((first, plain_noise, 0))
            choices.append((first, 0, plain_noise))
        sums = grid.triangle_sums(ones + noises, choices, self.sides)
        return sums.reshape(len(orders), 3, -1).sum(axis=1)


@lru_cache(maxsize=4)
def _triangles(side: float, edges: tuple[float, ...]) -> TriangleBins:
    """Counted once for all sub-boxes and catalogues."""
    return TriangleBins(ModeBins(side, edges))


class ShellGrid:
    """A grid on which the modes of each bin make a field.

    Args:
        bins: The bins of modes.
        harmonics: The values of n along each axis of a cube of amplitudes, in order of |n|.
        waves: (cells, harmonics) the value of each wave at each cell along an axis.
    """

    def __init__(self, bins: ModeBins, harmonics: Ints, waves: Reals) -> None:
        self.harmonics = harmonics
        self._waves = waves
        squares = harmonics**2
        squared = squares[:, None, None] + squares[:, None] + squares
        self._bin = bins.bin_of(squared).astype(np.int8)
        self._sizes = [np.sum(abs(harmonics) <= bins.reach_of(i)) for i in range(len(bins))]
        # The cosine of each mode's angle to the first axis, which is the line of sight.
        self.mu = (harmonics[:, None, None] / np.sqrt(squared.clip(min=1))).astype(waves.dtype)

    @classmethod
    def whole(cls, bins: ModeBins) -> "ShellGrid":
        """For any real field, in Hartley's waves cos + sin and in single precision."""
        harmonics = np.array(sorted(range(-bins.reach, bins.reach + 1), key=abs))
        cells = 3 * bins.reach + 1
        phases = 2 * pi * np.outer(np.arange(cells), harmonics) / cells
        return cls(bins, harmonics, (np.cos(phases) + np.sin(phases)).astype(np.float32))

    @classmethod
    def octant(cls, bins: ModeBins) -> "ShellGrid":
        """For a field that is even along each axis, in cosines on an eighth of the cube."""
        harmonics = np.arange(bins.reach + 1)
        cells = 3 * bins.reach // 2 + 1
        phases = pi * np.outer(np.arange(cells) + 0.5, harmonics) / cells
        return cls(bins, harmonics, np.cos(phases))

    def triangle_sums(
        self, cubes: Sequence[Reals], choices: Sequence[tuple[int, int, int]], triangles: Ints
    ) -> Floats:
        """(choices, triangles) sums over closed triangles of the product of three amplitudes.

        Args:
            cubes: The amplitudes of the waves, each of shape (harmonics,) * 3.
            choices: For each sum, which cube each of the three sides takes its amplitude from.
            triangles: (triangles, 3) the bin of each side.
        """
        bins, cells = len(self._sizes), len(self._waves)
        shells = [self._along_first_axis(cube, index) for cube in cubes for index in range(bins)]
        triples = (bins * np.array(choices)[:, None] + triangles).reshape(-1, 3)
        # Triples that share their last two fields come together, and share that product.
        order = np.lexsort(triples.T)
        ordered = triples[order]

        sums = np.zeros(len(triples))
        depth = max(1, _SLAB_CELLS // cells**2)
        for start in range(0, cells, depth):
            fields = self._slab([shell[start : start + depth] for shell in shells])
            sums[order] += _product_sums(fields, ordered)
        return sums.reshape(len(choices), -1) / cells**3

    def _along_first_axis(self, cube: Reals, index: int) -> Reals:
        """One bin's amplitudes, summed over the waves of the first axis: (cells, size, size)."""
        size = self._sizes[index]
        corner = np.s_[:size, :size, :size]
        amplitudes = np.where(self._bin[corner] == index, cube[corner], 0)
        return np.tensordot(self._waves[:, :size], amplitudes.astype(self._waves.dtype), 1)

    def _slab(self, shells: Sequence[Reals]) -> Reals:
        """The fields in some planes, summed over the other two axes: (fields, cells in them)."""
        planes, cells = len(shells[0]), len(self._waves)
        fields = np.empty((len(shells), planes * cells, cells), self._waves.dtype)
        for field, shell in zip(fields, shells, strict=True):
            size = shell.shape[-1]
            waves = self._waves[:, :size]
            np.matmul((waves @ shell).reshape(-1, size), waves.T, out=field)
        return fields.reshape(len(shells), -1)


@numba.njit(cache=True, fastmath=True)
def _product_sums(fields: Reals, triples: Ints) -> Floats:
    """For each triple of rows of `fields`, the sum over the columns of their product."""
    sums = np.zeros(len(triples))
    block = _BLOCK_BYTES // fields.itemsize
    pair = np.empty(block, fields.dtype)
    zero = np.zeros(1, fields.dtype)[0]
    for start in range(0, fields.shape[1], block):
        stop = start + block
        for t in range(len(triples)):
            a, b, c = triples[t, 0], triples[t, 1], triples[t, 2]
            if t == 0 or b != triples[t - 1, 1] or c != triples[t - 1, 2]:
                second, third = fields[b, start:stop], fields[c, start:stop]
                for cell in range(len(second)):
                    pair[cell] = second[cell] * third[cell]
            first, total = fields[a, start:stop], zero
            for cell in range(len(first)):
                total += first[cell] * pair[cell]
            sums[t] += total
    return sums


def _with_legendre(
    cube: Reals, grid: ShellGrid, orders: list[int]
) -> tuple[list[Reals], list[int]]:
    """The cube itself, then its products with L_ℓ(μ); and the place among them of each order."""
    higher = sorted(set(orders) - {0})
    cubes = [cube] + [cube * eval_legendre(order, grid.mu) for order in higher]
    return cubes, [[0, *higher].index(order) for order in orders]


def _hartley(delta: NDArray[np.complex128]) -> Floats:
    """The amplitudes of the waves cas(n₁x) cas(n₂y) cas(n₃z), where cas is cos + sin.

    2 cas a cas b cas c = cas(−a + b + c) + cas(a − b + c) + cas(a + b − c) − cas(−a − b − c).
    """
    cas = delta.real - delta.imag
    return (np.flip(cas, 0) + np.flip(cas, 1) + np.flip(cas, 2) - np.flip(cas)) / 2


def _folded(cube: Floats) -> Floats:
    """For n ≥ 0, the sum over the mirror images of n, in a cube whose middle is n = 0."""
    reach = len(cube) // 2
    for _ in range(3):
        half = cube[reach:].copy()
        half[1:] += cube[:reach][::-1]
        cube = np.moveaxis(half, 0, -1)
    return np.ascontiguousarray(cube)
