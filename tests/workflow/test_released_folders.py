"""A released results folder opens, and its boxes are not simulated again.

Each archive in `released` is a working folder that the release in its name ran as far as the
summaries. It has that run's dates and Snakemake's records; only the absolute paths were replaced.
"""

import tarfile
from pathlib import Path

import numpy as np
import pytest
import yaml

from stablefisher.suite.hdf5 import read_hdf5
from workflows import jobs, snakemake, snapshot

RELEASED = Path(__file__).with_name("released")
SUMMARIES = "results/old/summaries/haloes/hmf.h5"
SIMULATING = {"power", "simulate", "run_nbody", "run_finder"}


@pytest.mark.parametrize(
    ("archive", "boxes"),
    [("0.1.0-simulator", "catalogs"), ("0.2.0-simulator", "catalogs"), ("0.2.0-commands", "boxes")],
)
def test_an_upgrade_measures_the_stored_boxes_and_makes_none(tmp_path, archive, boxes):
    with tarfile.open(RELEASED / f"{archive}.tar.xz") as file:
        file.extractall(tmp_path)
    config = yaml.safe_load((tmp_path / "config.yaml").read_text())
    stored = snapshot(tmp_path / "results/old" / boxes)
    before = read_hdf5(tmp_path / SUMMARIES)

    done = jobs(snakemake(tmp_path, config, SUMMARIES))
    assert done["tracers"] == 3
    assert SIMULATING.isdisjoint(done)
    assert snapshot(tmp_path / "results/old" / boxes) == stored
    if archive.startswith("0.2.0"):  # 0.1.0 counted the haloes in another way
        np.testing.assert_array_equal(read_hdf5(tmp_path / SUMMARIES).fiducial, before.fiducial)
