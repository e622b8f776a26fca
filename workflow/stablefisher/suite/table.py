"""The wide and long table layouts for summaries measured elsewhere.

docs/summaries.md describes them.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError
from stablefisher.suite.bins import SAMPLE, Bins, find_bins, find_keys
from stablefisher.suite.columns import Columns
from stablefisher.suite.grid import MAX_BYTES, Grid, read_grid
from stablefisher.suite.matching import Rows, seed_label
from stablefisher.suite.model import Summaries
from stablefisher.suite.row_schemes import FIDUCIAL, ByOffset, ByValue, Groups, RowScheme
from stablefisher.suite.run_tables import check_not_parameter, parameter_columns
from stablefisher.suite.source import LAYOUTS, Column, SummariesSource
from stablefisher.suite.wide import Points
from stablefisher.text.delimited import decimal_points, is_number, name_key
from stablefisher.text.tables import find_names, open_table, read_header

REQUIRED = ("parameter", "offset", "seed")


class _Realization(NamedTuple):
    parameter: str  # where rows have values, any words that stand for their cosmology
    offset: float  # infinite for a mean derivative
    seed: str
    subbox: str


def summaries_from_table(path: Path, source: SummariesSource) -> Summaries:
    """Read a table with one row for each realization, or one for each bin of each.

    Args:
        path: The table.
        source: Says which columns are parameters, and may say which hold the statistic.
    """
    grid, scheme = _read(path, source.fiducial)
    realizations, sizes = _sort_rows(grid, scheme)
    fiducial = sum(one.parameter == FIDUCIAL for one in realizations)
    if not fiducial:
        scheme.match(_groups(realizations, grid.numbers), None, None)  # says what is missing
    x = None if source.x is None else _by_name(grid, source.x)
    columns = Columns(grid.names, True, x, [_by_name(grid, y) for y in source.y], grid.words)

    numbered = all(is_number(decimal_points(name, grid.header.delimiter)) for name in grid.names)
    if np.median(sizes) > 1 and not numbered:
        values = _by_realization(grid, realizations, sizes)
        if isinstance(scheme, ByValue):
            # A parameter has one value in all the rows of a realization.
            for k in np.flatnonzero((values == values[:, :1]).all(axis=(0, 1))).tolist():
                if k not in grid.words:
                    check_not_parameter(grid.names[k], values[:, 0, k], fiducial)
        bins = _long(grid, values, fiducial, columns)
        _check_subboxes(realizations)
        groups = _groups(realizations, bins.vectors(values))
        return bins.describe(scheme.match(groups, bins.coordinates, None))

    if sizes.max() > 1:
        raise _repeated(grid, int(sizes[: sizes.argmax()].sum()))
    if x is not None:
        raise InputError("`x` is for a table with one row for each bin, which this is not")
    points = Points(columns, grid.header.delimiter)
    measured = points.measured()
    if isinstance(scheme, ByValue):
        for k in set(points.alone()) - {*measured, *grid.words}:
            check_not_parameter(grid.names[k], grid.numbers[:, k], fiducial)
    grid.require_numbers(measured)
    _check_subboxes(realizations)
    groups = _groups(realizations, grid.numbers[:, measured] if columns.y else grid.numbers)
    names = [grid.names[k] for k in measured]
    return points.describe(scheme.match(groups, points.coordinates(measured), names), measured)


def _read(path: Path, fiducial: Mapping[str, float]) -> tuple[Grid, RowScheme]:
    """The table's rows, labelled by their cosmology's columns, their seed and their sub-box."""
    scheme: RowScheme = ByOffset()
    with open_table(path, MAX_BYTES) as file:
        try:
            header = read_header(path, file, REQUIRED, advice=f". {LAYOUTS}")
        except InputError:
            file.seek(0)
            found = find_names(file, ["seed", *fiducial])
            known = parameter_columns(found, fiducial)
            if not known or "seed" not in map(name_key, found):
                raise
            file.seek(0)
            header = read_header(path, file, ["seed", *known])
            scheme = ByValue({name: fiducial[name] for name in known})
        keys = list(map(name_key, header.names))
        labels = [*scheme.columns, "seed", *(key for key in ("subbox",) if key in keys)]
        grid = read_grid(path, file, header, labels, left_out=("cosmology",))
    if not grid.names:
        raise InputError("there are no columns for the statistic's points")
    return grid, scheme


def _sort_rows(grid: Grid, scheme: RowScheme) -> tuple[list[_Realization], Ints]:
    """Bring each realization's rows together, the fiducial ones first, and count them."""
    first_line = np.full(len(grid.labels), grid.lines[-1])
    np.minimum.at(first_line, grid.label_of_row, grid.lines)
    of_label = [
        _realization(label, line, scheme)
        for label, line in zip(grid.labels, first_line.tolist(), strict=True)
    ]
    place = {name: index for index, name in enumerate(scheme.order.values())}
    realizations = sorted(
        set(of_label),
        key=lambda r: (place[r.parameter], r.offset, len(r.seed), r.seed, len(r.subbox), r.subbox),
    )
    rank = {one: index for index, one in enumerate(realizations)}
    of_row = np.array([rank[one] for one in of_label], np.int32)[grid.label_of_row]
    sizes = np.bincount(of_row)
    if (of_row[1:] < of_row[:-1]).any():
        order = np.argsort(of_row, kind="stable")
        del of_row
        grid.reorder(order)
    return realizations, sizes


