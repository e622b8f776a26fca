"""Which polynomial to fit: a straight line has the least noise, but a curved response biases it."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from stablefisher.arrays import Floats
from stablefisher.fisher.matrices import divide, inverse_root
from stablefisher.fisher.slopes.design import Design
from stablefisher.fisher.slopes.means import Means
from stablefisher.fisher.slopes.noise import DerivativeNoise
from stablefisher.fisher.slopes.response import Response
from stablefisher.fisher.tuning import FALSE_ALARM
from stablefisher.suite.matching import SAME_OFFSET

# From (rows, points of one statistic) to (rows, d) with unit covariance.
View = Callable[[Floats], Floats]


def ladder(design: Design) -> dict[int, Floats]:
    """By order, the weights (J, q) of each fit whose slopes differ from those of the one below.

    Over a hypercube, an even order mostly takes out scatter, and the odd one before it takes out
    bias. The small change from the one to the other would pass for convergence, so they are one
    step.
    """
    fits: dict[int, Floats] = {}
    last = np.zeros_like(design.x)
    for order in design.terms:
        if design.variation.hypercube and order % 2 and order + 1 in design.terms:
            continue
        weights = design.slope(order)
        if abs((weights - last) * design.reach).max() > 2 * SAME_OFFSET:
            fits[order] = last = weights
    return fits


def choose_order(response: Response, view: View) -> int:
    """The fit of lowest order that no higher one contradicts in this view.

    Where steps are one-sided, a quadratic term biases a line in proportion to the step, and
    can't be ruled out more precisely than it can be fitted. There the quadratic is the lowest.
    Over a hypercube's wide range, the same holds for the cubic.
    """
    fits = ladder(response.design)
    if response.design.variation.hypercube and max(fits) >= 3:
        fits = {order: weights for order, weights in fits.items() if order >= 3}
    if 1 in fits and 2 in fits and response.design.biased_by(fits[1], 2).any():
        del fits[1]
    for higher, lower in pairwise(reversed(fits)):
        change = fits[higher] - fits[lower]
        # Independent combinations of the changes in the slopes.
        mixing = inverse_root(response.design.variance(change)).T
        limit = FALSE_ALARM / mixing.shape[1]
        if response.design.model is None:
            return higher
        for mix in mixing.T[:, :, None]:
            both = response.sums(np.hstack([change @ mix, fits[lower] @ mix])).transformed(view)
            if _differ(both.rows([0]), both.rows([1])) < limit:
                return higher
    return min(fits)


def _differ(change: Means, slope: Means) -> float:
    """The chance of so large a change in a whitened slope: at all, or along the slope itself."""
    if (change.mean**2).sum() <= 1e-12 * (slope.mean**2).sum():
        return 1.0
    chance = DerivativeNoise(change).chance(np.ones(1))
    scatter = np.linalg.norm(change.residuals[:, 0] @ slope.mean[0])
    if scatter:
        aligned = (change.mean * slope.mean).sum() - (change.residuals * slope.residuals).sum()
        chance = min(chance, 2 * stdtr(change.freedom[0], -abs(aligned) / scatter))
    return chance


class Bend(NamedTuple):
    """A term of the response at the longest step, as a share of the linear term there."""

    noise: DerivativeNoise  # of the whitened term
    straight: float  # the length of the whitened linear term

    @property
    def seen(self) -> float:
        """With its noise."""
        return divide(np.sqrt(self.noise.raw), np.array(self.straight)).item()

    def least(self, tail: float) -> float:
        """The share that it exceeds but for the chance `tail`; 0 if it may well be noise."""
        certain = self.noise.chance(np.ones(1)) < min(tail, FALSE_ALARM)
        return self._bound(tail, -1) if certain else 0.0

    def most(self, tail: float) -> float:
        return self._bound(tail, +1)

    def _bound(self, tail: float, side: int) -> float:
        moments = self.noise.moments(np.ones((1, 1)))
        moments = moments._replace(quantile=stdtrit(moments.freedom, 1 - tail))
        square = moments.bound(np.maximum(moments.information, 0), side)
        return divide(np.sqrt(square), np.array(self.straight)).item()
