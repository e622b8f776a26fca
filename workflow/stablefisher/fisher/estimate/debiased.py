"""The Fisher matrix of one vector, with the bias from both kinds of noise taken out."""

from functools import cached_property
from typing import Self

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.fisher.compression.vector import Vector
from stablefisher.fisher.estimate.covariance_noise import CovarianceNoise
from stablefisher.fisher.estimate.separate_noise import SeparateNoise
from stablefisher.fisher.estimate.whitening import Whitening
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.matrices import divide, from_modes, inverse_root, relative_modes
from stablefisher.fisher.slopes.means import Means
from stablefisher.fisher.slopes.noise import DerivativeNoise


class DebiasedFisher:
    """From a vector's whitening, and the slopes of the statistic's points."""

    def __init__(self, whitening: Whitening, slopes: Means) -> None:
        self.inputs, self.size = whitening.inputs, len(whitening.kept)
        self.vector = whitening.vector
        self.covariance: CovarianceNoise | SeparateNoise
        if self.inputs.volumes:
            plain = whitening.scaled(np.ones(self.size))(slopes.mean)
            self.covariance = SeparateNoise(whitening, plain)
            whitening = whitening.scaled(self.covariance.weights)
        self.whitening, self.white = whitening, slopes.transformed(whitening)
        self.noise = DerivativeNoise(self.white)
        if not self.inputs.volumes:
            self.covariance = CovarianceNoise(whitening, self.white.mean)
        # The directions in which both the raw matrix and its noise term are diagonal.
        self.noise_shares, self.modes = relative_modes(self.noise.term, self.noise.raw)
        self.mode_moments = self.noise.moments(self.modes)

    @classmethod
    def of(cls, inputs: Inputs, vector: Vector, slopes: Means) -> Self:
        return cls(Whitening(inputs, vector), slopes)

    def release(self) -> None:
        """Forget the whitening and the whitened slopes, which are large, and keep the moments."""
        vars(self).pop("white", None)
        vars(self).pop("whitening", None)

    def assemble(self, information: Floats) -> Floats:
        """The matrix with this information in each mode, for the survey and with the priors."""
        return self.inputs.total(self.covariance.hartlap * self.from_modes(information))

    def from_modes(self, information: Floats) -> Floats:
        """(p, p) with this much along each mode, in the units of the raw matrix."""
        return from_modes(information, self.modes, self.noise.raw)

    @cached_property
    def regularised(self) -> Floats:
        """The matrix with each mode that is lost in noise raised to about the noise's scatter.

        It is no estimate. It gives directions where the estimate is singular.
        """
        left, floor = self.mode_moments.information, self.mode_moments.floor
        return self.assemble((left + np.sqrt(left**2 + floor)) / 2)

    @cached_property
    def marginal_directions(self) -> Floats:
        """(p, p) row a is the u with u_a = 1 along which the information is least: 1/σ_a²."""
        root = inverse_root(self.regularised)
        covariance = root.T @ root
        return divide(covariance, np.diag(covariance)[:, None])
