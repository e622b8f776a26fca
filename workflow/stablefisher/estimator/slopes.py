"""The slopes of a statistic: the polynomials that its runs allow, and which of them to fit.

Every realization has an intercept of its own, which takes out its cosmic variance. What remains
is a *level* for each of the J cosmologies. Any estimate is a weighted sum of those levels.
A straight line has the least noise, but a curved response biases it. The symbols are those of
"Slopes and their residuals" in docs/estimator.md.
"""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from itertools import combinations_with_replacement, pairwise
from math import comb, factorial, prod

import numpy as np
from scipy.sparse import block_array, csr_array, diags_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu
from scipy.special import stdtr

from stablefisher.arrays import SAME_OFFSET, Bools, Floats, Ints, ranks, thinned
from stablefisher.estimator.derivative_noise import DerivativeNoise, Means
from stablefisher.estimator.matrices import divide, indicator, inverse_root
from stablefisher.estimator.tuning import (
    BENT,
    FALSE_ALARM,
    FEWEST_SPARE_RUNS,
    HIGHEST_LEVERAGE,
    LOGARITHM_DOUBT,
)

MAX_ORDER = 8
# A fit's cost goes as the runs times the square of its terms. This many allow the sixth order for
# five parameters, and the second for thirty.
MAX_TERMS = 500
_PROBES = 256  # the cosmologies toward which a term is tried for the bias that it would cause
# From (rows, points of one statistic) to (rows, d) with unit covariance.
View = Callable[[Floats], Floats]


class Design:
    """R runs at J cosmologies, in q parameters.

    Args:
        offsets: (J, q) each cosmology's, from the fiducial.
        cosmology: (R,) that of each run.
        intercepts: (R,) a label for the runs that share their cosmic variance.
        groups: (R,) a label for the runs that share noise, which is their seed, out of `count`.
    """

    def __init__(
        self, offsets: Floats, cosmology: Ints, intercepts: Ints, groups: Ints, count: int
    ) -> None:
        self.offsets, self.cosmology, self.groups, self.count = offsets, cosmology, groups, count
        self.reach = abs(offsets).max(axis=0)
        self.x = offsets / self.reach
        _, self.first_run, self.intercept, sizes = np.unique(
            intercepts, return_index=True, return_inverse=True, return_counts=True
        )
        self.by_cosmology = indicator(cosmology, len(offsets))
        self._by_intercept = indicator(self.intercept, len(sizes))
        self.averaging = self._by_intercept / sizes[:, None]
        self.normal = NormalMatrix(self.by_cosmology @ self._by_intercept.T)
        self._coefficients: dict[int, dict[int, Floats]] = {}
        self._pulls: dict[bytes, tuple[csr_array, Floats]] = {}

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
                means = order <= 3 and not self._leaves_scatter(self.x)
                if not (self._replicated or means or self._leaves_scatter(lower)):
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

    @cached_property
    def ladder(self) -> dict[int, Floats]:
        """By order, the weights (J, q) of each fit whose slopes differ from the one below."""
        fits: dict[int, Floats] = {}
        last = np.zeros_like(self.x)
        for order in self._rungs:
            weights = self.slope(order)
            if abs((weights - last) * self.reach).max() > 2 * SAME_OFFSET:
                fits[order] = last = weights
        return fits

    @property
    def usable_orders(self) -> list[int]:
        """Those of the ladder that a fit may stop at.

        Where steps are one-sided, a quadratic term biases a line in proportion to the step, and
        can't be ruled out more precisely than it can be fitted. There the quadratic is the lowest.
        """
        orders = list(self.ladder)
        one_sided = orders[:2] == [1, 2] and self.biased_by(self.ladder[1], 2).any()
        return orders[1:] if one_sided else orders

    @property
    def _rungs(self) -> list[int]:
        return list(self.terms)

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

    def variance(self, weights: Floats) -> Floats:
        """(m, m) covariance of such sums, in units of the variance of one run's own noise."""
        return weights.T @ self.normal.solve(weights)

    def pulls(self, weights: Floats) -> tuple[csr_array, Floats]:
        """What takes the runs' residuals to each group's pull on one sum, and the groups' shares.

        The sum is of the levels, with `weights` (J,). The residuals are too small for having been
        fitted, and the pulls make up for that: they are ω/√(1 − h).
        """
        key = weights.tobytes()  # every statistic and every vector asks for the same sums
        if key not in self._pulls:
            self._pulls[key] = self._new_pulls(weights)
        return self._pulls[key]

    def _new_pulls(self, weights: Floats) -> tuple[csr_array, Floats]:
        each = self.normal.solve(weights[:, None])[self.cosmology, 0]
        omega = each - (self.averaging @ each)[self.intercept]  # the weight of each run
        by_group = indicator(self.groups, self.count) * omega
        variances = by_group @ omega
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
        return (by_group / np.sqrt(left)[:, None]).tocsr(), divide(variances, variances.sum())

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
        return len(self.x) <= MAX_TERMS and not self._lone.any()

    def _basis(self, terms: dict[int, Floats]) -> Floats:
        return np.hstack([*terms.values()])

    def model_of(self, basis: Floats) -> Floats:
        """The `model` of a fit with those terms (J, t)."""
        return basis @ inverse_root(basis.T @ self.normal.times(basis)).T

    @property
    def _differences(self) -> int:
        """How many independent differences between runs a fit has to go on."""
        varied = int(self.x.any(axis=1)[self.cosmology].sum())
        return min(varied, len(self.cosmology) - len(self.first_run))

    def _leaves_scatter(self, basis: Floats) -> bool:
        """Whether a fit has runs to spare, and hides no lone run's noise by following it."""
        if self._differences - basis.shape[1] < max(FEWEST_SPARE_RUNS, self._differences / 2):
            return False
        fitted = (self.normal.times(self.model_of(basis)) ** 2).sum(axis=1)
        return not self._hides_noise(divide(fitted, self.normal.diagonal) >= HIGHEST_LEVERAGE)

    def _hides_noise(self, followed: Bools) -> bool:
        """Whether it matters that a fit follows those cosmologies (J,) closely."""
        return bool(followed[self._lone].any())


