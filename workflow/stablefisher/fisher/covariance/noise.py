"""The noise that a finite number of fiducial realizations leaves in the information.

For Gaussian, independent rows the true information is the estimate times χ²/(N − 1), whose mean is
Hartlap's factor. Rows of one box can be correlated, and real statistics have heavy tails. Both
make the bias and the scatter larger than that. The symbols are those of "Covariance noise" in
docs/estimator.md.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.matrices import along, chunks, divide, indicator, inverse_root
from stablefisher.fisher.tuning import SKEWNESS_STANDARD_ERRORS, TAIL, UNSEEN_TAIL

_LEVERAGE_COST = 5e10  # the most that rows times the square of the numbers may be
_LEVELS = np.array([[TAIL], [0.5], [1 - TAIL]])

Whiten = Callable[[Floats], Floats]  # from (rows, D) points to (rows, d) of unit covariance


class WhitenedVector(NamedTuple):
    """The d numbers that a forecast takes from one region, and their slopes."""

    whiten: Whiten
    slopes: Floats  # (p, d) whitened
    weights: Floats  # (D, p) C⁻¹·slope, as weights on the points

    @property
    def size(self) -> int:
        return self.slopes.shape[1]


def hartlap(realizations: float, size: int) -> float:
    """b = (N − d − 2)/(N − 1), which makes the inverse of a sample covariance unbiased.

    >>> round(hartlap(27, 7), 2)
    0.69
    """
    return (realizations - size - 2) / (realizations - 1)


def chi_squared(freedom: Floats | int, levels: Floats = _LEVELS) -> Floats:
    """Percentiles of the χ² distribution: by default the 5th, 50th and 95th."""
    return np.asarray(2 * gammaincinv(freedom / 2, levels))


def unseen_tail(rows: Floats, independent: float) -> Floats:
    """Γ of each column, from the squared skewness that so many independent rows can't feign."""
    mean, moments = rows.mean(axis=0), np.zeros((2, rows.shape[1]))
    for some in chunks(*rows.shape):
        deviations = rows[some] - mean
        squares = deviations**2
        moments += [squares.sum(axis=0), (squares * deviations).sum(axis=0)]
    variance, third = moments / len(rows)
    skewness = divide(third, variance**1.5)
    by_chance = SKEWNESS_STANDARD_ERRORS**2 * 6 / independent
    return UNSEEN_TAIL * np.maximum(skewness**2 - by_chance, 0)


def marginal_directions(slopes: Floats) -> Floats:
    """(p, p) the directions that set the marginal errors of whitened slopes, without priors."""
    root = inverse_root(slopes @ slopes.T)
    return root.T @ root if len(root) else np.eye(len(slopes))


def scores_of(rows: Floats, vector: WhitenedVector) -> Floats:
    """(N, p) x·s: the product of each row, less the mean, with each slope."""
    points = np.flatnonzero(vector.weights.any(axis=1))
    # Copying the columns of a few points is quicker than multiplying all the others by zero.
    used = points if len(points) < rows.shape[1] / 10 else slice(None)
    scores = rows[:, used] @ vector.weights[used]
    return scores - scores.mean(axis=0)


