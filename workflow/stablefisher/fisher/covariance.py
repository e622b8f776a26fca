"""The covariance of a statistic, and the points for which it has no inverse."""

import numpy as np
from numpy.typing import ArrayLike

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.errors import InputError
from stablefisher.fisher.matrices import divide
from stablefisher.fisher.slopes.derivatives import table

# A point that keeps less than this share of its variance, given others, adds only rounding error.
DEPENDENT = 1e-9
# A point with one value in more than this share of realizations is nowhere near Gaussian.
_SATURATED = 0.8


def covariance(fiducial: ArrayLike) -> Floats:
    """The (points, points) covariance of (realizations, points), by equation A.1."""
    values = table(fiducial, "fiducial")
    if len(values) < 2:
        raise InputError("a covariance needs at least two fiducial realizations")
    residuals = (values - values.mean(axis=0)) * ~constant(values)
    return residuals.T @ residuals / (len(values) - 1)


def correlation(matrix: Floats) -> Floats:
    """A covariance scaled to a unit diagonal. Constant points get zeros."""
    scatter = np.sqrt(np.diag(matrix))
    return divide(matrix, np.outer(scatter, scatter))


def hartlap(realizations: int, points: int) -> float:
    """The factor that makes the inverse of a sample covariance unbiased.

    >>> round(hartlap(27, 7), 2)
    0.69
    """
    return (realizations - points - 2) / (realizations - 1)


def constant(fiducial: Floats) -> Bools:
    """Which points vary by no more than rounding error."""
    return np.ptp(fiducial, axis=0) <= 1e-13 * abs(fiducial).max(axis=0)


def set_aside(fiducial: Floats, points: Ints, keep_saturated: bool = False) -> dict[int, str]:
    """Those of `points` that are constant, saturated or repeat an earlier one, with the reason."""
    values = fiducial[:, points]
    flat = constant(values)
    # A value that more than half of the realizations share is their median.
    repeats = (values == np.median(values, axis=0)).sum(axis=0)
    saturated = ~flat & (repeats > _SATURATED * len(values)) & (not keep_saturated)
    twins = np.tril(correlation(covariance(values)) ** 2 > 1 - DEPENDENT, -1) & ~saturated
    reasons = {}
    for i, point in enumerate(points.tolist()):
        if flat[i]:
            reasons[point] = "constant"
        elif saturated[i]:
            reasons[point] = f"saturated: one value in {repeats[i]} of {len(values)} realizations"
        elif twins[i].any():
            reasons[point] = f"duplicate of point {points[twins[i].argmax()]}"
    return reasons


def independent(matrix: Floats, points: Ints) -> Ints:
    """`points` without those that are linear combinations of earlier ones, as in a fixed total."""
    block = correlation(matrix[np.ix_(points, points)])
    if np.diag(factor(block)).min() ** 2 > DEPENDENT:
        return points
    kept = []
    for i in range(len(points)):
        if block[i, i] > DEPENDENT:
            kept.append(i)
            block -= np.outer(block[i], block[i] / block[i, i])
    return points[kept]


def factor(correlations: Floats) -> Floats:
    """Cholesky factors of (..., d, d). A dependent point gets a pivot below `DEPENDENT`."""
    padded: Floats = correlations + 1e-4 * DEPENDENT * np.eye(correlations.shape[-1])
    return np.linalg.cholesky(padded).astype(np.float64, copy=False)


def whitener(matrix: Floats) -> Floats:
    """W (d, d) such that values·W has unit covariance, and so W·Wᵀ is the inverse covariance."""
    return np.linalg.inv(factor(correlation(matrix))).T / np.sqrt(np.diag(matrix))[:, None]
