"""What is out of date in a results folder, in ways that Snakemake can't see from files' dates.

A changed setting leaves a recipe missing, a box's record may differ from the config, and a batch
may have lost a file. Each of these outdates an output, and then everything that rests on it.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from types import SimpleNamespace

from stablefisher.errors import InputError
from stablefisher.pipeline.jobs.boxes import DueBoxes
from stablefisher.pipeline.jobs.command_line import CommandLine
from stablefisher.pipeline.jobs.jobs import MORE, WorkflowJobs
from stablefisher.pipeline.stages.recipes import FilesRecipe, stored_recipe
from stablefisher.statistics.code import changed_modules
from stablefisher.statistics.measurement import read_provenance
from stablefisher.text.ranges import parse_ranges


class Outdated:
    """The outputs that must be made again, whether or not they are there now."""

    def __init__(self, jobs: WorkflowJobs, call: CommandLine) -> None:
        self._jobs = jobs
        self.boxes = DueBoxes(jobs, call)
        self.reasons = list(self.boxes.reasons)
        self.paths: set[str] = set()
        self.conclusions: set[str] = set()  # the summaries among them, and all that follows those

        self._recipes: set[str] = set()
        self._find_recipes()
        if jobs.config.catalogs:
            self._find_tracers()
            self._find_measurements()
        self._find_measured_files()
        self._find_conclusions()
        self.paths |= self.conclusions

    def _path(self, name: str) -> str:
        return f"{self._jobs.folder}/{name}"

    def _find_recipes(self) -> None:
        for name in self._jobs.recipe_names:
            file = self._jobs.recipe_file(name)
            if file.missing:
                self._recipes.add(name)
                self.paths.add(file.path)
                # The boxes speak for themselves.
                if file.reason and not name.startswith("steps/"):
                    self.reasons.append(f"{name}: {file.reason}")

    def _find_tracers(self) -> None:
        jobs, boxes = self._jobs, self.boxes
        if not boxes.commands:
            self.paths.update(self._path(f"catalogs/{name}") for name in boxes.batches)
        for cosmology, seeds in jobs.batches.every:
            remade = f"catalogs/{cosmology}" in self._recipes
            remade |= f"{cosmology}/{seeds}" in boxes.batches
            remade |= any((cosmology, seed) in boxes.keys for seed in parse_ranges(seeds))
            for folder in set(jobs.batches.tracer_folders(cosmology, seeds).values()):
                job = SimpleNamespace(cosmology=cosmology, seeds=seeds, samples=Path(folder).name)
                if remade or self._read_other_files(job, folder):
                    self.paths.add(folder)

    def _read_other_files(self, job: SimpleNamespace, folder: str) -> bool:
        """Whether a batch's catalogues are not those that its tracers were selected from."""
        try:
            read = stored_recipe(self._jobs.files_read(job))
        except (OSError, ValueError):
            return Path(folder).exists()
        changes = FilesRecipe.of(self._jobs.catalogs(job)).differences_from(read)
        self.reasons += [f"files/{job.cosmology}/{job.seeds}: {change}" for change in changes]
        return bool(changes)

    def _find_measurements(self) -> None:
        jobs = self._jobs
        for sample, name in jobs.config.measured:
            function = jobs.config.functions.get(name)
            for folder in jobs.measurement_folders(sample, name + MORE):
                view, _, cosmology, seeds = folder.split("/")[-4:]
                tracers = jobs.batches.tracer_folders(cosmology, seeds)[view]
                if tracers in self.paths or f"measurements/{view}/{name}" in self._recipes:
                    self.paths.add(folder)
                elif Path(folder).is_dir():
                    reason = _lacking_seed(folder)
                    if function and not reason:
                        # The last simulation lists every module that the job imported.
                        last = Path(folder, f"{parse_ranges(seeds)[-1]}.h5")
                        reason = _edited_module(function.function, last)
                    if reason:
                        self.paths.add(folder)
                        self.reasons.append(reason)

    def _find_measured_files(self) -> None:
        for name, recipe in self._jobs.file_batches.items():
            path = self._path(f"{name}.h5")
            reason = _edited_module(recipe.function, Path(path))
            if reason:
                self.reasons.append(reason)
            if reason or name in self._recipes:
                self.paths.add(path)

    def _find_conclusions(self) -> None:
        jobs, is_impostor = self._jobs, self._jobs.results.is_impostor
        summaries = set(self._outdated_summaries())
        due = {self._path(f"summaries/{name}.h5") for name in summaries}
        for name in jobs.config.summary_names:
            if name in summaries or "derivatives" in self._recipes:
                due.add(self._path(f"derivatives/{name}.h5"))
        for name, forecast in jobs.config.analyses.items():
            folder = self._path(f"forecasts/{name}")
            changed = f"forecasts/{name}" in self._recipes or is_impostor(folder)
            if changed or summaries.intersection(forecast.summaries):
                due.add(folder)
        report = [self._path(name) for name in ("report.html", "forecast.json", "comparisons")]
        changed = "report" in self._recipes or any(map(is_impostor, report))
        if changed or due.intersection(jobs.forecasts):
            due.update(report)
        robustness = self._path("robustness")
        changed = "robustness" in self._recipes or is_impostor(robustness)
        if changed or due.intersection(report) or any(name.endswith(MORE) for name in summaries):
            due.add(robustness)
        self.conclusions = due

    def _outdated_summaries(self) -> Iterator[str]:
        jobs = self._jobs
        for name in jobs.config.summaries:
            measured_again = self.paths.intersection(jobs.measured_files(name))
            if measured_again or f"summaries/{name}" in self._recipes:
                yield name
        for (sample, statistic), more in product(jobs.config.measured, ("", MORE)):
            measurements = jobs.measurement_folders(sample, statistic + more)
            if "suite" in self._recipes or self.paths.intersection(measurements):
                yield f"{sample}/{statistic}{more}"

    def dropped_forecasts(self) -> set[Path]:
        """The stored forecasts that the config no longer has. They go with the report."""
        if self._path("report.html") not in self.conclusions:
            return set()
        stored = Path(self._jobs.folder).glob("forecasts/*/forecast.json")
        return {file.parent for file in stored} - set(map(Path, self._jobs.forecasts))


def _lacking_seed(batch: str) -> str:
    wanted = {f"{seed}.h5" for seed in parse_ranges(Path(batch).name)}
    lacking = wanted.difference(os.listdir(batch))  # noqa: PTH208
    return f"{batch}: {min(lacking)} is missing" if lacking else ""


def _edited_module(function: str, measurement: Path) -> str:
    with suppress(InputError, KeyError):
        changed = changed_modules(read_provenance(measurement).get("modules", {}))
        if changed:
            return f"{function}: {changed[0]} changed"
    return ""
