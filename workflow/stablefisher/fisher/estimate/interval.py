"""90% intervals on errors, from a confidence band on the information in every direction.

For a quantity with the gradient g, 1/σ² is the least uᵀFu over all u with g·u = 1. So the least
lower edge of the band gives the upper end of σ's interval, and the least upper edge its lower end.
The symbols are those of "The interval" in docs/estimator.md.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.fisher.estimate.debiased import DebiasedFisher
from stablefisher.fisher.estimate.marginals import marginal_sigma, without_prior
from stablefisher.fisher.matrices import along, divide, error, inverse_root, relative_modes

_STEPS = np.outer([-1, 1], [0.02, 0.06, 0.2, 0.5, 1, 3, 10, 100]).ravel()

Edge = Callable[[Floats], Floats]


@dataclass(frozen=True)
class ConfidenceBand:
    """The band round a debiased matrix, less the optimism of the vector's choice."""

    debiased: DebiasedFisher
    optimism: Floats  # (p, p) in the units of the raw matrix
    caution: float = 1.0  # times the usual reach of the derivatives' noise

    def marginal(self, gradients: Floats, starts: Floats) -> Floats:
        """(m, 2) on the errors of quantities with these gradients and least directions (m, p)."""
        debiased = self.debiased
        # Marginalising gives back a degree of freedom for each other direction without a prior.
        others = without_prior(debiased.inputs.prior, gradients)
        factors = debiased.covariance.factors(starts, others)
        edges = (partial(self._edge, factors, side=side) for side in (+1, -1))
        interval = error(np.array([self._minimum(edge, gradients, starts) for edge in edges]).T)
        interval[np.isinf(marginal_sigma(debiased.regularised, gradients))] = np.inf
        return interval

    def conditional(self, directions: Floats) -> Floats:
        """(m, 2) on the error of a shift along each direction (m, p), with nothing else free."""
        none = np.zeros(len(directions), dtype=np.int64)
        factors = self.debiased.covariance.factors(directions, none)
        return error(np.hstack([self._edge(factors, directions[:, None], s) for s in (+1, -1)]))

    def _edge(self, factors: Floats, directions: Floats, side: int) -> Floats:
        """v·L + P (side -1) or v·U + P (+1) along directions (m, k, p); `factors` is (3, m)."""
        shape, flat = directions.shape[:2], directions.reshape(-1, directions.shape[2])
        moments = self.debiased.noise.moments(flat)
        moments = moments._replace(quantile=self.caution * moments.quantile)
        # Trials on halves can overstate the optimism, so the upper edge allows for none.
        optimism = along(self.optimism, flat) * (side < 0)
        centre = np.maximum(moments.information - optimism, 0.0)
        bound = moments.bound(centre, side)
        low, middle, high = np.repeat(factors, shape[1], axis=1)
        # Derivative and covariance noise are independent, so their reaches add in quadrature.
        if side > 0:
            edge = middle * centre + np.hypot(middle * (bound - centre), (high - middle) * centre)
        else:
            ratio = np.maximum(divide(centre, bound, np.inf), 1)
            edge = middle * centre * np.exp(-np.hypot(np.log(ratio), np.log(middle / low)))
        inputs = self.debiased.inputs
        return (inputs.volume_ratio * edge + along(inputs.prior, flat)).reshape(shape)

    def _minimum(self, edge: Edge, gradients: Floats, best: Floats) -> Floats:
        """(m,) the least of `edge` over g·u = 1, by a pattern search for all g at once."""
        fisher, prior = self.debiased.regularised, self.debiased.inputs.prior
        m, p = best.shape
        # Moves along the noise's modes (and the priors'), sized to double the information.
        axes = np.vstack([self.debiased.modes, inverse_root(prior)])
        if np.triu(prior, 1).any():  # neither set may then follow the valley that both make
            axes = np.vstack([axes, relative_modes(prior, fisher)[1]])
        axes = divide(axes, np.sqrt(np.maximum(along(fisher, axes), 0))[:, None])
        moves = axes - (gradients @ axes.T)[:, :, None] * best[:, None, :]
        moves *= np.sqrt(np.maximum(along(fisher, best), 0))[:, None, None]
        moves = (moves[:, :, None, :] * _STEPS[:, None]).reshape(m, -1, p)
        moves = np.concatenate([np.zeros((m, 1, p)), moves], axis=1)
        for _ in range(10 * p):
            trials = best[:, None, :] + moves
            values = edge(trials)
            best = trials[range(m), values.argmin(axis=1)]
            if (values.min(axis=1) >= (1 - 1e-3) * values[:, 0]).all():
                break
        return values.min(axis=1)
