"""The project's own HDF5 catalogue: simulated boxes and stored tracer samples."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from stablefisher.catalogs.catalog import Catalog
from stablefisher.catalogs.formats.request import Request
from stablefisher.catalogs.source import Blocks, Header, Source, row_slices
from stablefisher.errors import InputError
from stablefisher.storage import create_hdf5, open_hdf5

_KIND = "catalog"


def write_catalog(
    path: str | Path, catalog: Catalog, provenance: Mapping[str, Any] | None = None
) -> None:
    """Store a catalogue. `provenance`, how it was made, is kept as JSON."""
    with create_hdf5(path, _KIND) as file:
        for name in [*(field.name for field in fields(Header)), "checksum", "selected_from"]:
            value = getattr(catalog, name)
            if value is not None:
                file.attrs[name] = value
        file.attrs["provenance"] = json.dumps(
            {"source": catalog.source, **(provenance or {})}, default=str
        )
        file["positions"] = catalog.positions
        columns = file.create_group("columns", track_order=True)
        for name, values in catalog.columns.items():
            columns[_escape(name)] = values


def read_native(path: str | Path) -> Catalog:
    """A stored catalogue, exactly as it was written."""
    with open_hdf5(path, _KIND) as file:
        columns = {name: dataset[:] for name, dataset in _columns(path, file).items()}
        return Catalog(
            positions=np.asarray(file["positions"], dtype=np.float64),
            columns=columns,
            source=str(path),
            checksum=file.attrs.get("checksum"),
            selected_from=file.attrs.get("selected_from"),
            **asdict(_header(file)),
        )


def open_native(request: Request) -> Source:
    """A stored catalogue, to be read in blocks like any other."""
    path = request.path

    def blocks(names: Sequence[str]) -> Blocks:
        with open_hdf5(path, _KIND) as file:
            positions, columns = file["positions"], _columns(path, file)
            for rows in row_slices(len(positions)):
                block = dict(zip("xyz", positions[rows].T, strict=True))
                block |= {name: columns[name][rows] for name in names if name not in block}
                yield block, rows.stop / len(positions)

    with open_hdf5(path, _KIND) as file:
        return Source([*"xyz", *_columns(path, file)], blocks, _header(file))


def _header(file: h5py.File) -> Header:
    names = [field.name for field in fields(Header) if field.name in file.attrs]
    return Header(**{name: float(file.attrs[name]) for name in names})


def _columns(path: str | Path, file: h5py.File) -> dict[str, h5py.Dataset]:
    if "box_size" not in file.attrs or "positions" not in file or "columns" not in file:
        raise InputError(f"{path}: a catalogue needs box_size, positions and columns")
    columns = {name.replace("%2F", "/"): dataset for name, dataset in file["columns"].items()}
    shape = file["positions"].shape
    if shape[1:] != (3,) or any(dataset.shape != shape[:1] for dataset in columns.values()):
        raise InputError(f"{path}: positions must have shape (n, 3), and every column (n,)")
    return columns


def _escape(name: str) -> str:
    """HDF5 would take a slash in a column's name for a group."""
    return name.replace("/", "%2F")
