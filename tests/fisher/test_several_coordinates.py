"""Points with several coordinates, here the triangles of a bispectrum."""

from dataclasses import replace

import numpy as np
import pytest

import stablefisher as sf
from stablefisher.errors import InputError
from stablefisher.estimator.compression import smooth_modes, smoothing, wider_bins
from stablefisher.suite.hdf5 import write_summaries
from triangles import Triangles

SMALL = Triangles(fiducial=200, varied=30, bins=10)
SIDES = SMALL.sides
QUICK = {"kl_draws": 1}


def drawn(boost=0.0, change=lambda values: values):
    """The suite's arrays, with `boost` times its response added, and then changed."""
    arrays = SMALL.draw(0)
    slopes = dict(zip(arrays["steps"], SMALL.slopes, strict=True))
    arrays["fiducial"] = change(arrays["fiducial"])
    arrays["variations"] = {
        name: {x: change(values + boost * x * slopes[name]) for x, values in runs.items()}
        for name, runs in arrays["variations"].items()
    }
    return arrays


def test_wider_bins_are_wider_in_every_coordinate():
    cells = wider_bins(SIDES, 20)
    assert 10 < cells.max() + 1 <= 20
    widths = np.array([np.ptp(SIDES[cells == cell], axis=0) for cell in range(cells.max() + 1)])
    assert (widths.max(axis=0) <= np.ptp(SIDES, axis=0) / 3).all()
    assert (widths.max(axis=0) > 0).all()


def test_the_first_modes_are_the_polynomials_of_lowest_degree():
    modes = smooth_modes(SIDES, 10)
    np.testing.assert_allclose(modes.T @ modes, np.eye(10), atol=1e-12)
    k1, k2, k3 = SIDES.T
    quadratic = 1 + k1 * k3 - 7 * k2**2 + k3
    np.testing.assert_allclose(modes @ (modes.T @ quadratic), quadratic, atol=1e-12)
    # Points on a line have only as many modes as there are points.
    assert smooth_modes(np.tile([[1.0], [2.0], [3.0]], 3), 8).shape == (3, 3)


def test_smoothing_keeps_a_gradient_and_takes_out_jitter():
    gradient = SIDES @ [1, -2, 3]
    np.testing.assert_allclose(smoothing(SIDES) @ gradient, gradient, atol=1e-12)
    for side in SIDES.T:
        jitter = (-1.0) ** np.rint(side / SIDES.min())
        assert (smoothing(SIDES) @ jitter).std() < 0.6


def test_the_order_of_the_points_does_not_matter():
    order = np.random.default_rng(0).permutation(len(SIDES))
    plain = sf.forecast(**drawn(20), **QUICK)
    shuffled = drawn(20, lambda values: values[:, order]) | {"coordinates": SIDES[order]}
    result = sf.forecast(**shuffled, **QUICK)
    assert plain.pieces[0].kind in ("modes", "averages")
    np.testing.assert_allclose(result.sigma, plain.sigma, rtol=1e-6)


@pytest.mark.parametrize("columns", [[0, 1, 2], [2, 1, 0]])
def test_a_range_holds_every_side(columns):
    arrays = drawn(20) | {"coordinates": SIDES[:, columns]}
    result = sf.forecast(**arrays, range=[0.03, 0.16], scan=[0.1, 0.16], **QUICK)
    inside = ((SIDES >= 0.03) & (SIDES <= 0.16)).all(axis=1)
    assert result.in_range.tolist() == inside.tolist()
    short = drawn(20, lambda values: values[:, inside]) | {"coordinates": SIDES[inside][:, columns]}
    np.testing.assert_allclose(result.sigma, sf.forecast(**short, **QUICK).sigma, rtol=1e-9)
    assert result.scan.rows[0].points == (inside & (SIDES[:, 0] <= 0.1)).sum()


def with_twin(arrays):
    """Two curves whose points alternate. The second is noise."""
    rng = np.random.default_rng(1)

    def both(values):
        noise = rng.standard_normal(values.shape) * SMALL.scatter
        return np.stack([values, noise], axis=2).reshape(len(values), -1)

    variations = {
        k: {x: both(v) for x, v in runs.items()} for k, runs in arrays["variations"].items()
    }
    twice = {"fiducial": both(arrays["fiducial"]), "coordinates": np.repeat(SIDES, 2, axis=0)}
    return arrays | twice | {"variations": variations}


