"""The wide and long table layouts for summaries measured elsewhere.

docs/summaries.md describes them.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError
from stablefisher.suite.columns import (
    FileColumns,
    coordinate_columns,
    find_bins,
    find_keys,
    sample_size,
)
from stablefisher.suite.external import (
    check_axes,
    check_no_parameter,
    check_unused_column,
    stated_offsets,
    stated_parameters,
)
from stablefisher.suite.model import Rows, Suite, cosmology_words, seed_label, suite_of
from stablefisher.suite.numbers import MAX_BYTES, Grid, read_grid
from stablefisher.suite.run_tables import Offsets
from stablefisher.suite.source import FIDUCIAL, LAYOUTS, Column, SummariesSource
from stablefisher.text.delimited import (
    decimal_points,
    find_names,
    is_number,
    name_key,
    open_table,
    read_header,
)

_BY_OFFSET = ("parameter", "offset")
_DERIVATIVE = math.inf  # the offset that stands for a mean derivative
# What a column holds if it is named by its coordinate, as `0.5` and `quadrupole:0.5` are.
_POINT = ""


class _Realization(NamedTuple):
    offsets: Offsets  # a parameter's own offset 0 is among them, so only the fiducial has none
    seed: str
    subbox: str

    @property
    def is_derivative(self) -> bool:
        return any(offset == _DERIVATIVE for _, offset in self.offsets)


def read_table_layout(path: Path, source: SummariesSource) -> Suite:
    """Read a table with one row for each realization, or one for each bin of each.

    Args:
        path: The table.
        source: Says which columns are parameters, and may say which hold the statistic.
    """
    grid, by_value = _read(path, source.fiducial)
    labels = _labels(grid, by_value, source)
    realizations, sizes = _sort_rows(grid, labels)
    fiducial = sum(not one.offsets for one in realizations)
    x = [_by_name(grid, column) for column in source.x] if source.x else None
    columns = FileColumns(grid.names, True, x, [_by_name(grid, y) for y in source.y], grid.words)

    numbered = all(is_number(decimal_points(name, grid.header.delimiter)) for name in grid.names)
    if np.median(sizes) > 1 and not numbered:
        binned = _by_realization(grid, realizations, sizes)
        values, description = _long(grid, binned, fiducial, columns, bool(by_value))
    elif sizes.max() > 1:
        raise _repeated(grid, int(sizes[: sizes.argmax()].sum()))
    else:
        values, description = _wide(grid, fiducial, columns, bool(by_value))

    _check_subboxes(realizations)
    rows = list(_cosmologies(realizations, bool(by_value)))
    check_axes(rows, rows[0].seeds if fiducial else (), source)
    # The mean derivatives were sorted last.
    count = sum(len(some.seeds) for some in rows)
    means = [one.offsets[0][0] for one in realizations[count:]]
    description["mean_derivatives"] = dict(zip(means, values[count:], strict=True))
    moved = dict.fromkeys(name for one in labels for name, _ in one.offsets)
    parameters = stated_parameters(source, [name for name in by_value if name in moved] or moved)
    if by_value:
        description["provenance"]["unvaried"] = [name for name in by_value if name not in moved]
    suite = suite_of(rows or [Rows({}, [])], values[:count], parameters, **description)
    if by_value:
        check_no_parameter(suite)
    return suite


def _read(path: Path, fiducial: Mapping[str, float]) -> tuple[Grid, list[str]]:
    """The table's rows, labelled by their cosmology's columns, their seed and their sub-box.

    Also gives the parameters that have a column each. There are none if rows give an offset.
    """
    by_value = []
    with open_table(path, MAX_BYTES) as file:
        try:
            header = read_header(path, file, (*_BY_OFFSET, "seed"), advice=f". {LAYOUTS}")
        except InputError:
            found = find_names(file, ["seed", *fiducial])
            by_value = found[1:]
            if not by_value or found[0] != "seed":
                raise
            header = read_header(path, file, ["seed", *by_value])
        labels = [*map(name_key, by_value or _BY_OFFSET), "seed"]
        if "subbox" in map(name_key, header.names):
            labels.append("subbox")
        grid = read_grid(path, file, header, labels, left_out=("cosmology",))
    if not grid.names:
        raise InputError("there are no columns for the statistic's points")
    return grid, by_value


def _labels(grid: Grid, by_value: Sequence[str], source: SummariesSource) -> list[_Realization]:
    """The realization that each of the grid's labels stands for."""
    first_line = np.full(len(grid.labels), grid.lines[-1])
    np.minimum.at(first_line, grid.label_of_row, grid.lines)
    count, lines = len(by_value or _BY_OFFSET), first_line.tolist()
    fields = [(label[:count], line) for label, line in zip(grid.labels, lines, strict=True)]
    cosmologies = _by_value(fields, by_value, source) if by_value else _by_offset(fields)

    realizations = []
    for label, line, offsets in zip(grid.labels, lines, cosmologies, strict=True):
        seed, subbox = (*label[count:], "")[:2]
        one = _Realization(offsets, seed_label(seed), seed_label(subbox))
        if not seed and not one.is_derivative:
            raise InputError(f"line {line}: the seed is empty")
        if is_number(subbox) and float(subbox) % 1:
            raise InputError(
                f"line {line}: the subbox {subbox} looks like a bin's coordinate. Bins are not "
                "realizations: give that column its own name, such as k"
            )
        realizations.append(one)
    return realizations


