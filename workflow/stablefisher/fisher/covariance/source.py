"""What a covariance is made from, besides or in place of the suite's own fiducial rows."""

from dataclasses import dataclass, replace
from typing import Self

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.suite.subboxes import SubBoxes


@dataclass(frozen=True, kw_only=True)
class CovarianceSource:
    """For a vector of D points."""

    rows: Floats | None = None  # (N, D) of another suite, with this suite's mean
    boxes: Ints | None = None  # (N,) the box of each of those
    stands_for: int | None = None  # the realizations of a given matrix, which the rows stand for
    subboxes: SubBoxes | None = None  # of the boxes that give the covariance
    density_slope: Floats | None = None  # (D,) by the mean density, from separate universes
    unscalable: Bools | None = None  # (D,) the points whose variance doesn't scale with the volume
    volume: float | None = None  # of one realization, in (Mpc/h)³
    own_volume: float = 1.0  # that of one of the suite's own realizations, over that one
    paper_skips_first: bool = False  # whether the paper's estimate leaves out the first box

    def of_points(self, kept: Bools) -> Self:
        return replace(
            self,
            rows=None if self.rows is None else self.rows[:, kept],
            subboxes=self.subboxes and self.subboxes.of_points(kept),
            density_slope=None if self.density_slope is None else self.density_slope[kept],
            unscalable=None if self.unscalable is None else self.unscalable[kept],
        )
