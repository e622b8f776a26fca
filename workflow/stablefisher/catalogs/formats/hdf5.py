"""HDF5 catalogues: anyone's datasets, those of SWIFT's SOAP, and our own, which holds simulated
boxes and stored tracer samples."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from stablefisher.catalogs.catalog import Catalog
from stablefisher.catalogs.formats.request import Request
from stablefisher.catalogs.source import (
    MAX_COLUMNS,
    Block,
    Blocks,
    Header,
    Source,
    component_names,
    joined,
    record_columns,
    row_slices,
)
from stablefisher.catalogs.units import Cgs
from stablefisher.errors import InputError
from stablefisher.storage import create_hdf5, open_hdf5

# Groups with names like these each hold the rows that one process wrote.
_PART = re.compile(r"(?:file|part|chunk|core|rank)_?(\d+)", re.IGNORECASE)
# The attributes for the factor to CGS and the powers of a and h: SWIFT's, EAGLE's and AREPO's.
_CGS = [
    (
        "Conversion factor to CGS (not including cosmological corrections)",
        "a-scale exponent",
        "h-scale exponent",
    ),
    ("CGSConversionFactor", "aexp-scale-exponent", "h-scale-exponent"),
    ("to_cgs", "a_scaling", "h_scaling"),
]
_SOAP = {
    **{axis: f"InputHalos/HaloCentre[{i}]" for i, axis in enumerate("xyz")},
    **{f"v{axis}": f"BoundSubhalo/CentreOfMassVelocity[{i}]" for i, axis in enumerate("xyz")},
    "id": "InputHalos/HaloCatalogueIndex",
    "is_host": "InputHalos/IsCentral",
    "m200b": "SO/200_mean/TotalMass",
    "m200c": "SO/200_crit/TotalMass",
    "m500c": "SO/500_crit/TotalMass",
    "mvir": "SO/BN98/TotalMass",
    "msub": "BoundSubhalo/TotalMass",
    "vmax": "BoundSubhalo/MaximumCircularVelocity",
}

# A column's dataset, and the keys that pick the column from that dataset's rows, one after another.
Address = tuple[str, tuple[Any, ...]]

_KIND = "catalog"


def open_datasets(request: Request) -> Source:
    """Datasets of shape (n,) or (n, k), or of a compound type; units from their attributes."""
    path = request.path
    with open_hdf5(path) as file:
        notes = _notes(file)
        matches = [_PART.fullmatch(name) for name in file]
        parts = {int(match[1]): match[0] for match in matches if match}
        if len(parts) > 1 and all(isinstance(file[name], h5py.Group) for name in parts.values()):
            source = _open_parts(path, file, parts)
        else:
            source = _open_group(path, file, "/")
        source = replace(source, notes=[*notes, *source.notes])
        if not source.names:
            raise InputError(f"{path}: it holds no array of numbers")
        if "InputHalos" not in file:
            return source
        # SOAP has hundreds of columns.
        return replace(source, header=_swift_header(path, file), aliases=_SOAP, extras=source.names)


def _open_parts(path: Path, file: h5py.File, parts: Mapping[int, str]) -> Source:
    missing = set(range(min(min(parts), 1), max(parts))) - set(parts)
    if missing:
        raise InputError(f"{path}: of the groups that hold its rows, no. {min(missing)} is missing")
    sources = {name: _open_group(path, file, name) for _, name in sorted(parts.items())}
    filled = {name: source for name, source in sources.items() if source.names} or sources
    first, usual = next(iter(filled.items()))
    for name, source in filled.items():
        if (source.names, source.units) != (usual.names, usual.units):
            raise InputError(f"{path}: {name} and {first} differ in their columns or units")
    return joined(list(filled.values()))


def _open_group(path: Path, file: h5py.File, where: str) -> Source:
    group = file[where]
    columns = dataset_columns(group)
    lengths = {name: len(group[dataset]) for name, (dataset, _) in columns.items()}
    # The table's length is the one that most datasets have, or the longer of two such.
    datasets = Counter(lengths.values())
    usual = max(datasets, key=lambda length: (datasets[length], length), default=0)

    def blocks(names: Sequence[str]) -> Blocks:
        found = {lengths[name] for name in names}
        if len(found) > 1:
            listed = ", ".join(f"{name} {lengths[name]:,}" for name in sorted(names))
            raise InputError(f"{path}: the columns have different numbers of rows: {listed}")
        length, wanted = found.pop(), {name: columns[name] for name in names}
        with open_hdf5(path) as file:
            for rows in row_slices(length):
                yield read_rows(file[where], wanted, rows), rows.stop / length

    units, notes = _units(path, group, columns)
    extras = [name for name in columns if lengths[name] != usual]
    return Source(list(columns), blocks, units=units, extras=extras, notes=notes)


def _units(
    path: Path, group: h5py.Group, columns: Mapping[str, Address]
) -> tuple[dict[str, Cgs | str], list[str]]:
    """The unit that each column's dataset states, and notes that may state others."""
    of_fields: dict[tuple[str, Any], Cgs | str] = {}
    notes = []
    for name in dict.fromkeys(dataset for dataset, _ in columns.values()):
        attributes, fields = attributes_of(group[name]), group[name].dtype.names
        stated = next(
            (v for k, v in attributes.items() if re.fullmatch("(?i)units?(_?str.*)?", k)), ""
        )
        yaml = group.get(f"{name}.__table_column_meta__")
        if yaml is not None:
            from stablefisher.catalogs.formats.astropy_tables import astropy_units

            units, more = astropy_units(path, [line.decode() for line in yaml[:]])
            of_fields |= {(name, field): unit for field, unit in units.items()}
            notes += more
        parts = fields or range(group[name].shape[-1] if group[name].ndim == 2 else 0)
        unit_of_all = _cgs(attributes) or str(stated).strip()
        if isinstance(stated, list) and len(stated) == len(parts):
            of_fields |= {(name, part): str(unit) for part, unit in zip(parts, stated, strict=True)}
        elif fields:
            notes += _unit_notes(attributes)
        elif unit_of_all:
            of_fields[name, None] = unit_of_all
        else:
            words = [value for key, value in attributes.items() if key.lower() == "description"]
            notes += [f"{name.rpartition('/')[2]}: {text}" for text in words]
    found = {
        column: of_fields.get((name, keys[0] if isinstance(keys[0], str) else keys[0][-1]))
        or of_fields.get((name, None))
        for column, (name, keys) in columns.items()
    }
    return {column: unit for column, unit in found.items() if unit}, notes


