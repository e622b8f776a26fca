"""The noise-corrected Fisher matrix of one set of points."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.covariance import whitener
from stablefisher.fisher.estimate.noise import CovarianceNoise, DerivativeNoise
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.matrices import divide, from_modes, inverse_root, relative_modes


class Optimism(NamedTuple):
    """How much better points look for having been chosen on the realizations that judge them."""

    derivative: float = 0.0  # in standard deviations of the information
    covariance: float = 0.0  # in its natural logarithm


class DebiasedFisher:
    """`points` with one choice of each parameter's `slopes` (rows, D)."""

    def __init__(self, inputs: Inputs, slopes: list[Floats], points: Ints) -> None:
        self.inputs = inputs
        white = whitener(inputs.point_covariance(points, inputs.settings.covariance))
        self.derivative = DerivativeNoise(
            [rows[:, points] @ white for rows in slopes], inputs.variation_groups
        )
        fiducial = inputs.fiducial[:, points]
        self.covariance = CovarianceNoise(
            (fiducial - fiducial.mean(axis=0)) @ white,
            inputs.fiducial_groups,
            self.derivative.mean,
            full=inputs.settings.covariance == "full",
        )
        # The directions in which both the raw matrix and its noise term are diagonal.
        self.noise_shares, self.modes = relative_modes(self.derivative.term, self.derivative.raw)
        self.mode_moments = self.derivative.moments(self.modes)

    def fisher(self, optimism: Optimism) -> Floats:
        """(p, p) with the noise removed. A mode that is all noise holds no information."""
        moments = self.mode_moments
        left = moments.information - optimism.derivative * moments.scatter()
        return self.assemble(np.maximum(left, 0.0), optimism)

    def regularised(self, optimism: Optimism) -> Floats:
        """Each mode's information, raised where it is lost in noise to about the noise's scatter.

        It is no estimate. It gives directions and rankings where the estimate is singular.
        """
        moments = self.mode_moments
        left = moments.information - optimism.derivative * moments.scatter()
        return (left + np.sqrt(left**2 + moments.floor)) / 2

    def assemble(self, information: Floats, optimism: Optimism) -> Floats:
        """The matrix with this information in each mode, for the survey and with the priors."""
        matrix = from_modes(information, self.modes, self.derivative.raw)
        return self.inputs.total(self.scale(optimism) * matrix)

    def scale(self, optimism: Optimism) -> float:
        """What covariance noise multiplies the information by."""
        return self.covariance.hartlap * np.exp(-optimism.covariance)

    @cached_property
    def regularised_fisher(self) -> Floats:
        return self.assemble(self.regularised(Optimism()), Optimism())

    @cached_property
    def marginal_directions(self) -> Floats:
        """(p, p) row a is the u with u_a = 1 along which the information is least: 1/σ_a²."""
        root = inverse_root(self.regularised_fisher)
        covariance = root.T @ root
        return divide(covariance, np.diag(covariance)[:, None])

    @cached_property
    def covariance_doubt(self) -> float:
        """The 5th percentile of true over raw information from covariance noise, typically."""
        p = len(self.marginal_directions)
        return float(self.covariance.factors(self.marginal_directions, np.full(p, p - 1))[0].mean())
