"""Plans from a pilot: where they step, what they promise, and what comes of following them."""

from dataclasses import replace

import numpy as np
import pytest

import stablefisher as sf
from planning import SETTINGS, Curved, Suite, loop
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.next_runs import next_runs, plan_record, runs_csv
from stablefisher.suite.model import Parameter
from toy_summaries import altered, toy, variations_of


def pilot(trial=0, fiducial=400, seeds=10, **changes):
    suite = Suite(replace(Curved(2, trial), **changes), range(1, fiducial + 1))
    suite.add_pairs(range(1, seeds + 1))
    return suite


def plan(summaries, budget=None, parameters=(), **options):
    settings = ForecastOptions(statistics=("a",), **options)
    return next_runs({"f": ({"a": summaries}, settings)}, parameters, budget)


def test_the_plan_steps_along_the_degeneracy_and_beats_the_present_steps():
    suite = pilot(seeds=30, likeness=0.85)
    found = suite.plan()
    slopes = suite.world.slopes
    weakest = np.linalg.eigh(slopes @ slopes.T).eigenvectors[:, 0]
    step = found.plan.offsets[found.plan.seeds.argmax()]
    assert abs(step @ weakest) / np.linalg.norm(step) > 0.97
    planned, present = found.plan.intervals[0], found.plan.at_present_steps[0]
    assert (planned[:, 1] / planned[:, 0] < 1.6).all()
    assert (present[:, 1] / present[:, 0] > 1.6).all()


@pytest.mark.parametrize("bend", [0.02, 0.08])
def test_the_loop_converges_near_the_truth(bend):
    for trial in range(3):
        suite = pilot(trial, bend=bend)
        result, rounds = loop(suite)
        assert result.converged
        assert 0 < sum(rounds) < 800
        assert result.sigma == pytest.approx(suite.world.sigma(result.projection), rel=0.3)


def test_every_run_is_new():
    suite = pilot(fiducial=20, likeness=0.85)
    found = suite.plan()
    runs = found.runs()
    twins = {run.seed for run in runs if run.cosmology == "fiducial"}
    assert twins == set(map(str, range(21, 21 + found.plan.fiducial))) != set()
    before = sum(map(len, suite.rows.values()))
    for run in runs:
        suite.add(run.values, [run.seed])
    assert sum(map(len, suite.rows.values())) - before == len(runs) == found.plan.boxes


@pytest.mark.parametrize("budget", [0, 7, 25, 40])
def test_a_budget_is_never_passed(budget):
    found = pilot(fiducial=20, likeness=0.9).plan(budget=budget)
    assert budget - 2 <= len(found.runs()) <= budget
    assert not found.plan.converges


def test_steps_stay_in_the_allowed_range():
    noisy = toy(seeds=(200, 3), subboxes=1, noise=1.5)
    free, held = (plan(noisy, allowed=a).runs() for a in ({}, {"Om": (0.297, 0.331)}))
    assert max(abs(run.values["Om"] - 0.3138) for run in free) > 0.018
    assert all(0.297 <= run.values["Om"] <= 0.331 for run in held)
    with pytest.raises(sf.InputError, match="needs a fiducial value in it"):
        plan(noisy, allowed={"Om": (0.4, 0.5)})


def test_a_parameter_at_zero_goes_only_the_way_that_it_has_gone():
    plain = toy(p=1, seeds=(200, 20), subboxes=1, offsets=(0, 1), noise=0.3)
    one_way = replace(plain, parameters={"Om": Parameter(0.01569, 0.0)})
    values = {run.values["Om"] for run in plan(one_way).runs()} - {0}
    assert min(values) > 0
    assert len(values | {0.01569}) > 1  # a second offset shows the bend


def test_aiming_at_one_error_needs_fewer_boxes():
    plain = toy(seeds=(300, 5), subboxes=1, noise=0.1)
    rng, exact = np.random.default_rng(0), plain.along("ns")
    weak = {x: y + rng.normal(0, 0.06, y.shape) * bool(x) for x, y in exact.items()}
    summaries = altered(plain, variations=variations_of(plain) | {"ns": weak})
    assert plan(summaries, parameters=["Om"]).plan.boxes < plan(summaries).plan.boxes
    doubled = plan(summaries, parameters=["twice"], derived={"twice": "2 * ns"})
    assert doubled.precisions["f"].parameters == ("twice",)
    assert doubled.plan.boxes == plan(summaries, parameters=["ns"]).plan.boxes > 0


def test_a_converged_forecast_needs_no_runs():
    found = plan(toy(seeds=(300, 20)))
    assert (found.converged, found.runs()) == (True, [])
    assert "No more runs are needed" in plan_record(found)["text"]


def test_it_says_so_where_no_affordable_design_bounds_an_error():
    found = pilot(seeds=300, likeness=1.0, bend=0.0).plan(budget=20)
    assert "No design of up to 20 simulations is expected to bound" in plan_record(found)["text"]


def test_what_runs_cannot_mend_gets_none():
    found = pilot(seeds=60, likeness=0.0).plan()
    skewed = found.analyses["f"].joint
    tails = np.random.default_rng(0).gamma(0.1, 10, (400, 1)) * pilot().world.slopes[0]
    values = skewed.values.copy()
    values[skewed.fiducial_rows] += tails
    parts = {"statistic": replace(skewed, values=values)}
    stopped = next_runs({"f": (parts, SETTINGS)})
    assert stopped.runs() == []
    assert "More runs can't mend" in plan_record(stopped)["text"]


def test_the_table_has_a_row_for_each_box(tmp_path):
    runs = pilot().plan().runs()
    (tmp_path / "runs.csv").write_text(runs_csv(runs, ["p0", "p1"]))
    table = np.genfromtxt(tmp_path / "runs.csv", delimiter=",", names=True, skip_header=1)
    assert table["p1"].tolist() == [run.values["p1"] for run in runs]
    assert table["seed"].tolist() == [int(run.seed) for run in runs]


def test_a_parameter_with_its_own_baseline_is_moved_alone_and_with_its_seeds():
    plain = toy(seeds=(300, 12), subboxes=1, noise=1.5)
    om, centre = plain.along("Om"), plain.fiducial[:12]
    twins = {x: centre + (y - om[0]) for x, y in om.items()}
    runs = plan(altered(plain, variations=variations_of(plain) | {"Om": twins})).runs()
    moved = [run for run in runs if run.values["ns"] != 0.9649]
    assert {run.values["Om"] for run in moved} == {0.3138}
    assert {int(run.seed) for run in moved} <= set(range(1, 13))
