"""The compressions that the default selection chooses among."""

from typing import ClassVar

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csc_array

from stablefisher.fisher.compression.vector import Part, share_among_curves
from stablefisher.fisher.inputs import Inputs

_MOST_MODES = 128  # beyond this, averages do as well at far less cost


class AllPoints:
    """Every usable point, as it is. It applies where `size` leaves room for all."""

    kind: ClassVar[str] = "all"
    phrase: ClassVar[str] = "all {points} points"

    def make(self, inputs: Inputs, statistic: str, size: int) -> Part | None:
        points = np.concatenate(inputs.curves[statistic])
        return Part(self.kind, statistic, points) if size >= len(points) else None


class Averages:
    """Wider bins: each curve in equal stretches, with every point in units of its own scatter."""

    kind: ClassVar[str] = "averages"
    phrase: ClassVar[str] = "{size} averages of neighbours among {points} points"

    def make(self, inputs: Inputs, statistic: str, size: int) -> Part | None:
        curves = inputs.curves[statistic]
        shares = share_among_curves(curves, size)
        if not shares:
            return None
        bins = [np.arange(len(c)) * n // len(c) for c, n in zip(curves, shares, strict=True)]
        firsts = np.cumsum([0, *shares[:-1]])
        which = np.concatenate([own + first for own, first in zip(bins, firsts, strict=True)])
        points = np.concatenate(curves)
        weights = 1 / inputs.covariance.scatter[points]
        weights /= np.bincount(which, weights)[which]
        matrix = csc_array((weights, (np.arange(len(points)), which)))
        return Part(self.kind, statistic, points, matrix)


class Modes:
    """The first cosines along each curve. Every point counts in units of its own scatter."""

    kind: ClassVar[str] = "modes"
    phrase: ClassVar[str] = "the {size} smoothest modes of {points} points"

    def make(self, inputs: Inputs, statistic: str, size: int) -> Part | None:
        curves = inputs.curves[statistic]
        shares = share_among_curves(curves, size)
        if size > _MOST_MODES or not shares:
            return None
        cosines = [
            np.cos(np.pi * np.outer((np.arange(len(curve)) + 0.5) / len(curve), range(count)))
            for curve, count in zip(curves, shares, strict=True)
        ]
        points = np.concatenate(curves)
        weights = block_diag(*cosines) / inputs.covariance.scatter[points, None]
        return Part(self.kind, statistic, points, weights)
