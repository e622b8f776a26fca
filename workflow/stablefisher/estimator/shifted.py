"""The covariance of overlapping sub-boxes, cut from periodic boxes at several origins.

Each is a true realization, so together they measure the same matrix as the aligned ones, and
measure it better. The symbols are those of "Shifted sub-boxes" in docs/estimator.md.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.estimator.compression import Whitening
from stablefisher.estimator.covariance import (
    Covariance,
    CovarianceNoise,
    squared_lengths,
    unseen_tail,
)
from stablefisher.estimator.matrices import divide
from stablefisher.estimator.tuning import FEWEST_BOXES, HIGHEST_LEVERAGE


@dataclass(frozen=True)
class Overlap:
    """How the sub-boxes of one box overlap, with n of them and s shifts along a side."""

    subboxes: int
    shifts: int

    @cached_property
    def _shares(self) -> Floats:
        """(ns, ns) ρ along one side: the share of its length that one sub-box has in another."""
        count = self.subboxes * self.shifts
        apart = abs(np.subtract.outer(np.arange(count), np.arange(count)))
        either_way = np.array([apart, count - apart])  # round the periodic box
        return np.maximum(1 - either_way / self.shifts, 0).sum(axis=0)

    def summed(self, power: int) -> float:
        """Σρ to that power, between one sub-box and all of its box."""
        return float((self._shares[0] ** power).sum() ** 3)

    def realizations(self, rows: int) -> float:
        """N = ν + 1, with Satterthwaite's ν for so many rows less their mean.

        >>> [round(Overlap(3, s).realizations(27 * s**3)) for s in (1, 2, 3)]
        [27, 66, 81]
        """
        mean = self.summed(1)  # the variance that taking off the mean removes, in rows
        return 1 + (rows - mean) ** 2 / (rows * self.summed(2) - mean**2)

    @property
    def share_within_cell(self) -> float:
        """The share of Σρ² that lies among sub-boxes whose origins are in one aligned sub-box."""
        own = self._shares[: self.shifts] ** 2
        return float((own[:, : self.shifts].sum() / own.sum()) ** 3)


@dataclass(frozen=True, kw_only=True)
class ShiftedCovariance(Covariance):
    """The rows are in order of their box, then of the cell that holds their origin."""

    overlap: Overlap
    cells: Ints  # (M,) that cell, numbered through all boxes
    tilings: Ints  # (M,) the shift of each row, of which 0 is none

    def model(self, sample: Floats, points: Ints) -> Floats:
        """Taking off the mean costs as much scatter as s³ of these rows have, and not one."""
        count = len(self.rows)
        return sample * (count - 1) / (count - self.overlap.summed(1))

    @property
    def realizations(self) -> float:
        return self.overlap.realizations(len(self.rows))

    @property
    def aligned(self) -> Bools:
        return np.equal(self.tilings, 0)

    @property
    def rows_for_skewness(self) -> float:
        return len(self.rows) / self.overlap.summed(3)

    def noise(self, whitening: Whitening, slopes: Floats, tails: bool) -> CovarianceNoise:
        return ShiftedNoise(self, whitening, slopes, tails)

    @cached_property
    def units(self) -> Ints:
        if self.box_count >= FEWEST_BOXES:
            return self.boxes
        return np.unique(self.cells, return_inverse=True)[1]

    def of_rows(self, rows: Ints) -> Self:
        return replace(super().of_rows(rows), cells=self.cells[rows], tilings=self.tilings[rows])


class ShiftedNoise(CovarianceNoise):
    """Shifts average the Gaussian part of the noise, but not the part from rare objects."""

    _covariance: ShiftedCovariance

    @property
    def _rows_in_a_split(self) -> float:
        """Neighbouring cells share part of their noise, which cancels between the two halves."""
        if self._covariance.box_count >= FEWEST_BOXES:
            return self._n
        return self._n / self._covariance.overlap.share_within_cell

    def _leverage(self, whitening: Whitening) -> Floats:
        """ℓ = (1 + x·x)/N."""
        squares = squared_lengths(self._covariance, whitening, np.arange(len(self.scores)))
        return np.minimum((1 + squares) / self._n, HIGHEST_LEVERAGE)

    def _spread(self, scores: Floats, rises: Floats) -> Floats:
        """(m,) κ = 1 + ((K − 3)/2 + Γ)·N/(Bn³), for the kurtosis K of the scores."""
        overlap = self._covariance.overlap
        squares = divide(rises, rises.mean(axis=0), 1.0)
        kurtosis = (squares**2).mean(axis=0)
        # Heavy tails are mostly missing from a sample, so add one standard error to their mark.
        independent = len(scores) / overlap.summed(4)
        standard_error = (squares**2 - 2 * kurtosis * squares).std(axis=0) / np.sqrt(independent)
        excess = np.maximum(kurtosis + standard_error - 3, 0)
        skewed = unseen_tail(scores, self._covariance.rows_for_skewness)
        aligned = len(scores) / overlap.summed(1)
        return 1 + (excess / 2 + skewed) * self._n / aligned
