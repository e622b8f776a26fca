"""What a suite knows of the random draws behind its values: sub-samples, galaxies and scatter."""

from collections.abc import Callable
from typing import NamedTuple

from stablefisher.arrays import Floats

MAX_REPEATS = 64


class Draws(NamedTuple):
    """Two more tables of the suite's rows, each (rows, points)."""

    repeats: int  # that the differences between runs are averaged over
    first: Floats  # the values from the first repeat alone, which the paper's estimate takes
    noise: Floats  # one realization of the noise that the draws leave in the values

    def changed(self, change: Callable[[Floats], Floats]) -> "Draws":
        """With the same done to both tables."""
        return Draws(self.repeats, change(self.first), change(self.noise))
