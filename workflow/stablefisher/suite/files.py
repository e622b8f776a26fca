"""Summaries kept as one text or .npy file for each simulation."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from stablefisher.arrays import Floats
from stablefisher.errors import InputError, concerning
from stablefisher.statistics.function import UserFunction
from stablefisher.suite.bins import SAMPLE, Bins, find_bins, find_keys, same_in_most
from stablefisher.suite.columns import FileColumns
from stablefisher.suite.external import check_axes, external_suite, stated_parameters
from stablefisher.suite.grid import Grid, read_grid
from stablefisher.suite.known_layouts import is_pypower, real_numbers
from stablefisher.suite.matching import Rows
from stablefisher.suite.model import Parameter, Suite
from stablefisher.suite.pattern import Box, Simulations, find_simulations
from stablefisher.suite.source import SummariesSource
from stablefisher.text.delimited import TableHeader, find_layout, is_number, name_key
from stablefisher.text.tables import open_table

# Words that make a comment a header, and not a title.
_USUAL_NAMES = ("k", "r", "s", "p", "pk", "p0", "xi", "nmodes")


class _File(NamedTuple):
    path: Path
    values: Floats  # (rows, columns)
    names: list[str] | None
    grid: Grid | None  # of a text file


def read_pattern(source: SummariesSource) -> Suite:
    """Read every simulation that a pattern stands for."""
    simulations = find_simulations(source)
    rows, paths = _rows_of_files(simulations, source)
    reader = _Reader(paths[: min(len(rows[0].seeds), SAMPLE)], source)
    bins = reader.bins
    vector = np.dtype((np.float64, (len(bins.measured) * len(bins.usual),)))
    values = np.asarray(np.fromiter(map(reader.vector, paths), vector, len(paths)), np.float64)
    suite = external_suite(rows, values, _parameters(simulations, source), bins.coordinates)
    return _with_notes(bins.describe(suite), simulations, source)


def measure_pattern(source: SummariesSource, measured: Mapping[Path, Floats] | None) -> Suite:
    """The suite that the user's function gives, unless each file is already `measured`."""
    assert source.function
    simulations = find_simulations(source)
    rows, paths = _rows_of_files(simulations, source)
    if measured is None:
        function = UserFunction(source.function, source.options, source.coordinates)
        measured = {path: measure_file(function, path) for path in dict.fromkeys(paths)}
    for path in paths:
        if path not in measured:
            raise InputError(f"{path} is newer than this run of the workflow; start it again")
        if measured[path].shape != measured[paths[0]].shape:
            raise InputError(
                f"{path}: {source.function} returned (realizations, points) of "
                f"{measured[path].shape}, but {measured[paths[0]].shape} for {paths[0]}"
            )
    count = len(measured[paths[0]])
    rows = [some._replace(seeds=np.repeat(some.seeds, count).tolist()) for some in rows]
    values = np.concatenate([measured[path] for path in paths])
    coordinates = np.array(source.coordinates) if source.coordinates else None
    suite = external_suite(rows, values, _parameters(simulations, source), coordinates)
    note = f"The points are from {source.function}."
    return _with_notes(replace(suite, provenance={"notes": [note]}), simulations, source)


def measure_file(function: UserFunction, path: Path) -> Floats:
    """(realizations, points) of one file."""
    with concerning(str(path)):
        return function.vectors(str(path))


def _rows_of_files(
    simulations: Simulations, source: SummariesSource
) -> tuple[list[Rows], list[Path]]:
    """A row for each file, and those files. The fiducial's come first."""
    rows, paths = [], []

    def add(offsets: dict[str, float], boxes: Iterable[Box], **kind: Any) -> None:
        seeds = []
        for cosmology, seed in boxes:
            for _, path in sorted(simulations.boxes[cosmology][seed].items()):
                seeds.append(str(seed))
                paths.append(path)
        rows.append(Rows(offsets, seeds, **kind))

    add({}, simulations.fiducial)
    for name, cosmologies in simulations.cosmologies.items():
        for offset, cosmology in cosmologies.items():
            add({name: offset}, [(cosmology, s) for s in simulations.seeds[name]], axis=name)
    for offsets, boxes in simulations.displaced.items():
        add(dict(offsets), boxes, spare=True)
    check_axes(rows, rows[0].seeds, source)
    return rows, paths


def _parameters(simulations: Simulations, source: SummariesSource) -> dict[str, Parameter]:
    moved = {name for offsets in simulations.displaced for name, _ in offsets}
    names = [*simulations.cosmologies, *(name for name in source.values if name in moved)]
    return stated_parameters(source, names)


