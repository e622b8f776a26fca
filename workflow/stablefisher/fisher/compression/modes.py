"""The smoothest modes of each curve."""

from typing import ClassVar

import numpy as np
from scipy.linalg import block_diag

from stablefisher.fisher.compression.vector import Part, share_among_curves
from stablefisher.fisher.inputs import Inputs

_MOST = 128  # beyond this, averages do as well at far less cost


class Modes:
    """The first cosines along each curve. Every point counts in units of its own scatter."""

    kind: ClassVar[str] = "modes"
    phrase: ClassVar[str] = "the {size} smoothest modes of {points} points"

    def make(self, inputs: Inputs, statistic: str, size: int) -> Part | None:
        curves = inputs.curves[statistic]
        shares = share_among_curves(curves, size)
        if size > _MOST or not shares:
            return None
        cosines = [
            np.cos(np.pi * np.outer((np.arange(len(curve)) + 0.5) / len(curve), range(count)))
            for curve, count in zip(curves, shares, strict=True)
        ]
        points = np.concatenate(curves)
        weights = block_diag(*cosines) / inputs.covariance.scatter[points, None]
        return Part(self.kind, statistic, points, weights)
