"""Delimited text as people save it: its fields, its header, its first row, and small tables."""

import csv
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice, takewhile
from pathlib import Path
from typing import TextIO

from stablefisher.errors import InputError

# None is any run of white space.
DELIMITERS = ("\t", ";", ",", "|", None)
MAX_TITLE_LINES = 1000

# Consistent-trees and AHF number their columns: x(17).
_NUMBERED = re.compile(r"(?<=\S)\(\d+\)$")
# Triumvirate does so in front: [0] k_cen, [1] k_eff.
_NUMBER_FIRST = re.compile(r",?\s*\[\d+\]\s+")
# Between spaces, what stands in brackets belongs to the name before it: x [Mpc / h].
_BRACKETS = r"\[[^\][]*\]|\((?:[^()]|\([^()]*\))*\)"
_NAME = re.compile(rf"(?:{_BRACKETS}|\S)+(?:\s+(?:{_BRACKETS}))*")
_WORD = re.compile(rf"(?:{_BRACKETS}|\S)+")
_WIDE_GAP = re.compile(r"\s{2,}|\t")
_ROWS_TO_COMPARE = 10
_REAL = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)"
_COMPLEX = re.compile(rf"\(?{_REAL}(?=[-+]){_REAL}j\)?")
MAX_BYTES = 200_000_000


@dataclass(frozen=True)
class TableHeader:
    """The line of a table that names its columns."""

    line: int  # from 1
    delimiter: str | None
    names: list[str]


@dataclass(frozen=True)
class Layout:
    """How a table of numbers begins."""

    delimiter: str | None
    names: list[str]  # the columns' numbers, if there is no header
    header_line: int | None  # from 1
    head: list[str]  # the lines above the first row
    first_row: list[str]  # empty if the table has no rows


def name_key(name: str) -> str:
    """What two spellings of one column's name have in common.

    >>> name_key(" Box Size")
    'box_size'
    """
    return "_".join(name.lower().split())


def bare_name(name: str) -> str:
    """A column's `name_key`, without a unit or an argument in brackets.

    >>> bare_name("k [h/Mpc]"), bare_name("P0(k)")
    ('k', 'p0')
    """
    return name_key(re.split(r"[\[(]", name)[0])


def is_complex(text: str) -> bool:
    """Whether a field is a complex number as Python or numpy writes it.

    >>> is_complex("5.5e+03+0.0e+00j"), is_complex("(1-2j)"), is_complex("5.5"), is_complex("j")
    (True, True, False, False)
    """
    return bool(_COMPLEX.fullmatch(text))


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return "_" not in text


def whole_number(text: str) -> int | None:
    """The whole number that a field holds, however a spreadsheet spelt it, or else None.

    A number such as 1.23457E+11, whose last digits the spreadsheet has dropped, gives None.

    >>> [whole_number(text) for text in ("7", "1E+00", "1,20E+02", "3.0", "1.5", "1.23457E+11")]
    [7, 1, 120, 3, None, None]
    """
    # A comma before exactly three digits may separate thousands.
    if re.search(r",\d{3}$", text) or not is_number(text.replace(",", ".")):
        return None
    value = Decimal(text.replace(",", "."))
    if not value.is_finite() or value.adjusted() > 19 or value != int(value):
        return None
    rounded = value.adjusted() > 10 and int(value.as_tuple().exponent) > 0
    return None if rounded else int(value)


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


def header_fields(line: str, delimiter: str | None, count: int | None = None) -> list[str]:
    """The names in a header, which may be a comment; `count` of them, if it can be read so.

    >>> header_fields("# x [Mpc / h] M(2)", None), header_fields("Halo ID   x  y", None, 3)
    (['x [Mpc / h]', 'M'], ['Halo ID', 'x', 'y'])
    """
    line = line.lstrip("# ")
    if line.startswith("[0] "):
        return _NUMBER_FIRST.split(line.strip())[1:]
    readings = [split_fields(line, delimiter)]
    if delimiter is None and '"' not in line:
        readings = [_NAME.findall(line), _WORD.findall(line), *readings]
        readings.append(_WIDE_GAP.split(line.strip()))
        if line.startswith(("[", "(")):  # no name comes before the first bracket
            del readings[0]
    names = next((names for names in readings if len(names) == count), readings[0])
    return [_NUMBERED.sub("", name) for name in names]


