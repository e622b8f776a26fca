"""What must hold of every forecast, on parts of the P³M suite and on synthetic ones."""

from dataclasses import replace

import numpy as np
import pytest

import p3m
import stablefisher as sf
from calibration import run
from calibration_cases import Case
from heavy_tails import Moments, haloes, lognormal
from stablefisher.catalogs.catalog import Catalog
from stablefisher.statistics.measurement import Tiled, overdensities, shot_noise
from stablefisher.suite.join import joined_tilings
from stablefisher.suite.model import Parameter, Rows, suite_of
from synthetic import OFFSETS, Suite
from traps import PLAIN, Buried, Kinked, MassFunction

SHORT = {(1, 0): 6, (0, 1): 6}
LONGER = (
    SHORT,
    SHORT | {(2, 0): 6, (0, 2): 6},
    SHORT | {(2, 0): 6, (0, 2): 6, (4, 0): 6, (0, 4): 6},
)
# From plain numpy on all 554 boxes: σ(Om) and σ(ns), and each with the other fixed.
TRUE = {"hmf": ([0.050, 0.25], [0.0057, 0.028]), "vvf": ([0.25, 0.67], [0.058, 0.156])}
SYNTHETIC = Suite(fiducial=240, varied=40, offsets=OFFSETS[3], points=30, noise=0.3)


def part(statistic, seed, pairs=LONGER[1]):
    return p3m.Part(statistic, 30, pairs).draw(seed)


def suites(seed):
    return part("hmf", seed), part("vvf", seed), SYNTHETIC.draw(seed)


def statuses(result):
    return [one.status for one in result.verdict.errors.values()]


@pytest.mark.parametrize("statistic", TRUE)
def test_all_the_boxes_give_the_true_errors(statistic):
    result, (marginal, conditional) = sf.forecast(p3m.whole(statistic)), TRUE[statistic]
    low, high = result.sigma_interval.T
    assert result.converged
    assert ((low < marginal) & (marginal < high)).all()
    assert result.conditional_sigma == pytest.approx(conditional, rel=0.05)


def test_the_papers_boxes_give_the_mass_functions_error_with_ns_fixed():
    result = sf.forecast(p3m.papers(p3m.whole("hmf")), fixed="ns")
    assert result.converged
    assert result.sigma == pytest.approx([0.0057], rel=0.05)


# 1. More runs never make an error worse.


@pytest.mark.parametrize("seed", range(4))
def test_longer_steps_cost_neither_the_error_nor_its_verdict(seed):
    first, *later = (sf.forecast(**part("hmf", seed, pairs), fixed="ns") for pairs in LONGER)
    for result in later:
        assert not any("kinked" in reason for reason in result.set_aside.values())
        assert result.sigma[0] < first.sigma_interval[0, 1]
        assert result.converged or not first.converged


@pytest.mark.parametrize("seed", range(3))
def test_more_seeds_cost_neither_either(seed):
    arrays = replace(PLAIN, points=20, noise=0.2).draw(seed)
    fewer = {
        name: {x: rows[:20] for x, rows in own.items()}
        for name, own in arrays["variations"].items()
    }
    before = sf.forecast(**arrays | {"variations": fewer, "variation_seeds": None})
    after = sf.forecast(**arrays)
    assert before.converged and after.converged
    assert (after.sigma < before.sigma_interval[:, 1]).all()


@pytest.mark.parametrize("offsets", OFFSETS.values())
def test_a_kink_is_still_set_aside_at_any_lengths_of_step(offsets):
    assert list(sf.forecast(**Kinked(offsets=offsets).draw(0)).set_aside) == [0]


def test_whole_particles_are_still_caught():
    assert sf.forecast(**MassFunction(whole_particles=True).draw(0)).verdict.limit == "jitter"


def test_a_grid_of_paired_steps_is_no_hypercube():
    """As AbacusSummit's: one seed, with an amplitude that is tuned anew for each run."""
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 24)
    slopes, shared = np.cos(np.pi * np.outer(range(8), x)), rng.normal(size=(8, 24))
    axes, some = np.eye(8), np.eye(8)[[1, 2, 3, 6, 7]]
    steps = np.vstack([axes, -axes, some / 4, -some / 4, 3.6 * axes[2]])
    steps[:, 2] += 0.014 + 0.002 * rng.normal(size=27)
    runs = np.repeat(np.vstack([np.zeros(8), steps]), 8, axis=0)
    values = runs @ slopes + np.tile(shared, (28, 1)) + 0.03 * rng.normal(size=(len(runs), 24))
    for rows in (np.s_[: 17 * 8], np.s_[:]):
        parameters = dict(zip("abcdefgh", runs[rows].T, strict=True))
        fiducial, seeds = dict.fromkeys(parameters, 0.0), np.zeros(len(runs[rows]), dtype=int)
        result = sf.forecast_runs(
            values[rows], parameters, fiducial, seeds, covariance_from=(np.eye(24), "exact")
        )
        assert result.converged
        assert result.sigma == pytest.approx(np.diag(np.linalg.inv(slopes @ slopes.T)) ** 0.5, 0.03)


