"""The noise that a finite number of fiducial realizations leaves in the information.

For Gaussian, independent rows the true information is the estimate times χ²/(N − 1), whose mean is
Hartlap's factor. Rows of one box can be correlated, and real statistics have heavy tails. Both
make the bias and the scatter larger than that.
"""

from functools import cached_property

import numpy as np
from scipy.special import gammaincinv, ndtri

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.covariance import chunks, hartlap
from stablefisher.fisher.estimate.whitening import Whitening
from stablefisher.fisher.matrices import along, divide, inverse_root
from stablefisher.fisher.slopes.design import indicator
from stablefisher.fisher.slopes.noise import TAIL

_LEVERAGE_COST = 5e10  # rows times the square of the numbers


class CovarianceNoise:
    """For the whitened mean slopes (p, d) of a vector."""

    def __init__(self, whitening: Whitening, slopes: Floats) -> None:
        inputs = whitening.inputs
        self._n, self._full = len(inputs.fiducial), inputs.settings.covariance == "full"
        self._d = slopes.shape[1] if self._full else 1
        self._raw, self._boxes = slopes @ slopes.T, inputs.runs.fiducial_seeds
        weights, points = whitening.weights(slopes), whitening.vector.points
        used = points if len(points) < len(weights) / 10 else slice(None)
        self._units, self._leverage = inputs.runs.fiducial_units, np.zeros(self._n)
        scores = inputs.fiducial[:, used] @ weights[used]
        self.scores: Floats = scores - scores.mean(axis=0)  # (N, p) slopes·C⁻¹·residual
        self._squares = self.scores.T @ self.scores
        self._between = self._between_boxes(whitening)
        root = inverse_root(self._raw)
        marginal = root.T @ root if len(root) else np.eye(len(slopes))
        self.hartlap = float(self._hartlap(marginal).mean())

    @property
    def freedom(self) -> float:
        """Degrees of freedom of the information along a fixed direction, counted in rows."""
        return self.hartlap * (self._n - 1) + 2

    @property
    def reach(self) -> float:
        """Of the 90% interval in the logarithm of the information, for Gaussian rows."""
        # As many independent rows as would give the same Hartlap's factor.
        rows = 1 + (self._d + 1) / (1 - self.hartlap)
        return float(ndtri(1 - TAIL) * np.sqrt(2 / (self.freedom * rows / self._n)))

    def influence(self, directions: Floats) -> Floats:
        """(N, m) relative change of the information on counting a row twice."""
        shares = divide((self.scores @ directions.T) ** 2, along(self._squares, directions))
        return -shares * np.sqrt(self._n / self.freedom)

    def measure_tails(self, whitening: Whitening) -> None:
        """Find each row's leverage, which sharpens `factors` and is slow for a long vector.

        Where it would take too long, only the rows that lie farthest out are measured.
        """
        inputs = whitening.inputs
        if not self._full:
            return
        rows, affordable = np.arange(self._n), int(_LEVERAGE_COST / max(self._d, 1) ** 2)
        if affordable < self._n:
            distances = [
                (divide(inputs.fiducial[some] - inputs.mean, inputs.scatter) ** 2).sum(axis=1)
                for some in chunks(*inputs.fiducial.shape)
            ]
            rows = np.argsort(-np.concatenate(distances))[:affordable]
        found = [
            (whitening(inputs.fiducial[rows[some]] - inputs.mean) ** 2).sum(axis=1) / (self._n - 1)
            for some in chunks(len(rows), len(inputs.mean))
        ]
        leverage = np.concatenate(found) + 1 / self._n
        # All leverages add up to d + 1.
        self._leverage[:] = (self._d + 1 - leverage.sum()) / max(self._n - len(rows), 1)
        self._leverage[rows] = leverage

    def factors(self, directions: Floats, marginalised: Ints | Floats) -> Floats:
        """(3, m) the 5th, 50th and 95th percentiles of true over estimated information.

        `marginalised` (m,) counts the other parameters over which each direction is a minimum.
        """
        # The rise in information on leaving out each box. For Gaussian, independent rows its
        # share of the whole follows a beta distribution.
        left = 1 + 1e-9 - self._leverage[:, None]
        squares = (self.scores @ directions.T) ** 2 / left
        boxes = self._units
        rises = indicator(boxes, boxes.max() + 1) @ squares
        observed = divide(rises, rises + along(self._squares, directions))
        mean = np.bincount(boxes)[:, None] / (self._n - self._d)
        mean = np.minimum(mean, 0.5)
        variance = (2 * mean * (1 - mean) / (self._n - self._d + 2)).sum()
        deviations = (observed - observed.sum(axis=0) / mean.sum() * mean) ** 2
        # Heavy tails are mostly missing from a sample, so add one standard error to their mark.
        spread = deviations.sum(axis=0) + np.sqrt(len(deviations)) * deviations.std(axis=0)
        spread = np.maximum(spread / variance, 1.0)

        freedom = self._hartlap(directions) * (self._n - 1) + 2
        freedom = freedom + np.minimum(marginalised, self._d - 1)
        levels = np.array([[TAIL], [0.5], [1 - TAIL]])
        factors = 2 * spread * gammaincinv(freedom / spread / 2, levels) / (self._n - 1)
        # Rows that lie far out bias the inverse by more than Hartlap's factor takes back.
        gaussian = (self._n - self._d - 3) / self._n if self._full else 1.0
        bias = gaussian * divide((squares / left).sum(axis=0), squares.sum(axis=0))
        factors[:2] /= np.maximum(bias, 1.0)
        if 1 < self._box_count < boxes.max() + 1:
            # So few boxes leave the variance that their rows share all but unknown.
            count, share = self._box_count, self._share_between(directions)
            quantiles = 2 * gammaincinv((count - 1) / 2, levels[::2])
            reach = np.log(1 - share + share * count / quantiles)
            reach = np.hypot(np.log(factors[::2] / factors[1]), reach)
            factors[::2] = factors[1] * np.exp(reach * [[-1], [1]])
        return factors

    def _hartlap(self, directions: Floats) -> Floats:
        """(m,) Hartlap's factor along each direction, for rows that may be correlated in a box."""
        plain = hartlap(self._n, self._d)
        if self._between is None:
            return np.full(len(directions), plain)
        share, (between, within) = self._share_between(directions), self._unfitted
        return np.minimum(share * between + (1 - share) * within, plain)

    @property
    def _unfitted(self) -> Floats:
        """(2,) 1 − h, for the mean leverage h of the differences between boxes and within them."""
        if self._between is None:
            return np.ones(2)
        freedom = np.array([self._box_count - 1, self._n - self._box_count])
        leverage = (self._d + 1) * np.array([self._between, 1 - self._between]) / freedom
        return np.maximum(1 - leverage, 1e-3)

    def _share_between(self, directions: Floats) -> Floats:
        """(m,) the share of the estimator's scatter that lies between boxes, out of sample.

        In the sample, each kind of difference scatters less by the factor (1 − h)².
        """
        sums = indicator(self._boxes, self._box_count) @ self.scores
        sums /= np.sqrt(self._box_sizes)[:, None]
        share = divide(along(sums.T @ sums, directions), along(self._squares, directions))
        weights = np.array([share, 1 - share]) / self._unfitted[:, None] ** 2
        return weights[0] / weights.sum(axis=0)

    def _between_boxes(self, whitening: Whitening) -> float | None:
        """The share of the whitened scatter that lies between boxes; None if that says nothing."""
        fiducial, boxes = whitening.inputs.fiducial, self._box_count
        if not self._full or not 1 < boxes < self._n:
            return None
        means = (indicator(self._boxes, boxes) @ fiducial) / self._box_sizes[:, None]
        white = whitening(means - self._box_sizes @ means / self._n)
        return float(self._box_sizes @ (white**2).sum(axis=1) / (self._n - 1) / self._d)

    @cached_property
    def _box_sizes(self) -> Ints:
        return np.bincount(self._boxes)

    @property
    def _box_count(self) -> int:
        return len(self._box_sizes)
