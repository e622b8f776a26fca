"""Summaries files of every format version, as the releases wrote them."""

import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest

import stablefisher as sf
from stablefisher.suite.hdf5 import read_hdf5, write_summaries
from toy_summaries import toy

TESTS = Path(__file__).parents[1]
# It has sub-boxes, a baseline, runs off the axes, a mean derivative and two numbers of sub-samples.
RUNS = TESTS / "suite/released/0.2.0-runs.h5"


def from_archive(release, folder):
    with tarfile.open(TESTS / f"workflow/released/{release}-simulator.tar.xz") as archive:
        (name,) = [name for name in archive.getnames() if name.endswith("summaries/haloes/hmf.h5")]
        (folder / "old.h5").write_bytes(archive.extractfile(name).read())
    return folder / "old.h5"


def stored_rows(path):
    """Every row of a file, by h5py alone: (sub-samples, offsets, seed, values)."""
    rows = set()
    with h5py.File(path) as file:
        axes = np.eye(len(file["parameters"]))
        for count, data in file["subsamples"].items():
            tables = [(0 * axes[0], file["fiducial_seeds"], data["fiducial"])]
            for index, block in data.get("variations", {}).items():
                group = file["parameters"][index]
                for offset, values in zip(group["offsets"], block, strict=True):
                    tables.append((offset * axes[int(index)], group["seeds"], values))
            for index, values in data.get("displaced", {}).items():
                group = file["displaced"][index]
                tables.append((group["offsets"], group["seeds"], values))
            for offsets, seeds, values in tables:
                for seed, row in zip(seeds.asstr()[()], values, strict=True):
                    rows.add((int(count), tuple(offsets), seed, tuple(row)))
    return rows


def rows_of(suite):
    return [
        (count, tuple(offsets), seed, tuple(row))
        for count, values in {suite.subsamples: suite.values, **suite.other_subsamples}.items()
        for offsets, seed, row in zip(suite.offsets, suite.seeds, values, strict=True)
    ]


@pytest.mark.parametrize(("release", "version"), [("0.1.0", 1), ("0.2.0", 2), (None, 2)])
def test_a_released_file_opens_whole_and_is_written_back_alike(tmp_path, release, version):
    path = from_archive(release, tmp_path) if release else RUNS
    with h5py.File(path) as file:
        assert file.attrs["format_version"] == version
    suite = read_hdf5(path)
    assert set(rows_of(suite)) == stored_rows(path)
    write_summaries(tmp_path / "again.h5", suite)
    assert stored_rows(tmp_path / "again.h5") == stored_rows(path)


def test_each_realization_is_one_row_however_often_it_is_stored():
    suite = read_hdf5(RUNS)
    assert len(rows_of(suite)) == len(stored_rows(RUNS))
    assert suite.seeds[suite.fiducial_rows].tolist() == list("22334455")
    assert suite.seeds[suite.twins(["Om"])].tolist() == list("1122334455")
    assert suite.baselines[suite.axis("Mnu")[0.0]].tolist() == ["Mnu"] * 4
    assert suite.mean_derivatives["w"].tolist() == [1, 2, 3]


def test_a_later_version_is_refused(tmp_path):
    write_summaries(tmp_path / "new.h5", toy())
    with h5py.File(tmp_path / "new.h5", "r+") as file:
        file.attrs["format_version"] = 5
    with pytest.raises(sf.InputError, match="reads up to version 4; upgrade stablefisher"):
        read_hdf5(tmp_path / "new.h5")