def _by_offset(fields: Sequence[tuple[Sequence[str], int]]) -> list[Offsets]:
    """The cosmologies of rows that name a parameter and its offset, each with its line."""
    spellings: dict[str, str] = {}
    cosmologies: list[Offsets] = []
    for (name, text), line in fields:
        if not name:
            raise InputError(f"line {line}: the parameter is empty")
        if name.lower() == FIDUCIAL:
            if text and _number(text, "offset", line):
                raise InputError(f"line {line}: a fiducial row must have the offset 0, not {text}")
            cosmologies.append(())
            continue
        if spellings.setdefault(name.lower(), name) != name:
            raise InputError(f"line {line}: {name} is spelt {spellings[name.lower()]} above")
        offset = _DERIVATIVE if text.lower() == "derivative" else _number(text, "offset", line)
        cosmologies.append(((name, offset),))
    return cosmologies


def _by_value(
    fields: Sequence[tuple[Sequence[str], int]], names: Sequence[str], source: SummariesSource
) -> list[Offsets]:
    """The same for rows that give every parameter's value."""
    values = [
        [_number(text, name, line) for name, text in zip(names, texts, strict=True)]
        for texts, line in fields
    ]
    return [
        tuple((name, offset) for name, offset in zip(names, row, strict=True) if offset)
        for row in stated_offsets(source, names, values).tolist()
    ]


def _number(text: str, column: str, line: int) -> float:
    if not is_number(text) or not math.isfinite(float(text)):
        raise InputError(f"line {line}: the {column} {text!r} is not a finite number")
    return float(text) + 0.0


def _sort_rows(grid: Grid, labels: Sequence[_Realization]) -> tuple[list[_Realization], Ints]:
    """Bring each realization's rows together, the fiducial ones first, and count them."""
    realizations = sorted(
        set(labels),
        key=lambda r: (r.is_derivative, r.offsets, len(r.seed), r.seed, len(r.subbox), r.subbox),
    )
    rank = {one: index for index, one in enumerate(realizations)}
    of_row = np.array([rank[one] for one in labels], np.int32)[grid.label_of_row]
    sizes = np.bincount(of_row)
    if (of_row[1:] < of_row[:-1]).any():
        order = np.argsort(of_row, kind="stable")
        del of_row
        grid.reorder(order)
    return realizations, sizes


def _cosmologies(realizations: Sequence[_Realization], by_value: bool) -> Iterator[Rows]:
    """The sorted realizations of each cosmology, without the mean derivatives."""
    named = Counter(name for one in realizations for name, _ in one.offsets)
    for offsets, group in groupby(realizations, key=lambda one: one.offsets):
        own = list(group)
        axis = "" if by_value or not offsets else offsets[0][0]
        if not own[0].is_derivative:
            yield Rows(dict(offsets), [one.seed for one in own], axis)
        elif named[axis] > 1:
            raise InputError(f"{axis} has a mean derivative, so it may have no other row")


def _repeated(grid: Grid, row: int) -> InputError:
    same = "cosmology and seed. If a column holds another parameter, give its fiducial value"
    if "parameter" in map(name_key, grid.header.names):
        same = "parameter, offset and seed"
    return InputError(
        f"lines {grid.lines[row]} and {grid.lines[row + 1]} are for the same {same}. "
        "If they are different parts of one box, tell them apart in a column named subbox. "
        "If they are different bins, give their coordinates in a column, and name it with `x` "
        "(or --x)"
    )


def _by_realization(grid: Grid, realizations: list[_Realization], sizes: Ints) -> Floats:
    """A long table's numbers as (realizations, bins, columns)."""
    size = int(np.bincount(sizes).argmax())
    odd = np.flatnonzero(sizes != size)
    if odd.size:
        one, line = realizations[odd[0]], grid.lines[sizes[: odd[0]].sum()]
        raise InputError(
            f"line {line}: seed {one.seed} has {sizes[odd[0]]} rows at "
            f"{cosmology_words(dict(one.offsets))}, where the others have {size}, one for each bin"
        )
    return grid.numbers.reshape(len(realizations), size, -1)


