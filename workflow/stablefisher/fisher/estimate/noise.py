"""The noise that finite numbers of realizations leave in uᵀFu, the information along u.

Everything here is for one realization's volume, before Hartlap's factor and priors.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, stdtrit

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.covariance import hartlap
from stablefisher.fisher.matrices import along, divide

TAIL = 0.05  # on each side of the 90% interval


class Moments(NamedTuple):
    """By direction: with true information q, the estimate has variance 4·gain·q + floor."""

    information: Floats  # the estimate: raw, less the noise term
    gain: Floats
    floor: Floats
    quantile: Floats  # Student's, since the variance is itself an estimate
    freedom: Floats  # degrees of freedom of the noise's estimate

    def scatter(self) -> Floats:
        """The standard deviation of the estimate."""
        return np.sqrt(4 * self.gain * np.maximum(self.information, 0) + self.floor)

    def bound(self, estimate: Floats, side: int) -> Floats:
        """The least (-1) or most (+1) information from which `estimate` ≥ 0 isn't a surprise."""
        shift = 2 * self.quantile**2 * self.gain
        reach = np.sqrt(shift * (2 * estimate + shift) + self.quantile**2 * self.floor)
        return np.maximum(estimate + shift + side * reach, 0.0)


class DerivativeNoise:
    """From each parameter's whitened slopes (rows, d), and the group of each row."""

    def __init__(self, slopes: list[Floats], groups: Ints) -> None:
        self.mean = np.array([rows.mean(axis=0) for rows in slopes])  # (p, d)
        # (groups, p, d): the sum of their outer products estimates the covariance of the mean.
        self.residuals = np.stack([_group_residuals(rows, groups) for rows in slopes], axis=1)
        self.raw = self.mean @ self.mean.T
        self._terms = self.residuals @ self.residuals.mT
        self.term = self._terms.sum(axis=0)  # tr(C⁻¹S)/n, with its cross-parameter part
        self._pulls = self.residuals @ self.mean.T
        self._freedom = np.array([max(groups[: len(rows)].max(), 1) for rows in slopes])
        self._quantile = stdtrit(self._freedom, 1 - TAIL)

        # With these, sᵀΣs and tr Σ² along u are quadratic forms in u⊗u, whatever d is.
        n, p, d = self.residuals.shape
        self._aligned = self._pulls.reshape(n, -1).T @ self._pulls.reshape(n, -1)
        stack = self.residuals.transpose((1, 0, 2) if n < d else (1, 2, 0)).reshape(-1, max(n, d))
        gram = (stack @ stack.T).reshape(p, min(n, d), p, -1).swapaxes(1, 2).reshape(p * p, -1)
        self._squared = gram @ gram.T

    def moments(self, directions: Floats) -> Moments:
        """For directions (m, p). With s the true slope along one and Σ the covariance of its
        estimate, the corrected information has variance 4·sᵀΣs + 2·tr Σ²·(1 + 1/freedom).
        """
        pairs = (directions[:, :, None] * directions[:, None, :]).reshape(len(directions), -1)
        raw, term = (np.maximum(along(m, directions), 0) for m in (self.raw, self.term))
        aligned = np.maximum(along(self._aligned, pairs), 0)
        shares = directions**2 * np.diag(self.term) + np.finfo(float).tiny
        shares /= shares.sum(axis=1, keepdims=True)
        freedom = 1 / (shares @ (1 / self._freedom))

        # tr Σ², unbiased for a Wishart estimate of Σ, and no less than equal eigenvalues give.
        squared = along(self._squared, pairs)
        excess = (squared - term**2 / freedom) * freedom**2 / (freedom + 2)
        squared = np.where(freedom > 1.5, divide(excess, freedom - 1), squared)
        squared = np.maximum(squared, term**2 / self.mean.shape[1])
        floor = 2 * squared * (1 + 1 / freedom)
        # sᵀΣs/sᵀs: the estimated slope's, unless its part above the noise shows a larger one.
        above = divide(aligned - squared, np.maximum(raw - term, 0) + np.sqrt(floor))
        gain = np.maximum(divide(aligned, raw), above)
        return Moments(raw - term, gain, floor, shares @ self._quantile, freedom)

    def influence(self, directions: Floats) -> Floats:
        """(groups, m) change of the corrected information on counting a group twice."""
        return along(2 * self._pulls - self._terms, directions)

    def absorbed(self, parameter: int) -> Floats:
        """(p, p) the part of the noise term that marginalising over the others fits away."""
        others = np.delete(self.mean, parameter, axis=0)
        projected = self.residuals @ np.linalg.qr(others.T).Q
        return (projected @ projected.mT).sum(axis=0)


