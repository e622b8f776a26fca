"""Delimited text tables, as people save them."""

import csv
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from stablefisher.errors import InputError
from stablefisher.text.delimited import (
    MAX_TITLE_LINES,
    TableHeader,
    check_distinct,
    decimal_points,
    find_header,
    is_blank,
    is_number,
    name_key,
    split_fields,
)

MAX_BYTES = 200_000_000


@dataclass(frozen=True)
class Table:
    """Rows of text under a header. Columns are looked up whatever their letter case."""

    path: Path
    names: list[str]  # as written
    rows: list[list[str]]  # each as long as `names`
    lines: list[int]  # each row's line in the file, from 1
    delimiter: str | None

    def __contains__(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.names)

    def column(self, name: str) -> list[str]:
        if name not in self:
            raise InputError(
                f"{self.path}: no column {name!r}; the columns are {', '.join(self.names)}"
            )
        index = [name_key(written) for written in self.names].index(name_key(name))
        return [row[index] for row in self.rows]

    def number(self, text: str, line: int) -> float:
        """A field of that line as a finite number."""
        text_with_point = decimal_points(text, self.delimiter)
        if not is_number(text_with_point) or not math.isfinite(float(text_with_point)):
            raise InputError(f"{self.path}, line {line}: {text!r} is not a finite number")
        return float(text_with_point)

    def numbers(self, name: str) -> list[float]:
        return list(map(self.number, self.column(name), self.lines))


@contextmanager
def open_table(path: Path, max_bytes: int = MAX_BYTES) -> Iterator[TextIO]:
    """Open a UTF-8 table. A failure to read it becomes an `InputError` that names it."""
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path}: larger than the {max_bytes // 10**6:,} MB that it may be")
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    except csv.Error as error:
        raise InputError(f"{path}: not a table ({error})") from error


def _best_header(file: TextIO, wanted: Sequence[str]) -> TableHeader | None:
    lines = list(islice(file, MAX_TITLE_LINES))
    # A row of a wide table is slow to split, and can't be the header if it lacks the first name.
    last = max((k for k, line in enumerate(lines) if wanted[0] in line.lower()), default=20)
    below = next((k for k in range(last + 1, len(lines)) if not is_blank(lines[k])), last)
    return find_header(lines[: below + 1], wanted)


def find_names(file: TextIO, wanted: Sequence[str]) -> list[str]:
    """The names in the header that holds the first of the `wanted` names, and most of the rest."""
    header = _best_header(file, wanted)
    return header.names if header else []


def read_header(path: Path, file: TextIO, required: Sequence[str], advice: str = "") -> TableHeader:
    """Find the line that holds every `required` name, and leave `file` just below it.

    Args:
        path: The file's path, to be named in errors.
        file: The open file, at its start.
        required: The names, in any letter case.
        advice: Ends the error if no line holds them.
    """
    header = _best_header(file, required)
    if not header:
        raise InputError(f"{path}: the file is empty")
    missing = [name for name in required if name_key(name) not in map(name_key, header.names)]
    if missing:
        raise InputError(
            f"{path}: no column {', '.join(map(repr, missing))}; the header, taken to be line "
            f"{header.line}, has {', '.join(header.names[:50])}{advice}"
        )
    check_distinct(path, header.names)
    file.seek(0)
    for _ in range(header.line):
        file.readline()
    return header


def row_fields(path: Path, header: TableHeader, number: int, line: str) -> list[str]:
    """The fields of the row on line `number`, one for each name in the header, empty or not."""
    names, fields = header.names, split_fields(line, header.delimiter)
    width = max(index for index, name in enumerate(names, 1) if name)
    if len(fields) < width or any(fields[width:]):
        raise InputError(
            f"{path}, line {number}: {len(fields)} fields, but the table has "
            f"{sum(map(bool, names))} columns"
        )
    # Only the first column may be filled and have no name: pandas writes its index so.
    lost = [index for index in range(1, width) if fields[index] and not names[index]]
    if lost:
        raise InputError(f"{path}, line {number}: column {lost[0] + 1} has a value but no name")
    return fields[:width] + [""] * (len(names) - width)


def read_table(path: str | Path, required: Sequence[str]) -> Table:
    """Read a small UTF-8 table whose header is the first line to hold every `required` name.

    Fields are separated by tabs, semicolons, commas, bars or spaces. Lines above the header,
    empty rows, empty columns with no name and comments (#) are left out.
    """
    path = Path(path)
    with open_table(path) as file:
        header = read_header(path, file, required)
        return table_under(path, file, header)


def table_under(path: Path, file: TextIO, header: TableHeader) -> Table:
    """The rows of an open file that are below that header."""
    file.seek(0)
    rows = {
        number: row_fields(path, header, number, line)
        for number, line in enumerate(file, 1)
        if number > header.line and not is_blank(line)
    }
    if not rows:
        raise InputError(f"{path}: no rows under the header")
    named = [index for index, name in enumerate(header.names) if name]
    return Table(
        path,
        [header.names[index] for index in named],
        [[row[index] for index in named] for row in rows.values()],
        list(rows),
        header.delimiter,
    )
