import math
import re
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import ValidationError

from catalog_files import mock_catalog, write_group_tab, write_hlist, write_rockstar, write_sahyadri
from stablefisher import Catalog, InputError
from stablefisher.catalogs.catalog import subbox_index
from stablefisher.catalogs.checks import fingerprint
from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.formats.hdf5 import write_catalog
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.ranking import largest_complete
from stablefisher.catalogs.samples import TracerSettings, tracer_count
from stablefisher.catalogs.tracers import select_tracers

SIMULATION = Expected(box_size=200, particles=256, omega_m=0.3138, h=0.6736, redshift=1)
VOLUME = (200 / 0.6736) ** 3
FOF = {"rank_by": "mfof", "mass": "mfof", "relaxed": None}
NO_CUTS = {"mass": None, "min_particles": 0, "relaxed": None, "hosts_only": False}


def select(path, expected=SIMULATION, **settings):
    return select_tracers(path, {"s": TracerSettings(**settings)}, expected, ReadSettings())["s"]


@pytest.fixture
def select_from(tmp_path):
    def from_catalog(catalog, **settings):
        write_catalog(tmp_path / "haloes.h5", catalog)
        return select(tmp_path / "haloes.h5", Expected(), **settings)

    return from_catalog


def ranked_by_hand(haloes):
    """(id, resolved) of the relaxed hosts, by falling Vpeak."""
    rows = zip(
        *(haloes[name] for name in ("vpeak", "id", "pid", "t_over_u", "particles")), strict=True
    )
    return [
        (identifier, particles >= 40)
        for _, identifier, pid, t_over_u, particles in sorted(rows, reverse=True)
        if pid == -1 and 0.5 <= 2 * t_over_u <= 1.5
    ]


def test_the_papers_counts():
    assert [tracer_count(n, 200, 0.6736) for n in (2e-2, 2e-3, 2e-4)] == [523_496, 52_349, 5_234]


@pytest.mark.parametrize(
    ("write", "name"), [(write_hlist, "a.list"), (write_sahyadri, "a.fits.gz")]
)
def test_samples_are_those_chosen_by_hand(tmp_path, haloes, write, name):
    densities = {"dense": 2e-5, "sparse": 2e-6}
    samples = {name: TracerSettings(density=n, keep=["ID"]) for name, n in densities.items()}
    samples["all"] = TracerSettings(keep=["id"])
    tracers = select_tracers(write(tmp_path / name, haloes), samples, SIMULATION, ReadSettings())
    resolved = [identifier for identifier, resolved in ranked_by_hand(haloes) if resolved]
    assert sorted(tracers["all"]["id"]) == sorted(resolved)
    for name, density in densities.items():
        sample = tracers[name]
        assert sample["id"].tolist() == resolved[: math.floor(density * VOLUME)]
        assert_allclose(sample.positions, haloes.positions[sample["id"]], atol=1e-4)
        assert list(sample.columns) == ["vpeak", "m200b", "id"]
        assert (sample.box_size, sample.h, sample.omega_m, sample.redshift) == (
            200,
            0.6736,
            0.3138,
            1,
        )
        assert sample.particle_mass == pytest.approx(4.15e10, rel=1e-3)


def test_each_cut_can_be_turned_off(select_from, haloes):
    assert len(select_from(haloes, **NO_CUTS)) == len(haloes)
    assert len(select_from(haloes, min_particles=0)) == len(ranked_by_hand(haloes))
    assert len(select_from(haloes, min_particles=0, relaxed=None)) == sum(haloes["pid"] == -1)


@pytest.mark.parametrize("omega_m", np.linspace(0.28, 0.35, 6))
def test_exactly_forty_particles_is_resolved_whatever_the_rounding(tmp_path, omega_m):
    haloes = mock_catalog(600, omega_m=omega_m)
    path = write_hlist(tmp_path / "a.list", haloes)
    tracers = select(path, Expected(particles=256), relaxed=None, hosts_only=False)
    assert len(tracers) == sum(haloes["particles"] >= 40)


