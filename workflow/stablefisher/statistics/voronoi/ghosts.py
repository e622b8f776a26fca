"""A tile's ghosts, proven sufficient before freud runs.

Every neighbour of a cell lies on an empty ball that touches the cell's tracer. So the ghosts are a
uniform layer, plus the rim of each empty ball that touches the tile and is too large for the layer.
Checking freud's cells afterwards would cost more than computing them: it hands vertices to Python
one number at a time.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.statistics.voronoi.sites import SIDE, Coordinates
from stablefisher.statistics.voronoi.tiles import Tile

_OCTANTS = np.array(list(product((-1, 1), repeat=3)))
# A void is located well enough once the uncertainty of its centre is this share of its radius.
_VOID_PRECISION = 0.25


@dataclass(frozen=True)
class _Core:
    """A tile's box in the periodic volume. It has no ends along an axis that it spans."""

    middle: Floats
    half: Floats

    def offsets(self, values: Floats | Coordinates, axis: int) -> Floats:
        offsets = np.abs(values - self.middle[axis])
        return np.minimum(offsets, SIDE - offsets)

    def depth(self, points: Floats) -> Floats:
        """How far outside each of (n, 3) points lies; negative inside."""
        beyond = np.array([self.offsets(points[:, k], k) - self.half[k] for k in range(3)])
        return np.linalg.norm(np.maximum(beyond, 0), axis=0) + np.minimum(beyond.max(axis=0), 0)

    def near(self, coordinates: Coordinates, sites: Ints, margin: float) -> Ints:
        for axis in range(3):
            offsets = self.offsets(coordinates[axis].take(sites), axis)
            sites = sites[offsets <= self.half[axis] + margin]
        return sites


def with_ghosts(
    coordinates: Coordinates, present: Bools, tile: Tile, layer: float
) -> tuple[Ints, Ints]:
    """The present sites that decide the tile's cells, and the sides of a box to put them in.

    Centred on the tile and taken as periodic, that box leaves the tile's cells unchanged.
    """
    half = (tile.high - tile.low) / 2
    core = _Core((tile.low + tile.high) / 2, np.where(half + layer < SIDE / 2, half, np.inf))
    everyone = np.flatnonzero(present)
    margin = 3 * layer
    while True:
        sites = core.near(coordinates, everyone, margin)
        points = coordinates[:, sites].T.astype(float)
        tree = KDTree(points, boxsize=SIDE, balanced_tree=False, compact_nodes=False)
        centres, radii = _voids(tree, core, layer)
        reach = [(core.offsets(centres[:, k], k) + radii).max(initial=0) for k in range(3)]
        if len(sites) == len(everyone) or (reach <= core.half + margin).all():
            break
        margin *= 2

    needed = core.depth(points) <= layer
    for start in range(0, len(radii), 1000):  # a few at a time: a rim may hold a whole cluster
        batch = slice(start, start + 1000)
        for rim in tree.query_ball_point(centres[batch], radii[batch], return_sorted=False):
            needed[rim] = True
    sides = 2 * np.minimum(np.ceil(np.maximum(reach, core.half + layer)) + 2, SIDE / 2)
    return sites[needed], sides.astype(np.int64)


def _voids(tree: KDTree, core: _Core, layer: float) -> tuple[Floats, Floats]:
    """Balls that between them contain every empty ball that touches the core and leaves the layer.

    The box is halved again and again into cubes that might hold such a ball's centre. The distance
    to the nearest site and the depth both change by at most `slack` within a cube.
    """
    centres, radii = [], []
    probes, half_side = np.full((1, 3), SIDE / 2), SIDE / 2
    while len(probes):
        half_side /= 2
        slack = np.sqrt(3) * half_side
        probes = (probes[:, None] + half_side * _OCTANTS).reshape(-1, 3)
        depth = core.depth(probes)
        needed_radius = np.maximum(np.abs(depth - layer / 2) - slack, 0) + layer / 2
        empty_radius = tree.query(probes)[0]
        possible = empty_radius + slack >= needed_radius
        located = possible & (slack <= _VOID_PRECISION * empty_radius)
        centres.append(probes[located])
        radii.append(empty_radius[located] + 2 * slack)
        probes = probes[possible & ~located]
    return np.concatenate(centres), np.concatenate(radii)
