"""The covariance of a statistic, and the points for which it has no inverse."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.errors import InputError
from stablefisher.fisher.matrices import divide
from stablefisher.fisher.runs import table

# A point that keeps less than this share of its variance, given others, adds only rounding error.
DEPENDENT = 1e-9
# A point with one value in more than this share of realizations is nowhere near Gaussian.
_SATURATED = 0.8
_CHUNK = 8_000_000  # numbers in a work array


def chunks(count: int, width: int) -> Iterator[slice]:
    """Slices of `count` rows of `width` numbers, few enough at a time to copy."""
    size = max(1, _CHUNK // max(width, 1))
    return (slice(start, start + size) for start in range(0, count, size))


def covariance(fiducial: ArrayLike) -> Floats:
    """The (points, points) covariance of (realizations, points), by equation A.1."""
    values = table(fiducial, "fiducial")
    if len(values) < 2:
        raise InputError("a covariance needs at least two fiducial realizations")
    mean, varies = values.mean(axis=0), ~constant(values)
    total = np.zeros((len(mean), len(mean)))
    for rows in chunks(*values.shape):
        residuals = (values[rows] - mean) * varies
        total += residuals.T @ residuals
    return total / (len(values) - 1)


def correlation(matrix: Floats) -> Floats:
    """A covariance scaled to a unit diagonal. Constant points get zeros."""
    scale = divide(np.ones(1), np.sqrt(np.diag(matrix)))
    scaled = matrix * scale
    scaled *= scale[:, None]
    return scaled


def hartlap(realizations: int, points: int) -> float:
    """The factor that makes the inverse of a sample covariance unbiased.

    >>> round(hartlap(27, 7), 2)
    0.69
    """
    return (realizations - points - 2) / (realizations - 1)


def constant(fiducial: Floats) -> Bools:
    """Which points vary by no more than rounding error."""
    low, high = fiducial.min(axis=0), fiducial.max(axis=0)
    return high - low <= 1e-13 * np.maximum(-low, high)


def set_aside(
    fiducial: Floats, matrix: Floats, points: Ints, keep_saturated: bool, indices: Ints
) -> dict[int, str]:
    """Those of `points` that are constant, saturated or repeat an earlier one, with the reason.

    A reason calls a point by its entry in `indices`.
    """
    n = len(fiducial)
    flat = np.diag(matrix)[points] == 0
    # A value that most realizations share is the median of any fair sample of them.
    usual = np.median(fiducial[:: max(1, n // 200)], axis=0)
    repeats = (fiducial == usual).sum(axis=0)[points]
    saturated = ~flat & (repeats > _SATURATED * n) & (not keep_saturated)
    alike = abs(correlation(matrix[np.ix_(points, points)])) > 1 - DEPENDENT / 2
    twins = np.tril(alike, -1) & ~saturated
    reasons = {}
    for i in np.flatnonzero(flat | saturated | twins.any(axis=1)):
        if flat[i]:
            reason = "constant"
        elif saturated[i]:
            reason = f"saturated: one value in {repeats[i]} of {n} realizations"
        else:
            reason = f"duplicate of point {indices[points[twins[i].argmax()]]}"
        reasons[int(points[i])] = reason
    return reasons


def independent(matrix: Floats, points: Ints) -> Ints:
    """`points` without those that are linear combinations of earlier ones, as in a fixed total."""
    return points[whiten(matrix[np.ix_(points, points)])[0]]


def factor(correlations: Floats) -> Floats:
    """Cholesky factors of (..., d, d). A dependent point gets a pivot below `DEPENDENT`."""
    padded: Floats = correlations + 1e-4 * DEPENDENT * np.eye(correlations.shape[-1])
    return np.linalg.cholesky(padded).astype(np.float64, copy=False)


def whiten(matrix: Floats) -> tuple[Ints, Floats]:
    """The k rows of a covariance that earlier rows don't fix, and their whitener W (k, k).

    values·W has unit covariance, and so W·Wᵀ is the inverse covariance. W is upper triangular.
    """
    kept = np.flatnonzero(np.diag(matrix) > 0)
    while len(kept):
        block = correlation(matrix if len(kept) == len(matrix) else matrix[np.ix_(kept, kept)])
        block.flat[:: len(kept) + 1] += 1e-4 * DEPENDENT
        upper, failed = lapack.dpotrf(block.T, overwrite_a=True)
        weak = np.diag(upper) ** 2 <= DEPENDENT
        if failed:
            weak[failed - 1 :] = np.arange(len(kept) - failed + 1) == 0
        if not weak.any():
            white = lapack.dtrtri(upper, overwrite_c=True)[0]
            white /= np.sqrt(np.diag(matrix))[kept, None]
            return kept, white
        kept = kept[~weak]
    return kept, np.zeros((0, 0))


def whitener(matrix: Floats) -> Floats:
    """W (d, k) such that values·W has unit covariance. Dependent points get no weight."""
    kept, white = whiten(matrix)
    full = np.zeros((len(matrix), len(kept)))
    full[kept] = white
    return full
