"""The errors against the number of realizations, and the selections side by side."""

import numpy as np

from stablefisher.arrays import Ints
from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.inputs import SPARE_REALIZATIONS, Inputs
from stablefisher.fisher.paper.divergence import standard_fisher
from stablefisher.fisher.result import ErrorTrend, Selection

_STAGES = 7


def summarise(corrected: CorrectedErrors) -> Selection:
    """The errors before and after correction, with the corrected forecast's kind of covariance."""
    inputs, points = corrected.inputs, corrected.points
    plain = standard_fisher(inputs, points, inputs.settings.covariance)
    return Selection(points, plain.sigma, corrected.estimate.sigma, corrected.interval)


def derivative_growth(corrected: CorrectedErrors) -> ErrorTrend | None:
    """With the first rows of the variations. A parameter with fewer keeps what it has of them."""
    inputs = corrected.inputs
    if not inputs.assessable:
        return None
    counts = _counts(inputs.variation_groups, 2)
    every = np.arange(len(inputs.fiducial))
    return _growth(corrected, counts, [inputs.take(every, np.arange(n)) for n in counts])


def covariance_growth(corrected: CorrectedErrors) -> ErrorTrend:
    """With the first rows of the fiducial."""
    inputs, points = corrected.inputs, corrected.points
    every = np.arange(inputs.rows.max())
    counts = _counts(inputs.fiducial_groups, len(points) + SPARE_REALIZATIONS)
    parts = [inputs.take(np.arange(n), every) for n in counts]
    # Sparse counts may not have varied yet in the first few realizations.
    parts = [part for part in parts if len(part.independent(points)) == len(points)]
    return _growth(corrected, np.array([len(part.fiducial) for part in parts]), parts)


def _counts(groups: Ints, fewest: int) -> Ints:
    """Numbers of rows from an eighth to all, evenly in the logarithm, in whole groups."""
    ends = np.append(np.flatnonzero(np.diff(groups)) + 1, len(groups))
    wanted = np.geomspace(max(fewest, len(groups) / 8), len(groups), _STAGES)
    return np.unique(ends[np.searchsorted(ends, wanted - 1e-6)])


def _growth(corrected: CorrectedErrors, counts: Ints, parts: list[Inputs]) -> ErrorTrend:
    stages = [summarise(corrected.on(part)) for part in parts]
    return ErrorTrend(
        counts,
        np.array([stage.uncorrected for stage in stages]),
        np.array([stage.sigma for stage in stages]),
        np.array([stage.sigma_interval for stage in stages]),
    )
