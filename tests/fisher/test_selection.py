"""The validity cuts, and what happens to points that can't be used."""

import re

import numpy as np
import pytest

import stablefisher as sf
from synthetic import OFFSETS, Suite

NOISY = Suite(points=60, noise=0.5).draw(0)


def forecast(arrays, **options):
    return sf.forecast(**arrays | {"kl_draws": 10, "selection": "paper"} | options)


@pytest.mark.parametrize("offsets", [7, 3])
def test_given_cuts_are_applied_as_written(offsets):
    line = {"intercept": -0.8, "slope": -0.5}
    arrays = Suite(points=60, noise=0.2, offsets=OFFSETS[offsets]).draw(0)
    result = forecast(arrays, z_max=1.2, lines={"Om": line}, automatic_lines=False)
    keep = np.ones(60, dtype=bool)
    for d in result.diagnostics.values():
        keep &= (d.Z <= 1.2) & ((d.R if offsets == 7 else d.Q) > 0)
    om = result.diagnostics["Om"]
    keep &= om.Y + 0.5 * om.X <= -0.8
    (cuts,) = result.paper.cuts
    assert 0 < keep.sum() < 60
    assert cuts.valid.tolist() == np.flatnonzero(keep).tolist()
    assert sorted(cuts.reasons) == np.flatnonzero(~keep).tolist()
    assert set(result.points) <= set(cuts.valid)


def test_no_valid_point_names_the_cut_and_a_threshold_that_works():
    with pytest.raises(sf.InputError, match=r"none of the 60 points.*Z > 0.1 for Om: 60") as error:
        forecast(NOISY, z_max=0.1)
    advised = float(re.search(r"z_max = ([\d.]+)", str(error.value))[1])
    assert len(forecast(NOISY, z_max=advised).points) == 13
    assert len(forecast(NOISY, z_max=0.98 * advised).points) < 13


def test_a_line_costs_only_the_papers_estimate_if_no_slope_keeps_its_sign():
    rng = np.random.default_rng(0)
    boxes = rng.normal(size=(100, 4))
    runs = {
        x: boxes[:20] + rise + rng.normal(0, 0.01, (20, 4)) for x, rise in {-1: 1, 1: 2}.items()
    }
    arrays = {"fiducial": boxes, "variations": {"a": runs | {0: boxes[:20]}}, "steps": {"a": 1}}
    assert len(forecast(arrays, selection="all").paper.points) == 4
    result = forecast(arrays, selection="all", lines={"a": {"intercept": 5, "slope": 0}})
    assert result.paper is None
    assert "No threshold helps" in result.paper_problem


@pytest.mark.parametrize(("realizations", "size"), [(27, 7), (800, 13)])
def test_the_number_of_points_follows_the_covariance(realizations, size):
    assert len(forecast(Suite(fiducial=realizations, points=60).draw(0)).points) == size


def test_points_keep_their_distance():
    percentiles = np.arange(1, 201) / 2
    result = forecast(Suite().draw(0), coordinates=percentiles, min_separation=2)
    assert np.diff(percentiles[result.points]).min() >= 2


@pytest.mark.parametrize("selection", ["auto", "paper", "information"])
def test_useless_points_are_set_aside_and_change_nothing(selection):
    def padded(values):
        rare = (np.arange(len(values)) % 20 == 0).astype(float)
        return np.column_stack([values, np.ones(len(values)), 3 * values[:, 5], rare])

    variations = {
        name: {x: padded(values) for x, values in by_offset.items()}
        for name, by_offset in NOISY["variations"].items()
    }
    arrays = NOISY | {"fiducial": padded(NOISY["fiducial"]), "variations": variations}
    arrays["coordinates"] = np.append(NOISY["coordinates"], [2, 3, 4])
    result, plain = forecast(arrays, selection=selection), forecast(NOISY, selection=selection)
    reasons = {point: why.split(":")[0] for point, why in result.set_aside.items()}
    assert reasons == {60: "constant", 61: "duplicate of the point at 0.09167", 62: "saturated"}
    assert result.points.tolist() == plain.points.tolist()
    assert result.sigma == pytest.approx(plain.sigma)
