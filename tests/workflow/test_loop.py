"""`stablefisher plan` and `run --until-converged`.

A model with a known Fisher matrix stands in for Snakemake's jobs here. The cluster test and the
demo run the loop on real ones.
"""

import json
import os
import platform
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from stablefisher.cli.main import main
from stablefisher.cli.project import NOT_CONVERGED
from stablefisher.pipeline.config.load import load_config
from stablefisher.pipeline.config.runs import offsets_from_fiducial
from stablefisher.pipeline.jobs.lock import leftovers, mark
from stablefisher.pipeline.loop import rounds
from stablefisher.pipeline.loop.workflow import Workflow
from stablefisher.suite import model
from stablefisher.suite.hdf5 import write_summaries
from stablefisher.suite.model import Draws, Parameter, Rows
from stablefisher.text.delimited import read_table
from workflows import ODD

X = np.linspace(0, 1, 8)
SLOPES = {"Om": 15 * (1 + X), "ns": 5 * (1.2 + 1.2 * X + 0.4 * np.cos(5 * X))}
DESIGN = Path("results/test/design.json")
LOOP = ("run", "--until-converged", "--max-simulations")


class Killed(BaseException):
    pass


class Jobs:
    """Writes the summaries of a linear statistic of unit scatter, for the suite that is stored."""

    def __init__(self):
        self.boxes, self.calls, self.killed_at = set(), 0, None
        self.drawn = 0.0  # the noise that one repeat of the random draws adds to a varied run

    def make(self, workflow, targets, *_):
        self.calls += 1
        if self.calls == self.killed_at:
            raise Killed
        config, suite = workflow.load()
        runs, values, before = [], [], len(self.boxes)
        for name, seeds in suite.seeds.items():
            offsets = offsets_from_fiducial(config, suite.cosmologies[name].values)
            self.boxes |= {(name, seed) for seed in seeds}
            values += [self.measure(name, offsets, seed) for seed in seeds]
            runs.append(Rows(offsets, list(map(str, seeds))))
        known = {n: Parameter(p.step, config.fiducial[n]) for n, p in config.parameters.items()}
        summaries = model.suite_of(runs, np.array(values), known)
        if self.drawn:
            repeats = config.repeats or 1
            size = self.drawn / np.sqrt(repeats) * summaries.moved[:, None]
            one, other = size * np.random.default_rng(0).normal(size=(2, *summaries.values.shape))
            noisy = summaries.values + one
            summaries = replace(summaries, values=noisy, draws=Draws(repeats, noisy, other))
        for target in targets:
            write_summaries(target, summaries)
        return len(self.boxes) - before

    @staticmethod
    def measure(name, offsets, seed):
        shared, own = (
            np.random.default_rng(key).normal(size=8) for key in (seed, [seed, *name.encode()])
        )
        return 50 + 0.9 * shared + 0.436 * own + sum(SLOPES[n] * x for n, x in offsets.items())


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return {
        "name": "test",
        "box_size": 100,
        "particles": 32,
        "fiducial": {"Om": 0.3, "ns": 1.0},
        "parameters": {"Om": {"step": 0.01}, "ns": {"step": 0.03}},
        "seeds": {"fiducial": 300, "variations": 10},
        "catalogs": {"simulate": {}},
        "tracers": {"main": {}},
        "statistics": ["hmf"],
        "forecasts": {"f": {"statistics": "hmf", "selection": "all"}},
    }


@pytest.fixture
def jobs(monkeypatch):
    jobs = Jobs()
    monkeypatch.setattr(Workflow, "make", lambda *arguments: jobs.make(*arguments))
    monkeypatch.setattr(Workflow, "has_made", lambda *arguments: jobs.make(*arguments) >= 0)
    monkeypatch.setattr(
        rounds, "summary", lambda path, outcome, advice: " ".join([outcome, *advice])
    )
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return jobs


