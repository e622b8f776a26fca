"""A unit that a file states is used or refused, in any format and any spelling."""

import re

import astropy.cosmology.units as cu
import astropy.units as u
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits
from astropy.table import QTable, Table
from numpy.testing import assert_allclose

from stablefisher import InputError, read_catalog
from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.catalogs.tracers import select_tracers

H, REDSHIFT = 0.7, 1.0
POSITIONS, MASSES = np.array([[1.5, 2.5, 3.5], [4.5, 5.5, 6.5]]), np.array([7e12, 1.4e13])
COLUMNS = {**dict(zip("xyz", 1000 * POSITIONS.T, strict=True)), "m200b": MASSES / H}
ROWS = "1500 2500 3500 1e13\n4500 5500 6500 2e13\n"


def read(path, **options):
    return read_catalog(path, 10, h=H, redshift=REDSHIFT, **options)


def assert_converted(catalog):
    assert_allclose(catalog.positions, POSITIONS)
    assert_allclose(catalog["m200b"], MASSES)


@pytest.mark.parametrize(
    ("name", "value", "spellings"),
    [
        ("x", 2, r"Mpc/h; cMpc/h; h^-1 Mpc; Mpc h-1; MPC/H; Mpccm/h; $h^{-1}\,{\rm Mpc}$; h⁻¹Mpc"),
        ("x", 2, "Mpc / littleh; comoving Mpc/h; Mpc/h (comoving); 1000 kpc/h"),
        ("x", 2 * H, "Mpc; cMpc; a*Mpc; 1e6 pc"),
        ("x", 2 * H * (1 + REDSHIFT), "pMpc; physical Mpc; Mpc (proper)"),
        ("mvir", 2 * H, r"Msun; M_sol; Msol; solMass; M_sun; M☉; M_{\odot}; solar masses"),
        ("mvir", 2e10 * H, "10**10 solMass; 1e10Msun; 10^10 M_sun; 1e+10 solMass; 10+10solMass"),
        ("mvir", 2e10, "1e10*Msun/h; 10^{10} h^{-1} Msun; (1e10 Msun)/h"),
        ("mvir", 100 * H, "log10 Msun; dex(solMass); log(Msun)"),
        ("vx", 2, "km/s; km s-1; km.s**-1; km/sec; 1000 m / s; km/s (physical)"),
        ("vx", 2 / (1 + REDSHIFT) ** 0.5, "km sqrt(a)/s"),
    ],
)
def test_spellings(tmp_path, name, value, spellings):
    for spelling in spellings.split("; "):
        with h5py.File(tmp_path / "a.h5", "w") as file:
            file.update(dict.fromkeys({*"xyz", name}, np.array([2.0])))
            file[name].attrs["Units"] = spelling
        catalog = read(tmp_path / "a.h5")
        found = catalog.positions[0, 0] if name == "x" else catalog[name][0]
        assert found == pytest.approx(value), spelling


@pytest.mark.parametrize(
    "head",
    [
        "# x [kpc/h]  y [kpc/h]  z [kpc/h]  M200b [Msun]",
        "x (kpc / h) y (h^-1 kpc) z (ckpc/h) M200b (M_sol)",
        "x[kpc/h] y[kpc/h] z[kpc/h] M200b/Msun",
        "x y z m200b\nkpc/h kpc/h kpc/h solMass",
        "# x y z m200b\n# [kpc/h] [kpc/h] [h^-1 kpc] [1 Msun]",
        "# x y z m200b\n# Box size: 10 Mpc/h\n#Units: Masses in Msun\n#Units: Positions in kpc / h",
        "# Once in Mpc/h and 1e10 Msun/h\nx[kpc/h] y[kpc/h] z[kpc/h] M200b[Msun]",
    ],
)
def test_units_in_the_head_of_a_text_file(tmp_path, head):
    (tmp_path / "a.txt").write_text(f"{head}\n{ROWS}")
    assert_converted(read(tmp_path / "a.txt"))


@pytest.mark.parametrize(
    "head",
    [
        "# Haloes of a 1000 Mpc/h box, particle mass: 6.5e11 Msun/h, H0 = 70 km/s/Mpc",
        "# Positions in comoving Mpc / h, velocities in km/s (physical), masses in h^-1 M_sun",
        r"# A catalog in $h^{-1}\,{\rm Mpc}$ and $M_\odot/h$",
        "# From the UNIT simulation",
    ],
)
def test_a_comment_that_mentions_only_the_usual_units_is_harmless(tmp_path, head):
    rows = "1.5 2.5 3.5 7e12 200\n4.5 5.5 6.5 1.4e13 300\n"
    (tmp_path / "a.txt").write_text(f"{head}\nx y z m200b radius_kpc\n{rows}")
    assert_converted(read(tmp_path / "a.txt"))


