"""The paper's estimate, and its two uses of the KL divergence: to choose and test points."""

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError
from stablefisher.estimator.matrices import DEPENDENT, SINGULAR, correlation, whitener
from stablefisher.fisher.result import Convergence, Estimate, Example, posterior
from stablefisher.paper.derivatives import Axes

_BITS = 1 / (2 * np.log(2))
_CHUNK = 200_000  # numbers in a work array: it should stay in the processor's cache
_CURVE_DRAWS = 500
_EXAMPLES = 4


def kl_divergence(fisher: Floats, reference: Floats) -> Floats:
    """KL(posterior ‖ reference posterior) in bits (equation 3.5), from their Fisher matrices.

    `fisher` is (..., p, p) and `reference` (p, p). It is inf if either is singular.
    """
    covariance, log_det = _invert_many(np.moveaxis(fisher, (-2, -1), (0, 1)))
    log_det_reference = _invert_many(reference)[1]
    if np.isinf(log_det_reference):
        return np.full(log_det.shape, np.inf)
    trace = np.tensordot(reference, covariance, 2)
    kl = _BITS * (trace - len(reference) + log_det - log_det_reference)
    return np.where(np.isinf(log_det), np.inf, np.maximum(kl, 0.0))


def mean_kl(axes: Axes, sets: Ints) -> tuple[Floats, Floats]:
    """For each of the (sets, d): the mean over k of KL(F_k⁻¹ ‖ ⟨F_k⁻¹⟩), and ln det ⟨F_k⁻¹⟩.

    k runs over the realizations that every parameter has. The trace in equation 3.5 averages
    to p, which leaves only the determinants. Both are inf for a set with a singular F_k.
    """
    rows, size = axes.rows.min(), sets.shape[1]
    slopes = np.array([d.difference[:rows].T for d in axes.derivatives.values()])
    scatter = axes.inputs.covariance.scatter
    used, sets = np.unique(sets, return_inverse=True)
    slopes, scatter = slopes[:, used], scatter[used]
    correlations = correlation(axes.inputs.covariance.of_points(used))
    kl, volume = [], []
    for chunk in np.array_split(sets, min(len(sets), 1 + sets.size * slopes[:, 0].size // _CHUNK)):
        # A dependent point gets a pivot below `DEPENDENT`.
        padded = correlations[chunk[:, :, None], chunk[:, None, :]] + 1e-4 * DEPENDENT * np.eye(
            size
        )
        factors = np.linalg.cholesky(padded)
        white = (np.linalg.inv(factors) / scatter[chunk][:, None, :]) @ slopes[:, chunk]
        covariances, log_dets = _invert_many(np.einsum("asik,bsik->absk", white, white))
        log_det = _invert_many(covariances.mean(axis=-1))[1]
        pivots = factors[:, range(size), range(size)].min(axis=1) ** 2
        regular = np.isfinite(log_det + log_dets.mean(axis=-1)) & (pivots > DEPENDENT)
        kl.append(np.where(regular, _BITS * (log_det + log_dets.mean(axis=-1)), np.inf))
        volume.append(np.where(regular, log_det, np.inf))
    return np.maximum(np.concatenate(kl), 0.0), np.concatenate(volume)


def standard_fisher(axes: Axes, points: Ints) -> Estimate:
    """Equation A.3 with the mean differences."""
    mean = np.array([slopes.mean(axis=0) for slopes in _white_slopes(axes, points)])
    return posterior(axes.inputs.total(mean @ mean.T))


def convergence(axes: Axes, points: Ints, rng: np.random.Generator) -> Convergence:
    """How far forecasts from random subsets of the realizations lie from that with all."""
    n, settings = axes.rows.max(), axes.inputs.settings
    quoted = settings.kl_realizations or min(round(0.6 * n), n - 1)
    if quoted >= n:
        raise InputError(f"kl_realizations must be less than the {n} realizations there are")
    shown = np.unique(np.ceil(quoted / 2.0 ** np.arange(_EXAMPLES)).astype(int))
    sizes = np.union1d(shown, [(quoted + n) // 2])
    slopes = _white_slopes(axes, points)
    whole = standard_fisher(axes, points)
    percentiles, examples = [], []
    for size in sizes.tolist():
        draws = settings.kl_draws if size == quoted else min(settings.kl_draws, _CURVE_DRAWS)
        batch = max(1, _CHUNK // n)
        parts = [_draw(slopes, size, min(batch, draws - i), rng) for i in range(0, draws, batch)]
        fishers = axes.inputs.total(np.concatenate(parts))
        kl = kl_divergence(fishers, whole.fisher)
        percentiles.append(np.percentile(kl, [16, 50, 84], method="nearest"))
        if size in shown:
            examples.append(Example(size, posterior(fishers[0].copy()), float(kl[0])))
    row = int(np.searchsorted(sizes, quoted))
    indices = axes.inputs.indices[points]
    return Convergence(indices, whole, sizes, np.array(percentiles), row, tuple(examples))


def _white_slopes(axes: Axes, points: Ints) -> list[Floats]:
    inputs = axes.inputs
    white = whitener(inputs.covariance.of_points(points))
    white *= np.sqrt(inputs.region_sizes[inputs.covariance.blocks[points], None])
    return [slopes.difference[:, points] @ white for slopes in axes.derivatives.values()]


def _draw(slopes: list[Floats], size: int, draws: int, rng: np.random.Generator) -> Floats:
    """(draws, p, p) from `size` random rows. A parameter with fewer rows gives the same share."""
    most = max(map(len, slopes))
    keys = rng.random((draws, most))
    weights = {}
    for n in set(map(len, slopes)):
        count = max(1, round(size * n / most))
        last = np.partition(keys[:, :n], count - 1, axis=1)[:, count - 1, None]
        weights[n] = (keys[:, :n] <= last) / count
    means = np.stack([weights[len(rows)] @ rows for rows in slopes], axis=1)
    return means @ means.mT


def _invert_many(matrices: Floats) -> tuple[Floats, Floats]:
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
