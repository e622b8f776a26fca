"""How far the response bends over a step, with the limits that its noise sets on that."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from stablefisher.fisher.matrices import divide
from stablefisher.fisher.slopes.noise import DerivativeNoise
from stablefisher.fisher.tuning import FALSE_ALARM


class Bend(NamedTuple):
    """A term of the response at the longest step, as a share of the linear term there."""

    noise: DerivativeNoise  # of the whitened term
    straight: float  # the length of the whitened linear term

    @property
    def seen(self) -> float:
        """With its noise."""
        return divide(np.sqrt(self.noise.raw), np.array(self.straight)).item()

    def least(self, tail: float) -> float:
        """The share that it exceeds but for the chance `tail`; 0 if it may well be noise."""
        certain = self.noise.chance(np.ones(1)) < min(tail, FALSE_ALARM)
        return self._bound(tail, -1) if certain else 0.0

    def most(self, tail: float) -> float:
        return self._bound(tail, +1)

    def _bound(self, tail: float, side: int) -> float:
        moments = self.noise.moments(np.ones((1, 1)))
        moments = moments._replace(quantile=stdtrit(moments.freedom, 1 - tail))
        square = moments.bound(np.maximum(moments.information, 0), side)
        return divide(np.sqrt(square), np.array(self.straight)).item()
