"""What a change reruns, in a folder whose name a shell would misread."""

import copy
import csv
import os
import re
import shutil
import signal
import subprocess
import time

import pytest

from catalog_files import mock_catalog, write_hlist
from workflows import (
    ODD,
    PAPER,
    command,
    forecasts,
    jobs,
    measured,
    planned,
    reasons,
    snakemake,
    snapshot,
)

SUMMARIES = "results/test/summaries/main/vvf.h5"
FORECASTING = PAPER | {"forecast": 1, "report": 1}
AGGREGATING = {"collect": 1, "derivatives": 1} | FORECASTING


def test_nothing_reruns_without_a_change(run):
    folder, config = run
    assert not list(folder.rglob("hacked"))
    assert reasons(folder, config) == {}
    assert planned(folder, config | {"jobs": {"ranks": 2, "simulations": 1}}) == {}


def test_a_threshold_reruns_only_the_forecast_and_so_does_changing_it_back(run):
    folder, config = run
    before = forecasts(folder / "results/test")
    changed = copy.deepcopy(config)
    changed["forecasts"]["vvf"] |= {"z_max": 1000, "n_points": 3}
    assert jobs(snakemake(folder, changed)) == FORECASTING
    assert forecasts(folder / "results/test") != before
    assert jobs(snakemake(folder, config)) == FORECASTING
    assert forecasts(folder / "results/test") == before


def test_more_seeds_measure_only_those(run, tmp_path):
    folder, config = run
    config["seeds"]["fiducial"] = 4
    new = {"tracers": 1, "check": 1, "tessellate": 1, "vvf": 1}
    assert planned(folder, config) == new | AGGREGATING
    snakemake(folder, config, SUMMARIES)
    snakemake(folder, config | {"name": "afresh"}, SUMMARIES.replace("test", "afresh"))
    assert measured(folder) == measured(folder, results="results/afresh")


def test_another_statistic_or_sample_leaves_the_first_alone(run):
    folder, config = run
    more = config | {"statistics": config["statistics"] | {"hmf": {}}}
    assert planned(folder, more) == {"measure": 3, "collect": 1, "derivatives": 1}
    config["tracers"]["sparse"] = {"density": 1e-5}
    config["forecasts"]["vvf"]["statistics"] = ["main/vvf"]
    printed = snakemake(folder, config, "--dry-run")
    assert jobs(printed)["tessellate"] == 3
    assert "sample=main" not in printed


@pytest.mark.parametrize(
    ("change", "reading"),
    [
        ({"subsample_seed": 1}, 0),
        ({"tracers": {"main": {"density": 1e-5}}}, 3),
        ({"fiducial": {"Om": 0.3138, "h": 0.674}}, 3),
    ],
)
def test_a_setting_reruns_what_depends_on_it_even_without_snakemakes_records(run, change, reading):
    folder, config = run
    shutil.rmtree(folder / ".snakemake")
    found = planned(folder, config | change)
    assert (found["tracers"], found["vvf"], found["report"]) == (reading, 3, 1)


@pytest.mark.parametrize("change", [{"subsample_seed": 1}, {"subboxes": 1}, {"engine": "clip"}])
def test_a_setting_of_the_measurement_outdates_only_its_recipe(finished, change):
    folder, config = finished
    assert list(reasons(folder, config | change)) == ["measurements/main/vvf"]


def test_a_sample_changed_and_changed_back_leaves_nothing_stale(run):
    folder, config = run
    before = measured(folder)
    snakemake(folder, config | {"tracers": {"main": {"density": 1e-5}}}, SUMMARIES)
    assert measured(folder) != before
    snakemake(folder, config, SUMMARIES)
    assert measured(folder) == before


def test_a_catalogue_replaced_by_an_older_file_is_read_again(run):
    folder, config = run
    path = write_hlist(folder / ODD / "Om_p/1.list", mock_catalog(2400, 1, 9, omega_m=0.32949))
    os.utime(path, (0, 0))
    shutil.rmtree(folder / ".snakemake")
    again = {"tracers": 1, "check": 1, "tessellate": 1, "vvf": 1}
    assert planned(folder, config) == again | AGGREGATING


def test_another_path_outdates_every_batch_even_without_snakemakes_records(run):
    folder, config = run
    shutil.rmtree(folder / ".snakemake")
    (folder / ODD).rename(folder / "other")
    config["catalogs"]["path"] = "other/{cosmology}/{seed}.list"
    batches = ["files/fiducial/1-3", "files/Om_m/1-2", "files/Om_p/1-2"]
    assert list(reasons(folder, config)) == [*batches, "report"]  # the report names the path


def test_an_unmatched_variation_leaves_no_report(run):
    folder, config = run
    write_hlist(folder / ODD / "Om_p/1.list", mock_catalog(2400, 9, omega_m=0.32949))
    printed = snakemake(folder, config, succeeds=False)
    assert "Om_p/1.list: not seed-matched with" in printed
    assert "Traceback" not in printed
    for stale in ("report.html", "forecast.json", "forecasts/vvf", "summaries/main/vvf.h5"):
        assert not (folder / "results/test" / stale).exists()
    assert not list(folder.glob("results/test/paper/*/*"))


