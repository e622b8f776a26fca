"""The numbers in one file: a table's, a simulation's, or a cosmology's with all its realizations.

Text is read a block at a time, at the speed of numpy.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError, concerning
from stablefisher.storage import open_hdf5
from stablefisher.suite.columns import COORDINATES, coordinate_columns, is_pypower, real_numbers
from stablefisher.suite.source import Column, SummariesSource
from stablefisher.text.delimited import (
    TableHeader,
    bare_name,
    decimal_points,
    find_layout,
    is_blank,
    is_complex,
    is_number,
    name_key,
    open_table,
    row_fields,
)
from stablefisher.text.plain import abridged

MAX_BYTES = 2_000_000_000  # of a table, or of the datasets of one file
_BLOCK = 2**20  # characters
_MAY_BE_BLANK = re.compile(r'\n[ \t,;|"]*(?:[\n#]|(?<!\n)\Z)')
# What pandas calls an index that it has saved and read again.
_SAVED_INDEX = re.compile(r"|unnamed:_\d+(\.\d+)*|level_\d+")
# Words that make a comment a header, and not a title.
_USUAL_NAMES = ("k", "r", "s", "p", "pk", "p0", "xi", "nmodes")
HDF5 = (".h5", ".hdf5", ".hdf")
_SEED_NAMES = ("seed", "seeds")
_NUMBER = re.compile(r"\d+")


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


@dataclass(frozen=True, eq=False)
class Realization:
    """One of a file's. It stands where the path of a simulation's own file would."""

    path: Path
    part: str  # such as "row 3"
    values: Floats  # (points,), or (rows, columns) as in a simulation's own file
    names: list[str] | None = None  # of the points, if the file has a header
    seed: int | None = None  # if the file says

    def __str__(self) -> str:
        return f"{self.path}, {self.part}"


def read_realizations(
    paths: Mapping[str, Path], source: SummariesSource
) -> tuple[dict[str, list[Realization]], SummariesSource]:
    """Each cosmology's, and the source without the `x` and `y` that named datasets."""
    if all(path.suffix.lower() in HDF5 for path in paths.values()):
        return _from_hdf5(paths, source)
    found = {name: _from_rows(path) for name, path in paths.items()}
    if _rows_are_bins(list(found.values()), source):
        return {name: [_whole(rows)] for name, rows in found.items()}, source
    return _with_header_row(found), source


def _from_rows(path: Path) -> list[Realization]:
    if path.suffix.lower() == ".npy":
        array = load_array(path)
        if not array.dtype.names:
            return _rows(path, array.astype(np.float64))
    file = load_numbers(path)
    file.require_numbers(file.words)
    names, values, seeds = file.names, file.values, None
    labels = [k for k, name in enumerate(names or ()) if name_key(name) in _SEED_NAMES]
    if names and labels:
        seeds, values = values[:, labels[0]], np.delete(values, labels[0], axis=1)
        names = [name for k, name in enumerate(names) if k != labels[0]]
    elif values.shape[1] == 1 and not names:  # as numpy.savetxt writes one vector
        values = values.T
    rows = _rows(path, values, seeds)
    if file.coordinates is not None:
        return [_with_coordinates(row, file.coordinates) for row in rows]
    return [replace(row, names=names) for row in rows]


def _rows(path: Path, values: Floats, seeds: Floats | None = None) -> list[Realization]:
    values = np.atleast_2d(values)
    if values.ndim > 3:
        raise InputError(f"{path}: holds {values.shape}, but a realization has one or two axes")
    labels: Sequence[int | None] = [None] * len(values)
    if seeds is not None:
        if seeds.shape != (len(values),) or not ((seeds >= 0) & (seeds == np.rint(seeds))).all():
            raise InputError(f"{path}: needs a whole number as the seed of each of its rows")
        labels = [int(seed) for seed in seeds]
    return [
        Realization(path, f"row {k} (counting from 0)", row, seed=seed)
        for k, (row, seed) in enumerate(zip(values, labels, strict=True))
    ]


def _with_coordinates(one: Realization, *scales: Floats) -> Realization:
    for x in scales:
        if one.values.ndim > 1 or x.shape != one.values.shape:
            raise InputError(f"{one}: holds {one.values.shape}, but the coordinates {x.shape}")
    return replace(one, values=np.column_stack([*scales, one.values]))


def _in_order(values: Floats) -> bool:
    moves = np.diff(values)
    return len(values) > 2 and bool((moves > 0).all() or (moves < 0).all())


def _rows_are_bins(files: list[list[Realization]], source: SummariesSource) -> bool:
    """Whether each file is one simulation, with a column such as k.

    No measurement rises from row to row, and is the same at two cosmologies.
    """
    if coordinate_columns(files[0][0].names or ()):
        return True
    two = [rows for rows in files if len(rows) > 2 and rows[0].values.ndim == 1][:2]
    if len(two) < 2 or two[0][0].values.shape != two[1][0].values.shape:
        return False
    shared = min(map(len, two))
    one, other = (np.array([row.values for row in rows[:shared]]) for rows in two)
    ordered = [k for k in np.flatnonzero((one == other).all(axis=0)) if _in_order(one[:, k])]
    if ordered and not source.x and not (one[:, ordered] % 1).any():
        raise InputError(
            f"{two[0][0].path}: column {ordered[0]} (counting from 0) holds the same whole numbers "
            f"as in {two[1][0].path}. If they are seeds, name the column `seed`. If the rows are "
            "bins, name their coordinate with `x` (or --x)"
        )
    return bool(ordered)


