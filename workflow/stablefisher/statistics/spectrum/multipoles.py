"""The multipoles of the power spectrum about a line of sight along one axis of the box."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import ArrayLike, NDArray

from stablefisher.arrays import Floats
from stablefisher.catalogs.catalog import checked_positions, subbox_positions
from stablefisher.errors import InputError, concerning
from stablefisher.statistics.spectrum.bins import (
    ModeBins,
    axis_index,
    checked_orders,
    squared_distances,
)
from stablefisher.statistics.spectrum.mesh import mode_planes

# Weights whose sum is a smaller share of their absolute sum cancel, but for rounding.
_CANCELLED = 1e-6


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
    orders, column = checked_orders(multipoles), axis_index(axis)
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


def subbox_multipoles(
    positions: Floats,
    box_size: float,
    bins: ModeBins,
    multipoles: Sequence[int],
    axis: str,
    subboxes: int,
) -> Floats:
    """The multipoles of each sub-box, from the tracers inside it alone.

    A sub-box is transformed at its own modes, the multiples of 2π/side. A uniform density adds
    nothing to those, so no random points are needed. Sub-boxes share no data, and each has the
    modes, and so the variance, of its own volume. As in a survey, the mean density is the sub-box's
    own. With the whole box's, the power would follow the square of each sub-box's share of the
    tracers, and since the shares add up to 1, sub-boxes would be far from independent. A sub-box
    with fewer than two tracers has no pairs, and no power.

    A sub-box isn't periodic, so its expected power is the true one smoothed by the cube's window,
    over about 2π/side in k. Equivalently, pairs at separation r count with the weight
    Π(1 − |r_i|/side). This is not undone: compare sub-boxes of one size.

    Args:
        positions: (n, 3) finite positions in Mpc/h.
        box_size: The side of the whole box in Mpc/h.
        bins: The modes of a cube of side `box_size / subboxes`.
        multipoles: The orders ℓ.
        axis: The line of sight.
        subboxes: Sub-boxes per side; 1 is the whole periodic box.

    Returns:
        (subboxes³, len(multipoles), bins) powers in (Mpc/h)³.
    """
    orders, column = checked_orders(multipoles), axis_index(axis)
    values = np.zeros((subboxes**3, len(orders), len(bins)))
    for index, inside in enumerate(subbox_positions(positions, box_size, subboxes)):
        count = len(inside)
        if count > 1:
            powers = _powers(mode_planes(inside, bins.side, column, bins.reach))
            values[index] = _multipoles(powers, count, bins, orders) / count**2
    return values


def _powers(planes: Iterable[NDArray[np.complex128]]) -> Iterator[Floats]:
    return (modes.real**2 + modes.imag**2 for modes in planes)


def _multipoles(
    powers: Iterable[Floats], self_pairs: float, bins: ModeBins, orders: list[int]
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
    places, place_of = np.unique(both, axis=0, return_inverse=True)
    of_first, of_second = np.split(place_of.ravel(), [rows.sum()])
    at_place = np.bincount(of_first, first_weights[rows], len(places))
    return float(at_place[of_second] @ second_weights[second_rows])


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
