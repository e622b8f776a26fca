"""Random numbers that belong to a halo, and so don't depend on the file's order or on any cut."""

import hashlib
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Floats
from stablefisher.catalogs.ranking import row_hashes

# A pseudo-random identity for each halo or galaxy.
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
    SCATTER = -9


def uniform(tags: Tags, draw: Draw) -> Floats:
    """A number for each tag, uniform between 0 and 1, and never at either end.

    It is a hash of the object's tag and of what the number is for.
    """
    hashes = row_hashes([np.array([draw])], tags)
    return ((hashes >> np.uint64(12)) + 0.5) / 2.0**52


def redrawn(tags: Tags, label: str) -> Tags:
    """Other tags for the same objects, whose random numbers are independent for each label."""
    digest = hashlib.sha256(label.encode()).digest()
    return row_hashes([np.zeros(1)], tags ^ np.uint64(int.from_bytes(digest[:8])))
