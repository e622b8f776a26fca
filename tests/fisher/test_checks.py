"""Each reason to withhold `converged`: a suite that has it, and a clean one that passes."""

from dataclasses import replace

import numpy as np
import pytest

import stablefisher as sf
from synthetic import OFFSETS
from traps import PLAIN, Altered, Curved, Kinked, MassFunction, Skewed

SIGHTS = replace(PLAIN, fiducial=180, subboxes=3, shared=0.9, noise=0.01)


def forecast(suite, seed=0, **options):
    arrays = suite if isinstance(suite, dict) else suite.draw(seed)
    return sf.forecast(**arrays | options, kl_draws=1)


def holds(result, suite):
    truth, (low, high) = suite.sigma(result.projection), result.sigma_interval.T
    return bool(((low <= truth) & (truth <= high)).all())


@pytest.mark.parametrize(
    "suite",
    [
        PLAIN,
        Curved("logarithm", 0.15),
        Curved("logarithm", 0.1, (0, 1, 2)),
        Curved("saturating", 0.3, OFFSETS[5]),
        MassFunction(whole_particles=False),
    ],
)
def test_a_clean_suite_or_a_mild_curve_converges(suite):
    results = [forecast(suite, seed) for seed in range(4)]
    assert sum(result.converged for result in results) >= 3
    assert not any(result.set_aside for result in results)
    for result in results:
        assert result.sigma == pytest.approx(suite.sigma(result.projection), rel=0.25)


@pytest.mark.parametrize(
    "suite",
    [
        Curved("logarithm", 0.8),
        Curved("logarithm", 0.8, (0, 1, 2)),
        Curved("saturating", 1.5, OFFSETS[5]),
    ],
)
def test_long_steps_widen_the_interval_and_withhold_the_verdict(suite):
    result = forecast(suite)
    assert abs(np.log(result.sigma / suite.sigma(result.projection))).max() > 0.1
    assert (result.verdict.limit, result.verdict.more_seeds) == ("steps", 0)
    assert "half of those steps" in result.verdict.text
    assert holds(result, suite)


def test_the_fiducial_shows_long_steps_where_offset_0_is_missing():
    arrays = Curved("logarithm", 0.8).draw(0)
    for by_offset in arrays["variations"].values():
        del by_offset[0]
    assert forecast(arrays).verdict.limit == "steps"


def test_an_exponential_is_corrected_by_fitting_its_logarithm():
    suite = Curved("exponential", 1.5)
    result, plain = forecast(suite), forecast(suite, derivative="difference")
    assert result.derivatives["a"] == "central of the logarithm"
    assert result.converged
    assert result.sigma == pytest.approx(suite.sigma(result.projection), rel=0.1)
    assert plain.sigma != pytest.approx(suite.sigma(plain.projection), rel=0.1)
    assert not plain.converged


def test_a_single_step_to_one_side_needs_the_users_word():
    suite = Curved("logarithm", 0.05, (0, 1), varied=200)
    assert forecast(suite).verdict.limit == "one-sided"
    assert forecast(suite, derivative={"a": "line"}).verdict.limit == "one-sided"
    assert forecast(suite, derivative={"a": "line"}, exact=["b"]).converged


def test_a_line_that_the_runs_contradict_is_not_taken_on_trust():
    assert forecast(Curved("saturating", 1, OFFSETS[5]), derivative="line").verdict.limit == "steps"


def test_each_parameter_has_its_own_stencil():
    arrays = replace(PLAIN, offsets=OFFSETS[5]).draw(0)
    result = forecast(arrays, derivative={"Om": "cubic", "ns": "difference"}, selection="all")
    assert result.derivatives == {"Om": "cubic", "ns": "central"}
    by_offset, step = arrays["variations"]["Om"], arrays["steps"]["Om"]
    y = {round(x / step): values.mean(axis=0) for x, values in by_offset.items()}
    slope = (8 * (y[1] - y[-1]) - (y[2] - y[-2])) / (12 * step)
    fisher = slope @ np.linalg.solve(np.cov(arrays["fiducial"].T), slope) * result.hartlap
    assert result.cross_checks.standard.fisher[0, 0] == pytest.approx(fisher)


def test_an_exact_derivative_keeps_the_verdict():
    arrays = PLAIN.draw(0)
    arrays["variations"]["shot"] = {0: np.zeros(40), 1: np.full(40, 0.01)}
    arrays["steps"] = arrays["steps"] | {"shot": 1}
    assert forecast(arrays).verdict.status == "not assessed"
    assert forecast(arrays, exact=["shot"]).converged


@pytest.mark.parametrize("selection", ["auto", "all", "paper", "information"])
def test_a_kinked_point_is_set_aside(selection):
    result = forecast(Kinked(), selection=selection)
    assert result.set_aside == {0: "kinked in a"}
    assert result.sigma == pytest.approx(Kinked().sigma(result.projection), rel=0.15)


