"""The workflow on a chain of commands, in a folder whose name a shell would misread."""

import copy
import shutil

import pytest

from chains import TEMPLATE, write_chain
from workflows import ODD, jobs, planned, snakemake, snapshot

CHECK = ("--", "results/test/checks/main.json")
BOXES = "results/test/boxes"
READING = {"tracers": 3, "check": 1}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The suite as far as its check, with its snapshots kept."""
    folder = tmp_path_factory.mktemp("chain") / ODD
    config = write_chain(folder, keep=True)
    assert jobs(snakemake(folder, config, *CHECK)) == {"run_nbody": 4, "run_finder": 4} | READING
    # The recipes alone must say what is out of date.
    shutil.rmtree(folder / ".snakemake")
    return folder, config


@pytest.fixture
def run(finished, tmp_path):
    """A copy of it, its config, and the config's two steps."""
    config = copy.deepcopy(finished[1])
    folder = shutil.copytree(finished[0], tmp_path / ODD, symlinks=True)
    return folder, config, *config["catalogs"]["command"]["steps"]


def due(folder, config):
    return planned(folder, config, CHECK[1])


def test_each_box_got_its_values_and_no_path_was_run(finished):
    folder, _ = finished
    filled = (folder / BOXES / "Om_p/1/nbody/run.param").read_text()
    assert filled == "COSMOLOGY=Om_p\nSEED=1\nLAMBDA=0.67051\n"
    catalog = folder / BOXES / "Om_p/1/finder/haloes.list"
    assert catalog.read_bytes() == (folder / "lists/Om_p/1.list").read_bytes()
    assert not list(folder.parent.rglob("hacked"))


def test_kept_snapshots_outlast_any_change_but_that_of_their_own_step(run):
    folder, config, nbody, finder = run
    nbody |= {"threads": 2, "launcher": "srun", "resources": {"runtime": "2h"}}
    config["fiducial"]["ns"] = 0.96
    config["catalogs"]["format"] = "rockstar"
    finder["run"] += "true\n"
    assert due(folder, config) == {"run_finder": 4} | READING
    (folder / f"{ODD}.param").write_text(TEMPLATE + "STEPS=20\n")
    assert due(folder, config) == {"run_nbody": 4, "run_finder": 4} | READING


def test_dropping_the_last_step_reads_the_catalogues_again(run):
    folder, config, *_ = run
    config["catalogs"]["command"]["steps"].pop()
    assert due(folder, config) == READING


def test_a_deleted_or_failed_box_reruns_alone_and_its_snapshot_is_temporary(run):
    folder, config, nbody, _ = run
    nbody["keep"] = False
    shutil.rmtree(folder / BOXES / "fiducial/2")
    (folder / "broken-fiducial-2").touch()
    others = snapshot(folder / BOXES)

    printed = snakemake(folder, config, *CHECK, succeeds=False)
    log = "results/test/logs/steps/nbody/fiducial/2.log"
    assert f"fiducial seed 2, step nbody (log: {log}): the command failed with status 1" in printed
    assert "Traceback" not in printed

    (folder / "broken-fiducial-2").unlink()
    printed = snakemake(folder, config, *CHECK)
    assert jobs(printed) == {"run_nbody": 1, "run_finder": 1, "tracers": 1, "check": 1}
    assert [path.name for path in (folder / BOXES / "fiducial/2").iterdir()] == ["finder"]
    kept = {path: content for path, content in others.items() if "finder" in path.parts}
    assert kept.items() <= snapshot(folder / BOXES).items()


def test_a_deleted_catalogue_is_made_again_and_checked_for_its_seed(run):
    folder, config, *_ = run
    (folder / BOXES / "Om_m/1/finder/haloes.list").unlink()
    shutil.copy(folder / "lists/Om_m/2.list", folder / "lists/Om_m/1.list")
    printed = snakemake(folder, config, *CHECK, succeeds=False)
    assert jobs(printed) == {"run_finder": 1, "tracers": 1, "check": 1}
    assert f"{BOXES}/Om_m/1/finder/haloes.list: not seed-matched" in printed


def test_a_rerun_is_refused_where_it_would_remove_a_users_file_or_edit(run):
    folder, config, nbody, _ = run
    (folder / BOXES / "Om_m/1/nbody/notes.txt").write_text("mine")
    (folder / BOXES / "Om_p/1/finder/haloes.list").write_text("edited")
    before = snapshot(folder / "results")
    nbody["run"] += "true\n"
    printed = snakemake(folder, config, *CHECK, succeeds=False)
    assert printed.count("the workflow did not write this") == 2
    assert "Om_m/1/nbody/notes.txt: the workflow" in printed
    assert snapshot(folder / "results") == before
