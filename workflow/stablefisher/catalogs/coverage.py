"""Whether haloes fill their box: a lost chunk or a wrong unit leaves part of it empty."""

import numpy as np

from stablefisher.arrays import Ints
from stablefisher.catalogs.source import Block

_GRID = 48
_DIVISIONS = (2, 3, 4, 6, 8, 12, 16, 24, 48)
# The least relative variance that clustering is taken to give a region's count.
_LEAST_VARIANCE = 0.1
_FALSE_ALARM = 1e-9
# So many haloes all within a tenth of the box's side cannot be chance.
_FEWEST_TO_TELL_UNITS = 10


class Coverage:
    """Counts of haloes on a grid, gathered a block at a time."""

    def __init__(self, box_size: float) -> None:
        self._box_size = box_size
        self._counts = np.zeros(_GRID**3, np.int64)
        self._highest = 0.0

    def add(self, block: Block) -> None:
        cell = np.zeros(len(block["x"]), np.int64)
        for axis in "xyz":
            index = (block[axis] * (_GRID / self._box_size)).astype(np.int64)
            cell = cell * _GRID + np.minimum(index, _GRID - 1)
            self._highest = max(self._highest, block[axis].max())
        np.add.at(self._counts, cell, 1)

    def problem(self) -> str | None:
        """Why the haloes cannot be a whole box, or None if they can."""
        if self._highest < 0.1 * self._box_size and self._counts.sum() >= _FEWEST_TO_TELL_UNITS:
            return (
                f"positions reach only {self._highest:g} in a box of {self._box_size:g} Mpc/h. "
                "Is the box size wrong, or are they in other units (`units`)?"
            )
        grid = self._counts.reshape(_GRID, _GRID, _GRID)
        for axis, name in enumerate("xyz"):
            layers = grid.sum(axis=tuple({0, 1, 2} - {axis}))
            if any(_has_hole(layers.reshape(parts, -1).sum(axis=1)) for parts in _DIVISIONS):
                return self._partly_empty(self._widest_gap(name, layers))
        for parts in _DIVISIONS:
            cubes = grid.reshape((parts, _GRID // parts) * 3).sum(axis=(1, 3, 5))
            if _has_hole(cubes):
                corner = np.argwhere(cubes == 0)[0] * _GRID // parts
                spans = map(self._span, "xyz", corner, corner + _GRID // parts)
                return self._partly_empty(", ".join(spans))
        return None

    def _widest_gap(self, axis: str, layers: Ints) -> str:
        filled = np.concatenate([[-1], np.flatnonzero(layers), [_GRID]])
        widest = np.diff(filled).argmax()
        return self._span(axis, filled[widest] + 1, filled[widest + 1])

    def _span(self, axis: str, start: int, stop: int) -> str:
        return (
            f"{start * self._box_size / _GRID:.4g} < {axis} < {stop * self._box_size / _GRID:.4g}"
        )

    def _partly_empty(self, region: str) -> str:
        return (
            f"the box of {self._box_size:g} Mpc/h is partly empty, with no halo at {region}. Is "
            "the file truncated or one of several, or are the box size or the units wrong?"
        )


def _has_hole(counts: Ints) -> bool:
    """Whether one of these equal regions is empty though the others say that it cannot be.

    A void is a region whose count is negative binomial, with mean N and relative variance ξ taken
    from the occupied regions: it is empty with probability (1 + N ξ)^(-1/ξ). Quartiles give N and
    ξ, so that regions half inside a hole don't hide it.
    """
    if counts.all():
        return False
    lower, typical, upper = np.percentile(counts[counts > 0], [25, 50, 75])
    variance = max(((upper - lower) / 1.349 / typical) ** 2, _LEAST_VARIANCE)
    return bool(counts.size * (1 + typical * variance) ** (-1 / variance) < _FALSE_ALARM)
