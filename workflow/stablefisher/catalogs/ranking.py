"""What follows from hashes of the haloes, and so not from the file's order or from any cut: their
random numbers, their ranking, its top, and how deep that is complete."""

import hashlib
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Floats, Ints
from stablefisher.catalogs.source import Block, concatenate

_SEED = np.uint64(0)

# numpy orders complex numbers by real part and then by imaginary part, so that one array holds
# both minus the ranking value and its tie-break. The smallest key is the top halo.
RankKeys = NDArray[np.complex128]
KEY = " key"
# A pseudo-random identity for each halo or galaxy.
Tags = NDArray[np.uint64]


def row_hashes(columns: Iterable[NDArray[Any]], state: Any = _SEED) -> NDArray[np.uint64]:
    """A pseudo-random number for each row, fixed by its values in single precision.

    `state` carries on from the hashes of other columns.
    """
    for values in columns:
        state = (state ^ values.astype(np.float32).view(np.uint32)) + np.uint64(0x9E3779B97F4A7C15)
        # SplitMix64's finaliser: every bit of the input moves every bit of the output.
        for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            state ^= state >> np.uint64(shift)
            state *= np.uint64(multiplier)
        state ^= state >> np.uint64(31)
    return state


def rank_keys(rank: NDArray[Any], position_hashes: NDArray[np.uint64]) -> RankKeys:
    """Keys that put high `rank` first. Ties fall by the hash, so they favour no region."""
    keys = np.empty(len(rank), np.complex128)
    keys.real, keys.imag = -rank, position_hashes >> np.uint64(11)
    return keys


class RunningTop:
    """The `limit` first rows, by their KEY column, of all that are added; None keeps them all."""

    def __init__(self, limit: int | None) -> None:
        self.blocks: list[Block] = []
        self._limit = limit
        self._held = 0
        self._last = complex(np.inf)

    def add(self, block: Block, rows: NDArray[np.bool_]) -> None:
        chosen = np.flatnonzero(rows & (block[KEY].real <= self._last.real))
        if chosen.size or not self.blocks:
            self.blocks.append({name: values[chosen] for name, values in block.items()})
        self._held += chosen.size
        if self._limit is not None and self._held > 1.5 * self._limit:
            self._trim(self._limit)

    def keys(self) -> list[RankKeys]:
        """The keys of the top rows, and perhaps of some below them."""
        return [block[KEY] for block in self.blocks]

    def rows(self) -> Block:
        """The top rows in order, without their keys."""
        block = concatenate(self.blocks)
        keys = block.pop(KEY)
        order = np.argsort(keys)
        if (np.diff(keys[order]) == 0).any():
            # Haloes of one rank at one place: only their other columns can order them.
            order = np.lexsort([*block.values(), keys.imag, keys.real])
        return {name: block.pop(name)[order[: self._limit]] for name in list(block)}

    def _trim(self, limit: int) -> None:
        keys = np.concatenate(self.keys())
        keys.partition(limit - 1)
        self._last = complex(keys[limit - 1])
        for block in self.blocks:
            kept = block[KEY] <= self._last
            block.update({name: values[kept] for name, values in block.items()})
        self.blocks = [block for block in self.blocks if len(block[KEY])]
        self._held = sum(map(len, self.keys()))


def unresolved_places(resolved: Sequence[RankKeys], unresolved: Sequence[RankKeys]) -> Ints:
    """The place, from 1, of each unresolved halo in the ranking of all; ascending."""
    keys = np.concatenate(unresolved)
    keys.sort()
    resolved_above = np.zeros(len(keys) + 1, np.int64)
    for block in resolved:
        np.add.at(resolved_above, np.searchsorted(keys, block), 1)
    return np.cumsum(resolved_above[:-1] + 1)


def largest_complete(places: Ints, most: int, tolerance: float) -> int:
    """The largest N ≤ `most` such that at most `tolerance` of the top N are unresolved.

    >>> largest_complete(np.array([150, 160, 170]), 250, 0.01)
    159
    """
    # The share falls between one unresolved halo and the next, so it is least just before each.
    sizes = np.append(places[: np.searchsorted(places, most, side="right")] - 1, most)
    complete = np.arange(len(sizes)) <= tolerance * sizes * (1 + 1e-12)
    return int(sizes[complete].max())


class Draw(IntEnum):
    """What a random number is for. They are negative, so as to differ from galaxies' numbers."""

    CENTRAL = -1
    SATELLITES = -2
    RADIUS = -3
    HEIGHT = -4
    AZIMUTH = -5
    VX = -6
    VY = -7
    VZ = -8
    SCATTER = -9


def uniform(tags: Tags, draw: Draw) -> Floats:
    """A number for each tag, uniform between 0 and 1, and never at either end.

    It is a hash of the object's tag and of what the number is for.
    """
    hashes = row_hashes([np.array([draw])], tags)
    return ((hashes >> np.uint64(12)) + 0.5) / 2.0**52


def redrawn(tags: Tags, label: str) -> Tags:
    """Other tags for the same objects, whose random numbers are independent for each label."""
    digest = hashlib.sha256(label.encode()).digest()
    return row_hashes([np.zeros(1)], tags ^ np.uint64(int.from_bytes(digest[:8])))
