"""The size of a change in the slopes, along the directions that set the errors."""

from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.fisher.matrices import along, divide
from stablefisher.fisher.slopes.means import Means
from stablefisher.fisher.tuning import NEGLIGIBLE


class ErrorDirections(NamedTuple):
    """m directions in parameter space, as one fit sees them."""

    components: Floats  # (m, q) their components along the fit's parameters
    slopes: Floats  # (m, d) the whitened slope along each
    residuals: Floats  # (G, m, d) of those slopes
    absorbed: Floats  # (m, k, d) a bias along these vectors is fitted away by other parameters

    @property
    def lengths(self) -> Floats:
        return np.linalg.norm(self.slopes, axis=1)

    def aligned(self, change: Means) -> tuple[Floats, Floats]:
        """(m,) the part of a change in the slopes that lies along each slope, and its noise."""
        units = divide(self.slopes, self.lengths[:, None])
        pulls = ((change.residuals @ units.T) * self.components.T).sum(axis=1)
        # Noise that the change shares with the slope would pass for a change along it.
        shared = np.einsum("gqd,gmd->mq", change.residuals, self.residuals, optimize=True)
        noise = np.sqrt((self.residuals**2).sum(axis=(0, 2)))
        shared = divide((shared * self.components).sum(axis=1), np.maximum(self.lengths, noise))
        aligned = ((self.components @ change.mean) * units).sum(axis=1) - shared
        return aligned, np.linalg.norm(pulls, axis=0)

    def square(self, change: Means) -> Floats:
        """(m,) the squared length of what other parameters leave of it, less its noise."""
        squares = []
        for vectors in (change.mean[None], change.residuals):
            fitted = np.einsum(
                "gqd,mkd,mq->gmk", vectors, self.absorbed, self.components, optimize=True
            )
            left = along(vectors @ vectors.mT, self.components) - (fitted**2).sum(axis=2)
            squares.append(left.sum(axis=0))
        return np.maximum(squares[0] - squares[1], 0)


def within(directions: ErrorDirections, numbers: Bools) -> ErrorDirections:
    """The directions as one region sees them, which has those (d,) of the vector's numbers."""
    slopes, absorbed = directions.slopes * numbers, directions.absorbed * numbers
    # Other regions may break this one's degeneracy, so no bias along its own slope is absorbed.
    units = divide(slopes, np.linalg.norm(slopes, axis=1, keepdims=True))[:, None]
    absorbed = absorbed - (absorbed @ units.mT) * units
    if absorbed.size:
        # What other parameters absorb of a bias that all regions share is as in the whole vector.
        whole = np.linalg.norm(directions.absorbed, axis=2, keepdims=True)
        left, sizes, right = np.linalg.svd(divide(absorbed, whole), full_matrices=False)
        absorbed = whole * ((left * (sizes > NEGLIGIBLE)[:, None]) @ right)
    return ErrorDirections(directions.components, slopes, directions.residuals * numbers, absorbed)


def added_up(shifts: Floats, regions: Ints, shares: Floats) -> Floats:
    """The fits' shifts (fits, m, 2), scaled so that their squares add up to that of the total.

    Each fit is to one of the `regions` (fits,), whose slope has the `shares` (fits, m) of the
    length of the whole slope. A response that bends at one redshift bends in much the same way at
    the next, so the regions' allowances add up in full.
    """
    shifts, (_, which) = shifts * shares[:, :, None], np.unique(regions, return_inverse=True)
    each = np.zeros((which.max() + 1, *shifts.shape[1:]))
    np.add.at(each, which, shifts**2)
    return shifts * np.sqrt(divide(np.sqrt(each).sum(axis=0), np.sqrt(each)))[which]