def test_a_bend_is_no_kink_for_being_unlike_that_of_another_multipole():
    rng = np.random.default_rng(0)
    fiducial, runs = 10 + rng.normal(size=(400, 3)), {}
    for x in (-1, 0, 1):
        response = x * np.array([1, 0.3, 0.3]) + x**2 * np.array([0.5, 0, 0])
        runs[x] = fiducial[:30] + response + 0.01 * rng.normal(size=(30, 3))
    arrays = {"fiducial": fiducial, "variations": {"a": runs}}
    assert not forecast(arrays, coordinates=[0.1, 0.1, 0.1]).set_aside
    assert list(forecast(arrays, coordinates=[0.1, 0.2, 0.3]).set_aside) == [0]


def test_a_cubic_that_only_the_finer_modes_show_is_fitted():
    rng, x = np.random.default_rng(0), (np.arange(40) + 0.5) / 40
    fiducial, fine, runs = rng.normal(size=(1500, 40)), np.cos(20 * np.pi * x), {}
    for k in (-2, -1, 0, 1, 2):
        response = k * (0.3 + fine) + 0.08 * k**3 * fine
        runs[k] = fiducial[:30] + response + 0.2 * rng.normal(size=(30, 40))
    result = sf.forecast(fiducial, {"a": runs}, coordinates=x, sharp_features=True)
    assert (result.derivatives["a"], result.converged) == ("cubic", True)
    assert result.sigma[0] == pytest.approx(1 / np.linalg.norm(0.3 + fine), rel=0.05)


def test_a_kinked_point_that_is_given_withholds_the_verdict():
    result = forecast(Kinked(), points=range(12))
    assert (result.sigma < 0.5 * Kinked().sigma(np.arange(12))).all()
    assert (result.verdict.limit, result.verdict.findings[0].points) == ("kink", (0,))


@pytest.mark.parametrize("coordinates", [np.arange(15), None])
def test_whole_particles_are_named(coordinates):
    suite = MassFunction(whole_particles=True)
    for seed in range(4):
        result = forecast(suite, seed, coordinates=coordinates)
        assert (result.sigma < 0.5 * suite.sigma(np.arange(15))).all()
        assert result.verdict.limit == "jitter"
        assert np.isinf(result.sigma_interval[:, 1]).all()


def test_jitter_that_is_linear_in_the_parameter_is_named_unless_it_is_real():
    arrays = replace(PLAIN, likeness=0.9, noise=0.01).draw(0)
    pattern = 0.1 * arrays["fiducial"].std(axis=0) * (-1) ** np.arange(40) / arrays["steps"]["Om"]
    for offset, values in arrays["variations"]["Om"].items():
        arrays["variations"]["Om"][offset] = values + offset * pattern
    assert forecast(arrays).verdict.limit == "jitter"
    assert forecast(arrays, sharp_features=True).converged


def test_one_seed_is_said_to_be_taken_as_independent_sub_boxes():
    one, two = (forecast(replace(PLAIN, varied=n, subboxes=20)) for n in (20, 40))
    assert "its sub-boxes are taken as independent" in one.verdict.text
    assert (one.whole_seeds.any(), two.whole_seeds.all()) == (False, True)
    assert "independent" not in two.verdict.text


def test_lines_of_sight_count_as_fewer_realizations():
    results = [forecast(SIGHTS, seed, selection="all") for seed in range(10)]
    ratios = [result.sigma / SIGHTS.sigma(np.arange(40)) for result in results]
    assert np.mean(ratios) == pytest.approx(1, abs=0.08)
    assert results[0].hartlap < 0.75 * (180 - 42) / 179
    independent = forecast(replace(SIGHTS, shared=0), selection="all")
    assert independent.hartlap == pytest.approx((180 - 42) / 179, rel=0.03)


@pytest.mark.parametrize("stacked", [False, True])
def test_lines_of_sight_without_seeds_are_noticed(stacked):
    arrays = Altered("no seeds", SIGHTS).draw(0)
    if stacked:
        arrays["fiducial"] = np.vstack([arrays["fiducial"][k::3] for k in range(3)])
    verdict = forecast(arrays).verdict
    assert verdict.limit == "correlated rows"
    assert f"the fiducial that lie {60 if stacked else 1} apart" in verdict.text


def test_repeated_rows_count_once():
    arrays = replace(PLAIN, fiducial=80).draw(0) | {"fiducial_seeds": None, "variation_seeds": None}
    doubled = {
        name: {x: np.tile(values, (2, 1)) for x, values in by_offset.items()}
        for name, by_offset in arrays["variations"].items()
    }
    repeated = forecast(arrays, fiducial=np.tile(arrays["fiducial"], (3, 1)), variations=doubled)
    assert repeated.sigma_interval == pytest.approx(forecast(arrays).sigma_interval)
    assert (repeated.covariance_realizations, *repeated.derivative_realizations) == (80, 60, 60)
    assert "only repeated others" in repeated.verdict.text


def test_small_counts_that_agree_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    counts = rng.poisson(4, (500, 2))
    moved = {x: counts[:100] + rng.poisson(1 + x, (100, 2)) - 1 for x in (-0.5, 0, 0.5)}
    assert sf.forecast(counts, {"a": moved}, {"a": 0.5}).covariance_realizations == 500


