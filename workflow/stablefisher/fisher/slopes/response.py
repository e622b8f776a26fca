"""How one statistic responds to the parameters of one variation."""

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.fisher.slopes.design import Design
from stablefisher.fisher.slopes.means import Means


class Response:
    """The levels of the points `columns` at each cosmology, and each run's scatter round them.

    With `logarithm_at`, the fiducial mean, levels are that mean times the logarithm of the mean
    at each cosmology. The slope at the fiducial is the same, but an exponential is straight.
    """

    def __init__(self, design: Design, columns: slice, logarithm_at: Floats | None = None) -> None:
        self.design, self.columns, self.logarithmic = design, columns, logarithm_at is not None
        runs = np.concatenate([c.values[:, columns] for c in design.variation.cosmologies])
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
        self.residuals = runs
        self.doubtful: Floats | None = None  # (J, D) a change of the levels that may be wrong

    def sums(self, weights: Floats) -> Means:
        """The sums of the levels with each column of `weights` (J, m), and their noise."""
        pulls, shares = zip(
            *map(self.design.pulls, self.design.run_weights(weights).T), strict=True
        )
        return Means(
            weights.T @ self.levels,
            np.stack([pull @ self.residuals for pull in pulls], axis=1),
            np.column_stack(shares),
        )
