"""Scatter in the ranking, and repeated draws of it and of galaxies."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

from stablefisher import Catalog, InputError
from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.formats.hdf5 import write_catalog
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.catalogs.tracers import absent_share, select_tracers

HALOES, TRACERS, BOX = 60_000, 3000, 100.0
CUTS = {"min_particles": 0, "relaxed": None, "hosts_only": False, "keep": ["id"]}
RANKED = {"density": TRACERS / BOX**3, "rank_by": "m200b", "scatter": 0.2}
HOD = {"log_m_min": 12.3, "sigma_log_m": 0.3, "log_m0": 16, "log_m1": 16, "alpha": 1}


def box():
    """N(> M) ∝ 1/M from 10¹¹ Msun/h."""
    rng = np.random.default_rng(0)
    columns = {"m200b": 1e11 / rng.uniform(size=HALOES), "id": np.arange(HALOES)}
    positions = rng.uniform(0, BOX, (HALOES, 3))
    return Catalog(positions, BOX, columns, omega_m=0.3, h=1.0, redshift=0.0)


@pytest.fixture
def chosen(tmp_path):
    def ids(haloes, repeat=0, **settings):
        write_catalog(tmp_path / "a.h5", haloes)
        samples = {"s": TracerSettings.checked(**CUTS | settings)}
        options = Expected(), ReadSettings(), {"s": repeat}
        return select_tracers(tmp_path / "a.h5", samples, *options)["s"]["id"]

    return ids


def test_the_chance_of_a_halo_is_an_error_function_of_its_mass(chosen):
    haloes = box()
    taken = np.isin(haloes["id"], chosen(haloes, **RANKED))
    assert taken.sum() == TRACERS
    # Scatter raises a power law's abundance by the mean of the log-normal.
    threshold = 1e11 * HALOES / TRACERS * np.exp((0.2 * np.log(10)) ** 2 / 2)
    height = np.log10(haloes["m200b"] / threshold) / 0.2
    for low in (-2, -1, 0, 1):
        band = (low < height) & (height < low + 1)
        assert taken[band].mean() == pytest.approx(ndtr(height[band]).mean(), abs=0.04)


def test_the_sample_does_not_depend_on_the_order_of_the_rows(chosen):
    backwards = box().take(np.arange(HALOES)[::-1])
    assert chosen(backwards, **RANKED).tolist() == chosen(box(), **RANKED).tolist()


@pytest.mark.parametrize("sample", [RANKED, {"hod": HOD}])
def test_repeats_are_independent_draws(chosen, sample):
    draws = [chosen(box(), repeat=k, **sample) for k in range(3)]
    shared = [np.isin(draws[k], draws[k - 1]).mean() for k in range(3)]
    assert max(shared) < 0.85
    assert np.ptp(shared) < 0.04


@pytest.mark.parametrize("end", [4e11, 8e11, 12e11])
def test_the_absent_share_is_that_of_a_deeper_catalogue(chosen, end):
    masses = box()["m200b"]
    truth = np.mean([masses[chosen(box(), repeat=k, **RANKED)] < end for k in range(8)])
    threshold = 1e11 * HALOES / TRACERS * np.exp((0.2 * np.log(10)) ** 2 / 2)
    found = absent_share(np.log10(threshold / end) / 0.2, (masses > end).sum() / TRACERS)
    assert found == pytest.approx(truth, rel=0.2, abs=2e-4)


def test_a_catalogue_that_ends_within_reach_of_the_scatter_is_refused(chosen):
    haloes = box()
    assert len(chosen(haloes.take(haloes["m200b"] > 5e11), **RANKED)) == TRACERS
    with pytest.raises(InputError, match=r"of the tracers would have m200b below 1.2e\+12"):
        chosen(haloes.take(haloes["m200b"] > 12e11), **RANKED)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scatter": 0.1, "min_mass": 1e12}, "needs a density"),
        (RANKED | {"rank_by": "energy"}, "some values of energy are negative"),
    ],
)
def test_faults_are_named(chosen, settings, message):
    haloes = box()
    more = {"energy": -haloes["m200b"]}
    with pytest.raises(InputError, match=message):
        chosen(replace(haloes, columns=haloes.columns | more), **settings)
