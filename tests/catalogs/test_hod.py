"""HOD galaxies against closed forms. Statistical comparisons allow four standard errors."""

from dataclasses import replace
from math import erf, log, log10

import numpy as np
import pytest
from astropy import constants, units
from astropy.cosmology import FlatLambdaCDM
from scipy import stats
from scipy.integrate import quad

import stablefisher as sf
from stablefisher.catalogs.galaxies import lightest_host, missing_share, populate
from stablefisher.catalogs.ranking import row_hashes
from stablefisher.catalogs.samples import HODSettings

BOX, LEAST, OMEGA_M, REDSHIFT = 500.0, 3e12, 0.3, 1.0
HOD = HODSettings(log_m_min=13.2, sigma_log_m=0.25, log_m0=13.0, log_m1=13.7, alpha=1.1)


def changed(**values):
    return HOD.model_copy(update=values)


def catalog(masses, seed=0, positions=None):
    rng, count = np.random.default_rng(seed), len(masses)
    positions = rng.uniform(0, BOX, (count, 3)) if positions is None else positions
    columns = {"m": masses, "tag": row_hashes(positions.T), "row": np.arange(count)}
    columns |= {f"v{axis}": rng.normal(0, 300, count).astype(np.float32) for axis in "xyz"}
    return sf.Catalog(positions, BOX, columns, "haloes.list", OMEGA_M, redshift=REDSHIFT)


def power_law(count, least=LEAST, slope=1.0):
    """Masses with N(>M) ∝ M^−slope, from `least` to 1,000 times that."""
    return least * np.linspace(1000.0**-slope, 1, count) ** (-1 / slope)


def zheng(mass, hod=HOD):
    central = (1 + erf((log10(mass) - hod.log_m_min) / hod.sigma_log_m)) / 2
    return central, central * (max(mass - 10**hod.log_m0, 0) / 10**hod.log_m1) ** hod.alpha


def offsets(galaxies, haloes):
    return (galaxies.positions - haloes.positions[galaxies["row"]] + BOX / 2) % BOX - BOX / 2


def radius(mass, overdensity=200):
    """In comoving Mpc/h."""
    density = FlatLambdaCDM(100, OMEGA_M).critical_density0.to_value("Msun/Mpc3") * OMEGA_M
    return (3 * mass / (4 * np.pi * overdensity * density)) ** (1 / 3)


def assert_mean(values, expected):
    assert abs(np.mean(values) - expected) <= 4 * stats.sem(values) + 1e-6 * abs(expected)


@pytest.mark.parametrize("mass", [9e12, 1.6e13, 6e13, 4e14])
def test_counts_and_pairs_in_a_halo(mass):
    haloes = catalog(np.full(20_000, mass))
    galaxies = populate(haloes, "m", HOD, 0)
    central = ~offsets(galaxies, haloes).round(9).any(axis=1)
    centrals = np.bincount(galaxies["row"][central], minlength=len(haloes))
    satellites = np.bincount(galaxies["row"][~central], minlength=len(haloes))
    mean_central, mean_satellites = zheng(mass)
    assert centrals.max() == 1
    assert_mean(centrals, mean_central)
    assert_mean(satellites, mean_satellites)
    assert_mean(centrals * satellites, mean_central * mean_satellites)
    assert_mean(satellites * (satellites - 1), mean_satellites**2)


def test_satellites_follow_an_isotropic_nfw_profile_with_virial_velocities():
    mass, hod = 5e14, changed(concentration=4.0, overdensity=340.0)
    haloes = catalog(np.full(3000, mass))
    galaxies = populate(haloes, "m", hod, 0)
    assert 0 <= galaxies.positions.min() < galaxies.positions.max() < BOX
    places = offsets(galaxies, haloes) / radius(mass, 340)
    motions = np.transpose([galaxies[v] - haloes[v][galaxies["row"]] for v in ("vx", "vy", "vz")])
    central = ~places.round(9).any(axis=1)
    assert not motions[central].any()
    places, motions = places[~central], motions[~central]
    r = np.linalg.norm(places, axis=1)

    def enclosed(x):
        return np.log(1 + 4 * x) - 4 * x / (1 + 4 * x)

    proper = radius(mass, 340) / (1 + REDSHIFT) * units.Mpc
    sigma = np.sqrt(constants.G * mass * units.Msun / 2 / proper).to_value("km/s")
    shares = [
        enclosed(r) / enclosed(1),
        *(places.T / r + 1) / 2,
        *stats.norm.cdf(motions.T / sigma),
    ]
    assert min(stats.kstest(share, "uniform").pvalue for share in shares) > 1e-4
    assert np.abs(np.corrcoef(shares) - np.eye(7)).max() < 4 / np.sqrt(len(r))


