"""Hosts are found however a catalogue marks them, and IDs keep all their digits."""

import numpy as np
import pytest
from astropy.table import Table

from stablefisher import InputError, read_catalog

ROWS = 2000
IDS = 2**62 + 1 + np.arange(ROWS)
HOSTS = np.arange(ROWS) % 5 != 4
FORMATS = ["a.csv", "a.ecsv", "a.fits", "a.hdf5", "a.parquet"]


def read(path, values, **options):
    table = Table(dict.fromkeys("xyz", np.linspace(0, 9, ROWS)) | values)
    table.write(path, overwrite=True, **({"path": "data"} if path.suffix == ".hdf5" else {}))
    return read_catalog(path, 10, **options)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("mark", [0, 2**32 - 1, 2**64 - 1, "own"])
def test_marks_in_the_parent_id(tmp_path, name, mark):
    parents = np.roll(IDS, 1).astype(np.uint64)
    parents[HOSTS] = IDS[HOSTS] if mark == "own" else mark
    catalog = read(
        tmp_path / name,
        {"id": IDS, "Host": parents},
        columns={"pid": "data/Host" if "hdf5" in name else "Host"},
    )
    assert catalog["id"].tolist() == IDS.tolist()
    assert catalog["pid"].tolist() == np.where(HOSTS, -1, np.roll(IDS, 1)).tolist()


@pytest.mark.parametrize("name", FORMATS)
def test_flags(tmp_path, name):
    for flag, values in [("IsCentral", HOSTS), ("is_satellite", 1 - HOSTS)]:
        assert np.array_equal(read(tmp_path / name, {flag: values})["pid"] == -1, HOSTS)


def test_zero_is_a_haloes_id_where_minus_one_marks_hosts(tmp_path):
    parents = np.where(np.arange(ROWS) < 1500, 0, -1)
    assert read(tmp_path / "a.fits", {"pid": parents})["pid"].tolist() == parents.tolist()


def test_a_flag_given_as_the_parent_id_is_refused_and_the_advice_works(tmp_path):
    columns = {"cen": HOSTS.astype(int)}
    with pytest.raises(InputError, match=r"'cen' is only ever 0 or 1.*`is_host`"):
        read(tmp_path / "a.csv", columns, columns={"pid": "cen"})
    catalog = read(tmp_path / "a.csv", columns, columns={"is_host": "cen"})
    assert np.array_equal(catalog["pid"] == -1, HOSTS)
    with pytest.raises(InputError, match="must be 0 or 1, but is 2"):
        read(tmp_path / "a.csv", {"is_host": 2 * HOSTS})


@pytest.mark.parametrize("name", FORMATS)
def test_ids_of_any_name_and_size_keep_their_digits(tmp_path, name):
    ids = np.arange(ROWS, dtype=np.uint64) + np.uint64(2**63 - 1500)
    catalog = read(tmp_path / name, {"tag": ids})
    assert catalog["data/tag" if "hdf5" in name else "tag"].tolist() == ids.tolist()


def test_a_column_may_begin_with_whole_numbers(tmp_path):
    (tmp_path / "a.txt").write_text("x y z n\n" + "1 2 3 4\n" * 10_000 + "1.5 2 3 4.5\n")
    catalog = read_catalog(tmp_path / "a.txt", 10)
    assert (catalog.positions[-1, 0], catalog["n"][0], catalog["n"][-1]) == (1.5, 4, 4.5)
