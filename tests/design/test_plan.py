"""The planner, on a straight response with independent points, where the answers are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chi2

import stablefisher as sf
from hypercubes import Hypercube
from stablefisher.design.plan import Space, plan
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.analysis import analyse
from stablefisher.forecasts.record import complete_forecast
from stablefisher.suite.model import Parameter, Rows, suite_of

X = np.linspace(-1, 1, 8)
CENTRE = {"a": 1.0, "b": 2.0}
STEP = 0.02


def forecast(design, fiducial, noise, seed=0, **options):
    """`design` has the number of seeds at each pair of offsets of a and b."""
    rng = np.random.default_rng(seed)
    cosmic = rng.normal(size=(fiducial, len(X)))
    counts = {(0.0, 0.0): fiducial} | design
    a, b = np.repeat(list(counts), list(counts.values()), axis=0).T
    seeds = np.concatenate([np.arange(count) for count in counts.values()])
    values = 10 * (a[:, None] + b[:, None] * X) + cosmic[seeds]
    values += noise * rng.normal(size=values.shape)
    parameters = {"a": CENTRE["a"] + a, "b": CENTRE["b"] + b}
    options = {"selection": "all", "kl_draws": 1, **options}
    return sf.forecast_runs(values, parameters, CENTRE, seeds, **options)


def axes(seeds):
    return dict.fromkeys([(-STEP, 0.0), (STEP, 0.0), (0.0, -STEP), (0.0, STEP)], seeds)


def followed(design, plan):
    added = dict(zip(map(tuple, plan.offsets.tolist()), plan.seeds.tolist(), strict=True))
    return {place: design.get(place, 0) + added.get(place, 0) for place in design | added}


@pytest.mark.parametrize(
    ("limit", "fiducial", "noise"), [("covariance", 22, 0.002), ("derivatives", 300, 0.4)]
)
def test_following_a_plan_makes_the_errors_converge(limit, fiducial, noise):
    converged = []
    for seed in range(8):
        pilot = forecast(axes(10), fiducial, noise, seed)
        assert pilot.verdict.limit == limit
        design, more = followed(axes(10), pilot.plan), fiducial + pilot.plan.fiducial
        converged.append(forecast(design, more, noise, 100 + seed).converged)
    assert np.mean(converged) > 0.5


def test_a_noisy_covariance_is_given_the_fiducial_boxes_that_chi_squared_asks_for():
    plans = [forecast(axes(10), 22, 0.002, seed).plan for seed in range(5)]
    assert not any(plan.seeds.any() for plan in plans)
    # The fewest degrees of freedom for which the upper end of σ is within 25% of its median.
    fewest = next(n for n in range(5, 500) if chi2.median(n) / chi2.ppf(0.05, n) < 1.25**2)
    freedom = 22 + np.median([plan.fiducial for plan in plans]) - len(X)
    # A plan aims inside the tolerance, and so small a pilot may hide heavy tails.
    assert fewest < freedom < 4 * fewest


def test_noisy_slopes_are_given_longer_steps_within_the_allowed_range():
    free = forecast(axes(10), 300, 0.4).plan
    assert abs(free.offsets).max() > 3 * STEP
    narrow = {name: (value - STEP, value + STEP) for name, value in CENTRE.items()}
    held = forecast(axes(10), 300, 0.4, allowed=narrow).plan
    assert abs(held.offsets).max() <= STEP * (1 + 1e-9)
    assert held.boxes > 2 * free.boxes


def test_no_step_changes_a_parameter_by_over_a_quarter_of_its_value():
    precision = analyse(*forecast(axes(10), 300, 0.4)._source).precision
    large, small = (plan([precision], Space({"a": x, "b": x}, {})) for x in (1.0, 0.2))
    assert abs(small.offsets).max() <= 0.2 / 4 < abs(large.offsets).max()


def test_a_quiet_hypercube_is_given_enough_cosmologies_for_a_cubic():
    def of(suite):
        return sf.forecast_runs(**suite.draw(0), kl_draws=1, selection="all")

    suite = Hypercube(cosmologies=60, parameters=5, response=100)
    pilot = of(suite)
    assert pilot.verdict.limit == "few cosmologies"
    (added,) = pilot.plan.hypercubes
    assert of(replace(suite, cosmologies=60 + added.cosmologies)).converged


def test_the_verdict_gives_the_plans_numbers_and_no_others():
    result = forecast(axes(10), 30, 0.4)
    verdict, plan = result.verdict, result.plan
    assert verdict.more_varied_simulations == plan.seeds.sum() > 0
    assert verdict.more_fiducial_simulations == plan.fiducial > 0
    assert f"A plan of {plan.boxes} more simulations" in verdict.text


def test_a_converged_forecast_needs_no_runs():
    result = forecast(axes(30), 300, 0.01)
    assert result.converged
    assert (result.plan.boxes, result.plan.converges) == (0, True)


def test_a_cubic_in_one_forecast_does_not_make_long_steps_useless_to_another():
    rng = np.random.default_rng(1)
    cosmic = rng.normal(size=(400, len(X)))
    counts = {0.0: 400} | dict.fromkeys(STEP * np.array([-8, -1, 1, 8]), 10)
    runs = [Rows({"a": a}, list(map(str, range(n)))) for a, n in counts.items()]

    def precision(slope, derivative):
        values = np.concatenate([slope * a + cosmic[:n] for a, n in counts.items()])
        values += 0.4 * rng.normal(size=values.shape)
        suite = suite_of(runs, values, {"a": Parameter(STEP, CENTRE["a"])})
        options = ForecastOptions(
            statistics=("x",), selection="all", kl_draws=1, derivative=derivative
        )
        return complete_forecast("x", {"x": suite}, options).analysis.precision

    weak, strong = precision(1, "auto"), precision(100, "cubic")
    assert strong.converged and not weak.converged
    assert strong.pilot.curved and not weak.pilot.curved
    alone, both = (plan(aims, Space(CENTRE, {})) for aims in ([weak], [weak, strong]))
    assert alone.converges and both.converges
    assert both.boxes < 2 * alone.boxes
