"""Which of the user's own boxes must be made, from the record in each step's folder."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from stablefisher.errors import InputError, listing
from stablefisher.pipeline.config.sources import CommandSource
from stablefisher.pipeline.jobs.command_line import DECISION, CommandLine
from stablefisher.pipeline.jobs.jobs import WorkflowJobs
from stablefisher.pipeline.stages.recipes import stored_recipe
from stablefisher.simulations.command.folders import BOXES, StepRecord, box_name, read_record
from stablefisher.simulations.command.model import RECORD
from stablefisher.simulations.command.step import is_there
from stablefisher.text.ranges import format_ranges, parse_ranges

BoxKey = tuple[str, int]  # a cosmology and a seed

_MOST_BOXES_LISTED = 2000  # in a dry run, where each job takes Snakemake 2 ms and 650 bytes


class StepFault(NamedTuple):
    """Why a step's folder won't do."""

    reason: str
    asks: bool = True  # whether the user must agree before it is replaced
    keepable: bool = True  # whether the user may declare the cause harmless


_FORCED = StepFault("--forcerun asks for it", asks=False)


class CommandBoxes:
    """The boxes of the user's own programs, as this call finds them."""

    def __init__(self, jobs: WorkflowJobs, source: CommandSource, call: CommandLine) -> None:
        self._jobs, self._call = jobs, call
        self._steps = [link.step for link in source.chain]
        self._catalogs = sorted(source.catalog_names)
        self._recipes: dict[str, list[dict[str, Any]]] = {}
        self._new_records: dict[Path, StepRecord] = {}

        self.due: dict[BoxKey, int] = {}  # the index of the first step that must run
        self.faults: dict[BoxKey, StepFault] = {}  # of those among them that were finished
        for cosmology, seeds in jobs.suite.seeds.items():
            stored = _names(self.folder(cosmology))
            for seed in seeds:
                if str(seed) in stored:
                    self._examine(cosmology, seed)
                else:
                    self.due[cosmology, seed] = 0

    def folder(self, *names: object) -> Path:
        """The folder of a cosmology, of a box or of a step."""
        return Path(self._jobs.folder, BOXES, *map(str, names))

    def receipts(self, batch: str) -> list[str]:
        """The outputs of the last step's jobs for the boxes due in `<cosmology>/<seeds>`."""
        cosmology, _, seeds = batch.partition("/")
        boxes = [(cosmology, seed) for seed in parse_ranges(seeds) if (cosmology, seed) in self.due]
        return [self._receipt(box, -1) for box in (boxes[:1] if self.abridged else boxes)]

    @property
    def abridged(self) -> bool:
        """Whether this dry run plans only one box of each batch, to stay quick and short."""
        return self._call.dry_run and len(self.due) > _MOST_BOXES_LISTED

    def job_counts(self) -> dict[str, int]:
        """How many jobs of each step's rule are due."""
        return {
            f"run_{step.name}": sum(first <= index for first in self.due.values())
            for index, step in enumerate(self._steps)
        }

    def receipts_before(self, box: BoxKey, index: int) -> list[str]:
        """The output of the job that a step must wait for, if there is one."""
        first = self.due.get(box, len(self._steps))
        if index < first:
            name = self._steps[index].name
            raise InputError(f"{box[0]} seed {box[1]} does not need its step {name} to run")
        return [self._receipt(box, index - 1)] if index > first else []

    def _receipt(self, box: BoxKey, index: int) -> str:
        return f"{self._jobs.folder}/{BOXES}/{box[0]}/{box[1]}/{self._steps[index].name}.done"

    def folders_due(self) -> Iterator[Path]:
        """The folders that are there, and that this call would replace."""
        for box in self.faults:
            for step in self._steps[self.due[box] :]:
                yield self.folder(*box, step.name)

    def check(self) -> None:
        """Refuse to replace finished work without the user's word."""
        asking = {box: fault for box, fault in self.faults.items() if fault.asks}
        if not asking or self._call.decision == "remake":
            return
        count = "1 finished box" if len(asking) == 1 else f"{len(asking):,} finished boxes"
        choices = [f"--config {DECISION}=remake  replaces each once its successor has finished"]
        if all(fault.keepable for fault in asking.values()):
            choices.append(f"--config {DECISION}=keep    declares that the change alters no box")
        raise InputError(
            f"this run would make {count} again, so nothing was done:\n"
            f"{listing(in_words(asking))}\n"
            "Undo the change, or add your decision to the command:\n  " + "\n  ".join(choices)
        )

    def write_records(self) -> None:
        """Store the user's word on kept boxes, and what made those of release 0.2.0."""
        for folder, record in self._new_records.items():
            record.write(folder)

    def remove_receipts(self) -> None:
        """Snakemake would take one that a killed run left for a step that has been done."""
        for box, first in self.due.items():
            for index in range(first, len(self._steps)):
                Path(self._receipt(box, index)).unlink(missing_ok=True)

    def _examine(self, cosmology: str, seed: int) -> None:
        box = self.folder(cosmology, seed)
        present = _names(box)
        records = {
            index: self._record(box / step.name, index)
            for index, step in enumerate(self._steps)
            if step.name in present
        }
        faults = self._faults(box, records)
        last = len(self._steps) - 1
        if self._call.decision == "keep" and (last not in records or last in faults):
            for index, fault in faults.items():
                if fault.asks and fault.keepable:
                    records[index] = self._kept(box, index, records[index], fault.reason)
            faults = self._faults(box, records, kept=True)

        first = max(records.keys() - faults.keys(), default=-1) + 1
        if first > last:
            return
        self.due[cosmology, seed] = first
        found = [fault for index, fault in faults.items() if index >= first]
        if last not in records:
            found += self._dropped_steps(box, present)
        if faults.get(last) == _FORCED and not self._is_forced(first):
            reason = f"--forcerun needs step {self._steps[first].name} again, as its output is gone"
            found.append(StepFault(reason, keepable=False))
        if found:
            # One that needs a decision counts most, and then one that rules out keeping the box.
            self.faults[cosmology, seed] = min(found, key=lambda f: (not f.asks, f.keepable))

    def _is_forced(self, index: int) -> bool:
        """Whether --forcerun names that step, or an earlier one."""
        return any(self._call.forces(f"run_{step.name}") for step in self._steps[: index + 1])

    def _faults(
        self, box: Path, records: Mapping[int, StepRecord | None], kept: bool = False
    ) -> dict[int, StepFault]:
        """By the step's index, the fault of each of a box's folders that has one."""
        faults = {}
        sound: dict[str, str] = {}  # the runs that made the earlier folders without a fault
        for index, record in records.items():
            fault = self._fault(box / self._steps[index].name, index, record, sound)
            if not fault and self._call.force_all and not kept:
                fault = StepFault("--forceall asks for it")
            if fault:
                faults[index] = fault
            elif record:
                sound |= record.runs
        return faults

    def _fault(
        self, folder: Path, index: int, record: StepRecord | None, sound: Mapping[str, str]
    ) -> StepFault | None:
        step = self._steps[index]
        outputs = self._catalogs if step is self._steps[-1] else [step.output]
        missing = [name for name in outputs if not is_there(folder / name)]
        if record is None or not record.made_by:
            return StepFault(f"step {step.name} has no record of what made it", True, not missing)
        if record.box != box_name(folder):
            return StepFault(f"step {step.name} is a copy of another box's", True, not missing)
        edit = self._edit(folder.parts[-3], index, record.made_by)
        if edit:
            return edit._replace(keepable=edit.keepable and not missing)
        if missing:
            others_remain = len(missing) < len(outputs)
            return StepFault(f"{missing[0]} is missing", asks=others_remain, keepable=False)
        for name, run in sound.items():
            if record.runs.get(name, run) != run:
                return StepFault(f"step {name} has run again since step {step.name} did")
        return _FORCED if self._is_forced(index) else None

    def _edit(self, cosmology: str, index: int, made_by: list[dict[str, Any]]) -> StepFault | None:
        """How the config's steps up to that one differ from those that made a folder."""
        wanted = self._wanted(cosmology)[: index + 1]
        if made_by == wanted:
            return None
        old, new = _numbers(made_by), _numbers(wanted)
        for name in sorted(old.keys() & new.keys()):
            if old[name] != new[name]:
                return StepFault(f"{name} went from {old[name]:g} to {new[name]:g}", keepable=False)
        if [made["step"] for made in made_by] != [recipe["step"] for recipe in wanted]:
            return StepFault(f"the steps before {self._steps[index].name} are not the same ones")
        changes = []
        for made in made_by:
            recipe = self._jobs.recipe_file(f"steps/{made['step']}/{cosmology}").recipe
            differences = recipe.differences_from(made)
            if differences:
                changes.append(f"in step {made['step']}, {', '.join(differences)}")
        return StepFault("; ".join(changes)) if changes else None

    def _dropped_steps(self, box: Path, present: set[str]) -> Iterator[StepFault]:
        for name in sorted(present - {step.name for step in self._steps}):
            record = read_record(box / name)
            if record and record.box == box_name(box / name):
                yield StepFault(f"the config no longer has their step {name}", keepable=False)

    def _wanted(self, cosmology: str) -> list[dict[str, Any]]:
        """The config's recipe of each step, as a record holds it."""
        if cosmology not in self._recipes:
            files = (self._jobs.recipe_file(f"steps/{s.name}/{cosmology}") for s in self._steps)
            self._recipes[cosmology] = [file.recipe.model_dump(mode="json") for file in files]
        return self._recipes[cosmology]

    def _kept(self, box: Path, index: int, record: StepRecord | None, reason: str) -> StepRecord:
        """The record of a folder whose fault the user has declared harmless."""
        folder = box / self._steps[index].name
        self._new_records[folder] = StepRecord(
            box=box_name(folder),
            files=record.files if record else {},
            made_by=self._wanted(box.parent.name)[: index + 1],
            runs={},
            declared_harmless=[*(record.declared_harmless if record else ()), reason],
        )
        return self._new_records[folder]

    def _record(self, folder: Path, index: int) -> StepRecord | None:
        """A folder's record. For one of format 1, the stored recipes say what made it."""
        record = read_record(folder)
        if record is None or record.made_by:
            return record
        names = (f"steps/{step.name}/{folder.parts[-3]}" for step in self._steps[: index + 1])
        files = [file for name in names for file in self._jobs.recipe_file(name).stored]
        if len(files) != index + 1:
            return record
        # A run that replaced a recipe and was then cut short left older boxes, and no summaries.
        finished = (folder / RECORD).stat().st_mtime
        if not self._has_summaries and any(file.stat().st_mtime > finished for file in files):
            return record
        self._new_records[folder] = record._replace(made_by=list(map(stored_recipe, files)))
        return self._new_records[folder]

    @cached_property
    def _has_summaries(self) -> bool:
        return any(Path(self._jobs.folder).glob("summaries/*/*.h5"))


