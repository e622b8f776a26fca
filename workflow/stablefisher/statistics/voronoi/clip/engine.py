"""A tile's cells in all its draws, which share the tracers that they have in common, and the search
for its ghosts among the periodic images of all sites.

An image is one number: its box (0 to 26) times the number of sites, plus its site.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.statistics.voronoi.clip.diagram import (
    DOUBT,
    ENTRIES,
    FIRST_VERTEX,
    TRACERS,
    Diagram,
    allocate,
    cell_volumes,
    clips,
    copy,
    insert,
    position,
    sphere,
)
from stablefisher.statistics.voronoi.clip.exact import (
    Integer,
    Triple,
    at,
    dot,
    helper,
    inlined,
    kernel,
    minus,
)
from stablefisher.statistics.voronoi.tiles import SIDE, Coordinates, Tile, mean_spacing

_SHIFTS = SIDE * np.array(list(product((-1.0, 0.0, 1.0), repeat=3)))
HOME = 13
"""The box that isn't shifted."""

_LEAF = 16


@dataclass(frozen=True)
class _PaddedTile:
    """A tile's sites and its first layer of ghosts: all images from `low` to `high`."""

    low: Triple
    high: Triple
    points: Floats
    rows: Ints  # in the tile, or -1 for a ghost
    cells: int


