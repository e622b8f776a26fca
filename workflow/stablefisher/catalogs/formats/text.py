"""Delimited text, plain or gzipped."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablefisher.catalogs.formats.text_layout import Layout, open_lines
from stablefisher.catalogs.source import BLOCK_BYTES, Blocks, Source
from stablefisher.errors import InputError
from stablefisher.tables import decimal_points, is_blank, is_number, split_fields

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
        with open_lines(path) as (file, done):
            lines_read = len(list(islice(file, len(layout.head))))
            while lines := file.readlines(BLOCK_BYTES):
                if ends_lines and not lines[-1].endswith("\n") and not is_blank(lines[-1]):
                    raise InputError(
                        f"{path}: the file is truncated: its last line, {lines_read + len(lines)}, "
                        "has no line end"
                    )
                rows = _parse(path, lines, lines_read, layout.delimiter, names, kinds)
                lines_read += len(lines)
                if len(rows):
                    yield {names[index]: rows[f"f{index}"].copy() for index in kinds}, done()

    return Source(
        names,
        blocks,
        units={match[1]: match[2] for match in with_units if match},
        extras=[name for name, field in first_row.items() if not is_number(field)],
    )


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
    filled = [line for line in lines if line[0].isdigit() or not is_blank(line)]
    if not filled:
        return np.empty(0, record)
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
