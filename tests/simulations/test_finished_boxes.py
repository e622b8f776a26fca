"""Which of the user's boxes a run makes, keeps or asks about. Only the steps run, not Snakemake."""

import shutil
from pathlib import Path

import pytest
import yaml

from stablefisher.errors import InputError
from stablefisher.pipeline.jobs.boxes import MOST_BOXES, BoxOptions
from stablefisher.pipeline.jobs.job_recipes import JobRecipes
from stablefisher.pipeline.jobs.jobs import WorkflowJobs
from stablefisher.pipeline.loop import workflow as loop
from stablefisher.pipeline.stages.recipes import StepRecipe
from stablefisher.simulations.command.folders import read_record
from stablefisher.simulations.command.step import Cores, run_step

BOXES = Path("results/test/boxes")


def plan(config, **options):
    """The jobs of a config, and its due boxes, after all the checks that the Snakefile makes."""
    jobs = WorkflowJobs(config, "config", check_catalogs=True)
    recipes = JobRecipes(jobs, BoxOptions(**options))
    recipes.check()
    return jobs, recipes.boxes


def execute(jobs, boxes, only=None):
    """Do what the rules would. Returns the steps that ran, as (cosmology, seed, step)."""
    boxes.commands.write_records()
    steps, ran = jobs.config.catalogs.command.steps, []
    for (cosmology, seed), first in boxes.commands.due.items():
        for index, step in enumerate(steps):
            if index >= first and only in (None, step.name):
                recipe = jobs.parts[f"steps/{step.name}/{cosmology}"]
                folder = BOXES / cosmology / str(seed) / step.name
                run_step(recipe, folder, Cores(1, 1, ""), steps[index - 1].keep)
                ran.append((cosmology, seed, step.name))
    return ran


def make(config, **options):
    return execute(*plan(config, **options))


def steps_of(config):
    return config["catalogs"]["command"]["steps"]


@pytest.fixture
def config(tmp_path, monkeypatch):
    """A config of three boxes, which have been made."""
    monkeypatch.chdir(tmp_path)
    Path("nbody.param").write_text("{{ seed }} {{ Om }}\n")
    Path("finder.sh").write_text("cp $1 z0.list; cp $1 z1.list\n")
    nbody = {"run": "cp p snap", "templates": {"p": "nbody.param"}, "output": "snap", "keep": True}
    finder = {"run": "bash {{ project }}/finder.sh {{ input }}", "depends_on": ["finder.sh"]}
    steps = [nbody | {"name": "nbody"}, finder | {"name": "finder", "output": "z0.list"}]
    config = {
        "name": "test",
        "box_size": 100,
        "particles": 32,
        "fiducial": {"Om": 0.3, "h": 0.7},
        "parameters": {"Om": {"step": 0.01, "offsets": [1]}},
        "seeds": {"fiducial": 2, "variations": 1},
        "catalogs": {"command": {"steps": steps}, "snapshots": {1: "z1.list"}},
        "tracers": {"now": {}, "then": {"redshift": 1}},
        "statistics": ["hmf"],
    }
    assert len(make(config)) == 6
    return config


def comment(path="nbody.param"):
    Path(path).write_text(Path(path).read_text() + "# a comment\n")


def test_what_no_box_depends_on_makes_none(config):
    steps_of(config)[0] |= {"threads": 2, "resources": {"runtime": "2h"}, "keep": False}
    config["fiducial"]["ns"] = 0.96
    config["catalogs"]["format"] = "rockstar"
    shutil.rmtree(BOXES / "Om_p/1/nbody")
    assert make(config) == []


def test_a_default_of_the_spectrum_may_be_written_down_but_not_changed():
    def step(**values):
        spectrum = {"values": {"Om": 0.3, "s8": 0.8} | values, "k_range": (0.001, 20)}
        fields = {"templates": {}, "depends_on": {}, "values": {}, "input": None}
        return StepRecipe(cosmology="a", step="b", run="c", output="d", spectrum=spectrum, **fields)

    assert step().differences(step(w0=-1)) == []
    assert step().differences(step(w0=-0.9)) == ["w0 went from null to -0.9"]


