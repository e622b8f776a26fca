"""Mean vectors measured from the runs, together with their noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from stablefisher.arrays import Bools, Floats
from stablefisher.fisher.matrices import divide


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