@pytest.mark.parametrize("with_centre", [True, False])
def test_an_offset_that_copies_the_fiducial_is_refused(with_centre):
    arrays = Curved("logarithm", 0.1).draw(0)
    arrays["variations"]["a"][1] = arrays["fiducial"][:60]
    if not with_centre:
        del arrays["variations"]["a"][0]
    with pytest.raises(sf.InputError, match="a at offset 1 are copies of the fiducial's"):
        forecast(arrays)


def test_one_unmatched_offset_is_named_but_an_unmatched_suite_is_only_noisy():
    stray, throughout = (forecast(Altered(fault)).verdict for fault in ("stray", "unmatched"))
    assert "Om at offset -0.01569 aren't seed-matched" in stray.text
    assert stray.more_seeds == 0
    assert "seed-matched" not in throughout.text


def test_a_skewed_estimator_is_shown_with_the_error_without_its_points():
    result = forecast(Skewed())
    assert result.verdict.limit == "non-Gaussian"
    assert result.scatter.outlying_points.tolist() == [10, 11]
    assert result.scatter.sigma_without == pytest.approx(Skewed().sigma(np.arange(10)), rel=0.1)
    assert result.scatter.counts.sum(axis=1).tolist() == [800, 800]
    assert forecast(Skewed(), exclude=[10, 11]).converged


def test_a_diagonal_covariance_is_only_for_independent_points():
    assert forecast(PLAIN, covariance="diagonal").verdict.limit == "diagonal"
    assert forecast(Curved("logarithm", 0.1), covariance="diagonal").converged


def test_advice_counts_simulations():
    suite = replace(PLAIN, fiducial=800, varied=48, subboxes=8, noise=0.9)
    result = forecast(suite)
    verdict = result.verdict
    assert verdict.more_varied_simulations + verdict.more_fiducial_simulations == result.plan.boxes
    assert verdict.more_derivative_realizations == 8 * verdict.more_seeds > 0
    assert f"A plan of {result.plan.boxes:,} more simulations" in verdict.text
    assert result.simulations == 100 + 6 * 5


def test_a_few_of_an_offsets_rows_that_copy_the_fiducial_are_refused():
    arrays = Curved("logarithm", 0.1).draw(0)
    arrays["variations"]["a"][1][:18] = arrays["fiducial"][:18]
    with pytest.raises(sf.InputError, match="30% of the rows of a at offset 1 are copies"):
        forecast(arrays)


def test_rounded_copies_in_any_order_are_noticed():
    arrays = replace(PLAIN, fiducial=80).draw(0) | {"fiducial_seeds": None}
    rows = np.vstack([arrays["fiducial"].round(digits) for digits in (5, 6, 7)])
    verdict = forecast(arrays, fiducial=np.random.default_rng(0).permutation(rows)).verdict
    assert verdict.limit == "correlated rows"
    assert "near twin" in verdict.text


def test_few_fiducial_boxes_leave_what_their_sub_boxes_share_uncertain():
    suite = replace(PLAIN, points=20, fiducial=192, varied=192, subboxes=64, shared=0.3, noise=0.01)
    results = [forecast(suite, seed, selection="all") for seed in range(10)]
    assert sum(result.verdict.limit == "covariance" for result in results) >= 8
    # From 192 independent rows, the ends would be within a factor 1.25.
    assert np.median([np.divide(*result.sigma_interval.T) for result in results]) < 1 / 2
    assert forecast(replace(suite, fiducial=448, varied=448, shared=0)).converged


def test_a_logarithm_that_itself_bends_is_not_trusted():
    arrays = Curved("exponential", 1.0).draw(0)
    mean = arrays["fiducial"].mean(axis=0)
    arrays["variations"] = {
        "a": {x: arrays["fiducial"][:60] + mean * (1.2 * x + 0.72 * x**2) for x in (-1, 0, 1)}
    }
    result = forecast(arrays)
    assert (result.derivatives["a"], result.verdict.limit) == ("central of the logarithm", "steps")


def test_a_bias_beside_a_kink_is_named_as_jitter():
    arrays = MassFunction(whole_particles=False).draw(0)
    scatter = arrays["fiducial"].std(axis=0)
    for offset, values in arrays["variations"]["om"].items():
        values[:, 0] -= 25 * scatter[0] * (offset != 0)
        values[:, 1] -= 0.5 * scatter[1] * np.sign(offset)
    result = forecast(arrays)
    assert (list(result.set_aside), result.verdict.limit) == ([0], "jitter")
    assert np.isinf(result.sigma_interval[:, 1]).all()


def test_small_counts_are_not_far_from_gaussian_for_being_whole():
    counts = np.random.default_rng(0).poisson(2, (2000, 1)).astype(float)
    moved = {x: counts[:40] + x for x in (-0.5, 0, 0.5)}
    assert sf.forecast(counts, {"a": moved}, {"a": 0.5}, kl_draws=1).converged
