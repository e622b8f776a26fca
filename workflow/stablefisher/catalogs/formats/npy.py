"""NumPy's .npy files."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stablefisher.catalogs.formats.request import Request
from stablefisher.catalogs.source import (
    MAX_COLUMNS,
    Blocks,
    Source,
    record_columns,
    row_slices,
    unpack,
)
from stablefisher.errors import InputError


def open_npy(request: Request) -> Source:
    """A structured array, or one of shape (n, k) whose columns are named by their number."""
    path = request.path

    def mapped() -> Any:
        try:
            return np.lib.format.open_memmap(path, mode="r")
        except ValueError as error:
            raise InputError(f"{path}: truncated, or not an array of numbers ({error})") from error

    shape, kind = mapped().shape, mapped().dtype
    if kind.names and len(shape) == 1:
        names = list(record_columns(kind))
    elif kind.kind in "iuf" and len(shape) == 2 and shape[1] <= MAX_COLUMNS:
        names = list(map(str, range(shape[1])))
    else:
        raise InputError(f"{path}: an array of shape {shape} is not a table with a row per halo")

    def blocks(wanted: Sequence[str]) -> Blocks:
        for rows in row_slices(shape[0], kind.itemsize * len(names)):
            # Mapped afresh, so that the pages already read don't count against the job's memory.
            part = np.array(mapped()[rows])
            block = unpack(part, wanted) if kind.names else {n: part[:, int(n)] for n in wanted}
            yield block, rows.stop / shape[0]

    return Source(names, blocks)