def _whole(rows: list[Realization]) -> Realization:
    """The rows of a file as the bins of one realization."""
    if rows[0].seed is not None:
        raise InputError(
            f"{rows[0].path}: its rows are bins of several seeds. Put the cosmologies' files into "
            "one table, with the columns parameter, offset and seed"
        )
    return replace(rows[0], part="all rows", values=np.array([row.values for row in rows]))


def _with_header_row(found: dict[str, list[Realization]]) -> dict[str, list[Realization]]:
    """A first row that runs in order, and that every file has, holds the coordinates."""
    first = next(iter(found.values()))[0].values
    if len(found) < 2 or first.ndim > 1 or not _in_order(first):
        return found
    if not all(len(rows) > 1 and np.array_equal(rows[0].values, first) for rows in found.values()):
        return found
    return {
        name: [_with_coordinates(row, first) for row in rows[1:]] for name, rows in found.items()
    }


def _from_hdf5(
    paths: Mapping[str, Path], source: SummariesSource
) -> tuple[dict[str, list[Realization]], SummariesSource]:
    files = {name: _datasets(path) for name, path in paths.items()}
    fullest = max(files.values(), key=len)
    wanted = [y for y in source.y if any(_is_called(name, y) for name in fullest)]
    x = [name for column in source.x or () for name in fullest if _is_called(name, column)]

    def is_coordinate(name: str) -> bool:
        if source.x is None:
            return _last_part(name) in (*COORDINATES, "coordinates")
        return name in x

    def measured(datasets: Mapping[str, Floats]) -> dict[str, Floats]:
        return {
            name: values
            for name, values in datasets.items()
            if not is_coordinate(name) and _last_part(name) not in _SEED_NAMES
            if not wanted or any(_is_called(name, y) for y in wanted)
        }

    one_each = any(len(measured(datasets)) > 1 for datasets in files.values())
    found = {}
    for cosmology, datasets in files.items():
        path, own = paths[cosmology], measured(datasets)
        if not own:
            raise InputError(f"{path}: no dataset holds the statistic, of {abridged(datasets)}")
        if one_each:
            rows = _by_name(path, cosmology, own)
        else:
            seeds = (datasets[name] for name in datasets if _last_part(name) in _SEED_NAMES)
            (values,) = own.values()
            rows = _rows(path, values, next(seeds, None))
        named = [name for name in x or datasets if name in datasets]
        scales = [datasets[name] for name in named if is_coordinate(name)]
        found[cosmology] = [_with_coordinates(row, *scales) for row in rows] if scales else rows
    left = {
        "x": tuple(range(len(x))) or source.x,
        "y": tuple(y for y in source.y if y not in wanted),
    }
    return found, source.model_copy(update=left)


def _by_name(path: Path, cosmology: str, datasets: Mapping[str, Floats]) -> list[Realization]:
    """Datasets whose names differ only in one number, which is the seed."""
    own = re.compile(rf"(?<![0-9A-Za-z]){re.escape(cosmology)}(?![0-9A-Za-z])")
    # A cosmology that is only a number can't be told from a seed.
    names = [name if cosmology.isdecimal() else own.sub("", name, 1) for name in datasets]
    numbers = [_NUMBER.findall(name) for name in names]
    alike = len({_NUMBER.sub("0", name) for name in names}) == 1
    places = list(zip(*numbers, strict=True)) if alike else []
    changing = [place for place in places if len(set(place)) > 1] or places[-1:]
    if len(changing) != 1:
        raise InputError(
            f"{path}: has the datasets {abridged(datasets)}. Name the one that has a row for each "
            "realization with `y` (or --y), or give a pattern such as 'pk_*' for some whose names "
            "differ only in the seed"
        )
    return [
        Realization(path, f"dataset {name}", np.atleast_1d(values.squeeze()), seed=int(seed))
        for (name, values), seed in zip(datasets.items(), changing[0], strict=True)
    ]


def _datasets(path: Path) -> dict[str, Floats]:
    """Every array of real numbers in the file, by its whole name."""
    found: dict[str, Floats] = {}
    with open_hdf5(path) as file:
        names: list[str] = []
        try:
            file.visit(names.append)
            arrays = {name: file[name] for name in names}
            arrays = {name: one for name, one in arrays.items() if getattr(one, "shape", None)}
            if sum(one.nbytes for one in arrays.values()) > MAX_BYTES:
                raise InputError(f"{path}: larger than the {MAX_BYTES // 10**9} GB that it may be")
            for name, one in arrays.items():
                if one.dtype.kind in "fiu" and one.size:
                    found[name] = one[()].astype(np.float64)
        except (OSError, RuntimeError, KeyError) as error:
            raise InputError(f"{path}: the file is damaged ({error})") from error
    return found


def _last_part(name: str) -> str:
    return bare_name(name.rpartition("/")[2])


def _is_called(name: str, pattern: Column) -> bool:
    if not isinstance(pattern, str) or pattern.isdecimal():
        return False
    return fnmatchcase(name, pattern.lstrip("/")) or fnmatchcase(name.rpartition("/")[2], pattern)
