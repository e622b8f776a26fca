"""A tile's cells in all its draws, which share the search and the tracers they have in common."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.statistics.voronoi.clip import search
from stablefisher.statistics.voronoi.clip.diagram import (
    TRACERS,
    Diagram,
    allocate,
    cell_volumes,
    copy,
    insert,
)
from stablefisher.statistics.voronoi.clip.exact import Triple
from stablefisher.statistics.voronoi.tiles import Coordinates, Tile, mean_spacing


@dataclass(frozen=True)
class _PaddedTile:
    """A tile's sites and its first layer of ghosts: all images from `low` to `high`."""

    low: Triple
    high: Triple
    points: Floats
    rows: Ints  # in the tile, or -1 for a ghost
    cells: int


class ClipEngine:
    capacity = 300_000
    ghosts = 1.6

    def __init__(self, coordinates: Coordinates) -> None:
        self._tree = search.build_tree(coordinates)
        # Kept from tile to tile, because fresh memory is slow to touch.
        self._spares: list[Diagram] = []

    def volumes(self, tile: Tile, present: list[Bools]) -> Iterator[Floats]:
        layer = self.ghosts * mean_spacing(np.median([np.count_nonzero(draw) for draw in present]))
        low, high = tuple(tile.low - layer), tuple(tile.high + layer)
        images = search.images_within(self._tree, low, high, expected=3 * len(tile.sites))
        sites, points = search.locate(self._tree, images)
        rows = np.full(len(images), -1)
        own = search.HOME * self._tree.coordinates.shape[1] + tile.sites
        rows[np.searchsorted(images, own)] = np.arange(len(own))
        padded = _PaddedTile(low, high, points, rows, len(own))

        room = len(points) * 5 // 4
        diagram = self._copy(allocate(room, 10 * room))
        draws = [(draw, draw.take(sites)) for draw in present]
        yield from self._branch(diagram, padded, np.zeros(len(points), dtype=bool), draws)

    def _branch(
        self, diagram: Diagram, tile: _PaddedTile, done: Bools, draws: list[tuple[Bools, Bools]]
    ) -> Iterator[Floats]:
        """Insert what these draws have in common, then let each half of them go on from there."""
        common = np.logical_and.reduce([in_tile for _, in_tile in draws])
        new = np.flatnonzero(common & ~done)
        diagram = insert(diagram, tile.points.take(new, axis=0), tile.rows.take(new))
        if len(draws) == 1:
            diagram = self._complete(diagram, tile, draws[0][0])
            yield cell_volumes(diagram, tile.cells)
            self._spares.append(diagram)
        else:
            half = len(draws) // 2
            yield from self._branch(self._copy(diagram), tile, common, draws[:half])
            yield from self._branch(diagram, tile, common, draws[half:])

    def _complete(self, diagram: Diagram, tile: _PaddedTile, present: Bools) -> Diagram:
        """Add ghosts from beyond the layer until no site of the box could clip a wanted cell."""
        since = 0
        while True:
            images = search.intruders(diagram, self._tree, present, tile.low, tile.high, since)
            if not len(images):
                return diagram
            since = int(diagram.counts[TRACERS])
            _, points = search.locate(self._tree, images)
            diagram = insert(diagram, points, np.full(len(images), -1))

    def _copy(self, diagram: Diagram) -> Diagram:
        return copy(diagram, self._spares.pop() if self._spares else allocate(0, 0))
