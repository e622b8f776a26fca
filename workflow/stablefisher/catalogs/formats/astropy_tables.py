"""FITS, ECSV, and the description in YAML that astropy stores with a table in any format.

Of a FITS file, plain or gzipped, the first binary table is read (FITS standard 4.0, section 7.3).
astropy reads the headers. The rows are read here, since it would unzip them all into memory.
"""

import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits

from stablefisher.catalogs.files import open_bytes, open_lines, whole_lines
from stablefisher.catalogs.formats.request import Request
from stablefisher.catalogs.source import (
    BLOCK_BYTES,
    Block,
    Blocks,
    Source,
    record_columns,
    row_slices,
    unpack,
)
from stablefisher.errors import InputError

_RECORD = 2880
_YAML = ("--BEGIN-ASTROPY-SERIALIZED-COLUMNS--", "--END-ASTROPY-SERIALIZED-COLUMNS--")
_NUMBERS = {"L": "u1", "B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}
_OTHER_BITS = {"X": 1, "A": 8, "C": 64, "M": 128, "P": 64, "Q": 128}


def open_fits(request: Request) -> Source:
    """One table, and perhaps the file of its other columns, which is used if Vpeak is there."""
    files = request.files
    tables = [_BinaryTable(files[0])]
    if len(files) > 1 and not tables[0].has("vpeak"):
        tables.append(_BinaryTable(files[1]))
        if tables[0].rows != tables[1].rows:
            raise InputError(
                f"{files[1]}: it has {tables[1].rows:,} rows, but {files[0].name}, whose other "
                f"columns it should hold, has {tables[0].rows:,}"
            )
    homes = dict.fromkeys(tables[0].numbers, tables[0])  # the table that each column is read from
    for other in tables[1:]:
        homes |= {name: other for name in other.numbers if not tables[0].has(name)}

    def blocks(names: Sequence[str]) -> Blocks:
        needed: dict[_BinaryTable, list[str]] = {}
        for name in names:
            needed.setdefault(homes[name], []).append(name)
        slices = list(row_slices(tables[0].rows, sum(table.record.itemsize for table in needed)))
        readers = [table.read(wanted, slices) for table, wanted in needed.items()]
        for rows, *parts in zip(slices, *readers, strict=True):
            yield {n: v for part in parts for n, v in part.items()}, rows.stop / tables[0].rows

    units = {name: table.unit(name) for name, table in homes.items() if table.unit(name)}
    return Source(list(homes), blocks, units=units, notes=tables[0].notes())


class _BinaryTable:
    """The first binary table of a file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with open_bytes(path) as (file, _):
                self._headers = list(_headers(file))
                self._start = file.tell()
            if not self._headers or self._headers[-1].get("XTENSION") != "BINTABLE":
                raise InputError(f"{path}: it holds no binary table, or ends before one")
            self._header = self._headers[-1]
            if self._header.get("ZTABLE"):
                raise InputError(f"{path}: a tile-compressed table; unpack it with funpack")
            self.record, self.rows = _record_type(self._header), int(self._header["NAXIS2"])
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, fits.VerifyError) as error:
            raise InputError(
                f"{path}: its FITS header is cut short or damaged ({error})"
            ) from error
        fields = list(self.record.names or ())
        columns = record_columns(self.record)
        self.numbers = {name: fields.index(field) + 1 for name, (field, _) in columns.items()}
        # astropy keeps a unit that FITS has no name for, such as littleh, in comments of YAML.
        comments = list(self._header.get("COMMENT", ()))
        self._yaml_units: dict[str, str] = {}
        if _YAML[0] in comments and _YAML[1] in comments:
            cards = comments[comments.index(_YAML[0]) + 1 : comments.index(_YAML[1])]
            text = "".join(card[:70] if len(card) > 70 else f"{card}\n" for card in cards)
            self._yaml_units, _ = astropy_units(path, text.splitlines())

    def has(self, name: str) -> bool:
        return name.lower() in map(str.lower, self.numbers)

    def unit(self, name: str) -> str:
        stated = str(self._header.get(f"TUNIT{self.numbers[name]}", "")).strip()
        return stated or self._yaml_units.get(self._header.get(f"TTYPE{self.numbers[name]}"), "")

    def notes(self) -> list[str]:
        """The cards other than TUNIT that may state units."""
        notes = []
        for key, value, comment in (card for header in self._headers for card in header.cards):
            if key.startswith("TTYPE"):
                notes.append(f"{value}: {comment}")
            elif key == "COMMENT" and not self._yaml_units:
                notes.append(value)
            elif "UNIT" in key and not re.match("[TC]UNIT|BUNIT", key):
                notes.append(f"{key}: {value}")
        return notes

    def read(self, names: Sequence[str], slices: Sequence[slice]) -> Iterator[Block]:
        width = self.record.itemsize
        with open_bytes(self._path) as (file, _):
            file.seek(self._start)
            for part in slices:
                size = (part.stop - part.start) * width
                data = file.read(size)
                if len(data) < size:
                    raise InputError(
                        f"{self._path}: the file is truncated, after "
                        f"{part.start + len(data) // width:,} of its {self.rows:,} rows"
                    )
                block = unpack(np.frombuffer(data, self.record), names)
                yield {n: _physical(block[n], self._header, self.numbers[n]) for n in names}
            file.seek(self._start + _data_bytes(self._header))
            # The rest is read too, since gzip checks its sum only at the end.
            rest = io.BytesIO(file.read(BLOCK_BYTES))
            while file.read(BLOCK_BYTES):
                pass
        later = []
        with suppress(ValueError, KeyError, OSError):  # what follows need not be FITS
            later = list(_headers(rest))
        if later and list(later[-1]["TTYPE*"].values()) == list(self._header["TTYPE*"].values()):
            raise InputError(
                f"{self._path}: it holds several tables with the same columns, so the first is "
                "only a part, or one snapshot of several. Give a file with one whole table"
            )


def _headers(file: BinaryIO) -> Iterator[fits.Header]:
    """The headers up to that of the next binary table, leaving `file` at its first row."""
    while True:
        try:
            with warnings.catch_warnings(action="ignore"):
                header = fits.Header.fromfile(file)
        except EOFError:
            return
        yield header
        if header.get("XTENSION") == "BINTABLE":
            return
        file.seek(file.tell() + _data_bytes(header))


def _data_bytes(header: fits.Header) -> int:
    shape = [header[f"NAXIS{axis + 1}"] for axis in range(header["NAXIS"])] or [0]
    size = abs(header["BITPIX"]) // 8 * (math.prod(shape) + header.get("PCOUNT", 0))
    return int(math.ceil(size / _RECORD) * _RECORD)


def _record_type(header: fits.Header) -> np.dtype[Any]:
    fields: list[tuple[Any, ...]] = []
    for number in range(1, header["TFIELDS"] + 1):
        form = re.match(r" *(\d*)([A-Z])", header[f"TFORM{number}"])
        if not form:
            raise ValueError(f"TFORM{number} is no column format")
        name, count = header.get(f"TTYPE{number}") or str(number - 1), int(form[1] or 1)
        if form[2] in _NUMBERS:
            fields.append((name, _NUMBERS[form[2]], () if count == 1 else (count,)))
        else:
            fields.append((name, f"V{math.ceil(count * _OTHER_BITS[form[2]] / 8)}"))
    record = np.dtype(fields)
    if record.itemsize != header["NAXIS1"]:
        raise ValueError("the columns don't add up to NAXIS1")
    return record


def _physical(values: Any, header: fits.Header, number: int) -> Any:
    """A column's values from those stored, which may be scaled or marked as undefined."""
    if "L" in header[f"TFORM{number}"]:
        return values == ord("T")
    scale, zero = header.get(f"TSCAL{number}", 1), header.get(f"TZERO{number}", 0)
    null = header.get(f"TNULL{number}")
    if null is not None and (values == null).any():
        values = np.where(values == null, np.nan, values)
    if (scale, zero) == (1, 0):
        return values
    if (scale, zero, values.dtype.kind) == (1, 2**63, "i"):
        return values.astype(np.uint64) + np.uint64(zero)
    return values.astype(np.float64) * scale + zero


def astropy_units(path: Path, yaml: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Each column's unit, as it is written, and the notes that may state others."""
    from astropy.table.meta import get_header_from_yaml  # slow to import

    with _through_astropy(path):
        header = get_header_from_yaml(yaml)
    columns, meta = header.get("datatype", ()), dict(header.get("meta") or {})
    units = {column["name"]: str(column["unit"]) for column in columns if column.get("unit")}
    notes = [f"{column['name']}: {column.get('description', '')}" for column in columns]
    notes += [f"{key}: {value}" for key, value in meta.items() if "unit" in str(key).lower()]
    return units, [*notes, *map(str, meta.get("comments", ()))]


def open_ecsv(request: Request) -> Source:
    """astropy reads each block of rows as a table of its own, so that memory stays bounded."""
    from astropy.table import Table  # slow to import

    path = request.path
    head: list[str] = []
    with open_lines(path) as (file, _):
        for line in file:
            head.append(line.rstrip("\n"))
            if line.strip() and not line.startswith("#"):
                break
        first_row = file.readline()

    def read(text: str) -> Any:
        if text[text.rfind("\n") + 1 :].strip():
            raise InputError(f"{path}: the file is truncated: its last line has no line end")
        with _through_astropy(path):
            table = Table.read([*head, *text.splitlines()], format="ascii.ecsv")
        for name in table.colnames:
            if np.ma.is_masked(table[name]) and table[name].dtype.kind in "biuf":
                table[name] = table[name].astype(float).filled(np.nan)
        return np.asarray(table.as_array())

    def blocks(names: Sequence[str]) -> Blocks:
        with open_lines(path) as (file, done):
            for _ in head:
                file.readline()
            for text in whole_lines(file, BLOCK_BYTES):
                rows = read(text)
                if len(rows):
                    yield unpack(rows, names), done()

    columns = record_columns(read(first_row).dtype)
    units, notes = astropy_units(path, [line[2:] for line in head[1:] if line.startswith("# ")])
    stated = {name: units[field] for name, (field, _) in columns.items() if field in units}
    return Source(list(columns), blocks, units=stated, notes=notes)


@contextmanager
def _through_astropy(path: Path) -> Iterator[None]:
    import astropy.cosmology.units  # slow, but a table may hold littleh, or a whole cosmology
    from astropy.table.meta import YamlParseError

    try:
        with (
            astropy.units.add_enabled_units(astropy.cosmology.units),
            warnings.catch_warnings(action="ignore"),
        ):
            yield
    except (ValueError, TypeError, LookupError, YamlParseError) as error:
        cause = " ".join(str(error.__cause__ or error).split())[:200]
        raise InputError(f"{path}: astropy cannot read it as a table ({cause})") from error
