"""The mass function of haloes whose masses are whole particles."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from stablefisher import read_catalog
from stablefisher.catalogs.catalog import Catalog
from stablefisher.catalogs.ranking import row_hashes
from stablefisher.catalogs.whole_particles import continuous_masses, mass_ranges
from stablefisher.statistics.hmf import MassFunction, mass_function, sample_edge

LOG_EDGES = np.linspace(13.2, 15.0, 19)
OM, STEP = 0.3175, 0.01


def particle_mass(om):
    return 2.775e11 * om * (1000 / 512) ** 3


def heavier_than(mass, om):
    """A cumulative mass function like that of a Quijote box, in which 400,000 haloes are found."""
    knee = 3.5e14 * (om / OM) ** 1.5
    return 4.6e5 * (om / OM) ** 1.25 * (mass / 1.3e13) ** -0.85 * np.exp(-((mass / knee) ** 0.75))


def digits(count):
    return lambda masses: np.array([float(f"{mass:.{count - 1}e}") for mass in masses])


def warren(n):
    return n * (1 - n**-0.6)


# From a count of particles to a mass in particles, and from a mass to what a file holds.
WRITERS = {
    "exact": (np.positive, np.positive),
    "float32": (np.positive, lambda masses: np.float32(masses / 1e10).astype(float) * 1e10),
    "4 digits": (np.positive, digits(4)),
    "3 digits": (np.positive, digits(3)),
    "logarithm": (np.positive, lambda masses: 10 ** np.log10(masses).round(3)),
    "Warren": (warren, np.positive),
    "Warren in 4 digits": (warren, digits(4)),
    "another correction": (lambda n: n * (1 - 0.8 * n**-0.45), np.positive),
}


@cache
def box(om, writer):
    """The masses of a box with no shot noise, whose counts are a continuous mass rounded."""
    corrected, written = WRITERS[writer]
    n = np.arange(20.0, 9000)
    borders = particle_mass(om) * corrected(np.append(n - 0.5, n[-1] + 0.5))
    haloes = -np.diff(np.rint(heavier_than(borders, om))).astype(int)
    return np.repeat(written(particle_mass(om) * corrected(n)), haloes)


def counts(masses, edges=LOG_EDGES, **how):
    return mass_function(np.zeros((len(masses), 3)), 1, masses, edges, 1, **how)[0] * np.diff(edges)


def true_counts(om):
    return -np.diff(heavier_than(10**LOG_EDGES, om))


def error_of_response(writer, **how):
    """Each bin's error in the difference between two cosmologies, over its shot noise in a box."""
    up, down = (counts(box(om, writer), **how) - true_counts(om) for om in (OM + STEP, OM - STEP))
    return (up - down) / np.sqrt(true_counts(OM))


@pytest.mark.parametrize("writer", WRITERS)
def test_the_response_to_omega_m_is_restored_without_the_particle_mass(writer):
    assert abs(error_of_response(writer, spread=False)).max() > 10
    # Three digits can't tell the steps of the rare, heavy haloes apart.
    assert abs(error_of_response(writer)).max() < (
        0.3 if writer in ("3 digits", "logarithm") else 0.1
    )


def test_the_marginal_error_is_the_true_one():
    def sigma(response):
        # The other parameters change the amplitude and the slope.
        mass, mean = 10 ** (LOG_EDGES[:-1] - 14), true_counts(OM)
        slopes = np.array([response / (2 * STEP), mean, mean * np.log(mass)])
        return np.linalg.inv(slopes / mean @ slopes.T)[0, 0] ** 0.5

    def measured(**how):
        return counts(box(OM + STEP, "exact"), **how) - counts(box(OM - STEP, "exact"), **how)

    truth = sigma(true_counts(OM + STEP) - true_counts(OM - STEP))
    assert sigma(measured(spread=False)) < truth / 5
    assert sigma(measured()) == pytest.approx(truth, rel=0.1)


def test_each_halo_reaches_half_a_particle_however_few_there_are():
    rng = np.random.default_rng(0)
    for size, lightest, known in [(30, 40, 7e11), (300, 500, 7e11), (300, 100, None)]:
        masses = 7e11 * np.rint(lightest * rng.uniform(0.01, 1, size) ** -1)
        ranges = mass_ranges(digits(6)(masses), known)
        assert (ranges.upper - ranges.masses) / 7e11 == pytest.approx(0.5, abs=0.05)
        assert (ranges.masses - ranges.lower) / 7e11 == pytest.approx(0.5, abs=0.05)


def test_a_few_interpolated_masses_do_not_hide_the_steps():
    masses = box(OM, "4 digits").copy()
    strays = masses[::200]
    strays += particle_mass(OM) * np.random.default_rng(0).uniform(-0.5, 0.5, len(strays))
    assert counts(masses) == pytest.approx(counts(box(OM, "4 digits")), rel=1e-3, abs=3)


