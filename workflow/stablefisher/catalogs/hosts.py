"""The ways in which catalogues mark their hosts. Ours is a `pid` of -1."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablefisher.catalogs.source import Block
from stablefisher.errors import InputError

# The names of flags, and the value that each has for a host.
FLAGS = {
    **dict.fromkeys(("is_host", "ishost", "is_central", "iscentral"), 1),
    **dict.fromkeys(("is_subhalo", "issubhalo", "is_satellite", "issatellite"), 0),
}
UNKNOWN_PARENT = -2
_UNSIGNED_MINUS_ONE = 2**32 - 1
# Most haloes are hosts, so a parent ID that fewer share is that of a real halo.
_LEAST_SHARE_OF_HOSTS = 0.25


class Parents:
    """Makes `pid` from the file's columns, of which it needs those in `written`.

    Args:
        path: The file, to be named in errors.
        columns: The file's name for each column, by ours.
        flag: Our name for the flag that marks hosts, or None if the parent IDs do.
        read: Gives the blocks of any of the file's columns.
    """

    def __init__(
        self,
        path: Path,
        columns: Mapping[str, str],
        flag: str | None,
        read: Callable[[Sequence[str]], Iterable[Block]],
    ) -> None:
        self._path, self._flag, self._column = path, flag, columns["pid"]
        self._id = columns.get("id")
        self._mark = -1 if flag else self._find_mark(read)
        self.written = [self._column, *([self._id] if self._id and self._mark is None else [])]

    def of(self, block: Block) -> NDArray[Any]:
        values = _signed(block[self._column])
        if self._flag is None:
            mark = _signed(block[self._id]) if self._id and self._mark is None else self._mark
            return np.where(values == mark, -1, values)
        other = values[(values != 0) & (values != 1)]
        if other.size:
            raise InputError(
                f"{self._path}: the flag {self._column!r} must be 0 or 1, but is {other[0]}"
            )
        return np.where(values == FLAGS[self._flag], -1, UNKNOWN_PARENT)

    def _find_mark(self, read: Callable[[Sequence[str]], Iterable[Block]]) -> int | None:
        """The parent ID of hosts; None if it is their own ID. A -1 anywhere decides at once."""
        counts: Counter[int] = Counter()
        rows = 0
        for block in read([self._column]):
            parents = _signed(block[self._column])
            if (parents == -1).any():
                return -1
            for mark in (_UNSIGNED_MINUS_ONE, 0, 1):
                counts[mark] += int(np.sum(parents == mark))
            rows += len(parents)
        if counts[1] and counts[0] + counts[1] == rows:
            raise InputError(
                f"{self._path}: {self._column!r} is only ever 0 or 1, so it is a flag and no "
                "parent ID. Name it `is_host` in `columns` if hosts have 1, or else `is_subhalo`"
            )
        for mark in (_UNSIGNED_MINUS_ONE, 0):
            if counts[mark] >= _LEAST_SHARE_OF_HOSTS * rows:
                return mark
        return None if self._id and self._id != self._column else -1


def _signed(values: NDArray[Any]) -> NDArray[Any]:
    """IDs in 64 signed bits, in which an unsigned -1 of that width is -1 again."""
    if values.dtype.kind == "f":
        return np.where(values == 2.0**64, -1, values.astype(np.float64))
    return values.astype(np.int64)
