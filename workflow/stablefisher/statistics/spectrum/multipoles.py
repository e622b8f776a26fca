"""The multipoles of the power spectrum about a line of sight along one axis of the box."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import ArrayLike

from stablefisher.arrays import Floats
from stablefisher.catalogs.geometry import checked_positions, subbox_index, wrap
from stablefisher.errors import InputError
from stablefisher.statistics.spectrum.bins import ModeBins
from stablefisher.statistics.spectrum.mesh import ring_powers

_AXES = ("x", "y", "z")
_ORDERS = (0, 2, 4, 6, 8)


def power_spectrum(
    positions: ArrayLike,
    box_size: float,
    edges: ArrayLike,
    multipoles: Sequence[int] = (0, 2, 4),
    axis: str = "z",
) -> Floats:
    """The power spectrum multipoles of points in a periodic box, without the shot noise.

    For N points in a volume V, a mode k has δ = Σ exp(i k·x)/N. The multipole ℓ of a bin is the
    mean over its modes of (2ℓ + 1) L_ℓ(μ) (V |δ|² − V/N), where L_ℓ is a Legendre polynomial and
    μ is the cosine of the angle between k and the line of sight. The shot noise V/N is taken from
    every mode, so unclustered points give zero on average in every multipole.

    The mesh follows from the edges, its window is divided out, and its aliases are negligible: the
    result is the direct sum over modes, to within 0.1% of the monopole with its shot noise.

    Args:
        positions: (n, 3) positions in Mpc/h. They are wrapped into the box.
        box_size: The side of the box in Mpc/h.
        edges: (bins + 1,) increasing wavenumbers in h/Mpc, up to 512 times the box's fundamental,
            2π/box_size. A bin includes its lower edge and not its upper one, and never k = 0.
        multipoles: The orders ℓ, from 0, 2, 4, 6 and 8.
        axis: The line of sight: "x", "y" or "z". Positions must already be in redshift space.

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
    positions = checked_positions(positions, box_size)
    bins = ModeBins(float(box_size), edges)
    return subbox_multipoles(positions, float(box_size), bins, multipoles, axis, subboxes=1)[0]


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
    orders = _checked_orders(multipoles)
    if axis not in _AXES:
        raise InputError(f"the line of sight must be 'x', 'y' or 'z', not {axis!r}")
    if positions.min() < 0 or positions.max() >= box_size:
        positions = wrap(positions, box_size)
    side = box_size / subboxes

    groups = [positions]
    if subboxes > 1:
        index = subbox_index(positions, box_size, subboxes)
        order = np.argsort(index, kind="stable")
        groups = np.split(positions[order], np.searchsorted(index[order], range(1, subboxes**3)))
    sums = np.zeros((len(groups), len(orders), len(bins)))
    for row, corner, group in zip(sums, np.ndindex((subboxes,) * 3), groups, strict=True):
        inside = group - side * np.array(corner) if any(corner) else group
        if len(group):
            row[:] = _pair_sums(inside, side, _AXES.index(axis), bins, orders) / len(group) ** 2
    return sums * (2 * np.array(orders)[:, None] + 1) / bins.modes * side**3


def _pair_sums(
    positions: Floats, side: float, axis: int, bins: ModeBins, orders: list[int]
) -> Floats:
    """(orders, bins) sums over modes of L_ℓ(μ) exp(i k·r), for all pairs of different points."""
    sums = np.zeros((len(orders), len(bins)))
    planes = zip(bins.planes(), ring_powers(positions, side, axis, bins.reach), strict=True)
    for along, (rings, powers) in enumerate(planes):
        # Each point's pair with itself adds 1 to every mode. That is the shot noise.
        pairs = powers[rings.across] - len(positions) * rings.modes
        legendre = legvander(along / rings.harmonic, max(orders))
        sums += [bins.total(rings, pairs * legendre[:, order]) for order in orders]
    return sums


def _checked_orders(multipoles: Sequence[int]) -> list[int]:
    orders = np.atleast_1d(np.asarray(multipoles, dtype=object)).tolist()
    if not orders or any(order not in _ORDERS for order in orders):
        raise InputError(
            f"the multipoles must be some of 0, 2, 4, 6 and 8, not {multipoles!r}. Odd ones vanish "
            "for a single sample"
        )
    return [int(order) for order in orders]
