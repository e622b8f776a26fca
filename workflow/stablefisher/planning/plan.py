"""The inputs, parameters and resources of every job, from its wildcards."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from stablefisher.config.files import catalog_stats, summaries_stats
from stablefisher.config.load import load_config
from stablefisher.config.suite import FIDUCIAL, Suite, fill_pattern
from stablefisher.planning.batches import cover
from stablefisher.planning.division import (
    external_recipe,
    files_recipe,
    reader,
    sample_recipes,
    stored_recipes,
)
from stablefisher.planning.edits import edited_batches, incomplete_batches
from stablefisher.planning.ownership import ResultsFolder
from stablefisher.planning.sizes import USUAL_POINTS, Size, joined, source_size, stored_size
from stablefisher.planning.store import RecipeFile
from stablefisher.planning.workload import Cost, Workload
from stablefisher.ranges import PATTERN, format_ranges, parse_ranges
from stablefisher.sources.listing import source_of
from stablefisher.sources.source import CatalogSource
from stablefisher.stages.recipes import FetchRecipe
from stablefisher.statistics.statistic import CellStatistic
from stablefisher.statistics.subsamples import ROBUSTNESS_SUBSAMPLES

Wildcards = Any

# After a statistic's name, it means the further draws that only `robustness` needs.
MORE = "@more"


class Plan:
    """A checked config, and what of it is already on disk."""

    def __init__(self, config: Mapping[str, Any], source: str, check_catalogs: bool) -> None:
        self.config, suite = load_config(config, source, check_catalogs)
        self.suite = suite or Suite({}, {}, {})
        self.folder = Path(self.config.folder).expanduser().as_posix()
        self.results = ResultsFolder(self.folder)
        self._recipes = stored_recipes(self.config, suite)
        self._recipe_files: dict[str, RecipeFile] = {}
        self._samples = sample_recipes(self.config)
        self._sample_folders = {name: sample.folder for name, sample in self._samples.items()}
        self._workload = Workload(self.config)
        self._tracers: dict[tuple[str, str], dict[str, str]] = {}

    @cached_property
    def source(self) -> CatalogSource:
        """Where the catalogues come from, in a config that has them."""
        return source_of(self.config)

    # Recipes

    def recipe(self, pattern: str) -> Any:
        """An input function for the recipe whose name the wildcards complete."""
        return lambda wildcards: self._recipe_file(pattern.format_map(wildcards).removesuffix(MORE))

    def recipe_text(self, wildcards: Wildcards) -> str:
        return self._recipe(wildcards.recipe).recipe.text()

    def replaced_recipes(self, wildcards: Wildcards) -> list[str]:
        return list(map(str, self._recipe(wildcards.recipe).stored))

    def _recipe(self, name: str) -> RecipeFile:
        # Made on demand, so that a cluster job looks only at its own files.
        if name not in self._recipe_files:
            if name.startswith("files/"):
                self._recipes[name] = files_recipe(self.config, self._stats(*name.split("/")[1:]))
            elif name.startswith("summaries/"):
                self._recipes[name] = external_recipe(self.config, name.partition("/")[2])
            folder = f"{self.folder}/recipes/{name}"
            self._recipe_files[name] = RecipeFile(self._recipes[name], folder)
        return self._recipe_files[name]

    def _recipe_file(self, name: str) -> str:
        return self._recipe(name).path

    # The run as a whole

    @property
    def products(self) -> list[str]:
        """What a run leaves."""
        derivatives = [f"{self.folder}/derivatives/{s}.h5" for s in self.config.summary_names]
        return [f"{self.folder}/report.html", *derivatives]

    def outdated(self) -> dict[str, str]:
        """The outputs that must be made whatever Snakemake finds, each with any reason to give."""
        batches = self._batches if self.suite.paths else []
        names = [*self._recipes, *(f"files/{cosmology}/{seeds}" for cosmology, seeds in batches)]
        names += [f"summaries/{name}" for name in self.config.summaries]
        outdated = {
            file.path: file.reason and f"{name}: {file.reason}"
            for name in names
            if (file := self._recipe(name)).missing
        }
        if self.config.catalogs:
            outdated.update(self.source.lost(self.suite, self.folder))
        for sample, name in self.config.measured:
            measured = self._measurements(sample, name + MORE)
            outdated.update(incomplete_batches(measured))
            if function := self.config.functions.get(name):
                outdated.update(edited_batches(function, measured))
        reports = [
            f"{self.folder}/{name}" for name in ("report.html", "forecast.json", "robustness")
        ]
        impostors = filter(self.results.is_impostor, [*reports, *self.forecasts])
        return outdated | dict.fromkeys(impostors, "")

    def input_stats(self) -> Iterator[os.stat_result]:
        """The status of every file that the config names as an input."""
        if self.config.catalogs:
            yield from self.source.input_stats(self.suite)
        for external in self.config.summaries.values():
            yield from summaries_stats(external.in_design(self.config)).values()
        for function in self.config.functions.values():
            yield from map(os.stat, (function.path, *function.depends_on))

    # Catalogues and tracers

    def catalogs(self, wildcards: Wildcards) -> list[str]:
        """One path for each seed of a batch."""
        return self.source.catalogs(self.suite, self.folder, wildcards.cosmology, wildcards.seeds)

    def catalog_files(self, wildcards: Wildcards) -> list[str]:
        cosmology, seeds = wildcards.cosmology, wildcards.seeds
        inputs = self.source.inputs(self.suite, self.folder, cosmology, seeds)
        if self.source.makes_boxes:
            return inputs
        return [self._recipe_file(f"files/{cosmology}/{seeds}"), *inputs]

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

    def fetch_text(self, _: Wildcards) -> str:
        config, downloads = self.config, self.downloads
        recipe = FetchRecipe(downloads=downloads, reader=reader(config), box_size=config.box_size)
        return recipe.model_dump_json()

    def samples_text(self, wildcards: Wildcards) -> str:
        """The samples that a job selects: those of its digests that the config still has."""
        wanted = [s for s in self._samples.values() if s.digest() in wildcards.samples.split("+")]
        return json.dumps([sample.model_dump(mode="json") for sample in wanted])

    def tracers(self, wildcards: Wildcards) -> str:
        return self._tracer_folders(wildcards.cosmology, wildcards.seeds)[wildcards.sample]

    def all_tracers(self, wildcards: Wildcards) -> list[str]:
        return [self._tracer_folders(*batch)[wildcards.sample] for batch in self._batches]

    def sample_folder(self, wildcards: Wildcards) -> str:
        return self._sample_folders[wildcards.sample]

    # Measurements

    @property
    def volume_statistics(self) -> list[str]:
        """The names of those that need cell volumes."""
        return [name for name, s in self.config.statistics.items() if isinstance(s, CellStatistic)]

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
        return self._measurements(wildcards.sample, wildcards.statistic)

    def _measurements(self, sample: str, name: str) -> list[str]:
        return [
            f"{self.folder}/measurements/{sample}/{statistic}/{cosmology}/{seeds}"
            for statistic in dict.fromkeys([name.removesuffix(MORE), name])
            for cosmology, seeds in self._batches
        ]

    # Forecasts

    def summaries(self, wildcards: Wildcards) -> list[str]:
        names = self.config.analyses[wildcards.forecast].statistics
        return [f"{self.folder}/summaries/{name}.h5" for name in names]

    @property
    def forecasts(self) -> list[str]:
        return [f"{self.folder}/forecasts/{name}" for name in self.config.analyses]

    @property
    def forecast_recipes(self) -> list[str]:
        return [self._recipe_file(f"forecasts/{name}") for name in self.config.analyses]

    @property
    def robustness_summaries(self) -> list[str]:
        return [
            f"{self.folder}/summaries/{name}.h5"
            for names in self._robustness_names()
            for name in names
        ]

    def _robustness_names(self) -> Iterator[list[str]]:
        """The summaries of each forecast in turn, with further draws where they are needed."""
        for forecast in self.config.analyses.values():
            yield [
                name + MORE if "/" in name and self._draws(name.partition("/")[2] + MORE) else name
                for name in forecast.statistics
            ]

    # Resources

    def simulation_cost(self, wildcards: Wildcards) -> Cost:
        return self._workload.simulation(len(parse_ranges(wildcards.seeds)))

    def reading_cost(self, wildcards: Wildcards) -> Cost:
        size = self.source.size(self.suite, wildcards.cosmology, parse_ranges(wildcards.seeds))
        return self._workload.reading(size)

    def tessellation_cost(self, wildcards: Wildcards) -> Cost:
        draws, subboxes = parse_ranges(wildcards.draws), parse_ranges(wildcards.subboxes)
        return self._workload.tessellation(*_work(wildcards), draws, len(subboxes))

    def measurement_cost(self, wildcards: Wildcards) -> Cost:
        return self._workload.measurement(*_work(wildcards), self._draws(wildcards.statistic))

    def gathering_cost(self, _: Wildcards) -> Cost:
        return self._workload.gathering(self._simulations)

    def adoption_cost(self, wildcards: Wildcards) -> Cost:
        return self._workload.forecasting(self._expected_size(wildcards.name))

    def derivatives_cost(self, wildcards: Wildcards) -> Cost:
        return self._workload.forecasting(self._size(wildcards.summaries))

    def forecast_cost(self, wildcards: Wildcards) -> Cost:
        names = self.config.analyses[wildcards.forecast].statistics
        return self._workload.forecasting(joined(map(self._size, names)))

    def robustness_cost(self, _: Wildcards) -> Cost:
        """The job holds the summaries of all forecasts, and works on one forecast at a time."""
        sizes = [joined(map(self._size, names)) for names in self._robustness_names()]
        largest = max(size.points for size in sizes)
        return self._workload.forecasting(Size(joined(sizes).values, largest))

    def _size(self, name: str) -> Size:
        """Snakemake asks again just before it submits a job, when the summaries are stored."""
        return stored_size(f"{self.folder}/summaries/{name}.h5") or self._expected_size(name)

    def _expected_size(self, name: str) -> Size:
        if external := self.config.summaries.get(name):
            return source_size(summaries_stats(external.in_design(self.config)))
        rows = self._simulations * self.config.subboxes**3
        return Size(rows * USUAL_POINTS, USUAL_POINTS)

    # What is on disk

    @cached_property
    def _batches(self) -> list[tuple[str, str]]:
        """The cosmology and seeds of every batch. All stages share them."""
        size = self.source.size(self.suite, FIDUCIAL, self.suite.seeds[FIDUCIAL][:1])
        batch_size = self._workload.batch_size(self._simulations, size)
        return [
            (cosmology, batch)
            for cosmology, seeds in self.suite.seeds.items()
            for batch in cover(seeds, self._finished(cosmology), batch_size)
        ]

    def _finished(self, cosmology: str) -> set[str]:
        """The batches that some stage has finished."""
        folder = Path(self.folder)
        outputs = [
            *(samples.parent for samples in folder.glob(f"tracers/{cosmology}/[0-9]*/[!.]*")),
            *folder.glob(f"measurements/*/*/{cosmology}/[0-9]*"),
            *(() if self.suite.paths else folder.glob(f"catalogs/{cosmology}/[0-9]*")),
        ]
        return {batch.name for batch in outputs if re.fullmatch(PATTERN, batch.name)}

    def _tracer_folders(self, cosmology: str, seeds: str) -> dict[str, str]:
        """Where each sample of a batch is, or will be: one job selects all that are missing."""
        if (cosmology, seeds) not in self._tracers:
            batch = f"{self.folder}/tracers/{cosmology}/{seeds}"
            stored = {
                path.name: path.parent.name
                for path in sorted(Path(batch).glob("*/*@*"))
                if re.fullmatch("[0-9a-f+]+", path.parent.name)  # and not a user's copy
            }
            folders = self._sample_folders
            missing = "+".join(sorted(f[-8:] for f in folders.values() if f not in stored))
            self._tracers[cosmology, seeds] = {
                name: f"{batch}/{stored.get(folder, missing)}" for name, folder in folders.items()
            }
        return self._tracers[cosmology, seeds]

    @property
    def _simulations(self) -> int:
        return self.suite.size

    def _stats(self, cosmology: str, seeds: str) -> dict[str, Any]:
        """Of the user's files behind a batch."""
        paths = [self.suite.paths[cosmology, s] for s in parse_ranges(seeds) if self.suite.paths]
        return {file: stat for path in paths for file, stat in catalog_stats(path).items()}

    def _draws(self, statistic: str) -> range:
        count = self.config.statistics[statistic.removesuffix(MORE)].subsamples
        if not statistic.endswith(MORE):
            return range(count + 1)
        return range(count + 1, max(ROBUSTNESS_SUBSAMPLES) + 1) if count else range(0)


def _work(wildcards: Wildcards) -> tuple[str, str, int]:
    """The sample, the statistic and the number of simulations of a job."""
    statistic = wildcards.statistic.removesuffix(MORE)
    return wildcards.sample, statistic, len(parse_ranges(wildcards.seeds))