def check_distinct(path: str | Path, names: Sequence[str]) -> None:
    seen = set()
    for key in filter(None, map(name_key, names)):
        if key in seen:
            raise InputError(f"{path}: two columns are named {key!r}")
        seen.add(key)


def find_header(
    lines: Sequence[str],
    wanted: Collection[str],
    row: dict[str | None, list[str]] | None = None,
    bare: Callable[[str], str] = str,
) -> TableHeader | None:
    """The line that is most likely to be a table's header, or None if no line could be.

    A header holds the wanted names (three are enough), or has as many fields as the row below it.
    A title or a comment may do either, so a line that does both is preferred.

    Args:
        lines: The first lines of the file.
        wanted: Names that the header is expected to hold, in any letter case.
        row: The fields of the first row for each delimiter that it may have, if that row is known
            and `lines` end above it.
        bare: Gives a name without what may be written beside it, such as its unit.
    """
    keys, candidates = set(map(name_key, wanted)), []
    lines = lines[:MAX_TITLE_LINES]
    for number, line in enumerate(lines, 1):
        below = next((line for line in islice(lines, number, None) if not is_blank(line)), "")
        for delimiter in row or [d for d in DELIMITERS if d is None or d in line]:
            count = len(row[delimiter] if row else split_fields(below, delimiter))
            names = header_fields(line, delimiter, count)
            found = len(keys.intersection(name_key(bare(name)) for name in names))
            named, fits = 0 < min(3, len(keys)) <= found, len(names) == count
            if any(names) and (named or fits or not row):
                plain = not is_blank(line)
                place = number if row else -number
                # Under `bin,count`, the row 1,200 is two numbers, and not one with a decimal comma.
                several = bool(row) and count > 1
                fit = (named, fits and bool(row or found), plain, found, place, several)
                candidates.append((fit, TableHeader(number, delimiter, names)))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def find_layout(
    path: str | Path,
    lines: Iterable[str],
    wanted: Collection[str] = (),
    least: int = 3,
    is_note: Callable[[str], bool] = lambda line: False,
    bare: Callable[[str], str] = str,
) -> Layout:
    """Where the rows of a table of numbers begin, and what its columns are called.

    Args:
        path: The file, to be named in errors.
        lines: Its lines, of which only the first are consumed.
        wanted: Names that its header is expected to hold, if it has one.
        least: The fewest numbers that make a line a row.
        is_note: Whether a line is a note, which is no header and may stand just above the rows.
        bare: Gives a name without what may be written beside it, such as its unit.
    """
    head: list[str] = []
    lines = iter(lines)
    row: dict[str | None, list[str]] = {}
    for line in lines:
        row = _as_row(line, least)
        if row:
            break
        head.append(line)
        if len(head) == MAX_TITLE_LINES:
            raise InputError(f"{path}: no rows of numbers in its first {len(head):,} lines")
    header = find_header(["" if is_note(line) else line for line in head], wanted, row, bare)
    if row and not (header and (_has(header, wanted) or not is_blank(head[header.line - 1]))):
        delimiter, fields = next(iter(row.items()))
        numbered, whole = len(head) + 1, all(map(str.isdecimal, filter(None, fields)))
        below = list(islice(lines, 2 * _ROWS_TO_COMPARE if whole else 0))
        if _numbers_columns(fields, [*_rows(below, delimiter, least)]):
            head += [line, *takewhile(lambda line: not _as_row(line, least), below)]
            row = _as_row(below[len(head) - numbered], least)
            header = TableHeader(numbered, delimiter, fields)
    delimiter = header.delimiter if header else next(iter(row), None)
    first_row = row.get(delimiter, [])
    title = head[header.line - 1] if header else ""
    # A comma and a space, as in `xi(r), monopole`, may be prose above a single column.
    in_doubt = ", " in title if delimiter == "," else is_blank(title)
    if len(row.get(";", ())) == 1 < len(row.get(",", ())) and in_doubt:
        raise InputError(
            f"{path}, line {len(head) + 1}: the comma may separate two columns, or be a decimal "
            "mark. Name the one or two columns in a first line, such as `bin,count`"
        )
    names = header.names if header else list(map(str, range(len(first_row))))
    start = header.line if header else 0
    for number, line in enumerate(head[start:], start + 1):
        # A number alone is consistent-trees' count of trees. A title has no header above it.
        if is_blank(line) or line.strip().isdigit() or is_note(line):
            continue
        if header or all(map(is_number, split_fields(line, delimiter))):
            raise InputError(
                f"{path}, line {number}: not a row of {len(names)} numbers: {line.strip()[:80]!r}"
            )
    return Layout(delimiter, names, start or None, head, first_row)