def test_a_change_whose_job_failed_is_not_forgotten_even_without_the_hooks(run):
    folder, config = run
    (folder / ODD / "Om_p/1.list").write_text("# no haloes\n")
    snakemake(folder, config, "--no-hooks", succeeds=False)
    assert (folder / "results/test/report.html").exists()
    again = {"tracers": 1, "check": 1, "tessellate": 1, "vvf": 1}
    assert planned(folder, config) == again | AGGREGATING


def test_a_batch_that_is_rerun_alone_is_gathered_again(run):
    folder, config = run
    batch = "results/test/measurements/main/vvf/Om_p/1-2/batch.done"
    snakemake(folder, config, batch, "--force")
    assert planned(folder, config) == AGGREGATING


def test_a_dry_run_leaves_no_trace_and_touch_marks_a_change_as_done(run):
    folder, config = run
    before, changed = snapshot(folder / "results"), config | {"subsample_seed": 1}
    assert planned(folder, changed)["vvf"] == 3
    assert snapshot(folder / "results") == before
    assert planned(folder, config) == {}

    config["forecasts"]["vvf"]["n_points"] = 3
    snakemake(folder, config, "--touch")
    assert planned(folder, config) == {}
    config["forecasts"]["vvf"]["n_points"] = 4
    assert jobs(snakemake(folder, config)) == FORECASTING


def test_a_benchmark_measures_its_job(finished):
    (row,) = csv.DictReader(
        (finished[0] / "results/test/benchmarks/forecast/vvf.tsv").read_text().splitlines(),
        delimiter="\t",
    )
    assert float(row["max_rss"]) > 60  # numpy and matplotlib alone take more megabytes


def test_robustness_reuses_the_draws_and_does_not_outlive_its_settings(run):
    folder, config = run
    results = folder / "results/test"
    printed = snakemake(folder, config, "robustness", "--printshellcmds")
    assert jobs(printed) == {"tessellate": 3, "vvf": 3, "collect": 1, "appendices": 1}
    assert set(re.findall(r"draws=([\d-]+)", printed)) == {"3-30"}
    assert (results / "robustness/robustness.html").exists()

    config["forecasts"] = {"renamed": config["forecasts"]["vvf"]}
    assert jobs(snakemake(folder, config)) == FORECASTING
    assert [path.name for path in (results / "forecasts").iterdir()] == ["renamed"]
    assert not (results / "robustness").exists()
    assert jobs(snakemake(folder, config, "robustness", "--dry-run")) == {"appendices": 1}


def test_two_configs_keep_to_their_own_results(run):
    folder, config = run
    before = {path: path.stat().st_mtime_ns for path in (folder / "results/test").rglob("*")}
    other = config | {"name": ODD, "subsample_seed": 5}
    snakemake(folder, other)
    assert measured(folder, results=f"results/{ODD}") != measured(folder)
    assert before == {path: path.stat().st_mtime_ns for path in before}
    assert planned(folder, config) == planned(folder, other) == {}
    assert not list(folder.rglob("hacked"))


def test_killing_the_workflow_loses_no_finished_work(run):
    folder, config = run
    expected = measured(folder)
    shutil.rmtree(folder / "results")
    pattern = "results/test/measurements/main/vvf/*/*/batch.done"
    started = command(folder, config, SUMMARIES, "--cores", 1)
    with subprocess.Popen(started, cwd=folder, start_new_session=True) as process:
        while not (done := list(folder.glob(pattern))):
            assert process.poll() is None
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
    dates = [path.stat().st_ino for path in done]
    snakemake(folder, config, "--unlock")
    assert jobs(snakemake(folder, config, SUMMARIES))["vvf"] == 3 - len(done)
    assert dates == [path.stat().st_ino for path in done]
    assert measured(folder) == expected


def test_a_target_by_any_spelling_heeds_a_setting_without_snakemakes_records(run):
    folder, config = run
    shutil.rmtree(folder / ".snakemake")
    config["forecasts"]["vvf"]["n_points"] = 3
    assert planned(folder, config, "results/test/report.html") == FORECASTING
    target = "results/test/forecasts/vvf/forecast.json"
    printed = snakemake(folder, config, f"./{target}", "--dry-run")
    assert jobs(printed) == PAPER | {"forecast": 1}
    assert printed.endswith("forecasts/vvf: n_points went from null to 3\n")
    for unknown in (folder / target, "results/test/forecasts/vvf"):
        printed = snakemake(folder, config, unknown, succeeds=False)
        assert "ask for a file, by a path that starts with results/test/" in printed


def test_a_run_that_finds_no_room_ends_by_saying_so(run):
    folder, config = run
    no_room = ("prlimit", "--fsize=8000")
    printed = snakemake(folder, config | {"subsample_seed": 1}, succeeds=False, prefix=no_room)
    assert "could not be written, because" in printed.splitlines()[-1]
    assert "Traceback" not in printed
    assert not list(folder.rglob("*.partial"))
