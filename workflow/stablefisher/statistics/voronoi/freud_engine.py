"""Cell volumes from freud, one tile and one draw at a time.

A tile's ghosts are proven sufficient before freud runs.
Every neighbour of a cell lies on an empty ball that touches the cell's tracer. So the ghosts are a
uniform layer, plus the rim of each empty ball that touches the tile and is too large for the layer.
Checking freud's cells afterwards would cost more than computing them: it hands vertices to Python
one number at a time.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING

import freud
import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.statistics.voronoi.tiles import SIDE, Coordinates, Tile, mean_spacing

if TYPE_CHECKING:
    from scipy.spatial import KDTree

    from stablefisher.statistics.voronoi.clip.engine import ClipEngine

# freud's tolerances are absolute. It exits the process if two points are within 1e-5, blurs cells
# not much larger than that, and gets lattices wrong once cells are thousands of units across.
_MEAN_SPACING = 512
_SMALLEST_STEP = 2.0**-12
# Below this share of the mean volume, a cell from freud can be wrong by more than 1e-9.
_SMALLEST_CELL = 1e-6
# freud sorts points into equal blocks of about this many, and tries every pair in a block.
_BLOCK = 5
# With this many others in the average point's block, freud is about four times slower than usual.
_MOST_CROWDED = 500
# A cell on the rim of a void is tried against all the points across it. No void among haloes is so
# large that it would hold this many at the mean density.
_LARGEST_VOID = 200
_OCTANTS = np.array(list(product((-1, 1), repeat=3)))
# A void is located well enough once the uncertainty of its centre is this share of its radius.
_VOID_PRECISION = 0.25


class FreudEngine:
    capacity = 550_000  # the most sites, ghosts included, to tessellate at once
    # The depth of a tile's first layer of ghosts, in mean spacings.
    ghosts = 3.3  # a thinner layer costs more in the search for voids than it saves

    def __init__(self, coordinates: Coordinates) -> None:
        self._coordinates = coordinates

    def volumes(self, tile: Tile, present: list[Bools]) -> Iterator[Floats]:
        """For each draw, the volumes of the tile's sites in lattice units; 0 for absent ones."""
        for draw in present:
            if _would_stall(self._coordinates, draw):
                yield from self._exact.volumes(tile, [draw])
                continue
            spacing = mean_spacing(draw.sum())
            sites, sides = with_ghosts(self._coordinates, draw, tile, self.ghosts * spacing)
            shifted = self._coordinates[:, sites].T - (tile.low + tile.high) // 2
            cells = _tessellate((shifted + SIDE // 2) % SIDE - SIDE // 2, sides, spacing)

            inside = draw[tile.sites]
            volumes = np.zeros(len(tile.sites))
            volumes[inside] = cells[np.searchsorted(sites, tile.sites[inside])]
            fills_box = abs(cells.sum() / sides.prod(dtype=float) - 1) < 1e-13
            if fills_box and volumes[inside].min() > _SMALLEST_CELL * spacing**3:
                yield volumes
            else:
                yield from self._exact.volumes(tile, [draw])

    @cached_property
    def _exact(self) -> "ClipEngine":
        """For the rare tile that is beyond freud's tolerances, or that would stall it."""
        from stablefisher.statistics.voronoi.clip.engine import ClipEngine

        return ClipEngine(self._coordinates)


def _would_stall(coordinates: Coordinates, draw: Bools) -> bool:
    """Whether a draw has a clump or a void in which freud's time would grow as the square."""
    points = coordinates.compress(draw, axis=1)

    def counts(mean: int) -> Ints:
        side = max(int(np.cbrt(points.shape[1] / mean)), 1)
        width = math.ceil(SIDE / side)
        cells = np.ravel_multi_index(tuple(points // width), (side,) * 3)
        return np.bincount(cells, minlength=side**3)

    crowding = np.square(counts(_BLOCK)).sum() / points.shape[1]
    return bool(crowding > _MOST_CROWDED or not counts(_LARGEST_VOID).all())


def _tessellate(points: Coordinates, sides: Ints, spacing: float) -> Floats:
    """Volumes of distinct lattice points in a periodic box centred on the origin."""
    step = max(2.0 ** np.floor(np.log2(_MEAN_SPACING / spacing)), _SMALLEST_STEP)
    # Clumps cost freud a quarter more in spatial order, since each neighbour then cuts the cell.
    order = np.random.default_rng(0).permutation(len(points))
    with freud.parallel.NumThreads(1):
        box = freud.Box(*sides * step)
        voronoi = freud.locality.Voronoi().compute((box, points.take(order, axis=0) * step))
    volumes = np.empty(len(points))
    volumes[order] = voronoi.volumes / step**3
    return volumes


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
    if (tile.high - tile.low + 2 * layer >= SIDE).all():
        return np.flatnonzero(present), np.full(3, SIDE)
    from scipy.spatial import KDTree  # small jobs need no ghosts, and can do without it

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


def _voids(tree: "KDTree", core: _Core, layer: float) -> tuple[Floats, Floats]:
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