@pytest.mark.parametrize("density", [3.3e-5, 1e-3])
def test_an_incomplete_sample_names_the_highest_density_that_passes(select_from, haloes, density):
    haloes = replace(
        haloes, columns=haloes.columns | {"vpeak": haloes["vpeak"] + haloes["vx"] / 20}
    )
    unresolved = np.cumsum([not resolved for _, resolved in ranked_by_hand(haloes)])
    highest = max(n for n, count in enumerate(unresolved, 1) if 100 * count <= n)
    cause = "have under 40 particles" if density < 1e-4 else "pass the cuts"
    with pytest.raises(InputError, match=cause) as error:
        select_from(haloes, density=density)
    named = float(re.search(r"passes is (\S+)", str(error.value))[1])
    assert len(select_from(haloes, density=named)) == highest
    with pytest.raises(InputError):
        select_from(haloes, density=(highest + 1.5) / VOLUME)


def test_one_in_a_hundred_may_be_unresolved():
    assert largest_complete(np.array([1, 101]), 150, 0.01) == 100
    assert largest_complete(np.array([1, 100]), 150, 0.01) == 0
    assert largest_complete(np.array([], int), 150, 0.01) == 150


@pytest.mark.parametrize("density", [None, 2e-5])
def test_row_order_does_not_matter_even_with_ties(select_from, haloes, density):
    positions = haloes.positions.copy()
    positions[::2] = positions[1::2]
    haloes = replace(haloes, positions=positions)
    shuffled = haloes.take(np.random.default_rng(1).permutation(len(haloes)))
    a, b = (select_from(c, density=density, keep=["id"], **FOF) for c in (haloes, shuffled))
    assert_array_equal(a["id"], b["id"])
    assert fingerprint(a) == fingerprint(b)


@pytest.mark.parametrize("h", [0.6, 0.75])
def test_a_count_or_a_density_with_h_takes_as_many_haloes_at_any_h(select_from, h):
    haloes = mock_catalog(h=h)
    heaviest = np.sort(haloes["m200b"][haloes["pid"] == -1])[::-1][:400]
    for size in ({"count": 400}, {"density": 400 / 200**3, "density_units": "(h/Mpc)^3"}):
        tracers = select_from(haloes, **size, rank_by="m200b", relaxed=None)
        assert_array_equal(tracers.masses, heaviest)
    with pytest.raises(InputError, match=r"a count of 9,000 .* highest count that passes is \d"):
        select_from(haloes, count=9000)


def test_an_hod_populates_unrelaxed_hosts_unless_they_are_cut(select_from):
    haloes = mock_catalog()
    hod = {"log_m_min": 13.2, "sigma_log_m": 1e-6, "log_m0": 17, "log_m1": 17, "alpha": 1}
    every = select_from(haloes, min_mass=10**13.2, relaxed=None)
    assert len(select_from(haloes, hod=hod)) == len(every)
    assert len(select_from(haloes, hod=hod, relaxed=(0.5, 1.5))) < len(every)


def test_ties_favour_no_region(tmp_path):
    haloes = mock_catalog(16_000)
    tied = {"particles": np.full(16_000, 50), "mfof": np.full(16_000, 50 * haloes.particle_mass)}
    haloes = replace(haloes, columns=haloes.columns | tied).take(haloes.positions[:, 0].argsort())
    tracers = select(write_group_tab(tmp_path, haloes), density=4000.5 / VOLUME, **FOF)
    chosen, there = (np.bincount(subbox_index(c.positions, 200, 3)) for c in (tracers, haloes))
    chi_squared = np.sum((chosen - there / 4) ** 2 / (there * 3 / 16))
    assert 7 < chi_squared < 60  # 26 degrees of freedom


def test_a_missing_column_names_its_key_and_the_columns(tmp_path, haloes):
    with pytest.raises(InputError) as error:
        select(write_group_tab(tmp_path, haloes), density=1e-5)
    for words in [
        "'vpeak'",
        "`rank_by`",
        "'m200b'",
        "`mass`",
        "`relaxed: null`",
        "particles, mfof",
    ]:
        assert words in str(error.value)
    with pytest.raises(InputError, match=r"'pid'.*`hosts_only: false`"):
        select(write_rockstar(tmp_path / "a.list", haloes))


