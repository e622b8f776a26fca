"""The workflow removes and replaces only what it wrote, and one run writes at a time."""

import json
import platform
import shutil
import subprocess

import pytest

from stablefisher import InputError
from stablefisher.pipeline.jobs.command_line import CommandLine
from stablefisher.pipeline.jobs.jobs import WorkflowJobs
from stablefisher.pipeline.jobs.lock import Lock
from stablefisher.pipeline.jobs.outdated import Outdated
from stablefisher.pipeline.jobs.ownership import ResultsFolder, check_only_seeds
from stablefisher.pipeline.jobs.start import check_users_files
from stablefisher.report.page import check_replaceable, write_report
from workflows import jobs, reasons, snakemake, snapshot

MEASURED = "measurements/main/vvf/Om_p/1-2"
# While the workflow runs, this puts a file in a folder that is to be replaced, and in its own.
INTRUDER = f"""
from pathlib import Path

def count(box):
    results = Path("results/test")
    assert (results / ".stablefisher.lock").exists()
    for folder in ("{MEASURED}", "measurements/main/count/Om_p/1-2"):
        (results / folder).mkdir(exist_ok=True)
        (results / folder / "notes.txt").write_text("mine")
    return len(box)
"""


def add(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    return [folder / name for name in names]


def test_a_folder_of_the_users_is_refused_untouched(run):
    folder, config = run
    names = ["robustness/notebook.ipynb", "forecasts/vvf/notes.txt", "report.html"]
    names += ["forecast.json", "logs/report.log", "summaries/main/vvf.h5", f"{MEASURED}/1.h5"]
    names += ["comparisons/all.pdf"]
    add(folder / "paper", *names, "draft.tex", "tracers/Om_p/1st/list")
    before = snapshot(folder / "paper")
    printed = snakemake(folder, config | {"output": "paper"}, "robustness", succeeds=False)
    assert all(f"paper/{name}: the workflow did not write this" in printed for name in names)
    assert "draft.tex" not in printed
    assert "Traceback" not in printed
    assert snapshot(folder / "paper") == before


def test_files_added_later_stop_a_run_that_would_remove_them(run):
    folder, config = run
    results = folder / "results/test"
    names = ["forecasts/vvf/notes.txt", f"{MEASURED}/plots/a.png", "logs/robustness.log"]
    add(results, *names, "report.html")
    shutil.copy(results / MEASURED / "1.h5", results / MEASURED / "1 (copy).h5")
    before = snapshot(results)
    changed = config | {"subsample_seed": 1}
    printed = snakemake(folder, changed, "robustness", "--no-hooks", succeeds=False)
    assert printed.count("the workflow did not write this") == 5
    assert snapshot(results) == before

    printed = snakemake(folder, config, "--delete-all-output", succeeds=False)
    assert printed.count("the workflow did not write this") == 4
    assert snapshot(results) == before


def test_files_that_are_not_in_the_way_stay_while_the_run_goes_on(run):
    folder, config = run
    results = folder / "results/test"
    shutil.copytree(results / "forecasts/vvf", results / "forecasts/backup")
    backup = snapshot(results / "forecasts/backup")
    names = ["forecasts/vvf/notes.txt", "robustness/a.ipynb", "recipes/report/mine.json"]
    mine = add(results, *names, f"{MEASURED}/notes.txt")
    config["forecasts"] = {"renamed": config["forecasts"]["vvf"]}
    assert jobs(snakemake(folder, config)) == {"forecast": 1, "report": 1}
    assert all(path.read_text() == "mine" for path in mine)
    assert snapshot(results / "forecasts/backup") == backup
    assert list((results / "forecasts/vvf").iterdir()) == mine[:1]
    # Nor is a folder of the user's taken for a finished result.
    assert ResultsFolder(results).is_impostor(results / "robustness")


def test_files_added_during_a_run_outlast_a_failure_and_a_replacement(run):
    folder, config = run
    (folder / "mine.py").write_text(INTRUDER)
    config["statistics"]["count"] = {"function": "mine.py:count", "subsamples": 0}
    targets = [f"results/test/{MEASURED.replace('vvf', name)}" for name in ("count", "vvf")]
    options = ["--cores", 1, "--keep-going", "--prioritize", targets[0], "--forcerun", targets[1]]
    printed = snakemake(folder, config, *targets, *options, succeeds=False)
    assert all((folder / path / "notes.txt").exists() for path in targets)
    assert f"{targets[1]}/notes.txt: the workflow did not write this" in printed
    assert "Traceback" not in printed
    assert not (folder / "results/test/.stablefisher.lock").exists()
    assert reasons(folder, config)[targets[0]] == "1.h5 is missing"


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
    add(folder / "results/test", f"{MEASURED}/notes.txt")
    printed = snakemake(folder, config | {"subsample_seed": 1}, *module, succeeds=False)
    assert "notes.txt: the workflow did not write this" in printed


def test_temporary_volumes_are_not_given_up_with_a_users_file_in_them(tmp_path):
    add(tmp_path, "1.h5", ".snakemake_timestamp")
    check_only_seeds(tmp_path)
    add(tmp_path, "notes.txt")
    with pytest.raises(InputError, match=r"notes\.txt: the workflow did not write this"):
        check_only_seeds(tmp_path)


def test_an_input_under_the_output_is_kept_even_in_our_own_format(run, monkeypatch):
    folder, config = run
    monkeypatch.chdir(folder)
    source = folder / "results/test/summaries/theirs.h5"
    shutil.copy(source.with_name("main") / "vvf.h5", source)
    config["summaries"] = {"theirs": str(source)}
    workflow = WorkflowJobs(config, "config", check_catalogs=True)
    with pytest.raises(InputError, match=r"theirs\.h5: the config names this as an input"):
        check_users_files(workflow, CommandLine(), Outdated(workflow, CommandLine()))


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


def test_the_lock_of_a_killed_run_can_be_cleared(tmp_path):
    with subprocess.Popen(["true"]) as ended:
        holder = {"host": platform.node(), "pid": ended.pid, "directory": "there"}
    (tmp_path / ".stablefisher.lock").write_text(json.dumps(holder))
    with pytest.raises(InputError, match="run once with --unlock"):
        Lock(tmp_path).held().__enter__()
    Lock(tmp_path).clear()
    assert not list(tmp_path.iterdir())


def test_the_command_and_the_workflow_leave_each_others_reports_alone(run):
    results = run[0] / "results/test"
    for place in (results, results / "forecasts/vvf"):
        with pytest.raises(InputError, match="the workflow keeps its own results here"):
            check_replaceable(place)
    check_replaceable(results / "by-hand")

    assert not ResultsFolder(results).foreign(results / "report.html")
    shutil.copytree(results / "forecasts/vvf", results / "files")
    write_report("as the command writes it", [results / "files"], results, {})
    assert ResultsFolder(results).is_impostor(results / "report.html")
