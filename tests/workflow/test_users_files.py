"""The workflow removes and replaces only what it wrote, and one run writes at a time."""

import json
import platform
import shutil
import subprocess

import pytest

from stablefisher import InputError
from stablefisher.pipeline.jobs.lock import Lock
from stablefisher.pipeline.jobs.ownership import clear_batch
from stablefisher.report.folder import check_replaceable
from workflows import PAPER, jobs, outdated, snakemake, snapshot

MEASURED = "measurements/main/vvf/Om_p/1-2"
# While the workflow runs, this puts a file in a folder that is to be replaced, and in its own.
INTRUDER = f"""
from pathlib import Path

def count(box):
    results = Path("results/test")
    assert (results / ".stablefisher.lock").exists()
    for folder in ("{MEASURED}", "forecasts/vvf", "measurements/main/count/Om_p/1-2"):
        (results / folder).mkdir(exist_ok=True)
        (results / folder / "notes.txt").write_text("mine")
    raise ValueError
"""


def add(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    return [folder / name for name in names]


def test_a_folder_of_the_users_is_refused_untouched(run):
    folder, config = run
    names = ["robustness/notebook.ipynb", "forecasts/vvf/notes.txt", "report.html"]
    names += ["forecast.json", "logs/report.log", f"{MEASURED}/1.h5"]
    names += ["comparisons/all.pdf"]
    add(folder / "paper", *names, "draft.tex", "catalogs/theirs.list")
    before = snapshot(folder / "paper")
    printed = snakemake(folder, config | {"output": "paper"}, "robustness", succeeds=False)
    assert all(f"paper/{name}: the workflow did not write this" in printed for name in names)
    assert "draft.tex" not in printed and "theirs.list" not in printed
    assert "Traceback" not in printed
    assert snapshot(folder / "paper") == before


def test_files_added_later_under_an_outputs_name_stop_any_run(run):
    folder, config = run
    results = folder / "results/test"
    names = ["report.html", "summaries/main/vvf.h5", "robustness/robustness.html"]
    add(results, *names, "volumes/main/vvf/Om_p/1-2/draws0-2_subboxes0-7/notes.txt")
    before = snapshot(results)
    for options in (["robustness", "--no-hooks"], ["--delete-all-output"]):
        printed = snakemake(folder, config | {"subsample_seed": 1}, *options, succeeds=False)
        assert printed.count("the workflow did not write this") == 4
        assert snapshot(results) == before


def test_notes_outlast_a_profile_that_deletes_all_output_and_the_run_after_it(run):
    folder, config = run
    results = folder / "results/test"
    names = ["forecasts/vvf/notes.txt", "comparisons/notes.txt", f"{MEASURED}/plots/a.png"]
    mine = add(results, *names, f"{MEASURED}/1 (copy).h5")
    (folder / "tidy").mkdir()
    (folder / "tidy/config.yaml").write_text("delete-all-output: true\n")
    snakemake(folder, config, "--profile", "tidy")
    assert not (results / "forecasts/vvf/forecast.json").exists()
    assert jobs(snakemake(folder, config))["vvf"] == 3
    assert all(path.read_text() == "mine" for path in mine)


def test_files_that_are_not_in_the_way_stay_while_the_run_goes_on(run):
    folder, config = run
    results = folder / "results/test"
    shutil.copytree(results / "forecasts/vvf", results / "forecasts/backup")
    backup = snapshot(results / "forecasts/backup")
    names = ["forecasts/vvf/notes.txt", "robustness/a.ipynb", "recipes/report/mine.json"]
    mine = add(results, *names, f"{MEASURED}/notes.txt")
    config["forecasts"] = {"renamed": config["forecasts"]["vvf"]}
    assert jobs(snakemake(folder, config)) == PAPER | {"forecast": 1, "report": 1}
    assert all(path.read_text() == "mine" for path in mine)
    assert snapshot(results / "forecasts/backup") == backup
    assert list((results / "forecasts/vvf").iterdir()) == mine[:1]
    assert jobs(snakemake(folder, config, "robustness", "--dry-run"))["appendices"] == 1


def test_files_added_during_a_run_outlast_a_failure_and_a_replacement(run):
    folder, config = run
    (folder / "mine.py").write_text(INTRUDER)
    config["statistics"]["count"] = {"function": "mine.py:count", "subsamples": 0, "trial": False}
    counts, vvf = (
        f"results/test/{MEASURED.replace('vvf', name)}/batch.done" for name in ("count", "vvf")
    )
    targets = [counts, vvf, "results/test/forecasts/vvf/forecast.json"]
    options = ["--cores", 1, "--keep-going", "--prioritize", counts, "--forcerun", vvf]
    snakemake(folder, config, *targets, *options, "--workflow-profile", "none", succeeds=False)
    assert all((folder / path).with_name("notes.txt").exists() for path in targets)
    assert [(folder / path).exists() for path in targets] == [False, True, True]
    assert not (folder / "results/test/.stablefisher.lock").exists()


def test_a_module_is_guarded_too_and_reruns_nothing_by_snakemakes_usual_triggers(run):
    folder, config = run
    (folder / "Snakefile").write_text(
        "from stablefisher.bundle import SNAKEFILE\n"
        "configfile: 'config.yaml'\n"
        "module sf:\n    snakefile: SNAKEFILE\n    config: config\n"
        "use rule * from sf exclude vvf as sf_*\n"
        "use rule vvf from sf as sf_vvf with:\n    priority: 0\n"
    )
    module = ("sf_all", "--snakefile", "Snakefile", "--cores", 1)
    assert "Nothing to be done" in snakemake(folder, config, *module)
    add(folder / "results/test", "report.html")
    printed = snakemake(folder, config | {"subsample_seed": 1}, *module, succeeds=False)
    assert "report.html: the workflow did not write this" in printed


def test_a_batch_is_not_cleared_of_a_users_file_that_is_named_like_a_seeds(run):
    batch = run[0] / "results/test" / MEASURED
    add(batch, "2.h5")
    with pytest.raises(InputError, match=r"2\.h5: the workflow did not write this"):
        clear_batch(batch)
    assert (batch / "1.h5").exists()


def test_an_input_under_the_output_is_kept_even_in_our_own_format(run, monkeypatch):
    folder, config = run
    monkeypatch.chdir(folder)
    source = folder / "results/test/summaries/theirs.h5"
    shutil.copy(source.with_name("main") / "vvf.h5", source)
    config["summaries"] = {"theirs": str(source)}
    with pytest.raises(InputError, match=r"theirs\.h5: the config names this as an input"):
        outdated(folder, config).check()


def test_a_second_working_folder_must_wait_its_turn(run, tmp_path):
    results = run[0] / "results/test"
    before = snapshot(results)
    other = {"name": "other", "output": str(results)}
    other["summaries"] = {"vvf": str(results / "summaries/main/vvf.h5")}
    with Lock(results).held():
        printed = snakemake(tmp_path / "other", other, succeeds=False)
        with pytest.raises(InputError, match="wait for it to end"):
            Lock(results).clear()
        with pytest.raises(InputError, match="is locked by another run"), Lock(results).held():
            pass
    assert "is locked by another run (process" in printed
    assert snapshot(results) == before


def test_the_lock_of_a_killed_run_is_taken_over_only_where_it_is_seen_to_be_dead(tmp_path):
    with subprocess.Popen(["true"]) as ended:
        holder = {"host": platform.node(), "pid": ended.pid, "directory": "there"}
    lock = tmp_path / ".stablefisher.lock"
    for other in ({"host": "elsewhere"}, {"loop": True}):
        lock.write_text(json.dumps(holder | other))
        with pytest.raises(InputError, match="stablefisher run --unlock"):
            Lock(tmp_path).held().__enter__()
        Lock(tmp_path).clear()
        assert not lock.exists()
    lock.write_text(json.dumps(holder))
    with Lock(tmp_path).held():
        assert json.loads(lock.read_text())["pid"] != ended.pid


def test_the_command_and_the_workflow_leave_each_others_reports_alone(run):
    results = run[0] / "results/test"
    for place in (results, results / "forecasts/vvf"):
        with pytest.raises(InputError, match="the workflow keeps its own results here"):
            check_replaceable(place)
    check_replaceable(results / "by-hand")
