"""The least-squares fit of polynomials to one variation, as far as it needs no data.

Every realization has an intercept of its own, which takes out its cosmic variance. What remains
is a *level* for each of the J cosmologies. Any estimate is a weighted sum of those levels.
The symbols are those of "Slopes and their residuals" in docs/estimator.md.
"""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.fisher.matrices import divide, indicator, inverse_root
from stablefisher.fisher.runs import Variation
from stablefisher.fisher.tuning import FEWEST_SPARE_RUNS, HIGHEST_LEVERAGE
from stablefisher.suite.matching import SAME_OFFSET

MAX_ORDER = 8


class Design:
    """The R runs of a variation. `groups` (R,) labels the runs that share noise, out of `count`."""

    def __init__(self, variation: Variation, groups: Ints, count: int) -> None:
        cosmologies = variation.cosmologies
        self.variation, self.groups, self.count = variation, groups, count
        self.reach = abs(variation.offsets).max(axis=0)
        self.x = variation.offsets / self.reach  # (J, q)
        self.cosmology = np.repeat(np.arange(len(self.x)), [len(c.values) for c in cosmologies])
        self.realizations = np.concatenate([c.realizations for c in cosmologies])
        _, self.first_run, self.intercept, sizes = np.unique(
            self.realizations * variation.matched,
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        self.by_cosmology = indicator(self.cosmology, len(self.x))
        self.averaging = indicator(self.intercept, len(sizes)) / sizes[:, None]
        shared = self.by_cosmology @ indicator(self.intercept, len(sizes)).T
        # (J, J) the information on the levels, in units of one run's noise.
        self.normal = np.diag(np.bincount(self.cosmology).astype(float))
        self.normal -= (shared @ (self.averaging @ self.by_cosmology.T)).toarray()
        values, vectors = np.linalg.eigh(self.normal)
        known = values > 1e-9 * values.max()
        self.inverse = (vectors[:, known] / values[known]) @ vectors[:, known].T
        self._unknown = vectors[:, ~known]  # shifts of the levels that the intercepts absorb

    @cached_property
    def terms(self) -> dict[int, Floats]:
        """By order, the values (J, t) of the terms that the runs can tell from lower ones.

        Where they can tell only some combinations of an order's terms, the smallest is taken.
        """
        terms = {1: self.x}
        for order in range(2, MAX_ORDER + 1):
            lower = np.linalg.qr(np.hstack([self._unknown, *terms.values()])).Q
            if lower.shape[1] >= len(self.x):
                break
            kernel = (self.x @ self.x.T) ** order
            beyond = kernel - (kernel @ lower) @ lower.T
            values, vectors = np.linalg.eigh(beyond - lower @ (lower.T @ beyond))
            new = values > SAME_OFFSET**2 * kernel.diagonal().max()
            if new.any():
                terms[order] = kernel @ vectors[:, new] / values[new]
                basis = np.hstack([*terms.values()])
                # Mere means have no noise to show in any case, and take up to a cubic.
                spare = self._leaves_scatter(basis) or (
                    order <= 3 and not self._leaves_scatter(self.x)
                )
                if not (self._replicated or spare):
                    del terms[order]
                    break
        return terms

    def coefficients(self, order: int) -> dict[int, Floats]:
        """By order, the weights (J, t) of the levels in the coefficients of a fit up to `order`."""
        terms = {n: values for n, values in self.terms.items() if n <= order}
        basis = np.hstack([*terms.values()])
        root = inverse_root(basis.T @ self.normal @ basis)
        weights = self.normal @ (basis @ root.T) @ root
        ends = np.cumsum([values.shape[1] for values in terms.values()])
        return dict(zip(terms, np.split(weights, ends[:-1], axis=1), strict=True))

    def slope(self, order: int) -> Floats:
        """The weights (J, q) of the levels in each parameter's slope, from a fit up to `order`."""
        return self.coefficients(order)[1] / self.reach

    def biased_by(self, slope: Floats, order: int) -> Bools:
        """(q,) which of the slopes with these weights a term of that order would shift."""
        return abs((slope * self.reach).T @ (self.x @ self.x.T) ** order).max(axis=1) > 0.02

    @cached_property
    def model(self) -> Floats | None:
        """Q (J, t) such that Q·Qᵀ is the covariance of the fitted levels round which runs scatter.

        The fit has a free level for each cosmology if all have two seeds, so that no misfit passes
        for noise. None means that there is no scatter to judge noise by.
        """
        basis = np.eye(len(self.x)) if self._replicated else np.hstack([*self.terms.values()])
        if not self._replicated and not self._leaves_scatter(basis):
            return None
        return basis @ inverse_root(basis.T @ self.normal @ basis).T

    def run_weights(self, weights: Floats) -> Floats:
        """(R, m) ω, the weight of each run in sums of the levels with `weights` (J, m)."""
        each = (self.inverse @ weights)[self.cosmology]
        return each - (self.averaging @ each)[self.intercept]

    def variance(self, weights: Floats) -> Floats:
        """(m, m) covariance of such sums, in units of the variance of one run's own noise."""
        return weights.T @ self.inverse @ weights

    def pulls(self, run_weights: Floats) -> tuple[csr_array, Floats]:
        """What takes the runs' residuals to each group's pull on one sum, and the groups' shares.

        The residuals are too small for having been fitted, and the pulls make up for that: they
        are ω/√(1 − h).
        """
        by_group = indicator(self.groups, self.count) * run_weights
        variances = by_group @ run_weights
        variances[variances < 1e-12 * variances.max()] = 0.0
        if self.model is None:
            return 0 * by_group, 0 * variances
        fitted = (((by_group @ self.by_cosmology.T) @ self.model) ** 2).sum(axis=1)
        left = np.maximum(1 - divide(fitted, variances), 1e-3)
        return by_group / np.sqrt(left)[:, None], divide(variances, variances.sum())

    @cached_property
    def _lone(self) -> Bools:
        """(J,) the cosmologies whose runs are linked to others, but are all in one group."""
        linked = np.bincount(self.intercept)[self.intercept] > 1
        pairs = np.unique(np.column_stack([self.cosmology, self.groups])[linked], axis=0)
        return np.bincount(pairs[:, 0], minlength=len(self.x)) == 1

    @property
    def _replicated(self) -> bool:
        return not self._lone.any()

    def _leaves_scatter(self, basis: Floats) -> bool:
        """Whether a fit has runs to spare, and hides no lone run's noise by following it."""
        varied = self.x.any(axis=1)[self.cosmology].sum()
        differences = min(varied, len(self.cosmology) - len(self.first_run))
        model = basis @ inverse_root(basis.T @ self.normal @ basis).T
        leverage = divide(((self.normal @ model) ** 2).sum(axis=1), np.diag(self.normal))
        spare = differences - basis.shape[1] >= max(FEWEST_SPARE_RUNS, differences / 2)
        return bool(spare and leverage[self._lone].max(initial=0) < HIGHEST_LEVERAGE)