# 2. The same question gets the same answer.


@pytest.mark.parametrize("seed", range(2))
def test_a_conditional_error_is_that_of_the_forecast_with_the_others_fixed(seed):
    for arrays in suites(seed):
        full = sf.forecast(**arrays, priors={"Om": 0.1})
        for k, (name, other) in enumerate([("Om", "ns"), ("ns", "Om")]):
            alone = sf.forecast(**arrays, priors={"Om": 0.1}, fixed=other)
            assert alone.sigma[0] == pytest.approx(full.conditional_sigma[k])
            assert alone.sigma_interval[0] == pytest.approx(full.conditional_interval[k])
            assert alone.verdict.errors[name] == full.conditional_verdicts[name]


# 3. More knowledge never widens an error.


@pytest.mark.parametrize("seed", range(2))
def test_a_prior_never_widens_an_error(seed):
    rng = np.random.default_rng(seed)
    for arrays in suites(seed):
        on_om, on_ns = ({name: 10 ** rng.uniform(-2.5, 0)} for name in ("Om", "ns"))
        sigma = [
            sf.forecast(**arrays, priors=priors).sigma for priors in ({}, on_ns, on_ns | on_om)
        ]
        assert (sigma[1] <= sigma[0]).all()
        assert (sigma[2] <= sigma[1]).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_joint_vector_contains_its_parts_own(seed):
    parts = {name: part(name, seed)["fiducial"] for name in ("hmf", "vvf")}
    joint = sf.forecast(parts, fixed="ns", gain_over="hmf")
    for name, points in (("hmf", np.s_[:27]), ("vvf", np.s_[27:])):
        alone = sf.forecast(parts[name], fixed="ns")
        ours, theirs = joint.projection[points], alone.projection
        assert ours @ np.linalg.lstsq(ours, theirs)[0] == pytest.approx(
            theirs, abs=1e-6 * theirs.max()
        )
        assert joint.sigma[0] < alone.sigma_interval[0, 1]
    (row,) = joint.gains.rows
    assert ("Nothing was gained" in row.text) == (row.gain[0] <= 1)


# 4. A survey keeps its shot noise.


def unclustered(seed, boxes=60, count=500):
    """The density of tracers at random places in the eight halves of boxes of 1,000 Mpc/h."""
    rng, tiled = np.random.default_rng(seed), []
    for number in rng.poisson(count, boxes):
        tracers = Catalog(positions=rng.uniform(0, 1000, (number, 3)), box_size=1000.0)
        densities = overdensities(tracers, 2)[None]
        values = number / count * (1 + densities[..., None])
        tiled.append(Tiled(values, densities, shot_noise(tracers, 2)))
    return suite_of(
        [Rows({}, [str(box) for box in range(boxes) for _ in range(8)])],
        np.concatenate([one.values[0] for one in tiled]),
        {"A": Parameter(0.1, 1.0)},
        mean_derivatives={"A": np.ones(1)},
        subboxes=joined_tilings(tiled, 1000.0, of_whole_boxes=False),
        volume=500.0**3,
    )


@pytest.mark.parametrize("seed", range(3))
def test_scaling_to_a_survey_takes_no_shot_noise_away(seed):
    result = sf.forecast(unclustered(seed), exact="A", survey_volume=5e10)
    assert result.converged
    assert result.sigma[0] == pytest.approx((500 * 50) ** -0.5, rel=0.07)


def test_a_survey_without_a_super_sample_term_is_a_lower_limit_unless_it_is_periodic():
    suite = replace(p3m.whole("hmf"), subboxes=None)
    survey, boxes = (
        sf.forecast(suite, fixed="ns", survey_volume=1e9, periodic=x) for x in (False, True)
    )
    assert (survey.verdict.limit, survey.sigma_interval[0, 1]) == ("periodic boxes", np.inf)
    assert boxes.converged
    assert boxes.sigma == pytest.approx(survey.sigma)


# 5. An error is quotable only if nothing that it rests on is in doubt.


def test_a_slope_that_is_only_noise_leaves_the_other_error_unknown():
    """In about one draw in fifty, as in this one, it passes for measured."""
    result = sf.forecast(**Buried().draw(31))
    assert np.isfinite(result.sigma_interval[1, 1])
    assert result.sigma[0] < Buried().sigma(result.projection)[0] / 2
    assert statuses(result) == 2 * ["not converged"]


def test_an_error_that_skewed_points_move_out_of_its_interval_is_withheld(real_data):
    fiducial = {"Om": 0.3175, "Ob": 0.049, "h": 0.6711, "ns": 0.9624, "s8": 0.834}
    suite = sf.read_summaries(real_data / "quijote_lh_betti.npz", fiducial=fiducial)
    result = sf.forecast(suite, parameters=["Om", "s8"])
    assert result.scatter.sigma_without[0] == pytest.approx(0.0056, rel=0.04)
    assert [one.limit for one in result.verdict.errors.values()] == 2 * ["non-Gaussian"]


# The boxes bear the forecast out.


