"""Which boxes must be made. Each box's own record decides, and neither dates nor Snakemake's do."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from stablefisher.errors import InputError, listing
from stablefisher.pipeline.config.sources import CommandSource, SimulatorSource
from stablefisher.pipeline.jobs.jobs import WorkflowJobs
from stablefisher.pipeline.stages.recipes import Recipe
from stablefisher.simulations.builtin.accuracy import SimulatorSettings
from stablefisher.simulations.builtin.cosmology import with_defaults
from stablefisher.simulations.command.folders import BOXES, StepRecord, box_name, read_record
from stablefisher.simulations.command.model import RECORD
from stablefisher.simulations.command.step import is_there
from stablefisher.statistics.measurement import read_provenance
from stablefisher.storage import read_json, stored_kind
from stablefisher.text.ranges import batch_name, format_ranges, parse_batch, parse_ranges

BoxKey = tuple[str, int]  # a cosmology and a seed

DECISION = "outdated_boxes"  # the key of --config that says what to do with them
MOST_BOXES = "STABLEFISHER_MOST_BOXES"  # the variable by which the loop limits one run

_MOST_BOXES_LISTED = 2000  # in a dry run, where each job takes Snakemake 2 ms and 650 bytes


@dataclass(frozen=True)
class BoxOptions:
    """What the user has said about the boxes of one run."""

    decision: str | None = None  # on finished boxes that are out of date: remake or keep
    force_all: bool = False
    forced: tuple[str, ...] = ()  # the names of rules
    most_boxes: int | None = None
    dry_run: bool = False

    def __post_init__(self) -> None:
        if self.decision not in (None, "remake", "keep"):
            raise InputError(f"--config {DECISION}: give remake or keep, not {self.decision!r}")

    def forces(self, rule: str) -> bool:
        """Whether --forcerun names a rule, which as part of a module may have a prefix."""
        return any(name == rule or name.endswith(f"_{rule}") for name in self.forced)


class DueBoxes:
    """The boxes that a run must make."""

    def __init__(self, jobs: WorkflowJobs, options: BoxOptions) -> None:
        self.keys: set[BoxKey] = set()
        self.finished: set[BoxKey] = set()  # those among them that were made before
        self.batches: set[str] = set()  # <cosmology>/<seeds>, with any further redshift
        self.reasons: list[str] = []
        self.commands: CommandBoxes | None = None
        source = jobs.source if jobs.config.catalogs else None
        if isinstance(source, CommandSource):
            self.commands = CommandBoxes(jobs, source, options)
            self.keys.update(self.commands.due)
            self.finished.update(self.commands.faults)
            self.reasons += in_words(self.commands.faults)
            self._find_command_batches(jobs)
        elif isinstance(source, SimulatorSource):
            self._find_simulator_batches(jobs, options.force_all or options.forces("simulate"))

    def check(self, most: int | None) -> None:
        """Refuse to replace the user's finished boxes unasked, or to make more than `most`."""
        if self.commands:
            self.commands.check()
        if most is not None and len(self.keys) > most:
            raise InputError(
                f"{len(self.keys):,} boxes are now to be made, but --max-simulations leaves room "
                f"for {most:,}. Something was changed meanwhile; run the command again"
            )

    def _find_command_batches(self, jobs: WorkflowJobs) -> None:
        for cosmology, seeds in jobs.batches.every:
            (marker,) = jobs.source.inputs(jobs.folder, cosmology, seeds, 0)
            due = any((cosmology, seed) in self.keys for seed in parse_ranges(seeds))
            if due or not Path(marker).exists():
                self.batches.add(f"{cosmology}/{seeds}")

    def _find_simulator_batches(self, jobs: WorkflowJobs, forced: bool) -> None:
        for (cosmology, seeds), redshift in product(jobs.batches.every, jobs.config.redshifts):
            name = f"{cosmology}/{batch_name(seeds, jobs.config.other_redshift(redshift))}"
            folder = Path(jobs.folder, "catalogs", name)
            if folder.exists() and not forced:
                fault = _batch_fault(folder, jobs.parts[f"catalogs/{cosmology}"])
                if not fault:
                    continue
                self.reasons.append(f"catalogs/{name}: {fault}")
            self.batches.add(name)
            self.keys.update((cosmology, seed) for seed in parse_ranges(seeds))


