"""90% intervals on errors, from a confidence band on the information in every direction.

1/σ_a² is the least uᵀFu over all u with u_a = 1. So the least lower edge of the band gives the
upper end of σ_a's interval, and the least upper edge its lower end.
"""

from collections.abc import Callable

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.fisher.estimate.debiased import DebiasedFisher, Optimism
from stablefisher.fisher.matrices import along, divide, error, inverse_root, posterior

# Optimism is measured with half the realizations, and scaled as 1/n. If it comes from near ties
# it falls only as 1/√n, so the upper end of an error allows for this much more. The lower end
# allows for none, since the half-sized trials can overstate it.
_SLOWEST_FALL = np.sqrt(2)
_STEPS = np.outer([-1, 1], [0.02, 0.06, 0.2, 0.5, 1, 3, 10, 100]).ravel()

Edge = Callable[[Floats], Floats]


def marginal_interval(debiased: DebiasedFisher, optimism: Optimism) -> Floats:
    """(p, 2) on the marginal errors."""
    starts, noise = debiased.marginal_directions, debiased.derivative
    p = len(starts)
    # Marginalising gives back a degree of freedom for each other parameter, unless a prior
    # holds it. Each end takes the count that is safe for it.
    free = np.diag(debiased.inputs.prior) == 0
    fewest = debiased.covariance.factors(starts, free.sum() - free)
    most = debiased.covariance.factors(starts, np.full(p, p - 1))
    absorbed = np.array([noise.absorbed(a) for a in range(p)])

    def upper(u: Floats) -> Floats:
        # The minimum of a noisy band is too low, by the noise that the other parameters fit.
        return _edge(debiased, optimism, most, u, +1, ((u @ absorbed) * u).sum(axis=-1))

    def lower(u: Floats) -> Floats:
        return _edge(debiased, optimism, fewest, u, -1)

    interval = error(np.array([_minimum(debiased, edge) for edge in (upper, lower)]).T)
    interval[np.isinf(posterior(debiased.regularised_fisher).sigma)] = np.inf
    return interval


def conditional_interval(
    debiased: DebiasedFisher, optimism: Optimism, directions: Floats
) -> Floats:
    """(m, 2) on the error of a shift along each direction (m, p), with nothing else free."""
    factors = debiased.covariance.factors(directions, np.zeros(len(directions), dtype=np.int64))
    edges = [_edge(debiased, optimism, factors, directions[:, None], side) for side in (+1, -1)]
    return error(np.hstack(edges))


def _edge(
    debiased: DebiasedFisher,
    optimism: Optimism,
    factors: Floats,
    directions: Floats,
    side: int,
    absorbed: Floats | float = 0.0,
) -> Floats:
    """The band's lower (-1) or upper (+1) edge along directions (m, k, p); `factors` is (3, m)."""
    shape, flat = directions.shape[:2], directions.reshape(-1, directions.shape[2])
    moments = debiased.derivative.moments(flat)
    margin = _SLOWEST_FALL if side < 0 else 0.0
    centre = moments.information - margin * optimism.derivative * moments.scatter()
    centre = np.maximum(centre + np.ravel(absorbed), 0.0)
    bound = moments.bound(centre, side)
    low, middle, high = np.repeat(factors, shape[1], axis=1) * np.exp(-margin * optimism.covariance)
    # Derivative and covariance noise are independent, so their reaches add in quadrature.
    if side > 0:
        edge = middle * centre + np.hypot(middle * (bound - centre), (high - middle) * centre)
    else:
        reach = np.hypot(np.log(np.maximum(divide(centre, bound, np.inf), 1)), np.log(middle / low))
        edge = middle * centre * np.exp(-reach)
    inputs = debiased.inputs
    return (inputs.settings.volume_ratio * edge + along(inputs.prior, flat)).reshape(shape)


def _minimum(debiased: DebiasedFisher, edge: Edge) -> Floats:
    """(p,) the least of `edge` over u_a = 1, by a pattern search for all parameters at once."""
    best = debiased.marginal_directions
    p, fisher = len(best), debiased.regularised_fisher
    # Moves along the noise's modes (and the priors'), sized to double the information.
    axes = np.vstack([debiased.modes, inverse_root(debiased.inputs.prior)])
    axes = divide(axes, np.sqrt(np.maximum(along(fisher, axes), 0))[:, None])
    moves = axes - axes.T[:, :, None] * best[:, None, :]
    moves *= np.sqrt(np.maximum(along(fisher, best), 0))[:, None, None]
    moves = (moves[:, :, None, :] * _STEPS[:, None]).reshape(p, -1, p)
    moves = np.concatenate([np.zeros((p, 1, p)), moves], axis=1)
    for _ in range(10 * p):
        trials = best[:, None, :] + moves
        values = edge(trials)
        best = trials[range(p), values.argmin(axis=1)]
        if (values.min(axis=1) >= (1 - 1e-3) * values[:, 0]).all():
            break
    return values.min(axis=1)
