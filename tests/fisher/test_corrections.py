"""Each correction and margin of the interval, on a suite whose answer is wrong without it."""

from dataclasses import replace

import numpy as np
import pytest

import stablefisher as sf
from internals import inputs_of
from stablefisher.estimator.compression import Part, Vector, Whitening
from stablefisher.estimator.covariance import AddedTerm, Covariance
from stablefisher.estimator.derivative_noise import DerivativeNoise, Means
from stablefisher.estimator.matrices import standardised
from stablefisher.fisher.errors import CorrectedErrors
from stablefisher.forecasts.selection import Selector
from synthetic import OFFSETS
from traps import PLAIN, Independent

FEW_POINTS = replace(PLAIN, points=6, varied=10, noise=0.01)


def trials(suite, count, selection="all", **options):
    """(3, trials, p) the error and the ends of its interval, over the truth."""
    found = []
    for seed in range(count):
        result = sf.forecast(**suite.draw(seed), selection=selection, **options)
        found.append([result.sigma, *result.sigma_interval.T] / suite.sigma(result.projection))
    return np.swapaxes(found, 0, 1)


def coverage(found):
    return ((found[1] <= 1) & (found[2] >= 1)).mean()


def test_points_picked_for_their_noise_are_not_taken_at_face_value():
    found = trials(Independent(300, 60, noise=4, points=60), 12, "paper", n_points=6)
    assert np.median(found[0]) > 0.9


def test_points_picked_for_the_covariances_noise_are_not_either():
    found = trials(Independent(30, 30, noise=0.1), 12, "information", n_points=12)
    assert np.median(found[0]) > 0.88


def test_the_optimism_raises_only_the_upper_end_since_halves_can_overstate_it():
    arrays = Independent(300, 60, noise=2, points=60).draw(0)
    chosen = Selector(inputs_of(arrays, n_points=6)).select("paper")
    low, high = (
        chosen.interval / CorrectedErrors(chosen.inputs, chosen.whitening, chosen.slopes).interval
    ).T
    assert low == pytest.approx(1)
    assert (high > 1.02).all()


def test_two_seeds_of_sub_boxes_that_share_noise():
    suite = replace(PLAIN, points=6, varied=40, subboxes=20, fiducial=8000, shared=0.5, noise=0.1)
    assert coverage(trials(suite, 40)) >= 0.88


def test_heavy_tails_bias_the_inverse_of_a_long_vectors_covariance():
    suite = replace(FEW_POINTS, fiducial=160, points=80, tails=5)
    assert coverage(trials(suite, 30)) >= 0.83


def test_heavy_tails_widen_the_covariances_scatter():
    assert coverage(trials(replace(FEW_POINTS, fiducial=40, points=3, tails=5), 150)) >= 0.9


def test_marginalising_gives_back_degrees_of_freedom():
    found = trials(replace(FEW_POINTS, fiducial=24, parameters=6, points=18), 25)
    assert coverage(found) >= 0.85


def test_a_cubic_term_too_faint_to_be_certain_of():
    suite = replace(PLAIN, points=6, fiducial=3000, offsets=OFFSETS[5], cubic=0.015, noise=0.25)
    assert coverage(trials(suite, 40)) >= 0.75


@pytest.mark.parametrize("seeds", [3, 12])
def test_the_variance_of_the_information_in_pure_noise(seeds):
    rng, sizes = np.random.default_rng(0), np.geomspace(1, 0.3, 30)
    found = []
    for _ in range(1500):
        rows = rng.standard_normal((seeds, 1, 30)) * sizes
        residuals = (rows - rows.mean(axis=0)) / np.sqrt(seeds * (seeds - 1))
        slopes = Means(rows.mean(axis=0), residuals, np.full((seeds, 1), 1 / seeds))
        moments = DerivativeNoise(slopes).moments(np.ones((1, 1)))
        found.append([moments.information.item(), moments.floor.item()])
    information, floor = np.transpose(found)
    assert abs(information.mean()) < 3 * information.std() / np.sqrt(1500)
    # With few seeds, the bound that keeps each estimate positive raises their mean a little.
    assert 0.9 < floor.mean() / information.var() < 1.3
    assert floor.min() > 0.1 * floor.mean()


def test_a_term_that_lowers_the_covariance_leaves_each_rows_leverage_alone():
    rng = np.random.default_rng(29)
    density = standardised(rng.normal(size=27))
    rows = density[:, None] + 0.3 * rng.normal(size=(27, 8))
    slope, vector = np.linspace(0.5, 1.5, 8)[None], Vector((Part("all", np.arange(8)),), 8)

    def median_factor(*added):
        covariance = Covariance(rows, np.zeros(27, int), np.zeros(8, int), added)
        noise = covariance.noise(Whitening(covariance.matrix, vector), slope, tails=True)
        return noise.factors(np.ones((1, 1)), np.zeros(1))[1]

    lowered = median_factor(AddedTerm(density @ rows / 27, -0.7))
    assert lowered == pytest.approx(median_factor(), rel=0.15)


def test_parameters_without_an_effect_leave_hartlaps_factor_alone():
    rng = np.random.default_rng(0)
    fiducial = rng.normal(size=(20, 8)).repeat(3, axis=0) + 0.05 * rng.normal(size=(60, 8))
    given = {"fiducial_seeds": np.arange(60) // 3, "selection": "all", "sharp_features": True}
    moved = {x: fiducial[:12] + x for x in (-1, 0, 1)}
    idle = dict.fromkeys((-1, 0, 1), fiducial[:12])
    alone = sf.forecast(fiducial, {"a": moved}, **given)
    beside = sf.forecast(fiducial, {"a": moved, "b": idle, "c": idle}, **given)
    assert alone.hartlap < 0.6  # the 0.85 of 60 independent rows would be wrong
    assert beside.hartlap == pytest.approx(alone.hartlap)
