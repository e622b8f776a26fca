"""The noise that a finite number of seeds leaves in uᵀFu, the information along a direction u.

Everything here is for one realization's volume, before Hartlap's factor and priors. The symbols
are those of "Derivative noise" in docs/estimator.md.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, stdtrit

from stablefisher.arrays import Floats
from stablefisher.fisher.matrices import along, divide
from stablefisher.fisher.slopes.means import Means
from stablefisher.fisher.tuning import TAIL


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

    def bound(self, estimate: Floats, side: int) -> Floats:
        """q₋ (side -1) or q₊ (+1), the roots of (q̂ − q)² = z²(4γq + φ), for an `estimate` q̂ ≥ 0."""
        shift = 2 * self.quantile**2 * self.gain
        reach = np.sqrt(shift * (2 * estimate + shift) + self.quantile**2 * self.floor)
        return np.maximum(estimate + shift + side * reach, 0.0)


class DerivativeNoise:
    """From p whitened slopes of d numbers each."""

    def __init__(self, slopes: Means) -> None:
        residuals, (n, p, d) = slopes.residuals, slopes.residuals.shape
        self.raw, self._size = slopes.mean @ slopes.mean.T, max(d, 1)
        self._terms = residuals @ residuals.mT
        self.term = self._terms.sum(axis=0)  # tr(C⁻¹S)/n, with its cross-parameter part
        self._pulls = residuals @ slopes.mean.T
        self._freedom = slopes.freedom
        self._quantile = stdtrit(self._freedom, 1 - TAIL)

        # With these, sᵀΣs and tr Σ² along u are quadratic forms in u⊗u, whatever d is.
        self._aligned = self._pulls.reshape(n, p * p).T @ self._pulls.reshape(n, p * p)
        few = min(n, d)
        stack = residuals.transpose((1, 0, 2) if n < d else (1, 2, 0)).reshape(p * few, max(n, d))
        gram = (stack @ stack.T).reshape(p, few, p, few).swapaxes(1, 2).reshape(p * p, few * few)
        self._squared = gram @ gram.T

    def moments(self, directions: Floats) -> Moments:
        """For directions (m, p). With s the true slope along one and Σ the covariance of its
        estimate, the corrected information has variance 4·sᵀΣs + 2·tr Σ²·(1 + 1/freedom).
        """
        pairs = (directions[:, :, None] * directions[:, None, :]).reshape(-1, self.raw.size)
        raw, term = (np.maximum(along(m, directions), 0) for m in (self.raw, self.term))
        aligned = np.maximum(along(self._aligned, pairs), 0)
        shares = directions**2 * np.diag(self.term) + np.finfo(float).tiny
        shares /= shares.sum(axis=1, keepdims=True)
        freedom = 1 / (shares @ (1 / self._freedom))

        # tr Σ², unbiased for a Wishart estimate of Σ, and no less than equal eigenvalues give.
        squared = along(self._squared, pairs)
        excess = (squared - term**2 / freedom) * freedom**2 / (freedom + 2)
        squared = np.where(freedom > 1.5, divide(excess, freedom - 1), squared)
        squared = np.maximum(squared, term**2 / self._size)
        floor = 2 * squared * (1 + 1 / freedom)
        gain = divide(aligned, raw)  # sᵀΣs/sᵀs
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
        return along(2 * self._pulls - self._terms, directions)