class CovarianceNoise:
    """From the whitened fiducial residuals (N, d), their groups and the whitened mean slopes.

    For Gaussian, independent rows the true information is the estimate times χ²/(N − 1).
    Leaving out one group at a time shows by how much heavy tails and correlated sub-boxes
    make the bias and scatter larger than that.
    """

    def __init__(self, residuals: Floats, groups: Ints, mean: Floats, full: bool) -> None:
        self._n, d = residuals.shape
        self._raw = mean @ mean.T
        self.hartlap = hartlap(self._n, d if full else 1)
        self.freedom = self._n - (d if full else 1)  # of the information along a fixed direction
        self._marginalisable = d - 1 if full else 0
        self.groups = groups if 2 * np.bincount(groups).max() < self.freedom else np.arange(self._n)
        self._sizes = np.bincount(self.groups)

        present = np.arange(self._sizes.max()) < self._sizes[:, None]
        padded = np.zeros((*present.shape, d))
        padded[present] = residuals[np.argsort(self.groups, kind="stable")] / np.sqrt(self._n - 1)
        if full:
            leverage = padded @ padded.mT + present[:, :, None] * present[:, None, :] / self._n
            scores = padded @ mean.T
            spare = (1 + 1e-9) * np.eye(present.shape[1]) - leverage
            self._rises = scores.mT @ np.linalg.solve(spare, scores)  # Woodbury's identity
        else:
            self._rises = ((padded**2).sum(axis=1)[:, None, :] * mean) @ mean.T

    def influence(self, directions: Floats) -> Floats:
        """(groups, m) relative change of the information on counting a group twice."""
        rise = along(self._rises, directions)
        return -divide(rise, rise + along(self._raw, directions))

    def factors(self, directions: Floats, marginalised: Ints) -> Floats:
        """(3, m) the 5th, 50th and 95th percentiles of true over estimated information.

        `marginalised` (m,) counts the other parameters over which each direction is a minimum.
        """
        # For Gaussian rows each group's influence follows a beta distribution.
        observed = -self.influence(directions)
        mean = (self._sizes / self.freedom)[:, None]
        variance = (2 * mean * (1 - mean) / (self.freedom + 2)).sum()
        bias = observed.sum(axis=0) / mean.sum()
        squares = (observed - bias * mean) ** 2
        # Heavy tails are mostly missing from a sample, so add one standard error to their mark.
        spread = squares.sum(axis=0) + np.sqrt(len(squares)) * squares.std(axis=0)
        spread = np.maximum(spread / variance, 1.0)

        freedom = self.freedom + np.minimum(marginalised, self._marginalisable)
        levels = np.array([[TAIL], [0.5], [1 - TAIL]])
        factors = 2 * spread * gammaincinv(freedom / spread / 2, levels) / (self._n - 1)
        factors[:2] /= np.maximum(bias, 1.0)
        return factors


def _group_residuals(rows: Floats, groups: Ints) -> Floats:
    """(groups, d) each group's pull on the mean, enlarged for having been part of that mean."""
    n, count = len(rows), groups.max() + 1
    sums = np.zeros((count, rows.shape[1]))
    np.add.at(sums, groups[:n], rows - rows.mean(axis=0))
    rest = n * (n - np.bincount(groups[:n], minlength=count))
    return divide(sums, np.sqrt(rest)[:, None])
