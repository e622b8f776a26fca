"""The paper's two uses of the KL divergence: to choose points, and to test convergence."""

from itertools import combinations
from math import comb

import numpy as np

from stablefisher.arrays import Floats, Ints, thinned
from stablefisher.errors import InputError
from stablefisher.fisher.matrices import (
    DEPENDENT,
    correlation,
    factor,
    invert_many,
    posterior,
    whitener,
)
from stablefisher.fisher.paper.derivatives import Axes
from stablefisher.fisher.result import Convergence, Estimate, Example

MAX_EXHAUSTIVE_SETS = 200_000
# Every equally spaced set of 13 is tried for up to 350 valid points, and an even sample beyond.
MAX_STRIDE_SETS = 5_000
_BITS = 1 / (2 * np.log(2))
_CHUNK = 200_000  # numbers in a work array: it should stay in the processor's cache
_CURVE_DRAWS = 500
_EXAMPLES = 4


def kl_divergence(fisher: Floats, reference: Floats) -> Floats:
    """KL(posterior ‖ reference posterior) in bits (equation 3.5), from their Fisher matrices.

    `fisher` is (..., p, p) and `reference` (p, p). It is inf if either is singular.
    """
    covariance, log_det = invert_many(np.moveaxis(fisher, (-2, -1), (0, 1)))
    log_det_reference = invert_many(reference)[1]
    if np.isinf(log_det_reference):
        return np.full(log_det.shape, np.inf)
    trace = np.tensordot(reference, covariance, 2)
    kl = _BITS * (trace - len(reference) + log_det - log_det_reference)
    return np.where(np.isinf(log_det), np.inf, np.maximum(kl, 0.0))


def candidate_sets(n_valid: int, size: int, search: str) -> Ints:
    """(sets, size) positions among the valid points, the widest stride first."""
    if search == "exhaustive":
        if comb(n_valid, size) > MAX_EXHAUSTIVE_SETS:
            raise InputError(
                f"an exhaustive search for {size} of {n_valid} valid points would try more than "
                f"{MAX_EXHAUSTIVE_SETS:,} sets: use search: stride, or cut or thin the points"
            )
        return np.array(list(combinations(range(n_valid), size)))
    widest = (n_valid - 1) // (size - 1) if size > 1 else 1
    strides = np.arange(widest, 0, -1)
    counts = n_valid - strides * (size - 1)
    starts = np.concatenate([np.arange(count) for count in counts])
    sample = thinned(len(starts), MAX_STRIDE_SETS)
    return starts[sample, None] + np.repeat(strides, counts)[sample, None] * np.arange(size)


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
        factors = factor(correlations[chunk[:, :, None], chunk[:, None, :]])
        white = (np.linalg.inv(factors) / scatter[chunk][:, None, :]) @ slopes[:, chunk]
        covariances, log_dets = invert_many(np.einsum("asik,bsik->absk", white, white))
        log_det = invert_many(covariances.mean(axis=-1))[1]
        pivots = factors[:, range(size), range(size)].min(axis=1) ** 2
        regular = np.isfinite(log_det + log_dets.mean(axis=-1)) & (pivots > DEPENDENT)
        kl.append(np.where(regular, _BITS * (log_det + log_dets.mean(axis=-1)), np.inf))
        volume.append(np.where(regular, log_det, np.inf))
    return np.maximum(np.concatenate(kl), 0.0), np.concatenate(volume)


def steadiest(axes: Axes, valid: Ints, size: int) -> Ints:
    """The `size` valid points with the least mean KL; among equals, with the smallest errors."""
    if len(valid) <= size:
        return valid
    sets = valid[candidate_sets(len(valid), size, axes.inputs.settings.search)]
    kl, volume = mean_kl(axes, sets)
    # Mean or noise-free derivatives tie at zero, and rounding error must not decide.
    return sets[np.lexsort((volume.round(6), kl.round(9)))[0]]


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
    white *= np.sqrt(inputs.region_sizes[inputs.covariance.point_regions[points], None])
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
