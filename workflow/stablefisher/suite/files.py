"""Summaries kept as one file for each simulation, or for each cosmology."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError, concerning
from stablefisher.statistics.custom import UserFunction
from stablefisher.suite.columns import (
    Bins,
    FileColumns,
    coordinate_columns,
    find_bins,
    find_keys,
    same_in_most,
    sample_size,
)
from stablefisher.suite.external import check_axes, stated_parameters
from stablefisher.suite.model import Rows, Suite, suite_of
from stablefisher.suite.numbers import NumberFile, load_numbers
from stablefisher.suite.pattern import Simulations, Stored, find_simulations, path_of
from stablefisher.suite.realizations import Realization
from stablefisher.suite.source import SummariesSource
from stablefisher.text.delimited import name_key


def read_pattern(source: SummariesSource, measured: Mapping[Path, Floats] | None) -> Suite:
    """Every simulation that a pattern stands for. `measured` is as for `read_source`."""
    simulations = find_simulations(source)
    rows, stored = _rows_of_files(simulations, source)
    moved = {name for some in rows for name in some.offsets}
    names = [some.axis for some in rows if some.axis]
    names += [name for name in source.values if name in moved]

    if source.function:
        values = _measured(list(map(path_of, stored)), source, measured)
        count = len(values) // len(stored)
        rows = [some._replace(seeds=np.repeat(some.seeds, count).tolist()) for some in rows]
        points = {"coordinates": np.array(source.coordinates)} if source.coordinates else {}
        note = f"The points are from {source.function}."
    else:
        reader = _Reader(stored[: sample_size(len(rows[0].seeds))], simulations.source)
        vector = np.dtype((np.float64, (len(reader.bins.measured) * len(reader.bins.usual),)))
        values = np.asarray(np.fromiter(map(reader.vector, stored), vector, len(stored)), float)
        points, note = reader.bins.description(), reader.bins.note()

    provenance: dict[str, Any] = {
        "source": source.path,
        "notes": [note, *simulations.notes],
        "unvaried": [name for name in source.fiducial if source.runs and name not in names],
    }
    if source.suite and "DC_p" in simulations.boxes and "DC" not in names:
        provenance["unconverted_separate_universes"] = True
    return suite_of(rows, values, stated_parameters(source, names), provenance=provenance, **points)


def _measured(
    paths: Sequence[Path], source: SummariesSource, measured: Mapping[Path, Floats] | None
) -> Floats:
    """The rows that the user's function gives for each file, unless they are `measured` already."""
    assert source.function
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
    return np.concatenate([measured[path] for path in paths])


def measure_file(function: UserFunction, path: Path) -> Floats:
    """(realizations, points) of one file."""
    with concerning(str(path)):
        return function.vectors(str(path))


def _rows_of_files(
    simulations: Simulations, source: SummariesSource
) -> tuple[list[Rows], list[Stored]]:
    """A row for each file, and those files. The fiducial's come first."""
    rows, paths = [], []
    for group in simulations.groups:
        seeds = []
        for cosmology, seed in group.boxes:
            for _, path in sorted(simulations.boxes[cosmology][seed].items()):
                seeds.append(str(seed))
                paths.append(path)
        rows.append(Rows(dict(group.offsets), seeds, group.axis, group.spare))
    check_axes(rows, rows[0].seeds, source)
    return rows, paths


class _Reader:
    """Learns the columns from some fiducial files, and holds every file to them."""

    def __init__(self, sample: Sequence[Stored], source: SummariesSource) -> None:
        self._first = _load(sample[0])
        names, words = self._first.names, self._first.words
        # Words above the rows may be a title, but with a name such as `k` they are a header.
        self._has_header = bool(coordinate_columns(names or ()))
        values = np.array([self._aligned(_load(path)) for path in sample])
        self._transposed = not names and _bins_are_columns(values)
        if self._transposed:
            values = values.swapaxes(1, 2)
        numbers = list(map(str, range(values.shape[2])))
        columns = FileColumns(names or numbers, bool(names), source.x, source.y, words)
        self.bins: Bins = find_bins(values, columns, find_keys(values, columns))

    def vector(self, path: Stored) -> Floats:
        file = _load(path)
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

    def _aligned(self, file: NumberFile) -> Floats:
        """The file's values, with its columns in the order of the first file's."""
        first = self._first
        if file.values.shape != first.values.shape:
            raise InputError(
                "{}: has {} rows of {} numbers, but {} has {} rows of {}".format(
                    file.path, *file.values.shape, first.path, *first.values.shape
                )
            )
        file.require_numbers(file.words.keys() - first.words)
        ours, theirs = (list(map(name_key, one.names or ())) for one in (first, file))
        if ours and sorted(ours) == sorted(theirs) and len(set(ours)) == len(ours):
            return file.values[:, list(map(theirs.index, ours))]
        if self._has_header and theirs and ours != theirs:
            raise InputError(
                f"{file.path}: has the columns {', '.join(theirs)}, but {first.path} has "
                f"{', '.join(ours)}"
            )
        return file.values


def _load(stored: Stored) -> NumberFile:
    if not isinstance(stored, Realization):
        return load_numbers(stored)
    values = stored.values
    if values.ndim == 1:
        values = values[None] if stored.names else values[:, None]
    return NumberFile(stored.path, values, stored.names)


def _bins_are_columns(sample: Floats) -> bool:
    """Whether the files are saved as [k, P], with one row for each quantity."""
    same = same_in_most(sample)
    first_row, first_column = same[0].all(), same[:, 0].all()
    if min(same.shape) > 1 and first_row != first_column:
        return bool(first_row)
    return bool(same.shape[1] > same.shape[0])
