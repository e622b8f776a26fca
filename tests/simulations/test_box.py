from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import cKDTree

from simulator import SINHAGAD_COUNTS
from stablefisher.errors import InputError
from stablefisher.simulations.builtin import box
from stablefisher.simulations.builtin.accuracy import SimulatorSettings
from stablefisher.simulations.builtin.box import simulate_box

SETTINGS = SimulatorSettings()


@pytest.fixture(scope="module")
def haloes(fiducial_power):
    return simulate_box(fiducial_power, 1, 50.0, 32, 0.0, SETTINGS)


def test_the_catalogue_describes_itself(haloes):
    assert list(haloes.columns) == ["id", "pid", "mfof", "vx", "vy", "vz"]
    assert (haloes.box_size, haloes.omega_m, haloes.h, haloes.redshift) == (50, 0.3138, 0.6736, 0)
    # The paper gives 4.15e10 Msun/h for particles half as far apart.
    assert haloes.particle_mass == pytest.approx(8 * 4.15e10, rel=2e-3)
    assert len(set(haloes["id"])) == len(haloes) > 100
    assert np.all(haloes["pid"] == -1)
    assert np.all((haloes.positions >= 0) & (haloes.positions < 50))


def test_a_halo_across_a_corner_has_its_members_means(fiducial_power, monkeypatch):
    positions = 10 * np.indices((8, 8, 8), np.float32).reshape(3, -1).T + 5
    velocities = np.zeros_like(positions)
    positions[:12] = np.linspace([-2, -1, -3], [1, 3, 1], 12) % 80
    velocities[:12] = np.linspace([0, 100, -50], [200, 300, -10], 12)
    monkeypatch.setattr(box, "evolve", lambda *_: (positions, velocities))

    halo = simulate_box(fiducial_power, 1, 80.0, 8, 0.0, SETTINGS)
    np.testing.assert_allclose(halo.positions, [[79.5, 1, 79]], atol=1e-4)
    np.testing.assert_allclose([halo["vx"], halo["vy"], halo["vz"]], [[100], [200], [-30]], 1e-6)
    assert halo["mfof"] / halo.particle_mass == pytest.approx([12], abs=0.5)


def test_counts_are_dithered_evenly(haloes):
    counts = haloes["mfof"] / haloes.particle_mass
    assert np.rint(counts).min() == SETTINGS.min_particles
    dither = np.sort(counts - np.rint(counts))
    assert np.abs(dither - np.linspace(-0.5, 0.5, len(dither))).max() < 2 / np.sqrt(len(dither))


def test_a_seed_gives_the_same_box_again(fiducial_power, haloes):
    again = simulate_box(fiducial_power, 1, 50, 32, 0, SETTINGS)
    assert np.array_equal(again.positions, haloes.positions)
    assert all(np.array_equal(again[name], haloes[name]) for name in haloes.columns)


def test_seed_matched_boxes_hold_the_same_haloes(fiducial_power, haloes):
    varied = replace(fiducial_power, power=1.1 * fiducial_power.power)
    matched, other = (simulate_box(varied, seed, 50.0, 32, 0.0, SETTINGS) for seed in (1, 2))

    def share_found_again(catalog):
        distance, _ = cKDTree(catalog.positions, boxsize=50).query(haloes.positions[:50])
        return np.mean(distance < 1)

    assert share_found_again(matched) > 0.8
    assert share_found_again(other) < 0.2
    assert np.isin(haloes["id"], matched["id"]).mean() > 0.5


def test_haloes_are_lighter_at_a_higher_redshift(fiducial_power, haloes):
    earlier = simulate_box(fiducial_power, 1, 50.0, 32, 1.0, SETTINGS)
    assert earlier.redshift == 1
    assert 0 < earlier["mfof"].sum() < 0.7 * haloes["mfof"].sum()


def test_a_box_without_haloes_is_an_empty_catalogue(fiducial_power):
    assert simulate_box(fiducial_power, 1, 3000.0, 9, 0.0, SETTINGS).positions.shape == (0, 3)


def test_counts_are_within_a_quarter_of_sinhagads(fiducial_power, real_data):
    mass, _, per_log_mass, _ = np.loadtxt(real_data / "sinhagad_mf_200.txt", unpack=True)
    width = np.log(mass[1] / mass[0])
    above_lower_edge = np.cumsum(per_log_mass[::-1])[::-1] * width * 200**3

    def expected(threshold):
        return np.interp(np.log(threshold), np.log(mass) - width / 2, above_lower_edge)

    catalog = simulate_box(fiducial_power, 1, 200.0, 128, 0.0, SETTINGS)
    for threshold in np.geomspace(1e13, 1e14, 11):
        assert np.sum(catalog["mfof"] > threshold) == pytest.approx(expected(threshold), rel=0.25)
    for threshold, quoted in SINHAGAD_COUNTS.items():
        assert quoted == pytest.approx(expected(threshold), rel=0.01)


@pytest.mark.parametrize(
    ("seed", "box_size", "particles", "redshift", "mesh", "cause"),
    [
        (-1, 50.0, 32, 0.0, 2, "seed"),
        (1, 50.0, 32**3, 0.0, 2, "32768 particles per side"),
        (1, 500.0, 512, 0.0, 3, "mesh of 1536"),
        (1, 50000.0, 32, 0.0, 2, "not 50000"),
        (1, 1.0, 32, 0.0, 2, "8.96 to 6000"),
        (1, 50.0, 32, 9.0, 2, "initial_redshift"),
        (1, 50.0, 32, -0.1, 2, "at least 0"),
    ],
)
def test_impossible_boxes_are_refused(
    fiducial_power, seed, box_size, particles, redshift, mesh, cause
):
    settings = SimulatorSettings(mesh_per_particle=mesh)
    with pytest.raises(InputError, match=cause):
        simulate_box(fiducial_power, seed, box_size, particles, redshift, settings)
