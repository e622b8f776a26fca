"""The inputs, parameters, resources and command line of every job, from its wildcards."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from stablefisher.catalogs.files import catalog_stats
from stablefisher.pipeline.config.load import load_config
from stablefisher.pipeline.config.sources import (
    CatalogSource,
    source_of,
    summaries_source,
    summaries_stats,
)
from stablefisher.pipeline.config.suite import SimulationList, fill_pattern
from stablefisher.pipeline.jobs.ownership import DONE
from stablefisher.pipeline.jobs.parts import (
    config_parts,
    sample_of,
    sample_recipes,
    shifts_of,
    views,
)
from stablefisher.pipeline.jobs.workload import (
    Batches,
    Cost,
    Workload,
    bytes_in,
    file_batches,
    forecasting,
    function_of_files,
)
from stablefisher.pipeline.stages.recipes import FileBatchRecipe
from stablefisher.simulations.command.model import Step
from stablefisher.statistics.measurement import ROBUSTNESS_SUBSAMPLES
from stablefisher.statistics.vvf import VoronoiVolumeFunction
from stablefisher.suite.source import FIDUCIAL
from stablefisher.text.ranges import format_ranges, parse_batch, parse_ranges

Wildcards = Any

# After a statistic's name, it means the further draws that only `robustness` needs.
MORE = "@more"

LAUNCH_SCRIPT = Path(__file__).parents[2] / "cli/launch.py"


class WorkflowJobs:
    """What the rules ask about each job, given a config and what is already on disk."""

    def __init__(self, config: Mapping[str, Any], source: str, check_catalogs: bool) -> None:
        self.config, suite = load_config(config, source, check_catalogs)
        self.suite = suite or SimulationList({}, {}, {})
        self.folder = self.config.folder.as_posix()
        self.samples = sample_recipes(self.config)
        self.parts = config_parts(self.config, suite)
        self._workload = Workload(self.config)

    @cached_property
    def source(self) -> CatalogSource:
        """Where the catalogues come from, in a config that has them."""
        return source_of(self.config)

    @cached_property
    def batches(self) -> Batches:
        return Batches(self.config, self.suite, self.samples)

    @cached_property
    def file_batches(self) -> dict[str, FileBatchRecipe]:
        """The recipe of each batch of files that a user's function is given, by its name."""
        each = (file_batches(self.config, name) for name in self.config.summaries)
        return {batch: recipe for own in each for batch, recipe in own.items()}

    # The run as a whole

    @property
    def products(self) -> list[str]:
        """What a run leaves."""
        derivatives = [f"{self.folder}/derivatives/{s}.h5" for s in self.config.summary_names]
        return [f"{self.folder}/report.html", *derivatives]

    # Catalogues and tracers

    def catalogs(self, wildcards: Wildcards) -> list[str]:
        """One path for each seed of a batch."""
        return self.source.catalogs(self.suite, self.folder, *self._snapshots(wildcards))

    def boxes(self, wildcards: Wildcards) -> list[str]:
        """What stands for a batch's boxes, if the workflow makes them."""
        return self.source.inputs(self.folder, *self._snapshots(wildcards))

    def _samples(self, wildcards: Wildcards) -> list[str]:
        """The samples that a job selects: those of its digests that the config still has."""
        return [sample_of(view.name) for view in self.batches.selected(wildcards.samples)]

    def _snapshots(self, wildcards: Wildcards) -> tuple[str, str, float]:
        """The cosmology, the seeds and the redshift of the catalogues that a job reads."""
        redshifts = list(map(self.config.redshift_of, self._samples(wildcards)))
        return wildcards.cosmology, wildcards.seeds, (redshifts or self.config.redshifts)[0]

    @cached_property
    def downloads(self) -> dict[str, str]:
        """The address of each catalogue that `fetch` has yet to download, by its path."""
        catalogs = self.config.catalogs
        if not catalogs or not catalogs.url:
            return {}
        return {
            str(Path(path).expanduser()): fill_pattern(catalogs.url, catalogs, *simulation)
            for simulation, path in self.suite.paths.items()
            if not catalog_stats(path)
        }

    def tracers(self, wildcards: Wildcards) -> str:
        folders = self.batches.tracer_folders(wildcards.cosmology, wildcards.seeds)
        return f"{folders[wildcards.sample]}/{DONE}"

    def all_tracers(self, wildcards: Wildcards) -> list[str]:
        every = (self.batches.tracer_folders(*batch) for batch in self.batches.every)
        return [f"{folders[wildcards.sample]}/{DONE}" for folders in every]

    # Measurements

    @property
    def volume_statistics(self) -> list[str]:
        """The names of those that need cell volumes."""
        statistics = self.config.statistics.items()
        return [name for name, one in statistics if isinstance(one, VoronoiVolumeFunction)]

    def draws(self, wildcards: Wildcards) -> str:
        return format_ranges(self._draws(wildcards.statistic))

    def volumes(self, wildcards: Wildcards) -> list[str]:
        w = wildcards
        return [
            f"{self.folder}/volumes/{w.sample}/{w.statistic}/{w.cosmology}/{w.seeds}"
            f"/draws{draws}_subboxes{subboxes}"
            for draws, subboxes in self._workload.pieces(*_work(w), self._draws(w.statistic))
        ]

    def measurements(self, wildcards: Wildcards) -> list[str]:
        name = wildcards.statistic
        return [
            f"{self.folder}/measurements/{view.name}/{statistic}/{cosmology}/{seeds}/{DONE}"
            for view in views(self.config, wildcards.sample, name.removesuffix(MORE))
            for statistic in dict.fromkeys([name.removesuffix(MORE), name])
            if not (view.view.repeat and statistic.endswith(MORE))
            for cosmology, seeds in self.batches.of(view.name)
        ]

    def measured_files(self, wildcards: Wildcards) -> list[str]:
        """What the function of one entry of `summaries` leaves, if it has one."""
        own = f"measured_files/{wildcards.name}/"
        return [f"{self.folder}/{name}.h5" for name in self.file_batches if name.startswith(own)]

    # Forecasts

    def summaries(self, wildcards: Wildcards) -> list[str]:
        names = self.config.analyses[wildcards.forecast].summaries
        return [f"{self.folder}/summaries/{name}.h5" for name in names]

    @property
    def forecasts(self) -> list[str]:
        return [f"{self.folder}/forecasts/{name}/forecast.json" for name in self.config.analyses]

    @property
    def robustness_summaries(self) -> list[str]:
        """Those of each forecast in turn, with further draws where they are needed."""
        files = []
        for forecast in self.config.analyses.values():
            for name in forecast.summaries:
                _, measured, statistic = name.partition("/")
                more = MORE if measured and self._draws(statistic + MORE) else ""
                files.append(f"{self.folder}/summaries/{name}{more}.h5")
        return files

    # Resources

    def simulation_cost(self, wildcards: Wildcards) -> Cost:
        seeds, _ = parse_batch(Path(wildcards.batch).name)
        return self._workload.simulation(len(parse_ranges(seeds)))

    def reading_cost(self, wildcards: Wildcards) -> Cost:
        cosmology, seeds, redshift = self._snapshots(wildcards)
        size = self.source.size(self.suite, cosmology, parse_ranges(seeds), redshift)
        return self._workload.reading(size, self._samples(wildcards))

    def tessellation_cost(self, wildcards: Wildcards) -> Cost:
        draws, subboxes = parse_ranges(wildcards.draws), parse_ranges(wildcards.subboxes)
        return self._workload.tessellation(*_work(wildcards), draws, len(subboxes))

    def measurement_cost(self, wildcards: Wildcards) -> Cost:
        sample, statistic, count = _work(wildcards)
        if wildcards.cosmology == FIDUCIAL:
            count *= max(shifts_of(self.config, self.suite) ** 3, 2)  # a whole box is halved too
        draws = self._draws(wildcards.statistic)
        return self._workload.measurement(sample, statistic, count, draws)

    def file_batch_cost(self, wildcards: Wildcards) -> Cost:
        files = self.file_batches[f"measured_files/{wildcards.batch}"].files
        return function_of_files(len(files), bytes_in(files[:1]))

    def gathering_cost(self, wildcards: Wildcards) -> Cost:
        batches = (Path(done).parent.name for done in self.measurements(wildcards))
        return self._workload.gathering(sum(len(parse_ranges(seeds)) for seeds in batches))

    def import_cost(self, wildcards: Wildcards) -> Cost:
        source = summaries_source(self.config.summaries[wildcards.name], self.config)
        return forecasting(self.measured_files(wildcards) or summaries_stats(source))

    def derivatives_cost(self, wildcards: Wildcards) -> Cost:
        return forecasting([f"{self.folder}/summaries/{wildcards.summaries}.h5"])

    def forecast_cost(self, wildcards: Wildcards) -> Cost:
        return forecasting(self.summaries(wildcards))

    def robustness_cost(self, _: Wildcards) -> Cost:
        return forecasting(self.robustness_summaries)

    def _draws(self, statistic: str) -> range:
        count = self.config.statistics[statistic.removesuffix(MORE)].subsamples
        if not statistic.endswith(MORE):
            return range(count + 1)
        return range(count + 1, max(ROBUSTNESS_SUBSAMPLES) + 1) if count else range(0)


