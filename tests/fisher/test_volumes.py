"""Separate volumes: their Fisher matrices add, and noise that they share stays in the interval."""

from dataclasses import replace

import numpy as np
import pytest

import p3m
import stablefisher as sf
from several import Snapshots, repeated
from stablefisher import InputError
from synthetic import OFFSETS, Suite

SMALL = Suite(fiducial=96, varied=32, subboxes=2, offsets=OFFSETS[3], points=10, noise=0.3)
QUIET = replace(SMALL, fiducial=30, subboxes=1, points=20, noise=1e-6, quadratic=0.0)


def forecast(arrays, **options):
    make = sf.forecast_runs if "seeds" in arrays else sf.forecast
    return make(**arrays | options, kl_draws=1)


def plain_fisher(arrays, points):
    """With Hartlap's factor, and without."""
    fiducial = arrays["fiducial"][:, points]
    slopes = np.array(
        [
            (runs[step] - runs[-step]).mean(axis=0)[points] / (2 * step)
            for runs, step in zip(
                arrays["variations"].values(), arrays["steps"].values(), strict=True
            )
        ]
    )
    (n, d), fisher = fiducial.shape, slopes @ np.linalg.solve(np.cov(fiducial.T), slopes.T)
    return np.array([fisher * (n - d - 2) / (n - 1), fisher])


def test_the_matrices_add_each_with_its_own_volume_and_hartlap_factor():
    # Thirty realizations support the 20 and the 15 points, but not all 35 at once.
    arrays = Snapshots(QUIET, 0.9, volume=3.0).draw([1])
    options = {"selection": "all", "exclude": "35-39", "priors": {"ns": 0.05}, "volume_ratio": 2}
    result = forecast(arrays, **options)
    a, b = plain_fisher(arrays, np.arange(20)), plain_fisher(arrays, np.arange(20, 35))
    np.testing.assert_allclose(result.fisher, 2 * a[0] + 3 * b[0] + np.diag([0, 400]), rtol=1e-5)
    assert [(v.statistics, v.volume_ratio, v.size) for v in result.separate_volumes] == [
        (("a",), 2, 20),
        (("b",), 3, 15),
    ]
    assert [v.hartlap for v in result.separate_volumes] == pytest.approx([8 / 29, 13 / 29])
    used = result.paper.points
    a, b = plain_fisher(arrays, used[used < 20]), plain_fisher(arrays, used[used >= 20])
    np.testing.assert_allclose(result.paper.fisher, 2 * a[1] + 3 * b[1] + np.diag([0, 400]))
    with pytest.raises(InputError, match="support at most 27 points"):
        forecast(arrays, **options, independent=False)


def assert_like_a_larger_volume(arrays, **options):
    once = forecast(arrays, volume_ratio=3, periodic=True, **options)
    thrice = forecast(repeated(arrays, 3), independent=True, **options)
    assert len(thrice.set_aside) == 3 * len(once.set_aside)  # so no copy counts as a duplicate
    np.testing.assert_allclose(thrice.sigma, once.sigma, rtol=2e-3)
    # The least that the noise can scatter depends on the vector's length. All else is the same.
    for key in ("sigma_interval", "conditional_interval"):
        np.testing.assert_allclose(getattr(thrice, key), getattr(once, key), rtol=0.02)
    np.testing.assert_allclose(thrice.paper.sigma, once.paper.sigma)
    assert thrice.verdict.limit == once.verdict.limit
    assert thrice.verdict.more_seeds == pytest.approx(once.verdict.more_seeds, rel=0.1)
    assert thrice.simulations == once.simulations
    return once


def test_copies_of_one_statistic_give_the_forecast_of_a_larger_volume():
    once = assert_like_a_larger_volume(replace(SMALL, noise=0.9).draw(1), priors={"Om": 0.03})
    assert once.verdict.more_seeds


def test_the_bias_of_long_steps_is_not_averaged_down():
    suite = p3m.Part("hmf", 101, {(4, 0): 12, (0, 4): 12}).draw(0)["fiducial"]
    once = assert_like_a_larger_volume(p3m.as_runs(suite))
    assert once.verdict.limit == "steps"


def test_volumes_of_unrelated_boxes_have_narrower_intervals_than_snapshots_of_the_same():
    def width(link):
        arrays = Snapshots(SMALL, link, volume=1.0, alike=True).draw([2])
        return np.diff(np.log(forecast(arrays, selection="all").sigma_interval)).mean()

    assert width(0.0) / width(1.0) == pytest.approx(np.sqrt(0.5), abs=0.1)


def test_a_nuisance_term_of_one_volume_leaves_the_other_alone():
    arrays = Snapshots(QUIET, 0.9, volume=1.0).draw([3])
    result = forecast(arrays, selection="all", shot_noise="b")
    np.testing.assert_allclose(result.fisher[2, 2], plain_constant(arrays), rtol=1e-6)
    assert "share" not in result.verdict.text
    shared = forecast(arrays, selection="all", shot_noise={"N": ["a", "b"]})
    assert "taken to share one value of N" in shared.verdict.text


def plain_constant(arrays):
    """The information on a constant that is added to the second statistic."""
    return np.linalg.inv(np.cov(arrays["fiducial"][:, 20:].T)).sum() * 8 / 29


@pytest.mark.parametrize(
    ("independent", "message"),
    [
        (["a"], "leaves out b"),
        ([["a", "b"], "b"], "names b twice"),
        (["a", "c"], "names 'c', but the statistics are a, b"),
        ("a", "give true, false or a list"),
        (["a", {"statistics": "b", "volume_ratio": 0}], "greater than 0"),
    ],
)
def test_bad_groups_are_refused(independent, message):
    with pytest.raises(InputError, match=message):
        forecast(Snapshots(SMALL, 0.0).draw([0]), independent=independent)
