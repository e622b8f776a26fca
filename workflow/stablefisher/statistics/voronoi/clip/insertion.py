"""Adding tracers to a diagram (Bowyer 1981; Watson 1981).

A new tracer clips off every vertex that is nearer to it than to the vertex's corners. Each edge
that is cut gets a new vertex, and these are joined up into the new cell. Four cells meet at a
vertex, so this does a quarter of the work of clipping one cell at a time.
"""

from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.statistics.voronoi.clip.compiled import (
    Integer,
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
    FLATNESS,
    NEWEST,
    TRACERS,
    UNUSED,
    Diagram,
    UnsignedIndices,
    allocate,
    clips,
    copy,
    corners_from,
    position,
)
from stablefisher.statistics.voronoi.clip.exact import centre, orientation

# A new cell with up to this many faces is joined up through a table of all pairs of faces.
_FEW_FACES = 64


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
        diagram = copy(diagram, allocate(2 * end, max(len(diagram.unused), 20 * end)))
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
        larger = copy(diagram, allocate(len(diagram.rows), 2 * len(diagram.unused)))
        larger.tracers[: 3 * end] = diagram.tracers[: 3 * end]
        larger.rows[:end] = diagram.rows[:end]
        diagram = larger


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
