"""Averages of neighbouring points, which is to say wider bins."""

from typing import ClassVar

import numpy as np
from scipy.sparse import csc_array

from stablefisher.arrays import Ints
from stablefisher.fisher.compression.vector import Part, share_among_curves
from stablefisher.fisher.inputs import Inputs


class Averages:
    """Each curve is cut into equal stretches. Every point counts in units of its own scatter."""

    kind: ClassVar[str] = "averages"

    def make(self, inputs: Inputs, statistic: str, size: int) -> Part | None:
        curves = inputs.curves[statistic]
        if not (shares := share_among_curves(curves, size)):
            return None
        bins = [np.arange(len(c)) * n // len(c) for c, n in zip(curves, shares, strict=True)]
        return averages(inputs, statistic, curves, bins)


def averages(inputs: Inputs, statistic: str, curves: list[Ints], bins: list[Ints]) -> Part:
    """The averages in which the points of each curve fall, numbered from 0 in each curve."""
    firsts = np.cumsum([0, *(own[-1] + 1 for own in bins)])
    points = np.concatenate(curves)
    which = np.concatenate([own + first for own, first in zip(bins, firsts, strict=False)])
    weights = 1 / inputs.scatter[points]
    weights /= np.bincount(which, weights)[which]
    matrix = csc_array((weights, (np.arange(len(points)), which)))
    return Part(Averages.kind, statistic, points, matrix)
