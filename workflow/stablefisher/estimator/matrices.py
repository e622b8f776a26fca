"""Linear algebra on covariances and Fisher matrices that may be singular, in any units."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from stablefisher.arrays import Bools, Floats, Ints

# An eigenvalue of a matrix with unit diagonal that is smaller than this is rounding error.
SINGULAR = 1e-12
# A point that keeps less than this share of its variance, given others, adds only rounding error.
DEPENDENT = 1e-9
_CHUNK = 4_000_000  # numbers in a work array


def along(matrix: Floats, directions: Floats) -> Floats:
    """uᵀMu for directions (..., p). With a stack of k matrices, m directions give (k, m)."""
    return ((directions @ matrix) * directions).sum(axis=-1)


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


def marginal_covariance(fisher: Floats, gradients: Floats) -> Floats:
    """gᵀF⁻¹g for gradients (m, p). A quantity that a degeneracy moves has inf, and 0 beside it.

    >>> marginal_covariance(np.ones((2, 2)), np.array([[1.0, 0], [2, 2]])).round(9)
    array([[inf,  0.],
           [ 0.,  4.]])
    """
    root = inverse_root(fisher)
    scale = divide(np.ones(1), np.sqrt(np.diag(fisher)))
    # A bounded quantity's gradient lies wholly within the directions that are measured.
    measured = np.linalg.qr((root @ fisher * scale).T).Q
    scaled = gradients * scale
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


def chunks(count: int, width: int) -> Iterator[slice]:
    """Slices of `count` rows of `width` numbers, few enough at a time to copy."""
    size = max(1, _CHUNK // max(width, 1))
    return (slice(start, start + size) for start in range(0, count, size))


def indicator(labels: Ints, count: int) -> csr_array:
    """(count, n), with a 1 in the row of each of n labels."""
    return csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))), (count, len(labels)))


def constant(fiducial: Floats) -> Bools:
    """Which points vary by no more than rounding error."""
    low, high = fiducial.min(axis=0), fiducial.max(axis=0)
    return high - low <= 1e-13 * np.maximum(-low, high)


def sample_covariance(rows: Floats) -> Floats:
    """The (points, points) covariance of (realizations, points), by the paper's equation A.1."""
    mean, varies = rows.mean(axis=0), ~constant(rows)
    total = np.zeros((len(mean), len(mean)))
    for some in chunks(*rows.shape):
        residuals = (rows[some] - mean) * varies
        total += residuals.T @ residuals
    return total / (len(rows) - 1)


def submatrix(matrix: Floats, points: Ints) -> Floats:
    """The rows and columns of those points, without a copy if they are all."""
    every = np.array_equal(points, np.arange(len(matrix)))
    return matrix if every else matrix[np.ix_(points, points)]


def correlation(matrix: Floats) -> Floats:
    """A covariance scaled to a unit diagonal. Constant points get zeros."""
    scale = divide(np.ones(1), np.sqrt(np.diag(matrix)))
    scaled = matrix * scale
    scaled *= scale[:, None]
    return scaled


def independent(matrix: Floats, points: Ints) -> Ints:
    """`points` without those that are linear combinations of earlier ones, as in a fixed total."""
    return points[whiten(submatrix(matrix, points))[0]]


def whiten(matrix: Floats) -> tuple[Ints, Floats]:
    """The k rows of a covariance that earlier rows don't fix, and their whitener W (k, k).

    values·W has unit covariance, and so W·Wᵀ is the inverse covariance. W is upper triangular.
    """
    kept = np.flatnonzero(np.diag(matrix) > 0)
    while len(kept):
        block = correlation(submatrix(matrix, kept))
        block.flat[:: len(kept) + 1] += 1e-4 * DEPENDENT
        upper, failed = lapack.dpotrf(block.T, overwrite_a=True)
        weak = np.diag(upper) ** 2 <= DEPENDENT
        if failed:
            weak[failed - 1] = True
            weak[failed:] = False  # since the factor stops there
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


def standardised(values: Floats) -> Floats:
    """Each column less its mean, over its standard deviation."""
    return divide(values - values.mean(axis=0), values.std(axis=0))


def measured_directions(fisher: Floats) -> Floats:
    """(m, p) those that set the marginal errors of parameters with any effect, or else the axes."""
    axes, measured = np.eye(len(fisher)), np.diag(fisher) > 0
    return least_directions(fisher, axes[measured]) if measured.any() else axes
