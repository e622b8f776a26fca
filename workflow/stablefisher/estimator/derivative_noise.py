"""Slopes as means over seeds, and the noise that those leave in the information uᵀFu.

Everything here is for one realization's volume, before Hartlap's factor and priors. The symbols
are those of "Derivative noise" in docs/estimator.md.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, stdtrit

from stablefisher.arrays import Bools, Floats
from stablefisher.estimator.matrices import along, divide
from stablefisher.estimator.tuning import TAIL


@dataclass(frozen=True)
class Means:
    """m vectors of D points, such as the slopes of m parameters, from G independent seeds."""

    mean: Floats  # (m, D)
    # (G, m, D): the sum of their outer products is an unbiased estimate of the mean's covariance.
    residuals: Floats
    shares: Floats  # (G, m) each seed's weight in each mean; all 0 if its noise is unknown

    @property
    def freedom(self) -> Floats:
        """(m,) ν = 1/Σw² − 1, the degrees of freedom of the estimate of each one's noise."""
        return np.maximum(divide(np.ones(1), (self.shares**2).sum(axis=0)) - 1, 1)

    def transformed(self, transform: Callable[[Floats], Floats]) -> "Means":
        """After a linear map of the points, which takes (rows, D) to (rows, d)."""
        rows = transform(self.residuals.reshape(-1, self.mean.shape[1]))
        return Means(transform(self.mean), rows.reshape(*self.shares.shape, -1), self.shares)

    def rows(self, which: Sequence[int]) -> "Means":
        """Only some of the m vectors."""
        if list(which) == list(range(len(self.mean))):
            return self
        return Means(self.mean[which], self.residuals[:, which], self.shares[:, which])

    def mean_from(self, seeds: Bools) -> Floats:
        """(m, D) as those seeds alone give it. This is exact if all offsets have the same seeds."""
        weights = np.sqrt(1 - self.shares) * seeds[:, None]
        weights = divide(weights, (self.shares * seeds[:, None]).sum(axis=0))
        return self.mean + np.einsum("gm,gmd->md", weights, self.residuals)

    def from_seeds(self, seeds: Bools) -> "Means":
        """The same, with the noise that those seeds show."""
        shares = self.shares * seeds[:, None]
        total = shares.sum(axis=0)
        pulls = self.residuals * (np.sqrt(1 - self.shares) * seeds[:, None])[:, :, None]
        pulls, shares = divide(pulls, total[:, None]), divide(shares, total)
        shift = pulls.sum(axis=0)
        pulls -= shares[:, :, None] * shift
        return Means(self.mean + shift, divide(pulls, np.sqrt(1 - shares)[:, :, None]), shares)


def stack(parts: Sequence[Means]) -> Means:
    """Vectors of the same points, one after another."""
    return Means(
        np.concatenate([part.mean for part in parts]),
        np.concatenate([part.residuals for part in parts], axis=1),
        np.concatenate([part.shares for part in parts], axis=1),
    )


def join(parts: Sequence[Means]) -> Means:
    """The same vectors for several statistics, end to end."""
    if len(parts) == 1:
        return parts[0]
    return Means(
        np.concatenate([part.mean for part in parts], axis=1),
        np.concatenate([part.residuals for part in parts], axis=2),
        np.mean([part.shares for part in parts], axis=0),
    )


def added(parts: Sequence[Means]) -> Means:
    """The sum of vectors that were measured in the same seeds."""
    return Means(
        np.sum([part.mean for part in parts], axis=0),
        np.sum([part.residuals for part in parts], axis=0),
        np.mean([part.shares for part in parts], axis=0),
    )


