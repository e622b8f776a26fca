"""The points of a statistic for which its covariance has no inverse, or is not a survey's."""

from collections.abc import Callable

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.covariance.sample import Covariance
from stablefisher.fisher.matrices import DEPENDENT, correlation
from stablefisher.fisher.runs import Runs
from stablefisher.fisher.tuning import SATURATED


def unusable_points(
    fiducial: Floats, matrix: Floats, points: Ints, keep_saturated: bool, name: Callable[[int], str]
) -> dict[int, str]:
    """Those of `points` that are constant, saturated or repeat an earlier one, with the reason."""
    n = len(fiducial)
    flat = np.diag(matrix)[points] == 0
    # A value that most realizations share is the median of any fair sample of them.
    usual = np.median(fiducial[:: max(1, n // 200)], axis=0)
    repeats = (fiducial == usual).sum(axis=0)[points]
    saturated = ~flat & (repeats > SATURATED * n) & (not keep_saturated)
    alike = abs(correlation(matrix[np.ix_(points, points)])) > 1 - DEPENDENT / 2
    twins = np.tril(alike, -1) & ~saturated
    reasons = {}
    for i in np.flatnonzero(flat | saturated | twins.any(axis=1)):
        if flat[i]:
            reason = "constant"
        elif saturated[i]:
            reason = f"saturated: one value in {repeats[i]} of {n} realizations"
        else:
            reason = f"duplicate of {name(points[twins[i].argmax()])}"
        reasons[int(points[i])] = reason
    return reasons


def unscalable_points(covariance: Covariance, runs: Runs) -> Ints:
    """Those that are scaled to a larger volume, though their variance doesn't fall with it."""
    ratios = np.array([region.volume_ratio for region in covariance.regions])
    flagged = False if runs.source.unscalable is None else runs.source.unscalable
    return np.flatnonzero(flagged & (ratios[covariance.point_regions] > 1))