def _long(
    grid: Grid, values: Floats, fiducial: int, columns: FileColumns, by_value: bool
) -> tuple[Floats, dict[str, Any]]:
    """A long table's (realizations, points), and the suite's fields that describe those."""
    if by_value:
        # A parameter has one value in all the rows of a realization.
        for k in np.flatnonzero((values == values[:, :1]).all(axis=(0, 1))).tolist():
            if k not in grid.words:
                check_unused_column(grid.names[k], values[:, 0, k], fiducial)
    size = values.shape[1]
    sample = values[: sample_size(fiducial)]
    keys = find_keys(sample, columns)
    grid.require_numbers([k for k in keys.columns if k not in grid.words])
    if not keys.certain:
        grid.require_numbers([k for k in coordinate_columns(grid.names) if k not in grid.words])
        raise _repeated(grid, 0)

    if keys.columns:
        lines = grid.lines.reshape(-1, size)
        step = max(1, 10**5 // size)
        for start in range(0, len(values), step):
            part = slice(start, start + step)
            order = np.lexsort([values[part, :, k] for k in reversed(keys.columns)])
            values[part] = np.take_along_axis(values[part], order[..., None], axis=1)
            lines[part] = np.take_along_axis(lines[part], order, axis=1)
        twice = (np.diff(values[0][:, keys.columns], axis=0) == 0).all(axis=1)
        if twice.any() and not columns.by_order:
            raise _repeated(grid, int(twice.argmax()))

    bins = find_bins(sample, columns, keys)
    grid.require_numbers(bins.measured)
    misfit = bins.first_misfit(values)
    if misfit:
        raise InputError(f"line {grid.lines[misfit[0] * size + misfit[1]]}: {misfit[2]}")
    return bins.vectors(values), bins.description() | {"provenance": {"notes": [bins.note()]}}


def _wide(
    grid: Grid, fiducial: int, columns: FileColumns, by_value: bool
) -> tuple[Floats, dict[str, Any]]:
    """The same for a wide table. Its points are what `y` names, or all if they are one series."""
    if columns.x is not None:
        raise InputError("`x` is for a table with one row for each bin, which this is not")
    ends = [decimal_points(name.rpartition(":")[2], grid.header.delimiter) for name in grid.names]
    series = defaultdict(list)  # names such as pk_1 and pk_2 are of one
    for k, name in enumerate(grid.names):
        series[_POINT if is_number(ends[k]) else re.sub(r"[\d.,]+", "#", name)].append(k)
    worded = [own for name, own in series.items() if name != _POINT]
    if len(series) > 1 and not columns.y:
        raise InputError(
            "the header doesn't show whether these columns are part of the statistic: "
            f"{columns.called([own[0] for own in worded])}. If one is a parameter, give its "
            "fiducial value (`fiducial`, or --fiducial). Otherwise remove those that aren't, or "
            "name the columns of the statistic with `y` (or --y). A star stands for any text, so "
            "'pk_*' names many columns and '*' names all"
        )
    measured = columns.chosen or list(range(len(grid.names)))
    unused = sorted(set(range(len(grid.names))) - set(measured))
    for k in unused:
        # A parameter's column is no part of a series.
        if by_value and [k] in worded and k not in grid.words:
            check_unused_column(grid.names[k], grid.numbers[:, k], fiducial)
    grid.require_numbers(measured)

    names = tuple(grid.names[k] for k in measured)
    numbered = all(is_number(decimal_points(name, grid.header.delimiter)) for name in names)
    curves = tuple(name.rpartition(":")[0].strip() for name in names)
    description = {
        "coordinates": _coordinates([ends[k] for k in measured]),
        "point_names": None if numbered else names,
        "curve_names": curves if all(curves) else None,
        "provenance": {"notes": [f"Left out: {columns.called(unused)}."]} if unused else {},
    }
    return grid.numbers[:, measured] if columns.y else grid.numbers, description


def _coordinates(ends: Sequence[str]) -> Floats | None:
    """From the ends of the columns' names, if each gives one."""
    if not all(map(is_number, ends)):
        return None
    coordinates = np.array(ends, dtype=np.float64)
    # pandas numbers the columns of an array that has no names.
    return None if np.array_equal(coordinates, np.arange(len(ends))) else coordinates


def _by_name(grid: Grid, column: Column) -> str:
    """A column's number counts every column of the file."""
    names, text = grid.header.names, str(column)
    by_number = text.isdecimal() and text not in names and int(text) < len(names)
    return names[int(text)] if by_number else text


def _check_subboxes(realizations: list[_Realization]) -> None:
    first: dict[str, set[str]] = {}
    measured = (one for one in realizations if not one.is_derivative)
    for (offsets, seed), group in groupby(measured, key=lambda one: (one.offsets, one.seed)):
        subboxes = {one.subbox for one in group}
        odd = first.setdefault(seed, subboxes) ^ subboxes
        if odd:
            raise InputError(
                f"seed {seed} has other sub-boxes at {cosmology_words(dict(offsets))} than in "
                f"other rows: {min(odd)!r} is in only one of them"
            )
