"""Whether a catalogue's haloes can be one whole periodic box, each listed once."""

import numpy as np
from numpy.typing import NDArray

from stablefisher.catalogs.coverage import Coverage
from stablefisher.catalogs.hashes import row_hashes
from stablefisher.catalogs.ranking import KEY, RunningTop, rank_keys
from stablefisher.catalogs.source import Block

# Rows are sampled by the hash of their position, so that a row's copies are sampled with it.
_SAMPLE = 10_000
_MOST_REPEATED = 0.01


class Wholeness:
    """Looks for holes and repeated rows, a block at a time. `rows` counts the haloes so far."""

    def __init__(self, box_size: float) -> None:
        self.rows = 0
        self._coverage = Coverage(box_size)
        self._sample = RunningTop(_SAMPLE)

    def add(self, block: Block, position_hashes: NDArray[np.uint64]) -> None:
        self.rows += len(position_hashes)
        self._coverage.add(block)
        keys = rank_keys(position_hashes.astype(np.float64), position_hashes)
        self._sample.add(block | {KEY: keys}, np.ones(len(keys), bool))

    def problem(self) -> str | None:
        """Why the haloes cannot be a whole box, or None if they can. Call it once, at the end."""
        return self._coverage.problem() or self._repeats()

    def _repeats(self) -> str | None:
        sample = self._sample.rows()
        hashes = row_hashes(sample.values())
        repeats = len(hashes) - len(np.unique(hashes))
        if repeats <= max(_MOST_REPEATED * len(hashes), 1):
            return None
        return (
            f"{repeats / len(hashes):.0%} of the rows repeat another in {', '.join(sample)}. Was "
            "the catalogue, or a part of it, written or joined twice?"
        )
