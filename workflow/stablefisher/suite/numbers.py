"""The numbers in one text or .npy file. Text is read a block at a time, at the speed of numpy."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError, concerning
from stablefisher.suite.columns import is_pypower, real_numbers
from stablefisher.text.delimited import (
    TableHeader,
    decimal_points,
    find_layout,
    is_blank,
    is_complex,
    is_number,
    name_key,
    open_table,
    row_fields,
)

MAX_BYTES = 2_000_000_000
_BLOCK = 2**20  # characters
_MAY_BE_BLANK = re.compile(r'\n[ \t,;|"]*(?:[\n#]|(?<!\n)\Z)')
# What pandas calls an index that it has saved and read again.
_SAVED_INDEX = re.compile(r"|unnamed:_\d+(\.\d+)*|level_\d+")
# Words that make a comment a header, and not a title.
_USUAL_NAMES = ("k", "r", "s", "p", "pk", "p0", "xi", "nmodes")


@dataclass(eq=False)
class Grid:
    """A table's rows. A field that is no number is NaN, which is a fault only if it is used."""

    path: Path
    header: TableHeader
    names: list[str]  # of the columns of `numbers`
    numbers: Floats  # (rows, columns)
    words: dict[int, list[str]]  # for a column of text, the words that its numbers stand for
    labels: list[tuple[str, ...]]  # each distinct combination of the labelling columns
    label_of_row: NDArray[np.int32]
    lines: NDArray[np.int32]  # of each row, from 1

    def reorder(self, order: Ints) -> None:
        """Put the rows in this order, without holding a second copy of them."""
        width = max(1, len(self.names) // 16)
        for start in range(0, len(self.names), width):
            self.numbers[:, start : start + width] = self.numbers[order, start : start + width]
        self.label_of_row, self.lines = self.label_of_row[order], self.lines[order]

    def require_numbers(self, columns: Iterable[int]) -> None:
        """Refuse the table, by line and field, unless these columns hold finite numbers."""
        with np.errstate(invalid="ignore", over="ignore"):
            sums = self.numbers.sum(axis=0)
        for column in columns:
            if column in self.words:
                faulty = self.lines
            elif not math.isfinite(sums[column]):
                faulty = self.lines[~np.isfinite(self.numbers[:, column])]
            else:
                continue
            if faulty.size:
                number, name = int(faulty.min()), self.names[column]
                with open_table(self.path, MAX_BYTES) as file:
                    line = next(islice(file, number - 1, None))
                field = row_fields(self.path, self.header, number, line)[
                    self.header.names.index(name)
                ]
                raise InputError(
                    f"{self.path}, line {number}: {field!r} is not a finite number (column {name})"
                )


def read_grid(
    path: Path,
    file: TextIO,
    header: TableHeader,
    labels: Collection[str] = (),
    left_out: Collection[str] = (),
) -> Grid:
    """Read the rows of an open table.

    Args:
        path: The file's path, to be named in errors.
        file: The open file.
        header: The table's delimiter and names.
        labels: The columns that say what a row is of, in lower case. They are kept as text.
        left_out: Columns that are not read, likewise.
    """
    keys = list(map(name_key, header.names))
    labelling = [keys.index(label) for label in labels]
    kept = [
        k
        for k, key in enumerate(keys)
        if key not in (*labels, *left_out) and not _SAVED_INDEX.fullmatch(key)
    ]
    file.seek(0)
    most = 1 + sum(text.count("\n") for text in iter(lambda: file.read(_BLOCK), ""))
    most = min(most, 1 + path.stat().st_size // len(keys))
    numbers, label_of_row, lines = np.empty((most, len(kept))), *np.zeros((2, most), np.int32)

    codes: dict[int, dict[str, int]] = {}
    combinations: dict[bytes, int] = defaultdict(count().__next__)
    rows = 0
    for numbered, block in _blocks(file, header):
        if not rows:
            first = row_fields(path, header, int(numbered[0]), block[0])
            worded = [k for k in kept if _is_word(first[k])]
            codes = {k: defaultdict(count().__next__) for k in (*labelling, *worded)}
        converters = dict.fromkeys(set(range(len(keys))) - set(kept), len)
        values = _parse(
            path, header, numbered, block, converters | {k: codes[k].__getitem__ for k in codes}
        )
        here = slice(rows, rows + len(block))
        rows += len(block)
        numbers[here], lines[here] = values[:, kept], numbered
        if labelling:
            label_of_row[here] = _number_combinations(values[:, labelling], combinations)
    if not rows:
        raise InputError(f"{path}: no rows under the header")

    texts = {k: [text.strip().strip('"').strip() for text in codes[k]] for k in codes}
    words = {}
    for column, k in enumerate(kept):
        if k not in texts:
            continue
        if any(map(is_complex, texts[k])):
            with concerning(path):
                meaning = real_numbers(header.names[k], np.array(list(map(_complex, texts[k]))))
        elif any(map(is_number, texts[k])):  # only its first field was no number
            meaning = np.array(list(map(_number, texts[k])))
        else:
            distinct, places = np.unique(texts[k], return_inverse=True)
            words[column], meaning = distinct.tolist(), places.astype(float)
        numbers[:rows, column] = meaning[numbers[:rows, column].astype(int)]
    return Grid(
        path,
        header,
        names=[header.names[k] for k in kept],
        numbers=numbers[:rows],
        words=words,
        labels=[
            tuple(texts[k][code] for k, code in zip(labelling, combination, strict=True))
            for combination in (np.frombuffer(packed, np.int32) for packed in combinations)
        ],
        label_of_row=label_of_row[:rows],
        lines=lines[:rows],
    )


def _number_combinations(codes: Floats, numbers: dict[bytes, int]) -> Ints:
    """The number of each row of codes. A run of equal rows, as is usual, is looked up once."""
    starts = np.flatnonzero(np.r_[True, (codes[1:] != codes[:-1]).any(axis=1)])
    packed = codes[starts].astype(np.int32, order="C").view(f"V{4 * codes.shape[1]}").ravel()
    found = np.fromiter(map(numbers.__getitem__, packed.tolist()), np.int64, len(starts))
    return np.repeat(found, np.diff(starts, append=len(codes)))


def _blocks(file: TextIO, header: TableHeader) -> Iterator[tuple[Ints, list[str]]]:
    """The lines that are rows, with their numbers."""
    file.seek(0)
    before = len(list(islice(file, header.line)))
    for text in iter(lambda: file.read(_BLOCK) + file.readline(), ""):
        lines = decimal_points(text, header.delimiter).removesuffix("\n").split("\n")
        numbered = before + 1 + np.arange(len(lines))
        before += len(lines)
        if _MAY_BE_BLANK.search("\n" + text):
            filled = [index for index, line in enumerate(lines) if not is_blank(line)]
            numbered, lines = numbered[filled], [lines[index] for index in filled]
        if lines:
            yield numbered, lines


def _parse(
    path: Path,
    header: TableHeader,
    numbered: Ints,
    lines: list[str],
    converters: dict[Any, Callable[[str], int]],
) -> Floats:
    """(lines, every column). `converters` turn the columns that aren't numbers into numbers."""
    unnamed = [index for index, name in enumerate(header.names) if index and not name]
    with suppress(ValueError):
        values = np.loadtxt(
            lines,
            delimiter=header.delimiter,
            comments=None,
            quotechar='"',
            converters=converters,
            ndmin=2,
        )
        if values.shape == (len(lines), len(header.names)) and not values[:, unnamed].any():
            return values
    # Slower, for empty fields and ragged ends, or to find the line at fault.
    convert = [converters.get(index, _number) for index in range(len(header.names))]
    rows = (row_fields(path, header, *row) for row in zip(numbered.tolist(), lines, strict=True))
    return np.array([[to(field) for to, field in zip(convert, row, strict=True)] for row in rows])


def _is_word(field: str) -> bool:
    return any(map(str.isalpha, field)) and not is_number(field)


def _complex(field: str) -> complex:
    return complex(field.strip("()")) if is_complex(field) else _number(field)


def _number(field: str) -> float:
    return float(field) if is_number(field) else math.nan


class NumberFile(NamedTuple):
    """What a file holds."""

    path: Path
    values: Floats  # (rows, columns)
    names: list[str] | None
    grid: Grid | None = None  # of a text file
    head: Sequence[str] = ()  # its lines above the rows
    coordinates: Floats | None = None  # if its header has numbers in place of names

    @property
    def words(self) -> dict[int, list[str]]:
        return self.grid.words if self.grid else {}

    def require_numbers(self, columns: Collection[int]) -> None:
        """Refuse the file unless these columns hold finite numbers."""
        if not columns:
            return
        if self.grid:
            self.grid.require_numbers(columns)
        finite = np.isfinite(self.values[:, list(columns)])
        if not finite.all():
            raise InputError(f"{self.path}: value {finite.argmin()} (from 0) is not finite")


def load_numbers(path: Path) -> NumberFile:
    if path.suffix.lower() in (".npz", ".h5", ".hdf5", ".fits", ".gz", ".pkl"):
        raise InputError(f"{path}: this file must be plain text or .npy")
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.suffix.lower() == ".npy":
        return _array_file(path)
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
        grid = read_grid(path, file, header)
    values = grid.numbers
    if named and is_pypower(grid.names):
        values = values[values[:, 0] > 0]  # it writes NaN in a bin that has no modes
    coordinates = None
    if layout.header_line and len(layout.names) == values.shape[1]:
        counted = layout.names == list(map(str, range(len(layout.names))))
        if not counted and all(map(is_number, layout.names)):
            coordinates = np.array(list(map(float, layout.names)))
    return NumberFile(path, values, grid.names if named else None, grid, layout.head, coordinates)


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
    return NumberFile(path, values.astype(np.float64), list(names) if names else None)
