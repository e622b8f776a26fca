"""The multipoles of the power spectrum and the bispectrum, about one axis of the box.

The bispectrum sums over closed triangles of modes by summing over cells (Scoccimarro 2015).
Let F_a(x) be the field of the modes in bin a alone. The mean of F_a F_b F_c over the cube is the
sum of the products of three amplitudes over the triangles with k₁ + k₂ + k₃ = 0 in those bins. On a
grid of over three times `reach` cells a side that is exact, since no triangle closes by an alias.

A field is written in real waves that are products of one wave along each axis. So three matrix
products make it, and they skip the harmonics beyond its own bin.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from math import pi
from typing import Any

import numba
import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import ArrayLike, NDArray
from scipy.special import eval_legendre

from stablefisher.arrays import Floats, Ints, ranks
from stablefisher.catalogs.catalog import checked_positions, subbox_positions
from stablefisher.errors import InputError, concerning
from stablefisher.statistics.spectrum.bins import (
    MAX_TRIANGLE_HARMONIC,
    ModeBins,
    possible_triangles,
    squared_distances,
)
from stablefisher.statistics.spectrum.mesh import mode_planes

# Weights whose sum is a smaller share of their absolute sum cancel, but for rounding.
_CANCELLED = 1e-6
_MAX_TRIANGLE_BINS = 80  # the time goes as their cube
_AXES = ("x", "y", "z")
_ORDERS = (0, 2, 4, 6, 8)

Reals = NDArray[np.floating[Any]]

_SLAB_CELLS = 2**15  # that are made at a time
_BLOCK_BYTES = 4096  # of each field at a time, so that all fields stay in the processor's cache


def power_spectrum(
    positions: ArrayLike,
    box_size: float,
    edges: ArrayLike,
    multipoles: Sequence[int] = (0, 2, 4),
    axis: str = "z",
    *,
    weights: ArrayLike | None = None,
    other: ArrayLike | None = None,
    other_weights: ArrayLike | None = None,
) -> Floats:
    """The power spectrum multipoles of points in a periodic box, without the shot noise.

    For N points in a volume V, a mode k has δ = Σ exp(i k·x)/N. The multipole ℓ of a bin is the
    mean over its modes of (2ℓ + 1) L_ℓ(μ) (V |δ|² − V/N), where L_ℓ is a Legendre polynomial and
    μ is the cosine of the angle between k and the line of sight. The shot noise V/N is taken from
    every mode, so unclustered points give zero on average in every multipole.

    With weights w, δ = Σ w exp(i k·x)/Σw and the shot noise is V Σw²/(Σw)². A cross-spectrum has
    the real part of δ δ′* in place of |δ|². Its shot noise is V Σww′/(Σw Σw′), where the upper sum
    is over the points that the two samples share, which are those at exactly the same position.

    The mesh follows from the edges, its window is divided out, and its aliases are negligible: the
    result is the direct sum over modes, to within 0.1% of the monopole with its shot noise.

    Args:
        positions: (n, 3) positions in Mpc/h. They are wrapped into the box.
        box_size: The side of the box in Mpc/h.
        edges: (bins + 1,) increasing wavenumbers in h/Mpc, up to 512 times the box's fundamental,
            2π/box_size. A bin includes its lower edge and not its upper one, and never k = 0.
        multipoles: The orders ℓ, from 0, 2, 4, 6 and 8.
        axis: The line of sight: "x", "y" or "z". Positions must already be in redshift space.
        weights: (n,) weights or marks, with a positive sum. They are 1 by default.
        other: (m, 3) positions of a second sample, for the cross-spectrum of the two.
        other_weights: The weights of the second sample. Without `other`, they are a second set of
            weights for `positions`.

    Returns:
        (len(multipoles), bins) powers in (Mpc/h)³.

    Raises:
        InputError: If an argument is malformed, the edges pass the limit, or a bin holds no mode.

    Examples:
        Points that come in coincident pairs have as much power again as the shot noise, V/N = 50.

        >>> import stablefisher as sf
        >>> pairs = np.random.default_rng(1).uniform(0, 100, (10_000, 3)).repeat(2, axis=0)
        >>> power = sf.power_spectrum(pairs, 100, edges=[1.0, 1.5, 2.0])
        >>> power.shape
        (3, 2)
        >>> power[0].round(-1).tolist()
        [50.0, 50.0]
    """
    positions, weights = _checked_sample(positions, weights, box_size)
    bins = ModeBins(float(box_size), edges)
    orders, column = _checked_orders(multipoles), _axis_index(axis)
    modes = mode_planes(positions, bins.side, column, bins.reach, weights)

    if other is None and other_weights is None:
        self_pairs = float(weights @ weights)
        return _multipoles(_powers(modes), self_pairs, bins, orders) / len(positions) ** 2

    with concerning("the second sample"):
        second, second_weights = _checked_sample(
            positions if other is None else other, other_weights, box_size
        )
    if other is None:
        self_pairs = float(weights @ second_weights)
    else:
        self_pairs = _shared_weight(positions, weights, second, second_weights)
    second_modes = mode_planes(second, bins.side, column, bins.reach, second_weights)
    powers = ((a * b.conj()).real for a, b in zip(modes, second_modes, strict=True))
    return _multipoles(powers, self_pairs, bins, orders) / (len(positions) * len(second))


def cube_power(positions: Floats, bins: ModeBins, orders: Sequence[int], axis: int) -> Floats:
    """(orders, bins) of positions inside the cube. Fewer than two have no pairs, and no power."""
    count = len(positions)
    if count < 2:
        return np.zeros((len(orders), len(bins)))
    powers = _powers(mode_planes(positions, bins.side, axis, bins.reach))
    return _multipoles(powers, count, bins, orders) / count**2


def _powers(planes: Iterable[NDArray[np.complex128]]) -> Iterator[Floats]:
    return (modes.real**2 + modes.imag**2 for modes in planes)


def _multipoles(
    powers: Iterable[Floats], self_pairs: float, bins: ModeBins, orders: Sequence[int]
) -> Floats:
    """(orders, bins) means over modes of (2ℓ + 1) L_ℓ(μ) V (power − self_pairs).

    `powers` are sums of w w′ exp(i k·r) over all pairs of points, in the planes of `mode_planes`.
    The pairs of a point with itself add `self_pairs` to every mode. That is the shot noise.
    """
    across = squared_distances(bins.reach)
    sums = np.zeros((len(orders), len(bins)))
    for along, (rings, power) in enumerate(zip(bins.planes(), powers, strict=True)):
        ring_sums = np.bincount(across, power.ravel())
        pairs = ring_sums[rings.across] - self_pairs * rings.modes
        legendre = legvander(along / rings.harmonic, max(orders))
        sums += [bins.total(rings, pairs * legendre[:, order]) for order in orders]
    return sums * (2 * np.array(orders)[:, None] + 1) / bins.modes * bins.side**3


def _shared_weight(
    first: Floats, first_weights: Floats, second: Floats, second_weights: Floats
) -> float:
    """Σ w w′ over the pairs of one point from each sample that are at the same position."""
    # Sorting whole rows is slow, so a first pass looks at x alone.
    rows = np.isin(first[:, 0], second[:, 0])
    second_rows = np.isin(second[:, 0], first[:, 0])
    both = np.vstack([first[rows], second[second_rows]])
    of_first, of_second = np.split(ranks(*both.T), [rows.sum()])
    at_place = np.bincount(of_first, first_weights[rows], len(both))
    return float(at_place[of_second] @ second_weights[second_rows])


def _checked_orders(multipoles: Sequence[int]) -> list[int]:
    """The orders ℓ as a list, or an `InputError` if any is not one that is measured."""
    orders = np.atleast_1d(np.asarray(multipoles, dtype=object)).tolist()
    if not orders or any(order not in _ORDERS for order in orders):
        raise InputError(f"the multipoles must be some of 0, 2, 4, 6 and 8, not {multipoles!r}")
    return [int(order) for order in orders]


def _axis_index(axis: str) -> int:
    """The column of the positions that is the line of sight."""
    if axis not in _AXES:
        raise InputError(f"the line of sight must be 'x', 'y' or 'z', not {axis!r}")
    return _AXES.index(axis)


def _checked_sample(
    positions: ArrayLike, weights: ArrayLike | None, box_size: float
) -> tuple[Floats, Floats]:
    """Positions inside the box, and weights with a mean of 1."""
    [inside] = subbox_positions(checked_positions(positions, box_size), float(box_size), 1)
    if weights is None:
        return inside, np.ones(len(inside))
    weights = np.asarray(weights)
    if weights.dtype.kind not in "biuf" or weights.shape != (len(inside),):
        raise InputError(
            f"the weights must be {len(inside)} real numbers, one for each position, not "
            f"{weights.dtype} of shape {weights.shape}"
        )
    weights = weights.astype(np.float64)
    if not np.isfinite(weights).all():
        raise InputError(f"the weight in row {np.isfinite(weights).argmin()} is NaN or infinite")
    if weights.sum() <= _CANCELLED * np.abs(weights).sum():
        raise InputError("the weights must have a positive sum, since δ is relative to their mean")
    return inside, weights / weights.mean()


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
    positions, _ = _checked_sample(positions, None, box_size)
    bins = ModeBins(float(box_size), edges, MAX_TRIANGLE_HARMONIC)
    if len(bins) > _MAX_TRIANGLE_BINS:
        raise InputError(f"a bispectrum may have {_MAX_TRIANGLE_BINS} bins, not {len(bins)}")
    orders, column = _checked_orders(multipoles), _axis_index(axis)
    triangles = triangle_bins(bins.side, tuple(bins.edges))
    closed = triangles.counts > 0
    return triangles.sides[closed], triangles.multipoles(positions, orders, column)[:, closed]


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

    def multipoles(self, positions: Floats, orders: Sequence[int], axis: int) -> Floats:
        """(orders, triangles) values of (n, 3) positions inside the cube.

        The value is 0 if there are under three, or if the bins have no closed triangle.
        """
        count = len(positions)
        if count < 3:
            return np.zeros((len(orders), len(self.sides)))
        upper = np.array(list(mode_planes(positions, self.bins.side, axis, self.bins.reach)))
        delta = np.concatenate([upper[:0:-1, ::-1, ::-1].conj(), upper]) / count

        sums = self._products(delta, orders) - self._shot_noise(delta, count, orders)
        means = np.divide(sums, self.counts, out=np.zeros_like(sums), where=self.counts > 0)
        return (2 * np.array(orders)[:, None] + 1) * self.bins.side**6 * means

    def _products(self, delta: NDArray[np.complex128], orders: Sequence[int]) -> Floats:
        """The sums of L_ℓ(μ₁) δ₁ δ₂ δ₃."""
        grid = self._whole
        rows = grid.harmonics + self.bins.reach
        amplitudes = _hartley(delta)[np.ix_(rows, rows, rows)]
        cubes, firsts = _with_legendre(amplitudes, grid, orders)
        return grid.triangle_sums(cubes, [(first, 0, 0) for first in firsts], self.sides)

    def _shot_noise(
        self, delta: NDArray[np.complex128], count: int, orders: Sequence[int]
    ) -> Floats:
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
def triangle_bins(side: float, edges: tuple[float, ...]) -> TriangleBins:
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
    cube: Reals, grid: ShellGrid, orders: Sequence[int]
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