def _has(header: TableHeader, wanted: Collection[str]) -> bool:
    return not set(map(name_key, wanted)).isdisjoint(map(name_key, header.names))


def _as_row(line: str, least: int) -> dict[str | None, list[str]]:
    """The line's fields, for each delimiter that makes it a row of numbers."""
    rows: dict[str | None, list[str]] = {}
    for delimiter in () if is_blank(line) else DELIMITERS:
        fields = split_fields(decimal_points(line.partition("#")[0], delimiter), delimiter)
        numbers = sum(is_number(field) or is_complex(field) for field in fields)
        mostly = 2 * numbers > sum(map(bool, fields))
        if numbers >= least and (mostly or (delimiter is not None and numbers >= 3)):
            rows[delimiter] = fields
    return rows


def _rows(lines: Iterable[str], delimiter: str | None, least: int) -> Iterator[list[str]]:
    return filter(None, (_as_row(line, least).get(delimiter) for line in lines))


def _numbers_columns(fields: list[str], below: list[list[str]]) -> bool:
    """Whether whole numbers are a header, such as pandas writes for a table with no names."""
    filled = list(filter(None, fields))
    if not below or len(set(filled)) < len(filled):
        return False
    if not fields[0] and below[0][0]:  # the index has no name
        return True
    fractional = [
        2 * sum(map(str.isdecimal, column)) < len(below) for column in zip(*below, strict=False)
    ]
    if filled == list(map(str, range(len(filled)))):
        return len(filled) >= 3
    return len(below) >= _ROWS_TO_COMPARE and sum(fractional) >= 3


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
    """The line that holds the first of the `wanted` names, and most of the rest."""
    file.seek(0)
    lines = list(islice(file, MAX_TITLE_LINES))
    # A row of a wide table is slow to split, and can't be the header if it lacks the first name.
    last = max((k for k, line in enumerate(lines) if wanted[0] in line.lower()), default=20)
    below = next((k for k in range(last + 1, len(lines)) if not is_blank(lines[k])), last)
    return find_header(lines[: below + 1], wanted)


def find_names(file: TextIO, wanted: Sequence[str]) -> list[str]:
    """Those of the `wanted` names that the header holds, in any letter case."""
    header = _best_header(file, wanted)
    written = set(map(name_key, header.names if header else ()))
    return [name for name in wanted if name_key(name) in written]


def read_header(path: Path, file: TextIO, required: Sequence[str], advice: str = "") -> TableHeader:
    """The line that holds every `required` name. If none does, the error ends with `advice`."""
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


def read_table(path: Path, expected: Sequence[str]) -> Table:
    """A small UTF-8 table, under the header that has most of the `expected` names.

    If no line has one, it is a table of numbers, whose columns may be known only by their places.
    Fields are separated by tabs, semicolons, commas, bars or spaces. Lines above the header,
    empty rows, empty columns with no name and comments (#) are left out.
    """
    with open_table(path) as file:
        known = find_names(file, expected)
        if known:
            header = read_header(path, file, list(map(name_key, known)))
        else:
            file.seek(0)
            layout = find_layout(path, file, least=1)
            if not layout.first_row:
                raise InputError(f"{path}: the file is empty, or has no rows of numbers")
            header = TableHeader(len(layout.head), layout.delimiter, layout.names)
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
