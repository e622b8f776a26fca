"""A linear map from a statistic's D points to the d numbers that a forecast is made from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol, Self

import numpy as np
from scipy.sparse import csc_array

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.matrices import chunks


@dataclass(frozen=True)
class Part:
    """The numbers that are made from one statistic's `points`."""

    kind: str
    statistic: str
    points: Ints  # (n,)
    weights: Floats | csc_array | None = None  # (n, numbers); None takes the points as they are

    @property
    def size(self) -> int:
        return len(self.points) if self.weights is None else int(self.weights.shape[1])

    def apply(self, values: Floats) -> Floats:
        """From (rows, D) to (rows, numbers)."""
        own = values[:, self.points]
        return own if self.weights is None else own @ self.weights


class Compression(Protocol):
    """One way to shorten a statistic that doesn't look at its derivatives."""

    kind: ClassVar[str]
    phrase: ClassVar[str]  # words for `{size}` such numbers, made of a statistic's `{points}`

    def make(self, inputs: Inputs, statistic: str, size: int) -> Part | None:
        """About `size` numbers, or None if this way doesn't apply."""


@dataclass(frozen=True, eq=False)
class Vector:
    """The numbers of several parts, end to end. `length` is D."""

    parts: tuple[Part, ...]
    length: int

    @classmethod
    def of_points(cls, inputs: Inputs, points: Ints, kind: str) -> Self:
        """Those points as they are, and in their order."""
        starts = [block[0] for block in inputs.blocks.values()]
        owner = np.searchsorted(starts, points, side="right") - 1
        breaks, names = np.flatnonzero(np.diff(owner)) + 1, list(inputs.blocks)
        stretches = zip(np.split(owner, breaks), np.split(points, breaks), strict=True)
        parts = (Part(kind, names[owners[0]], own) for owners, own in stretches)
        return cls(tuple(parts), len(inputs.coordinates))

    @classmethod
    def joined(cls, vectors: Sequence["Vector"]) -> Self:
        """The numbers of those vectors, end to end."""
        return cls(tuple(part for one in vectors for part in one.parts), vectors[0].length)

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @cached_property
    def points(self) -> Ints:
        """The points that enter."""
        return np.concatenate([part.points for part in self.parts])

    def apply(self, values: Floats) -> Floats:
        """From (rows, D) to (rows, d)."""
        numbers = np.empty((len(values), self.size))
        for rows in chunks(*values.shape):
            for part, columns in self._columns():
                numbers[rows, columns] = part.apply(values[rows])
        return numbers

    def spread(self, weights: Floats) -> Floats:
        """From weights (d, m) on the numbers to weights (D, m) on the points."""
        full = np.zeros((self.length, weights.shape[1]))
        for part, columns in self._columns():
            own = weights[columns]
            full[part.points] += own if part.weights is None else part.weights @ own
        return full

    def _columns(self) -> Iterator[tuple[Part, slice]]:
        ends = np.cumsum([part.size for part in self.parts]).tolist()
        return zip(self.parts, map(slice, [0, *ends], ends), strict=False)


def share_among_curves(curves: list[Ints], size: int) -> list[int] | None:
    """`size` shared by length. None if that shortens nothing, or there are too many curves."""
    total = sum(map(len, curves))
    shares = [max(1, round(size * len(curve) / total)) for curve in curves]
    return shares if sum(shares) <= min(1.5 * size, 0.8 * total) else None
