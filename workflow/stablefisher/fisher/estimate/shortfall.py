"""How many more realizations would bring every interval within the tolerance."""

from typing import NamedTuple

import numpy as np

from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.matrices import along
from stablefisher.fisher.tuning import TOLERANCE

# The room that the tolerance leaves in the logarithm of the information, below and above.
_ROOM = 2 * np.log([1 + TOLERANCE, 1 / (1 - TOLERANCE)])
# The two kinds of noise add in quadrature, so either is a limit once it takes this much room.
_FAIR_SHARE = np.sqrt(0.5)
# Advice aims this far inside the tolerance, since the next interval will scatter too.
_AIM = 0.8
_LEAST_GROWTH = 0.5


class Shortfall(NamedTuple):
    """What to add, as a share of what there is. 0 means that this kind is not the limit."""

    derivatives: float
    covariance: float


def shortfall(errors: CorrectedErrors) -> Shortfall:
    """From the widths that each kind of noise gives the intervals, and how those widths scale."""
    inputs, debiased, quoted = errors.inputs, errors.debiased, errors.quoted
    sigma, directions = quoted.sigma, quoted.directions
    # Take the estimate for the truth, or where there is none, the most that is still allowed.
    total = along(debiased.regularised, directions)
    total = np.where(np.isinf(sigma), quoted.noise_interval[:, 0] ** -2, total)
    from_data = np.clip(1 - along(inputs.prior, directions) / total, 0, 1)
    total /= debiased.scale

    moments = debiased.noise.moments(directions)
    reach = (moments.quantile / total) ** 2
    linear, quadratic = reach * 4 * moments.gain * from_data * total, reach * moments.floor
    allowed = 1 - np.exp(-_ROOM[0])
    derivative = np.sqrt(linear + quadratic).max() / allowed

    low, _, high = debiased.covariance.factors(directions, quoted.marginalised)
    centre = debiased.covariance.hartlap
    covariance = (np.log([centre / low, high / centre]) / _ROOM[:, None] * from_data).max()

    limits = np.array([derivative, covariance]) >= min(_FAIR_SHARE, max(derivative, covariance))
    target = _AIM * (_FAIR_SHARE if limits.all() else np.sqrt(1 - min(derivative, covariance) ** 2))
    # linear/f + quadratic/f² is the squared reach with f times the realizations.
    goal = (target * allowed) ** 2
    factor = ((linear + np.sqrt(linear**2 + 4 * goal * quadratic)) / (2 * goal)).max()
    growth = np.maximum([factor - 1, (covariance / target) ** 2 - 1], _LEAST_GROWTH)
    # Only the covariance's degrees of freedom need to grow.
    share = min(debiased.covariance.freedom / inputs.covariance.realizations, 1)
    return Shortfall(*(growth * [1, share] * limits).tolist())
