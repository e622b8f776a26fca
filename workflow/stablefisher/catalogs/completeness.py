"""How deep a ranked sample can go before unresolved haloes make it incomplete (section 2.2)."""

import math
from collections.abc import Sequence

import numpy as np

from stablefisher.arrays import Ints
from stablefisher.catalogs.ranking import Keys


def unresolved_places(resolved: Sequence[Keys], unresolved: Sequence[Keys]) -> Ints:
    """The place, from 1, of each unresolved halo in the ranking of all; ascending."""
    keys = np.concatenate(unresolved)
    keys.sort()
    resolved_above = np.zeros(len(keys) + 1, np.int64)
    for block in resolved:
        np.add.at(resolved_above, np.searchsorted(keys, block), 1)
    return np.cumsum(resolved_above[:-1] + 1)


def largest_complete(places: Ints, most: int, tolerance: float) -> int:
    """The largest N ≤ `most` such that at most `tolerance` of the top N are unresolved.

    >>> largest_complete(np.array([150, 160, 170]), 250, 0.01)
    159
    """
    # The share falls between one unresolved halo and the next, so it is least just before each.
    sizes = np.append(places[: np.searchsorted(places, most, side="right")] - 1, most)
    complete = np.arange(len(sizes)) <= tolerance * sizes * (1 + 1e-12)
    return int(sizes[complete].max())


def tracer_count(density: float, box_size: float, h: float) -> int:
    """N = floor(n (L/h)³), with n in Mpc⁻³ and L in Mpc/h.

    >>> tracer_count(2e-4, 200, 0.6736)
    5234
    """
    # Rounding must not turn a whole number into the one below.
    return math.floor(density * (box_size / h) ** 3 * (1 + 1e-12))


def density_of(count: int, box_size: float, h: float) -> float:
    """The density in Mpc⁻³, in few digits, at which a sample has exactly `count` tracers.

    >>> density_of(5234, 200, 0.6736)
    0.0002
    """
    exact = (count + 0.5) / (box_size / h) ** 3
    rounded = (float(f"{exact:.{digits}g}") for digits in range(3, 18))
    return next(density for density in rounded if tracer_count(density, box_size, h) == count)
