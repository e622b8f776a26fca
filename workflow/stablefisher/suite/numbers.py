"""The numbers in one text or .npy file."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from stablefisher.arrays import Floats
from stablefisher.errors import InputError, concerning
from stablefisher.suite.grid import Grid, read_grid
from stablefisher.suite.known_layouts import is_pypower, real_numbers
from stablefisher.text.delimited import TableHeader, find_layout, is_number
from stablefisher.text.tables import open_table

# Words that make a comment a header, and not a title.
_USUAL_NAMES = ("k", "r", "s", "p", "pk", "p0", "xi", "nmodes")


class NumberFile(NamedTuple):
    """What a file holds."""

    path: Path
    values: Floats  # (rows, columns)
    names: list[str] | None
    grid: Grid | None  # of a text file
    coordinates: Floats | None = None  # if its header has numbers in place of names


def load_numbers(path: Path) -> NumberFile:
    if path.suffix.lower() == ".npy":
        return _array_file(path)
    if path.suffix.lower() in (".npz", ".h5", ".hdf5", ".fits", ".gz", ".pkl"):
        raise InputError(f"{path}: each simulation's file must be plain text or .npy")
    with open_table(path) as file:
        layout = find_layout(path, file, _USUAL_NAMES, least=1)
        if not layout.first_row:
            raise InputError(f"{path}: the file has no rows of numbers")
        # A comment such as "Nhalos=4051 BoxSize=1000" may have as many words as there are columns.
        named = len(layout.names) == len(layout.first_row) and not any(
            is_number(name) or re.search(r"=|:$", name) for name in layout.names
        )
        numbered = [str(index) if field else "" for index, field in enumerate(layout.first_row)]
        header = TableHeader(
            len(layout.head), layout.delimiter, layout.names if named else numbered
        )
        file.seek(0)
        for _ in layout.head:
            file.readline()
        grid = read_grid(path, file, header)
    values = grid.numbers
    if named and is_pypower(grid.names):
        values = values[values[:, 0] > 0]  # it writes NaN in a bin that has no modes
    coordinates = None
    if layout.header_line and len(layout.names) == values.shape[1]:
        counted = layout.names == list(map(str, range(len(layout.names))))
        if not counted and all(map(is_number, layout.names)):
            coordinates = np.array(list(map(float, layout.names)))
    return NumberFile(path, values, grid.names if named else None, grid, coordinates)


def load_array(path: Path) -> np.ndarray:
    """The real numbers of a .npy file, which may have named fields."""
    try:
        with path.open("rb") as file:
            values = np.lib.format.read_array(file)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(
            f"{path}: cannot be read as a plain array from numpy.save ({error})"
        ) from error
    if values.dtype.kind == "c":
        with concerning(path):
            values = real_numbers("", values)
    names = values.dtype.names
    kinds = {values.dtype[name].kind for name in names} if names else {values.dtype.kind}
    if (
        not values.size
        or not kinds <= set("fiu")
        or any(values.dtype[n].shape for n in names or ())
    ):
        raise InputError(f"{path}: holds {values.shape} of {values.dtype}, not real numbers")
    return values


def _array_file(path: Path) -> NumberFile:
    values = load_array(path)
    names = values.dtype.names
    if names:
        values = structured_to_unstructured(values.ravel(), np.float64)
    elif values.squeeze().ndim == 2:
        values = values.squeeze()
    else:
        values = values.reshape(-1, 1)
    return NumberFile(path, values.astype(np.float64), list(names) if names else None, None)
