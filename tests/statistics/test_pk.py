"""The power spectrum as a statistic of a config."""

import numpy as np
import pytest

import stablefisher as sf
from direct_sums import direct_multipoles
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.statistics.fourier import PowerSpectrum
from stablefisher.statistics.statistic import Box

REAL, REDSHIFTED = TracerSettings(), TracerSettings(redshift_space="x")


@pytest.mark.parametrize(("sample", "orders"), [(REAL, [0]), (REDSHIFTED, [0, 2, 4])])
def test_the_points_are_the_multipoles_about_the_tracers_line_of_sight(sample, orders):
    positions = np.random.default_rng(0).uniform(0, 100, (300, 3)) * [0.3, 1, 1]
    tracers = sf.Catalog(positions, 100.0, line_of_sight=sample.redshift_space)
    statistic = PowerSpectrum().for_sample(sample, Box(100.0, 1, None))
    direct = direct_multipoles(positions, 100, np.arange(0.5, 8), orders, axis=0)
    np.testing.assert_allclose(statistic.measure(tracers, 1), [direct.ravel()], rtol=1e-3, atol=3)
    np.testing.assert_allclose(statistic.points(), np.tile(range(1, 8), len(orders)) * np.pi / 50)
    assert len(set(statistic.point_names())) == 7 * len(orders)


@pytest.mark.parametrize(
    ("size", "subboxes", "bins"), [(10, 1, 4), (25, 1, 4), (200, 3, 4), (200, 1, 15), (1000, 1, 20)]
)
def test_the_default_bins_suit_any_box_and_any_h(size, subboxes, bins):
    box = Box(size, subboxes, 0.67)
    statistic = PowerSpectrum().for_sample(REDSHIFTED, box)
    assert not list(statistic.faults(REDSHIFTED, box))
    assert len(statistic.points()) == 3 * bins
    assert statistic.edges[-1] <= 0.5 or size < 50
    assert statistic == PowerSpectrum().for_sample(REDSHIFTED, box._replace(h=0.8))
    assert statistic == PowerSpectrum.model_validate_json(statistic.model_dump_json())


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ({"k_max": 0.05}, "k_max: 0.05 h/Mpc leaves no bin in a cube of side 100"),
        ({"k_max": 1e300}, "k_max: the bins reach k = 1e+300 h/Mpc, but the limit"),
        ({"edges": [0.02, 0.05, 0.2]}, "edges: the bin from k = 0.02 to 0.05 h/Mpc holds no mode"),
        (
            {"edges": [0.05, 0.07, 0.2]},
            "edges: the modes from k = 0.05 to 0.07 h/Mpc lie at too few",
        ),
    ],
)
def test_bins_that_a_sub_box_cannot_fill_are_faults(keys, fault):
    box = Box(200.0, 2, None)
    [found] = PowerSpectrum(**keys).for_sample(REDSHIFTED, box).faults(REDSHIFTED, box)
    assert found.startswith(fault)


def test_one_angle_is_enough_for_the_monopole():
    box = Box(100.0, 1, None)
    assert not list(PowerSpectrum(edges=[0.1, 0.11]).for_sample(REAL, box).faults(REAL, box))


def test_the_monopole_comes_first():
    assert PowerSpectrum(multipoles=[2, 0, 2]).multipoles == (0, 2)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"multipoles": [2, 4]}, "must include the monopole"),
        ({"edges": [0.2, 0.1]}, "must increase"),
        ({"edges": [0.1, 0.2], "k_max": 0.3}, "either edges"),
    ],
)
def test_contradictory_keys_are_refused(keys, cause):
    with pytest.raises(sf.InputError, match=cause):
        PowerSpectrum.checked(**keys)
