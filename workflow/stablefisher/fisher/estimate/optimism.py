"""How much better a vector looks for having been chosen on the realizations that judge it.

These are the formulas of "Optimism" in docs/estimator.md.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.fisher.compression.holdout import Half
from stablefisher.fisher.estimate.debiased import DebiasedFisher
from stablefisher.fisher.matrices import divide


class Trial(NamedTuple):
    """The vector that was chosen on one half, measured on all realizations."""

    debiased: DebiasedFisher
    half: Half


def advantage(trial: Trial, directions: Floats) -> Floats:
    """(2, m) half the gap in information between the half and the rest, along each direction.

    The first row comes from the derivatives, in standard deviations of the information. The second
    comes from the covariance, in its logarithm. For a vector that was fixed beforehand, a half and
    its complement give opposite values. For one that was chosen on the half, the mean is the
    optimism that choosing on all realizations would have.
    """
    noise, covariance = trial.debiased.noise, trial.debiased.covariance
    gap = trial.half.seed_signs @ noise.influence(directions)
    derivative = divide(gap, noise.moments(directions).scatter())
    return np.array([derivative, trial.half.fiducial_signs @ covariance.influence(directions)])


def optimism(trials: Sequence[Trial], directions: Floats) -> Floats:
    """(2, m) for O: the mean advantage of the vectors on the halves that chose them, or 0."""
    if not trials:
        return np.zeros((2, len(directions)))
    return np.maximum(np.mean([advantage(trial, directions) for trial in trials], axis=0), 0.0)
