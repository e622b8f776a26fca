"""A file that isn't one whole snapshot is refused, and a clustered one that is gets through."""

from dataclasses import replace

import h5py
import numpy as np
import pytest

from catalog_files import mock_catalog, write_gadget, write_hlist
from stablefisher import InputError, read_catalog
from stablefisher.catalogs.checks import shortfalls
from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.catalogs.tracers import select_tracers
from stablefisher.pipeline.stages.recipes import CatalogRecipe, SampleRecipe, SuiteRecipe
from stablefisher.pipeline.stages.tracers import check_suite, select_batch

NO_CUTS = TracerSettings(min_particles=0, relaxed=None, hosts_only=False)


@pytest.fixture
def select(tmp_path):
    def of_positions(positions, box_size=200):
        np.save(tmp_path / "a.npy", positions)
        options = Expected(box_size=box_size), ReadSettings(columns={"position": 0})
        return select_tracers(tmp_path / "a.npy", {"s": NO_CUTS}, *options)["s"]

    return of_positions


@pytest.fixture(scope="module")
def positions():
    return mock_catalog(20_000).positions


@pytest.mark.parametrize("corner", [0, 37, 181])
@pytest.mark.parametrize(
    "inside",
    [
        lambda d: d[:, 1] < 6,
        lambda d: (d[:, :2] < 40).all(axis=1),
        lambda d: (d < 70).all(axis=1),
        lambda d: np.linalg.norm(d - 50, axis=1) < 50,
    ],
    ids=["slab", "column", "cube", "ball"],
)
def test_a_hole_of_any_shape_anywhere(select, positions, inside, corner):
    with pytest.raises(InputError, match=r"a\.npy.*partly empty"):
        select(positions[~inside((positions - corner) % 200)])


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize(("start", "thickness"), [(400, 20), (0, 4), (998.5, 3), (123.4, 2.5)])
def test_a_thin_slab_anywhere(select, axis, start, thickness):
    uniform = np.random.default_rng(1).uniform(0, 1000, (100_000, 3))
    inside = (uniform[:, axis] - start) % 1000 < thickness
    with pytest.raises(InputError, match=f"partly empty, with no halo at [^,]*{'xyz'[axis]} [<>]"):
        select(uniform[~inside], 1000)


@pytest.mark.parametrize(
    ("clumps", "members", "decimals"),
    [(40, 1, 6), (2000, 1, 6), (3000, 100, 6), (100_000, 1, 0)],
    ids=["few", "sparse", "all in tight clumps", "rounded"],
)
def test_gaps_that_are_no_holes(select, clumps, members, decimals):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        points = np.repeat(rng.uniform(0, 200, (clumps, 3)), members, axis=0)
        points += rng.normal(0, 0.02, points.shape)
        points[:, 0] = points[:, 0].round(decimals)
        assert len(select(points % 200)) == len(points)


@pytest.mark.parametrize(("box_size", "outside"), [(25, 0), (25, 200), (200, 0), (200, 3000)])
@pytest.mark.parametrize("centre", [0, 0.4])
def test_a_zoom_region(select, box_size, outside, centre):
    rng = np.random.default_rng(0)
    points = np.vstack([rng.normal(centre, 0.05, (3000, 3)) % 1, rng.random((outside, 3))])
    with pytest.raises(InputError, match="zoom simulation"):
        select(points * box_size, box_size)


@pytest.mark.parametrize(("box_size", "redshift"), [(14, 0), (14, 3), (40, 0)])
def test_small_simulated_boxes_are_whole(select, box_size, redshift):
    from stablefisher.simulations.builtin.accuracy import SimulatorSettings
    from stablefisher.simulations.builtin.box import simulate_box
    from stablefisher.simulations.builtin.cosmology import Cosmology
    from stablefisher.simulations.builtin.power import linear_power

    box = simulate_box(linear_power(Cosmology()), 1, box_size, 48, redshift, SimulatorSettings())
    assert len(select(box.positions, box_size)) == len(box) > 100


@pytest.mark.parametrize(("again", "share"), [(20_000, "50%"), (1000, "[45]%")])
def test_rows_that_are_there_twice(select, positions, again, share):
    assert len(select(positions)) == len(positions)
    with pytest.raises(InputError, match=f"{share} of the rows repeat"):
        select(np.vstack([positions, positions[:again]]))


