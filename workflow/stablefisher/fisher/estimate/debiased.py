"""The Fisher matrix of one vector, with the bias from both kinds of noise taken out.

The symbols are those of "The estimate" in docs/estimator.md.
"""

from functools import cached_property
from typing import Self

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.fisher.compression.vector import Vector
from stablefisher.fisher.covariance.noise import WhitenedVector
from stablefisher.fisher.covariance.summed_noise import SummedNoise
from stablefisher.fisher.estimate.whitening import Whitening
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.matrices import divide, from_modes, inverse_root, relative_modes
from stablefisher.fisher.slopes.means import Means
from stablefisher.fisher.slopes.noise import DerivativeNoise


class DebiasedFisher:
    """From a vector's whitening, and the slopes of the statistic's points."""

    def __init__(self, whitening: Whitening, slopes: Means) -> None:
        self.inputs, self.vector = whitening.inputs, whitening.vector
        self.size = len(whitening.kept)
        vectors = {}
        for region, own in whitening.by_region().items():
            white = own(slopes.mean)
            vectors[region] = WhitenedVector(own, white, own.weights(white))
        self.covariance = SummedNoise(self.inputs.covariance, vectors, self.inputs.region_sizes)
        self.whitening = whitening.weighted(dict(zip(vectors, self.covariance.scales, strict=True)))
        self.white = slopes.transformed(self.whitening)
        self.noise = DerivativeNoise(self.white)
        # The directions in which both R and T are diagonal.
        self.noise_shares, self.modes = relative_modes(self.noise.term, self.noise.raw)
        self.mode_moments = self.noise.moments(self.modes)

    @classmethod
    def of(cls, inputs: Inputs, vector: Vector, slopes: Means) -> Self:
        return cls(Whitening(inputs, vector), slopes)

    @property
    def scale(self) -> float:
        """v·b, which turns the information of R into the survey's."""
        return self.inputs.volume_ratio * self.covariance.hartlap

    def release(self) -> None:
        """Forget the whitening and the whitened slopes, which are large, and keep the moments."""
        vars(self).pop("white", None)
        vars(self).pop("whitening", None)

    def total(self, fisher: Floats) -> Floats:
        """v·b·fisher + P, for a matrix in the units of R."""
        return self.scale * fisher + self.inputs.prior

    def assemble(self, information: Floats) -> Floats:
        """F, with this information in each mode."""
        return self.total(self.from_modes(information))

    def from_modes(self, information: Floats) -> Floats:
        """(p, p) with this much along each mode, in the units of R."""
        return from_modes(information, self.modes, self.noise.raw)

    @cached_property
    def regularised(self) -> Floats:
        """F with each mode that is lost in noise raised to about the noise's scatter.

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
