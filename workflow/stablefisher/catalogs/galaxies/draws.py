"""Random numbers that belong to a halo or a galaxy, whatever else is drawn.

Each is a hash of the object's tag and of what it is for. It doesn't depend on the order of the
rows, on the other objects, or on the HOD.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Floats, Ints
from stablefisher.catalogs.hashes import row_hashes

Tags = NDArray[np.uint64]


class Draw(IntEnum):
    """What a random number is for. They are negative, so as to differ from galaxies' numbers."""

    CENTRAL = -1
    SATELLITES = -2
    RADIUS = -3
    HEIGHT = -4
    AZIMUTH = -5
    VX = -6
    VY = -7
    VZ = -8


def uniform(tags: Tags, draw: Draw) -> Floats:
    """A number for each tag, uniform between 0 and 1, and never at either end."""
    hashes = row_hashes([np.array([draw])], tags)
    return ((hashes >> np.uint64(12)) + 0.5) / 2.0**52


def galaxy_tags(host_tags: Tags, numbers: Ints) -> Tags:
    """The tags of galaxies by their number in the host, where 0 is the central."""
    return row_hashes([numbers], host_tags)
