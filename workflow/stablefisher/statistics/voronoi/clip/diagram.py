"""A Voronoi diagram, stored as its vertices.

A vertex is the centre of an empty sphere through four tracers, its corners, and has an edge to one
other vertex opposite each corner. Vertex v (a multiple of 4) owns entries v to v + 3 of `corners`,
`edges` and `spheres`. For any entry e, the corners e, e ^ 1, e ^ 2, e ^ 3 are right-handed.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Floats, Ints
from stablefisher.statistics.voronoi.clip.compiled import Integer, Triple, at, dot, inlined, minus
from stablefisher.statistics.voronoi.clip.exact import encloses_origin
from stablefisher.statistics.voronoi.sites import SIDE

UnsignedIndices = NDArray[np.uint32]

TRACERS, ENTRIES, UNUSED, NEWEST = range(4)
"""What `Diagram.counts` holds: tracers, vertex entries, unused vertices, and the last one made."""

CLIPPED = -1.0
"""The squared radius that marks an unused vertex."""

FLATNESS = 1e6
DOUBT = 1e-7
"""Stored spheres come from `centre` at this flatness, so squared distances are good to DOUBT r²."""

FIRST_VERTEX = 4
"""Vertex 0 stands for the outside, and is never clipped."""

SCAFFOLD = SIDE / 2 + 8 * SIDE * np.array([[1, 1, 1], [1, -1, -1], [-1, -1, 1], [-1, 1, -1]])
"""Four far tracers that enclose the box and its 26 neighbours, and touch no finished cell."""


class Diagram(NamedTuple):
    counts: Ints
    tracers: Floats  # x, y, z of each, in the order of insertion
    rows: Ints  # each tracer's row in the result, or -1 for a ghost
    corners: UnsignedIndices  # tracers; the first of a vertex is its newest
    edges: UnsignedIndices  # the entry at the other end of the edge opposite each corner
    spheres: Floats  # x, y, z, r²
    unused: UnsignedIndices  # a stack of clipped vertices


def allocate(tracers: int, vertices: int) -> Diagram:
    """A diagram of the scaffold alone, with room for so many more tracers and vertices."""
    diagram = Diagram(
        counts=np.array([len(SCAFFOLD), 8, 0, FIRST_VERTEX]),
        tracers=np.empty(3 * (tracers + 4)),
        rows=np.empty(tracers + 4, dtype=np.int64),
        corners=np.empty(4 * (vertices + 2), dtype=np.uint32),
        edges=np.empty(4 * (vertices + 2), dtype=np.uint32),
        spheres=np.empty(4 * (vertices + 2)),
        unused=np.empty(vertices + 2, dtype=np.uint32),
    )
    diagram.tracers[:12] = SCAFFOLD.ravel()
    diagram.rows[:4] = -1
    diagram.corners[:8] = 1, 0, 2, 3, 0, 1, 2, 3
    diagram.edges[:8] = 5, 4, 6, 7, 1, 0, 2, 3
    diagram.spheres[:8] = 0, 0, 0, 0, *SCAFFOLD.mean(axis=0), 3 * (8 * SIDE) ** 2
    return diagram


def copy(source: Diagram, target: Diagram) -> Diagram:
    """Overwrite the target with the source, or a new diagram if the target is too small."""
    tracers, entries, unused, _ = source.counts
    if len(target.rows) < len(source.rows) or len(target.unused) < len(source.unused):
        target = Diagram(*map(np.empty_like, source))
    lengths = 4, 3 * tracers, tracers, entries, entries, entries, unused
    for old, new, length in zip(source, target, lengths, strict=True):
        np.asarray(new)[:length] = np.asarray(old)[:length]
    return target


@inlined
def position(diagram: Diagram, entry: Integer) -> Triple:
    """Where the corner of this entry is."""
    start = 3 * np.int64(diagram.corners[at(entry)])
    return diagram.tracers[start], diagram.tracers[start + 1], diagram.tracers[start + 2]


@inlined
def sphere(diagram: Diagram, vertex: Integer) -> tuple[Triple, float]:
    spheres = diagram.spheres
    middle = spheres[at(vertex)], spheres[at(vertex + 1)], spheres[at(vertex + 2)]
    return middle, spheres[at(vertex + 3)]


@inlined
def corners_from(diagram: Diagram, vertex: Integer, origin: Triple) -> tuple[Triple, ...]:
    return (
        minus(position(diagram, vertex), origin),
        minus(position(diagram, vertex + 1), origin),
        minus(position(diagram, vertex + 2), origin),
        minus(position(diagram, vertex + 3), origin),
    )


@inlined
def clips(diagram: Diagram, point: Triple, vertex: Integer) -> bool:
    """Whether the point is strictly nearer to the vertex than its corners are. Exact."""
    middle, squared_radius = sphere(diagram, vertex)
    offset = minus(point, middle)
    excess = dot(offset, offset) - squared_radius
    if abs(excess) < DOUBT * squared_radius:
        a, b, c, d = corners_from(diagram, vertex, point)
        return encloses_origin(a, b, c, d)
    return excess < 0
