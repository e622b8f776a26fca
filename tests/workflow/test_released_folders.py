"""A released results folder opens, and its boxes are not simulated again.

Each archive in `released` is a working folder that the release in its name ran as far as the
summaries. It has that run's dates and Snakemake's records; only the absolute paths were replaced.
"""

import os
import shutil
import tarfile
import time
from pathlib import Path

import numpy as np
import pytest
import yaml

from stablefisher import InputError
from stablefisher.pipeline.loop.workflow import snakemake_options
from stablefisher.suite.hdf5 import read_hdf5
from workflows import jobs, outdated, snakemake, snapshot

RELEASED = Path(__file__).with_name("released")
SUMMARIES = "results/old/summaries/haloes/hmf.h5"
SIMULATING = {"simulate", "run_nbody", "run_finder"}


def extract(archive, folder):
    """Returns the config. The dates keep their order, but end an hour ago by this clock."""
    with tarfile.open(RELEASED / f"{archive}.tar.xz") as file:
        shift = time.time() - 3600 - max(member.mtime for member in file)
        for member in file:
            member.mtime += shift
        file.extractall(folder)
    return yaml.safe_load((folder / "config.yaml").read_text())


def catalogues(folder):
    return {path: content for path, content in snapshot(folder).items() if path.suffix == ".h5"}


@pytest.mark.parametrize(
    ("archive", "boxes"),
    [("0.1.0-simulator", "catalogs"), ("0.2.0-simulator", "catalogs"), ("0.2.0-commands", "boxes")],
)
def test_an_upgrade_measures_the_stored_boxes_and_makes_none(tmp_path, archive, boxes):
    config = extract(archive, tmp_path)
    stored = catalogues(tmp_path / "results/old" / boxes)
    before = read_hdf5(tmp_path / SUMMARIES)

    done = jobs(snakemake(tmp_path, config, SUMMARIES))
    assert done["tracers"] == 3
    assert SIMULATING.isdisjoint(done)
    assert catalogues(tmp_path / "results/old" / boxes) == stored
    if archive.startswith("0.2.0"):  # 0.1.0 counted the haloes in another way
        but_the_first_box = read_hdf5(tmp_path / SUMMARIES).fiducial[8:]  # which 0.2.0 left out
        np.testing.assert_array_equal(but_the_first_box, before.fiducial)

    shutil.rmtree(tmp_path / "results/old/recipes")  # the boxes now speak for themselves
    assert not outdated(tmp_path, config).boxes.keys


@pytest.mark.parametrize("archive", ["0.3.0-simulator", "0.3.0-commands"])
def test_boxes_that_carry_their_records_need_nothing_else(tmp_path, archive):
    config = extract(archive, tmp_path)
    assert read_hdf5(tmp_path / SUMMARIES).fiducial.shape[0] == 3 * 8
    shutil.rmtree(tmp_path / "results/old/recipes")
    shutil.rmtree(tmp_path / ".snakemake")
    assert not outdated(tmp_path, config).boxes.keys


def test_a_released_box_is_doubted_only_if_a_run_that_replaced_its_recipe_was_cut_short(tmp_path):
    config = extract("0.2.0-commands", tmp_path)
    (recipe,) = tmp_path.glob("results/old/recipes/steps/nbody/Om_p/*.json")
    os.utime(recipe)
    assert not outdated(tmp_path, config).boxes.keys  # as after a copy without dates
    shutil.rmtree(tmp_path / "results/old/summaries")
    assert outdated(tmp_path, config).boxes.finished == {("Om_p", 1), ("Om_p", 2)}


def test_an_edit_that_comes_with_the_upgrade_is_seen(tmp_path):
    config = extract("0.2.0-commands", tmp_path)
    (tmp_path / "nbody.param").write_text("{{ cosmology }} {{ seed }} {{ Om }}")
    assert len(outdated(tmp_path, config).boxes.finished) == 7


def test_the_simulators_boxes_are_judged_by_their_own_records(tmp_path):
    config = extract("0.2.0-simulator", tmp_path)
    shutil.rmtree(tmp_path / "results/old/recipes")
    assert not outdated(tmp_path, config).boxes.batches
    (tmp_path / "results/old/catalogs/Om_m/1-2/2.h5").unlink()
    assert outdated(tmp_path, config).boxes.reasons == ["catalogs/Om_m/1-2: 2.h5 is missing"]
    finer = outdated(tmp_path, config | {"particles": 40}).boxes.reasons
    assert "catalogs/Om_p/1-2: particles went from 32 to 40" in finer


def test_a_profile_whose_code_is_gone_is_named_with_its_cure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("profiles/default").mkdir(parents=True)
    Path("profiles/default/config.yaml").write_text(
        "__use_yte__: true\n__definitions__:\n"
        "  - from stablefisher.config.syntax import check_command_line\n"
    )
    with pytest.raises(InputError, match="delete its lines from `__use_yte__`"):
        snakemake_options([])