class SimulationRecipe(Recipe):
    """All that a box of the built-in simulator depends on, but for its seed."""

    box_size: float
    particles: int
    redshift: float
    simulator: SimulatorSettings
    values: dict[str, float]

    def steps(self) -> tuple[str, ...]:
        return ("simulate",)


def _batch_fault(folder: Path, catalogs: Recipe) -> str:
    """Why a stored batch of the built-in simulator won't do for its recipe. Empty if it will."""
    seeds, redshift = parse_batch(folder.name)
    files = [folder / f"{seed}.h5" for seed in parse_ranges(seeds)]
    for file in files:
        if not file.is_file():
            return f"{file.name} is missing"
    wanted = _simulation(catalogs.model_dump(mode="json"))
    if redshift is not None:
        wanted["redshift"] = redshift
    try:
        made = _simulation(read_provenance(files[0]))
    except (InputError, KeyError):
        return f"{files[0].name} does not say what made it"
    return "; ".join(SimulationRecipe(**wanted).differences_from(made))


def _simulation(catalogs: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a `SimulationRecipe`, from those of a `CatalogRecipe`."""
    box = {key: catalogs["expected"][key] for key in ("box_size", "particles", "redshift")}
    return box | {
        "algorithms": catalogs.get("algorithms", {}),
        "simulator": catalogs["simulator"],
        "values": with_defaults(catalogs["values"]),
    }


class StepFault(NamedTuple):
    """Why a step's folder won't do."""

    reason: str
    asks: bool = True  # whether the user must agree before it is replaced
    keepable: bool = True  # whether the user may declare the cause harmless


_FORCED = StepFault("--forcerun asks for it", asks=False)


class CommandBoxes:
    """The boxes of the user's own programs, as this run finds them."""

    def __init__(self, jobs: WorkflowJobs, source: CommandSource, options: BoxOptions) -> None:
        self._jobs, self._options = jobs, options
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
        return self._options.dry_run and len(self.due) > _MOST_BOXES_LISTED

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
        """The folders that are there, and that this run would replace."""
        for box in self.faults:
            for step in self._steps[self.due[box] :]:
                yield self.folder(*box, step.name)

    def check(self) -> None:
        """Refuse to replace finished work without the user's word."""
        asking = {box: fault for box, fault in self.faults.items() if fault.asks}
        if not asking or self._options.decision == "remake":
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
        if self._options.decision == "keep" and (last not in records or last in faults):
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
        return any(self._options.forces(f"run_{step.name}") for step in self._steps[: index + 1])

    def _faults(
        self, box: Path, records: Mapping[int, StepRecord | None], kept: bool = False
    ) -> dict[int, StepFault]:
        """By the step's index, the fault of each of a box's folders that has one."""
        faults = {}
        sound: dict[str, str] = {}  # the runs that made the earlier folders without a fault
        for index, record in records.items():
            fault = self._fault(box / self._steps[index].name, index, record, sound)
            if not fault and self._options.force_all and not kept:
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
            recipe = self._jobs.parts[f"steps/{made['step']}/{cosmology}"]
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
            parts = (self._jobs.parts[f"steps/{step.name}/{cosmology}"] for step in self._steps)
            self._recipes[cosmology] = [part.model_dump(mode="json") for part in parts]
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
        files = [
            file
            for step in self._steps[: index + 1]
            for file in Path(self._jobs.folder, "recipes/steps", step.name, folder.parts[-3]).glob(
                "*"
            )
            if stored_kind(file) == "recipe"
        ]
        if len(files) != index + 1:
            return record
        # A run that replaced a recipe and was then cut short left older boxes, and no summaries.
        finished = (folder / RECORD).stat().st_mtime
        if not self._has_summaries and any(file.stat().st_mtime > finished for file in files):
            return record
        made_by = [read_json(file, "recipe")["recipe"] for file in files]
        self._new_records[folder] = record._replace(made_by=made_by)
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
