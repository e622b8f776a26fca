"""The workflow on a chain of commands, in a folder whose name a shell would misread."""

import copy
import shutil
import subprocess

import pytest
import yaml

from chains import TEMPLATE, write_chain
from workflows import ODD, jobs, planned, snakemake, snapshot

CHECK = "results/test/checks/main.json"
BOXES = "results/test/boxes"
READING = {"tracers": 3, "check": 1}
REMAKE = ("--config", "outdated_boxes=remake")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The suite as far as its check, with its snapshots kept."""
    folder = tmp_path_factory.mktemp("chain") / ODD
    config = write_chain(folder, keep=True)
    assert jobs(snakemake(folder, config, CHECK)) == {"run_nbody": 4, "run_finder": 4} | READING
    return folder, config


@pytest.fixture
def run(finished, tmp_path):
    """A copy of it, its config, and the config's two steps."""
    config = copy.deepcopy(finished[1])
    folder = shutil.copytree(finished[0], tmp_path / ODD, symlinks=True)
    return folder, config, *config["catalogs"]["command"]["steps"]


def test_each_box_got_its_values_and_no_path_was_run(finished):
    folder, _ = finished
    filled = (folder / BOXES / "Om_p/1/nbody/run.param").read_text()
    assert filled == "COSMOLOGY=Om_p\nSEED=1\nLAMBDA=0.67051\n"
    catalog = folder / BOXES / "Om_p/1/finder/haloes.list"
    assert catalog.read_bytes() == (folder / "lists/Om_p/1.list").read_bytes()
    assert not list(folder.parent.rglob("hacked"))


def test_none_of_snakemakes_own_triggers_finds_anything_to_do(run):
    folder, config, nbody, _ = run
    nbody |= {"threads": 2, "launcher": "srun", "resources": {"runtime": "2h"}}
    assert planned(folder, config, CHECK, "--workflow-profile", "none") == {}


def test_a_typo_is_refused_and_costs_nothing_even_if_it_is_run(run):
    folder, config, _, finder = run
    before, command = snapshot(folder / BOXES), finder["run"]
    finder["run"] = f"typo\n{command}"
    printed = snakemake(folder, config, CHECK, succeeds=False)
    assert "this run would make 4 finished boxes again" in printed
    assert "in step finder, run changed" in printed

    printed = snakemake(folder, config, CHECK, *REMAKE, succeeds=False)
    assert jobs(printed) == {"run_finder": 4} | READING
    assert "step finder (log: results/test/logs/steps/finder/" in printed
    assert "the command failed with status 127" in printed
    assert "Traceback" not in printed
    assert before.items() <= snapshot(folder / BOXES).items()

    finder["run"] = command
    assert "run_finder" not in planned(folder, config, CHECK)


def test_a_copy_without_dates_records_or_recipes_is_only_read_again(finished, tmp_path):
    lost = shutil.ignore_patterns(".snakemake", "recipes")
    folder = shutil.copytree(finished[0], tmp_path / "copy", True, lost, shutil.copyfile)
    assert planned(folder, finished[1], CHECK) == READING


def test_an_edit_that_is_declared_harmless_runs_nothing(run):
    folder, config, *_ = run
    (folder / f"{ODD}.param").write_text(TEMPLATE + "# a comment\n")
    printed = snakemake(folder, config, CHECK, "--config", "outdated_boxes=keep")
    assert jobs(printed) == {}
    assert planned(folder, config, CHECK) == {}


def test_a_deleted_box_reruns_alone_and_its_snapshot_is_temporary(run):
    folder, config, nbody, _ = run
    nbody["keep"] = False
    shutil.rmtree(folder / BOXES / "fiducial/2")
    printed = snakemake(folder, config, CHECK)
    assert jobs(printed) == {"run_nbody": 1, "run_finder": 1, "tracers": 1, "check": 1}
    assert [path.name for path in (folder / BOXES / "fiducial/2").iterdir()] == ["finder"]


def test_a_catalogue_replaced_by_hand_is_read_and_checked_for_its_seed(run):
    folder, config, *_ = run
    shutil.copy2(folder / "lists/Om_m/2.list", folder / BOXES / "Om_m/1/finder/haloes.list")
    printed = snakemake(folder, config, CHECK, succeeds=False)
    assert jobs(printed) == {"tracers": 1, "check": 1}
    assert f"{BOXES}/Om_m/1/finder/haloes.list: not seed-matched" in printed


def test_only_a_forced_step_counts_as_the_users_word(run):
    folder, config, *_ = run
    forced = planned(folder, config, CHECK, "--forcerun", "run_finder")
    assert forced == {"run_finder": 4} | READING
    assert "--forceall asks for it" in snakemake(folder, config, CHECK, "-F", succeeds=False)
    receipt = f"{BOXES}/Om_m/1/finder.done"
    assert "does not need its step finder" in snakemake(folder, config, receipt, succeeds=False)


def test_a_profile_forces_as_the_command_line_does(run):
    folder, config, *_ = run
    (folder / "forcing").mkdir()
    (folder / "forcing/config.yaml").write_text("forceall: true\n")
    forced = planned(folder, config, CHECK, *REMAKE, "--profile", "forcing")
    assert forced == {"run_nbody": 4, "run_finder": 4} | READING


def test_a_failed_step_is_retried_only_if_it_says_so_and_its_files_stay(run):
    folder, config, nbody, _ = run
    shutil.rmtree(folder / BOXES / "fiducial/2")
    (folder / "broken-fiducial-2").touch()
    for asked, attempts in (({}, 1), ({"retries": 1}, 3)):
        nbody |= asked
        snakemake(folder, config, CHECK, "--retries", 2, succeeds=False)
        assert len(list(folder.glob(f"{BOXES}/fiducial/2/.nbody.*/run.param"))) == attempts


def test_a_receipt_that_a_failed_run_left_is_not_taken_for_a_step(run):
    folder, config, *_ = run
    shutil.rmtree(folder / BOXES / "fiducial/2")
    snakemake(folder, config, f"{BOXES}/fiducial/2/nbody.done")
    shutil.rmtree(folder / BOXES / "fiducial/2/nbody")
    assert planned(folder, config, CHECK)["run_nbody"] == 1


def test_run_shows_a_few_lines_and_a_failure_in_full(run):
    folder, config, *_ = run
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    shutil.rmtree(folder / BOXES / "fiducial/2")
    (folder / "broken-fiducial-2").touch()
    command = ["stablefisher", "run", CHECK]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 1
    assert "fiducial seed 2, step nbody" in done.stderr and "failed with status 1" in done.stderr

    (folder / "broken-fiducial-2").unlink()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    lines = (done.stdout + done.stderr).splitlines()
    assert lines[0].startswith("Running 5 jobs: ") and lines[-2] == "5 of 5 jobs done"
    assert len(lines) == 6
