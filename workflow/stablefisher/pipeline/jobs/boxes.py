"""Which boxes must be made. Each box's own record decides, and neither dates nor Snakemake's do."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

from stablefisher.errors import InputError
from stablefisher.pipeline.config.sources import CommandSource, SimulatorSource
from stablefisher.pipeline.jobs.command_boxes import BoxKey, CommandBoxes, in_words
from stablefisher.pipeline.jobs.command_line import CommandLine
from stablefisher.pipeline.jobs.jobs import WorkflowJobs
from stablefisher.pipeline.stages.recipes import Recipe
from stablefisher.simulations.builtin.accuracy import SimulatorSettings
from stablefisher.statistics.measurement import read_provenance
from stablefisher.text.ranges import batch_name, parse_batch, parse_ranges


class DueBoxes:
    """The boxes that a call must make."""

    def __init__(self, jobs: WorkflowJobs, call: CommandLine) -> None:
        self.keys: set[BoxKey] = set()
        self.finished: set[BoxKey] = set()  # those among them that were made before
        self.batches: set[str] = set()  # <cosmology>/<seeds>, with any further redshift
        self.reasons: list[str] = []
        self.commands: CommandBoxes | None = None
        source = jobs.source if jobs.config.catalogs else None
        if isinstance(source, CommandSource):
            self.commands = CommandBoxes(jobs, source, call)
            self.keys.update(self.commands.due)
            self.finished.update(self.commands.faults)
            self.reasons += in_words(self.commands.faults)
            self._find_command_batches(jobs)
        elif isinstance(source, SimulatorSource):
            self._find_simulator_batches(jobs, call.force_all or call.forces("simulate"))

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
            (marker,) = jobs.source.inputs(jobs.suite, jobs.folder, cosmology, seeds, 0)
            due = any((cosmology, seed) in self.keys for seed in parse_ranges(seeds))
            if due or not Path(marker).exists():
                self.batches.add(f"{cosmology}/{seeds}")

    def _find_simulator_batches(self, jobs: WorkflowJobs, forced: bool) -> None:
        for (cosmology, seeds), redshift in product(jobs.batches.every, jobs.config.redshifts):
            name = f"{cosmology}/{batch_name(seeds, jobs.config.other_redshift(redshift))}"
            folder = Path(jobs.folder, "catalogs", name)
            if folder.exists() and not forced:
                recipe = jobs.recipe_file(f"catalogs/{cosmology}").recipe
                fault = _batch_fault(folder, recipe)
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
        "values": catalogs["values"],
    }
