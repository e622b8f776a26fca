"""Coulton & Wandelt's compressed and combined Fisher estimates, as cross-checks."""

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.fisher.compression.holdout import halves
from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.matrices import from_modes, inverse_root, posterior, relative_modes
from stablefisher.fisher.result import CrossChecks


def split_estimates(compressing: Floats, measuring: Floats) -> tuple[Floats, Floats]:
    """Compressed and combined Fisher matrices, from two independent whitened slopes (p, d).

    The first defines p optimal summaries, and the second gives their derivatives. The combined
    matrix is the geometric mean of the result and the second's standard Fisher matrix.
    """
    summaries = measuring @ (inverse_root(compressing @ compressing.T) @ compressing).T
    compressed, standard = summaries @ summaries.T, measuring @ measuring.T
    ratios, directions = relative_modes(compressed, standard)
    return compressed, from_modes(np.sqrt(np.maximum(ratios, 0)), directions, standard)


def cross_checks(errors: CorrectedErrors) -> CrossChecks | None:
    """The estimates on the reported vector and slopes, averaged over splits into halves."""
    inputs, debiased, slopes = errors.inputs, errors.debiased, errors.debiased.white
    seeds = np.count_nonzero(slopes.shares, axis=0)
    if errors.unassessed.any() or not seeds.any() or seeds[seeds > 0].min() < 4:
        return None
    estimates = [
        split_estimates(slopes.mean_from(half.seeds), slopes.mean_from(~half.seeds))
        for half in halves(inputs, slopes)
    ]
    compressed, combined = map(debiased.total, np.mean(estimates, axis=0))
    return CrossChecks(errors.standard, posterior(compressed), posterior(combined))