def test_the_varied_runs_are_recovered_and_the_boxes_scatter_as_claimed():
    result = sf.forecast(p3m.whole("vvf"))
    found = result.recovery
    assert found.true.shape == (20, 2)
    assert (abs(found.recovered - found.true) < 4 * found.noise + 0.1 * result.sigma).all()
    along = abs(found.true).min(axis=1) > 0
    assert found.recovered[along] == pytest.approx(found.true[along], rel=0.3)
    assert found.scatter == pytest.approx([1, 1], abs=0.05)


def given(wrong):
    """The mass function's runs, with a matrix that `wrong` makes from the other boxes' rows."""
    whole = p3m.whole("hmf")
    rows = whole.values[~whole.moved & (whole.seeds.astype(int) > 30), :16]
    suite = whole.only(whole.seeds.astype(int) <= 30)
    suite = replace(suite, values=suite.values[:, :16], coordinates=suite.x[:16], bin_edges=None)
    return sf.forecast(suite, fixed="ns", covariance_from=(wrong(rows), len(rows)))


@pytest.mark.parametrize(
    "wrong",
    [
        lambda rows: np.cov(rows.T) / 4,
        lambda rows: np.cov((rows * np.linspace(0.2, 1, 16)).T),
    ],
)
def test_the_suites_own_boxes_refute_a_wrong_matrix(wrong):
    result = given(wrong)
    assert (result.verdict.limit, result.sigma_interval[0, 1]) == ("given covariance", np.inf)


def test_a_right_matrix_passes_even_beside_boxes_that_scatter_less():
    right = given(lambda rows: np.cov(rows.T))
    assert right.converged
    assert right.recovery.scatter == pytest.approx([1], abs=0.12)
    beside_fixed_amplitudes = given(lambda rows: 9 * np.cov(rows.T))
    assert beside_fixed_amplitudes.converged
    assert "Fixed amplitudes" in beside_fixed_amplitudes.verdict.text


def level_and_tilt(fiducial, matrix, **options):
    """Two nearly parallel slopes, of which the sum is measured far better than either."""
    x = np.linspace(-1, 1, fiducial.shape[1])
    slopes = {"a": 1 + 0.1 * x, "b": 1 - 0.1 * x}
    runs = {k: {h: fiducial[:20] + h * slope for h in (-1, 1)} for k, slope in slopes.items()}
    options |= {"fiducial_values": {"a": 1, "b": 1}, "derived": {"total": "a + b"}}
    return sf.forecast(fiducial, runs, covariance_from=matrix and (matrix[0], "exact"), **options)


def test_a_matrix_that_is_wrong_only_for_a_derived_parameter_is_refuted():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, 12)) + rng.normal(size=(600, 1))
    assert level_and_tilt(rows, [np.eye(12)]).verdict.limit == "given covariance"
    assert level_and_tilt(rows, [np.eye(12) + 1]).converged
    assert level_and_tilt(rows[:3], [1e-4 * (np.eye(12) + 1)]).verdict.limit == "given covariance"


def test_a_given_matrix_is_not_taken_as_diagonal_unless_it_is():
    slope = {"a": {-1: -np.ones(12), 1: np.ones(12)}}
    options = {"exact": "a", "covariance": "diagonal"}
    each = (
        sf.forecast(None, slope, covariance_from=(np.eye(12) + x, 900), **options) for x in (0, 1)
    )
    assert [result.verdict.limit for result in each] == [None, "diagonal"]


@pytest.mark.parametrize("given", [False, True])
def test_a_skewed_estimate_of_a_derived_parameter_is_withheld(given):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2000, 12)) + rng.exponential(size=(2000, 1))
    result = level_and_tilt(rows, [np.eye(12) + 1] if given else None)
    assert [one.limit for one in result.verdict.errors.values()] == [None, None, "non-Gaussian"]


def test_quijotes_boxes_refute_a_matrix_in_other_units(real_data):
    suite = sf.read_summaries(real_data / "quijote_pk.npz", suite="quijote")
    rows, k = suite.fiducial, suite.x
    right, *wrong = (
        np.cov((rows * x).T) for x in (1, 1 / rows.std(0), k, np.where(k < 0.1, 0.2, 1))
    )
    forecasts = [
        sf.forecast(suite, fixed="Mnu", covariance_from=(m, 1000)) for m in (right, *wrong)
    ]
    assert [one.verdict.limit for one in forecasts] == [None, *3 * ["given covariance"]]


# Heavy tails in a few boxes.


@pytest.mark.parametrize("orders", [(2,), (2, 3), (2, 3, 4)])
def test_the_interval_holds_for_moments_of_a_skewed_field_in_one_box(orders):
    found = run(Case("moments", Moments(lognormal(300), orders)), 30)
    assert found.coverage >= 0.8
    assert found.misled() <= 1 / 30


def test_a_box_with_one_great_cluster_is_not_called_damaged(real_data):
    fields = haloes(real_data / "p3m", "m200b")
    for box in np.argsort(fields.max(axis=(1, 2, 3)))[-5:]:
        result = sf.forecast(**Moments(fields[[box]] + 1, (2,)).draw([0, 0]))
        assert not result.converged
