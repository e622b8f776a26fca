"""Tracers snapped to an integer lattice, with those that coincide merged into one site.

Whole numbers below 2²³ survive freud's rounding to float32, shift without error, and allow exact
geometric tests. So every engine and every tile sees the same points, whatever the length unit.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Bools, Floats, Ints

SIDE = 2**23
"""The side of the box, in lattice steps."""

Coordinates = NDArray[np.int32]


@dataclass(frozen=True)
class Sites:
    """Distinct lattice points in Morton order, so that neighbours in space are near in memory."""

    coordinates: Coordinates  # (3, sites), in [0, SIDE)
    of_tracer: Ints  # (n,), the site of each tracer

    def __len__(self) -> int:
        return self.coordinates.shape[1]

    def occupied(self, tracers: Bools) -> Bools:
        """Which sites hold at least one of these tracers."""
        occupied = np.zeros(len(self), dtype=bool)
        occupied[self.of_tracer.compress(tracers)] = True
        return occupied

    def share(self, volumes: Floats, tracers: Bools) -> Floats:
        """Each site's volume divided equally among those of these tracers that it holds."""
        if len(self) < len(tracers):
            sharers = np.bincount(self.of_tracer[tracers], minlength=len(self))
            volumes = volumes / np.maximum(sharers, 1)
        return volumes.take(self.of_tracer) * tracers


def snap(positions: Floats, box_size: float) -> Sites:
    """The sites of (n, 3) finite positions, which may lie outside the box."""
    coordinates = np.empty((3, len(positions)), dtype=np.int32)
    for axis in range(3):
        boxes = positions[:, axis] / box_size
        coordinates[axis] = np.rint((boxes - np.floor(boxes)) * SIDE)
    coordinates &= SIDE - 1

    order = _morton_order(coordinates)
    coordinates = coordinates.take(order, axis=1)
    first = np.ones(len(order), dtype=bool)
    first[1:] = (coordinates[:, 1:] != coordinates[:, :-1]).any(axis=0)
    of_tracer = np.empty_like(order)
    of_tracer[order] = np.cumsum(first) - 1
    return Sites(coordinates.compress(first, axis=1), of_tracer)


def _morton_order(coordinates: Coordinates) -> Ints:
    """The order along the Z curve, with equal points next to each other."""
    spread = sum((np.arange(2**11) >> bit & 1) << 3 * bit for bit in range(11))
    keys = np.zeros(coordinates.shape[1], dtype=np.int64)
    for values in coordinates:
        keys <<= 1
        keys |= np.take(spread, values >> 13) << 33 | np.take(spread, values >> 2 & 2**11 - 1)
    order = np.argsort(keys)

    # A key has no room for the last two bits of each coordinate, so ties are sorted again.
    keys = keys.take(order)
    ties = np.flatnonzero(keys[1:] == keys[:-1])
    ties = np.union1d(ties, ties + 1)
    order[ties] = order[ties][np.lexsort((*coordinates[:, order[ties]], keys[ties]))]
    return order
