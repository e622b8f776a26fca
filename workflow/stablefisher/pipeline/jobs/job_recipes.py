"""The recipe of every job, as a file that Snakemake takes as an ordinary input.

Each job stores the recipe that it follows, as its record. A recipe that says what the record says
is an `ancient` input. Any other is written now, so Snakemake finds it newer than the job's output.
"""

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from stablefisher.errors import InputError, listing
from stablefisher.pipeline.config.sources import summaries_source, summaries_stats
from stablefisher.pipeline.jobs import ownership
from stablefisher.pipeline.jobs.boxes import BoxOptions, DueBoxes
from stablefisher.pipeline.jobs.jobs import MORE, WorkflowJobs
from stablefisher.pipeline.jobs.ownership import DONE
from stablefisher.pipeline.jobs.parts import external_recipe, views
from stablefisher.pipeline.stages.recipes import JobRecipe, catalogs_stamp, digest_of, record_path
from stablefisher.simulations.command.folders import users_files
from stablefisher.statistics.custom import changed_modules, present_digest
from stablefisher.statistics.measurement import read_provenance
from stablefisher.storage import writing
from stablefisher.suite.source import FIDUCIAL
from stablefisher.text.ranges import parse_ranges

RUN = "STABLEFISHER_RUN"  # the variable by which a cluster job finds the recipes of its run


