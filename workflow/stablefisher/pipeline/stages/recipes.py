"""Recipes: all that a job depends on, in one file that is its input.

A `JobRecipe` holds some parts of the config, each a `Recipe` with the versions of its algorithms.
So no job reads the config itself, and a changed setting or an upgrade reruns what depends on it.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import Field, ValidationError

from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.files import catalog_stats
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.errors import InputError
from stablefisher.fisher.options import ForecastOptions
from stablefisher.pipeline.stages.algorithms import ALGORITHMS
from stablefisher.report.comparison import FigureSettings
from stablefisher.settings import Settings
from stablefisher.simulations.builtin.accuracy import SimulatorSettings
from stablefisher.simulations.command.model import StepCommand
from stablefisher.statistics.listing import AnyStatistic
from stablefisher.statistics.voronoi.volumes import Engine
from stablefisher.storage import read_json, stamp, write_text
from stablefisher.suite.model import Parameter
from stablefisher.suite.source import SummariesSource

# What a change means, for the fields that hold a digest.
_DIGESTS: dict[tuple[str, ...], str] = {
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
        return list(_changes(self.model_dump(mode="json"), new.model_dump(mode="json")))

    def differences_from(self, stored: dict[str, Any]) -> list[str]:
        """What a change from a stored recipe, which may be an older release's, to this changes."""
        try:
            return self.model_validate(stored).differences(self)
        except ValidationError:
            upgrades = _changes(stored.get("algorithms", {}), self.algorithms, "algorithms")
            return list(upgrades) or ["its settings are those of another release"]

    def runnable(self) -> Self:
        """This recipe, unless it asks for algorithms that this release doesn't have."""
        upgrades = self.differences(self.current())
        if upgrades:
            raise InputError(
                f"stablefisher was changed while the workflow ran ({'; '.join(upgrades)}); "
                "start the workflow again"
            )
        return self


Part = TypeVar("Part", bound=Recipe)


@dataclass(frozen=True)
class JobRecipe:
    """All that one job depends on. The job stores a copy with the results, as its record."""

    results: str  # the results folder
    job: str  # such as `forecasts/<name>`
    parts: dict[str, dict[str, Any]]  # the fields of each `Recipe`, by its name
    rests_on: str = ""  # a digest of the recipes of the jobs that make its inputs
    revision: str = ""  # changes with the catalogues or the user's modules that the job used
    details: dict[str, Any] = field(default_factory=dict)  # on which no result depends

    @cached_property
    def digest(self) -> str:
        return digest_of([self.job, self.parts, self.rests_on, self.revision])

    def of_kind(self, kind: type[Part], prefix: str = "") -> list[Part]:
        """The parts whose names begin with `prefix`."""
        found = (part for name, part in self.parts.items() if name.startswith(prefix))
        return [kind.model_validate(part).runnable() for part in found]

    def part(self, kind: type[Part]) -> Part:
        """The first part."""
        return kind.model_validate(next(iter(self.parts.values()))).runnable()

    def text(self) -> str:
        return json.dumps(stamp("job") | asdict(self), indent=1) + "\n"

    def store(self) -> None:
        write_text(record_path(self.results, self.job), self.text())

    @classmethod
    def read(cls, path: str | Path) -> Self:
        content = read_json(path, "job")
        return cls(**{key: value for key, value in content.items() if key not in stamp("job")})


def record_path(results: str, job: str) -> Path:
    """Where a job stores the recipe that it has begun to follow."""
    return Path(results, "recipes", f"{job}.json")


def digest_of(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def files_stamp(stats: Mapping[str, os.stat_result]) -> str:
    """A digest that changes with the files, even if an older one is copied in with its date."""
    return digest_of([(file, stat.st_size, stat.st_mtime_ns) for file, stat in stats.items()])


def catalogs_stamp(catalogs: Iterable[str]) -> str:
    return files_stamp({f: stat for path in catalogs for f, stat in catalog_stats(path).items()})


def _changes(old: Any, new: Any, *keys: str) -> Iterator[str]:
    if keys in (("algorithms",), ("sample", "algorithms")):
        for step, version in new.items():
            if old.get(step, 1) != version:
                yield f"the {step} algorithm went from version {old.get(step, 1)} to {version}"
    elif isinstance(old, dict) and isinstance(new, dict):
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

    def steps(self) -> tuple[str, ...]:
        return ("simulate",) if self.simulator else ()


class StepRecipe(Recipe, StepCommand):
    """One step of the user's own programs, for one cosmology."""

    def steps(self) -> tuple[str, ...]:
        return ("command", "spectrum") if self.spectrum else ("command",)

    def differences(self, new: Self) -> list[str]:
        """A default that is written into the config leaves the spectrum as it was."""
        from stablefisher.simulations.builtin.cosmology import with_defaults

        was, now = self.spectrum, new.spectrum
        if was and now and with_defaults(was.values) == with_defaults(now.values):
            new = new.model_copy(update={"spectrum": now.model_copy(update={"values": was.values})})
        return Recipe.differences(self, new)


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
        return f"{self.name}@{digest_of(self.model_dump(mode='json'))[:8]}"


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


@dataclass(frozen=True)
class RunGroup:
    """Some boxes of one cosmology, and the view of their tracers that is measured."""

    cosmology: str
    seeds: tuple[int, ...]  # in the order of the realizations
    offsets: dict[str, float]  # from the fiducial, in the parameters' own units
    axis: str = ""  # the parameter among whose variations they are, if any
    twin: str = ""  # the cosmology that they are then compared with
    view: View = field(default_factory=View)


class SuiteRecipe(Recipe):
    """Which simulation is which realization."""

    box_size: float
    fiducial: dict[str, float] = Field(default_factory=dict)
    redshift: float = 0.0  # of the samples that have none of their own
    fiducial_seeds: str
    parameters: tuple[tuple[str, Parameter], ...] = ()  # with the nuisance parameters
    varied: tuple[RunGroup, ...] = ()

    @property
    def displaced(self) -> list[RunGroup]:
        """The boxes that are neither the fiducial's nor among the variations along the axes."""
        return [runs for runs in self.varied if not runs.axis and not runs.view.nuisance]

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

    def steps(self) -> tuple[str, ...]:
        return ("robustness",)
