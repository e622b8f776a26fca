"""Anyone's table, through a column map with units."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

from stablefisher import InputError, read_catalog

CLEAN = "x,y,z,m200b\n1.5,2.5,3.5,1e13\n4.5,5.5,6.5,2e13\n"
SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "bars": CLEAN.replace(",", " | "),
    "padded": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "windows": "\ufeff" + CLEAN.upper().replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n  \n\n"),
    "title": "Haloes of run 3, 2024,,\n\n" + CLEAN,
    "commented header": "# x y z are comoving\n# " + CLEAN.replace(",", " ") + "# the end\n",
    "quoted": '"x","y","z","m200b"\n"1.5","2.5","3.5","1e13"\n"4.5","5.5","6.5","2e13"\n',
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "pandas index": ",x,y,z,m200b\n0,1.5,2.5,3.5,1e13\n1,4.5,5.5,6.5,2e13\n",
    "names": 'x,y,z,name,m200b\n1.5,2.5,3.5,"Coma, A1656",1e13\n4.5,5.5,6.5,é,2e13\n',
    "spaced names": "Halo ID  x  y  z  m200b\n1 1.5 2.5 3.5 1e13\n2 4.5 5.5 6.5 2e13\n",
    "quoted units": '"x [kpc/h]","y [kpc/h]","z [kpc/h]","m200b"\n'
    '"1500","2500","3500","1e13"\n"4500","5500","6500","2e13"\n',
    "one unit in a row": "x,y,z,m200b\n,-,,1e13 Msun/h\n1.5,2.5,3.5,1\n4.5,5.5,6.5,2\n",
    "no unit in a row": CLEAN.replace("m200b", "m200b\n-,-,-,-"),
    "one unit for all axes": "x y z [kpc/h] m200b\n1500 2500 3500 1e13\n4500 5500 6500 2e13\n",
    "units": "x [kpc/h],y (Mpc/h),z,m200b [1e13 Msun/h]\n1500,2.5,3.5,1\n4500,5.5,6.5,2\n",
}


def read_text(tmp_path, text, **options):
    (tmp_path / "haloes.csv").write_bytes(text.encode())
    return read_catalog(tmp_path / "haloes.csv", 10, **options)


def assert_two_haloes(catalog):
    assert_allclose(catalog.positions, [[1.5, 2.5, 3.5], [4.5, 5.5, 6.5]])
    assert_allclose(catalog["M200b"], [1e13, 2e13])


@pytest.mark.parametrize("form", SAVED_AS)
def test_text_as_people_save_it(tmp_path, form):
    assert_two_haloes(read_text(tmp_path, SAVED_AS[form]))


@pytest.mark.parametrize("header", ["", "0,1,2,3\n", "# made by hand\n", "A,B,C,D\n"])
def test_columns_by_number(tmp_path, header):
    rows = CLEAN.partition("\n")[2]
    assert_two_haloes(read_text(tmp_path, header + rows, columns={"position": 0, "m200b": 3}))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "1,2,3\n", "line 4: 3 fields, but the header has 4"),
        (CLEAN + "1,2,3,4,5\n", "line 4: 5 fields, but the header has 4"),
        (CLEAN + "1,2,3,4\n" * 20_000 + "1,2,3,4,5\n", "line 20004: 5 fields"),
        ("x y z\n1 2 3 4\n5 6 7 8\n", "line 2: 4 fields, but the header has 3"),
        ("x y z\n1 2\n5 6 7\n", "line 2: not a row of 3 numbers"),
        (CLEAN + "1,,3,4\n", "line 4: y is '', not a number"),
        (CLEAN + CLEAN, "line 4: the header again"),
        (CLEAN + "1,nan,3,4\n", "y is nan in row 3"),
        ('x,y,z,name\n"1",2,3,"a\n4,5,6,b\n', "quotation mark"),
        (CLEAN.replace("1.5", "1500"), "outside the box of 10"),
        (CLEAN.replace("m200b", "X"), "two columns are named 'x'"),
        (CLEAN.replace("x", "east"), "no column 'x'.*east, y, z, m200b"),
        (CLEAN.replace("x", "x [yards]"), "unknown unit 'yards'"),
        ("x,y,z\n", "no rows"),
        ("Halo ID x y z\n1 2 3 4\n", "header has 5 names.* in quotes"),
        (CLEAN + "1,2,3\n1,2,3,4\n", "header has 4$"),
        (CLEAN + "1,2,3", "header has 4; is the file truncated"),
        ("", "empty"),
        (CLEAN.encode("utf-16-le").decode(), "neither UTF-8"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_text_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"(?s)haloes.csv.*{cause}"):
        read_text(tmp_path, text)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": {"m200b": "Mass"}}, "from 'Mass', but the file's columns are x, y, z, m200b"),
        ({"columns": {"m200b": 4}}, "from 4"),
        ({"units": {"mvir": "Msun"}}, "`units` names mvir"),
        ({"units": {"m200b": "kpc"}}, "is a mass, but its unit is one of length"),
        ({"units": {"mass": "lb"}}, "unknown unit 'lb'"),
        ({"units": {"mass": "Msun"}}, "give h"),
        ({"keep": ["vpeak"]}, "no column 'vpeak'"),
        ({"format": "csv"}, "format"),
        *[({"format": name}, "") for name in ("native", "fits", "gadget", "quijote", "npy")],
    ],
)
def test_a_bad_map_is_refused(tmp_path, options, cause):
    with pytest.raises(InputError, match=f"haloes.csv.*{cause}"):
        read_text(tmp_path, CLEAN, **options)


def test_a_header_of_numbers_is_no_halo(tmp_path):
    text = ",2,8,9,10\n0,1e13,1.5,2.5,3.5\n1,2e13,4.5,5.5,6.5\n"
    assert_two_haloes(read_text(tmp_path, text, columns={"m200b": 1, "position": 2}))
    with pytest.raises(InputError, match="line 4: the header again"):
        read_text(tmp_path, text + text, columns={"position": 2})


def test_a_unit_in_a_name_is_not_ignored(tmp_path):
    assert_two_haloes(read_text(tmp_path, CLEAN.replace("x", "x_Mpc_h"), columns={"x": 0}))
    with pytest.raises(InputError, match=r"set `units`.* 'x_Mpc'"):
        read_text(tmp_path, CLEAN.replace("x", "x_Mpc"), columns={"x": 0})


def test_positions_are_wrapped(tmp_path):
    assert read_text(tmp_path, "x y z\n10 -0.05 3\n").positions.tolist() == [[0, 9.95, 3]]
    assert read_text(tmp_path, "x y z\n-5 -1 4.5\n").positions.tolist() == [[5, 9, 4.5]]


def test_identifiers_keep_every_digit(tmp_path):
    assert read_text(tmp_path, f"id x y z\n{2**60 + 1} 1 2 3\n")["id"].tolist() == [2**60 + 1]


def test_hdf5_datasets(tmp_path, haloes):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["haloes/Centre"] = haloes.positions / haloes.h
        file["haloes/Centre"].attrs["units"] = "Mpc"
        file["haloes/logM"] = np.log10(haloes["m200b"] / haloes.h)
        file["bins"] = np.arange(5)
    options = {"box_size": 200, "h": haloes.h, "units": {"m200b": "log10 Msun"}}
    columns = {"position": "/haloes/centre", "m200b": "haloes/logM"}
    catalog = read_catalog(tmp_path / "a.h5", columns=columns, **options)
    assert_allclose(catalog.positions, haloes.positions)
    assert_allclose(catalog["m200b"], haloes["m200b"])
    with pytest.raises(InputError, match="different numbers of rows: bins 5"):
        read_catalog(tmp_path / "a.h5", columns=columns | {"m200b": "bins"}, **options)


def test_records_in_hdf5_and_npy(tmp_path, haloes):
    records = np.zeros(len(haloes), [("pos", "f8", 3), ("name", "S4"), ("M200b", ">f8")])
    records["pos"], records["M200b"] = haloes.positions, haloes["m200b"]
    np.save(tmp_path / "a.npy", records)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["table"] = records
    for catalog in [
        read_catalog(tmp_path / "a.npy", 200),
        read_catalog(
            tmp_path / "a.h5", 200, columns={"position": "table/pos", "m200b": "table/m200b"}
        ),
    ]:
        assert_allclose(catalog.positions, haloes.positions)
        assert_allclose(catalog["m200b"], haloes["m200b"])


@pytest.mark.parametrize("order", "CF")
def test_plain_npy(tmp_path, haloes, order):
    path = tmp_path / "a.npy"
    array = np.column_stack([haloes["m200b"] / 1e10, haloes.positions / 200])
    np.save(path, np.asarray(array, order=order))
    units = {"position": "box", "mass": "1e10 Msun/h"}
    catalog = read_catalog(path, 200, columns={"m200b": 0, "position": 1}, units=units)
    assert_allclose(catalog.positions, haloes.positions)
    assert_allclose(catalog["m200b"], haloes["m200b"])
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(InputError, match="truncated"):
        read_catalog(path, 200)


@pytest.mark.parametrize("array", [np.ones(5), np.ones((3, 5000)), np.array([{}, {}])])
def test_an_array_that_is_no_table_is_refused(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=r"a\.npy.*not a"):
        read_catalog(tmp_path / "a.npy", 200)


@pytest.mark.parametrize("line", [2, 3])
def test_a_spreadsheets_error_at_the_start_of_a_row_is_no_comment(tmp_path, line):
    lines = ["x,y,z", "1,2,3", "4,5,6"]
    lines.insert(line - 1, "#N/A,7,8")
    (tmp_path / "a.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match=f"line {line}: the row starts with #N/A"):
        read_catalog(tmp_path / "a.csv", 10)
