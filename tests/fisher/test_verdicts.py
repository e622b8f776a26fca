"""Each error's own verdict, and a slope's bias as it bears on each error."""

from dataclasses import replace

import numpy as np
import pytest

import stablefisher as sf
from measured import JointQuijote
from traps import Curved, Overlapping

DOUBLING = (0, 1, 2, 4)
MILD = Curved("logarithm", 0.15, DOUBLING)


def two_parameters(response_to_b, offsets=(-1, 0, 1), overlap=0.0, skewed=False, **options):
    """`a` moves the first six points. `b` moves the last six, and the first by `overlap`."""
    rng = np.random.default_rng(0)
    fiducial = rng.normal(size=(2000, 12))
    if skewed:
        fiducial[:, 6:] = rng.gamma(0.3, size=(2000, 6)) / np.sqrt(0.3)
    first = np.repeat([1.0, 0.0], 6)

    def runs(change):
        return fiducial[:40] + change + 0.02 * rng.normal(size=(40, 12))

    variations = {
        "a": {x: runs(x * first) for x in (-1, 0, 1)},
        "b": {x: runs(response_to_b(x) * (1 - first + overlap * first)) for x in offsets},
    }
    steps = {"a": 1, "b": 1}
    return sf.forecast(fiducial, variations, steps, selection="all", kl_draws=1, **options)


def limits(result):
    return {name: verdict.limit for name, verdict in result.verdict.errors.items()}


@pytest.mark.parametrize(
    ("limit", "arguments"),
    [
        ("steps", {"response_to_b": lambda x: np.log1p(0.9 * x)}),
        ("steps", {"response_to_b": lambda x: np.log1p(1.3 * x), "offsets": DOUBLING}),
        ("one-sided", {"response_to_b": lambda x: x, "offsets": (0, 1)}),
        ("noise", {"response_to_b": lambda x: 0.005 * x}),
        ("non-Gaussian", {"response_to_b": lambda x: x, "skewed": True}),
    ],
)
def test_a_hard_parameter_leaves_an_unrelated_error_quotable(limit, arguments):
    derived = {"twice_a": "2 * a", "twice_b": "2 * b"}
    result = two_parameters(**arguments, derived=derived, fiducial_values={"a": 1, "b": 1})
    assert limits(result) == {"a": None, "b": limit, "twice_a": None, "twice_b": limit}
    assert result.sigma[0] == pytest.approx(6**-0.5, rel=0.1)
    assert not result.converged
    assert "The errors on a and twice_a have converged" in result.verdict.text


def test_a_slope_in_doubt_takes_a_correlated_error_with_it():
    result = two_parameters(lambda x: x, offsets=(0, 1), overlap=1.0)
    assert limits(result) == {"a": "one-sided", "b": "one-sided"}
    assert "can be quoted" not in result.verdict.text


def test_every_error_of_a_converged_forecast_is_converged():
    result = two_parameters(lambda x: x)
    assert result.converged
    assert [one.status for one in result.verdict.errors.values()] == ["converged"] * 2


def test_statistics_that_bend_together_raise_no_alarm():
    suite = Overlapping(replace(MILD, rate=0.6), replace(MILD, rate=0.6), share=0.03)
    result = sf.forecast(**suite.draw(0), kl_draws=1)
    assert result.converged
    assert result.sigma == pytest.approx(suite.sigma(result.projection), rel=0.15)


def test_a_bend_that_only_the_difference_of_two_statistics_shows_is_found():
    suite = Overlapping(MILD, replace(MILD, rate=2.0))
    result = sf.forecast(**suite.draw(0), kl_draws=1)
    assert (result.sigma > 1.25 * suite.sigma(result.projection)).all()
    assert result.verdict.limit == "steps"


@pytest.mark.parametrize("derivative", ["difference", "line", "quadratic"])
def test_a_lower_order_is_no_way_round_a_bend(derivative):
    suite = replace(MILD, rate=1.3)
    automatic, chosen = (
        sf.forecast(**suite.draw(0), derivative=one, kl_draws=1) for one in ("auto", derivative)
    )
    assert automatic.verdict.limit == chosen.verdict.limit == "steps"
    assert chosen.sigma_interval[0, 0] < 1.2 * automatic.sigma_interval[0, 0]


def test_one_seed_is_not_called_a_mean_and_the_verdict_says_what_is_needed():
    arrays = Curved("logarithm", 0.1, varied=1).draw(0)
    verdict = sf.forecast(**arrays, kl_draws=1).verdict
    assert {one.status for one in verdict.errors.values()} == {verdict.status} == {"not assessed"}
    assert "a single seed" in verdict.text
    assert "for each sub-box of one box" in verdict.text


@pytest.mark.parametrize("derivative", ["auto", "quadratic", "line"])
def test_quijotes_power_spectrum_and_wavelets_with_neutrinos(real_data, derivative):
    suite = JointQuijote(real_data)
    result = sf.forecast(**suite.draw(0), derivative={"Mnu": derivative}, kl_draws=1)
    assert result.sigma[:5] == pytest.approx([0.0100, 0.0088, 0.074, 0.025, 0.0013], rel=0.05)
    assert result.sigma[:5] == pytest.approx(suite.sigma(result.projection)[:5], rel=0.03)
    expected = dict.fromkeys(suite.NAMES) | {"Mnu": "steps" if derivative == "line" else None}
    assert limits(result) == expected
