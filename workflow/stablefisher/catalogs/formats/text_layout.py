"""The head of a text catalogue: its delimiter, its header and where its rows begin."""

import io
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from stablefisher.catalogs.formats.compression import open_bytes
from stablefisher.errors import InputError
from stablefisher.tables import (
    DELIMITERS,
    MAX_TITLE_LINES,
    decimal_points,
    header_fields,
    is_blank,
    is_number,
    name_key,
    split_fields,
)

_MAX_LINE = 100_000
# Consistent-trees numbers its columns: x(17).
_NUMBERED = re.compile(r"\(\d+\)$")


@dataclass(frozen=True)
class Layout:
    delimiter: str | None
    names: list[str]  # the columns' numbers, if there is no header
    head: list[str]  # the lines above the first row
    first_row: list[str]


@contextmanager
def open_lines(path: Path) -> Iterator[tuple[TextIO, Callable[[], float]]]:
    # A byte that isn't UTF-8 does no harm in a comment, and is refused in a number.
    with open_bytes(path) as (file, done):
        yield io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace"), done


def find_layout(path: Path, mapped: Collection[str] = ()) -> Layout:
    """`mapped` are names that the user says the header has; x, y and z are looked for too."""
    head: list[str] = []
    with open_lines(path) as (file, _):
        while len(head) < MAX_TITLE_LINES and (line := file.readline(_MAX_LINE)):
            if "\0" in line or len(line) == _MAX_LINE:
                raise InputError(
                    f"{path}: neither UTF-8 text nor a binary format that could be recognised; "
                    "if it is one that stablefisher reads, name it in `format`"
                )
            if rows := _as_row(line):
                return _layout(path, head, rows, {*"xyz", *map(name_key, mapped)})
            head.append(line)
    raise InputError(f"{path}: the catalogue has no rows of numbers in its first {len(head)} lines")


def _as_row(line: str) -> dict[str | None, list[str]]:
    """The line's fields, for each delimiter that makes it a row: at least three numbers."""
    rows: dict[str | None, list[str]] = {}
    if is_blank(line):
        return rows
    for delimiter in DELIMITERS:
        fields = split_fields(decimal_points(line.partition("#")[0], delimiter), delimiter)
        filled = list(filter(None, fields))
        # pandas heads a table that has no names with 0, 1, 2, ...
        if filled == list(map(str, range(len(filled)))):
            continue
        numbers = sum(map(is_number, fields))
        if numbers >= 3 and (delimiter is not None or 2 * numbers > len(filled)):
            rows[delimiter] = fields
    return rows


def _layout(
    path: Path, head: list[str], rows: dict[str | None, list[str]], wanted: set[str]
) -> Layout:
    candidates = []
    for delimiter, row in rows.items():
        for index, line in enumerate(head):
            names = [_NUMBERED.sub("", name) for name in header_fields(line, delimiter)]
            found = len(wanted.intersection(map(name_key, names)))
            if any(names) and (found >= 3 or len(names) == len(row)):
                fit = (found >= 3, len(names) == len(row), not is_blank(line), found, index)
                candidates.append((fit, Layout(delimiter, names, head, row)))
    if candidates:
        fit, layout = max(candidates, key=lambda candidate: candidate[0])
        below_header = fit[-1] + 1
    else:
        delimiter, row = next(iter(rows.items()))
        layout = Layout(delimiter, list(map(str, range(len(row)))), head, row)
        below_header = 0
    for number, line in enumerate(head[below_header:], below_header + 1):
        # A number alone is consistent-trees' count of trees. A title has no header above it.
        if is_blank(line) or line.strip().isdigit():
            continue
        if candidates or all(map(is_number, split_fields(line, layout.delimiter))):
            raise InputError(
                f"{path}, line {number}: not a row of {len(layout.names)} numbers: "
                f"{line.strip()[:80]!r}"
            )
    return layout