class CovarianceNoise:
    """For N rows in B boxes. Tails are judged between `units`, and `coupled` is Hartlap's d."""

    def __init__(
        self, rows: Floats, boxes: Ints, units: Ints, vector: WhitenedVector, coupled: int
    ) -> None:
        self._rows, self._boxes, self._units = rows, boxes, units
        self._n, self._d = len(rows), coupled
        self._box_sizes = np.bincount(boxes)
        self._box_count = len(self._box_sizes)
        # Leverages say nothing of a matrix with fewer free entries than the sample covariance.
        self._has_leverage = coupled == vector.size
        self._leverage = np.zeros(self._n)
        self.scores = scores_of(rows, vector)
        self._squares = self.scores.T @ self.scores
        self._between = self._whitened_share_between(vector.whiten)
        self.hartlap = float(self._hartlap_along(marginal_directions(vector.slopes)).mean())

    @property
    def freedom(self) -> float:
        """n = b(N − 1) + 2, the degrees of freedom of the information along a fixed direction."""
        return self.hartlap * (self._n - 1) + 2

    @property
    def reach(self) -> float:
        """z·√(2/n), how far the 90% interval on ln q reaches, for Gaussian rows."""
        independent_rows = 1 + (self._d + 1) / (1 - self.hartlap)  # that give the same factor
        return float(ndtri(1 - TAIL) * np.sqrt(2 / (self.freedom * independent_rows / self._n)))

    def influence(self, directions: Floats) -> Floats:
        """(N, m) −√(N/n)·(x·s)²/Σ(x·s)², the change in ln q on counting a row twice."""
        shares = divide((self.scores @ directions.T) ** 2, along(self._squares, directions))
        return -shares * np.sqrt(self._n / self.freedom)

    def measure_tails(self, whiten: Whiten) -> None:
        """Find each row's leverage ℓ = 1/N + x·x/(N − 1), which sharpens `factors`.

        It is slow for a long vector. Where it would take too long, only the rows that lie farthest
        out are measured.
        """
        if not self._has_leverage:
            return
        mean, width = self._rows.mean(axis=0), self._rows.shape[1]
        measured = np.arange(self._n)
        affordable = int(_LEVERAGE_COST / max(self._d, 1) ** 2)
        if affordable < self._n:
            measured = np.argsort(-_distances(self._rows))[:affordable]
        squares = [
            (whiten(self._rows[measured[some]] - mean) ** 2).sum(axis=1)
            for some in chunks(len(measured), width)
        ]
        leverage = 1 / self._n + np.concatenate(squares) / (self._n - 1)
        # All leverages add up to d + 1.
        self._leverage[:] = (self._d + 1 - leverage.sum()) / max(self._n - len(measured), 1)
        self._leverage[measured] = leverage

    @property
    def held_out(self) -> Floats:
        """(N, p) the scores that each row has with the covariance of the others."""
        return self.scores / (1 + 1e-9 - self._leverage[:, None])

    def factors(self, directions: Floats, marginalised: Ints | Floats) -> Floats:
        """(3, m) k₋, k₀ and k₊: the percentiles of κχ²/(N − 1), true over estimated information.

        `marginalised` (m,) counts the other parameters over which each direction is a minimum.
        """
        unfitted = 1 + 1e-9 - self._leverage[:, None]
        rises = (self.scores @ directions.T) ** 2 / unfitted  # c, on leaving each row out
        spread = self._spread(rises, directions) + unseen_tail(self.scores @ directions.T, self._n)
        freedom = self._hartlap_along(directions) * (self._n - 1) + 2
        freedom = freedom + np.minimum(marginalised, self._d - 1)
        factors = spread * chi_squared(freedom / spread) / (self._n - 1)

        # Rows that lie far out bias the inverse by more than Hartlap's factor takes back.
        gaussian = (self._n - self._d - 3) / self._n if self._has_leverage else 1.0
        bias = gaussian * divide((rises / unfitted).sum(axis=0), rises.sum(axis=0))
        factors[:2] /= np.maximum(bias, 1.0)
        if 1 < self._box_count < self._units.max() + 1:
            return self._widened_for_few_boxes(factors, directions)
        return factors

    def _spread(self, rises: Floats, directions: Floats) -> Floats:
        """(m,) κ: the variance of the units' shares of the rise, over that for Gaussian rows."""
        by_unit = indicator(self._units, self._units.max() + 1) @ rises
        shares = divide(by_unit, by_unit + along(self._squares, directions))
        # For Gaussian, independent rows each share follows a beta distribution.
        expected = np.minimum(np.bincount(self._units)[:, None] / (self._n - self._d), 0.5)
        gaussian = (2 * expected * (1 - expected) / (self._n - self._d + 2)).sum()
        deviations = (shares - shares.sum(axis=0) / expected.sum() * expected) ** 2
        # Heavy tails are mostly missing from a sample, so add one standard error to their mark.
        standard_error = np.sqrt(len(deviations)) * deviations.std(axis=0)
        return np.maximum((deviations.sum(axis=0) + standard_error) / gaussian, 1.0)

    def _widened_for_few_boxes(self, factors: Floats, directions: Floats) -> Floats:
        """With ln(1 − g + g·B/χ²) added, since few boxes hardly show what their rows share."""
        count, share = self._box_count, self._share_between(directions)
        shared = np.log(1 - share + share * count / chi_squared(count - 1, _LEVELS[::2]))
        down, up = np.hypot(np.log(factors[::2] / factors[1]), shared)
        return factors[1] * np.exp([-down, np.zeros_like(up), up])

    def _hartlap_along(self, directions: Floats) -> Floats:
        """(m,) b_u, Hartlap's factor for rows that may be correlated within a box."""
        plain = hartlap(self._n, self._d)
        if self._between is None:
            return np.full(len(directions), plain)
        share = self._share_between(directions)
        between, within = self._unfitted
        return np.minimum(share * between + (1 - share) * within, plain)

    @property
    def _unfitted(self) -> Floats:
        """(2,) 1 − h₁ and 1 − h₂, for the differences between boxes and those within them."""
        if self._between is None:
            return np.ones(2)
        freedom = np.array([self._box_count - 1, self._n - self._box_count])
        leverage = (self._d + 1) * np.array([self._between, 1 - self._between]) / freedom
        return np.maximum(1 - leverage, 1e-3)

    def _share_between(self, directions: Floats) -> Floats:
        """(m,) g_u, the share of the score's scatter that lies between boxes, out of sample.

        In the sample, each kind of difference scatters less by the factor (1 − h)².
        """
        sums = indicator(self._boxes, self._box_count) @ self.scores
        sums /= np.sqrt(self._box_sizes)[:, None]
        in_sample = divide(along(sums.T @ sums, directions), along(self._squares, directions))
        weights = np.array([in_sample, 1 - in_sample]) / self._unfitted[:, None] ** 2
        return weights[0] / weights.sum(axis=0)

    def _whitened_share_between(self, whiten: Whiten) -> float | None:
        """f, the share of the whitened scatter between boxes; None if that says nothing."""
        if not self._has_leverage or not 1 < self._box_count < self._n:
            return None
        means = (indicator(self._boxes, self._box_count) @ self._rows) / self._box_sizes[:, None]
        white = whiten(means - self._box_sizes @ means / self._n)
        return float(self._box_sizes @ (white**2).sum(axis=1) / (self._n - 1) / self._d)


def _distances(rows: Floats) -> Floats:
    """(N,) each row's squared distance from the mean, with every point in its own scatter."""
    mean, scatter = rows.mean(axis=0), rows.std(axis=0)
    parts = [(divide(rows[some] - mean, scatter) ** 2).sum(axis=1) for some in chunks(*rows.shape)]
    return np.concatenate(parts)