@pytest.mark.parametrize("size", [1, 20, 100, 3000, 100_000])
@pytest.mark.parametrize("known", [None, 6e11])
def test_continuous_masses_are_counted_as_they_are(size, known):
    for seed in range(5):
        masses = 1.3e13 * np.random.default_rng(seed).uniform(0.01, 1, size) ** -1
        plain, _ = np.histogram(masses, 10**LOG_EDGES)
        assert counts(masses, particle_mass=known) == pytest.approx(plain, abs=1e-6)


def test_continuous_masses_with_few_digits_do_not_alias():
    masses = 1.3e13 * np.linspace(0.005, 1, 200_000) ** -1
    edges = 13.2 + 0.083 * np.arange(11)
    rounded, truth = 10 ** np.log10(masses).round(2), counts(masses, edges)
    assert counts(rounded, edges, spread=False) != pytest.approx(truth, rel=0.03)
    assert counts(rounded, edges) == pytest.approx(truth, rel=1e-3)


def test_subboxes_share_out_the_whole_box_and_no_halo_is_lost():
    masses = box(OM, "exact")[::20]
    positions = np.random.default_rng(0).uniform(0, 2, (len(masses), 3))
    edges = np.arange(12, 17, 0.1)
    parts = mass_function(positions, 2, masses, edges, 2) * 0.1
    assert parts.sum(axis=0) == pytest.approx(counts(masses, edges))
    assert parts[0].sum() == pytest.approx((positions < 1).all(axis=1).sum())


def test_bins_above_the_edge_know_nothing_of_the_cut():
    whole = box(OM, "exact")
    sample = whole[(whole < 23.5 * particle_mass(OM)).sum() + 5000 :]  # part of the 24th step
    edge = sample_edge(sample)
    assert edge == pytest.approx(24.5 * particle_mass(OM))
    assert sample_edge(sample, spread=False) == pytest.approx(24 * particle_mass(OM))
    clear, cut = (np.log10([start, 1.3 * start]) for start in (edge, sample.min() * 1.001))
    assert counts(sample, clear) == pytest.approx(counts(whole, clear), rel=1e-4)
    assert counts(sample, cut) != pytest.approx(counts(whole, cut), rel=1e-2)


def test_the_setting_gives_plain_counts_and_the_units_follow_h():
    masses = box(OM, "exact")[::20]
    haloes = Catalog(np.zeros((len(masses), 3)), 1.0, {"mfof": masses}, h=0.5)
    limits = {"log_mass": LOG_EDGES[[0, -1]] + np.log10(2)}
    spread, plain = MassFunction(**limits), MassFunction(**limits, plain_counts=True)
    haloes = replace(haloes, mass_column="mfof")
    assert 0.8 * spread.measure(haloes, 1)[0] == pytest.approx(counts(masses))
    assert 0.8 * plain.measure(haloes, 1)[0] == pytest.approx(
        np.histogram(masses, 10**LOG_EDGES)[0]
    )
    assert spread.recorder(None)(haloes)["complete_above"] == pytest.approx(41 * particle_mass(OM))


@pytest.mark.parametrize(
    ("file", "column", "particle"),
    [
        ("out_9.trees", "m200b", 5.0665e12),
        ("out_9.trees", "mvir", 5.0665e12),
        ("bak-fof_tab_000.hdf5", "mfof", 5.09395e9),
    ],
)
def test_the_particles_of_real_catalogues_are_found(real_data, file, column, particle):
    ranges = mass_ranges(read_catalog(real_data / file)[column])
    assert ranges.upper - ranges.lower == pytest.approx(particle, rel=0.01)


def test_steps_are_found_above_a_sparse_tail_of_light_haloes():
    """A sample that is ranked by Vpeak has such a tail."""
    rng = np.random.default_rng(0)
    masses = 7e11 * np.rint(300 * rng.lognormal(0, 0.6, 1500))
    ranges = mass_ranges(digits(5)(masses))
    assert ranges.upper - ranges.lower == pytest.approx(7e11, rel=0.01)


@pytest.mark.parametrize("writer", ["exact", "Warren in 4 digits"])
def test_a_mass_threshold_responds_as_if_masses_were_continuous(writer):
    thresholds = np.linspace(1.6e13, 2.6e13, 11)  # 24 to 40 particles

    def counts_above(om):
        masses = box(om, writer)
        spread = continuous_masses(masses, row_hashes([np.arange(len(masses))]), None)[0]
        found = [(one[:, None] > thresholds).sum(axis=0) for one in (spread, masses)]
        return np.array([*found, heavier_than(thresholds, om)])

    for spread, plain, true in (
        counts_above(OM + STEP) - counts_above(OM - STEP),
        np.diff(counts_above(OM)),
    ):
        assert spread == pytest.approx(true, rel=0.02)
        assert abs(plain / true - 1).max() > 0.1
