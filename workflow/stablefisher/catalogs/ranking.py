"""An order of haloes that doesn't depend on the file's, and the running top of it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablefisher.catalogs.source import Block
from stablefisher.catalogs.stream import concatenate

# numpy orders complex numbers by real part and then by imaginary part, so that one array holds
# both minus the ranking value and its tie-break. The smallest key is the top halo.
Keys = NDArray[np.complex128]
KEY = " key"


def rank_keys(rank: NDArray[Any], position_hashes: NDArray[np.uint64]) -> Keys:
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

    def keys(self) -> list[Keys]:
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