@pytest.mark.parametrize("name", ["box_size", "particles", "omega_m", "h"])
def test_what_neither_file_nor_config_says_is_asked_for(tmp_path, haloes, name):
    path = write_sahyadri(tmp_path / "a.fits", haloes)
    with pytest.raises(InputError, match=f"--{name.replace('_', '-')}"):
        select(path, replace(SIMULATION, **{name: None}), density=1e-5)


@pytest.mark.parametrize(
    "wrong",
    [{"box_size": 201}, {"omega_m": 0.3138 * 1.025}, {"h": 0.6736 * 0.975}, {"redshift": 1.03}],
)
def test_a_header_that_contradicts_the_config_is_refused(tmp_path, haloes, wrong):
    with pytest.raises(InputError, match=f"a.list: the header says {next(iter(wrong))}"):
        select(write_hlist(tmp_path / "a.list", haloes), replace(SIMULATION, **wrong))


def test_a_rounded_header_is_accepted(tmp_path, haloes):
    path = write_hlist(tmp_path / "a.list", replace(haloes, omega_m=0.314, h=0.674))
    assert select(path).h == 0.6736


@pytest.mark.parametrize("wrong", [{"particles": 128}, {"particles": 512}, {"omega_m": 0.306}])
def test_the_particle_mass_is_held_against_the_config(tmp_path, haloes, wrong):
    with pytest.raises(InputError, match="its particle mass"):
        select(write_group_tab(tmp_path, haloes), replace(SIMULATION, **wrong), **FOF)


@pytest.mark.parametrize(
    ("lost", "cause"),
    [
        (lambda x, y, z: z > 100, "partly empty.* z > 99.9. or < 0.0"),
        (lambda x, y, z: (x > 60) & (x < 85), "partly empty.* < x < "),
        (lambda x, y, z: (x < 100) & (y > 100) & (z < 100), "0 < x < 100, 100 < y < 200, 0 < z"),
    ],
)
def test_a_partly_empty_box_is_refused(select_from, haloes, lost, cause):
    with pytest.raises(InputError, match=cause):
        select_from(haloes.take(~lost(*haloes.positions.T)))


@pytest.mark.parametrize("factor", [1000, 1 / 0.6736, 0.6736, 1 / 200, 1e-3])
def test_positions_in_other_units_are_refused(select_from, haloes, factor):
    with pytest.raises(InputError, match="units"):
        select_from(replace(haloes, positions=haloes.positions * factor))


@pytest.mark.parametrize("rows", [5, 100, 3000, 50_000])
def test_voids_are_not_holes(select_from, rows):
    rng = np.random.default_rng(rows)
    k = np.linalg.norm(np.meshgrid(*[np.fft.fftfreq(48)] * 3), axis=0)
    field = np.fft.ifftn(np.fft.fftn(rng.normal(size=k.shape)) * (k > 0) / (k + 0.01)).real
    density = np.exp(2.5 * field / field.std()).ravel()
    cells = np.unravel_index(rng.choice(k.size, rows, p=density / density.sum()), k.shape)
    positions = np.transpose(cells) + rng.random((rows, 3))
    assert len(select_from(Catalog(positions, 48.0), **NO_CUTS)) == rows


@pytest.mark.parametrize("column", ["vpeak", "m200b"])
def test_nan_is_refused(select_from, haloes, column):
    values = np.where(haloes["id"] == 2000, np.nan, haloes[column])
    with pytest.raises(InputError, match=f"{column} is nan in row 2001"):
        select_from(replace(haloes, columns=haloes.columns | {column: values}), density=1e-5)


def test_an_empty_sample_is_refused(select_from, haloes):
    with pytest.raises(InputError, match="no halo passes"):
        select_from(haloes, min_particles=10**9)
    with pytest.raises(InputError, match="less than one halo"):
        select_from(haloes, density=1e-9)


