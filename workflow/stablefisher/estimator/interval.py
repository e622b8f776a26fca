"""90% intervals on errors, from a confidence band on the information in every direction.

For a quantity with the gradient g, 1/σ² is the least uᵀFu over all u with g·u = 1. So the least
lower edge of the band gives the upper end of σ's interval, and the least upper edge its lower end.
The symbols are those of "The interval" in docs/estimator.md.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.estimator.estimate import DebiasedFisher
from stablefisher.estimator.matrices import (
    along,
    divide,
    error,
    inverse_root,
    least_directions,
    marginal_sigma,
    relative_modes,
    without_prior,
)
from stablefisher.estimator.tuning import MEASURED, TOLERANCE, WARY

_STEPS = np.outer([-1, 1], [0.02, 0.06, 0.2, 0.5, 1, 3, 10, 100]).ravel()


def marginal_errors(debiased: DebiasedFisher, gradients: Floats) -> tuple[Floats, Floats]:
    """(m,) σ of the quantities with these gradients (m, p), and (m, 2) its interval from noise."""
    sigma = marginal_sigma(debiased.fisher, gradients)
    starts = least_directions(debiased.regularised, gradients)
    # Marginalising gives back a degree of freedom for each other direction without a prior.
    factors = debiased.covariance.factors(starts, without_prior(debiased.prior, gradients))

    def end(edge: Callable[..., Floats], **options: float) -> Floats:
        return error(_minimum(debiased, partial(edge, debiased, factors, **options), gradients))

    low, high = end(_upper_edge), end(_lower_edge)
    # A slope that is only noise points anywhere, so it seems to cost nothing to marginalise over.
    narrow = high <= (1 + TOLERANCE) * sigma
    if narrow.any() and len(debiased.prior) > 1:
        wary = end(_lower_edge, caution=WARY)
        high = np.where(narrow & (wary > MEASURED * sigma), wary, high)

    interval = np.column_stack([low, high])
    interval[np.isinf(marginal_sigma(debiased.regularised, gradients))] = np.inf
    return sigma, _holding(sigma, interval)


def conditional_errors(debiased: DebiasedFisher, directions: Floats) -> tuple[Floats, Floats]:
    """The same for a shift along each direction (m, p), with nothing else free."""
    noise = debiased.noise
    left = np.maximum(along(noise.raw - noise.term - debiased.optimism, directions), 0)
    sigma = error(debiased.scale * left + along(debiased.prior, directions))
    factors = debiased.covariance.factors(directions, np.zeros(len(directions)))
    edges = [edge(debiased, factors, directions) for edge in (_upper_edge, _lower_edge)]
    return sigma, _holding(sigma, error(np.column_stack(edges)))


def widened(interval: Floats, shifts: Floats, prior: Floats) -> Floats:
    """The interval with shifts (m, 2) of the data's 1/σ added at each end. `prior` is uᵀPu."""
    information = interval**-2.0
    from_prior = np.minimum(prior[:, None], information)
    from_data = np.sqrt(information - from_prior)
    wider = np.maximum(from_data + shifts * [1, -1], 0) ** 2 + from_prior
    return np.where(np.isinf(interval) | (shifts == 0), interval, error(wider))


def _upper_edge(debiased: DebiasedFisher, factors: Floats, u: Floats) -> Floats:
    """v·U + P along directions u (..., m, p). `factors` (3, m) are k₋, k₀ and k₊."""
    _, k_middle, k_high = factors
    moments = debiased.noise.moments(u)
    # Trials on halves can overstate the optimism, so this edge allows for none.
    q = np.maximum(moments.information, 0)
    from_slopes = k_middle * (moments.bound(q, +1) - q)
    from_covariance = (k_high - k_middle) * q
    upper = k_middle * q + np.hypot(from_slopes, from_covariance)
    return debiased.volume * upper + along(debiased.prior, u)


def _lower_edge(debiased: DebiasedFisher, factors: Floats, u: Floats, caution: float = 1) -> Floats:
    """v·L + P, with `caution` times the usual reach of the derivatives' noise."""
    k_low, k_middle, _ = factors
    moments = debiased.noise.moments(u).with_caution(caution)
    q = np.maximum(moments.information - along(debiased.optimism, u), 0)
    from_slopes = np.log(np.maximum(divide(q, moments.bound(q, -1), np.inf), 1))
    from_covariance = np.log(k_middle / k_low)
    lower = k_middle * q * np.exp(-np.hypot(from_slopes, from_covariance))
    return debiased.volume * lower + along(debiased.prior, u)


def _minimum(
    debiased: DebiasedFisher, edge: Callable[[Floats], Floats], gradients: Floats
) -> Floats:
    """(m,) the least of `edge` over g·u = 1, by a pattern search for all g at once."""
    fisher, prior = debiased.regularised, debiased.prior
    best = least_directions(fisher, gradients)
    m, p = best.shape

    # The search moves along the noise's modes and the priors', sized to double the information.
    axes = np.vstack([debiased.modes, inverse_root(prior)])
    if np.triu(prior, 1).any():  # neither set may then follow the valley that both make
        axes = np.vstack([axes, relative_modes(prior, fisher)[1]])
    axes = divide(axes, np.sqrt(np.maximum(along(fisher, axes), 0))[:, None])
    moves = axes[:, None] - (axes @ gradients.T)[:, :, None] * best  # which keep g·u = 1
    moves *= np.sqrt(np.maximum(along(fisher, best), 0))[:, None]
    steps = [step * move for move in moves for step in _STEPS]
    moves = np.array([np.zeros((m, p)), *steps])

    for _ in range(10 * p):
        tried = best + moves
        values = edge(tried)
        best = tried[values.argmin(axis=0), range(m)]
        if (values.min(axis=0) >= (1 - 1e-3) * values[0]).all():
            break
    return values.min(axis=0)


def _holding(sigma: Floats, interval: Floats) -> Floats:
    low, high = interval.T
    return np.column_stack([np.minimum(low, sigma), np.maximum(high, sigma)])
