"""Each program's layout gives back the haloes that went in, and a damaged file is refused."""

import subprocess
import sys
from dataclasses import replace

import h5py
import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal

from catalog_files import (
    ROCKSTAR_COLUMNS,
    hlist_header,
    mock_catalog,
    rockstar_rows,
    write_ahf,
    write_compaso,
    write_gadget,
    write_group_tab,
    write_hlist,
    write_rockstar,
    write_sahyadri,
    write_soap,
    write_table,
)
from stablefisher import InputError, read_catalog
from stablefisher.catalogs.files import catalog_files
from stablefisher.catalogs.formats.hdf5 import read_native, write_catalog


def write_native(path, catalog):
    write_catalog(path, catalog)
    return path


ROCKSTAR = "id m200b rvir t_over_u vx vz"
WRITERS = {
    "hlist": (lambda d, c: write_hlist(d / "a.list", c), f"{ROCKSTAR} pid vpeak"),
    "hlist.gz": (lambda d, c: write_hlist(d / "a.list.gz", c), f"{ROCKSTAR} pid vpeak"),
    "tree count": (lambda d, c: write_hlist(d / "a", c, count_line=True), "id vpeak"),
    "reordered": (lambda d, c: write_hlist(d / "a", c, "VPEAK Z y X PID scale"), "pid vpeak"),
    "rockstar": (lambda d, c: write_rockstar(d / "out_0.list", c), f"{ROCKSTAR} vmax"),
    "parents": (lambda d, c: write_rockstar(d / "a", c, f"{ROCKSTAR_COLUMNS} PID"), "pid"),
    "mass twice": (lambda d, c: write_rockstar(d / "a", c, "ID M200b X Y Z M200b"), "m200b"),
    "fits": (lambda d, c: write_sahyadri(d / "a.fits", c), f"{ROCKSTAR} pid vpeak"),
    "fits.gz": (lambda d, c: write_sahyadri(d / "a.fits.gz", c), f"{ROCKSTAR} pid vpeak"),
    "gadget": (write_gadget, "id mfof particles vx vz"),
    "gadget chunks": (lambda d, c: write_gadget(d, c, 3, subfind=True), "id m200b vy"),
    "arepo": (lambda d, c: write_gadget(d, c, 12, arepo=True, subfind=True), "id mfof m200b vy"),
    "quijote": (write_group_tab, "id mfof particles vx vz"),
    "quijote chunks": (lambda d, c: write_group_tab(d, c, 4), "id mfof vy"),
    "ahf": (write_ahf, "id particles vx vz"),
    "ahf chunks": (lambda d, c: write_ahf(d, c, 3), "id particles vy"),
    "compaso": (write_compaso, "id particles vmax vx vz"),
    "soap": (lambda d, c: write_soap(d / "a.hdf5", c), "m200b vmax"),
    "ecsv": (lambda d, c: write_table(d / "a.ecsv", c), f"{ROCKSTAR} pid"),
    "parquet": (lambda d, c: write_table(d / "a.parquet", c), f"{ROCKSTAR} pid"),
    "native": (lambda d, c: write_native(d / "a.h5", c), f"{ROCKSTAR} pid mfof"),
}


@pytest.mark.parametrize("layout", WRITERS)
def test_every_layout_gives_the_same_names_and_units(tmp_path, haloes, layout):
    write, names = WRITERS[layout]
    catalog = read_catalog(write(tmp_path, haloes), 200, redshift=1)
    assert_allclose(catalog.positions, haloes.positions, atol=3e-5)
    for name in names.split():
        assert_allclose(catalog[name], haloes[name], rtol=1e-5, atol=1e-5, err_msg=name)
        assert catalog[name].dtype == haloes[name].dtype


@pytest.mark.parametrize("layout", ["hlist", "rockstar", "gadget", "arepo", "compaso", "native"])
def test_headers_give_the_simulation(tmp_path, haloes, layout):
    catalog = read_catalog(WRITERS[layout][0](tmp_path, haloes))
    assert (catalog.box_size, catalog.omega_m, catalog.h) == (200, 0.3138, 0.6736)
    assert catalog.redshift == 1
    if layout != "hlist":
        assert catalog.particle_mass == pytest.approx(haloes.particle_mass, rel=1e-5)


@pytest.mark.parametrize("share", [0, 0.001, 0.31, 0.77])
@pytest.mark.parametrize("layout", WRITERS)
def test_a_truncated_file_is_refused(tmp_path, haloes, layout, share):
    path = WRITERS[layout][0](tmp_path, haloes)
    # Any of AHF's chunks but the first is empty if its rank found no haloes.
    last = catalog_files(path)[0 if layout.startswith("ahf") else -1]
    content = last.read_bytes()
    last.write_bytes(content[: int(share * len(content))].rstrip(b"\n"))
    with pytest.raises(InputError, match=last.name):
        read_catalog(path, 200, redshift=1)


