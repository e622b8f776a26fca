"""The errors against a scale cut, and the gains over a baseline."""

from dataclasses import replace

import numpy as np
import pytest

import stablefisher as sf
from several import Snapshots, first_alone
from stablefisher import InputError
from synthetic import OFFSETS, Suite

SUITE = Suite(fiducial=200, varied=30, subboxes=1, offsets=OFFSETS[3], points=8, noise=0.1)
DERIVED = {"derived": {"sum": "Om + ns"}, "fiducial_values": {"Om": 0.3, "ns": 1.0}}


def forecast(arrays, **options):
    return sf.forecast(**arrays | options, kl_draws=1)


def errors(result):
    derived = result.derived["sum"]
    return [*result.sigma, derived.sigma], [*result.sigma_interval, derived.sigma_interval]


def test_each_row_of_a_scan_is_the_forecast_with_that_range():
    arrays, others = Snapshots(SUITE, 0.5).draw([0]), {"a": [None, 0.6]}
    scan = {"statistics": "b", "cuts": 3}
    found = forecast(arrays, range=others | {"b": [0.1, 0.9]}, scan=scan, **DERIVED).scan
    assert (found.statistics, found.end, found.parameters) == (("b",), "high", ("Om", "ns", "sum"))
    assert [(row.cut, row.points) for row in found.rows] == [(0.4, 2), (0.6, 4), (0.9, 6)]
    for row in found.rows:
        result = forecast(arrays, range=others | {"b": [0.1, row.cut]}, **DERIVED)
        np.testing.assert_array_equal(row.sigma, errors(result)[0])
        np.testing.assert_array_equal(row.sigma_interval, errors(result)[1])
        assert (row.status, row.text) == (result.verdict.status, result.verdict.text)


def test_a_scan_of_the_low_end_keeps_a_cut_that_leaves_nothing():
    scan = {"end": "low", "cuts": np.array([2.0, 0.5])}
    half, nothing = forecast(SUITE.draw(0), scan=scan, selection="all").scan.rows
    assert half.sigma == pytest.approx(SUITE.sigma(np.arange(4, 8)), rel=0.25)
    assert (half.points, nothing.points, nothing.status) == (4, 0, "not converged")
    assert np.isinf(nothing.sigma).all()
    assert "holds no point" in nothing.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scan": "c"}, "scan names 'c'"),
        ({"scan": [0.2, 0.7], "range": [0, 0.5]}, "the cut 0.7 lies beyond the range"),
        ({"scan": True, "coordinates": None}, "scan needs coordinates"),
        ({"scan": {"cuts": 1}}, "scan.cuts"),
        ({"gain_over": ["a", "b"]}, "names every statistic"),
        ({"gain_over": "a", "blocks": None}, "needs a joint forecast"),
        ({"gain_over": "a", "exclude": "0-7"}, "no forecast from a alone"),
    ],
)
def test_bad_comparisons_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        forecast(Snapshots(SUITE, 0.0).draw([0]), selection="all", **options)


def test_a_gain_is_the_ratio_of_two_forecasts_and_has_a_narrow_interval():
    suite, options = Snapshots(SUITE, 0.0, 0.3), {"selection": "all", **DERIVED}
    arrays = suite.draw([1])
    both, alone = (
        forecast(arrays, gain_over="a", **options),
        forecast(first_alone(arrays), **options),
    )
    (row,) = both.gains.rows
    assert (both.gains.baseline, row.added, row.status) == (("a",), ("b",), "converged")
    np.testing.assert_allclose(row.gain, np.divide(errors(alone)[0], errors(both)[0]))
    unrelated = np.hypot(*(np.diff(np.log(errors(one)[1])) for one in (alone, both)))
    assert (np.diff(np.log(row.gain_interval)) < 0.45 * unrelated).all()


def test_the_interval_on_a_gain_holds_the_truth():
    suite, held = Snapshots(replace(SUITE, points=4), 0.5, 0.5), []
    truth = suite.sigma(np.arange(4)) / suite.sigma(np.arange(8))
    for trial in range(20):
        options = {"selection": "all", "sharp_features": True, "gain_over": "a"}
        low, high = forecast(suite.draw([trial]), **options).gains.rows[0].gain_interval.T
        held += list((low < truth) & (truth < high))
    assert np.mean(held) >= 0.8


def test_a_gain_that_noise_hides_is_said_to_be_none_and_is_within_the_interval():
    suite = Snapshots(replace(SUITE, fiducial=24, points=6), 0.0, 0.4)
    rows = (forecast(suite.draw([trial]), gain_over="a").gains.rows[0] for trial in range(10))
    row = next(one for one in rows if max(one.gain) < 1)
    assert "Nothing was gained on Om and ns" in row.text
    truth = suite.sigma(np.arange(6)) / suite.sigma(np.arange(12))
    assert truth.mean() < row.gain_interval[:, 1].mean()


def test_an_unbounded_baseline_gives_a_lower_limit_that_is_not_quotable():
    arrays = Snapshots(SUITE, 0.0).draw([2])
    gains = forecast(arrays, blocks={"one": 1, "a": 7, "b": 8}, gain_over="one").gains
    assert [row.added for row in gains.rows] == [("a",), ("b",), ("a", "b")]
    row = gains.rows[-1]
    assert row.gain == (np.inf, np.inf)
    assert np.isinf(row.gain_interval[:, 1]).all()
    assert row.status == "not converged"
    assert "Don't quote these gains: the forecast from one is not converged" in row.text


def test_a_check_that_objects_takes_the_limits_off_a_gain():
    arrays = Snapshots(SUITE, 0.0).draw([3])
    for runs in arrays["variations"].values():
        runs |= {x: values.mean(axis=0) for x, values in runs.items()}
    (row,) = forecast(arrays, variation_seeds=None, gain_over="a").gains.rows
    assert row.status == "not assessed"
    assert row.gain_interval.tolist() == [[0, np.inf]] * 2