@pytest.mark.parametrize("rockstar", ["", "#Box size: 10 Mpc/h\n"])
@pytest.mark.parametrize(
    ("comment", "family"),
    [
        ("masses in 1e10 Msun/h; now multiplied out", "mass"),
        ("m200b: was in (10^10 Msun/h)", "mass"),
        ("masses are not in Msun", "mass"),
        ("log10 of the mass, in Msun/h", "mass"),
        ("positions in kpc/h before conversion", "position"),
        ("Positions in Mpc/h, physical", "position"),
        ("converted from code units", "position"),
        ("velocities in km/s times sqrt(a)", "velocity"),
        ("velocities in m/s", "velocity"),
    ],
)
def test_no_unit_is_taken_from_prose(tmp_path, comment, family, rockstar):
    rows = "1.5 2.5 3.5 7e12 200\n4.5 5.5 6.5 1.4e13 300\n"
    (tmp_path / "a.txt").write_text(f"# {comment}\n{rockstar}# x y z m200b vx\n{rows}")
    with pytest.raises(InputError, match=f"`units`.* '{family}'.* says '{re.escape(comment)}'"):
        read(tmp_path / "a.txt")
    units = {"position": "Mpc/h", "mass": "Msun/h", "velocity": "km/s"}
    assert_converted(read(tmp_path / "a.txt", units=units))


@pytest.mark.parametrize(
    ("head", "cause"),
    [
        ("x [code] y [code] z [code] m200b", "unknown unit 'code'"),
        ("# The centres are in kpc/h\nx y z m200b", "says 'The centres are in kpc/h'"),
        ("# Centres: kpc/h\nx y z m200b", "says 'Centres: kpc/h'"),
        ("# Positions in kpc per h\nx y z m200b", "says 'Positions in kpc per h'"),
        ("# UnitLength_in_cm = 3.085678e21\nx y z m200b", "says 'UnitLength_in_cm"),
        ("# x y z m200b\n# kpc/h Msun", "in doubt"),
    ],
)
def test_a_unit_in_doubt_is_refused_and_the_advice_works(tmp_path, head, cause):
    (tmp_path / "a.txt").write_text(f"{head}\n{ROWS}")
    with pytest.raises(InputError, match=f"a.txt: set `units`.* 'position'.*{cause}"):
        read(tmp_path / "a.txt")
    assert_converted(read(tmp_path / "a.txt", units={"position": "kpc/h", "mass": "Msun"}))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [Table, QTable])
@pytest.mark.parametrize("name", ["a.ecsv", "a.hdf5", "a.fits", "a.parquet"])
def test_astropys_tables(tmp_path, name, kind):
    table = kind(COLUMNS, units=[u.kpc / cu.littleh] * 3 + [u.solMass])
    table.write(
        tmp_path / name, **({"path": "data", "serialize_meta": True} if "hdf5" in name else {})
    )
    if (name, kind) == ("a.fits", Table):  # astropy stores no littleh from a plain table
        for number in (1, 2, 3):
            fits.setval(tmp_path / name, f"TUNIT{number}", value="kpc h-1", ext=1)
    assert_converted(read(tmp_path / name))


def test_parquet_with_units_of_its_own_and_a_list_of_positions(tmp_path):
    fields = [
        pa.field("pos", pa.list_(pa.float64()), metadata={"unit": "kpc/h"}),
        pa.field("m200b", pa.float64(), metadata={"units": "M_sol"}),
    ]
    table = pa.table([list(1000 * POSITIONS), MASSES / H], schema=pa.schema(fields))
    pq.write_table(table, tmp_path / "a.parquet")
    assert_converted(read(tmp_path / "a.parquet"))


def test_attributes_of_a_whole_hdf5_or_fits_file_make_us_ask(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(COLUMNS)
        file.create_group("Units").attrs.update(length="kpc/h", mass=np.bytes_("Msun"))
    Table(COLUMNS, meta={"POSUNIT": "kpc/h", "MASSUNIT": "Msun"}).write(tmp_path / "a.fits")
    for path in (tmp_path / "a.h5", tmp_path / "a.fits"):
        with pytest.raises(InputError, match=r"set `units`.*kpc/h"):
            read(path)
        assert_converted(read(path, units={"position": "kpc/h", "mass": "Msun"}))


def test_eagles_factors_to_cgs(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["pos"], file["m200b"] = POSITIONS, MASSES / 1e10
        for name, factor, a in [("pos", 3.085678e24, 1), ("m200b", 1.989e43, 0)]:
            powers = {"aexp-scale-exponent": a, "h-scale-exponent": -1}
            file[name].attrs.update(powers, CGSConversionFactor=factor)
    assert_converted(read(tmp_path / "a.h5"))


@pytest.mark.parametrize(
    ("name", "value", "units"),
    [("M [Msun]", 1e13, {}), ("M", 1e3, {"mass": "1e10 Msun"}), ("logM [Msun]", 13, {})],
)
def test_the_mass_column_may_have_any_name(tmp_path, name, value, units):
    def masses(name):
        (tmp_path / "a.csv").write_text(f"x,y,z,{name}\n1,2,3,{value}\n")
        mass = name.split()[0].lower()
        sample = TracerSettings(mass=mass, min_particles=0, relaxed=None, hosts_only=False)
        options = Expected(box_size=10, h=H), ReadSettings(units=units)
        return select_tracers(tmp_path / "a.csv", {"s": sample}, *options)["s"][mass]

    assert_allclose(masses(name), 7e12)
    if not units:
        with pytest.raises(InputError, match="unknown unit 'stones'"):
            masses("M [stones]")
