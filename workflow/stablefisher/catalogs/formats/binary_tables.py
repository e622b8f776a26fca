"""Tables in NumPy's .npy and in Parquet, with any units that astropy or a field's metadata give."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stablefisher.catalogs.formats.request import Request
from stablefisher.catalogs.source import (
    BLOCK_ROWS,
    MAX_COLUMNS,
    Blocks,
    Source,
    component_names,
    record_columns,
    row_slices,
    unpack,
)
from stablefisher.errors import InputError


def open_npy(request: Request) -> Source:
    """A structured array, or one of shape (n, k) whose columns are named by their number."""
    path = request.path

    def mapped() -> Any:
        try:
            return np.lib.format.open_memmap(path, mode="r")
        except ValueError as error:
            raise InputError(f"{path}: truncated, or not an array of numbers ({error})") from error

    shape, kind = mapped().shape, mapped().dtype
    if kind.names and len(shape) == 1:
        names = list(record_columns(kind))
    elif kind.kind in "iuf" and len(shape) == 2 and shape[1] <= MAX_COLUMNS:
        names = list(map(str, range(shape[1])))
    else:
        raise InputError(f"{path}: an array of shape {shape} is not a table with a row per halo")

    def blocks(wanted: Sequence[str]) -> Blocks:
        for rows in row_slices(shape[0], kind.itemsize * len(names)):
            # Mapped afresh, so that the pages already read don't count against the job's memory.
            part = np.array(mapped()[rows])
            block = unpack(part, wanted) if kind.names else {n: part[:, int(n)] for n in wanted}
            yield block, rows.stop / shape[0]

    return Source(names, blocks)


def open_parquet(request: Request) -> Source:
    """Columns of numbers, or of lists of numbers that all have the first one's length."""
    path = request.path
    with _opened(path) as file:
        schema, total = file.schema_arrow, file.metadata.num_rows
        lists = [f.name for f in schema if _is_numeric(getattr(f.type, "value_type", pa.null()))]
        first = next(file.iter_batches(1, columns=lists), None) if lists else None
    shapes = {field.name: () for field in schema if _is_numeric(field.type)} | {
        name: (len(first[name][0].as_py() or ()),) for name in lists if first
    }
    columns = {
        column: (field.name, index)
        for field in schema
        if field.name in shapes
        for column, index in component_names(field.name, shapes[field.name]).items()
    }
    notes = [f"{k}: {v}" for k, v in _texts(schema.metadata).items() if "unit" in k.lower()]
    units: dict[str, str] = {}
    yaml = _texts(schema.metadata).get("table_meta_yaml")
    if yaml:
        from stablefisher.catalogs.formats.astropy_tables import astropy_units

        units, more = astropy_units(path, yaml.split("\n"))
        notes += more
    for field in schema:
        for key, text in _texts(field.metadata).items():
            if "unit" in key.lower():
                units[field.name] = text

    def values(batch: Any, field: str) -> Any:
        column = batch[field]
        if shapes[field] and set(column.value_lengths().unique().to_pylist()) != {*shapes[field]}:
            raise InputError(f"{path}: the lists in {field!r} are not all of one length")
        numbers = (column.flatten() if shapes[field] else column).to_numpy(zero_copy_only=False)
        if numbers.dtype == object:
            raise InputError(f"{path}: the flag {field!r} is missing in some rows")
        return numbers.reshape(-1, *shapes[field])

    def blocks(names: Sequence[str]) -> Blocks:
        wanted, rows = {name: columns[name] for name in names}, 0
        fields = list({field for field, _ in wanted.values()})
        with _opened(path) as file:
            for batch in file.iter_batches(BLOCK_ROWS, columns=fields, use_threads=False):
                arrays = {field: values(batch, field) for field in fields}
                rows += len(batch)
                yield {n: arrays[f][..., *index] for n, (f, index) in wanted.items()}, rows / total

    stated = {name: units[field] for name, (field, _) in columns.items() if units.get(field)}
    return Source(list(columns), blocks, units=stated, notes=notes)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with pq.ParquetFile(path) as file:
            yield file
    except pa.ArrowException as error:
        raise InputError(f"{path}: cannot be read as Parquet ({error})") from error


def _is_numeric(kind: Any) -> bool:
    return any(
        test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
    )


def _texts(metadata: Mapping[bytes, bytes] | None) -> dict[str, str]:
    return {
        key.decode(errors="replace"): value.decode(errors="replace")
        for key, value in (metadata or {}).items()
    }
