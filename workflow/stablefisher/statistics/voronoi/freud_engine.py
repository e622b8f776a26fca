"""Cell volumes from freud, one tile and one draw at a time."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import freud
import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.statistics.voronoi.sites import SIDE, Coordinates
from stablefisher.statistics.voronoi.tiles import Tile, mean_spacing

if TYPE_CHECKING:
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


class FreudEngine:
    capacity = 550_000
    ghosts = 3.3  # a thinner layer costs more in the search for voids than it saves

    def __init__(self, coordinates: Coordinates) -> None:
        self._coordinates = coordinates

    def volumes(self, tile: Tile, present: list[Bools]) -> Iterator[Floats]:
        for draw in present:
            if _would_stall(self._coordinates, draw):
                yield from self._exact.volumes(tile, [draw])
                continue
            spacing = mean_spacing(draw.sum())
            sites, sides = self._with_ghosts(tile, draw, self.ghosts * spacing)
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

    def _with_ghosts(self, tile: Tile, draw: Bools, layer: float) -> tuple[Ints, Ints]:
        if (tile.high - tile.low + 2 * layer >= SIDE).all():
            return np.flatnonzero(draw), np.full(3, SIDE)
        from stablefisher.statistics.voronoi.ghosts import (
            with_ghosts,  # small jobs can do without scipy
        )

        return with_ghosts(self._coordinates, draw, tile, layer)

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