class NormalMatrix:
    """The information on J levels, in units of one run's noise.

    `links` (J, K) counts the runs of each cosmology with each intercept. The matrix is J by J,
    and J may be tens of thousands, so it is never formed. It follows from a sparse graph, in which
    each run joins its cosmology to its intercept.
    """

    def __init__(self, links: csr_array) -> None:
        self._links, self._runs = links, links.sum(axis=1)
        self._averaging = (links / links.sum(axis=0)).T.tocsr()
        self.diagonal: Floats = self._runs - (links * self._averaging.T).sum(axis=1)

        graph = block_array([[None, links], [links.T, None]], format="csr")
        # A shift of all the levels that are linked to each other is absorbed by their intercepts.
        self.unknown_shifts, linked = connected_components(graph, directed=False)
        self._linked = linked[: len(self._runs)]
        self._members = indicator(self._linked, self.unknown_shifts)

        # One level of each linked set is held at 0. The factors stay sparse if the nodes with the
        # fewest neighbours are eliminated first.
        held = np.unique(self._linked, return_index=True)[1]
        order = np.argsort(np.diff(graph.indptr), kind="stable")
        self._solved = order[~np.isin(order, held)]
        laplacian = (diags_array(graph.sum(axis=1)) - graph)[self._solved][:, self._solved]
        self._factors = splu(laplacian.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0)

    def times(self, levels: Floats) -> Floats:
        """Its product with (J, m)."""
        return self._runs[:, None] * levels - self._links @ (self._averaging @ levels)

    def solve(self, totals: Floats) -> Floats:
        """The product of its pseudo-inverse with (J, m)."""
        nodes = np.zeros((sum(self._links.shape), totals.shape[1]))
        nodes[: len(totals)] = self.known_part(totals)
        solution = np.zeros_like(nodes)
        solution[self._solved] = self._factors.solve(nodes[self._solved])
        return self.known_part(solution[: len(totals)])

    def known_part(self, levels: Floats) -> Floats:
        """(J, m) without the shifts that the intercepts absorb."""
        means = self._members @ levels / self._members.sum(axis=1)[:, None]
        return levels - means[self._linked]


def count_monomials(parameters: int, order: int) -> int:
    return comb(parameters + order - 1, order)


def monomials(x: Floats, order: int) -> Floats:
    """The terms Φ (J, t) of one order, with Φ·Φᵀ = (x·xᵀ)^order and no more columns than rows.

    >>> monomials(np.array([[1.0, 2.0], [1.0, 0.0], [0.0, 3.0]]), 2).round(2)
    array([[1.  , 2.83, 4.  ],
           [1.  , 0.  , 0.  ],
           [0.  , 0.  , 9.  ]])
    """
    if count_monomials(x.shape[1], order) > len(x):
        values, vectors = np.linalg.eigh((x @ x.T) ** order)
        return vectors * np.sqrt(np.maximum(values, 0))
    rows, columns = np.ascontiguousarray(x.T), []
    for factors in combinations_with_replacement(range(len(rows)), order):
        ways = factorial(order) / prod(map(factorial, Counter(factors).values()))
        columns.append(np.sqrt(ways) * rows[list(factors)].prod(axis=0))
    return np.array(columns).T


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
        for column in weights.T:
            pulls, share = self.design.pulls(column)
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
    straight = size(part(response, 1))
    if size(bend) < BENT**2 * straight or (response.means * mean <= 0).any():
        return response
    logarithm = Response(design, response.tables, mean)
    left = np.sqrt(max(size(part(logarithm, 2)), 0) / size(bend))
    # For a parabola the whole correction is wrong, and the logarithm leaves ρ² of its bend.
    doubt = left * max(straight / size(bend), LOGARITHM_DOUBT)
    logarithm.doubtful = min(doubt, 1) * (logarithm.levels - response.levels)
    return logarithm if left < 0.5 else response