def test_new_boxes_need_no_decision(config):
    config["seeds"]["fiducial"] = 3
    assert make(config) == [("fiducial", 3, "nbody"), ("fiducial", 3, "finder")]


def test_an_edit_is_refused_with_its_count_and_cause_until_the_user_decides(config):
    comment("finder.sh")
    with pytest.raises(InputError, match=r"(?s)make 3 finished boxes again.*finder\.sh changed"):
        make(config)
    assert [step for *_, step in make(config, decision="remake")] == ["finder"] * 3
    assert make(config) == []


def test_a_harmless_edit_is_declared_once_and_goes_on_record(config):
    comment()
    assert make(config, decision="keep") == make(config) == []
    record = read_record(BOXES / "Om_p/1/finder")
    assert record.declared_harmless == ["in step nbody, p changed"]
    comment()
    with pytest.raises(InputError, match="3 finished boxes"):
        make(config)


def test_other_parameter_values_are_never_harmless(config):
    comment()
    config["parameters"]["Om"]["step"] = 0.02
    with pytest.raises(InputError, match=r"Om_p seed 1: Om went from 0\.31 to 0\.32") as refusal:
        make(config, decision="keep")
    assert "=keep" not in str(refusal.value)


def test_a_successor_that_fails_in_a_later_step_leaves_the_box_as_it_was(config):
    text = Path("nbody.param").read_text()
    comment()
    execute(*plan(config, decision="remake"), only="nbody")
    Path("nbody.param").write_text(text)
    assert make(config) == []
    assert (BOXES / "Om_p/1/finder/z0.list").read_text() == "1 0.31\n"


def test_a_forced_rerun_that_was_cut_short_is_not_taken_for_finished(config):
    execute(*plan(config, forced=("run_nbody",)), only="nbody")
    with pytest.raises(InputError, match="step nbody has run again since step finder did"):
        make(config)
    assert {step for *_, step in make(config, decision="remake")} == {"finder"}


def test_a_program_that_is_edited_during_a_run_stops_the_next_step(config):
    config["seeds"]["fiducial"] = 3
    planned = plan(config)
    comment("finder.sh")
    with pytest.raises(InputError, match=r"finder\.sh was edited while the workflow ran"):
        execute(*planned)
    assert not (BOXES / "fiducial/3/finder").exists()


def test_a_box_whose_program_was_edited_as_it_ran_is_kept_but_doubted(config):
    text = Path("finder.sh").read_text()
    steps_of(config)[1]["run"] += "; echo >> {{ project }}/finder.sh"
    with pytest.raises(InputError, match=r"finder\.sh was edited while the step ran"):
        make(config, decision="remake")
    Path("finder.sh").write_text(text)
    assert (BOXES / "fiducial/1/finder/z0.list").exists()
    with pytest.raises(InputError, match=r"fiducial seed 1: in step finder, finder\.sh changed"):
        make(config)


def test_a_box_that_has_lost_one_redshift_asks_and_one_that_has_lost_all_does_not(config):
    (BOXES / "Om_p/1/finder/z1.list").unlink()
    for decision in (None, "keep"):
        with pytest.raises(InputError, match=r"Om_p seed 1: z1\.list is missing"):
            make(config, decision=decision)
    (BOXES / "Om_p/1/finder/z0.list").unlink()
    assert make(config) == [("Om_p", 1, "finder")]


def test_a_renamed_step_does_not_quietly_start_afresh(config):
    steps_of(config)[1]["name"] = "haloes"
    with pytest.raises(InputError, match="the config no longer has their step finder"):
        make(config)


def test_a_box_without_a_record_is_the_users_and_can_be_taken_in(config):
    (BOXES / "Om_p/1/finder/stablefisher-step.json").unlink()
    with pytest.raises(InputError, match="has no record of what made it"):
        make(config)
    with pytest.raises(InputError, match=r"z0\.list: the workflow did not write this"):
        make(config, decision="remake")
    assert make(config, decision="keep") == make(config) == []


def test_remaking_is_refused_where_it_would_remove_a_users_file_or_edit(config):
    (BOXES / "Om_p/1/nbody/notes.txt").write_text("mine")
    (BOXES / "fiducial/1/finder/z0.list").write_text("edited by hand")
    comment()
    with pytest.raises(InputError) as refusal:
        make(config, decision="remake")
    assert str(refusal.value).count("the workflow did not write this") == 2


