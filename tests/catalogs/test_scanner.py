"""The compiled reader of large halo lists gives numpy's numbers to the last bit, or none."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catalog_files import write_hlist
from stablefisher import InputError, read_catalog
from stablefisher.catalogs.formats import text
from stablefisher.catalogs.formats.scanner import scan


@pytest.mark.parametrize("form", ["%.5f", "%.6e", "%+.9G", "%d", "%15.3f"])
def test_numbers_are_pythons(form):
    rng = np.random.default_rng(0)
    fields = [form % value for value in rng.normal(size=9000) * 10 ** rng.uniform(-4, 10, 9000)]
    lines = "".join(f"{a} {b}\t{c} \n" for a, b, c in np.reshape(fields, (-1, 3)))
    expected = [list(map(float, fields[2::3])), list(map(float, fields[::3]))]
    assert scan(lines, 3, [2, 0]).tolist() == expected


@settings(max_examples=300)
@given(st.text("0123456789+-.eE", min_size=1, max_size=24) | st.floats().map(repr))
def test_any_field_is_exact_or_left_alone(field):
    columns = scan(field + "\n", 1, [0])
    assert columns is None or columns.tolist() == [[float(field)]]


@pytest.mark.parametrize(
    "lines",
    ["1 2\n", "1 2 3 4\n", "1 2\n3 4 5 6\n", "1 2 3", "\n", "1 2 #3\n", '1 "2 3"\n', "1-2 3\n"]
    + [f"{field} 2 3\n" for field in ("nan", "1e", ".", "1e400", "1,5", "9" * 17, "1é", "1\0")],
)
def test_anything_else_is_left_to_numpy(lines):
    assert scan(lines, 3, [0]) is None


def test_a_file_reads_alike_either_way(tmp_path, haloes, monkeypatch):
    path = write_hlist(tmp_path / "a.list", haloes)
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join([*lines[:1500], "#tree 5\n", *lines[1500:]]))
    by_numpy = read_catalog(path)
    monkeypatch.setattr(text, "LARGE_BYTES", 0)
    np.testing.assert_equal(vars(read_catalog(path)), vars(by_numpy))
    assert read_catalog(path)["pid"].dtype == np.int64
    path.write_text("".join([*lines[:2900], "1 " + lines[2900], *lines[2901:]]))
    with pytest.raises(InputError, match="line 2901: 18 fields"):
        read_catalog(path)


def test_a_real_hlist_reads_alike_either_way(real_data, monkeypatch):
    monkeypatch.setattr(text, "LARGE_BYTES", 0)
    catalog = read_catalog(real_data / "out_9.trees", keep=["m200b", "mvir", "vpeak"])
    theirs = np.loadtxt(real_data / "out_9.trees", usecols=[17, 18, 19, 39, 10, 63])
    assert np.array_equal(
        np.column_stack([catalog.positions, *list(catalog.columns.values())[:3]]), theirs
    )