def _cgs(attributes: Mapping[str, Any]) -> Cgs | None:
    for factor, a_power, h_power in _CGS:
        if attributes.get(factor):
            physical = attributes.get("Value stored as physical")
            a = 0 if physical else attributes.get(a_power, 0)
            return Cgs(attributes[factor], a, attributes.get(h_power, 0))
    return None


def _notes(file: h5py.File) -> list[str]:
    groups = [("", file), *(item for item in walk(file) if isinstance(item[1], h5py.Group))]
    return [
        note
        for name, group in groups
        for note in _unit_notes(attributes_of(group), "unit" in name.lower())
    ]


def _unit_notes(attributes: Mapping[str, Any], all_are_units: bool = False) -> list[str]:
    if all_are_units:
        return [f"{key} unit: {value}" for key, value in attributes.items()]
    return [
        f"{key}: {value}"
        for key, value in attributes.items()
        if re.search("unit|description|comment", key.lower())
    ]


def _swift_header(path: Path, file: h5py.File) -> Header:
    """SWIFT gives the box in its own unit of length, with no h."""
    groups = [file[name] for name in ("Units", "Cosmology", "Header") if name in file]
    stated = {key: value for group in groups for key, value in attributes_of(group).items()}
    h, length, box_size = stated.get("h"), stated.get("Unit length in cgs (U_L)"), None
    if h and length and "BoxSize" in stated:
        in_mpc = Cgs(length, 1, 0).of_kind("length").factor
        box_size = side_of_cube(path, stated["BoxSize"]) * in_mpc * h
    omega_m = stated.get("Omega_m")
    if omega_m:
        omega_m += stated.get("Omega_nu_0", 0)
    return Header(box_size, omega_m, h, stated.get("Redshift"))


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
            columns[name.replace("/", "%2F")] = values  # HDF5 would take a slash for a group


def read_native(path: str | Path) -> Catalog:
    """A stored catalogue, exactly as it was written."""
    with open_hdf5(path, _KIND) as file:
        columns = {name: dataset[:] for name, dataset in _native_columns(path, file).items()}
        return Catalog(
            positions=np.asarray(file["positions"], dtype=np.float64),
            columns=columns,
            source=str(path),
            checksum=file.attrs.get("checksum"),
            selected_from=file.attrs.get("selected_from"),
            **asdict(_native_header(file)),
        )


def open_native(request: Request) -> Source:
    """A stored catalogue, to be read in blocks like any other."""
    path = request.path

    def blocks(names: Sequence[str]) -> Blocks:
        with open_hdf5(path, _KIND) as file:
            positions, columns = file["positions"], _native_columns(path, file)
            for rows in row_slices(len(positions)):
                block = dict(zip("xyz", positions[rows].T, strict=True))
                block |= {name: columns[name][rows] for name in names if name not in block}
                yield block, rows.stop / len(positions)

    with open_hdf5(path, _KIND) as file:
        return Source([*"xyz", *_native_columns(path, file)], blocks, _native_header(file))


def _native_header(file: h5py.File) -> Header:
    names = [field.name for field in fields(Header) if field.name in file.attrs]
    return Header(**{name: float(file.attrs[name]) for name in names})


def _native_columns(path: str | Path, file: h5py.File) -> dict[str, h5py.Dataset]:
    if "box_size" not in file.attrs or "positions" not in file or "columns" not in file:
        raise InputError(f"{path}: a catalogue needs box_size, positions and columns")
    columns = {name.replace("%2F", "/"): dataset for name, dataset in file["columns"].items()}
    shape = file["positions"].shape
    if shape[1:] != (3,) or any(dataset.shape != shape[:1] for dataset in columns.values()):
        raise InputError(f"{path}: positions must have shape (n, 3), and every column (n,)")
    return columns
