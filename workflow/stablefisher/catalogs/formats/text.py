"""Delimited text, plain or gzipped."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablefisher.catalogs.formats.text_layout import Layout, open_lines
from stablefisher.catalogs.source import BLOCK_BYTES, Blocks, Source
from stablefisher.errors import InputError
from stablefisher.tables import decimal_points, is_blank, is_number, split_fields

# Above this size the compiled scanner repays the second that it takes to load.
LARGE_BYTES = 2**27

# Identifiers may be too large for a float to hold.
_IDENTIFIER = re.compile(r"(.*_|desc|u?p)?id", re.IGNORECASE)
_WITH_UNIT = re.compile(r"(.+?) *[\[(]([^\[(]*(?:pc|sun|m/s).*)[\])]", re.IGNORECASE)


def open_text(path: Path, layout: Layout, ends_lines: bool = False) -> Source:
    """`ends_lines` says that its writer ends every line, so that one unended was cut short."""
    with_units = [_WITH_UNIT.fullmatch(name) for name in layout.names]
    names = [
        match[1] if match else name for match, name in zip(with_units, layout.names, strict=True)
    ]
    _check_row(path, len(layout.head) + 1, layout.first_row, names, {})
    first_row = dict(zip(names, layout.first_row, strict=True))

    def kind(name: str) -> type:
        return (
            int if _IDENTIFIER.fullmatch(name) and first_row[name].lstrip("-").isdigit() else float
        )

    def blocks(wanted: Sequence[str]) -> Blocks:
        kinds = {names.index(name): kind(name) for name in wanted}
        large = layout.delimiter is None and path.stat().st_size > LARGE_BYTES
        with open_lines(path) as (file, done):
            lines_read = len(list(islice(file, len(layout.head))))
            while text := file.read(BLOCK_BYTES) + file.readline():
                if ends_lines and not is_blank(text[text.rfind("\n") + 1 :]):
                    raise InputError(
                        f"{path}: the file is truncated: its last line has no line end. "
                        "If you know it to be whole, add one"
                    )
                if large and (columns := _scan(text, len(names), kinds)):
                    lines_read += len(columns[0])
                else:
                    lines = text.split("\n")
                    rows = _parse(path, lines, lines_read, layout.delimiter, names, kinds)
                    columns = [rows[f"f{index}"].copy() for index in kinds]
                    lines_read += len(lines) - 1
                if len(columns[0]):
                    yield dict(zip(wanted, columns, strict=True)), done()

    return Source(
        names,
        blocks,
        units={match[1]: match[2] for match in with_units if match},
        extras=[name for name, field in first_row.items() if not is_number(field)],
    )


def _scan(text: str, fields: int, kinds: dict[int, type]) -> list[NDArray[Any]] | None:
    from stablefisher.catalogs.formats.scanner import scan

    if (values := scan(text, fields, list(kinds))) is None:
        return None
    columns = [column.astype(kind) for column, kind in zip(values, kinds.values(), strict=True)]
    return columns if all(map(np.array_equal, columns, values)) else None


def _parse(
    path: Path,
    lines: list[str],
    lines_before: int,
    delimiter: str | None,
    names: Sequence[str],
    kinds: dict[int, type],
) -> NDArray[Any]:
    """A record for each row among `lines`. `kinds` are the types of the columns to convert."""
    # With `usecols`, numpy would let a row have any number of fields. Given a type for every
    # column it counts them, and one character of an unwanted column costs next to nothing.
    record = np.dtype([("", kinds.get(index, "U1")) for index in range(len(names))])
    if delimiter == ";":
        lines = [decimal_points(line, delimiter) for line in lines]
    if all(map(is_blank, lines)):
        return np.empty(0, record)
    with suppress(ValueError):
        return np.loadtxt(lines, record, delimiter=delimiter, ndmin=1)
    # Slower, for quoted fields and rows of bare delimiters, or to find the line at fault.
    filled = [line for line in lines if not is_blank(line)]
    try:
        rows = np.loadtxt(filled, record, delimiter=delimiter, quotechar='"', ndmin=1)
        if len(rows) == len(filled):
            return rows
        problem = "a quotation mark is not closed"
    except ValueError as error:
        problem = str(error)
    for number, line in enumerate(lines, lines_before + 1):
        if not is_blank(line):
            _check_row(path, number, split_fields(line, delimiter), names, kinds)
    raise InputError(f"{path}, from line {lines_before + 1} on: {problem}")


def _check_row(
    path: Path, number: int, fields: list[str], names: Sequence[str], kinds: dict[int, type]
) -> None:
    if len(fields) != len(names):
        raise InputError(
            f"{path}, line {number}: {len(fields)} fields, but the header has {len(names)}"
            + "; is the file truncated?" * (len(fields) < len(names))
        )
    for index, kind in kinds.items():
        field = fields[index]
        if not (field.lstrip("+-").isdigit() if kind is int else is_number(field)):
            raise InputError(
                f"{path}, line {number}: {names[index]} is {field[:40]!r}, not a "
                f"{'whole ' * (kind is int)}number"
            )
