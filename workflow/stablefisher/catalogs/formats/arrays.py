"""Anyone's tables of arrays: HDF5 datasets and NumPy's .npy files."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from stablefisher.catalogs.source import (
    Block,
    Blocks,
    Source,
    component_names,
    record_columns,
    row_slices,
    unpack,
)
from stablefisher.errors import InputError
from stablefisher.storage import open_hdf5

_MAX_COLUMNS = 1000

# A column's dataset, and the keys that pick the column from that dataset's rows, one after another.
Address = tuple[str, tuple[Any, ...]]


def dataset_columns(group: h5py.Group) -> dict[str, Address]:
    """The numeric columns in and below an HDF5 group, named by their path from it."""
    paths: list[str] = []
    group.visit(paths.append)
    columns: dict[str, Address] = {}
    for path in paths:
        dataset = group[path]
        if not isinstance(dataset, h5py.Dataset) or not dataset.shape:
            continue
        try:
            kind = dataset.dtype
        except TypeError:  # such as Gadget-4's 48-bit integers, which numpy lacks
            continue
        if kind.names and dataset.ndim == 1:
            for name, keys in record_columns(kind).items():
                columns[f"{path}/{name}"] = (path, keys)
        elif kind.kind in "biuf" and max(dataset.shape[1:], default=0) <= _MAX_COLUMNS:
            for name, index in component_names(path, dataset.shape[1:]).items():
                columns[name] = (path, ((..., *index),))
    return columns


def read_rows(group: h5py.Group, columns: Mapping[str, Address], rows: slice) -> Block:
    """Those rows of those columns, reading each dataset once."""
    datasets = {path: group[path][rows] for path in {path for path, _ in columns.values()}}
    block = {}
    for name, (path, keys) in columns.items():
        block[name] = datasets[path]
        for key in keys:
            block[name] = block[name][key]
    return block


def open_datasets(path: Path) -> Source:
    """Datasets of shape (n,) or (n, k), or of a compound type; units from their attributes."""
    with open_hdf5(path) as file:
        columns = dataset_columns(file)
        lengths = {name: len(file[dataset]) for name, (dataset, _) in columns.items()}
        units = {
            name: unit.decode() if isinstance(unit, bytes) else unit
            for name, (dataset, _) in columns.items()
            for key in file[dataset].attrs
            if key.lower() in ("unit", "units")
            and isinstance(unit := file[dataset].attrs[key], str | bytes)
        }
    if not columns:
        raise InputError(f"{path}: it holds no array of numbers")
    usual = Counter(lengths.values()).most_common(1)[0][0]

    def blocks(names: Sequence[str]) -> Blocks:
        if len(found := {lengths[name] for name in names}) > 1:
            listed = ", ".join(f"{name} {lengths[name]:,}" for name in sorted(names))
            raise InputError(f"{path}: the columns have different numbers of rows: {listed}")
        length = found.pop()
        with open_hdf5(path) as file:
            for rows in row_slices(length):
                yield read_rows(file, {n: columns[n] for n in names}, rows), rows.stop / length

    extras = [name for name in columns if lengths[name] != usual]
    return Source(list(columns), blocks, units=units, extras=extras)


def open_npy(path: Path) -> Source:
    """A structured array, or one of shape (n, k) whose columns are named by their number."""

    def mapped() -> Any:
        try:
            return np.lib.format.open_memmap(path, mode="r")
        except ValueError as error:
            raise InputError(f"{path}: truncated, or not an array of numbers ({error})") from error

    shape, kind = mapped().shape, mapped().dtype
    if kind.names and len(shape) == 1:
        names = list(record_columns(kind))
    elif kind.kind in "iuf" and len(shape) == 2 and shape[1] <= _MAX_COLUMNS:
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