@pytest.mark.parametrize("layout", ["gadget chunks", "arepo", "quijote chunks", "compaso"])
@pytest.mark.parametrize("lost", [0, 1, -1])
def test_a_missing_chunk_is_named(tmp_path, haloes, layout, lost):
    path = WRITERS[layout][0](tmp_path, haloes)
    chunk = catalog_files(path)[lost]
    chunk.unlink()
    with pytest.raises(InputError, match=f"1 missing: {chunk.name}$"):
        read_catalog(path, 200, redshift=1)


def test_chunks_are_found_from_any_of_their_names(tmp_path, haloes):
    write_gadget(tmp_path, haloes, 11)
    chunks = [tmp_path / f"fof_tab_004.{number}.hdf5" for number in range(11)]
    for name in ["fof_tab_004", "fof_tab_004.hdf5", "fof_tab_004.7.hdf5", "."]:
        assert catalog_files(tmp_path / name) == chunks
    (tmp_path / "fof_tab_005.0.hdf5").touch()
    for name in ["fof_tab_006.0.hdf5", "other.txt", "no/fof_tab_004", "."]:
        assert catalog_files(tmp_path / name) == []


def test_a_number_in_a_name_does_not_make_a_chunk(tmp_path):
    for name in ["halos_z0.0.hdf5", "halos_z0.5.hdf5", "halos_0.0.hdf5", "halos_0.5.hdf5"]:
        (tmp_path / name).touch()
        assert catalog_files(tmp_path / name) == [tmp_path / name]


def test_a_renamed_chunk_is_not_a_catalogue(tmp_path, haloes):
    chunk = catalog_files(write_gadget(tmp_path, haloes, 2))[0].rename(tmp_path / "haloes.hdf5")
    with pytest.raises(InputError, match="one of 2 files"):
        read_catalog(chunk)


def test_chunks_of_two_catalogues_are_refused(tmp_path, haloes):
    path = write_gadget(tmp_path / "a", haloes, 2)
    other = write_gadget(tmp_path / "b", replace(haloes, omega_m=0.33), 2)
    catalog_files(other)[1].replace(catalog_files(path)[1])
    with pytest.raises(InputError, match="Omega0 differs"):
        read_catalog(path)


def test_rockstar_chunks_are_joined(tmp_path, haloes):
    for number, rows in enumerate(np.array_split(np.arange(len(haloes)), 3)):
        path = write_rockstar(tmp_path / f"halos_0.{number}.ascii", haloes.take(rows))
    assert_array_equal(read_catalog(path)["id"], haloes["id"])
    (tmp_path / "halos_0.1.ascii").unlink()
    with pytest.raises(InputError, match=r"missing: halos_0\.1\.ascii"):
        read_catalog(path)


@pytest.mark.parametrize("present", [1, 2900])
def test_a_merger_tree_is_never_one_snapshot(tmp_path, haloes, present):
    names = ["scale", "id", "x", "y", "z"]
    now, before = haloes.take(np.arange(present)), replace(haloes, redshift=1.02)
    path = tmp_path / "tree_0_0_0.dat"
    rows = rockstar_rows(now, names) + rockstar_rows(before, names)
    path.write_text(hlist_header(haloes, names) + "1\n#tree 0\n" + rows)
    with pytest.raises(InputError, match="more than one snapshot"):
        read_catalog(path, keep=[])


def test_a_gadget_merger_tree_is_refused(tmp_path):
    with h5py.File(tmp_path / "trees.hdf5", "w") as file:
        file["TreeHalos/SubhaloPos"] = np.ones((5, 3))
    with pytest.raises(InputError, match="merger tree"):
        read_catalog(tmp_path / "trees.hdf5", 200)


@pytest.mark.parametrize("arepo", [False, True])
def test_subfind_centrals_and_satellites(tmp_path, haloes, arepo):
    path = write_gadget(tmp_path, haloes, 7, arepo=arepo, subfind=True)
    assert_allclose(read_catalog(path)["vmax"], np.append(haloes["vmax"][:-1], 0), rtol=1e-6)
    subhaloes = read_catalog(path, objects="subhaloes")
    centrals = subhaloes.take(subhaloes["pid"] == -1)
    assert_array_equal(subhaloes["pid"][subhaloes["pid"] >= 0], np.arange(0, len(haloes) - 1, 3))
    for ours, theirs in [("msub", "mfof"), ("vx", "vx"), ("vmax", "vmax")]:
        assert_allclose(centrals[ours], haloes[theirs][:-1], rtol=1e-6)