def _realization(label: tuple[str, ...], line: int, scheme: RowScheme) -> _Realization:
    count = len(scheme.columns)
    name, offset = scheme.place(label[:count], line)
    seed, subbox = (*label[count:], "")[:2]
    if not seed and offset != math.inf:
        raise InputError(f"line {line}: the seed is empty")
    if is_number(subbox) and float(subbox) % 1:
        raise InputError(
            f"line {line}: the subbox {subbox} looks like a bin's coordinate. Bins are not "
            "realizations: give that column its own name, such as k"
        )
    return _Realization(name, offset, seed_label(seed), seed_label(subbox))


def _groups(realizations: list[_Realization], values: Floats) -> Groups:
    """`values` has a row for each of the sorted realizations."""
    groups: Groups = defaultdict(dict)
    start = 0
    for (name, offset), group in groupby(realizations, key=lambda one: one[:2]):
        seeds = [one.seed for one in group]
        groups[name][offset] = Rows(seeds, values[start : start + len(seeds)])
        start += len(seeds)
    return groups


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
            f"line {line}: {one.parameter} has {sizes[odd[0]]} rows for this offset and seed "
            f"({one.seed}), where the others have {size}, one for each bin"
        )
    return grid.numbers.reshape(len(realizations), size, -1)


def _long(grid: Grid, values: Floats, fiducial: int, columns: Columns) -> Bins:
    """The bins of a long table, into whose order `values` are put."""
    size = values.shape[1]
    sample = values[: min(fiducial, SAMPLE)]
    keys = find_keys(sample, columns)
    grid.require_numbers([k for k in keys.columns if k not in grid.words])
    if not keys.certain:
        grid.require_numbers([k for k in columns.coordinates if k not in grid.words])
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
    return bins


def _by_name(grid: Grid, column: Column) -> str:
    """A column's number counts every column of the file."""
    names, text = grid.header.names, str(column)
    by_number = text.isdecimal() and text not in names and int(text) < len(names)
    return names[int(text)] if by_number else text


def _check_subboxes(realizations: list[_Realization]) -> None:
    first: dict[str, set[str]] = {}
    for (name, offset, seed), group in groupby(realizations, key=lambda one: one[:3]):
        subboxes = {one.subbox for one in group}
        if offset == math.inf:
            continue
        odd = first.setdefault(seed, subboxes) ^ subboxes
        if odd:
            raise InputError(
                f"seed {seed} has other sub-boxes for {name} at offset {offset} than in other "
                f"rows: {min(odd)!r} is in only one of them"
            )
