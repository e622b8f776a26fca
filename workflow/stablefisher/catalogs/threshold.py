"""Cuts in mass that move smoothly, although masses are whole numbers of particles."""

import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Floats
from stablefisher.catalogs.whole_particles import mass_ranges


def continuous_masses(
    masses: Floats, hashes: NDArray[np.uint64], particle_mass: float | None
) -> tuple[Floats, float]:
    """Give each halo a place of its own among the masses that its particle count stands for.

    A cut on the stated masses would gain or lose all haloes of one count at once, as the cut or
    the particle mass moves, and in the same way for every seed.

    Args:
        masses: (n,), of all haloes from well below any cut upwards.
        hashes: (n,), a pseudo-random number for each.
        particle_mass: In the unit of the masses, if it is known.

    Returns:
        The (n,) masses, and the lowest that the lightest haloes could have been given.
    """
    ranges = mass_ranges(masses, particle_mass)
    shares = (hashes >> np.uint64(11)) / 2**53
    return ranges.quantiles(shares, np.searchsorted(ranges.masses, masses)), ranges.lower[0]
