"""Tracers snapped to an integer lattice, cut into compact tiles, and dealt out to ranks.

Tracers that coincide are merged into one site.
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


@dataclass(frozen=True)
class Tile:
    """Sites whose cells are computed together, and their bounding box (ends included)."""

    sites: Ints
    low: Ints
    high: Ints

    @classmethod
    def around(cls, coordinates: Coordinates, sites: Ints) -> "Tile":
        points = coordinates.take(sites, axis=1)
        return cls(sites, points.min(axis=1).astype(np.int64), points.max(axis=1).astype(np.int64))


def mean_spacing(count: float) -> float:
    """The mean distance between so many points in the box, in lattice steps."""
    return float(SIDE / np.cbrt(count))


def cut(coordinates: Coordinates, wanted: Ints, pieces: int, ghost_depth: float) -> list[Tile]:
    """At least `pieces` tiles that hold the wanted sites, and few others."""
    whole = Tile.around(coordinates, wanted)
    if len(wanted) == coordinates.shape[1]:
        return _bisect(coordinates, whole, pieces)
    return [
        tile
        for group in _separate(coordinates, whole, ghost_depth)
        for tile in _bisect(coordinates, group, -(-pieces * len(group.sites) // len(wanted)))
    ]


def _bisect(coordinates: Coordinates, tile: Tile, pieces: int) -> list[Tile]:
    """Tiles with equal numbers of sites, by cuts across the longest side."""
    pieces = min(pieces, len(tile.sites))
    if pieces == 1:
        return [tile]
    along = coordinates[np.argmax(tile.high - tile.low)].take(tile.sites)
    count = len(along) * (pieces // 2) // pieces
    edge = np.partition(along, count)[count]
    below = along < edge
    below[np.flatnonzero(along == edge)[: count - np.count_nonzero(below)]] = True
    return [
        *_bisect(coordinates, Tile.around(coordinates, tile.sites[below]), pieces // 2),
        *_bisect(coordinates, Tile.around(coordinates, tile.sites[~below]), pieces - pieces // 2),
    ]


def _separate(coordinates: Coordinates, tile: Tile, ghost_depth: float) -> list[Tile]:
    """Cut wherever that shrinks the padded boxes, as between sub-boxes that share only an edge."""
    if len(tile.sites) == 1:
        return [tile]
    points = coordinates.take(tile.sites, axis=1)

    def growing_volume(ordered: Coordinates) -> Floats:
        sides = np.maximum.accumulate(ordered, axis=1) - np.minimum.accumulate(ordered, axis=1)
        return np.minimum(sides + 2 * ghost_depth, SIDE).prod(axis=0)

    best, parts = 0.9 * growing_volume(np.stack([tile.low, tile.high], axis=1))[-1], None
    for along in points:
        order = np.argsort(along)
        ordered = points.take(order, axis=1)
        volumes = growing_volume(ordered)[:-1] + growing_volume(ordered[:, ::-1])[-2::-1]
        if volumes.min() < best:
            best, parts = volumes.min(), np.split(tile.sites[order], [volumes.argmin() + 1])
    if parts is None:
        return [tile]
    return [
        group
        for part in parts
        for group in _separate(coordinates, Tile.around(coordinates, np.sort(part)), ghost_depth)
    ]


def deal(tile_sizes: Ints, draw_sizes: Ints, ranks: int) -> Ints:
    """The rank of each (tile, draw): runs of equal work, which keep a tile's draws together."""
    work = np.outer(tile_sizes, draw_sizes).astype(float)
    middles = np.cumsum(work).reshape(work.shape) - work / 2
    return np.minimum(middles * ranks / work.sum(), ranks - 1).astype(np.int64)


def count_pieces(cells: int, draw_sizes: Ints, ranks: int, capacity: int, ghosts: float) -> int:
    """The number of tiles with which the slowest rank ends first.

    More tiles share out more evenly but need more ghosts, `ghosts` mean spacings deep. One tile
    takes up to `capacity` cells; several take fewer each, to leave room for the ghosts.
    """

    def duration(pieces: int) -> float:
        owners = deal(np.ones(pieces, dtype=np.int64), draw_sizes, ranks)
        slowest = np.bincount(owners.ravel(), np.tile(draw_sizes, pieces)).max() / pieces
        cut_axes = min(np.log2(pieces), 3)
        return float(slowest * (1 + 2 * ghosts / np.cbrt(cells / pieces)) ** cut_axes)

    fewest = 1 if cells <= capacity else int(np.ceil(cells / (0.6 * capacity)))
    return min(range(fewest, fewest + ranks), key=duration)
