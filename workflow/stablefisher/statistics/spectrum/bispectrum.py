"""The multipoles of the bispectrum about a line of sight along one axis of the box."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import eval_legendre

from stablefisher.arrays import Floats, Ints
from stablefisher.catalogs.geometry import checked_positions, subbox_positions
from stablefisher.statistics.spectrum.bins import (
    ModeBins,
    axis_index,
    check_triangle_limits,
    checked_orders,
    possible_triangles,
)
from stablefisher.statistics.spectrum.mesh import mode_planes
from stablefisher.statistics.spectrum.shell_fields import Reals, ShellGrid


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
