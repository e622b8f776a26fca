"""Delimited text, plain or gzipped, with any units beside its names or in a row of their own."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from stablefisher.catalogs.files import open_lines, whole_lines
from stablefisher.catalogs.formats.request import Request
from stablefisher.catalogs.source import BLOCK_BYTES, Blocks, Source
from stablefisher.catalogs.units import MENTION, parse_unit
from stablefisher.errors import InputError
from stablefisher.text.delimited import (
    DELIMITERS,
    Layout,
    decimal_points,
    find_layout,
    header_fields,
    is_blank,
    is_number,
    split_fields,
)

# Above this size the compiled scanner repays the second that it takes to load.
LARGE_BYTES = 2**27

_MAX_LINE = 100_000
_WHOLE = re.compile(r"[+-]?\d{1,20}")
# At the start of a row, these would pass for a comment.
_SPREADSHEET_ERROR = re.compile(r"^ *(#N/A|#NAME\?|#(DIV/0|VALUE|REF|NUM|NULL)!)", re.MULTILINE)
_TRUTHS = {"true": "1", "false": "0"}

_BRACKETED = re.compile(r"([^\[(]+?)( *)(\[.*\]|\(.*\))")
# What brackets hold when they are part of a name: pos[0], A[x], b_to_a(500c), A[x](500c).
_INDICES = re.compile(r"([\[(](\d+[a-z]?|[xyz])[\])])+")
_NO_UNIT = re.compile(r"[-–1]*|none|n/a|dimensionless", re.IGNORECASE)


def text_layout(path: Path, mapped: Collection[str | int] = ()) -> Layout:
    """`mapped` are the columns that the user asks for. The header has their names, or x, y, z."""
    names = {*"xyz", *(name for name in mapped if isinstance(name, str))}

    def lines(file: TextIO) -> Iterator[str]:
        for line in iter(lambda: file.readline(_MAX_LINE), ""):
            if "\0" in line or len(line) == _MAX_LINE:
                raise InputError(
                    f"{path}: neither UTF-8 text, plain or gzipped, nor HDF5, FITS, Parquet, .npy, "
                    "CompaSO or group_tab. Unpack it if it is an archive, or save it as UTF-8 if "
                    "it is text; a group_tab file under another name needs `format: quijote`"
                )
            yield line

    with open_lines(path) as (file, _):
        return find_layout(
            path,
            lines(file),
            names,
            is_note=is_row_of_units,
            bare=lambda name: split_unit(name)[0],
        )


def open_table(request: Request) -> Source:
    """A table of text that no particular halo finder wrote."""
    return open_text(request.path, text_layout(request.path, request.read.columns.values()))


def open_text(path: Path, layout: Layout, ends_lines: bool = False) -> Source:
    """`ends_lines` says that its writer ends every line, so that one unended was cut short."""
    _check_no_failed_formula(path, "".join(layout.head), lines_before=0)
    names, units, notes = names_and_units(layout)
    if layout.first_row and len(layout.first_row) != len(names):
        raise InputError(
            f"{path}, line {len(layout.head) + 1}: {len(layout.first_row)} fields, but the header "
            f"has {len(names)} names: {', '.join(names[:100])}. It must name each column once; "
            "put a name that holds spaces in quotes"
        )
    if not layout.first_row and ends_lines and layout.head:
        _check_ended(path, layout.head[-1], cut_comment=True)
    if not layout.first_row and not ends_lines:
        raise InputError(f"{path}: the catalogue has no rows of three or more numbers")
    first_row = dict(zip(names, layout.first_row, strict=False))

    def blocks(wanted: Sequence[str]) -> Blocks:
        if not first_row:
            return
        # IDs may be too large for a float, so a column is of whole numbers until one is not.
        kinds: dict[int, type] = {
            names.index(n): int if _WHOLE.fullmatch(first_row[n]) else float for n in wanted
        }
        large = layout.delimiter is None and path.stat().st_size > LARGE_BYTES
        header = layout.head[layout.header_line - 1] if layout.header_line else "#"
        with open_lines(path) as (file, done):
            lines_read = len(list(islice(file, len(layout.head))))
            for text in whole_lines(file, BLOCK_BYTES):
                if ends_lines:
                    _check_ended(path, text)
                _check_no_failed_formula(path, text, lines_read)
                again = -1 if is_blank(header) else f"\n{text}".find(f"\n{header}")
                if again >= 0:
                    line = lines_read + text.count("\n", 0, again) + 1
                    raise InputError(f"{path}, line {line}: the header again; were files joined?")
                columns = _scan(text, len(names), kinds) if large else None
                if columns:
                    lines_read += len(columns[0])
                else:
                    lines = text.split("\n")
                    columns = _parse(path, lines, lines_read, layout.delimiter, names, kinds)
                    lines_read += len(lines) - 1
                if len(columns[0]):
                    yield dict(zip(wanted, columns, strict=True)), done()

    extras = [name for name, field in first_row.items() if not is_number(_as_number(field))]
    return Source(names, blocks, units=units, extras=extras, notes=notes)


def _check_no_failed_formula(path: Path, text: str, lines_before: int) -> None:
    found = _SPREADSHEET_ERROR.search(text) if "#" in text else None
    if found:
        line = lines_before + text.count("\n", 0, found.start()) + 1
        raise InputError(f"{path}, line {line}: the row starts with {found[1]}, not a number")


def _check_ended(path: Path, text: str, cut_comment: bool = False) -> None:
    last = text[text.rfind("\n") + 1 :]
    if not is_blank(last) or (cut_comment and last):
        raise InputError(
            f"{path}: the file is truncated: its last line has no line end. "
            "If you know it to be whole, add one"
        )


def _scan(text: str, fields: int, kinds: dict[int, type]) -> list[NDArray[Any]] | None:
    from stablefisher.catalogs.formats.scanner import scan

    values = scan(text, fields, list(kinds))
    if values is None:
        return None
    with np.errstate(invalid="ignore"):
        columns = [column.astype(kind) for column, kind in zip(values, kinds.values(), strict=True)]
    return columns if all(map(np.array_equal, columns, values)) else None


def _parse(
    path: Path,
    lines: list[str],
    lines_before: int,
    delimiter: str | None,
    names: Sequence[str],
    kinds: dict[int, type],
) -> list[NDArray[Any]]:
    """The columns whose types `kinds` gives. One that proves not to be whole becomes a float."""

    def load(
        lines: list[str], types: dict[int, type], quote: str | None = None
    ) -> list[NDArray[Any]]:
        # With `usecols`, numpy would let a row have any number of fields. Given a type for every
        # column it counts them, and one character of an unwanted column costs next to nothing.
        record = np.dtype([("", types.get(index, "U1")) for index in range(len(names))])
        rows = np.loadtxt(lines, record, delimiter=delimiter, ndmin=1, quotechar=quote)
        return [rows[f"f{index}"].copy() for index in kinds]

    if delimiter == ";":
        lines = [decimal_points(line, delimiter) for line in lines]
    if all(map(is_blank, lines)):
        return [np.empty(0)]
    with suppress(ValueError):
        return load(lines, kinds)
    # Slower, for quoted fields, rows of bare delimiters, flags and unsigned IDs.
    filled = [line for line in lines if not is_blank(line)]
    try:
        fields = load(filled, dict.fromkeys(kinds, object), quote='"')
        if len(fields[0]) == len(filled):
            columns = list(map(_numbers, fields, kinds.values()))
            kinds.update(
                {i: float for i, c in zip(kinds, columns, strict=True) if c.dtype == float}
            )
            return columns
        problem = "a quotation mark is not closed"
    except ValueError as error:
        problem = str(error)
    for number, line in enumerate(lines, lines_before + 1):
        if is_blank(line):
            continue
        row = split_fields(line.partition("#")[0], delimiter)
        if len(row) != len(names):
            unended = number == lines_before + len(lines) and len(row) < len(names)
            hint = "; is the file truncated?" if unended else ""
            raise InputError(
                f"{path}, line {number}: {len(row)} fields, but the header has {len(names)}{hint}"
            )
        for index in kinds:
            if not is_number(_as_number(row[index])):
                raise InputError(
                    f"{path}, line {number}: {names[index]} is {row[index][:40]!r}, not a number"
                )
    raise InputError(f"{path}, from line {lines_before + 1} on: {problem}")


def _as_number(field: str) -> str:
    return _TRUTHS.get(field.strip().lower(), field.strip())


def _numbers(fields: NDArray[Any], kind: type) -> NDArray[Any]:
    texts = list(map(_as_number, fields))
    if kind is int and all(map(_WHOLE.fullmatch, texts)):
        whole = list(map(int, texts))
        if min(whole) >= -(2**63) and max(whole) < 2**64:
            bits = np.array([number % 2**64 for number in whole], np.uint64)
            return bits if min(whole) >= 0 else bits.view(np.int64)
    if not all(map(is_number, texts)):
        raise ValueError("a field is not a number")
    return np.array(texts, float)


def split_unit(name: str) -> tuple[str, str]:
    """A header's field as a name and a unit, which is empty if there is none.

    >>> [split_unit(name) for name in ("x [ft]", "M/Msun", "log10(M/Msun)", "A[x]", "T/|U|")]
    [('x', 'ft'), ('M', 'Msun'), ('logM', 'Msun'), ('A[x]', ''), ('T/|U|', '')]
    """
    logarithm = re.fullmatch(r"(?:log|lg)(?:10)?\((\w+) */ *(.+)\)", name)
    if logarithm:
        return (f"log{logarithm[1]}", logarithm[2]) if MENTION.search(logarithm[2]) else (name, "")
    over = re.fullmatch(r"(\w+) */ *(.+)", name)
    if over:
        return (over[1], over[2]) if MENTION.search(over[2]) else (name, "")
    match = _BRACKETED.fullmatch(name)
    if not match or _INDICES.fullmatch(match[3]):
        return name, ""
    if MENTION.search(match[3]) or match[2] or match[3][0] == "[":
        return match[1], _stated(match[3])
    return name, ""


def is_row_of_units(line: str) -> bool:
    """Whether a line holds a unit, or a blank, for each column."""
    return any(_units_in(header_fields(line, delimiter)) for delimiter in DELIMITERS)


def names_and_units(layout: Layout) -> tuple[list[str], dict[str, str], list[str]]:
    """The columns' names, the units of those that have one, and the head's other lines."""
    pairs = list(map(split_unit, layout.names))
    bare = [name.lower() for name, _ in pairs]
    # Two columns may differ only in their brackets.
    names = [
        name if bare.count(name.lower()) == 1 else whole
        for (name, _), whole in zip(pairs, layout.names, strict=True)
    ]
    units, notes = [unit for _, unit in pairs], []
    # A comment of as many words as there are columns may have been taken for the header.
    surely_header = any(units) or {"x", "y", "z"} <= set(bare)
    for number, line in enumerate(layout.head, 1):
        row = _units_in(header_fields(line, layout.delimiter, len(names)))
        if row:
            if len(row) == len(names):
                units = [beside or below for beside, below in zip(units, row, strict=True)]
            else:
                notes += [f"[{unit}]" for unit in row]
        elif number != layout.header_line or not surely_header:
            notes.append(line)
    return names, {name: unit for name, unit in zip(names, units, strict=True) if unit}, notes


def _units_in(fields: list[str]) -> list[str]:
    """The fields as units, if most of those that are filled are units."""
    if re.search("[:=]", "".join(fields)):  # a sentence, such as "Units: kpc/h, Msun"
        return []
    units = list(map(_stated, fields))
    filled = list(filter(None, units))
    if len(units) < 2 or not (filled or "-" in fields):
        return []
    count = sum(map(_is_unit, filled))
    return units if count == len(filled) or (count >= 2 and 2 * count > len(filled)) else []


def _is_unit(text: str) -> bool:
    with suppress(InputError):
        return bool(MENTION.search(text) and parse_unit(text))
    return False


def _stated(text: str) -> str:
    text = re.sub(r"^\[(.*)\]$|^\((.*)\)$", r"\1\2", text).strip()
    return "" if _NO_UNIT.fullmatch(text) else text
