"""The size of a change in the slopes, along the directions that set the errors."""

from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.fisher.matrices import along, divide
from stablefisher.fisher.slopes.means import Means


class Probe(NamedTuple):
    """m directions in parameter space, as one fit sees them."""

    directions: Floats  # (m, q) their components along the fit's parameters
    slopes: Floats  # (m, d) the whitened slope along each
    residuals: Floats  # (G, m, d) of those slopes
    absorbed: Floats  # (m, k, d) a bias along these vectors is fitted away by other parameters

    @property
    def lengths(self) -> Floats:
        return np.linalg.norm(self.slopes, axis=1)

    def aligned(self, change: Means) -> tuple[Floats, Floats]:
        """(m,) the part of a change in the slopes that lies along each slope, and its noise."""
        units = divide(self.slopes, self.lengths[:, None])
        pulls = ((change.residuals @ units.T) * self.directions.T).sum(axis=1)
        # Noise that the change shares with the slope would pass for a change along it.
        shared = np.einsum("gqd,gmd->mq", change.residuals, self.residuals, optimize=True)
        noise = np.sqrt((self.residuals**2).sum(axis=(0, 2)))
        shared = divide((shared * self.directions).sum(axis=1), np.maximum(self.lengths, noise))
        aligned = ((self.directions @ change.mean) * units).sum(axis=1) - shared
        return aligned, np.linalg.norm(pulls, axis=0)

    def square(self, change: Means) -> Floats:
        """(m,) the squared length of what other parameters leave of it, less its noise."""
        squares = []
        for vectors in (change.mean[None], change.residuals):
            fitted = np.einsum(
                "gqd,mkd,mq->gmk", vectors, self.absorbed, self.directions, optimize=True
            )
            left = along(vectors @ vectors.mT, self.directions) - (fitted**2).sum(axis=2)
            squares.append(left.sum(axis=0))
        return np.maximum(squares[0] - squares[1], 0)
