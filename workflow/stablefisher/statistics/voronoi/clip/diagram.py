"""A Voronoi diagram, stored as its vertices: adding tracers to it, and its cells' volumes.

A vertex is the centre of an empty sphere through four tracers, its corners, and has an edge to one
other vertex opposite each corner. Vertex v (a multiple of 4) owns entries v to v + 3 of `corners`,
`edges` and `spheres`. For any entry e, the corners e, e ^ 1, e ^ 2, e ^ 3 are right-handed.

Tracers are added as by Bowyer (1981) and Watson (1981).
A new tracer clips off every vertex that is nearer to it than to the vertex's corners. Each edge
that is cut gets a new vertex, and these are joined up into the new cell. Four cells meet at a
vertex, so this does a quarter of the work of clipping one cell at a time.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Floats, Ints
from stablefisher.statistics.voronoi.clip.exact import (
    Integer,
    Triple,
    at,
    centre,
    cross,
    dot,
    encloses_origin,
    exact_centre,
    inlined,
    kernel,
    minus,
    orientation,
)
from stablefisher.statistics.voronoi.tiles import SIDE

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

# A new cell with up to this many faces is joined up through a table of all pairs of faces.
_FEW_FACES = 64

_FLATNESS_FOR_VOLUMES = 300.0
# A vertex's share of a cell is of the order of r³, and carries rounding errors in proportion. They
# pass 1e-10 of the volume only in a cell that is this much smaller than the sum of those r³.
_THINNESS = 1e4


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


def copy(source: Diagram, tracers: int = 0, vertices: int = 0) -> Diagram:
    """A copy with as much room as the source, or more if so many tracers or vertices need it."""
    target = allocate(max(tracers, len(source.rows)), max(vertices, len(source.unused)))
    _, entries, unused, _ = source.counts
    lengths = 4, len(source.tracers), len(source.rows), entries, entries, entries, unused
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


class _Scratch(NamedTuple):
    """Room for one new cell. It has fewer faces than there are tracers, and 2F - 4 vertices."""

    cut_edges: UnsignedIndices
    faces: UnsignedIndices  # the face numbers of each new vertex's three old corners
    face_of_tracer: Ints  # counted on from cell to cell, so that it never needs clearing
    table: UnsignedIndices
    chain: UnsignedIndices


def insert(diagram: Diagram, points: Floats, rows: Ints) -> Diagram:
    """Add (n, 3) new lattice points, best in a spatial order. The diagram may move."""
    start = diagram.counts[TRACERS]
    end = start + len(points)
    if end > len(diagram.rows):
        diagram = copy(diagram, tracers=2 * end, vertices=20 * end)
    order = _coarse_to_fine(len(points), start)
    diagram.tracers[3 * start : 3 * end] = points.take(order, axis=0).ravel()
    diagram.rows[start:end] = rows.take(order)
    while True:
        scratch = _Scratch(
            cut_edges=np.empty(2 * end, dtype=np.uint32),
            faces=np.empty(6 * end, dtype=np.uint32),
            face_of_tracer=np.zeros(end, dtype=np.int64),
            table=np.empty(max(_FEW_FACES**2, end), dtype=np.uint32),
            chain=np.empty(6 * end, dtype=np.uint32),
        )
        _insert_until(diagram, scratch, end)
        if diagram.counts[TRACERS] == end:
            return diagram
        diagram = copy(diagram, vertices=2 * len(diagram.unused))


def _coarse_to_fine(count: int, already: int) -> Ints:
    """An order that sweeps space in ever denser rounds, so that each tracer clips few vertices."""
    order = np.arange(count)
    if count <= 4 * already:
        return order
    return np.concatenate([8 * _coarse_to_fine(-(-count // 8), already), order[order & 7 > 0]])


@kernel
def _insert_until(diagram: Diagram, scratch: _Scratch, end: int) -> None:
    """Insert the waiting tracers, but stop early if the largest possible cell might not fit."""
    counts, tracers = diagram.counts, diagram.tracers
    first_face = np.int64(1)
    for tracer in range(counts[TRACERS], end):
        if counts[ENTRIES] + 8 * tracer > len(diagram.corners):
            return
        point = tracers[3 * tracer], tracers[3 * tracer + 1], tracers[3 * tracer + 2]
        cuts = _clip(diagram, scratch, point, _walk(diagram, point, counts[NEWEST]))
        while counts[UNUSED] < cuts:
            diagram.unused[counts[UNUSED]] = counts[ENTRIES]
            counts[UNUSED] += 1
            counts[ENTRIES] += 4
        counts[UNUSED] -= cuts
        new = diagram.unused[counts[UNUSED] : counts[UNUSED] + cuts]
        faces = _make_vertices(diagram, scratch, new, tracer, point, first_face)
        if faces <= _FEW_FACES:
            _join_few(diagram, scratch, new)
        else:
            _join_many(diagram, scratch, new, faces)
        first_face += faces
        counts[NEWEST] = new[cuts - 1]
        counts[TRACERS] += 1


@inlined
def _walk(diagram: Diagram, point: Triple, vertex: Integer) -> Integer:
    """Follow edges towards the point, as far as the first vertex that it clips."""
    while not clips(diagram, point, vertex):
        a, b, c, d = corners_from(diagram, vertex, point)
        ab, cd = cross(a, b), cross(c, d)
        # Negative where the point lies beyond the plane of the three other corners.
        sides = dot(b, cd), -dot(a, cd), dot(d, ab), -dot(c, ab)
        if (
            min(sides) > 0
            or min(sides) ** 2 < 1e-28 * (dot(a, a) + dot(b, b) + dot(c, c) + dot(d, d)) ** 3
        ):
            sides = (
                orientation(b, c, d),
                orientation(a, d, c),
                orientation(d, a, b),
                orientation(c, b, a),
            )
        first, second = np.int64(sides[1] < sides[0]), 2 + np.int64(sides[3] < sides[2])
        corner = second if min(sides[2], sides[3]) < min(sides[0], sides[1]) else first
        vertex = np.int64(diagram.edges[at(vertex + corner)]) & ~3
    return vertex


@inlined
def _clip(diagram: Diagram, scratch: _Scratch, point: Triple, first: Integer) -> Integer:
    """Remove all that the point clips, from the first vertex outwards, and count the cut edges.

    Whether a vertex goes is as good as random, so the loop writes always and advances
    conditionally: a branch here would be mispredicted.
    """
    unused, spheres = diagram.unused, diagram.spheres
    done = diagram.counts[UNUSED]
    unused[done] = first
    spheres[first + 3] = CLIPPED
    found, cuts = done + 1, np.int64(0)
    while done < found:
        vertex = np.int64(unused[at(done)])
        done += 1
        for corner in range(4):
            entry = np.int64(diagram.edges[vertex + corner])
            other = entry & ~3
            goes = clips(diagram, point, other)
            squared_radius = spheres[other + 3]
            spheres[other + 3] = min(squared_radius, _UNLESS_KEPT[np.int64(goes)])
            unused[at(found)] = other
            found += goes
            scratch.cut_edges[at(cuts)] = entry
            cuts += np.int64(squared_radius >= 0) - np.int64(goes)
    diagram.counts[UNUSED] = found
    return cuts


_UNLESS_KEPT = np.array([np.inf, CLIPPED])


@inlined
def _make_vertices(
    diagram: Diagram,
    scratch: _Scratch,
    new: UnsignedIndices,
    tracer: int,
    point: Triple,
    first_face: Integer,
) -> Integer:
    """Put a vertex on each cut edge. Number the new cell's faces, and return how many there are."""
    corners, spheres = diagram.corners, diagram.spheres
    next_face = first_face
    for k in range(len(new)):
        vertex, kept = np.int64(new[k]), np.int64(scratch.cut_edges[k])
        a = minus(position(diagram, kept ^ 1), point)
        b = minus(position(diagram, kept ^ 3), point)
        c = minus(position(diagram, kept ^ 2), point)
        neighbours = corners[kept ^ 1], corners[kept ^ 3], corners[kept ^ 2]
        middle = centre(a, b, c, FLATNESS)
        for axis in range(3):
            spheres[vertex + axis] = point[axis] + middle[axis]
        spheres[vertex + 3] = dot(middle, middle)
        diagram.edges[vertex] = kept
        diagram.edges[kept] = vertex
        corners[vertex] = tracer
        for side in range(3):
            corners[vertex + 1 + side] = neighbours[side]
            face = scratch.face_of_tracer[neighbours[side]]
            unseen = np.int64(face < first_face)
            face = max(face, next_face * unseen)
            next_face += unseen
            scratch.face_of_tracer[neighbours[side]] = face
            scratch.faces[at(3 * k + side)] = face - first_face
    return next_face - first_face


