"""Recipes: the part of the config that one kind of job depends on.

Each is stored under a digest of its content and is an input of those jobs. So a changed setting
reruns exactly what depends on it, with or without Snakemake's own records, and no job reads the
config itself. A recipe also holds the versions of its jobs' algorithms, so the same goes for an
upgrade.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError

from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.files import catalog_stats
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.errors import InputError
from stablefisher.fisher.options import ForecastOptions
from stablefisher.pipeline.stages.algorithms import ALGORITHMS
from stablefisher.report.figure_options import FigureSettings
from stablefisher.settings import Settings
from stablefisher.simulations.builtin.accuracy import SimulatorSettings
from stablefisher.simulations.command.model import StepCommand
from stablefisher.statistics.listing import AnyStatistic
from stablefisher.statistics.voronoi.volumes import Engine
from stablefisher.storage import read_json, stamp
from stablefisher.suite.source import SummariesSource

# What a change means, for the fields that hold a digest.
_DIGESTS: dict[tuple[str, ...], str] = {
    ("stamps",): "the path, size or date of a catalogue changed",
    ("stamp",): "the path, size or date of a file changed",
    ("code",): "the function's code or data changed",
}


class Recipe(Settings):
    """The settings of some jobs, and the versions of the algorithms that those jobs run."""

    algorithms: dict[str, int] = Field(default_factory=dict)  # one that is left out is version 1

    def steps(self) -> tuple[str, ...]:
        """The keys of `ALGORITHMS` that this recipe's jobs run."""
        return ()

    def current(self) -> Self:
        """The same settings, with the algorithms of this release."""
        versions = {step: ALGORITHMS[step] for step in self.steps()}
        return self.model_copy(update={"algorithms": versions})

    def differences(self, new: Self) -> list[str]:
        """What a change from this recipe to `new` changes, in words. Empty if they are alike."""
        old_settings, new_settings = (
            recipe.model_dump(mode="json", exclude={"algorithms"}) for recipe in (self, new)
        )
        return [*self._upgrades(new), *_changes(old_settings, new_settings)]

    def differences_from(self, stored: dict[str, Any]) -> list[str]:
        """What a change from a stored recipe, which may be an older release's, to this changes."""
        try:
            return self.model_validate(stored).differences(self)
        except ValidationError:
            older = Recipe(algorithms=stored.get("algorithms", {}))
            return list(older._upgrades(self)) or ["its settings are those of another release"]

    def _upgrades(self, new: "Recipe") -> Iterator[str]:
        for step in new.steps():
            before, after = (recipe.algorithms.get(step, 1) for recipe in (self, new))
            if before != after:
                yield f"the {step} algorithm went from version {before} to {after}"

    def digest(self) -> str:
        content = json.dumps(self.model_dump(mode="json"), sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:8]

    def text(self) -> str:
        return json.dumps(stamp("recipe") | {"recipe": self.model_dump(mode="json")}, indent=1)

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """The recipe in a file, for a job. A setting newer than the file takes its default."""
        return cls.model_validate(stored_recipe(path)).runnable()

    def runnable(self) -> Self:
        """This recipe, unless it asks for algorithms that this release doesn't have."""
        upgrades = list(self._upgrades(self.current()))
        if upgrades:
            raise InputError(
                f"stablefisher was changed while the workflow ran ({'; '.join(upgrades)}); "
                "start the workflow again"
            )
        return self


def stored_recipe(path: str | Path) -> dict[str, Any]:
    """The fields of the recipe in a file."""
    return dict(read_json(path, "recipe")["recipe"])


