"""The slopes of a statistic: its response to the runs, and which polynomial to fit to that.

A straight line has the least noise, but a curved response biases it.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.special import stdtr

from stablefisher.arrays import Floats
from stablefisher.estimator.derivative_noise import DerivativeNoise, Means
from stablefisher.estimator.design import Design
from stablefisher.estimator.matrices import inverse_root
from stablefisher.estimator.tuning import BENT, FALSE_ALARM, LOGARITHM_DOUBT

# From (rows, points of one statistic) to (rows, d) with unit covariance.
View = Callable[[Floats], Floats]


class Response:
    """The levels of D points at each cosmology, and each run's scatter round them.

    `tables` has the (runs, D) values at each cosmology. With `logarithm_at`, the fiducial mean,
    levels are that mean times the logarithm of the mean at each cosmology. The slope at the
    fiducial is the same, but an exponential is straight.
    """

    def __init__(
        self, design: Design, tables: list[Floats], logarithm_at: Floats | None = None
    ) -> None:
        self.design, self.tables, self.logarithmic = design, tables, logarithm_at is not None
        runs = np.concatenate(tables)
        # (J, D) at each cosmology
        self.means = design.by_cosmology @ runs / design.by_cosmology.sum(axis=1)[:, None]
        if logarithm_at is not None:
            logarithms = np.log(self.means / logarithm_at)[design.cosmology]
            runs = logarithm_at * (logarithms + runs / self.means[design.cosmology] - 1)
        # Subtracting one run first makes the slope of a point that doesn't respond exactly zero.
        runs -= runs[design.first_run[design.intercept]]
        runs -= (design.averaging @ runs)[design.intercept]
        totals = design.by_cosmology @ runs
        self.levels = design.normal.solve(totals)
        if design.model is not None:
            runs -= (design.model @ (design.model.T @ totals))[design.cosmology]
            runs -= (design.averaging @ runs)[design.intercept]
        self.residuals = runs  # e
        self.doubtful: Floats | None = None  # (J, D) a change of the levels that may be wrong

    def sums(self, weights: Floats) -> Means:
        """s = Σω·y for each column of the levels' `weights` (J, m), with r = Σω·e/√(1 − h)."""
        residuals, shares = [], []
        for omega in self.design.run_weights(weights).T:
            pulls, share = self.design.pulls(omega)
            residuals.append(pulls @ self.residuals)
            shares.append(share)
        return Means(weights.T @ self.levels, np.stack(residuals, axis=1), np.column_stack(shares))


def choose_order(response: Response, view: View) -> int:
    """The fit of lowest order that no higher one contradicts in this view."""
    design, orders = response.design, response.design.usable_orders
    if design.model is None:
        return orders[-1]
    for higher, lower in pairwise(reversed(orders)):
        change = design.ladder[higher] - design.ladder[lower]
        # Independent combinations of the changes in the slopes.
        mixing = inverse_root(design.variance(change))
        for mix in mixing:
            weights = np.column_stack([change @ mix, design.ladder[lower] @ mix])
            both = response.sums(weights).transformed(view)
            if _differ(both.rows([0]), both.rows([1])) < FALSE_ALARM / len(mixing):
                return higher
    return orders[0]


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


def straightened(response: Response, mean: Floats, view: View) -> Response:
    """The response of the logarithm, if that is much straighter."""
    design = response.design
    if 2 not in design.terms or design.model is None:
        return response
    coefficients = design.coefficients(2)
    farthest = abs(design.x).argmax(axis=0)

    def part(one: Response, order: int) -> DerivativeNoise:
        weights = coefficients[order] @ design.terms[order][farthest].T
        return DerivativeNoise(one.sums(weights).transformed(view))

    def size(noise: DerivativeNoise) -> float:
        return float(np.trace(noise.raw - noise.term))

    bend = part(response, 2)
    if min(map(bend.chance, np.eye(len(farthest)))) > FALSE_ALARM:
        return response
    if size(bend) < BENT**2 * size(part(response, 1)) or (response.means * mean <= 0).any():
        return response
    logarithm = Response(design, response.tables, mean)
    left = np.sqrt(max(size(part(logarithm, 2)), 0) / size(bend))
    logarithm.doubtful = min(LOGARITHM_DOUBT * left, 1) * (logarithm.levels - response.levels)
    return logarithm if left < 0.5 else response
