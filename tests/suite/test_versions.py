"""Summaries files of every format version."""

import h5py
import numpy as np
import pytest

import stablefisher as sf
from stablefisher.suite.hdf5 import read_hdf5, write_summaries
from toy_summaries import toy


def stored(path, version):
    """Without runs off the axes, the layout is that of version 1."""
    write_summaries(path, toy(others=(0,)))
    with h5py.File(path, "r+") as file:
        file.pop("displaced", None)
        file.attrs["format_version"] = version
    return path


def test_version_1_opens_whole(tmp_path):
    found, written = read_hdf5(stored(tmp_path / "old.h5", 1)), toy(others=(0,))
    np.testing.assert_equal(found.variations, written.variations)
    np.testing.assert_equal(found.other_subsamples[0][:2], written.other_subsamples[0][:2])
    assert (found.parameters, len(found.displaced)) == (written.parameters, 0)


def test_a_later_version_is_refused(tmp_path):
    with pytest.raises(sf.InputError, match="reads up to version 2; upgrade stablefisher"):
        read_hdf5(stored(tmp_path / "new.h5", 3))
