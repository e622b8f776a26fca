"""Both engines against Qhull, closed forms and each other."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull, Voronoi

import stablefisher as sf
from point_sets import clustered, poisson
from stablefisher.statistics.voronoi import freud_engine
from stablefisher.statistics.voronoi.clip.engine import ClipEngine
from stablefisher.statistics.voronoi.freud_engine import FreudEngine
from stablefisher.statistics.voronoi.tiles import SIDE
from stablefisher.statistics.voronoi.volumes import check_total, subsample_volumes

engines = pytest.mark.parametrize("engine", ["freud", "clip"])


def snapped(points):
    return np.unique(np.rint(np.asarray(points) * SIDE) % SIDE, axis=0) / SIDE


def qhull(points):
    """Volumes in the unit box, from its 26 neighbours written out."""
    shifts = np.indices((3, 3, 3)).reshape(3, -1).T[:, None]
    diagram = Voronoi((points + (shifts + 1) % 3 - 1).reshape(-1, 3))
    regions = [diagram.regions[i] for i in diagram.point_region[: len(points)]]
    return np.array([ConvexHull(diagram.vertices[region]).volume for region in regions])


def lattice(side, basis=((0, 0, 0),)):
    return (np.indices((side,) * 3).reshape(3, -1).T[:, None] + basis).reshape(-1, 3) / side


def close(expected, tolerance=1e-9):
    return pytest.approx(expected, rel=tolerance, abs=0)


@engines
@pytest.mark.parametrize("make", [poisson, clustered])
def test_against_qhull(engine, make):
    points = np.random.default_rng(0).permutation(snapped(make(400)))
    assert sf.voronoi_volumes(points, 1, engine) == close(qhull(points))


@engines
def test_the_poisson_variance(engine):
    y = 40_000 * sf.voronoi_volumes(poisson(40_000), 1, engine)
    assert y.var() == pytest.approx(0.179, abs=0.006)  # about three standard errors


@engines
@pytest.mark.parametrize("side", [1, 2, 8])
@pytest.mark.parametrize(
    "basis",
    [[(0, 0, 0)], [(0, 0, 0), (0.5, 0.5, 0.5)], [(0, 0, 0), *(0.5 - 0.5 * np.eye(3))]],
    ids=["cubic", "bcc", "fcc"],
)
def test_lattices_have_equal_cells(engine, side, basis):
    points = lattice(side, basis)
    assert sf.voronoi_volumes(points, 1, engine) == close(1 / len(points))


@engines
def test_points_on_a_line_make_slabs(engine):
    x = np.array([0, 1, 3, 9, 10]) / 16
    points = np.column_stack([x, np.full((5, 2), 0.25)])
    assert sf.voronoi_volumes(points, 1, engine) == close(np.array([3.5, 1.5, 4, 3.5, 3.5]) / 16)


def few(rng):
    return rng.random((rng.integers(1, 11), 3))


def coplanar(rng):
    xy = snapped(rng.random((60, 3)))
    return np.column_stack([xy[:, :2], rng.choice([0, 1]) * (xy[:, 0] + xy[:, 1])])


def cospherical(rng):
    """Lattice points exactly on a sphere, with or without its centre."""
    grid = np.indices((29,) * 3).reshape(3, -1).T - 14
    shell = grid[(grid**2).sum(axis=1) == rng.choice([9, 50, 101, 194])]
    return np.vstack([shell, np.zeros((rng.integers(2), 3))]) / 2 ** rng.integers(5, 12) + 0.5


def lattice_with_holes(rng):
    return rng.permutation(lattice(4))[: rng.integers(5, 64)]


def close_pairs(rng):
    points = rng.random((40, 3))
    return np.vstack([points, points + rng.integers(-2, 3, points.shape) / SIDE])


def clump(rng):
    return rng.random(3) + rng.normal(0, 10 ** rng.uniform(-3.5, -1.5), (300, 3))


def many_faces(rng):
    directions = rng.normal(size=(rng.integers(200, 700), 3))
    return np.vstack([[0, 0, 0], 0.3 * directions / np.linalg.norm(directions, axis=1)[:, None]])


def plain_freud(points):
    """freud alone, in units where its absolute tolerances hold."""
    import freud

    side = 2.0**11
    system = freud.Box.cube(side), (points - 0.5) * side
    return freud.locality.Voronoi().compute(system).volumes / side**3


@pytest.mark.parametrize(
    "make", [few, coplanar, cospherical, lattice_with_holes, close_pairs, clump, many_faces]
)
@given(seed=st.integers(0, 2**32))
def test_clip_agrees_with_freud_on_hard_cases(make, seed):
    points = snapped(make(np.random.default_rng(seed)))
    volumes = sf.voronoi_volumes(points, 1, "clip")
    assert volumes == close(plain_freud(points), 1e-8)
    assert volumes == close(sf.voronoi_volumes(points, 1, "freud"), 1e-8)


@engines
def test_a_lattice_too_fine_for_freud(engine):
    """Its inner cells are cubes of one step of the snapping lattice."""
    volumes = sf.voronoi_volumes(0.5 + lattice(5) * 5 / SIDE, 1, engine).reshape(5, 5, 5)
    assert volumes[1:-1, 1:-1, 1:-1] == close(SIDE**-3.0)


@engines
def test_coincident_tracers_share_and_the_far_face_wraps(engine):
    points = np.vstack([[0, 0.5, 0.5], poisson(50)])
    alone = sf.voronoi_volumes(points, 1, engine)
    shared = sf.voronoi_volumes([*points, [1, 0.5, 0.5], [0, 0.5, -0.5]], 1, engine)
    assert shared == close([alone[0] / 3, *alone[1:], alone[0] / 3, alone[0] / 3])


@engines
@pytest.mark.parametrize("length", [1e-9, 200, 3.086e26])
def test_any_unit(engine, length):
    points = snapped(poisson(200))
    expected = sf.voronoi_volumes(points, 1, engine) * length**3
    assert sf.voronoi_volumes(points * length, length, engine) == close(expected)


def with_a_void(count):
    points = poisson(2 * count)
    return points[np.linalg.norm(points - [0.5, 0.45, 0.5], axis=1) > 0.48]


@engines
@pytest.mark.parametrize("make", [clustered, with_a_void])
def test_tiles_draws_and_parts_change_nothing(engine, make, monkeypatch):
    monkeypatch.setattr(freud_engine, "_would_stall", lambda *_: False)
    points = make(3000)
    members = np.random.default_rng(0).random((2, len(points))) < 0.7
    expected = np.zeros(members.shape)
    for row, draw in zip(expected, members, strict=True):
        row[draw] = sf.voronoi_volumes(points[draw], 1, "freud")
    for kind in (FreudEngine, ClipEngine):
        monkeypatch.setattr(kind, "capacity", 700)
    assert subsample_volumes(points, 1, members, engine) == close(expected)
    wanted = (points < 0.4).all(axis=1) | (points > 0.6).all(axis=1)
    assert subsample_volumes(points, 1, members, engine, wanted) == close(expected * wanted)


def dense_clump(count):
    return np.vstack([0.5 + 0.01 * poisson(count // 2), poisson(count)[count // 2 :]])


def sheet(count):
    return poisson(count) * [1, 1, 0.02]


@pytest.mark.parametrize(
    ("make", "by_freud"), [(poisson, True), (clustered, True), (dense_clump, False), (sheet, False)]
)
def test_freud_is_spared_what_would_stall_it(make, by_freud, monkeypatch):
    points, calls, tessellate = snapped(make(2500)), [], freud_engine._tessellate
    monkeypatch.setattr(freud_engine, "_tessellate", lambda *a: calls.append(a) or tessellate(*a))
    assert sf.voronoi_volumes(points, 1) == close(plain_freud(points), 1e-8)
    assert bool(calls) == by_freud


def test_volumes_that_miss_the_box_are_refused():
    with pytest.raises(RuntimeError, match="miss the box's volume"):
        check_total(np.array([4, 4 + 1e-8]), 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0, 0, 0], [0, np.nan, 0]], 1), "NaN or infinite, the first in row 1"),
        (([[0, 0]], 1), r"shape \(n, 3\)"),
        ((np.zeros((0, 3)), 1), "n ≥ 1"),
        (([[0, 0, 0]], 0), "box size"),
        (([[0, 0, 0]], 1, "qhull"), "choose freud or clip"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(sf.InputError, match=message):
        sf.voronoi_volumes(*arguments)
