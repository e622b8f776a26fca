"""The 95.4% region of two parameters, with all others marginalised over."""

import math

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.fisher.result import Estimate

# In two dimensions, 95.4% of a Gaussian lies within this many standard deviations.
RADIUS = math.sqrt(-2 * math.log(math.erfc(2 / math.sqrt(2))))
_ROUNDING = 1e-9  # information below this share of a parameter's own is none


def correlation(estimate: Estimate, pair: tuple[int, int]) -> float:
    """Of two parameters whose errors are bounded."""
    return float(np.clip(estimate.covariance[pair] / estimate.sigma[list(pair)].prod(), -1, 1))


def contour(estimate: Estimate, pair: tuple[int, int], view: tuple[float, float]) -> Floats | None:
    """(2, n) outline about 0: an ellipse or, if one direction is unbounded, the band that it
    becomes, which runs out of the half-widths `view`. None if both directions are unbounded."""
    sigma = estimate.sigma[list(pair)]
    if np.isfinite(sigma).all():
        phases = np.array([[0.0], [math.acos(correlation(estimate, pair))]])
        return RADIUS * sigma[:, np.newaxis] * np.cos(np.linspace(0, 2 * np.pi, 121) + phases)

    # The band is where |weights · shift| ≤ RADIUS.
    weights = 1 / sigma if np.isfinite(sigma).any() else _measured(estimate.fisher, pair)
    if weights is None:
        return None
    unit = np.array([width or 1.0 for width in view])
    normal = weights * unit
    across = RADIUS * normal / (normal @ normal)
    along = 3 * np.array([-normal[1], normal[0]]) / np.hypot(*normal)
    corners = [across + along, across - along, -across - along, -across + along]
    return (np.array(corners) * unit).T


def _measured(fisher: Floats, pair: tuple[int, int]) -> Floats | None:
    """Weights of the one combination of two unbounded parameters that has unit error, if any."""
    scale = np.sqrt(np.maximum(np.diag(fisher), 0))
    if not scale[list(pair)].all():
        return None
    scale[scale == 0] = 1
    scaled = fisher / np.outer(scale, scale)
    own, rest = list(pair), [k for k in range(len(fisher)) if k not in pair]
    others = np.linalg.pinv(scaled[np.ix_(rest, rest)], rtol=_ROUNDING, hermitian=True)
    cross = scaled[np.ix_(own, rest)]
    values, vectors = np.linalg.eigh(scaled[np.ix_(own, own)] - cross @ others @ cross.T)
    return np.sqrt(values[1]) * vectors[:, 1] * scale[own] if values[1] > _ROUNDING else None
