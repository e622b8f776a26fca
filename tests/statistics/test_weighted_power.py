"""Weights and cross-spectra, against sums over every pair of different points."""

import numpy as np
import pytest

import stablefisher as sf
from direct_sums import direct_cross

BOX = 100.0
HARMONICS = np.array([0.5, 2.5, 4.5, 6.5])
EDGES = HARMONICS * 2 * np.pi / BOX

rng = np.random.default_rng(0)
POINTS = rng.normal(rng.uniform(0, BOX, (20, 3)), [2, 6, 3], (6, 20, 3)).reshape(-1, 3)
MASSES, MARKS = 1e13 * rng.lognormal(size=120), rng.normal(1, 1, 120)


@pytest.mark.parametrize(
    ("arguments", "second", "second_weights"),
    [
        ({}, POINTS[:80], MASSES[:80]),
        ({"other_weights": MARKS[:80]}, POINTS[:80], MARKS[:80]),
        ({"other": POINTS[80:]}, POINTS[80:], np.ones(40)),
        ({"other": POINTS[:49:-1], "other_weights": MARKS[50:]}, POINTS[:49:-1], MARKS[50:]),
    ],
    ids=["weighted", "two weights", "separate samples", "overlapping samples"],
)
def test_it_is_the_sum_over_pairs_of_different_points(arguments, second, second_weights):
    found = sf.power_spectrum(POINTS[:80], BOX, EDGES, axis="y", weights=MASSES[:80], **arguments)
    direct = direct_cross(POINTS[:80], MASSES[:80], second, second_weights, BOX, HARMONICS, axis=1)
    np.testing.assert_allclose(found, direct, atol=1e-3 * direct[0].min())


def test_samples_on_different_meshes_keep_their_phases():
    """So many points get a finer mesh."""
    many = np.tile(POINTS[:80], (15_000, 1))
    found = sf.power_spectrum(many, BOX, EDGES, other=POINTS[80:])
    direct = direct_cross(POINTS[:80], np.ones(80), POINTS[80:], np.ones(40), BOX, HARMONICS)
    np.testing.assert_allclose(found, direct, atol=3e-3 * direct[0].min())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"weights": MARKS[1:]}, "must be 120 real numbers"),
        ({"weights": MARKS * 1j}, "must be 120 real numbers"),
        ({"weights": np.r_[MARKS[1:], np.nan]}, "row 119 is NaN"),
        ({"weights": MARKS - MARKS.mean()}, "positive sum"),
        ({"other": POINTS[:5], "other_weights": MARKS}, "second sample: the weights must be 5"),
        ({"other": POINTS.T}, "second sample: positions must have shape"),
    ],
)
def test_refusals(arguments, cause):
    with pytest.raises(sf.InputError, match=cause):
        sf.power_spectrum(POINTS, BOX, EDGES, **arguments)
