"""Linear algebra on Fisher matrices that may be singular, in any units."""

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.fisher.result import Estimate

# An eigenvalue of a matrix with unit diagonal that is smaller than this is rounding error.
SINGULAR = 1e-12


def along(matrices: Floats, directions: Floats) -> Floats:
    """uᵀMu for each of the matrices (..., p, p) and directions (m, p): shape (..., m)."""
    return ((matrices @ directions.T) * directions.T).sum(axis=-2)


def divide(top: Floats, bottom: Floats, otherwise: float = 0.0) -> Floats:
    """top / bottom where the bottom is positive."""
    out = np.full(np.broadcast(top, bottom).shape, otherwise)
    return np.divide(top, bottom, out=out, where=bottom > 0)


def first_lowest(scores: Floats | list[float]) -> int:
    """The index of the first of the lowest, so that rounding error makes no difference."""
    return int(np.argmax(np.less_equal(scores, np.min(scores) + 1e-6)))


def error(information: Floats) -> Floats:
    """1/√information, and inf where there is none."""
    return np.sqrt(divide(np.ones(1), information, np.inf))


def inverse_root(matrix: Floats) -> Floats:
    """Directions V (rank, p) with V·matrix·Vᵀ = 1. VᵀV is a generalised inverse."""
    scale = divide(np.ones(1), np.sqrt(np.diag(matrix)))
    values, vectors = np.linalg.eigh(matrix * np.outer(scale, scale))
    kept = values > SINGULAR
    return (vectors[:, kept] / np.sqrt(values[kept])).T * scale


def relative_modes(matrix: Floats, reference: Floats) -> tuple[Floats, Floats]:
    """Rising ratios (rank,) of `matrix` to `reference`, and their directions (rank, p).

    Both matrices are diagonal in these directions, and the reference is 1 along each.
    """
    root = inverse_root(reference)
    ratios, vectors = np.linalg.eigh(root @ matrix @ root.T)
    return ratios, vectors.T @ root


def from_modes(ratios: Floats, directions: Floats, reference: Floats) -> Floats:
    """The matrix that has these ratios to `reference`: the reverse of `relative_modes`."""
    duals = directions @ reference
    return duals.T @ (ratios[:, None] * duals)


def posterior(fisher: Floats) -> Estimate:
    """Invert a Fisher matrix. A parameter that takes part in a degeneracy is unbounded.

    >>> posterior(np.array([[1.0, 1, 0], [1, 1, 0], [0, 0, 4]])).sigma
    array([inf, inf, 0.5])
    """
    root = inverse_root(fisher)
    covariance = root.T @ root
    # covariance·fisher projects on what is measured, which holds all of a bounded parameter.
    scale = divide(np.ones(1), np.sqrt(np.diag(fisher)))
    basis = np.linalg.qr((root @ fisher * scale).T).Q
    unbounded = (basis**2).sum(axis=1) < 1 - SINGULAR
    covariance[unbounded] = covariance[:, unbounded] = 0.0
    covariance[unbounded, unbounded] = np.inf
    return Estimate(fisher, covariance, np.sqrt(np.diag(covariance)))


def invert_many(matrices: Floats) -> tuple[Floats, Floats]:
    """Inverses and log-determinants of small symmetric matrices (p, p, ...).

    The log-determinant of a singular one is -inf, and its inverse is finite but meaningless.
    Sweeping all at once is several times faster than a LAPACK call for each.
    """
    swept = matrices.copy()
    log_det = np.zeros(matrices.shape[2:])
    for i in range(len(swept)):
        regular = swept[i, i] > SINGULAR * abs(matrices[i, i])
        pivot = np.where(regular, swept[i, i], 1.0)
        log_det += np.where(regular, np.log(pivot), -np.inf)
        column = swept[i] * regular
        row = column / pivot
        for j in range(len(swept)):
            swept[j] -= column[j] * row
        swept[i], swept[:, i], swept[i, i] = row, row, -1 / pivot
    return -swept, log_det
