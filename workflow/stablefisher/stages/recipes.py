"""Recipes: the part of the config that one kind of job depends on.

Each is stored under a digest of its content and is an input of those jobs. So a changed setting
reruns exactly what depends on it, with or without Snakemake's own records, and no job reads the
config itself.
"""

import hashlib
import json
from pathlib import Path
from typing import Self

from stablefisher.analysis.settings import AnalysisSettings
from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.settings import ReadSettings, TracerSettings
from stablefisher.settings import Settings
from stablefisher.simulate.settings import SimulatorSettings
from stablefisher.statistics.settings import StatisticSettings
from stablefisher.storage import read_json, stamp
from stablefisher.voronoi.settings import Engine


class Recipe(Settings):
    def digest(self) -> str:
        content = json.dumps(self.model_dump(mode="json"), sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:8]

    def text(self) -> str:
        return json.dumps(stamp("recipe") | {"recipe": self.model_dump(mode="json")}, indent=1)

    @classmethod
    def read(cls, path: str | Path) -> Self:
        return cls.model_validate(read_json(path, "recipe")["recipe"])


class CatalogRecipe(Recipe):
    """How the catalogues of one cosmology are made and read."""

    cosmology: str
    expected: Expected
    reader: ReadSettings
    simulator: SimulatorSettings | None
    values: dict[str, float] | None  # for the simulator


class FilesRecipe(Recipe):
    """Which files a batch is read from."""

    stamps: str  # a digest of their paths, sizes and dates


class SampleRecipe(Recipe):
    """One tracer sample. Its digest is in the name of its folder instead of a file's."""

    name: str
    settings: TracerSettings

    @property
    def folder(self) -> str:
        return f"{self.name}@{self.digest()}"


class MeasurementRecipe(Recipe):
    """One statistic of one sample."""

    sample: SampleRecipe
    name: str
    statistic: StatisticSettings
    subboxes: int
    seed: int
    engine: Engine | None = None  # of the VVF
    code: str | None = None  # a digest of the user's function


class ParameterRecipe(Settings):
    name: str
    fiducial: float | None
    step: float | None
    label: str | None
    seeds: tuple[int, ...] = ()  # in the order of the realizations
    cosmologies: tuple[tuple[float, str], ...] = ()  # by offset in Δ


class SuiteRecipe(Recipe):
    """Which simulation is which realization."""

    box_size: float
    fiducial_seeds: str
    parameters: tuple[ParameterRecipe, ...]


class ExternalRecipe(Recipe):
    """Summaries measured elsewhere, and what the config adds to them."""

    stamp: str
    volume: float | None
    parameters: tuple[ParameterRecipe, ...]


class ForecastRecipe(Recipe):
    name: str
    settings: AnalysisSettings


class ReportRecipe(Recipe):
    title: str
    about: tuple[tuple[str, str], ...]
    forecasts: tuple[str, ...]
