"""Plans for the P³M suite and for its stand-in."""

import numpy as np
import pytest

import p3m
from planning import SETTINGS, loop, small_pilot, within_two
from stablefisher.forecasts.next_runs import next_runs, plan_record
from stand_in import StandIn


def planned(suite, **options):
    return next_runs({"f": ({"statistic": suite}, SETTINGS)}, **options)


@pytest.mark.parametrize(("statistic", "truth"), [("vvf", (0.25, 0.67)), ("hmf", (0.05, 0.25))])
def test_the_stand_in_has_the_suites_errors(statistic, truth):
    usable = (p3m.whole(statistic).fiducial > 0).mean(axis=0) > 0.2
    sigma = StandIn(statistic, 0).sigma(np.eye(len(usable))[:, usable])
    assert sigma == pytest.approx(truth, rel=0.1)


def test_a_small_pilot_gives_a_range_and_a_round_and_the_loop_ends_in_that_range():
    suite = small_pilot(StandIn("hmf", 0))
    found = suite.plan()
    record = plan_record(found)
    fewest, most = record["boxes_range"]
    assert fewest <= record["boxes"] <= most
    assert f"from {fewest:,} to {most:,} simulations" in record["text"]
    assert f"a round of {record['next_round']}," in record["text"]
    result, rounds = loop(suite)
    assert result.converged and suite.boxes <= 150
    assert rounds[0] == record["next_round"]
    assert fewest <= sum(rounds) <= most and within_two(record["boxes"], sum(rounds))


def test_the_first_round_gives_a_small_pilots_cosmologies_ten_seeds():
    suite = small_pilot(StandIn("vvf", 0))
    before = list(suite.rows)
    suite.follow(suite.plan())
    assert min(len(suite.rows[offsets]) for offsets in before) >= 10


def test_pairs_beyond_the_covariances_needs_get_no_twins():
    suite = p3m.papers(p3m.whole("vvf"))
    plan = planned(suite.only(suite.seeds.astype(int) <= 60)).plan
    assert plan.seeds.max() > 60 + plan.fiducial
    plan = planned(suite).plan
    # With 87 pairs along the degeneracy, and no further fiducial box, the real suite converges.
    assert within_two(plan.boxes, 2 * 87) and not plan.fiducial


def test_the_mass_functions_counts_agree_from_one_plan_to_the_next():
    whole = p3m.whole("hmf")
    om, ns = abs(whole.offsets / p3m.STEPS).round(2).T
    seeds = whole.seeds.astype(int)
    papers = ~whole.moved | ((np.maximum(om, ns) <= 2) & (seeds <= 10))
    added = ((om == 1) & (seeds <= 17)) | ((ns == 3.5) & (seeds <= 10))
    first, second = (planned(whole.only(rows)).plan for rows in (papers, papers | added))
    assert first.converges and second.converges
    assert within_two(first.boxes, added.sum() // 8 + second.boxes)
    # A cubic fit doesn't keep a plan off the degeneracy, where it then needs two lengths.
    along = abs(first.offsets[first.offsets.all(axis=1), 0])
    assert along.max() == pytest.approx(2 * along.min())


def test_the_share_of_the_draws_does_not_hang_on_the_vector_that_won():
    suite, vectors, shares = p3m.whole("vvf"), set(), []
    for last in (10, 20, 45, 101):
        found = planned(suite.only(~suite.moved | (suite.seeds.astype(int) <= last)), budget=0)
        vectors.add(found.analyses["f"].result.projection.shape[1])
        shares.append(found.precisions["f"].drawn[0])
    assert len(vectors) > 1
    assert 1 / 3 < shares[-1] < 1 / 2
    assert shares == pytest.approx([shares[-1]] * 4, abs=0.1)


def test_a_plan_asks_only_for_runs_that_can_be_measured():
    def measurable(values):
        return values.get("Om", 0) - 0.1 * values.get("ns", 0.9649) < 0.265

    suite = p3m.papers(p3m.whole("vvf"))
    assert not all(measurable(run.values) for run in planned(suite).runs())
    runs = planned(suite, measurable=measurable).runs()
    assert runs and all(measurable(run.values) for run in runs)
