"""Marginal errors of any quantity that is linear in the parameters, with a gradient g.

Its 1/σ² is the least uᵀFu over all u with g·u = 1. A parameter's own gradient is its axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.fisher.matrices import SINGULAR, divide, inverse_root
from stablefisher.fisher.tuning import TOLERANCE


@dataclass(frozen=True)
class Marginals:
    """The errors of m quantities, each with all else marginalised over."""

    names: tuple[str, ...]
    gradients: Floats  # (m, p)
    directions: Floats  # (m, p) the u with g·u = 1 along which the information is least
    marginalised: Ints  # (m,) how many other directions, without a prior, each is a minimum over
    sigma: Floats  # (m,)
    noise_interval: Floats  # (m, 2) 90%, from the noise alone
    interval: Floats  # (m, 2) the same, widened for the bias that the slopes may have
    biases: Floats  # (m, fits) those beyond doubt, as shares of each error's inverse

    @property
    def known(self) -> Bools:
        """(m,) which intervals lie within the tolerance of their errors."""
        low, high = self.interval.T
        within = (high <= (1 + TOLERANCE) * self.sigma) & (low >= (1 - TOLERANCE) * self.sigma)
        return np.isfinite(high) & within

    def only(self, names: Sequence[str]) -> "Marginals":
        """For some of the quantities."""
        rows = [self.names.index(name) for name in names]
        return Marginals(tuple(names), *(getattr(self, f.name)[rows] for f in fields(self)[1:]))


def marginal_covariance(fisher: Floats, gradients: Floats) -> Floats:
    """(m, m) of the quantities. One that changes along a degeneracy has inf, and 0 beside it.

    >>> marginal_covariance(np.ones((2, 2)), np.array([[1.0, 0], [2, 2]])).round(9)
    array([[inf,  0.],
           [ 0.,  4.]])
    """
    root, scale = inverse_root(fisher), divide(np.ones(1), np.sqrt(np.diag(fisher)))
    measured, scaled = np.linalg.qr((root @ fisher * scale).T).Q, gradients * scale
    unbounded = ((scaled @ measured) ** 2).sum(axis=1) < (1 - SINGULAR) * (scaled**2).sum(axis=1)
    unbounded |= gradients[:, scale == 0].any(axis=1)
    white = gradients @ root.T * ~unbounded[:, None]
    covariance = white @ white.T
    covariance[unbounded, unbounded] = np.inf
    return covariance


def marginal_sigma(fisher: Floats, gradients: Floats) -> Floats:
    """(m,) the quantities' errors."""
    return np.sqrt(np.diag(marginal_covariance(fisher, gradients)))


def least_directions(fisher: Floats, gradients: Floats) -> Floats:
    """(m, p) for each quantity, the u with g·u = 1 along which the information is least."""
    root = inverse_root(fisher)
    white = gradients @ root.T
    return divide(white @ root, (white**2).sum(axis=1)[:, None])


def others(fisher: Floats, gradient: Floats, steps: Floats) -> Floats:
    """(rank, p) directions that leave one quantity as it is, with unit information along each."""
    pivot, axes = abs(gradient * steps).argmax(), np.eye(len(steps))
    across = np.delete(axes - np.outer(gradient / gradient[pivot], axes[pivot]), pivot, axis=0)
    # Where the information cancels along one of them, rounding error must not pass for some.
    size = np.einsum("ap,pq,aq->a", across, fisher, across)
    across = across[size > SINGULAR * (across**2 @ np.diag(fisher))]
    return inverse_root(across @ fisher @ across.T) @ across


def without_prior(prior: Floats, gradients: Floats) -> Ints:
    """(m,) how many directions leave each quantity as it is, and have no prior."""
    free = len(prior) - len(inverse_root(prior))
    return free - np.isinf(marginal_sigma(prior, gradients)).astype(np.int64)