@pytest.mark.parametrize("name", ["MDPL2__scale", "Redshift", "SnapNum", "a", "aexp"])
def test_several_snapshots(tmp_path, positions, name):
    def write(times):
        table = np.column_stack([positions[:2000], np.repeat(times, 2000 // len(times))])
        np.savetxt(tmp_path / "a.csv", table, "%g", ",", header=f"x,y,z,{name}", comments="")
        return tmp_path / "a.csv"

    assert len(read_catalog(write([0.5]), 200)) == 2000
    with pytest.raises(InputError, match=f"more than one snapshot.* {name} takes at least 4"):
        read_catalog(write([0.25, 0.5, 0.75, 1]), 200)
    assert len(read_catalog(tmp_path / "a.csv", 200, columns={"other": name})) == 2000


def test_an_axis_named_a_is_no_scale_factor(tmp_path, positions):
    table = np.column_stack([positions[:200], positions[:200, 0] / 200])
    np.savetxt(tmp_path / "a.txt", table, header="x y z a")
    assert len(read_catalog(tmp_path / "a.txt", 200)) == 200


def test_a_fits_file_of_several_like_tables(tmp_path, positions):
    from astropy.io import fits

    parts = [np.rec.fromarrays(part.T, names="x,y,z") for part in np.split(positions, 2)]
    fits.HDUList([fits.PrimaryHDU(), *map(fits.BinTableHDU, parts)]).writeto(tmp_path / "a.fits")
    with pytest.raises(InputError, match="several tables with the same columns"):
        read_catalog(tmp_path / "a.fits", 200)


@pytest.mark.parametrize("virtual", [False, True])
def test_hdf5_sources_are_followed_and_must_be_there(tmp_path, positions, virtual):
    layout = h5py.VirtualLayout(positions.shape, float)
    with h5py.File(tmp_path / "all.h5", "w") as file:
        for number, rows in enumerate([slice(0, 10_000), slice(10_000, None)]):
            with h5py.File(tmp_path / f"part{number}.h5", "w") as part:
                part["pos"] = positions[rows]
            layout[rows] = h5py.VirtualSource(f"part{number}.h5", "pos", (10_000, 3))
            if not virtual:
                file[f"File{number}"] = h5py.ExternalLink(f"part{number}.h5", "/")
        if virtual:
            file.create_virtual_dataset("haloes/pos", layout)
    assert np.array_equal(read_catalog(tmp_path / "all.h5", 200).positions, positions)
    (tmp_path / "part1.h5").unlink()
    with pytest.raises(InputError, match=r"all\.h5.* part1\.h5.* missing"):
        read_catalog(tmp_path / "all.h5", 200)


def short(changes, seeds=4):
    usual = {"fiducial": 10_000, "s8_m": 7500, "s8_p": 12_500}
    counts = {(name, seed): n + 300 * seed for name, n in usual.items() for seed in range(seeds)}
    counts |= {("fiducial", 10): 9000, ("fiducial", 11): 11_000}
    return [box for box, _ in shortfalls(counts | changes)]


def test_a_short_catalogue_is_told_from_a_cosmologys_effect():
    assert short({}) == short({}, seeds=1) == []
    for box, count in [(("s8_m", 2), 6000), (("fiducial", 0), 5000), (("fiducial", 10), 5000)]:
        assert short({box: count}) == [box]
    assert short({("s8_p", 0): 2500}, seeds=1) == [("s8_p", 0)]
    rare = {("fiducial", 1): 10_000, ("s8_m", 1): 3000, ("s8_p", 1): 24_000}
    assert list(shortfalls(rare)) == []
    assert list(shortfalls({("fiducial", 1): 20, ("s8_m", 1): 9})) == []


def test_a_list_cut_at_the_end_of_a_row_is_refused_by_name(tmp_path):
    sample = SampleRecipe(name="s", settings=TracerSettings(density=2e-6))
    suite = SuiteRecipe(box_size=200, fiducial_seeds="1", parameters=())

    def check(rows):
        for variation, (name, count) in enumerate(zip("abc", rows, strict=True)):
            haloes = mock_catalog(2000, 1, variation).take(np.arange(count))
            path = write_hlist(tmp_path / f"{name}.list", haloes)
            options = {"expected": Expected(particles=256), "reader": ReadSettings()}
            recipe = CatalogRecipe(cosmology=name, simulator=None, values=None, **options)
            select_batch(recipe, [sample], {1: str(path)}, tmp_path / f"{name}{sum(rows)}")
        folders = [tmp_path / f"{name}{sum(rows)}" / sample.folder for name in "abc"]
        check_suite(suite, folders, tmp_path / "check.json")

    check([2000, 1900, 2000])
    with pytest.raises(InputError, match=r"- \S*b\.list: it has 900 haloes.* about 2,000"):
        check([2000, 900, 2000])


def test_dark_matter_may_be_half_of_a_low_omega_m(tmp_path):
    def particle_mass(omega_m, share):
        haloes = mock_catalog(300, box_size=25, omega_m=omega_m)
        lighter = replace(haloes, columns=haloes.columns | {"mfof": haloes["mfof"] * share})
        options = Expected(particles=256), ReadSettings()
        tracers = select_tracers(write_gadget(tmp_path, lighter), {"s": NO_CUTS}, *options)["s"]
        return tracers.particle_mass / haloes.particle_mass

    assert particle_mass(0.1, 0.51) == pytest.approx(0.51)
    for omega_m, share in [(0.3, 0.51), (0.1, 0.125)]:
        with pytest.raises(InputError, match="its particle mass"):
            particle_mass(omega_m, share)
