"""The kinds of covariance, and the one that a forecast takes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.covariance.noise import WhitenedVector
from stablefisher.fisher.covariance.sample import Covariance, Region
from stablefisher.fisher.covariance.shifted import ShiftedCovariance
from stablefisher.fisher.covariance.super_sample import super_sample
from stablefisher.fisher.covariance.wishart import WishartNoise
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.runs import Runs
from stablefisher.fisher.volumes import separate_volumes


class DiagonalCovariance(Covariance):
    """The variances alone. It is right only for independent points."""

    kind: ClassVar[str] = "diagonal"
    compressible: ClassVar[bool] = False

    def model(self, sample: Floats, points: Ints) -> Floats:
        return np.diag(np.diag(sample))

    def coupled(self, size: int) -> int:
        return 1


@dataclass(frozen=True, kw_only=True)
class GivenCovariance(Covariance):
    """A user's matrix. Its rows only stand for the realizations behind it, and are Gaussian."""

    realizations_per_row: float

    @property
    def realizations(self) -> float:
        return round(self.realizations_per_row * len(self.rows))

    @cached_property
    def unseen_variance(self) -> Floats:
        return np.zeros(self.rows.shape[1])

    def noise(self, vector: WhitenedVector) -> WishartNoise:
        return WishartNoise(self.rows, vector, self.realizations, len(self.rows))


# Those that the options `covariance` and `paper_covariance` can name.
COVARIANCES: tuple[type[Covariance], ...] = (Covariance, DiagonalCovariance)


def covariance_of(runs: Runs, blocks: dict[str, Ints], options: ForecastOptions) -> Covariance:
    """That of the corrected forecast, for the statistics that have those points."""
    source, kind = runs.source, _named(options.covariance)
    rows = runs.fiducial if source.rows is None else source.rows
    boxes = runs.fiducial_seeds if source.boxes is None else source.boxes
    regions = _regions(runs, blocks, options)
    if kind is Covariance and source.subboxes and source.subboxes.shifts > 1:
        return ShiftedCovariance.of(source.subboxes, regions)
    if kind is Covariance and source.stands_for:
        share = source.stands_for / len(rows)
        return GivenCovariance(rows, boxes, regions, realizations_per_row=share)
    return kind(rows, boxes, regions)


def papers_covariance(covariance: Covariance, runs: Runs, options: ForecastOptions) -> Covariance:
    """That of the paper's estimate: of aligned sub-boxes, and without a super-sample term."""
    kind = _named(options.paper_covariance or options.covariance)
    kept = covariance.aligned
    if runs.source.paper_skips_first and covariance.box_count > 1:
        kept = kept & (covariance.boxes > 0)  # equation A.1
    surveys = any(region.super_sample for region in covariance.regions)
    if type(covariance) is kind and kept.all() and not surveys:
        return covariance
    regions = tuple(replace(region, super_sample=None) for region in covariance.regions)
    boxes = np.unique(covariance.boxes[kept], return_inverse=True)[1]
    return kind(covariance.rows[kept], boxes, regions)


def _named(name: str) -> type[Covariance]:
    return next(kind for kind in COVARIANCES if kind.kind == name)


def _regions(runs: Runs, blocks: dict[str, Ints], options: ForecastOptions) -> tuple[Region, ...]:
    regions = []
    for volume in separate_volumes(options.independent, blocks, options.volume_ratio):
        points = np.concatenate([blocks[name] for name in volume.statistics])
        ratio = volume.volume_ratio or options.volume_ratio
        scaled = ratio != 1 or volume.survey_volume or options.survey_volume
        survey = bool(scaled) and not options.periodic
        term = super_sample(runs.source, points, ratio, options.fiducial_values) if survey else None
        regions.append(Region(volume.statistics, points, ratio, survey, term))
    return tuple(regions)