def files_stamp(stats: Mapping[str, os.stat_result]) -> str:
    """A digest that changes with the files, even if an older one is copied in with its date."""
    facts = [(file, stat.st_size, stat.st_mtime_ns) for file, stat in stats.items()]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def _changes(old: Any, new: Any, *keys: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changes(old.get(key), new.get(key), *keys, key)
    elif json.dumps(old) != json.dumps(new):  # to a user's function, 1 is not 1.0 or true
        values = f"went from {json.dumps(old)} to {json.dumps(new)}"
        yield _DIGESTS.get(keys) or f"{keys[-1]} {values if len(values) < 60 else 'changed'}"


class CatalogRecipe(Recipe):
    """How the catalogues of one cosmology are made and read."""

    cosmology: str
    expected: Expected
    reader: ReadSettings
    simulator: SimulatorSettings | None = None
    values: dict[str, float] | None = None  # for the simulator
    last_step: str | None = None  # of the user's own programs
    snapshots: dict[str, str] = Field(default_factory=dict)  # that step's files, by redshift

    def steps(self) -> tuple[str, ...]:
        return ("simulate",) if self.simulator else ()


class StepRecipe(Recipe, StepCommand):
    """One step of the user's own programs, for one cosmology."""

    def steps(self) -> tuple[str, ...]:
        return ("command", "spectrum") if self.spectrum else ("command",)


class FetchRecipe(Settings):
    """What `fetch` is to download, and how it is read. It is not stored."""

    downloads: dict[str, str]  # each address, by the path that it is saved to
    reader: ReadSettings
    box_size: float | None


class FilesRecipe(Recipe):
    """Which files a batch was read from. The job that reads them stores this."""

    stamps: str  # a digest of their paths, sizes and dates

    @classmethod
    def of(cls, catalogs: Iterable[str]) -> Self:
        stats = {file: stat for path in catalogs for file, stat in catalog_stats(path).items()}
        return cls(stamps=files_stamp(stats))


class View(Settings):
    """How a tracer sample is changed to take a derivative. By default it is the sample itself."""

    sight: str = ""  # x or y, where derivatives are averaged over lines of sight
    repeat: int = 0  # of the random draws, which they are averaged over too
    nuisance: str = ""
    offset: int = 0  # of that nuisance parameter, in steps

    def name(self, sample: str) -> str:
        parts = [sample]
        if self.nuisance:
            side = "m" if self.offset < 0 else "p"
            parts.append(f"{self.nuisance}_{side}")
        if self.sight:
            parts.append(self.sight)
        if self.repeat:
            parts.append(f"r{self.repeat}")
        return "+".join(parts)

    @property
    def surveyed(self) -> "View":
        """The same tracers as a survey has them: along one line of sight, and drawn once."""
        return View(nuisance=self.nuisance, offset=self.offset)


class SampleRecipe(Recipe):
    """One tracer sample. Its digest is in the name of its folder instead of a file's."""

    name: str
    settings: TracerSettings
    view: View = View()  # which the name spells out

    def steps(self) -> tuple[str, ...]:
        return ("tracers",)

    @property
    def folder(self) -> str:
        return f"{self.name}@{self.digest()}"


class MeasurementRecipe(Recipe):
    """One statistic of one sample."""

    sample: SampleRecipe
    name: str
    statistic: AnyStatistic
    subboxes: int
    shifts: int = 1
    tiled_up_to: int = -1  # the last fiducial seed that is shifted or halved
    seed: int
    engine: Engine | None = None  # of the VVF
    code: str | None = None  # a digest of the user's function

    def steps(self) -> tuple[str, ...]:
        statistic = self.statistic.tag()
        return ("subsamples", "tessellate", statistic) if self.engine else ("subsamples", statistic)

    def differences(self, new: Self) -> list[str]:
        rest = self.model_copy(update={"sample": new.sample})
        return self.sample.differences(new.sample) + Recipe.differences(rest, new)


class ParameterRecipe(Settings):
    name: str
    fiducial: float | None
    step: float | None
    label: str | None
    seeds: tuple[int, ...] = ()  # in the order of the realizations
    cosmologies: tuple[tuple[float, str], ...] = ()  # by offset in Δ


class DisplacedRecipe(Settings):
    """The runs of one cosmology that are not among the variations along the axes."""

    cosmology: str
    offsets: dict[str, float]  # in the parameters' own units, without those that are 0
    seeds: str  # as `format_ranges` writes them


class NuisanceRecipe(Settings):
    name: str
    fiducial: float
    step: float
    label: str | None
    seeds: str  # as `format_ranges` writes them
    summaries: tuple[str, ...]  # those that respond to it


class SuiteRecipe(Recipe):
    """Which simulation is which realization."""

    box_size: float
    fiducial: dict[str, float] = Field(default_factory=dict)
    fiducial_seeds: str
    parameters: tuple[ParameterRecipe, ...]
    displaced: tuple[DisplacedRecipe, ...] = ()
    nuisance: tuple[NuisanceRecipe, ...] = ()
    views: tuple[str, ...] = ()  # those that are averaged or differenced with a sample itself

    def steps(self) -> tuple[str, ...]:
        return ("check", "collect")


class ExternalRecipe(Recipe):
    """Summaries measured elsewhere, and what the config adds to them."""

    stamp: str  # a digest of its files' paths, sizes and dates
    source: SummariesSource

    def steps(self) -> tuple[str, ...]:
        return ("import_summaries",)


class FileBatchRecipe(Recipe):
    """A user's function, and some of the files that it is given."""

    function: str
    options: dict[str, Any]
    depends_on: tuple[str, ...]
    code: str  # a digest of the function
    files: tuple[str, ...]
    stamp: str  # a digest of their paths, sizes and dates

    def steps(self) -> tuple[str, ...]:
        return ("function",)


class DerivativesRecipe(Recipe):
    """The derivatives depend on no setting, so this holds only the version of their algorithm."""

    def steps(self) -> tuple[str, ...]:
        return ("derivatives",)


class ForecastRecipe(Recipe):
    name: str
    settings: ForecastOptions
    all_figures: bool = True

    def steps(self) -> tuple[str, ...]:
        return ("forecast",)


class ReportRecipe(Recipe):
    title: str
    about: tuple[tuple[str, str], ...]
    forecasts: tuple[str, ...]
    figures: dict[str, FigureSettings] = Field(default_factory=dict)

    def steps(self) -> tuple[str, ...]:
        return ("report",)


class RobustnessRecipe(Recipe):
    title: str
    forecasts: tuple[str, ...]

    def steps(self) -> tuple[str, ...]:
        return ("robustness",)
