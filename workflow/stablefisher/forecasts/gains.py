"""The 90% interval on a gain: the ratio of two errors from the same realizations.

Each error's interval reaches some way in its logarithm, for three causes: the noise of the
covariance, that of the derivatives, and the slopes' possible bias. For each cause the two reaches
add in quadrature, less the part that the two forecasts share. docs/estimator.md has the formulas.
"""

from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.estimator.derivative_noise import trace_of_square
from stablefisher.estimator.matrices import along, divide, indicator
from stablefisher.fisher.errors import CorrectedErrors

_MOST_SEEDS = 1_200  # as many as the fits ever pool them into


class Side(NamedTuple):
    """One of m errors of one forecast."""

    errors: CorrectedErrors
    sigma: float
    direction: Floats  # (p,) along which the information is 1/σ²
    marginalised: int  # how many other parameters without a prior that is a minimum over
    noise_interval: Floats  # (2,)
    interval: Floats  # (2,) as it is reported

    @property
    def scale(self) -> float:
        """From the raw information along the direction to its share of 1/σ²."""
        return self.errors.debiased.scale * self.sigma**2

    @property
    def from_data(self) -> float:
        """The share of 1/σ² that is not the priors'."""
        prior = along(self.errors.inputs.prior, self.direction[None]).item()
        return float(np.clip(1 - prior * self.sigma**2, 0, 1))


def sides(errors: CorrectedErrors, reported: Floats) -> list[Side]:
    """Each error of one forecast, whose intervals are `reported` (m, 2)."""
    every = errors.every
    each = every.sigma, every.directions, every.marginalised, every.noise_interval, reported
    return [Side(errors, *values) for values in zip(*each, strict=True)]


def ratio_interval(top: Side, bottom: Side) -> Floats:
    """(2,) the interval on `top.sigma / bottom.sigma`. An end at 0 or inf is no limit."""
    if not np.isfinite([top.sigma, bottom.sigma]).all():
        with np.errstate(invalid="ignore", divide="ignore"):
            ends = top.interval / bottom.interval[::-1]
        return np.where(np.isnan(ends), [0, np.inf], ends)
    (centre, reaches), (other_centre, other_reaches) = _reaches(top), _reaches(bottom)
    # The ratio is lowest where the one error is at its lowest and the other at its highest.
    apart = np.hypot(reaches, other_reaches[:, ::-1])
    unshared = _unshared(top, bottom, reaches.mean(axis=1), other_reaches.mean(axis=1))
    reach = np.linalg.norm(np.where(np.isinf(apart), 1, unshared[:, None]) * apart, axis=0)
    # Halves can overstate the optimism of a choice, so the interval also holds for none.
    optimism = _optimism(bottom) - _optimism(top)
    reach = np.hypot(reach, np.maximum([-optimism, optimism], 0))
    ends = centre - other_centre + reach * [-1, 1]
    return top.sigma / bottom.sigma * np.exp([min(ends[0], 0), max(ends[1], 0)])


def _reaches(side: Side) -> tuple[float, Floats]:
    """In ln σ: the interval's centre, and (3, 2) how far each cause takes it down and up."""
    covariance = side.errors.debiased.covariance
    factors = covariance.factors(side.direction[None], np.array([side.marginalised]))[:, 0]
    high, centre, low = -np.log1p(side.from_data * (factors / covariance.hartlap - 1)) / 2
    noise, whole = (
        np.maximum((np.log(ends / side.sigma) - centre) * [-1, 1], 0)
        for ends in (side.noise_interval, side.interval)
    )
    from_covariance = np.minimum([centre - low, high - centre], noise)
    bias = np.subtract(whole, noise, out=np.zeros(2), where=np.isfinite(noise))
    return centre, np.array([from_covariance, np.sqrt(noise**2 - from_covariance**2), bias])


def _optimism(side: Side) -> float:
    """How far the allowance for the vector's choice raised ln σ."""
    return float(
        np.log1p(side.scale * along(side.errors.debiased.optimism, side.direction[None]).item()) / 2
    )


def _unshared(top: Side, bottom: Side, ours: Floats, theirs: Floats) -> Floats:
    """(3,) for each cause, the reach of the difference over that of two independent errors.

    `ours` and `theirs` (3,) are each cause's reach in the two errors.
    """
    if not _same_realizations(top.errors, bottom.errors):
        return np.ones(3)
    link = _correlation(top, bottom)
    shares = [
        _left(ours[0], theirs[0], link),
        _derivative_share(top, bottom),
        _left(ours[2], theirs[2], np.sqrt(link)),  # as the two estimators correlate
    ]
    return np.sqrt(np.clip(shares, 0, 1))


def _left(one: float, other: float, correlation: float) -> float:
    """The variance of a difference over the sum of the two variances."""
    total = one**2 + other**2
    return 1 - 2 * correlation * one * other / total if 0 < total < np.inf else 1.0


def _same_realizations(one: CorrectedErrors, other: CorrectedErrors) -> bool:
    """Whether row k is the same realization in both. It isn't if only one dropped copies."""
    return one.inputs.copies == other.inputs.copies and np.array_equal(
        one.inputs.covariance.boxes, other.inputs.covariance.boxes
    )


def _correlation(top: Side, bottom: Side) -> float:
    """That of the two errors' covariance noise."""
    units = top.errors.inputs.covariance.units
    noises = [side.errors.debiased.covariance for side in (top, bottom)]
    rows = np.hstack(
        [n.influence(side.direction[None]) for n, side in zip(noises, (top, bottom), strict=True)]
    )
    boxes = indicator(units, units.max() + 1) @ (rows - rows.mean(axis=0))
    seen = divide(boxes[:, 0] @ boxes[:, 1], np.linalg.norm(boxes, axis=0).prod()).item()
    # The longer vector fits more of the sample's noise, which lowers the correlation that is seen.
    fewer, more = sorted(noise.freedom for noise in noises)
    most = np.sqrt(fewer / more)
    return float(np.clip(seen / most, 0, most))


def _derivative_share(top: Side, bottom: Side) -> float:
    """The variance that the derivatives' noise gives the difference, over the sum of the two."""
    whites = [side.errors.white for side in (top, bottom)]
    count = min(*(len(white.residuals) for white in whites), _MOST_SEEDS)
    pulls, grams = [], []
    for side, white in zip((top, bottom), whites, strict=True):
        pooled = indicator(np.arange(len(white.residuals)) % count, count)
        residuals = pooled @ (side.direction @ white.residuals)
        pulls.append(side.scale * residuals @ (side.direction @ white.mean))
        grams.append(side.scale * residuals @ residuals.T)
    freedom = min(
        side.errors.debiased.noise.moments(side.direction[None]).freedom.item()
        for side in (top, bottom)
    )

    def variance(pull: Floats, gram: Floats) -> float:
        squared = trace_of_square((gram**2).sum(), np.trace(gram), np.array(freedom)).clip(0).item()
        # The measured slopes hold the noise too, so the pulls count its square twice over.
        return float(4 * max(pull @ pull - squared, 0) + 2 * squared * (1 + 1 / freedom))

    total = sum(map(variance, pulls, grams))
    return variance(pulls[0] - pulls[1], grams[0] - grams[1]) / total if total else 1.0
