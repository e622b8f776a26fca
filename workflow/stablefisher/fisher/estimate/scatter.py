"""How the best linear estimate of each parameter scatters over the fiducial realizations.

The Fisher matrix gives that scatter's standard deviation whatever the distribution. But it is a
68% error only if the distribution is near a Gaussian.
"""

import numpy as np
from scipy.special import erf

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.matrices import chunks, divide
from stablefisher.fisher.result import Scatter
from stablefisher.fisher.tuning import MISSHAPEN, SHAPE_STANDARD_ERRORS, SKEWED

_EDGES = np.linspace(-5, 5, 41)


def _estimates(errors: CorrectedErrors) -> Floats:
    """(N, p) each parameter's estimate in each fiducial realization, in its own scatter."""
    return _standardised(errors.debiased.covariance.scores @ errors.debiased.marginal_directions.T)


def outlying_points(errors: CorrectedErrors) -> Ints:
    """If some estimate scatters far from a Gaussian, the usable points that do so too."""
    covariance, usable = errors.inputs.covariance, errors.inputs.usable
    if not far_from_gaussian(*_shape(_estimates(errors)), covariance.realizations).any():
        return usable[:0]
    parts = [usable[some] for some in chunks(len(usable), len(covariance.rows))]
    skewness, width = np.hstack([_shape(_standardised(covariance.rows[:, part])) for part in parts])
    return usable[far_from_gaussian(skewness, width, covariance.realizations)]


def estimator_scatter(
    errors: CorrectedErrors, outlying: Ints, other: CorrectedErrors | None
) -> Scatter:
    """The estimates' distribution. `other` is the forecast without the outlying points."""
    values = _estimates(errors)
    skewness, width = _shape(values)
    counts = [np.histogram(np.clip(one, *_EDGES[[0, -1]]), _EDGES)[0] for one in values.T]
    return Scatter(
        edges=_EDGES,
        counts=np.array(counts),
        skewness=skewness,
        central_width=width,
        outlying_points=errors.inputs.indices[outlying],
        sigma_without=other.estimate.sigma if other else None,
        interval_without=other.interval if other else None,
    )


def far_from_gaussian(skewness: Floats, width: Floats, realizations: float) -> Bools:
    """Which of the distributions with this skewness and central width are."""
    limits = SHAPE_STANDARD_ERRORS * np.array([np.sqrt(6), 0.65]) / np.sqrt(realizations)
    return (abs(skewness) > max(SKEWED, limits[0])) | (abs(width - 1) > max(MISSHAPEN, limits[1]))


def _standardised(values: Floats) -> Floats:
    return divide(values - values.mean(axis=0), values.std(axis=0))


def _shape(values: Floats) -> tuple[Floats, Floats]:
    """The skewness and the central width of each standardised column."""
    # The quantiles of counts jump, so each count is spread over the gap to the next.
    gaps = np.diff(np.sort(values, axis=0), axis=0)
    tied = gaps < 1e-9
    gap = np.where(tied.mean(axis=0) > 0.5, np.where(tied, np.inf, gaps).min(axis=0), 0)
    offsets = np.random.default_rng(0).uniform(-0.5, 0.5, (len(values), 1))
    spread = values + offsets * np.where(np.isfinite(gap), gap, 0)
    width = np.quantile(abs(spread), erf(np.sqrt(0.5)), axis=0)
    return (values**3).mean(axis=0), np.where(values.any(axis=0), width, 1.0)