def in_words(faults: Mapping[BoxKey, StepFault]) -> list[str]:
    """One line for each reason, with the boxes that it concerns."""
    boxes: dict[str, list[BoxKey]] = defaultdict(list)
    for box, fault in faults.items():
        boxes[fault.reason].append(box)
    lines = []
    for reason, own in boxes.items():
        cosmologies = {cosmology for cosmology, _ in own}
        which = f"{len(own):,} boxes of {len(cosmologies)} cosmologies"
        if len(cosmologies) == 1:
            which = f"{cosmologies.pop()} seed {format_ranges(seed for _, seed in own)}"
        lines.append(f"{which}: {reason}")
    return lines


def _numbers(recipes: list[dict[str, Any]]) -> dict[str, float]:
    """The parameters and the size of the box, as far as some steps were told them."""
    values: dict[str, Any] = {}
    for recipe in recipes:
        values |= recipe["values"] | recipe["values"].get("parameters", {})
        if recipe["spectrum"]:
            values |= recipe["spectrum"]["values"]
    return {name: value for name, value in values.items() if isinstance(value, int | float)}


def _names(folder: Path) -> set[str]:
    with suppress(FileNotFoundError, NotADirectoryError):
        return set(os.listdir(folder))  # noqa: PTH208
    return set()