def _work(wildcards: Wildcards) -> tuple[str, str, int]:
    """The sample, the statistic and the number of simulations of a job."""
    statistic = wildcards.statistic.removesuffix(MORE)
    return sample_of(wildcards.sample), statistic, len(parse_ranges(wildcards.seeds))


def unknown_targets(results: str) -> str:
    """A pattern for the folders of results, and for the conclusions by another path than ours."""
    other = os.path.relpath(results) if Path(results).is_absolute() else Path(results).absolute()
    folders = r"(?:forecasts|paper)/[^/]+|robustness|comparisons|measurements(?:/[^/]+){4}"
    conclusions = r"report\.html|forecast\.json|(?:forecasts|robustness|derivatives|paper)(?:/.+)?"
    ours, theirs = (
        re.escape(f"{Path(folder)}/").removeprefix(r"\./") for folder in (results, other)
    )
    return rf"{ours}(?:{folders})|{theirs}(?:{conclusions}|summaries/.+\.h5)"


def job_command(conda: bool, ranks: int = 1, launcher: str | None = None) -> str:
    """Quoted for the shell. Jobs use Snakemake's own Python unless conda gives them another."""
    command = shlex.join(["python" if conda else sys.executable, "-P", str(LAUNCH_SCRIPT)])
    if ranks == 1:
        return command
    # The mpiexec beside this Python matches its mpi4py, even if the environment isn't activated.
    beside = None if conda else shutil.which("mpiexec", path=Path(sys.executable).parent)
    return f"{launcher or shlex.quote(beside or 'mpiexec')} -n {ranks} {command}"


def step_resources(step: Step, launcher: str | None) -> dict[str, int | str]:
    """The resources of a step's jobs. `launcher` is the cluster profile's, if there is one."""
    # A rule's threads won't do for SLURM: Snakemake caps them at the submitting node's cores.
    if not launcher or step.ranks == 1:
        return step.resources | {"cpus_per_task": step.ranks * step.threads}
    resources: dict[str, int | str] = {
        **step.resources,
        "mpi": launcher,
        "cpus_per_task": step.threads,
    }
    nodes = int(step.resources.get("nodes", step.ranks))
    if nodes < step.ranks:
        return resources | {"tasks_per_node": step.ranks // nodes}
    return resources | {"tasks": step.ranks}


def step_options(steps: Sequence[Step], index: int, launcher: str | None) -> str:
    """The options of a step's job that change no result, quoted for the shell."""
    step = steps[index]
    options = {
        "ranks": step.ranks,
        "threads": step.threads,
        "launcher": step.launcher or launcher or "mpiexec",
        "input": "keep" if steps[index - 1].keep else "remove",
    }
    return shlex.join(f"--{name}={value}" for name, value in options.items())
