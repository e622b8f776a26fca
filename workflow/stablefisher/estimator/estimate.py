"""The Fisher matrix of one vector, with the bias from every kind of noise taken out.

The symbols are those of "The estimate" and "Optimism" in docs/estimator.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.estimator.covariance import NoiseOfCovariance
from stablefisher.estimator.derivative_noise import DerivativeNoise, Means, Moments
from stablefisher.estimator.matrices import (
    along,
    divide,
    from_modes,
    least_directions,
    relative_modes,
)
from stablefisher.estimator.tuning import SPLITS


def debiased(
    slopes: Means,
    covariance: NoiseOfCovariance,
    volume: float,
    prior: Floats,
    trials: Sequence["Trial"] = (),
) -> "DebiasedFisher":
    """F = v·b·[R − T − O]₊ + P.

    Args:
        slopes: s (p, d) and each seed's residual r (G, p, d), whitened by the covariance.
        covariance: Its noise, and Hartlap's factor b.
        volume: v, the survey's over that of one realization.
        prior: P (p, p), the Fisher matrix of the priors.
        trials: What halves of the seeds chose, if the vector was chosen on these data.
    """
    s, r = slopes.mean, slopes.residuals
    R = s @ s.T
    T = (r @ r.mT).sum(axis=0)

    # In these p directions both are diagonal. One that is all noise holds no information.
    _, modes = relative_modes(T, R)
    unbiased = np.maximum(along(R - T, modes), 0)

    # O is what the choice gained from the slopes' noise, and then from the covariance's.
    noise = DerivativeNoise(slopes)
    moments = noise.moments(modes)
    in_scatters, in_logarithm = optimism(trials, modes)
    left = np.maximum(unbiased - in_scatters * moments.scatter(), 0)
    left *= np.exp(-in_logarithm)
    O = from_modes(unbiased - left, modes, R)  # noqa: E741

    F = volume * covariance.hartlap * from_modes(left, modes, R) + prior
    return DebiasedFisher(F, O, modes, moments, noise, covariance, volume, prior)


@dataclass(frozen=True, eq=False)
class DebiasedFisher:
    """F, with what its intervals are made from."""

    fisher: Floats  # (p, p) F
    optimism: Floats  # (p, p) O
    modes: Floats  # (rank, p) the directions in which R and T are diagonal, the quietest first
    mode_moments: Moments  # of the information along those
    noise: DerivativeNoise
    covariance: NoiseOfCovariance
    volume: float
    prior: Floats

    @property
    def scale(self) -> float:
        """v·b, which turns the information of R into the survey's."""
        return self.volume * self.covariance.hartlap

    def total(self, information: Floats) -> Floats:
        """v·b·information + P, for a matrix in the units of R."""
        return self.scale * information + self.prior

    def from_modes(self, information: Floats) -> Floats:
        """(p, p) with this much along each mode, in the units of R."""
        return from_modes(information, self.modes, self.noise.raw)

    def with_modes(self, information: Floats) -> Floats:
        """F, with this information along each mode."""
        return self.total(self.from_modes(information))

    @cached_property
    def regularised(self) -> Floats:
        """F with each mode that is lost in noise raised to about the noise's scatter.

        It is no estimate. It gives directions where the estimate is singular.
        """
        left, floor = self.mode_moments.information, self.mode_moments.floor
        return self.with_modes((left + np.sqrt(left**2 + floor)) / 2)

    @cached_property
    def marginal_directions(self) -> Floats:
        """(p, p) row a is the u with u_a = 1 along which the information is least: 1/σ_a²."""
        return least_directions(self.regularised, np.eye(len(self.prior)))


class Half(NamedTuple):
    """The realizations to choose on, as masks. The others are held out."""

    fiducial: Bools  # (N,) rows
    seeds: Bools  # (G,) groups of the slopes
    # About +1 for those in the half and -1 for the others, with zero weighted mean.
    fiducial_signs: Floats
    seed_signs: Floats


class Trial(NamedTuple):
    """The vector that was chosen on one half, measured on all realizations."""

    debiased: DebiasedFisher
    half: Half


def optimism(trials: Sequence[Trial], directions: Floats) -> Floats:
    """(2, m) the mean advantage of the vectors on the halves that chose them, if it is positive."""
    if not trials:
        return np.zeros((2, len(directions)))
    return np.maximum(np.mean([advantage(trial, directions) for trial in trials], axis=0), 0.0)


def advantage(trial: Trial, directions: Floats) -> Floats:
    """(2, m) half the gap in information between the half and the rest, along each direction.

    The first row comes from the derivatives, in standard deviations of the information. The second
    comes from the covariance, in its logarithm. For a vector that was fixed beforehand, a half and
    its complement give opposite values. For one that was chosen on the half, the mean is the
    optimism that choosing on all realizations would have.
    """
    noise, covariance = trial.debiased.noise, trial.debiased.covariance
    gap = trial.half.seed_signs @ noise.influence(directions)
    from_slopes = divide(gap, noise.moments(directions).scatter())
    from_covariance = trial.half.fiducial_signs @ covariance.influence(directions)
    return np.array([from_slopes, from_covariance])


def random_halves(boxes: Ints, strata: Ints, weights: Floats, seed: int) -> list[Half]:
    """Halves of the fiducial boxes and of the slopes' seeds, each followed by its complement.

    `boxes` (N,) labels the fiducial rows. Each of the G seeds has a weight in the slopes, and those
    of each stratum are halved among themselves.
    """
    rng, found = np.random.default_rng(seed), []
    for _ in range(SPLITS):
        rows = _halve(np.zeros(boxes.max() + 1, dtype=np.int64), rng)[boxes]
        seeds = _halve(strata, rng)
        row_signs = 2 * (rows - rows.mean())
        seed_signs = 2 * (seeds - np.average(seeds, weights=weights))
        found.append(Half(rows, seeds, row_signs, seed_signs))
        found.append(Half(~rows, ~seeds, -row_signs, -seed_signs))
    return found


def _halve(strata: Ints, rng: np.random.Generator) -> Bools:
    """Every other item, in a random order within each stratum."""
    order = np.lexsort((rng.random(len(strata)), strata))
    return np.isin(np.arange(len(strata)), order[::2])
