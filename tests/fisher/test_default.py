"""The default selection: it uses what the statistic knows, and says what it used."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import p3m
import stablefisher as sf
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.analysis import analyse
from stablefisher.suite.read import read_summaries
from synthetic import OFFSETS, Suite

SMOOTH = Suite(fiducial=300, varied=40, subboxes=1, offsets=OFFSETS[3], points=60, noise=0.4)


def forecast(arrays, **options):
    return sf.forecast(**arrays | options, kl_draws=1)


def projected(arrays, matrix):
    variations = {
        name: {x: values @ matrix for x, values in by_offset.items()}
        for name, by_offset in arrays["variations"].items()
    }
    changes = {"fiducial": arrays["fiducial"] @ matrix, "coordinates": None}
    return arrays | changes | {"variations": variations}


def test_the_forecast_is_of_the_projection():
    arrays = SMOOTH.draw(0)
    result = forecast(arrays)
    assert result.projection.shape == (60, result.pieces[0].size)
    assert result.pieces[0].size < 30
    assert f"{result.pieces[0].size} " in result.compression
    again = forecast(projected(arrays, result.projection), selection="all")
    assert result.point_covariance == pytest.approx(again.point_covariance)
    # Only the optimism of the choice sets the two apart.
    assert (result.sigma >= again.sigma * (1 - 1e-9)).all()
    assert result.sigma == pytest.approx(again.sigma, rel=0.1)


def test_smoothing_narrows_the_interval_and_loses_little():
    widths, losses = [], []
    for seed in range(5):
        default, whole = (forecast(SMOOTH.draw(seed), selection=s) for s in ("auto", "all"))
        widths.append([np.diff(np.log(one.sigma_interval)).mean() for one in (default, whole)])
        losses.append(SMOOTH.sigma(default.projection) / SMOOTH.sigma(np.arange(60)))
    narrow, wide = np.median(widths, axis=0)
    assert narrow < 0.7 * wide
    assert np.max(losses) < 1.15


def test_points_without_neighbours_are_picked_not_averaged():
    rng = np.random.default_rng(0)
    fiducial, slopes = rng.normal(size=(90, 200)), np.zeros((2, 200))
    slopes[0, [17, 120]], slopes[1, [17, 61]] = (3, -3), (3, 3)
    variations = {
        name: {x: fiducial[:20] + x * s + rng.normal(0, 0.1, (20, 200)) for x in (-1, 0, 1)}
        for name, s in zip("ab", slopes, strict=True)
    }
    result = sf.forecast(fiducial, variations, {"a": 1, "b": 1}, kl_draws=1)
    assert result.pieces[0].kind == "picked"
    assert {17, 61, 120} <= set(result.points.tolist())


def test_a_statistic_that_is_all_noise_widens_a_joint_error_only_by_noise():
    good, bad = SMOOTH.draw(1), replace(SMOOTH, response=0, noise=0.9).draw(2)
    variations = {
        name: {x: np.hstack([values, bad["variations"][name][x]]) for x, values in own.items()}
        for name, own in good["variations"].items()
    }
    joint = forecast(
        good,
        fiducial=np.hstack([good["fiducial"], bad["fiducial"]]),
        variations=variations,
        coordinates=np.tile(good["coordinates"], 2),
        blocks={"good": 60, "bad": 60},
    )
    alone = forecast(good)
    assert (joint.sigma < alone.sigma_interval[:, 1]).all()
    assert joint.compression.startswith(f"{alone.compression} from good")


def test_a_choice_that_loses_much_is_named_and_a_fair_one_is_not():
    arrays = replace(SMOOTH, noise=0.02).draw(0)
    assert "lose much" in forecast(arrays, points=[20, 21, 22]).verdict.text
    assert not forecast(arrays, selection="all").verdict.findings


def test_the_papers_estimate_is_the_same_with_every_selection():
    papers = [forecast(SMOOTH.draw(0), selection=s).paper for s in ("auto", "all", "paper")]
    assert all(paper.sigma.tolist() == papers[0].sigma.tolist() for paper in papers)


def test_excluded_points_enter_nothing():
    result = forecast(SMOOTH.draw(0), exclude=range(10))
    assert not result.projection[:10].any()
    assert result.paper.points.min() >= 10
    assert result.set_aside == dict.fromkeys(range(10), "excluded")


def test_all_points_need_enough_realizations():
    with pytest.raises(sf.InputError, match="support at most 37 points, not 60"):
        forecast(replace(SMOOTH, fiducial=40).draw(0), selection="all")


def test_one_combination_is_reported_only_where_parameters_are_not_separated():
    twins = forecast(replace(SMOOTH, likeness=1, noise=0.1).draw(0))
    assert twins.one_combination
    assert twins.best_combination.weights == pytest.approx([0.5**0.5] * 2, abs=0.03)
    assert not forecast(SMOOTH.draw(0)).one_combination
    # A parameter that has no effect is unmeasured, but it is told apart from the other.
    assert not forecast(white_noise(300, a=np.full(6, 3.0), b=np.zeros(6))).one_combination


def white_noise(realizations, **slopes):
    rng, points = np.random.default_rng(0), len(slopes["a"])
    fiducial, variations = rng.normal(size=(realizations, points)), {}
    for name, slope in slopes.items():
        noise = 0.01 * rng.normal(size=(3, 20, points))
        variations[name] = {x: fiducial[:20] + x * slope + noise[x] for x in (-1, 0, 1)}
    return {"fiducial": fiducial, "variations": variations}


def test_joined_statistics_leave_the_covariance_a_third_of_its_freedom():
    arrays = white_noise(60, a=np.random.default_rng(1).normal(size=54))
    result = forecast(arrays, blocks={"a": 18, "b": 18, "c": 18}, sharp_features=True)
    assert 18 < result.projection.shape[1] <= 40


def quijote(real_data, name="quijote_pk", **options):
    settings = ForecastOptions(statistics=("pk",), kl_draws=1, **options)
    return analyse({"pk": read_summaries(real_data / f"{name}.npz")}, settings).result


def test_quijotes_power_spectrum_gives_the_errors_of_all_bins(real_data):
    free, fixed = quijote(real_data), quijote(real_data, fixed=("Mnu",))
    assert free.sigma[[0, 2, 4, 5]] == pytest.approx([0.085, 0.45, 0.0114, 0.78], rel=0.1)
    assert fixed.sigma == pytest.approx([0.0155, 0.0123, 0.128, 0.0807, 0.0021], rel=0.1)
    assert free.converged
    assert fixed.converged


def test_quijotes_errors_do_not_grow_with_more_bins(real_data):
    cuts = [quijote(real_data, fixed=("Mnu",), exclude=tuple(range(k, 98))) for k in (20, 40, 98)]
    for fewer, more in pairwise(cuts):
        assert (more.sigma <= fewer.sigma_interval[:, 1]).all()


def test_quijotes_faults_are_named(real_data):
    published = quijote(real_data, "quijote_pk_as_published").verdict
    assert "Mnu at offset 0 aren't seed-matched" in published.text
    assert (published.limit, published.more_seeds) == ("unmatched", 0)
    knn = quijote(real_data, "quijote_knn", exact=("Om", "h", "s8", "Mnu"))
    assert knn.verdict.limit == "non-Gaussian"
    assert knn.scatter.sigma_without[0] > 1.4 * knn.sigma[0]
    assert quijote(real_data, "quijote_2pcf", exact=("Om", "h", "s8", "Mnu")).converged


def test_the_simulated_vvf_measures_one_combination():
    suite = p3m.papers(p3m.whole("vvf"))
    result = sf.forecast(suite, kl_draws=1)
    truth = p3m.Part("vvf", 101, {}).sigma(np.arange(suite.n_points), conditional=True)
    low, high = result.conditional_interval.T
    assert all(low < truth) and all(truth < high)
    assert all(high < 2 * low)
    assert result.one_combination