@inlined
def _faces_at(scratch: _Scratch, k: int) -> Triple:
    faces = scratch.faces
    return (
        np.int64(faces[at(3 * k)]),
        np.int64(faces[at(3 * k + 1)]),
        np.int64(faces[at(3 * k + 2)]),
    )


@inlined
def _join_few(diagram: Diagram, scratch: _Scratch, new: UnsignedIndices) -> None:
    """Join the new vertices. An edge lies between faces (a, b) at one end, (b, a) at the other."""
    table = scratch.table
    for k in range(len(new)):
        a, b, c = _faces_at(scratch, k)
        vertex = np.int64(new[k])
        table[b * _FEW_FACES + c] = vertex + 1
        table[c * _FEW_FACES + a] = vertex + 2
        table[a * _FEW_FACES + b] = vertex + 3
    for k in range(len(new)):
        a, b, c = _faces_at(scratch, k)
        vertex = np.int64(new[k])
        diagram.edges[vertex + 1] = table[c * _FEW_FACES + b]
        diagram.edges[vertex + 2] = table[a * _FEW_FACES + c]
        diagram.edges[vertex + 3] = table[b * _FEW_FACES + a]


@inlined
def _join_many(
    diagram: Diagram, scratch: _Scratch, new: UnsignedIndices, face_count: Integer
) -> None:
    """The same for any number of faces, by a chain through the vertices of each face."""
    faces, latest, chain = scratch.faces, scratch.table, scratch.chain
    for face in range(face_count):
        latest[face] = 0
    for slot in range(3 * len(new)):
        chain[slot] = latest[faces[slot]]
        latest[faces[slot]] = slot
    for slot in range(3 * len(new)):
        twin = np.int64(latest[faces[_turn(slot)]])
        while faces[_turn(twin)] != faces[slot]:
            twin = np.int64(chain[twin])
        diagram.edges[new[slot // 3] + 1 + (slot + 2) % 3] = new[twin // 3] + 1 + (twin + 2) % 3


@inlined
def _turn(slot: Integer) -> Integer:
    """The next of a vertex's three faces."""
    return slot - slot % 3 + (slot + 1) % 3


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
        middle = centre(a, b, c, _FLATNESS_FOR_VOLUMES)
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
