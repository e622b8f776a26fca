"""ECSV, and the description in YAML that astropy stores with a table in any format."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import astropy.cosmology.units
import astropy.units
import numpy as np
from astropy.table import Table
from astropy.table.meta import YamlParseError, get_header_from_yaml

from stablefisher.catalogs.files import open_lines, whole_lines
from stablefisher.catalogs.formats.request import Request
from stablefisher.catalogs.source import BLOCK_BYTES, Blocks, Source, record_columns, unpack
from stablefisher.errors import InputError


def astropy_units(path: Path, yaml: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Each column's unit, as it is written, and the notes that may state others."""
    with _through_astropy(path):
        header = get_header_from_yaml(yaml)
    columns, meta = header.get("datatype", ()), dict(header.get("meta") or {})
    units = {column["name"]: str(column["unit"]) for column in columns if column.get("unit")}
    notes = [f"{column['name']}: {column.get('description', '')}" for column in columns]
    notes += [f"{key}: {value}" for key, value in meta.items() if "unit" in str(key).lower()]
    return units, [*notes, *map(str, meta.get("comments", ()))]


def open_ecsv(request: Request) -> Source:
    """astropy reads each block of rows as a table of its own, so that memory stays bounded."""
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
    try:
        with (
            astropy.units.add_enabled_units(astropy.cosmology.units),
            warnings.catch_warnings(action="ignore"),
        ):
            yield
    except (ValueError, TypeError, LookupError, YamlParseError) as error:
        cause = " ".join(str(error.__cause__ or error).split())[:200]
        raise InputError(f"{path}: astropy cannot read it as a table ({cause})") from error
