"""Delimited text tables, as people save them."""

import csv
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stablefisher.errors import InputError

# None is any run of white space.
DELIMITERS = ("\t", ";", ",", "|", None)
MAX_BYTES = 200_000_000
MAX_TITLE_LINES = 1000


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


def name_key(name: str) -> str:
    """What two spellings of one column's name have in common.

    >>> name_key(" Box Size")
    'box_size'
    """
    return "_".join(name.lower().split())


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return "_" not in text


def is_blank(line: str) -> bool:
    """Whether a line is a comment, or holds nothing but delimiters."""
    return line.lstrip(' \t\n,;|"')[:1] == "" or line.lstrip().startswith("#")


def decimal_points(text: str, delimiter: str | None) -> str:
    """Spreadsheets separate fields with semicolons where the comma is the decimal mark."""
    return text.replace(",", ".") if delimiter == ";" else text


def split_fields(line: str, delimiter: str | None) -> list[str]:
    """One line's fields, without their quotes and padding.

    >>> split_fields(' a \\t"b c" ', None), split_fields('a, "b,c",', ",")
    (['a', 'b c'], ['a', 'b,c', ''])
    """
    if delimiter is None:
        line, delimiter = line.replace("\t", " ").strip(), " "
    fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [field.strip() for field in fields]


def header_fields(line: str, delimiter: str | None) -> list[str]:
    """The names in a header, which may be written as a comment."""
    return split_fields(line.lstrip("# "), delimiter)


def check_distinct(path: str | Path, names: Sequence[str]) -> None:
    seen = set()
    for key in filter(None, map(name_key, names)):
        if key in seen:
            raise InputError(f"{path}: two columns are named {key!r}")
        seen.add(key)


def read_table(path: str | Path, required: Sequence[str]) -> Table:
    """Read a small UTF-8 table whose header is the first line to hold every `required` name.

    Fields are separated by tabs, semicolons, commas, bars or spaces. Lines above the header,
    empty rows, empty columns with no name and comments (#) are left out.
    """
    path = Path(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than the {MAX_BYTES // 10**6} MB that a table may be")
        lines = path.read_text(encoding="utf-8-sig").split("\n")
        return _parse(path, lines, required)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    except csv.Error as error:
        raise InputError(f"{path}: not a table ({error})") from error


def _parse(path: Path, lines: list[str], required: Sequence[str]) -> Table:
    start, delimiter, names = _find_header(path, lines, required)
    check_distinct(path, names)
    named = [index for index, name in enumerate(names) if name]
    rows, numbers = [], []
    for number, line in enumerate(lines[start:], start + 1):
        if is_blank(line):
            continue
        fields = split_fields(line, delimiter)
        if len(fields) <= named[-1] or any(fields[named[-1] + 1 :]):
            raise InputError(
                f"{path}, line {number}: {len(fields)} fields, but the header names {len(named)}"
            )
        # Only the first column may be filled and have no name: pandas writes its index so.
        if lost := [index for index in range(1, named[-1]) if fields[index] and not names[index]]:
            raise InputError(f"{path}, line {number}: column {lost[0] + 1} has a value but no name")
        rows.append([fields[index] for index in named])
        numbers.append(number)
    if not rows:
        raise InputError(f"{path}: no rows under the header")
    return Table(path, [names[index] for index in named], rows, numbers, delimiter)


def _find_header(
    path: Path, lines: list[str], required: Sequence[str]
) -> tuple[int, str | None, list[str]]:
    """The header's line number, its delimiter and its names."""
    wanted = set(map(name_key, required))
    candidates = [
        (number, delimiter, header_fields(line, delimiter))
        for number, line in enumerate(lines[:MAX_TITLE_LINES], 1)
        for delimiter in DELIMITERS
        if line.strip() and (delimiter is None or delimiter in line)
    ]
    if not candidates:
        raise InputError(f"{path}: the file is empty")

    def fit(candidate: tuple[int, str | None, list[str]]) -> tuple[int, bool]:
        # A title may mention the names, but the line below it is not split the same way.
        number, delimiter, names = candidate
        below = next((line for line in lines[number:] if not is_blank(line)), "")
        found = wanted.intersection(map(name_key, names))
        return len(found), len(split_fields(below, delimiter)) == len(names)

    best = max(candidates, key=fit)
    if missing := [name for name in required if name_key(name) not in map(name_key, best[2])]:
        raise InputError(
            f"{path}: no column {', '.join(map(repr, missing))}; the header, taken to be line "
            f"{best[0]}, has {', '.join(best[2][:50])}"
        )
    return best