def test_a_large_dry_run_plans_one_box_of_each_batch_and_counts_them_all(config):
    config["seeds"]["fiducial"] = 3000
    dry, real = (plan(config, dry_run=dry_run)[1].commands for dry_run in (True, False))
    assert len(dry.receipts("fiducial/1-200")) == 1
    assert len(real.receipts("fiducial/1-200")) == 198
    assert dry.job_counts() == {"run_nbody": 2998, "run_finder": 2998}


class Rounds:
    """The loop's workflow, with `make` in place of Snakemake. `edit` is called just before."""

    def __init__(self, config, monkeypatch, *arguments):
        self.config, self.edit, self.ran = config, lambda: None, []
        self.decision = "remake" if arguments else None
        Path("config.yaml").write_text(yaml.safe_dump(config))
        monkeypatch.setattr(loop, "run_quietly", self.snakemake)
        self.workflow = loop.Workflow(arguments)

    def snakemake(self, _arguments, _folder, environment):
        self.edit()
        config = yaml.safe_load(Path("config.yaml").read_text())
        self.ran += make(config, decision=self.decision, most_boxes=int(environment[MOST_BOXES]))

    def raise_seeds(self):
        more = self.config | {"seeds": {"fiducial": 9, "variations": 1}}
        Path("config.yaml").write_text(yaml.safe_dump(more))


def test_the_loops_leave_to_remake_is_for_one_round_and_counts_against_its_limit(
    config, monkeypatch
):
    comment()
    rounds = Rounds(config, monkeypatch, "--config", "outdated_boxes=remake")
    assert rounds.workflow.make([], most_boxes=3) == 3
    comment()
    with pytest.raises(InputError, match="3 finished boxes again"):
        rounds.workflow.make([], most_boxes=100)
    assert len(rounds.ran) == 6


def test_no_edit_gets_past_the_limit_between_rounds_or_as_snakemake_starts(config, monkeypatch):
    rounds = Rounds(config, monkeypatch, "--config", "outdated_boxes=remake")
    text = Path("nbody.param").read_text()
    for edit in (comment, rounds.raise_seeds):
        rounds.edit = edit
        with pytest.raises(InputError, match="--max-simulations leaves room for 0"):
            rounds.workflow.make([], most_boxes=100)
        Path("nbody.param").write_text(text)
    with pytest.raises(InputError, match="it was changed meanwhile"):
        rounds.workflow.make([], most_boxes=100)
    assert rounds.ran == []


def test_a_box_that_is_deleted_during_the_loop_counts_again(config, monkeypatch):
    rounds = Rounds(config, monkeypatch)
    shutil.rmtree(BOXES / "Om_p")
    with pytest.raises(InputError, match="leaves room for 0"):
        rounds.workflow.make([], most_boxes=0)
    assert rounds.workflow.make([], most_boxes=1) == 1


def test_an_edit_asks_even_where_the_user_has_deleted_the_snapshots(config):
    for snapshot in BOXES.glob("*/*/nbody/snap"):
        snapshot.unlink()
    assert make(config) == []
    comment("finder.sh")
    with pytest.raises(InputError, match=r"(?s)make 3 finished boxes again.*finder\.sh changed"):
        make(config)
    assert make(config, decision="keep") == []


def test_forcing_the_finder_asks_before_it_runs_a_simulation_again(config):
    assert {step for *_, step in make(config, forced=("run_finder",))} == {"finder"}
    shutil.rmtree(BOXES / "Om_p/1/nbody")
    with pytest.raises(InputError, match="Om_p seed 1: --forcerun needs step nbody again"):
        make(config, forced=("run_finder",))
    assert ("Om_p", 1, "nbody") in make(config, forced=("run_finder",), decision="remake")


def test_a_folder_that_the_next_step_links_to_is_not_removed(config):
    steps_of(config)[0]["keep"] = False
    steps_of(config)[1]["run"] = "ln -s {{ input }} z0.list; ln -s {{ input }} z1.list"
    make(config, decision="remake")
    assert (BOXES / "Om_p/1/finder/z0.list").read_text() == "1 0.31\n"
    assert make(config) == []