class ClipEngine:
    """The faster engine, with the attributes and the method of `FreudEngine`."""

    capacity = 300_000
    ghosts = 1.6

    def __init__(self, coordinates: Coordinates) -> None:
        self._tree = build_tree(coordinates)

    def volumes(self, tile: Tile, present: list[Bools]) -> Iterator[Floats]:
        layer = self.ghosts * mean_spacing(np.median([np.count_nonzero(draw) for draw in present]))
        low, high = tuple(tile.low - layer), tuple(tile.high + layer)
        images = images_within(self._tree, low, high, expected=3 * len(tile.sites))
        sites, points = locate(self._tree, images)
        rows = np.full(len(images), -1)
        own = HOME * self._tree.coordinates.shape[1] + tile.sites
        rows[np.searchsorted(images, own)] = np.arange(len(own))
        padded = _PaddedTile(low, high, points, rows, len(own))

        room = len(points) * 5 // 4
        diagram = allocate(room, 10 * room)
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
        else:
            half = len(draws) // 2
            yield from self._branch(copy(diagram), tile, common, draws[:half])
            yield from self._branch(diagram, tile, common, draws[half:])

    def _complete(self, diagram: Diagram, tile: _PaddedTile, present: Bools) -> Diagram:
        """Add ghosts from beyond the layer until no site of the box could clip a wanted cell."""
        since = 0
        while True:
            found = np.empty(diagram.counts[ENTRIES] // 4, dtype=np.int64)
            count = _list_intruders(diagram, self._tree, present, tile.low, tile.high, since, found)
            images = np.unique(found[:count])
            if not len(images):
                return diagram
            since = int(diagram.counts[TRACERS])
            _, points = locate(self._tree, images)
            diagram = insert(diagram, points, np.full(len(images), -1))


class Tree(NamedTuple):
    """Bounding boxes of runs of sites. Node k has children 2k and 2k + 1; the root is 1."""

    coordinates: Coordinates
    bounds: Floats  # (nodes, 6): low, then high; the second half are leaves


def build_tree(coordinates: Coordinates) -> Tree:
    starts = np.arange(0, coordinates.shape[1], _LEAF)
    width = 1 << (len(starts) - 1).bit_length()
    bounds = np.empty((2 * width, 6))
    bounds[:, :3], bounds[:, 3:] = np.inf, -np.inf
    for half, extreme in ((bounds[:, :3], np.minimum), (bounds[:, 3:], np.maximum)):
        half[width : width + len(starts)] = extreme.reduceat(coordinates, starts, axis=1).T
        for level in reversed(range(width.bit_length() - 1)):
            children = half[2 << level : 4 << level]
            half[1 << level : 2 << level] = extreme(children[::2], children[1::2])
    return Tree(coordinates, bounds)


def locate(tree: Tree, images: Ints) -> tuple[Ints, Floats]:
    """The images' sites, and their (n, 3) positions."""
    boxes = images // tree.coordinates.shape[1]
    sites = images - boxes * tree.coordinates.shape[1]
    return sites, _SHIFTS.take(boxes, axis=0) + tree.coordinates.take(sites, axis=1).T


def images_within(tree: Tree, low: Triple, high: Triple, expected: int) -> Ints:
    """All images in a box, ends included, in ascending order."""
    images = np.empty(expected, dtype=np.int64)
    count = _list_images(tree, low, high, images)
    return images[:count] if count <= expected else images_within(tree, low, high, count)


@inlined
def _shift(box: int) -> Triple:
    return _SHIFTS[box, 0], _SHIFTS[box, 1], _SHIFTS[box, 2]


@inlined
def _site(tree: Tree, site: int) -> Triple:
    xyz = tree.coordinates
    return float(xyz[0, at(site)]), float(xyz[1, at(site)]), float(xyz[2, at(site)])


@inlined
def _bounds(tree: Tree, node: Integer) -> tuple[Triple, Triple]:
    bounds, k = tree.bounds, at(node)
    return (bounds[k, 0], bounds[k, 1], bounds[k, 2]), (bounds[k, 3], bounds[k, 4], bounds[k, 5])


@inlined
def _sites_of(tree: Tree, leaf: Integer) -> tuple[int, int]:
    start = (int(leaf) - len(tree.bounds) // 2) * _LEAF
    return start, min(start + _LEAF, tree.coordinates.shape[1])


@inlined
def _below(a: Triple, b: Triple) -> bool:
    return (a[0] <= b[0]) & (a[1] <= b[1]) & (a[2] <= b[2])


@inlined
def _squared_gap(point: Triple, low: Triple, high: Triple) -> float:
    under, over = minus(low, point), minus(point, high)
    gap = max(under[0], over[0], 0.0), max(under[1], over[1], 0.0), max(under[2], over[2], 0.0)
    return dot(gap, gap)


@inlined
def _skip(node: Integer) -> Integer:
    """The node after this one's descendants, depth first; 0 after the last."""
    node += 1
    while node & 1 == 0:
        node >>= 1
    return node if node > 1 else 0


@kernel
def _list_images(tree: Tree, low: Triple, high: Triple, images: Ints) -> int:
    count = 0
    for box in range(len(_SHIFTS)):
        start, end = minus(low, _shift(box)), minus(high, _shift(box))
        node: Integer = np.int64(1)
        while node:
            node_low, node_high = _bounds(tree, node)
            if _below(node_low, end) & _below(start, node_high):
                if 2 * node < len(tree.bounds):
                    node *= 2
                    continue
                first, last = _sites_of(tree, node)
                for site in range(first, last):
                    if count < len(images):
                        images[count] = box * tree.coordinates.shape[1] + site
                    count += _below(start, _site(tree, site)) & _below(_site(tree, site), end)
            node = _skip(node)
    return count


@kernel
def _list_intruders(
    diagram: Diagram,
    tree: Tree,
    present: Bools,
    low: Triple,
    high: Triple,
    since: int,
    images: Ints,
) -> int:
    """List and count the images that would clip a wanted cell. Without any, those cells are final.

    The diagram holds all present images from `low` to `high`. Only the vertices made by tracer
    `since` or a later one are examined.
    """
    count = 0
    for vertex in range(FIRST_VERTEX, diagram.counts[ENTRIES], 4):
        if diagram.corners[at(vertex)] < since:
            continue
        middle, squared_radius = sphere(diagram, vertex)
        under, over = minus(middle, low), minus(high, middle)
        room = max(min(under[0], under[1], under[2], over[0], over[1], over[2]), 0.0)
        if room * room >= squared_radius * (1 + DOUBT):
            continue
        for entry in range(vertex, vertex + 4):
            if diagram.rows[diagram.corners[at(entry)]] >= 0:
                images[count] = _nearest_intruder(diagram, tree, present, low, high, entry)
                count += images[count] >= 0
                break
    return count


@helper
def _nearest_intruder(
    diagram: Diagram, tree: Tree, present: Bools, low: Triple, high: Triple, entry: int
) -> int:
    """Of the images that clip this entry's vertex, the nearest to its corner; or -1."""
    vertex = entry & ~3
    best, best_distance = -1, np.inf
    for box in range(len(_SHIFTS)):
        shift = _shift(box)
        middle, squared_radius = sphere(diagram, vertex)
        middle, corner = minus(middle, shift), minus(position(diagram, entry), shift)
        known_low, known_high = minus(low, shift), minus(high, shift)
        node: Integer = np.int64(1)
        while node:
            node_low, node_high = _bounds(tree, node)
            if (
                _squared_gap(middle, node_low, node_high) < squared_radius * (1 + DOUBT)
                and _squared_gap(corner, node_low, node_high) < best_distance
                and not _below(known_low, node_low) & _below(node_high, known_high)
            ):
                if 2 * node < len(tree.bounds):
                    node *= 2
                    continue
                first, last = _sites_of(tree, node)
                for site in range(first, last):
                    point = _site(tree, site)
                    offset = minus(point, corner)
                    image = point[0] + shift[0], point[1] + shift[1], point[2] + shift[2]
                    if (
                        clips(diagram, image, vertex)
                        and present[site]
                        and dot(offset, offset) < best_distance
                    ):
                        best = box * tree.coordinates.shape[1] + site
                        best_distance = dot(offset, offset)
            node = _skip(node)
    return best