def test_chunks_may_be_empty(tmp_path, haloes):
    few = haloes.take(np.arange(3))
    assert len(read_catalog(write_gadget(tmp_path, few, 5))) == 3
    assert len(read_catalog(write_ahf(tmp_path, few, 5), 200)) == 3
    for number, rows in enumerate([[], [0, 1], [], [2]]):
        path = write_rockstar(tmp_path / f"halos_0.{number}.ascii", few.take(np.array(rows, int)))
    assert len(read_catalog(path)) == 3
    assert len(read_catalog(write_group_tab(tmp_path, few, 5), 200, redshift=1)) == 3


def test_gadget_units_without_h(tmp_path, haloes):
    path = write_gadget(tmp_path, haloes)
    with h5py.File(path, "r+") as file:
        file["Parameters"].attrs.update(HubbleParam=1.0, Hubble=67.36)
        file["Header"].attrs["BoxSize"] /= haloes.h
        for name in ("GroupPos", "GroupMass"):
            file["Group"][name][:] /= haloes.h
    catalog = read_catalog(path)
    assert (catalog.box_size, catalog.h) == pytest.approx((200, 0.6736))
    assert_allclose(catalog.positions, haloes.positions, rtol=1e-6)
    assert_allclose(catalog["mfof"], haloes["mfof"], rtol=1e-6)


def test_gadget_units_are_never_guessed(tmp_path, haloes):
    path = write_gadget(tmp_path, haloes, arepo=True)
    with h5py.File(path, "r+") as file:
        del file["Header"].attrs["UnitLength_in_cm"]
    with pytest.raises(InputError, match="no UnitLength_in_cm"):
        read_catalog(path)
    assert read_catalog(path, units={"position": "kpc/h"}).box_size == 200


def test_quijote_velocities_need_the_redshift(tmp_path, haloes):
    with pytest.raises(InputError, match="give the redshift"):
        read_catalog(write_group_tab(tmp_path, haloes), 200)


def test_fits_columns_of_every_kind_agree_with_astropy(tmp_path, haloes):
    rows = len(haloes)
    columns = [
        fits.Column("name", "5A", array=["halo"] * rows),
        fits.Column("flags", "11X", array=np.ones((rows, 11), bool)),
        fits.Column("POS", "3D", unit="kpc h-1", array=haloes.positions * 1000),
        fits.Column("history", "PJ()", array=[[1, 2]] * rows),
        fits.Column("M200b", "E", unit="solMass", array=haloes["m200b"] / haloes.h),
        fits.Column("count", "I", bzero=2**15, array=np.arange(rows, dtype="u2") + 40_000),
        fits.Column("id", "K", bzero=2**63, array=np.arange(rows, dtype="u8") + 2**60),
    ]
    path = tmp_path / "a.fits.gz"
    image = fits.PrimaryHDU(np.ones((40, 50)))
    fits.HDUList([image, fits.BinTableHDU.from_columns(columns)]).writeto(path)
    catalog, theirs = read_catalog(path, 200, h=haloes.h), fits.getdata(path, 1)
    assert list(catalog.columns) == ["m200b", "count", "id"]
    assert_allclose(catalog.positions, haloes.positions)
    assert_allclose(catalog["m200b"], haloes["m200b"], rtol=1e-6)
    assert catalog["count"].tolist() == theirs["count"].tolist()
    assert catalog["id"].tolist() == theirs["id"].tolist()


@pytest.mark.parametrize("layout", ["ahf", "ahf chunks", "soap"])
def test_hosts_and_redshift_of_ahf_and_soap(tmp_path, haloes, layout):
    catalog = read_catalog(WRITERS[layout][0](tmp_path, haloes), None if layout == "soap" else 200)
    assert_array_equal(catalog["pid"] == -1, haloes["pid"] == -1)
    assert (catalog.box_size, catalog.redshift) == pytest.approx((200, 1))


@pytest.mark.parametrize("layout", ["ahf", "quijote", "compaso", "parquet"])
def test_counts_of_particles_give_their_mass(tmp_path, haloes, layout):
    catalog = read_catalog(WRITERS[layout][0](tmp_path, haloes), 200, redshift=1)
    assert catalog.particle_mass == pytest.approx(haloes.particle_mass, rel=1e-5)


def test_an_ahf_chunk_is_no_catalogue_but_a_numbered_snapshot_is(tmp_path, haloes):
    first, second, _ = catalog_files(write_ahf(tmp_path, haloes, 3))
    second.unlink()
    with pytest.raises(InputError, match=f"1 missing: {second.name}"):
        read_catalog(first, 200)
    whole = write_ahf(tmp_path, haloes).rename(tmp_path / "snap.0042.z1.000.AHF_halos")
    assert len(read_catalog(whole, 200)) == len(haloes)