def _with_notes(suite: Suite, simulations: Simulations, source: SummariesSource) -> Suite:
    notes = [*suite.provenance["notes"], *_notes(simulations)]
    unvaried = [name for name in source.fiducial if source.runs and name not in suite.parameters]
    return replace(suite, provenance={"notes": notes, "unvaried": unvaried})


def _notes(simulations: Simulations) -> Iterator[str]:
    for name, cosmologies in simulations.cosmologies.items():
        listed = ", ".join(f"{cosmologies[offset]} at {offset:g}" for offset in sorted(cosmologies))
        yield f"The offsets of {name} are {listed}, with {len(simulations.seeds[name]):,} seeds."
    if simulations.displaced:
        count, places = sum(map(len, simulations.displaced.values())), len(simulations.displaced)
        yield f"The table of runs adds {count:,} simulations at {places:,} cosmologies."
    if simulations.remarks:
        yield f"These columns of the table of runs are not used: {', '.join(simulations.remarks)}."
    unused = sorted(simulations.boxes.keys() - simulations.used.keys())
    if unused:
        yield f"These cosmologies are not used: {', '.join(unused):.300}."


class _Reader:
    """Learns the columns from some fiducial files, and holds every file to them."""

    def __init__(self, sample: Sequence[Path], source: SummariesSource) -> None:
        self._first = load_numbers(sample[0])
        names, words = self._first.names, self._first.grid.words if self._first.grid else {}
        # Words above the rows may be a title, but with a name such as `k` they are a header.
        self._has_header = bool(FileColumns(names or [], bool(names), None, ()).coordinates)
        values = np.array([self._aligned(load_numbers(path)) for path in sample])
        self._transposed = not names and _bins_are_columns(values)
        if self._transposed:
            values = values.swapaxes(1, 2)
        numbers = list(map(str, range(values.shape[2])))
        columns = FileColumns(names or numbers, bool(names), source.x, source.y, words)
        self.bins: Bins = find_bins(values, columns, find_keys(values, columns))

    def vector(self, path: Path) -> Floats:
        file = load_numbers(path)
        values = self._aligned(file)
        values = (values.T if self._transposed else values)[None]
        misfit = self.bins.first_misfit(values)
        if misfit:
            raise InputError(f"{path}: in bin {misfit[1]} (counting from 0), {misfit[2]}")
        vector: Floats = self.bins.vectors(values)[0]
        if not np.isfinite(vector).all():
            column, place = divmod(int(np.isfinite(vector).argmin()), values.shape[1])
            called = self.bins.columns.called([self.bins.measured[column]])
            raise InputError(
                f"{path}: in bin {place} (counting from 0), {called} is not a finite number"
            )
        return vector

    def _aligned(self, file: _File) -> Floats:
        """The file's values, with its columns in the order of the first file's."""
        first = self._first
        if file.values.shape != first.values.shape:
            raise InputError(
                "{}: has {} rows of {} numbers, but {} has {} rows of {}".format(
                    file.path, *file.values.shape, first.path, *first.values.shape
                )
            )
        if file.grid and first.grid:
            file.grid.require_numbers(list(file.grid.words.keys() - first.grid.words))
        ours, theirs = (list(map(name_key, one.names or ())) for one in (first, file))
        if ours and sorted(ours) == sorted(theirs) and len(set(ours)) == len(ours):
            return file.values[:, list(map(theirs.index, ours))]
        if self._has_header and theirs and ours != theirs:
            raise InputError(
                f"{file.path}: has the columns {', '.join(theirs)}, but {first.path} has "
                f"{', '.join(ours)}"
            )
        return file.values


def _bins_are_columns(sample: Floats) -> bool:
    """Whether the files are saved as [k, P], with one row for each quantity."""
    same = same_in_most(sample)
    first_row, first_column = same[0].all(), same[:, 0].all()
    if min(same.shape) > 1 and first_row != first_column:
        return bool(first_row)
    return bool(same.shape[1] > same.shape[0])


def load_numbers(path: Path) -> _File:
    if path.suffix.lower() == ".npy":
        return _load_array(path)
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
    return _File(path, values, grid.names if named else None, grid)


def _load_array(path: Path) -> _File:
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
    if names:
        values = structured_to_unstructured(values.ravel(), np.float64)
    elif values.squeeze().ndim == 2:
        values = values.squeeze()
    else:
        values = values.reshape(-1, 1)
    return _File(path, values.astype(np.float64), list(names) if names else None, None)
