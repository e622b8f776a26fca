"""The shift of the best fit that a systematic in the data vector would cause, to first order."""

import numpy as np
from scipy.special import stdtrit

from stablefisher.arrays import Floats
from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.matrices import inverse_root
from stablefisher.fisher.result import Shift
from stablefisher.fisher.tuning import TAIL


def shifts(errors: CorrectedErrors, systematic: Floats, lower_limits: bool) -> dict[str, Shift]:
    """By parameter and derived one, for a change (D,) of the points. Unbounded ones have none.

    The slopes' noise is independent of the systematic, so it doesn't bias their product. It biases
    only the Fisher matrix, and the corrected one is used.
    """
    debiased, every = errors.debiased, errors.every
    slopes, change = debiased.white, errors.whitening(systematic[None])[0]
    root = inverse_root(errors.estimate.fisher)
    response = debiased.scale * root.T @ root
    moved, weights = response @ slopes.mean @ change, every.gradients @ response
    shift, estimators = every.gradients @ moved, weights @ slopes.mean
    unfitted = change - moved @ slopes.mean

    # How each seed's noise, and the covariance's, would change the shift.
    pulls = slopes.residuals @ unfitted @ weights.T - (moved @ slopes.residuals) @ estimators.T
    derivatives = stdtrit(slopes.freedom.min(), 1 - TAIL) * np.linalg.norm(pulls, axis=0)
    most = np.linalg.norm(estimators, axis=1) * np.linalg.norm(unfitted)
    covariance = debiased.covariance.reach * np.hypot(most, estimators @ unfitted) / np.sqrt(2)

    found = {}
    for k in np.flatnonzero(np.isfinite(every.sigma)):
        sigma, noise, full = every.sigma[k], every.noise_interval[k], every.interval[k]
        reach = np.inf
        if np.isfinite(full[1]) and not lower_limits:
            # Both are for the estimated Fisher matrix, and the true one may be smaller.
            reach = np.hypot(derivatives[k], covariance[k]) * noise[1] / sigma
            reach += abs(sigma / full - sigma / noise).max() * (abs(shift[k]) + most[k])
        ends = shift[k] + np.array([-reach, reach])
        found[every.names[k]] = Shift(float(shift[k]), float(shift[k] / sigma), ends, ends / sigma)
    return found
