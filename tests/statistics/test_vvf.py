"""The VVF and its sub-samples, against the definition written out plainly."""

import freud
import numpy as np
import pytest

import stablefisher as sf
from stablefisher.statistics.measurement import draw_members

LEVELS = np.linspace(0.5, 100, 200)


@pytest.fixture
def points():
    """Denser towards low x, and on a grid that single precision holds exactly."""
    return np.floor(np.random.default_rng(3).random((900, 3)) ** [1.5, 1, 1] * 2**16) / 2**10


def by_definition(points, normalize):
    volumes = freud.locality.Voronoi().compute((freud.Box.cube(64), points - 32)).volumes
    rows = []
    for corner in np.ndindex(2, 2, 2):
        cells = volumes[(points // 32 == corner).all(axis=1)]
        rows.append(
            np.percentile(cells / (cells if normalize == "subbox" else volumes).mean(), LEVELS)
        )
    return np.array(rows)


@pytest.mark.parametrize("normalize", ["subbox", "box"])
def test_the_full_sample(points, normalize):
    found = sf.vvf(points, 64, subsamples=0, normalize=normalize)
    assert found == pytest.approx(by_definition(points, normalize), rel=1e-8)


@pytest.mark.parametrize("engine", ["freud", "clip"])
def test_percentiles_are_averaged_over_draws_from_the_whole_box(points, engine):
    draws = [points[members] for members in draw_members(points, [1, 2, 3], 0.7, 5)]
    expected = np.mean([by_definition(draw, "subbox") for draw in draws], axis=0)
    assert sf.vvf(points, 64, subsamples=3, seed=5, engine=engine) == pytest.approx(expected)


def test_row_order_and_units_change_nothing(points):
    assert sf.vvf(points[::-1] * 1e-6, 64e-6) == pytest.approx(sf.vvf(points, 64), rel=1e-9)


def test_a_draw_depends_on_its_seed_simulation_and_index_alone(points):
    draws = draw_members(points[:90], [0, 1, 2], 0.7, 0, "fiducial/1")
    assert draws.sum(axis=1).tolist() == [90, 63, 63]
    assert (draw_members(points[:90], [2], 0.7, 0, "fiducial/1") == draws[2]).all()
    for index, seed, name in [(1, 0, "fiducial/1"), (2, 1, "fiducial/1"), (2, 0, "fiducial/2")]:
        assert (draw_members(points[:90], [index], 0.7, seed, name) != draws[2]).any()


def test_every_tracer_is_as_likely_to_be_drawn(points):
    shares = draw_members(points[:50], range(1, 2001), 0.7, 0).mean(axis=0)
    assert abs(shares - 0.7).max() < 4 * np.sqrt(0.21 / 2000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fraction": 1.5}, "fraction"),
        ({"subsamples": -1}, "subsamples"),
        ({"subboxes": 0}, "cannot divide"),
        ({"subboxes": 9}, "use fewer sub-boxes"),
        ({"engine": "qhull"}, "unknown engine"),
    ],
)
def test_bad_options(points, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.vvf(points, 64, **options)
