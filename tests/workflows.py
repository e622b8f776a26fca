"""Small suites on disk, and the real workflow run on them."""

import contextlib
import json
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import yaml

from catalog_files import mock_catalog, write_hlist
from stablefisher.bundle import ROOT, SNAKEFILE
from stablefisher.catalogs.files import catalog_stats
from stablefisher.pipeline.config.load import load_config
from stablefisher.pipeline.jobs.boxes import BoxOptions
from stablefisher.pipeline.jobs.job_recipes import JobRecipes
from stablefisher.pipeline.jobs.jobs import WorkflowJobs
from stablefisher.pipeline.jobs.parts import config_parts, views
from stablefisher.pipeline.stages.collect import collect
from stablefisher.pipeline.stages.measure import Batch, measure_batch
from stablefisher.pipeline.stages.tracers import check_suite, select_batch
from stablefisher.suite.hdf5 import read_hdf5
from stablefisher.text.ranges import format_ranges

OMEGA_M = {"fiducial": 0.3138, "Om_m": 0.29811, "Om_p": 0.32949}
PAPER = {"paper_diagnostics": 1, "paper_selection": 1, "paper_estimate": 1}  # jobs of a forecast
ODD = "my 'data' $(touch hacked); & *"  # a name that a shell would misread


def write_suite(folder, seeds=3, rows=2400):
    """Halo lists for a suite that varies Ωm, and its config, which asks for the VVF."""
    for variation, (cosmology, omega_m) in enumerate(OMEGA_M.items()):
        for seed in range(1, seeds + 1):
            catalog = mock_catalog(rows, seed, variation, omega_m=omega_m)
            write_hlist(Path(folder, cosmology, f"{seed}.list"), catalog)
    return {
        "name": "test",
        "box_size": 200,
        "particles": 256,
        "fiducial": {"Om": 0.3138, "h": 0.6736},
        "parameters": {"Om": {"step": 0.01569}},
        "seeds": {"fiducial": seeds, "variations": 2},
        "catalogs": {"path": f"{folder}/{{cosmology}}/{{seed}}.list"},
        "tracers": {"main": {"density": rows * 6e-9}},
        "statistics": {"vvf": {"subsamples": 2}},
        "forecasts": {"vvf": {"statistics": ["vvf"], "kl_draws": 20}},
        "all_figures": False,
    }


def shipped(name):
    return yaml.safe_load((ROOT / "config" / f"{name}.yaml").read_text(encoding="utf-8"))


def command(folder, config, *arguments):
    """Save the config in `folder`, and return the command that runs it from there."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return ["snakemake", "--snakefile", SNAKEFILE, *map(str, arguments)]


def snakemake(folder, config, *arguments, succeeds=True, prefix=()):
    """Run the workflow, and return all that it printed."""
    done = subprocess.run(
        [*prefix, *command(folder, config, *arguments)],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1200,
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


def jobs(printed):
    """How many jobs of each rule were planned, but for targets and markers."""
    table = re.search(r"^Job stats:\n.*\n.*\n((?:\w+ +\d+\n)+)", printed, re.MULTILINE)
    rows = map(str.split, table[1].splitlines() if table else ())
    idle = ("all", "robustness", "total", "boxes")
    return Counter({rule: int(n) for rule, n in rows if rule not in idle})


def planned(folder, config, *arguments):
    return jobs(snakemake(folder, config, *arguments, "--dry-run"))


def snapshot(folder):
    """The content of every file under a folder."""
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def measured(folder, name="main/vvf", results="results/test"):
    """Every number of one statistic, in one list."""
    summaries = read_hdf5(Path(folder, results, "summaries", f"{name}.h5"))
    return np.ravel([summaries.values, *summaries.other_subsamples.values()]).tolist()


def forecasts(results):
    return json.loads(Path(results, "forecast.json").read_text(encoding="utf-8"))["forecasts"]


def outdated(folder, config, **options):
    """The recipes as the Snakefile finds them, with the boxes that are due and the reasons."""
    with contextlib.chdir(folder):
        catalog_stats.cache_clear()
        workflow = WorkflowJobs(config, "config", check_catalogs=True)
        return JobRecipes(workflow, BoxOptions(**options))


def reasons(folder, config):
    """Why each stored result is out of date, by its name, as a dry run would end by saying."""
    return dict(reason.split(": ", 1) for reason in outdated(folder, config).reasons)


def pretend_finished(folder, config):
    """Store each job's record, as if it had run."""
    with contextlib.chdir(folder):
        for job, recipe in outdated(folder, config).recipes.items():
            if not job.startswith("tracers/"):  # whose record needs the catalogues
                recipe.store()


def gather(folder, config, sample, statistic):
    """The summaries of a statistic that needs no cells, from the stages alone, in this process."""
    with contextlib.chdir(folder), tempfile.TemporaryDirectory() as scratch:
        checked, suite = load_config(config, "config")
        recipes = config_parts(checked, suite)
        every = [
            recipes[f"measurements/{v.name}/{statistic}"] for v in views(checked, sample, statistic)
        ]
        draws = list(range(every[0].statistic.subsamples + 1))
        selected, batches = [], []
        for cosmology, seeds in suite.seeds.items():
            tracers = Path(scratch, "tracers", cosmology)
            paths = {seed: suite.paths[cosmology, seed, checked.redshift] for seed in seeds}
            samples = [recipe.sample for recipe in every]
            select_batch(recipes[f"catalogs/{cosmology}"], samples, paths, tracers)
            selected.append(tracers / samples[0].folder)
            for recipe in every:
                folder = Path(scratch, recipe.sample.name, statistic)
                batches.append(folder / cosmology / format_ranges(seeds))
                measure_batch(Batch(recipe, tracers, cosmology, seeds, draws), batches[-1])
        check_suite(recipes["suite"], selected, Path(scratch, "check.json"))
        return collect(recipes["suite"], every, batches)
