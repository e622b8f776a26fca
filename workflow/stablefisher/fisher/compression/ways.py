"""The compressions that the default selection chooses among."""

from typing import ClassVar

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csc_array

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.compression.vector import Part, share_among_curves
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.neighbours import smooth_modes, wider_bins

_MOST_MODES = 128  # beyond this, averages do as well at far less cost


class AllPoints:
    """Every usable point, as it is. It applies where `size` leaves room for all."""

    kind: ClassVar[str] = "all"
    phrase: ClassVar[str] = "all {points} points"

    def make(self, inputs: Inputs, statistic: str, size: int) -> Part | None:
        points = np.concatenate(inputs.curves[statistic])
        return Part(self.kind, statistic, points) if size >= len(points) else None


class Averages:
    """Wider bins in every coordinate, with each point in units of its own scatter."""

    kind: ClassVar[str] = "averages"
    phrase: ClassVar[str] = "{size} averages of neighbours among {points} points"

    def make(self, inputs: Inputs, statistic: str, size: int) -> Part | None:
        curves = inputs.curves[statistic]
        shares = share_among_curves(curves, size)
        if not shares:
            return None
        bins = [_bins(inputs, curve, n) for curve, n in zip(curves, shares, strict=True)]
        firsts = np.cumsum([0, *(own.max() + 1 for own in bins[:-1])])
        which = np.concatenate([own + first for own, first in zip(bins, firsts, strict=True)])
        points = np.concatenate(curves)
        weights = 1 / inputs.covariance.scatter[points]
        weights /= np.bincount(which, weights)[which]
        matrix = csc_array((weights, (np.arange(len(points)), which)))
        return Part(self.kind, statistic, points, matrix)


class Modes:
    """The smoothest functions on each curve. Every point counts in units of its own scatter."""

    kind: ClassVar[str] = "modes"
    phrase: ClassVar[str] = "the {size} smoothest modes of {points} points"

    def make(self, inputs: Inputs, statistic: str, size: int) -> Part | None:
        curves = inputs.curves[statistic]
        shares = share_among_curves(curves, size)
        if size > _MOST_MODES or not shares:
            return None
        modes = [_modes(inputs, curve, n) for curve, n in zip(curves, shares, strict=True)]
        points = np.concatenate(curves)
        weights = block_diag(*modes) / inputs.covariance.scatter[points, None]
        return Part(self.kind, statistic, points, weights)


def _bins(inputs: Inputs, curve: Ints, count: int) -> Ints:
    """The wider bin of each point of a curve, of `count` at most."""
    scattered = inputs.scattered(curve)
    if scattered is not None:
        return wider_bins(scattered, count)
    return np.arange(len(curve)) * count // len(curve)


def _modes(inputs: Inputs, curve: Ints, count: int) -> Floats:
    """(points, count) cosines along one coordinate, or polynomials in several."""
    scattered = inputs.scattered(curve)
    if scattered is not None:
        return smooth_modes(scattered, count)
    return np.cos(np.pi * np.outer((np.arange(len(curve)) + 0.5) / len(curve), range(count)))