def test_the_power_of_unclustered_haloes_is_the_one_halo_term():
    mass, c, harmonics = 3e14, HOD.concentration, np.array([24.5, 25.5, 59.5, 60.5])
    haloes = replace(catalog(np.full(5000, mass)), box_size=100.0)
    galaxies = populate(haloes, "m", HOD, 0)
    found = sf.power_spectrum(galaxies.positions, 100, harmonics * 2 * np.pi / 100, [0])[0, ::2]
    central, satellites = zheng(mass)
    for power, harmonic in zip(found, (25, 60), strict=True):
        k = harmonic * 2 * np.pi / 100 * radius(mass) / c
        profile = quad(lambda x, k=k: np.sin(k * x) / k / (1 + x) ** 2, 0, c)[0]
        profile /= log(1 + c) - c / (1 + c)
        pairs = 2 * central * satellites * profile + (satellites * profile) ** 2
        one_halo = pairs / (central + satellites) ** 2 * 100**3 / len(haloes)
        error = (one_halo + 100**3 / len(galaxies)) * np.sqrt(2 / (4 * np.pi * harmonic**2))
        assert abs(power - one_halo) < 4 * error < 0.08 * one_halo


def test_large_scale_bias_is_the_haloes_weighted_by_their_galaxies():
    rng, masses = np.random.default_rng(1), power_law(200_000)
    bias = np.log10(masses / LEAST) / 3
    # Each halo is drawn from a density of 1 + bias cos(kx), and has that mean of 2 cos(kx).
    positions = rng.uniform(0, BOX, (len(masses), 3))
    wave = np.cos(2 * np.pi * positions[:, 0] / BOX)
    positions[rng.random(len(masses)) < -bias * wave, 0] += BOX / 2
    galaxies = populate(catalog(masses, positions=positions % BOX), "m", HOD, LEAST)
    weights = np.array([sum(zheng(mass)) for mass in masses])
    found = 2 * np.cos(2 * np.pi * galaxies.positions[:, 0] / BOX).mean()
    error = np.sqrt(2 * np.sum(weights**2 + weights)) / weights.sum()
    assert abs(found - np.average(bias, weights=weights)) < 4 * error < abs(found - bias.mean())
    assert abs(len(galaxies) - weights.sum()) < 4 * np.sqrt(weights.sum())


def test_galaxies_depend_on_neither_the_order_of_rows_nor_lighter_haloes():
    haloes = catalog(power_law(20_000, least=1e12).round(-11))
    before = haloes.positions.copy(), haloes["vx"].copy(), haloes["tag"].copy()
    galaxies = populate(haloes, "m", HOD, 1e12)
    shuffled = haloes.take(np.random.default_rng(0).permutation(len(haloes)))
    again = populate(shuffled.take(shuffled["m"] >= lightest_host(HOD)), "m", HOD, 1e12)
    np.testing.assert_equal(again.positions, galaxies.positions)
    np.testing.assert_equal(again.columns, galaxies.columns)
    np.testing.assert_equal((haloes.positions, haloes["vx"], haloes["tag"]), before)
    assert len(set(galaxies["tag"])) == len(galaxies)


@pytest.mark.parametrize("change", [{"log_m_min": 13.15}, {"log_m0": 12.8}, {"log_m1": 13.65}])
def test_a_richer_hod_keeps_every_galaxy_where_it_was(change):
    haloes = catalog(power_law(20_000))
    fewer, more = (populate(haloes, "m", hod, LEAST) for hod in (HOD, changed(**change)))
    kept = more.take(np.isin(more["tag"], fewer["tag"]))
    assert len(more) > len(fewer)
    np.testing.assert_equal(kept.positions, fewer.positions)
    np.testing.assert_equal(kept.columns, fewer.columns)


@pytest.mark.parametrize("slope", [0.9, 2.0])
@pytest.mark.parametrize("sigma", [0.1, 0.5])
def test_the_galaxies_of_light_haloes_are_those_of_the_integral(sigma, slope):
    hod = changed(sigma_log_m=sigma)

    def galaxies(low, high):
        def integrand(x):
            return 10 ** (-slope * (x - 13)) * sum(zheng(10**x, hod))

        return quad(integrand, low, high, points=[np.clip(hod.log_m_min, low, high)])[0]

    share = galaxies(9, 13) / galaxies(9, 16)
    found = missing_share(power_law(100_000, 1e13, slope), hod, 1e13)
    assert found == pytest.approx(share, rel=0.03)
    assert galaxies(8, log10(lightest_host(hod))) < 1e-5 * galaxies(9, 16)


@pytest.mark.parametrize(
    ("hod", "known", "cause"),
    [
        ({"log_m_min": 12.8}, {}, r"% of its galaxies in haloes lighter than 3e\+12"),
        ({"sigma_log_m": 0.6}, {}, "unresolved or absent"),
        ({"log_m1": 6.0}, {}, "the limits are 50,000,000"),
        ({"log_m_min": 17.0}, {}, "puts no galaxy"),
        ({}, {"omega_m": None}, "needs Om"),
        ({}, {"redshift": None}, "need the redshift"),
    ],
)
def test_what_cannot_be_populated_is_refused(hod, known, cause):
    with pytest.raises(sf.InputError, match=f"^haloes.list: .*{cause}"):
        populate(replace(catalog(power_law(5000)), **known), "m", changed(**hod), LEAST)


def test_real_space_needs_no_redshift():
    haloes = catalog(power_law(5000))
    still = replace(haloes, redshift=None, columns={name: haloes[name] for name in ("m", "tag")})
    galaxies = populate(still, "m", HOD, LEAST)
    assert set(galaxies.columns) == {"m", "tag"}
    np.testing.assert_equal(galaxies.positions, populate(haloes, "m", HOD, LEAST).positions)
