"""The volumes of a diagram's cells."""

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.statistics.voronoi.clip.compiled import (
    Triple,
    at,
    cross,
    dot,
    inlined,
    kernel,
    minus,
)
from stablefisher.statistics.voronoi.clip.diagram import (
    CLIPPED,
    ENTRIES,
    FIRST_VERTEX,
    TRACERS,
    Diagram,
    corners_from,
    position,
)
from stablefisher.statistics.voronoi.clip.exact import centre, exact_centre

_FLATNESS = 300.0
# A vertex's share of a cell is of the order of r³, and carries rounding errors in proportion. They
# pass 1e-10 of the volume only in a cell that is this much smaller than the sum of those r³.
_THINNESS = 1e4


def cell_volumes(diagram: Diagram, count: int) -> Floats:
    """The volumes of the tracers that have rows, (count,); 0 in the other rows."""
    rows = diagram.rows[: diagram.counts[TRACERS]]
    sums = np.zeros((len(rows), 2))
    volumes = np.zeros(count)
    thin = np.zeros(len(rows), dtype=bool)
    _add_shares(diagram, sums, volumes, thin)
    if thin.any():
        volumes[rows[thin]] = _from_faces(diagram, thin)[thin]
    return volumes


@kernel
def _add_shares(diagram: Diagram, sums: Floats, volumes: Floats, thin: Floats) -> None:
    """Add each vertex's signed share, and r³, to its four cells."""
    corners, rows = diagram.corners, diagram.rows
    for vertex in range(FIRST_VERTEX, diagram.counts[ENTRIES], 4):
        owners = (
            corners[at(vertex)],
            corners[at(vertex + 1)],
            corners[at(vertex + 2)],
            corners[at(vertex + 3)],
        )
        ghosts_only = rows[owners[0]] & rows[owners[1]] & rows[owners[2]] & rows[owners[3]] < 0
        if ghosts_only or diagram.spheres[at(vertex + 3)] == CLIPPED:
            continue
        _, a, b, c = corners_from(diagram, vertex, position(diagram, vertex))
        middle = centre(a, b, c, _FLATNESS)
        oa1, ob1, ab1 = _edge_shares(a, b, middle)
        ob2, oc2, bc2 = _edge_shares(b, c, middle)
        oc3, oa3, ca3 = _edge_shares(c, a, middle)
        ca4, ab4, bc4 = _edge_shares(minus(c, a), minus(b, a), minus(middle, a))
        oa, ob, oc, ab, bc, ca = oa1 + oa3, ob1 + ob2, oc2 + oc3, ab1 + ab4, bc2 + bc4, ca3 + ca4
        shares = oa + ob + oc, oa + ab + ca, ob + ab + bc, oc + bc + ca
        cube = dot(middle, middle) * np.sqrt(dot(middle, middle))
        for corner in range(4):
            sums[owners[corner], 0] += shares[corner]
            sums[owners[corner], 1] += cube
    for tracer in range(len(sums)):
        if rows[tracer] >= 0:
            volumes[rows[tracer]] = sums[tracer, 0] / 24
            thin[tracer] = sums[tracer, 1] > _THINNESS * sums[tracer, 0] / 24


@inlined
def _edge_shares(a: Triple, b: Triple, middle: Triple) -> Triple:
    """For the sides oa, ob and ab of a triangle, 24 times the volume that each gives to either end.

    That is the tetrahedron of the end, the side's midpoint, the triangle's circumcentre and the
    vertex: length² × cot(opposite angle) × the vertex's height over the triangle.
    """
    normal = cross(a, b)
    height = dot(middle, normal) / dot(normal, normal)
    aa, bb, ab = dot(a, a), dot(b, b), dot(a, b)
    return aa * (bb - ab) * height, bb * (aa - ab) * height, (aa + bb - 2 * ab) * ab * height


def _from_faces(diagram: Diagram, chosen: Floats) -> Floats:
    """The chosen tracers' volumes as sums of pyramids on faces, in which nothing cancels."""
    end = diagram.counts[ENTRIES]
    corners = diagram.corners[:end].astype(np.int64)
    live = np.repeat(diagram.spheres[3:end:4] != CLIPPED, 4)
    entries = np.flatnonzero(chosen[corners] & live)
    vertices = np.empty((len(entries), 3))
    _exact_vertices(diagram, entries, vertices)

    # Each vertex lies on three faces of its cell, and has a successor round each of them.
    here = np.repeat(np.arange(len(entries)), 3)
    cells = corners[entries[here]]
    neighbours = corners[entries[:, None] ^ [1, 2, 3]].ravel()
    successors = diagram.edges[entries[:, None] ^ [2, 3, 1]].ravel().astype(np.int64) & ~3
    own_corner = (corners[successors[:, None] + np.arange(4)] == cells[:, None]).argmax(axis=1)
    there = np.searchsorted(entries, successors + own_corner)
    _, first, face = np.unique(cells << 32 | neighbours, return_index=True, return_inverse=True)
    hub = vertices[here[first][face]]

    tracers = diagram.tracers.reshape(-1, 3)
    areas = np.cross(vertices[here] - hub, vertices[there] - hub) / 2
    pyramids = np.abs(np.vecdot(areas, tracers[neighbours] - tracers[cells])) / 6
    return np.bincount(cells, pyramids, minlength=len(chosen)).astype(np.float64)


@kernel
def _exact_vertices(diagram: Diagram, entries: Ints, vertices: Floats) -> None:
    """The vertex of each entry, relative to its corner."""
    for k, entry in enumerate(entries):
        origin = position(diagram, entry)
        vertices[k, 0], vertices[k, 1], vertices[k, 2] = exact_centre(
            minus(position(diagram, entry ^ 1), origin),
            minus(position(diagram, entry ^ 2), origin),
            minus(position(diagram, entry ^ 3), origin),
        )
