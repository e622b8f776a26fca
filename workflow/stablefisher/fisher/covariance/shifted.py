"""The covariance of overlapping sub-boxes, cut from periodic boxes at several origins.

Each is a true realization, so together they measure the same matrix as the aligned ones, and
measure it better. The symbols are those of "Shifted sub-boxes" in docs/estimator.md.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.fisher.covariance.noise import Whiten, WhitenedVector, unseen_tail
from stablefisher.fisher.covariance.sample import Covariance, Region
from stablefisher.fisher.covariance.wishart import WishartNoise
from stablefisher.fisher.matrices import chunks, divide
from stablefisher.fisher.tuning import FEWEST_BOXES, HIGHEST_LEVERAGE
from stablefisher.suite.subboxes import SubBoxes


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

    @classmethod
    def of(cls, subboxes: SubBoxes, regions: tuple[Region, ...]) -> Self:
        shape = subboxes.shape
        order = np.arange(len(subboxes.values)).reshape(shape).swapaxes(1, 2).ravel()
        boxes, tilings, cells = np.unravel_index(order, shape)
        return cls(
            subboxes.values[order],
            boxes,
            regions,
            overlap=Overlap(subboxes.per_side, subboxes.shifts),
            cells=boxes * shape[2] + cells,
            tilings=tilings,
        )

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

    def noise(self, vector: WhitenedVector) -> "ShiftedNoise":
        # Neighbouring cells share part of their noise, which cancels between the halves of a split.
        kept = 1 if self.box_count >= FEWEST_BOXES else self.overlap.share_within_cell
        return ShiftedNoise(self.rows, vector, self.overlap, self.realizations / kept)

    @cached_property
    def units(self) -> Ints:
        if self.box_count >= FEWEST_BOXES:
            return self.boxes
        return np.unique(self.cells, return_inverse=True)[1]

    def of_rows(self, rows: Ints) -> Self:
        return replace(super().of_rows(rows), cells=self.cells[rows], tilings=self.tilings[rows])


class ShiftedNoise(WishartNoise):
    """Shifts average the Gaussian part of the noise, but not the part from rare objects."""

    def __init__(
        self, rows: Floats, vector: WhitenedVector, overlap: Overlap, split_realizations: float
    ) -> None:
        super().__init__(rows, vector, overlap.realizations(len(rows)), split_realizations)
        self._rows, self._overlap = rows, overlap
        self._unfitted = np.ones((len(rows), 1))

    def measure_tails(self, whiten: Whiten) -> None:
        """Find 1 − ℓ for each row, with the leverage ℓ = (1 + x·x)/N."""
        mean = self._rows.mean(axis=0)
        squares = [
            (whiten(self._rows[some] - mean) ** 2).sum(axis=1) for some in chunks(*self._rows.shape)
        ]
        leverage = (1 + np.concatenate(squares)) / self._n
        self._unfitted = 1 - np.minimum(leverage, HIGHEST_LEVERAGE)[:, None]

    def factors(self, directions: Floats, marginalised: Ints | Floats) -> Floats:
        factors = super().factors(directions, marginalised)
        # Rows that lie far out bias the inverse by more than Hartlap's factor takes back.
        rises = self._rises(directions)
        gaussian = (self._n - self._d - 3) / self._n
        bias = gaussian * divide((rises / self._unfitted).sum(axis=0), rises.sum(axis=0))
        factors[:2] /= np.maximum(bias, 1.0)
        return factors

    @property
    def held_out(self) -> Floats:
        return self.scores / self._unfitted

    def _rises(self, directions: Floats) -> Floats:
        """(rows, m) c = (x·s)²/(1 − ℓ)."""
        return (self.scores @ directions.T) ** 2 / self._unfitted

    def _spread(self, directions: Floats) -> Floats:
        """(m,) κ = 1 + (K − 3)·N/(2Bn³), for the kurtosis K of the scores."""
        rises = self._rises(directions)
        rises = divide(rises, rises.mean(axis=0), 1.0)
        kurtosis = (rises**2).mean(axis=0)
        # Heavy tails are mostly missing from a sample, so add one standard error to their mark.
        independent = len(rises) / self._overlap.summed(4)
        standard_error = (rises**2 - 2 * kurtosis * rises).std(axis=0) / np.sqrt(independent)
        aligned = len(rises) / self._overlap.summed(1)
        skewed = unseen_tail(self.scores @ directions.T, len(rises) / self._overlap.summed(3))
        return 1 + (np.maximum(kurtosis + standard_error - 3, 0) / 2 + skewed) * self._n / aligned