def test_shot_noise_is_a_constant_on_the_whole_first_curve():
    constant = np.tile([1.0, 0.0], len(SIDES))
    options = {"shot_noise": True, "systematics": {"constant": constant}, **QUICK}
    shift = sf.forecast(**with_twin(drawn(100)), **options).shifts["constant"]
    assert shift["shot_noise"].shift == pytest.approx(1, rel=0.05)


def test_a_systematics_table_is_matched_by_all_coordinates():
    arrays, change = with_twin(drawn(100)), np.outer(SMALL.slopes[0], [0.01, 0.002])
    table = np.random.default_rng(0).permutation(np.column_stack([SIDES.round(3), change]))
    given = {"list": change.ravel(), "table": table}
    shifts = sf.forecast(**arrays, systematics=given, **QUICK).shifts
    for name, shift in shifts["list"].items():
        assert shifts["table"][name].shift == pytest.approx(shift.shift)
    for wrong, words in ((table[1:], "0 rows for the point at"), (table[:, :4], "has 4 columns")):
        with pytest.raises(InputError, match=words):
            sf.forecast(**arrays, systematics={"table": wrong}, **QUICK)


@pytest.mark.parametrize("size", [0.0, 3.0])
def test_jitter_from_triangle_to_triangle_is_named(size):
    arrays = drawn(100)
    jitter = size * np.random.default_rng(2).standard_normal(len(SIDES)) * SMALL.scatter
    arrays["variations"]["tilt"] = {
        x: values + np.sign(x) * jitter for x, values in arrays["variations"]["tilt"].items()
    }
    findings = sf.forecast(**arrays, **QUICK).verdict.findings
    assert ("jitter" in [finding.check for finding in findings]) == bool(size)


def test_a_kink_is_judged_among_true_neighbours():
    """A broad bend is none, though its triangles are far apart in the vector."""
    arrays = drawn(100)
    runs, broad = arrays["variations"]["b2"], SIDES[:, 2] > 0.5 * SIDES.max()
    lone = (np.rint(SIDES / SIDES.min()) == [8, 7, 2]).all(axis=1)
    runs[0] = np.mean(list(runs.values()), axis=0) + 20 * SMALL.scatter * (broad | lone)
    order = np.random.default_rng(0).permutation(len(SIDES))
    arrays = arrays | {"fiducial": arrays["fiducial"][:, order], "coordinates": SIDES[order]}
    for runs in arrays["variations"].values():
        runs.update({x: values[:, order] for x, values in runs.items()})
    kinks = order[list(sf.forecast(**arrays, **QUICK).set_aside)]
    assert lone[kinks].any()
    assert broad[kinks].sum() < broad.sum() / 4


def test_files_and_joins_keep_the_coordinates(tmp_path):
    arrays = drawn(20)
    named = {name: list(runs.values()) for name, runs in arrays["variations"].items()}
    named |= {f"{name}_offsets": list(runs) for name, runs in arrays["variations"].items()}
    np.savez(tmp_path / "bk.npz", fiducial=arrays["fiducial"], coordinates=SIDES, **named)
    write_summaries(tmp_path / "bk.h5", sf.read_summaries(tmp_path / "bk.npz"))
    bk = sf.read_summaries(tmp_path / "bk.h5")
    assert bk.coordinates.tolist() == SIDES.tolist()
    np.testing.assert_allclose(sf.forecast(bk, **QUICK).sigma, sf.forecast(**arrays, **QUICK).sigma)

    noise = np.random.default_rng(3).standard_normal((len(bk.values), 4))
    pk = replace(bk, values=noise, coordinates=np.array([0.05, 0.1, 0.15, 0.2]))
    joint = sf.forecast({"pk": pk, "bk": bk}, range=[None, 0.12], **QUICK)
    assert joint.in_range.tolist() == [True, True, False, False, *(SIDES[:, 0] <= 0.12)]


@pytest.mark.parametrize(
    ("coordinates", "words"),
    [
        (SIDES.T, "one finite value for each"),
        (np.tile(SIDES, 3), "1 to 6 coordinates, not 9"),
        (np.where(SIDES > 0.1, np.nan, SIDES), "as many coordinates as the others"),
    ],
)
def test_coordinates_of_another_shape_are_refused(coordinates, words):
    with pytest.raises(InputError, match=words):
        sf.forecast(**drawn() | {"coordinates": coordinates})
