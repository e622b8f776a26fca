"""The covariance that a forecast is made with. Every other kind is a subclass of this one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.fisher.covariance.noise import CovarianceNoise, WhitenedVector, unseen_tail
from stablefisher.fisher.covariance.super_sample import SuperSample
from stablefisher.fisher.covariance.wishart import WishartNoise
from stablefisher.fisher.matrices import sample_covariance
from stablefisher.fisher.tuning import FEWEST_BOXES

# Hartlap's factor is positive only with this many more realizations than numbers.
SPARE_REALIZATIONS = 3


@dataclass(frozen=True)
class Region:
    """One volume of a survey, such as a redshift bin. It has no covariance with any other."""

    statistics: tuple[str, ...]
    points: Ints
    volume_ratio: float  # its volume over that of one realization
    survey: bool  # whether it is a survey's, and not just one realization
    super_sample: SuperSample | None


@dataclass(frozen=True)
class Covariance:
    """The sample covariance of N realizations of D points, for one realization's volume."""

    kind: ClassVar[str] = "full"
    # Whether sums of points may stand in for the points, which needs their correlations.
    compressible: ClassVar[bool] = True

    rows: Floats  # (N, D)
    boxes: Ints  # (N,) the box of each row, numbered from 0
    regions: tuple[Region, ...]  # one, unless the statistics are of separate volumes

    # What a kind of covariance may override

    def model(self, sample: Floats, points: Ints) -> Floats:
        """(n, n) the covariance to use for those n points, given their sample covariance."""
        return sample

    def coupled(self, size: int) -> int:
        """The d of Hartlap's factor, for a vector of `size` numbers."""
        return size

    @property
    def realizations(self) -> float:
        """How many independent realizations would measure it as well."""
        return len(self.rows)

    @property
    def rows_for_skewness(self) -> float:
        """How many independent rows would measure a third moment as well."""
        return len(self.rows)

    @cached_property
    def unseen_variance(self) -> Floats:
        """(D,) Γ·σ²/n, the variance that each point's tail may have beyond the n aligned rows."""
        tail = unseen_tail(self.rows, self.rows_for_skewness)
        return tail * self.scatter**2 / self.aligned.sum()

    def noise(self, vector: WhitenedVector) -> CovarianceNoise | WishartNoise:
        """The noise that it leaves in the information of a vector within one region."""
        coupled = self.coupled(vector.size)
        return CovarianceNoise(self.rows, self.boxes, self.units, vector, coupled)

    @cached_property
    def units(self) -> Ints:
        """(N,) each row's box, or the row itself where boxes are too few to compare."""
        enough = self.box_count >= FEWEST_BOXES
        return self.boxes if enough else np.arange(len(self.rows))

    @property
    def aligned(self) -> Bools:
        """(N,) the rows that overlap no other."""
        return np.ones(len(self.rows), dtype=bool)

    def of_rows(self, rows: Ints) -> Self:
        """The same kind of covariance from only those rows."""
        boxes = np.unique(self.boxes[rows], return_inverse=True)[1]
        # A negative term is safe only beside the rows that it was measured from.
        regions = tuple(
            replace(one, super_sample=None) if _weight(one) < 0 else one for one in self.regions
        )
        return replace(self, rows=self.rows[rows], boxes=boxes, regions=regions)

    # What follows from those

    @cached_property
    def sample(self) -> Floats:
        """(D, D) the covariance of the rows, with none between regions."""
        return self._within_regions(sample_covariance(self.rows), np.arange(self.rows.shape[1]))

    @cached_property
    def matrix(self) -> Floats:
        """(D, D) the covariance as it is used."""
        points = np.arange(len(self.sample))
        lowered = self._with_super_sample(self.sample, points, sign=-1)
        return self._with_super_sample(self.model(lowered, points), points, sign=+1)

    def of_points(self, points: Ints) -> Floats:
        """(n, n) the part of `matrix` for those points."""
        return self.matrix[np.ix_(points, points)]

    def from_rows(self, rows: Ints, points: Ints) -> Floats:
        """(n, n) the same, as only those rows would give it."""
        sample = sample_covariance(self.rows[np.ix_(rows, points)])
        modelled = self.model(self._within_regions(sample, points), points)
        return self._with_super_sample(modelled, points, sign=+1)

    @cached_property
    def mean(self) -> Floats:
        """(D,) the mean of the rows."""
        return self.rows.mean(axis=0)

    @cached_property
    def scatter(self) -> Floats:
        """(D,) each point's standard deviation."""
        return np.sqrt(np.diag(self.sample))

    @property
    def box_count(self) -> int:
        return int(self.boxes.max()) + 1

    @property
    def longest(self) -> int:
        """The most numbers of one region for which it has a usable inverse."""
        return max(1, int(self.realizations) - SPARE_REALIZATIONS)

    def regions_of(self, statistics: Sequence[str]) -> Ints:
        """The index of the region that each of those statistics is measured in."""
        owners = {name: k for k, region in enumerate(self.regions) for name in region.statistics}
        return np.array([owners[name] for name in statistics], dtype=np.int64)

    @cached_property
    def point_regions(self) -> Ints:
        """(D,) the same for each point."""
        owners = np.zeros(self.rows.shape[1], dtype=np.int64)
        for k, region in enumerate(self.regions):
            owners[region.points] = k
        return owners

    def _with_super_sample(self, matrix: Floats, points: Ints, sign: int) -> Floats:
        """With the regions' terms of that sign. A kind's `model` sees only the negative ones."""
        for region in self.regions:
            if region.super_sample and sign * _weight(region) > 0:
                response = region.super_sample.response[points]
                matrix = matrix + _weight(region) * np.outer(response, response)
        return matrix

    def _within_regions(self, matrix: Floats, points: Ints) -> Floats:
        owners = self.point_regions[points]
        matrix[owners[:, None] != owners] = 0.0
        return matrix


def _weight(region: Region) -> float:
    return region.super_sample.weight if region.super_sample else 0.0
