"""The paper's measures of each point's derivative: accuracy X, information Y and stability Z."""

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.fisher.paper.derivatives import Derivatives
from stablefisher.fisher.result import Diagnostics

# A cubic through fewer offsets has no freedom left to average noise.
_POLYNOMIAL_OFFSETS = 5


def diagnostics(slopes: Derivatives, covariance: Floats) -> Diagnostics:
    """X, Y, Z, R and Q of one parameter, given the (points, points) covariance.

    Equations 3.1–3.4 with five or more offsets, else 3.6–3.10. One-sided offsets have no
    backward or no forward difference, so there the set S of equation 3.7 holds the one
    difference and the polynomial slope; with two offsets these are equal, and X is 0.
    """
    fitted = len(slopes.offsets) >= _POLYNOMIAL_OFFSETS
    slope = slopes.polynomial if fitted else slopes.difference
    signs = None
    with np.errstate(divide="ignore", invalid="ignore"):
        if fitted:
            ratio = (slopes.difference / slope).mean(axis=0)
        else:
            found = list(slopes.differences.values())
            rivals = np.array(found if len(found) == 3 else [*found, slopes.polynomial])
            ratio = (abs(rivals).max(axis=0) / abs(rivals).min(axis=0)).mean(axis=0)
            signs = _or((rivals.max(axis=0) / rivals.min(axis=0)).mean(axis=0), -np.inf)
        size = abs(slope.mean(axis=0))
        scatter = slope.std(axis=0, ddof=1) if len(slope) > 1 else np.inf
        return Diagnostics(
            setup="polynomial" if fitted else "differences",
            X=_or(abs(np.log10(ratio)), np.inf),
            Y=_or(np.log10(np.sqrt(np.diag(covariance)) / size), np.inf),
            Z=_or(scatter / size, np.inf),
            R=_or(ratio, -np.inf),
            Q=signs,
            realizations=len(slope),
        )


def _or(values: Floats, undefined: float) -> Floats:
    return np.where(np.isfinite(values), values, undefined)
