"""How large a statistic's summaries are, which decides the memory of the jobs that read them."""

import math
import os
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from numpy.lib import format as npy

from stablefisher.errors import InputError
from stablefisher.storage import open_hdf5

USUAL_POINTS = 200  # taken for a statistic that is not stored yet


class Size(NamedTuple):
    """The size of one statistic's summaries, or of several."""

    values: float  # in all realizations
    points: int


def joined(sizes: Iterable[Size]) -> Size:
    """The size of a joint forecast's summaries."""
    values, points = zip(*sizes, strict=True)
    return Size(sum(values), sum(points))


def source_size(files: Mapping[str, os.stat_result]) -> Size:
    """About the size of summaries measured elsewhere, without reading their numbers."""
    path = next(iter(files))
    if zipfile.is_zipfile(path):
        with suppress(ValueError, OSError, zipfile.BadZipFile):  # the job will say what is wrong
            return _size(_npz_shapes(path))
    # A number takes at least eight bytes in most text, as it does in binary.
    values = sum(stat.st_size for stat in files.values()) / 8
    return stored_size(path) or Size(values, USUAL_POINTS)


def stored_size(path: str) -> Size | None:
    """The size of the summaries in one of our files, or None if it is not there yet."""
    with suppress(InputError), open_hdf5(path, "summaries") as file:
        names: list[str] = []
        file["subsamples"].visit(names.append)
        return _size([getattr(file["subsamples"][name], "shape", ()) for name in names])
    return None


def _npz_shapes(path: str) -> list[tuple[int, ...]]:
    shapes = []
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as array:
                first = npy.read_magic(array) == (1, 0)
                read = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
                shapes.append(read(array)[0])
    return shapes


def _size(shapes: list[tuple[int, ...]]) -> Size:
    """The realizations are the arrays of several dimensions, and their last is the points."""
    tables = [shape for shape in shapes if len(shape) > 1]
    return Size(sum(map(math.prod, tables)), max(tables, key=math.prod)[-1])
