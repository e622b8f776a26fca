"""Every usable point, as it is."""

from typing import ClassVar

import numpy as np

from stablefisher.fisher.compression.vector import Part
from stablefisher.fisher.inputs import Inputs


class AllPoints:
    """No compression. It applies where `size` leaves room for all of a statistic's points."""

    kind: ClassVar[str] = "all"
    phrase: ClassVar[str] = "all {points} points"

    def make(self, inputs: Inputs, statistic: str, size: int) -> Part | None:
        points = np.concatenate(inputs.curves[statistic])
        return Part(self.kind, statistic, points) if size >= len(points) else None