@pytest.mark.parametrize(
    ("redshift", "w0", "wa", "omega_k"),
    [(0, -1, 0, 0), (1, -1, 0, 0), (0.8, -1, 0.4, 0), (2, -0.9, -0.4, 0.05)],
)
def test_redshift_space_agrees_with_astropy(tmp_path, redshift, w0, wa, omega_k):
    from astropy.cosmology import w0waCDM

    haloes = mock_catalog(500, redshift=redshift)
    expected = replace(SIMULATION, redshift=redshift, w0=w0, wa=wa, omega_k=omega_k)
    path = write_group_tab(tmp_path, haloes)
    tracers = select(path, expected, redshift_space="y", keep=["id"], **FOF)
    hubble = w0waCDM(100, 0.3138, 1 - 0.3138 - omega_k, w0=w0, wa=wa).H(redshift).value
    moved = haloes.positions + np.outer(haloes["vy"] * (1 + redshift) / hubble, [0, 1, 0])
    assert_allclose(tracers.positions, moved[tracers["id"]] % 200, atol=1e-4)
    assert list(tracers.columns) == ["mfof", "id"]


def test_one_file_has_one_fingerprint_whatever_cosmology_it_is_given(tmp_path, haloes):
    path = write_sahyadri(tmp_path / "a.fits", haloes)
    first = select(path, density=1e-5)
    again = select(path, replace(SIMULATION, h=0.7, omega_m=0.33), density=1e-5)
    other = select(write_sahyadri(path, mock_catalog(variation=1)), density=1e-5)
    assert len(first) != len(again)
    assert fingerprint(first) == fingerprint(again) != fingerprint(other)


def test_a_progress_bar_only_on_a_terminal(select_from, haloes, capsys, monkeypatch):
    select_from(haloes)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    select_from(haloes)
    assert "haloes.h5:   0%|" in capsys.readouterr().err


@pytest.mark.parametrize("wrong", [{"relaxed": (1.5, 0.5)}, {"mass": None}, {"density": 0}])
def test_impossible_settings(wrong):
    with pytest.raises(ValidationError):
        TracerSettings(**wrong)


def test_a_higher_threshold_takes_a_subset_whatever_the_order_of_the_rows(select_from, haloes):
    def ids(catalog, particles):
        cut = {"min_mass": particles * haloes.particle_mass, "min_particles": 20, "keep": ["id"]}
        return set(select_from(catalog, hosts_only=False, **FOF, **cut)["id"])

    counts = haloes["particles"]
    assert ids(haloes, 22.5) == set(haloes["id"][counts >= 23])
    assert ids(haloes, 22.5) > ids(haloes, 22.8) > ids(haloes, 23.2) > ids(haloes, 23.5)
    assert ids(haloes, 22.8) == ids(haloes.take(np.arange(len(haloes))[::-1]), 22.8)


@pytest.mark.parametrize(("min_particles", "lowest"), [(40, 39.5), (0, 19.5)])
def test_a_threshold_below_the_resolved_haloes_is_refused(
    select_from, haloes, min_particles, lowest
):
    def count(particles):
        cut = {"min_mass": particles * haloes.particle_mass, "min_particles": min_particles}
        return len(select_from(haloes, **FOF, **cut))

    assert count(lowest + 0.01) > count(lowest + 2)
    with pytest.raises(InputError, match=r"sample 's': min_mass is .* would be incomplete"):
        count(lowest - 0.1)
    with pytest.raises(InputError, match="no halo"):
        count(1e7)


def test_galaxies_move_by_their_own_velocities(select_from, haloes):
    hod = {"log_m_min": 12.5, "sigma_log_m": 0.1, "log_m0": 12, "log_m1": 12.8, "alpha": 1}
    haloes = replace(haloes, redshift=0.0)
    real = select_from(haloes, hod=hod, min_particles=20, keep=["vz", "id"])
    seen = select_from(haloes, hod=hod, min_particles=20, redshift_space="z")
    assert_allclose(seen.positions[:, 2], (real.positions[:, 2] + real["vz"] / 100) % 200)
    satellites = (real.positions != haloes.positions[real["id"]]).any(axis=1)
    assert_array_equal(real["vz"] != haloes["vz"][real["id"]], satellites)
    assert satellites.sum() > 100
    assert list(seen.columns) == ["m200b"]
