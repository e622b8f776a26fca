"""A covariance matrix as a suite that has only fiducial rows.

The rows are Gaussian ones, drawn so that their sample covariance is exactly the matrix. Gaussian
realizations hold nothing beyond their sample covariance, so these rows serve as the user's own
would to show what choosing a vector on half of them does.
"""

from pathlib import Path
from typing import Literal

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.suite.matching import Rows, suite_of
from stablefisher.suite.model import EXACT, Suite
from stablefisher.suite.numbers import load_numbers

MAX_SIZE = 5_000
_SPARE_ROWS = 500  # beyond the matrix's rank
_ROUNDING = 1e-3  # of a correlation, as a text file with four digits leaves it


def read_matrix(path: Path, realizations: int | Literal["exact"]) -> Suite:
    """The suite for the matrix in a text or .npy file."""
    if not path.is_file():
        raise InputError("no such file")
    file = load_numbers(path)
    if file.grid:
        file.grid.require_numbers(range(file.values.shape[1]))
    return matrix_suite(file.values, realizations)


def matrix_suite(matrix: Floats, realizations: int | Literal["exact"]) -> Suite:
    """The suite for a sample covariance of so many realizations, or for one without noise."""
    count = EXACT if realizations == "exact" else realizations
    root = _root(matrix, most=count - 1)
    rows = min(count, len(root) + _SPARE_ROWS)
    draws = np.random.default_rng(0).normal(size=(rows, len(root)))
    white = np.linalg.qr(draws - draws.mean(axis=0)).Q * np.sqrt(rows - 1)
    fiducial = Rows({}, [str(row) for row in range(rows)])
    return suite_of(
        [fiducial],
        white @ root,
        {},
        volume_note="one realization of the given matrix",
        stands_for=count,
    )


def _root(matrix: Floats, most: int) -> Floats:
    """R (rank, D) with RᵀR = matrix, or an `InputError` if that is no covariance of such a rank."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"a covariance is a square matrix, but this has the shape {matrix.shape}")
    if len(matrix) > MAX_SIZE:
        raise InputError(f"the matrix has {len(matrix):,} rows; the limit is {MAX_SIZE:,}")
    if not np.isfinite(matrix).all() or (np.diag(matrix) < 0).any():
        raise InputError("the matrix has a negative variance, or a value that is not finite")
    scatter = np.sqrt(np.diag(matrix))
    units = np.where(scatter > 0, scatter, 1)
    correlation = matrix / np.outer(units, units)
    if abs(correlation - correlation.T).max() > _ROUNDING:
        raise InputError("the matrix is not symmetric, so it is no covariance")

    values, vectors = np.linalg.eigh(correlation)
    if values[0] < -_ROUNDING * np.sqrt(len(values)):
        raise InputError("the matrix gives a combination of the points a negative variance")
    # Rounding lifts the empty directions of a singular matrix about as far as it lowers others.
    kept = values > max(-3 * values[0], 1e-12)
    if kept.sum() > most:
        raise InputError(
            f"the matrix has rank {kept.sum()}, which needs more than {most + 1} realizations"
        )
    return (vectors[:, kept] * np.sqrt(values[kept])).T * scatter