def call(config, *arguments, succeeds=True):
    """What the command prints, on one line."""
    Path("config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    converged = "Result: converged" in result.output
    status = NOT_CONVERGED if "--until-converged" in arguments and not converged else 0
    assert result.exit_code in ((status,) if succeeds else (1, 2)), result.output
    return " ".join(result.output.split())


def test_a_damaged_design_is_named_and_a_users_own_is_no_design(config):
    DESIGN.parent.mkdir(parents=True)
    DESIGN.write_text('{"format": "stablefisher.design", "rounds": [[')
    with pytest.raises(ValueError, match=r"design\.json: it is damaged"):
        suite_of(config)
    DESIGN.write_text('{"rounds": "mine"}')
    assert suite_of(config).size == 340


def suite_of(config):
    return load_config(config, "config.yaml", check_catalogs=False)[1]


def test_the_loop_converges_on_the_true_errors_and_resumes_with_the_same_design(config, jobs):
    printed = call(config, *LOOP, 2000)
    assert "Pilot: 340 boxes" in printed and "Round 2" in printed
    assert f"Result: converged, with {len(jobs.boxes):,} of at most 2,000 boxes" in printed
    assert suite_of(config).size == len(jobs.boxes)
    workflow = Workflow([])
    found = rounds.AimedForecasts(workflow.config, workflow.config.plan).plan(0, one_round=False)
    slopes = np.array(list(SLOPES.values()))
    truth = np.sqrt(np.diag(np.linalg.inv(slopes @ slopes.T)))
    assert found.converged
    assert found.analyses["f"].result.sigma == pytest.approx(truth, rel=0.25)

    whole = DESIGN.read_text()
    assert json.loads(whole)["format_version"] == 2
    DESIGN.unlink()
    jobs.killed_at = jobs.calls + 2
    with pytest.raises(Killed):
        call(config, *LOOP, 2000)
    assert DESIGN.read_text() != whole
    for _ in range(2):
        assert call(config, *LOOP, 2000).endswith(printed[printed.index("Result") :])
        assert DESIGN.read_text() == whole


def test_the_loop_repeats_the_draws_before_it_adds_boxes_unless_the_config_says(config, jobs):
    jobs.drawn = 1.0
    printed = call(config | {"repeats": 1}, *LOOP, 340)
    assert "first set `repeats: 8`" in printed and not DESIGN.exists()
    printed = call(config, *LOOP, 350)
    assert printed.index("raising `repeats` to 8") < printed.index("adding")
    assert Workflow([]).config.repeats >= 8


def test_the_limit_counts_every_box_and_is_never_passed(config, jobs):
    assert "the pilot has 340 boxes" in call(config, *LOOP, 339, succeeds=False)
    assert not Path("results").exists()
    printed = call(config, *LOOP, 375)
    assert "Result: not converged" in printed and "Raise --max-simulations" in printed
    assert 340 < len(jobs.boxes) <= 375
    assert "design.json the suite has" in call(config, *LOOP, 341, succeeds=False)


def test_the_stored_design_when_the_config_changes(config, jobs):
    call(config, *LOOP, 380)
    suite = suite_of(config)
    assert suite_of(config | {"statistics": ["vvf", "hmf"], "particles": 64}) == suite
    for change, message in (
        ({"fiducial": {"Om": 0.31, "ns": 1.0}}, "the fiducial Om went from 0.3 to 0.31"),
        ({"parameters": {"Om": {"step": 0.01}}}, "ns is no longer varied"),
        ({"seeds": {"fiducial": "501-800", "variations": 10}}, "no longer has seed 1-"),
    ):
        with pytest.raises(ValueError, match=f"design.json: its runs were planned .*{message}"):
            suite_of(config | change)

    config["parameters"]["ns"]["allowed"] = [0.95, 1.05]
    assert suite_of(config).size < suite.size
    call(config, *LOOP, 420)
    assert suite.size < len(jobs.boxes) <= 420
    assert all(0.95 <= one.values["ns"] <= 1.05 for one in suite_of(config).cosmologies.values())


def test_an_edit_between_rounds_cannot_pass_the_limit(config, jobs, monkeypatch):
    def make_and_edit(*arguments):
        made = jobs.make(*arguments)
        Path("config.yaml").write_text(yaml.safe_dump(config | {"seeds": {"fiducial": 900}}))
        return made

    monkeypatch.setattr(Workflow, "make", make_and_edit)
    assert "changed meanwhile" in call(config, *LOOP, 400, succeeds=False)
    assert jobs.calls == 1


def test_a_users_file_keeps_the_designs_place(config, jobs):
    DESIGN.parent.mkdir(parents=True)
    DESIGN.write_text("{}")
    assert suite_of(config).size == 340
    assert "did not write this" in call(config, *LOOP, 400, succeeds=False)
    assert DESIGN.read_text() == "{}"


def test_the_loop_waits_for_what_a_killed_one_left_but_not_for_a_live_one(config, jobs):
    lock = Path("results/test/.stablefisher.lock")
    lock.parent.mkdir(parents=True)
    holder = {"host": platform.node(), "pid": os.getpid(), "directory": ".", "loop": True}
    lock.write_text(json.dumps(holder))
    assert "is locked by another run" in call(config, *LOOP, 340, succeeds=False)

    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as dead:
        lock.write_text(json.dumps(holder | {"pid": dead.pid}))
    job = ["sh", "-c", "sleep 3 & wait; touch done"]
    with subprocess.Popen(job, env=os.environ | mark(lock.parent)) as left:
        # Its child is the same piece of work, and is not listed beside it.
        assert f"left running: process {left.pid} Running" in call(config, *LOOP, 340)
        assert Path("done").exists()
    assert not lock.exists()


def test_a_slurm_jobs_process_is_not_listed_beside_the_job(tmp_path, monkeypatch):
    monkeypatch.setattr("stablefisher.pipeline.jobs.lock._slurm_jobs", lambda: ["7"])
    with subprocess.Popen(
        ["cat"], stdin=subprocess.PIPE, env=os.environ | mark(tmp_path) | {"SLURM_JOB_ID": "7"}
    ) as left:
        assert leftovers(tmp_path, on_slurm=True) == ["SLURM job 7"]
        assert leftovers(tmp_path, on_slurm=False) == [f"process {left.pid}"]


def test_the_planned_table_serves_as_it_is_and_replaces_no_file(config, jobs):
    Path("next-runs.csv").write_text("mine")
    config["parameters"]["Om"]["allowed"] = [0.28, 0.33]
    printed = call(config, "plan", "--budget", 100, "--allowed", "ns=0.9,1.1")
    assert "at the present steps" in printed and "add next-runs-2.csv to" in printed
    assert "won't be replaced" in call(config, "plan", "-o", "next-runs.csv", succeeds=False)
    assert Path("next-runs.csv").read_text() == "mine"

    table = read_table(Path("next-runs-2.csv"), ["seed"])
    assert 90 < len(table.rows) <= 100
    assert all(0.28 <= x <= 0.33 for x in table.numbers("Om"))
    assert all(0.9 <= x <= 1.1 for x in table.numbers("ns"))
    config["runs"] = "next-runs-2.csv"
    assert suite_of(config).size == 340 + len(table.rows)
    paths = suite_of(config | {"catalogs": {"path": "{cosmology}/{seed}"}}).paths.values()
    assert {f"{row[0]}/{row[1]}" for row in table.rows} <= set(paths)


def test_summaries_files_give_the_workflows_plan(config, jobs):
    call(config, "plan", "--budget", 60, "-o", "ours.csv")
    options = ("--budget", 60, "--selection", "all", "-o", "theirs.csv")
    call(config, "plan", "results/test/summaries/main/hmf.h5", *options)
    assert Path("ours.csv").read_text() == Path("theirs.csv").read_text()


def test_with_catalogues_from_elsewhere_the_loop_writes_the_table(config, jobs):
    printed = call(config | {"catalogs": {"path": "x/{cosmology}/{seed}"}}, *LOOP, 370)
    assert "can't make these boxes itself" in printed and "at x/{cosmology}/{seed}" in printed
    assert 0 < len(read_table(Path("next-runs.csv"), ["seed"]).rows) <= 30
    assert not DESIGN.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "--until-converged"), "go together"),
        ((*LOOP, 400, "--forceall"), "takes no --forceall"),
        ((*LOOP, 400, "robustness"), "takes no target"),
        ((*LOOP, 400, "--configfile", "config.yaml", "--", "robustness"), "takes no target"),
        ((*LOOP, 400, "--config", "particles=4"), "4 particles per side"),
        (("plan", "--configfile", "absent.yaml"), "absent.yaml"),
        (("plan", "--budjet", 3), "--budjet"),
        (("plan", "--fix", "Om"), "--fix is for FILES"),
        (("plan", "--forecast", "g"), "there is no forecast g"),
        (("plan", "--allowed", "Om=0.4"), "not two numbers"),
    ],
)
def test_wrong_options_are_named(config, arguments, message):
    assert message in call(config, *arguments, succeeds=False)


def test_a_failure_shows_its_cause_and_plan_takes_no_stale_pilot(run, monkeypatch):
    folder, config = run
    monkeypatch.chdir(folder)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    (folder / ODD / "Om_p/1.list").write_text("# no haloes\n")
    assert "has not been measured with this config" in call(config, "plan", succeeds=False)
    printed = call(config, *LOOP, 100, succeeds=False)
    assert "logs/tracers/Om_p" in printed and "Om_p/1.list: " in printed
    assert "Job stats" not in printed


def test_the_loop_plans_no_cosmology_whose_particles_are_too_heavy_for_the_sample(config, jobs):
    # A particle has 2.775e11 Ωm (100/32)³ Msun/h, so 40 reach this mass at Ωm = 0.325.
    lightest = 40 * 2.775e11 * 0.325 * (100 / 32) ** 3
    config["tracers"] = {"main": {"min_mass": lightest, "min_particles": 40}}
    assert "Result: converged" in call(config, *LOOP, 4000)
    highest = max(one.values["Om"] for one in suite_of(config).cosmologies.values())
    assert 0.31 < highest <= 0.325
