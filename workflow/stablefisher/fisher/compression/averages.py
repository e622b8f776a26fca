"""Averages of neighbouring points, which is to say wider bins."""

from typing import ClassVar

import numpy as np
from scipy.sparse import csc_array

from stablefisher.fisher.compression.vector import Part, share_among_curves
from stablefisher.fisher.inputs import Inputs


class Averages:
    """Each curve is cut into equal stretches. Every point counts in units of its own scatter."""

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
