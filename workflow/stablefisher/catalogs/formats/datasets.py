"""Columns among the datasets of an HDF5 file, whatever program wrote it."""

import posixpath
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from stablefisher.catalogs.source import MAX_COLUMNS, Block, component_names, record_columns
from stablefisher.errors import InputError
from stablefisher.storage import open_hdf5

# A column's dataset, and the keys that pick the column from that dataset's rows, one after another.
Address = tuple[str, tuple[Any, ...]]


def walk(group: h5py.Group, above: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Every group and dataset below a group, by its path from it, through links of any kind."""
    for name in group:
        member = group.get(name)
        if member is None:
            link = group.get(name, getlink=True)
            raise InputError(
                f"{group.file.filename}: {posixpath.join(group.name, name)} is a link to "
                f"{link.path} in {getattr(link, 'filename', 'this file')}, which is missing"
            )
        yield name, member
        if isinstance(member, h5py.Group) and member not in (*above, group):
            for path, below in walk(member, (*above, group)):
                yield f"{name}/{path}", below


def dataset_columns(group: h5py.Group) -> dict[str, Address]:
    """The numeric columns in and below an HDF5 group, named by their path from it."""
    columns: dict[str, Address] = {}
    for path, dataset in walk(group):
        if not isinstance(dataset, h5py.Dataset) or not dataset.shape:
            continue
        try:
            kind = dataset.dtype
        except TypeError:  # such as Gadget-4's 48-bit integers, which numpy lacks
            continue
        if kind.names and dataset.ndim == 1:
            for name, keys in record_columns(kind).items():
                columns[f"{path}/{name}"] = (path, keys)
        elif kind.kind in "biuf" and max(dataset.shape[1:], default=0) <= MAX_COLUMNS:
            for name, index in component_names(path, dataset.shape[1:]).items():
                columns[name] = (path, ((..., *index),))
    return columns


def read_rows(group: h5py.Group, columns: Mapping[str, Address], rows: slice) -> Block:
    """Those rows of those columns, reading each dataset once."""
    datasets = {}
    for path in {path for path, _ in columns.values()}:
        if not rows.start:
            _check_sources(group[path])
        datasets[path] = group[path][rows]
    block = {}
    for name, (path, keys) in columns.items():
        block[name] = datasets[path]
        for key in keys:
            block[name] = block[name][key]
    return block


def attributes_of(member: Any) -> dict[str, Any]:
    """The attributes of a group or dataset, with arrays of one entry opened and bytes as text."""
    found = {}
    for key in member.attrs:
        try:
            values = np.ravel(member.attrs[key]).tolist()
        except (OSError, TypeError):  # of a type that numpy lacks
            continue
        values = [v.decode(errors="replace") if isinstance(v, bytes) else v for v in values]
        found[key] = values[0] if len(values) == 1 else values
    return found


def side_of_cube(path: Path, sides: Any) -> float:
    """A header's box size, which some codes give for each axis."""
    if len(np.unique(sides)) != 1:
        raise InputError(f"{path}: its box has the sides {sides}, but only a cube can be used")
    return float(np.ravel(sides)[0])


def _check_sources(dataset: h5py.Dataset) -> None:
    """HDF5 fills a virtual dataset with zeros wherever it cannot find a source."""
    path = Path(dataset.file.filename)
    for source in dataset.virtual_sources() if dataset.is_virtual else ():
        name = Path(path.name if source.file_name == "." else source.file_name)
        places = [path.parent / name, name, path.parent / name.name]
        home = next(filter(Path.is_file, places), None)
        if home:
            with open_hdf5(home) as file:
                found = file.get(source.dset_name)
                if isinstance(found, h5py.Dataset):
                    _check_sources(found)
                    continue
        raise InputError(
            f"{path}: {dataset.name} is a virtual dataset, and its source {source.dset_name} in "
            f"{name} is missing"
        )
