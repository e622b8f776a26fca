"""The least-squares fit of polynomials to one variation, as far as it needs no data.

Every realization has an intercept of its own, which takes out its cosmic variance. What remains
is a *level* for each of the J cosmologies. Any estimate is a weighted sum of those levels.
The symbols are those of "Slopes and their residuals" in docs/estimator.md.
"""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from stablefisher.arrays import Bools, Floats, Ints, ranks, thinned
from stablefisher.fisher.matrices import divide, indicator, inverse_root
from stablefisher.fisher.runs import Variation
from stablefisher.fisher.slopes.levels import NormalMatrix
from stablefisher.fisher.slopes.monomials import count_monomials, monomials
from stablefisher.fisher.tuning import CORNERS, FEWEST_SPARE_RUNS, HIGHEST_LEVERAGE
from stablefisher.suite.matching import SAME_OFFSET

MAX_ORDER = 8
# A fit's cost goes as the runs times the square of its terms. This many allow the sixth order for
# five parameters, and the second for thirty.
MAX_TERMS = 500
_PROBES = 256  # the cosmologies toward which a term is tried for the bias that it would cause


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
        self._by_intercept = indicator(self.intercept, len(sizes))
        self.averaging = self._by_intercept / sizes[:, None]
        self.normal = NormalMatrix(self.by_cosmology @ self._by_intercept.T)
        # A hypercube is often made apart from its fiducial boxes. Those have a level of their own,
        # so that they cancel cosmic variance, but don't pull the polynomial.
        apart = np.flatnonzero(~self.x.any(axis=1) & variation.hypercube)
        self._own_levels = indicator(apart, len(self.x)).toarray()
        self._coefficients: dict[int, dict[int, Floats]] = {}

    @cached_property
    def terms(self) -> dict[int, Floats]:
        """By order, the values (J, t) of the terms that the runs can tell from lower ones.

        Where they can tell only some combinations of an order's terms, the smallest is taken.
        """
        terms = {1: self.x}
        lower = np.linalg.qr(self.normal.known_part(self._basis(terms))).Q
        for order in range(2, MAX_ORDER + 1):
            levels = len(self.x) - self.normal.unknown_shifts
            most = min(lower.shape[1] + count_monomials(self.x.shape[1], order), len(self.x))
            if lower.shape[1] >= levels or most > MAX_TERMS:
                break
            every = monomials(self.x, order)
            beyond = self.normal.known_part(every)
            beyond -= lower @ (lower.T @ beyond)
            values, vectors = np.linalg.eigh(beyond.T @ beyond)
            new = values > SAME_OFFSET**2 * (every**2).sum(axis=1).max()
            if new.any():
                mixing = vectors[:, new] / np.sqrt(values[new])
                terms[order] = every @ mixing
                lower = np.hstack([lower, beyond @ mixing])
                # Mere means have no noise to show in any case, and take up to a cubic.
                if not (
                    self._replicated
                    or self._leaves_scatter(lower)
                    or (order <= 3 and not self._leaves_scatter(self.x))
                ):
                    del terms[order]
                    break
        return terms

    @property
    def next_terms(self) -> int | None:
        """How many terms one more order, and at least a cubic, makes. None is beyond the limits."""
        orders = range(1, max(*self.terms, 2) + 2)
        terms = sum(count_monomials(self.x.shape[1], order) for order in orders)
        return terms if orders[-1] <= MAX_ORDER and terms <= MAX_TERMS else None

    def coefficients(self, order: int) -> dict[int, Floats]:
        """By order, the weights (J, t) of the levels in the coefficients of a fit up to `order`."""
        if order not in self._coefficients:
            terms = {n: values for n, values in self.terms.items() if n <= order}
            basis = self._basis(terms)
            weighted = self.normal.times(basis)
            root = inverse_root(basis.T @ weighted)
            ends = np.cumsum([values.shape[1] for values in terms.values()])
            parts = np.split(weighted @ root.T @ root, ends, axis=1)[:-1]
            self._coefficients[order] = dict(zip(terms, parts, strict=True))
        return self._coefficients[order]

    def slope(self, order: int) -> Floats:
        """The weights (J, q) of the levels in each parameter's slope, from a fit up to `order`."""
        return self.coefficients(order)[1] / self.reach

    def biased_by(self, slope: Floats, order: int) -> Bools:
        """(q,) which of the slopes with these weights a term of that order would shift."""
        probes = self.x[thinned(len(self.x), _PROBES)]
        toward = self.x @ probes.T
        powers = toward.copy()
        for _ in range(order - 1):  # several times faster than a power of negative numbers
            powers *= toward
        return abs((slope * self.reach).T @ powers).max(axis=1) > 0.02

    @cached_property
    def model(self) -> Floats | None:
        """Q (J, t) such that Q·Qᵀ is the covariance of the fitted levels round which runs scatter.

        The fit has a free level for each cosmology if all have two seeds, so that no misfit passes
        for noise. None means that there is no scatter to judge noise by.
        """
        basis = np.eye(len(self.x)) if self._replicated else self._basis(self.terms)
        if not self._replicated and not self._leaves_scatter(basis):
            return None
        return self.model_of(basis)

    def run_weights(self, weights: Floats) -> Floats:
        """(R, m) ω, the weight of each run in sums of the levels with `weights` (J, m)."""
        each = self.normal.solve(weights)[self.cosmology]
        return each - (self.averaging @ each)[self.intercept]

    def variance(self, weights: Floats) -> Floats:
        """(m, m) covariance of such sums, in units of the variance of one run's own noise."""
        return weights.T @ self.normal.solve(weights)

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
        in_terms = (by_group @ self.by_cosmology.T) @ self.model
        fitted = np.zeros(self.count)
        if self._intercepts_span_groups:
            totals = by_group @ self._by_intercept.T
            in_terms -= totals @ self._model_at_intercepts
            fitted += totals**2 @ (1 / self._by_intercept.sum(axis=1))
        fitted += (in_terms**2).sum(axis=1)
        left = np.maximum(1 - divide(fitted, variances), 1e-3)
        return by_group / np.sqrt(left)[:, None], divide(variances, variances.sum())

    @cached_property
    def _intercepts_span_groups(self) -> bool:
        """Otherwise each group's weights add up to 0 in each intercept, which then drops out."""
        return bool((self.groups != self.groups[self.first_run][self.intercept]).any())

    @cached_property
    def _model_at_intercepts(self) -> Floats:
        """(K, t) the mean of the model over the runs of each intercept."""
        return np.asarray((self.averaging @ self.by_cosmology.T) @ self.model)

    @cached_property
    def _lone(self) -> Bools:
        """(J,) the cosmologies whose runs are linked to others, but are all in one group."""
        linked = np.bincount(self.intercept)[self.intercept] > 1
        cosmology = self.cosmology[linked]
        first = np.unique(ranks(cosmology, self.groups[linked]), return_index=True)[1]
        return np.bincount(cosmology[first], minlength=len(self.x)) == 1

    @property
    def _replicated(self) -> bool:
        """Whether each cosmology can have a free level, and still show its noise."""
        return len(self.x) <= MAX_TERMS and not self.variation.hypercube and not self._lone.any()

    def _basis(self, terms: dict[int, Floats]) -> Floats:
        return np.hstack([*terms.values(), self._own_levels])

    def model_of(self, basis: Floats) -> Floats:
        return basis @ inverse_root(basis.T @ self.normal.times(basis)).T

    def _leaves_scatter(self, basis: Floats) -> bool:
        """Whether a fit has runs to spare, and hides no lone run's noise by following it."""
        varied = self.x.any(axis=1)[self.cosmology].sum()
        differences = min(varied, len(self.cosmology) - len(self.first_run))
        if self.variation.hypercube:  # further rows of a cosmology don't show the fit's misfit
            differences = min(differences, len(self.x))
        if differences - basis.shape[1] < max(FEWEST_SPARE_RUNS, differences / 2):
            return False
        fitted = (self.normal.times(self.model_of(basis)) ** 2).sum(axis=1)
        leverage = divide(fitted, self.normal.diagonal)
        if self.variation.hypercube:  # a few runs in its corners have little say in the slopes
            return bool(np.mean(leverage[self.x.any(axis=1)] >= HIGHEST_LEVERAGE) <= CORNERS)
        return bool(leverage[self._lone].max(initial=0) < HIGHEST_LEVERAGE)