def test_asdf_is_refused_for_what_it_is(tmp_path, haloes, monkeypatch):
    folder = write_compaso(tmp_path, haloes)
    (tmp_path / "other.asdf").write_bytes(catalog_files(folder)[0].read_bytes())
    with pytest.raises(InputError, match=r"an ASDF file, but .* CompaSO"):
        read_catalog(tmp_path / "other.asdf")
    monkeypatch.setitem(sys.modules, "abacusnbody.data", None)
    with pytest.raises(InputError, match=r"pip install 'stablefisher\[abacus\]'"):
        read_catalog(folder)


def test_an_old_find_parents_file_has_fewer_columns_than_its_header(tmp_path, haloes):
    names = [*ROCKSTAR_COLUMNS.split()[:-1], *(f"c{number}" for number in range(18))]
    path = write_rockstar(tmp_path / "a.parents", haloes, " ".join([*names, "PID"]))
    path.write_text(path.read_text().replace(" PID", " T/|U| Halfmass_Radius PID"))
    catalog = read_catalog(path)
    assert_array_equal(catalog["pid"], haloes["pid"])
    assert_allclose(catalog["m200b"], haloes["m200b"], rtol=1e-5)
    assert "t_over_u" not in catalog


def test_a_box_given_for_each_axis(tmp_path, haloes):
    def with_sides(*sides):
        with h5py.File(path := write_gadget(tmp_path, haloes), "r+") as file:
            file["Header"].attrs.update(BoxSize=sides, Redshift=[1.0])
        return read_catalog(path)

    assert with_sides(200, 200, 200).box_size == 200
    with pytest.raises(InputError, match="only a cube"):
        with_sides(200, 200, 400)


def test_a_group_tabs_redshift_is_the_stated_one_whatever_its_name(tmp_path):
    """Snapshot 1 is at z = 2 in Quijote's main set, and at z = 0 in its ODD set."""
    haloes = mock_catalog(300, box_size=1000, redshift=0)
    path = write_group_tab(tmp_path, haloes, snapshot=1)
    assert_allclose(read_catalog(path, 1000, redshift=0)["vx"], haloes["vx"], rtol=1e-6)
    with pytest.raises(InputError, match="give the redshift"):
        read_catalog(path, 1000)


@pytest.mark.parametrize("rows", [3000, 2999])
def test_sahyadris_vpeak_may_be_in_a_second_file(tmp_path, haloes, rows):
    basic, extended = (tmp_path / f"out_100_{part}.fits.gz" for part in ("basic", "extended"))
    write_sahyadri(basic, haloes, "id pid x y z M200b T/|U|")
    with pytest.raises(InputError, match=r"no column .vpeak.(?s:.*)may be in .*_extended"):
        read_catalog(basic, 200, keep=["vpeak"])
    write_sahyadri(extended, haloes.take(np.arange(rows)), "scale Rvir Vpeak")
    if rows < len(haloes):
        with pytest.raises(InputError, match=r"extended.* 2,999 rows"):
            read_catalog(basic, 200)
        return
    catalog = read_catalog(basic, 200)
    for name in ("vpeak", "rvir", "m200b"):
        assert_allclose(catalog[name], haloes[name], rtol=1e-6)


def test_a_corrupt_gzip_is_refused(tmp_path, haloes):
    path = write_sahyadri(tmp_path / "a.fits.gz", haloes)
    content = bytearray(path.read_bytes())
    content[-6] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="CRC"):
        read_catalog(path, 200)


def test_native_files_keep_everything(tmp_path, haloes):
    catalog = replace(haloes, checksum="00ff", columns=haloes.columns | {"a/b": haloes["id"]})
    write_catalog(tmp_path / "a.h5", catalog, {"seed": 3})
    stored = read_native(tmp_path / "a.h5")
    np.testing.assert_equal(vars(stored), vars(catalog) | {"source": str(tmp_path / "a.h5")})
    assert list(stored.columns) == list(catalog.columns)


@pytest.mark.parametrize(
    ("modules", "heavy"),
    [
        ("catalogs.samples cli.catalogs statistics.listing", "astropy numba pyarrow scipy"),
        ("catalogs.formats.hdf5 catalogs.tracers catalogs.ranking", "astropy scipy tqdm"),
    ],
)
def test_imports_are_light(modules, heavy):
    imports = "".join(f"import stablefisher.{module}\n" for module in modules.split())
    script = f"import sys\n{imports}assert not set({heavy.split()}) & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
