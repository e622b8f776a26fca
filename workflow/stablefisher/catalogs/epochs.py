"""Columns that give each halo's time, by which one snapshot is told from several."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablefisher.catalogs.source import Block
from stablefisher.errors import InputError

_SCALE_FACTORS = ("scale", "scale_factor", "scalefactor", "aexp", "a_exp")
_SNAPSHOTS = ("snap", "snapshot", "snap_num", "snap_idx", "snapnum", "snap_id", "snapshotnumber")
EPOCHS = (*_SCALE_FACTORS, "redshift", *_SNAPSHOTS, "a")


class Epochs:
    """The one value of each such column, which every block of the catalogue must have."""

    def __init__(self, path: Path, written: Mapping[str, str], first_block: Block) -> None:
        self._path = path
        self.written = {
            name: theirs
            for name, theirs in written.items()
            if name != "a" or _may_be_scale_factors(first_block[theirs])
        }
        self._values = {name: first_block[theirs][0] for name, theirs in self.written.items()}
        self.check(first_block)

    def redshift(self) -> float | None:
        for name, value in self._values.items():
            if name == "redshift":
                return float(value)
            if name in _SCALE_FACTORS:
                if not value > 0:
                    raise InputError(f"{self._path}: the scale factor is {value} in row 1")
                return 1 / float(value) - 1
        return None

    def check(self, block: Block) -> None:
        for name, theirs in self.written.items():
            if (block[theirs] != self._values[name]).any():
                values = np.union1d(block[theirs], [self._values[name]])
                if len(values) == 1:  # a column of NaN says nothing
                    continue
                raise InputError(
                    f"{self._path}: holds more than one snapshot, as a merger tree or a light cone "
                    f"does: {theirs} takes at least {len(values):,} values, from {values[0]:g} to "
                    f"{values[-1]:g}. Give one snapshot's halo list. If that column is not the "
                    f"snapshot's time, rename it, as with `columns: {{other: {theirs}}}`"
                )


def _may_be_scale_factors(values: NDArray[Any]) -> bool:
    """A column named a may just as well be the length of each halo's axis."""
    distinct = np.unique(values)
    return 10 * len(distinct) <= len(values) and distinct[0] > 0 and distinct[-1] < 1.5
