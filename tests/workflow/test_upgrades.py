"""An upgrade reruns what it changed and no more, and old and new results are never mixed."""

import json
from pathlib import Path

import h5py
import pytest

from stablefisher import InputError
from stablefisher.bundle import ROOT, SNAKEFILE
from stablefisher.pipeline.stages.algorithms import ALGORITHMS
from stablefisher.pipeline.stages.collect import collect
from stablefisher.pipeline.stages.recipes import JobRecipe, MeasurementRecipe, SuiteRecipe
from workflows import PAPER, jobs, pretend_finished, reasons, shipped, snakemake

PROFILE = ("--workflow-profile", ROOT / "profiles/default/config.yaml")
STATISTICS = {"vvf": {}, "hmf": {}, "2pcf": {}, "knn": {"radii": [2, 9]}}
MEASUREMENTS = [f"measurements/haloes/{name}" for name in (*STATISTICS, "mine")]


@pytest.mark.parametrize(
    ("step", "outdated"),
    [
        ("simulate", ["catalogs/fiducial", "catalogs/Om_m", "catalogs/Om_p"]),
        *((step, MEASUREMENTS) for step in ("tracers", "subsamples")),
        *((step, [f"measurements/haloes/{step}"]) for step in STATISTICS),
        ("tessellate", ["measurements/haloes/vvf"]),
        ("function", ["measurements/haloes/mine"]),
        *((step, ["suite"]) for step in ("check", "collect")),
        ("import_summaries", ["summaries/theirs"]),
        ("forecast", ["forecasts/one"]),
        *((step, [step]) for step in ("derivatives", "robustness", "report")),
    ],
)
def test_each_algorithm_outdates_only_its_own_recipes(tmp_path, monkeypatch, step, outdated):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").touch()
    config = shipped("starter") | {"summaries": {"theirs": str(tmp_path / "mine.py")}}
    config["statistics"] = STATISTICS | {"mine": {"function": "mine.py:f", "trial": False}}
    config["forecasts"] = {"one": {"statistics": "vvf"}}
    pretend_finished(tmp_path, config)
    assert reasons(tmp_path, config) == {}

    old = ALGORITHMS[step]
    monkeypatch.setitem(ALGORITHMS, step, old + 1)
    why = f"the {step} algorithm went from version {old} to {old + 1}"
    assert reasons(tmp_path, config) == dict.fromkeys(outdated, why)


def test_the_dry_run_of_an_upgrade_says_why_and_minds_no_reworded_rule(run):
    folder, config = run
    for record in filter(Path.is_file, (folder / ".snakemake/metadata").rglob("*")):
        record.write_text(json.dumps(json.loads(record.read_text()) | {"code": "other words"}))
    (folder / "Snakefile").write_text(
        "from stablefisher.pipeline.stages.algorithms import ALGORITHMS\n"
        f"ALGORITHMS['forecast'] = 99\ninclude: {SNAKEFILE!r}\n"
    )
    printed = snakemake(folder, config, "all", "--snakefile", "Snakefile", "--dry-run", *PROFILE)
    assert jobs(printed) == PAPER | {"forecast": 1, "report": 1}
    assert f"the forecast algorithm went from version {ALGORITHMS['forecast']} to 99" in printed


@pytest.fixture
def gathering(run):
    """The recipe of the job that gathers the VVF, and its batches."""
    results = run[0] / "results/test"
    recipe = JobRecipe.read(results / "recipes/summaries/main/vvf.json")
    return recipe, sorted(results.glob("measurements/main/vvf/*/*"))


def test_a_job_refuses_a_recipe_from_before_an_upgrade(gathering, monkeypatch):
    monkeypatch.setitem(ALGORITHMS, "tessellate", 99)
    with pytest.raises(InputError, match="stablefisher was changed while the workflow ran"):
        gathering[0].of_kind(MeasurementRecipe, "measurements/")


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        ("measurement", {"algorithms": {"vvf": 0}}, "the vvf algorithm went from version 0"),
        ("sample", {"algorithms": {"tracers": 0}}, "the tracers algorithm went from version 0"),
        ("measurement", {"seed": 7}, "seed went from 7 to 0"),
        ("modules", {__file__: "0" * 64}, "test_upgrades.py changed"),
    ],
)
def test_gathering_refuses_a_mixture(gathering, part, change, cause):
    recipe, batches = gathering
    arguments = recipe.part(SuiteRecipe), recipe.of_kind(MeasurementRecipe, "measure"), batches
    assert len(collect(*arguments).fiducial) == 24
    with h5py.File(batches[1] / "2.h5", "r+") as file:
        provenance = json.loads(file.attrs["provenance"])
        provenance[part] = provenance.get(part, {}) | change
        file.attrs["provenance"] = json.dumps(provenance)
    with pytest.raises(InputError, match=f"again:\n[^\n]*Om_p/1-2: [^\n]*{cause}[^\n]*$"):
        collect(*arguments)