class Moments(NamedTuple):
    """By direction: with true information q, the estimate has variance 4·gain·q + floor."""

    information: Floats  # q̂ = s·s − t
    gain: Floats  # γ
    floor: Floats  # φ
    quantile: Floats  # Student's, since the variance is itself an estimate
    freedom: Floats  # degrees of freedom of the noise's estimate

    def scatter(self) -> Floats:
        """The standard deviation of the estimate."""
        return np.sqrt(4 * self.gain * np.maximum(self.information, 0) + self.floor)

    def with_caution(self, times: float) -> "Moments":
        """With bounds that many times as far into the tail."""
        return self._replace(quantile=times * self.quantile)

    def bound(self, estimate: Floats, side: int) -> Floats:
        """q₋ (side -1) or q₊ (+1), the roots of (q̂ − q)² = z²(4γq + φ), for an `estimate` q̂ ≥ 0."""
        shift = 2 * self.quantile**2 * self.gain
        reach = np.sqrt(shift * (2 * estimate + shift) + self.quantile**2 * self.floor)
        return np.maximum(estimate + shift + side * reach, 0.0)


class DerivativeNoise:
    """From p whitened slopes of d numbers each.

    Along u, the sums over seeds that the moments need are quadratic forms in u⊗u. Their matrices
    are made once, so that trying a direction costs the same whatever d is.
    """

    def __init__(self, slopes: Means) -> None:
        s, r = slopes.mean, slopes.residuals
        seeds, p, d = r.shape
        self.size = d
        self._freedom = slopes.freedom
        self._quantile = stdtrit(self._freedom, 1 - TAIL)
        self._squares = r @ r.mT  # (G, p, p) r·r
        self._pulls = r @ s.T  # (G, p, p) r·s
        self.raw = s @ s.T  # R
        self.term = self._squares.sum(axis=0)  # T

        # Σ (r·s)², over the seeds.
        pulls = self._pulls.reshape(seeds, p * p)
        self._aligned = pulls.T @ pulls
        # Σ (r·r′)², over pairs of seeds. Pairs of numbers give the same sum, so take the fewer.
        by_parameter = r.transpose(1, 0, 2) if seeds < d else r.transpose(1, 2, 0)
        products = np.tensordot(by_parameter, by_parameter, axes=(2, 2))
        products = np.einsum("agbh->abgh", products).reshape(p * p, -1)
        self._squared = products @ products.T

    def moments(self, directions: Floats) -> Moments:
        """Along directions (..., p)."""
        pairs = directions[..., :, None] * directions[..., None, :]
        pairs = pairs.reshape(*directions.shape[:-1], self.raw.size)
        raw = np.maximum(along(self.raw, directions), 0)  # s·s
        term = np.maximum(along(self.term, directions), 0)  # t
        gain = divide(np.maximum(along(self._aligned, pairs), 0), raw)  # γ

        # 1/ν is the mean of the parameters', weighted by their shares of the noise.
        shares = directions**2 * np.diag(self.term) + np.finfo(float).tiny
        shares /= shares.sum(axis=-1, keepdims=True)
        freedom = 1 / (shares @ (1 / self._freedom))

        tau = trace_of_square(along(self._squared, pairs), term, freedom)
        floor = 2 * (1 + 1 / freedom) * np.maximum(tau, term**2 / max(self.size, 1))  # φ
        return Moments(raw - term, gain, floor, shares @ self._quantile, freedom)

    def chance(self, direction: Floats) -> float:
        """The chance that noise alone gives so long a vector along a direction (p,)."""
        raw, term = (along(m, direction[None]).item() for m in (self.raw, self.term))
        if raw <= 0 or term <= 0:
            return float(raw <= 0)
        moments = self.moments(direction[None])
        freedom = moments.freedom.item()
        modes = 2 * term**2 * (1 + 1 / freedom) / moments.floor.item()  # Satterthwaite's count
        return float(fdtrc(modes, modes * freedom, raw / term))

    def influence(self, directions: Floats) -> Floats:
        """(groups, m) 2r·s − r·r, the change in q̂ on counting a group twice."""
        return along(2 * self._pulls - self._squares, directions)


def trace_of_square(double_sum: Floats, term: Floats, freedom: Floats) -> Floats:
    """τ = ν²(Σ(r·r′)² − t²/ν)/((ν + 2)(ν − 1)), or with two seeds the plain double sum."""
    excess = (double_sum - term**2 / freedom) * freedom**2 / (freedom + 2)
    return np.where(freedom > 1.5, divide(excess, freedom - 1), double_sum)
