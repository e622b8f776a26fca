"""One text, .npy or HDF5 file for each cosmology, with a row or a dataset for each realization."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.storage import open_hdf5
from stablefisher.suite.columns import COORDINATES, coordinate_columns
from stablefisher.suite.numbers import load_array, load_numbers
from stablefisher.suite.source import Column, SummariesSource
from stablefisher.text.delimited import bare_name, name_key
from stablefisher.text.plain import abridged

HDF5 = (".h5", ".hdf5", ".hdf")
_SEED_NAMES = ("seed", "seeds")
_MAX_BYTES = 2 * 10**9  # of the datasets of one file
_NUMBER = re.compile(r"\d+")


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
            if sum(one.nbytes for one in arrays.values()) > _MAX_BYTES:
                raise InputError(f"{path}: larger than the {_MAX_BYTES // 10**9} GB that it may be")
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