class JobRecipes:
    """The recipes that a config asks for, beside the records in its results folder."""

    def __init__(self, jobs: WorkflowJobs, options: BoxOptions) -> None:
        self._jobs, self.options, self.results = jobs, options, Path(jobs.folder)
        self.boxes = DueBoxes(jobs, options)
        self.recipes: dict[str, JobRecipe] = {}  # by the job's name
        self.changed: set[str] = set()  # the jobs whose output was made by another recipe
        self._reasons = dict.fromkeys(self.boxes.reasons)
        self._outputs: dict[str, str] = {}  # each job's name, by its output
        self._parts = jobs.parts | jobs.file_batches
        for name in jobs.config.summaries:
            self._parts[f"summaries/{name}"] = external_recipe(jobs.config, name)
        self._part = cache(self._compared_part)

        if jobs.config.catalogs:
            self._add("fetch", "recipes/fetch", [f"catalogs/{FIDUCIAL}"], downloads=jobs.downloads)
            self._add_boxes()
            self._add_tracers()
            self._add_measurements()
        self._add_own_summaries()
        self._add_forecasts()

    @property
    def reasons(self) -> list[str]:
        """Why stored results are out of date, in words."""
        return list(self._reasons)

    def in_words(self) -> str:
        """Those reasons, and the jobs that a long dry run leaves out."""
        lines, commands = [], self.boxes.commands
        if commands and commands.abridged:
            counts = [f"{rule}: {count:,} jobs" for rule, count in commands.job_counts().items()]
            lines += ["To stay short, this dry run shows one box of each batch. A real run has:"]
            lines += [listing(counts)]
        if self.reasons:
            lines += ["Out of date:", listing(sorted(self.reasons))]
        return "\n".join(lines)

    def is_current(self, output: str | Path) -> bool:
        """Whether a job's output is there, and was made by the recipe that the config gives."""
        job = self._outputs[f"{self._jobs.folder}/{Path(output).relative_to(self.results)}"]
        record = self._record(job)
        digest = self.recipes[job].digest
        return Path(output).exists() and record is not None and record.digest == digest

    def check(self) -> None:
        """Refuse a run that would make boxes without leave, or cost the user a file."""
        self.boxes.check(self.options.most_boxes)
        results, commands = self.results, self.boxes.commands
        outputs = [*map(Path, self._outputs), results / "forecast.json"]
        yours = [file for output in outputs for file in ownership.foreign(output)]
        for folder in commands.folders_due() if commands else ():
            yours += users_files(folder)
        ownership.refuse(yours)

        for forecast in results.glob("forecasts/*"):
            outputs += ownership.listed_figures(forecast, "forecast")
        inputs = set(map(_identity, self._input_files()))
        named = (file for file in outputs if file.is_file() and _identity(file) in inputs)
        ownership.refuse(named, "the config names this as an input")

    def write(self) -> None:
        """Write each recipe that is missing or has changed.

        Snakemake lists a folder once, so they must all be there before it looks for the first.
        """
        for job, recipe in self.recipes.items():
            path, text = Path(self.file(job)), recipe.text()
            if job in self.changed or not path.exists() or path.read_text(encoding="utf-8") != text:
                _write(path, text)

    def prepare(self) -> None:
        """Store what the jobs of a real run will look for."""
        if self.boxes.commands:
            self.boxes.commands.write_records()
        for forecast in self._jobs.forecasts:
            ownership.note_figures(Path(forecast).parent)
        paths = {job: self.file(job) for job in self.recipes}
        _write(_recipes_of_the_run(self._jobs.folder), json.dumps(paths))

    def file(self, job: str) -> str:
        """The path of a job's recipe."""
        if job not in self.recipes:
            raise InputError(f"{self._jobs.folder}/{job}: the config has no such job")
        return f"{_scratch(self._jobs.folder)}/{job}.{self.recipes[job].digest}.json"

    def remove_outdated_conclusions(self) -> None:
        """So that a run that fails leaves no summaries, forecast or report of other settings."""
        results = self.results
        for output, job in self._outputs.items():
            kind, path = job.partition("/")[0], Path(output)
            if not path.exists() or self.is_current(output) or ownership.foreign(path):
                continue
            if kind in ("summaries", "derivatives", "paper"):
                path.unlink()
            elif kind == "forecasts":
                ownership.remove_figures(path.parent, "forecast")
            elif kind == "robustness":
                ownership.remove_figures(path.parent, "robustness")
            elif kind == "report":
                path.unlink()
                (results / "forecast.json").unlink(missing_ok=True)
                ownership.remove_figures(results / "comparisons", "comparisons")

    def _input_files(self) -> Iterable[str | Path]:
        config = self._jobs.config
        for external in config.summaries.values():
            yield from summaries_stats(summaries_source(external, config))
        for forecast in config.forecasts.values():
            yield from forecast.input_files

    # One job

    def _add(
        self,
        job: str,
        output: str,
        parts: Iterable[str],
        inputs: Iterable[str] = (),
        change: Any = None,
        **details: Any,
    ) -> None:
        """Add a job's recipe.

        Args:
            job: The job's name.
            output: Its output, within the results folder.
            parts: The names of the parts of the config that it depends on.
            inputs: The outputs of other jobs that it reads.
            change: What has become of the catalogues or modules that it used, if they have changed.
            details: What else the job must be told.
        """
        record, output = self._record(job), f"{self._jobs.folder}/{output}"
        stored = record.parts if record else {}
        revision = record.revision if record else ""
        self._outputs[output] = job
        self.recipes[job] = recipe = JobRecipe(
            results=self._jobs.folder,
            job=job,
            parts={name: self._part(name, json.dumps(stored.get(name))) for name in parts},
            rests_on=digest_of([self.recipes[self._outputs[path]].digest for path in inputs]),
            revision=digest_of([revision, change]) if change else revision,
            details=details,
        )
        if Path(output).exists() and (record is None or record.digest != recipe.digest):
            self.changed.add(job)

    def _record(self, job: str) -> JobRecipe | None:
        with suppress(OSError, ValueError, TypeError):
            return JobRecipe.read(record_path(self._jobs.folder, job))
        return None

    def _compared_part(self, name: str, recorded: str) -> dict[str, Any]:
        """A part's fields. A recorded part that says the same stays, even if it lacks a new key."""
        part, stored = self._parts[name], json.loads(recorded)
        if stored is not None:
            differences = part.differences_from(stored)
            if not differences:
                return dict(stored)
            self._reasons[f"{name}: {'; '.join(differences)}"] = None
        return part.model_dump(mode="json")

    # The jobs of each rule

    def _add_boxes(self) -> None:
        """Only boxes that are due have jobs, and the time makes their recipes always new."""
        jobs, boxes = self._jobs, self.boxes
        if boxes.commands:
            due = {name: name for name in jobs.parts if name.startswith("steps/")}
        else:
            cosmologies = {batch: batch.partition("/")[0] for batch in boxes.batches}
            due = {f"catalogs/{batch}": f"catalogs/{name}" for batch, name in cosmologies.items()}
        for job, part in due.items():
            self._add(job, job, [part], time=time.time())
            self.changed.add(job)

    def _add_tracers(self) -> None:
        jobs = self._jobs
        for cosmology, seeds in jobs.batches.every:
            due = any((cosmology, seed) in self.boxes.keys for seed in parse_ranges(seeds))
            for folder in sorted(set(jobs.batches.tracer_folders(cosmology, seeds).values())):
                which = SimpleNamespace(cosmology=cosmology, seeds=seeds, samples=Path(folder).name)
                job, catalogs = folder.removeprefix(f"{jobs.folder}/"), jobs.catalogs(which)
                record = self._record(job)
                change = "new boxes" if due else catalogs_stamp(catalogs)
                if record and record.details["read"] == change:
                    change = ""
                elif record and not due:
                    reason = "the path, size or date of a catalogue changed"
                    self._reasons[f"files/{cosmology}/{seeds}: {reason}"] = None
                samples = [s.model_dump(mode="json") for s in jobs.batches.selected(which.samples)]
                details = {"catalogs": catalogs, "samples": samples}
                self._add(job, f"{job}/{DONE}", [f"catalogs/{cosmology}"], (), change, **details)
        for sample in dict.fromkeys(sample for sample, _ in jobs.config.measured):
            job, tracers = f"checks/{sample}", jobs.all_tracers(SimpleNamespace(sample=sample))
            self._add(job, f"{job}.json", ["suite"], tracers, sample=jobs.samples[sample].folder)

    def _add_measurements(self) -> None:
        jobs = self._jobs
        for sample, name in jobs.config.measured:
            parts = [
                f"measurements/{view.name}/{name}" for view in views(jobs.config, sample, name)
            ]
            more = jobs.draws(SimpleNamespace(statistic=name + MORE))
            for statistic in (name, name + MORE) if more else (name,):
                batches = jobs.measurements(SimpleNamespace(sample=sample, statistic=statistic))
                for done in batches:
                    if done not in self._outputs:
                        self._add_measurement(name, Path(done))
                job = f"summaries/{sample}/{statistic}"
                self._add(job, f"{job}.h5", ["suite", *parts], batches)

    def _add_measurement(self, name: str, done: Path) -> None:
        jobs = self._jobs
        view, statistic, cosmology, seeds = done.parts[-5:-1]
        which = SimpleNamespace(sample=view, statistic=statistic, cosmology=cosmology, seeds=seeds)
        parts, tracers = [f"measurements/{view}/{name}"], [jobs.tracers(which)]
        for piece in jobs.volumes(which) if name in jobs.volume_statistics else ():
            job = piece.removeprefix(f"{jobs.folder}/")
            self._add(job, job, parts, tracers)

        change = None
        if done.exists():
            files = [done.with_name(f"{seed}.h5") for seed in parse_ranges(seeds)]
            change = [file.name for file in files if not file.exists()]
            if change:
                self._reasons[f"{done.parent}: {change[0]} is missing"] = None
            elif name in jobs.config.functions:
                # The last simulation lists every module that the job imported.
                change = self._edited_modules(jobs.config.functions[name].function, files[-1])
        job = f"measurements/{view}/{statistic}/{cosmology}/{seeds}"
        self._add(job, f"{job}/{DONE}", parts, tracers, change, draws=jobs.draws(which))

    def _edited_modules(self, function: str, measurement: Path) -> list[Any]:
        """The present digest of each module of the user's that has changed since a measurement."""
        edited = []
        with suppress(InputError, KeyError):
            edited = changed_modules(read_provenance(measurement).get("modules", {}))
        if edited:
            self._reasons[f"{function}: {edited[0]} changed"] = None
        return list(map(present_digest, edited))

    def _add_own_summaries(self) -> None:
        jobs = self._jobs
        for job, batch in jobs.file_batches.items():
            change = self._edited_modules(batch.function, Path(jobs.folder, f"{job}.h5"))
            self._add(job, f"{job}.h5", [job], (), change)
        for name in jobs.config.summaries:
            job = f"summaries/{name}"
            self._add(job, f"{job}.h5", [job], jobs.measured_files(SimpleNamespace(name=name)))

    def _add_forecasts(self) -> None:
        jobs = self._jobs
        for name in jobs.config.summary_names:
            job, summaries = f"derivatives/{name}", f"{jobs.folder}/summaries/{name}.h5"
            self._add(job, f"{job}.h5", ["derivatives"], [summaries])
        forecasts = [f"forecasts/{name}" for name in jobs.config.analyses]
        for job, name in zip(forecasts, jobs.config.analyses, strict=True):
            inputs = jobs.summaries(SimpleNamespace(forecast=name))
            for step in ("diagnostics", "selection", "estimate"):
                output = f"paper/{name}/{step}.json"
                self._add(f"paper/{name}/{step}", output, [job], inputs)
                inputs.append(f"{jobs.folder}/{output}")
            self._add(job, f"{job}/forecast.json", [job], inputs)
        self._add("report", "report.html", ["report"], jobs.forecasts)
        page, parts = "robustness/robustness.html", ["robustness", *forecasts]
        self._add("robustness", page, parts, jobs.robustness_summaries)


@cache
def submitted_recipes(results: str) -> dict[str, str]:
    """For a cluster job, the recipes that its run began with, whatever has been edited since."""
    return dict(json.loads(_recipes_of_the_run(results).read_text(encoding="utf-8")))


def _recipes_of_the_run(results: str) -> Path:
    return Path(_scratch(results), "runs", f"{os.environ[RUN]}.json")


def _scratch(results: str) -> str:
    """Not among the results, which a dry run leaves as they are."""
    return f".snakemake/recipes/{digest_of(results)[:8]}"


def _write(path: Path, text: str) -> None:
    """A job of another run may be reading the file."""
    scratch = path.with_suffix(f".{os.getpid()}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.write_text(text, encoding="utf-8")
        scratch.replace(path)


def _identity(file: str | Path) -> tuple[int, int]:
    stat = Path(file).stat()
    return stat.st_dev, stat.st_ino
