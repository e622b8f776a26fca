"""Gadget's FoF and Subfind catalogues, in one file or many: the HDF5 of Gadget-4 and AREPO, and
Quijote's binary group_tab files of Gadget-3, as Pylians' readfof reads them."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablefisher.catalogs.files import check_chunks
from stablefisher.catalogs.formats.hdf5 import (
    Address,
    attributes_of,
    dataset_columns,
    read_rows,
    side_of_cube,
)
from stablefisher.catalogs.formats.request import ReadSettings, Request
from stablefisher.catalogs.source import (
    Block,
    Blocks,
    Header,
    Source,
    common_particle_mass,
    row_slices,
)
from stablefisher.catalogs.units import KPC, Unit, parse_unit
from stablefisher.errors import InputError
from stablefisher.storage import open_hdf5

# The codes' own constants.
_CM_PER_MPC, _G_PER_MSUN, _CM_PER_KM = 3.085678e24, 1.989e33, 1e5

# Our name for a column, with theirs and its kind of unit. The rest keep their names.
_COLUMNS = {
    "Group": {
        **{axis: (f"GroupPos[{i}]", "length") for i, axis in enumerate("xyz")},
        **{f"v{axis}": (f"GroupVel[{i}]", "a × velocity") for i, axis in enumerate("xyz")},
        "mfof": ("GroupMass", "mass"),
        "particles": ("GroupLen", ""),
        "m200b": ("Group_M_Mean200", "mass"),
        "m200c": ("Group_M_Crit200", "mass"),
        "m500c": ("Group_M_Crit500", "mass"),
        "mvir": ("Group_M_TopHat200", "mass"),
        "rvir": ("Group_R_TopHat200", "length"),
        "vmax": ("GroupFirstSub", "velocity"),
    },
    "Subhalo": {
        **{axis: (f"SubhaloPos[{i}]", "length") for i, axis in enumerate("xyz")},
        **{f"v{axis}": (f"SubhaloVel[{i}]", "velocity") for i, axis in enumerate("xyz")},
        "msub": ("SubhaloMass", "mass"),
        "particles": ("SubhaloLen", ""),
        "vmax": ("SubhaloVmax", "velocity"),
    },
}
# Gadget-4's name, then AREPO's.
_COUNTS = {"Group": ("Ngroups",), "Subhalo": ("Nsubhalos", "Nsubgroups")}
_GROUP_NUMBER = ("SubhaloGroupNr", "SubhaloGrNr")
_SAME_IN_ALL = ("NumFiles", "Ngroups_Total", "Redshift", "BoxSize", "Omega0", "HubbleParam")

# Groups in this file and in all, particles in this file's groups and in all, and files.
_TAB_HEADER = struct.Struct("<iiiQI")
# Each array holds all the file's groups before the next begins: where it starts, in bytes a
# group, the type of an entry, and our names. Lengths and masses by particle type follow.
_TAB_ARRAYS = [
    (0, "<i4", ("particles",)),
    (8, "<f4", ("mfof",)),
    (12, "<f4", ("x", "y", "z")),
    (24, "<f4", ("vx", "vy", "vz")),
]
_BYTES_A_GROUP = (84, 88)  # the second with a star formation rate
_TAB_MASS = Unit("mass", 1e10)
_TAB_UNITS = {
    "mfof": _TAB_MASS,
    **dict.fromkeys(("x", "y", "z"), KPC),
    **dict.fromkeys(("vx", "vy", "vz"), Unit("velocity", redshift_power=1)),
}


def open_gadget(request: Request) -> Source:
    files, read = request.files, request.read
    table = "Group" if read.objects == "groups" else "Subhalo"
    headers = [_attributes(file) for file in files]
    counts = _row_counts(files, headers, table)
    filled = {file: count for file, count in zip(files, counts, strict=True) if count}
    if not filled:
        raise InputError(f"{files[0]}: the catalogue has no {read.objects}")
    header, units = _header_and_units(files[0], headers[0], read)
    with open_hdf5(next(iter(filled))) as file:
        theirs = dataset_columns(file[table]) if table in file else {}
        particle_mass = _particle_mass(file.get(table), table, theirs)
    ours = {name: column for name, column in _COLUMNS[table].items() if column[0] in theirs}
    addresses = {name: theirs.pop(written) for name, (written, _) in ours.items()} | theirs
    derived = ["id", "pid"] if table == "Group" else ["id"]
    for name in set(_GROUP_NUMBER).intersection(theirs):
        addresses["pid"] = theirs[name]

    def blocks(names: Sequence[str]) -> Blocks:
        stored = {name: addresses[name] for name in names if name not in derived}
        vmax = _subhalo_vmax(files) if table == "Group" and "vmax" in names else None
        before, last_group = 0, -1
        for path, count in filled.items():
            with open_hdf5(path) as file:
                _check_lengths(path, file, table, stored, count)
                for rows in row_slices(count):
                    block = read_rows(file[table], stored, rows)
                    block["id"] = before + np.arange(rows.start, rows.stop)
                    if table == "Group":
                        block["pid"] = np.full(len(block["id"]), -1)
                    elif "pid" in block:
                        # A group's subhaloes are stored together, the central one first.
                        group = block["pid"].astype(np.int64)
                        block["pid"] = np.where(np.diff(group, prepend=last_group), -1, group)
                        last_group = group[-1]
                    if vmax is not None:
                        # A group with no subhalo has -1 here, which may be stored unsigned.
                        block["vmax"] = vmax[
                            np.clip(block["vmax"].astype(np.int64), -1, len(vmax) - 1)
                        ]
                    yield block, (before + rows.stop) / sum(counts)
            before += count

    if particle_mass:
        particle_mass *= units["mass"].factor
    return Source(
        [*derived, *addresses],
        blocks,
        replace(header, particle_mass=particle_mass),
        {name: units[kind] for name, (_, kind) in ours.items() if kind},
        extras=list(theirs),
    )


def _attributes(path: Path) -> dict[str, Any]:
    """Gadget-4 keeps the cosmology and units in /Parameters; AREPO, some or all in /Header."""
    with open_hdf5(path) as file:
        if "TreeHalos" in file:
            raise InputError(
                f"{path}: a merger tree, which holds many snapshots; give one's groups"
            )
        groups = [file[name] for name in ("Parameters", "Header") if name in file]
        attributes = {key: value for group in groups for key, value in attributes_of(group).items()}
    missing = [key for key in ("NumFiles", "BoxSize", "Ngroups_Total") if key not in attributes]
    if missing:
        raise InputError(f"{path}: not a Gadget-4 or AREPO catalogue: no {missing[0]} in /Header")
    return attributes | {"BoxSize": side_of_cube(path, attributes["BoxSize"])}


def _row_counts(
    files: Sequence[Path], headers: Sequence[Mapping[str, Any]], table: str
) -> list[int]:
    """The rows in each file, once they are known to be the whole of one catalogue."""
    first = headers[0]
    check_chunks(files, int(first["NumFiles"]))
    for file, header in zip(files, headers, strict=True):
        differing = [key for key in _SAME_IN_ALL if header.get(key) != first.get(key)]
        if differing:
            raise InputError(
                f"{file}: its {differing[0]} differs from that of {files[0].name}; they are "
                "chunks of different catalogues"
            )
    name = next((name for name in _COUNTS[table] if f"{name}_Total" in first), None)
    counts = [int(header.get(f"{name}_ThisFile", 0)) for header in headers]
    total = int(first.get(f"{name}_Total", 0))
    if sum(counts) != total:
        raise InputError(
            f"{files[0]}: its files hold {sum(counts):,} rows, but {name}_Total is {total:,}"
        )
    return counts


def _check_lengths(
    path: Path, file: Any, table: str, columns: Mapping[str, Address], count: int
) -> None:
    for name, _ in columns.values():
        if len(file.get(f"{table}/{name}", ())) != count:
            raise InputError(f"{path}: /{table}/{name} lacks the {count:,} rows that /Header gives")


def _header_and_units(
    path: Path, attributes: Mapping[str, Any], read: ReadSettings
) -> tuple[Header, dict[str, Unit]]:
    def unit(key: str, attribute: str, in_ours: float) -> float:
        if key in read.units:
            given = parse_unit(read.units[key])
            return float(given.factor * attributes.get("HubbleParam", 1) ** given.h_power)
        if attribute not in attributes:
            raise InputError(
                f"{path}: the file has no {attribute}, so give its `units`, such as "
                "{position: kpc/h, mass: 1e10 Msun/h}"
            )
        return _rounded(attributes[attribute] / in_ours)

    length = unit("position", "UnitLength_in_cm", _CM_PER_MPC)
    mass = unit("mass", "UnitMass_in_g", _G_PER_MSUN)
    speed = _rounded(attributes.get("UnitVelocity_in_cm_per_s", _CM_PER_KM) / _CM_PER_KM)
    # Gadget-4 may keep h out of its units: HubbleParam is then 1, and Hubble is H0.
    rest_of_h = (
        _rounded(attributes["Hubble"] * speed / length / 100) if "Hubble" in attributes else 1
    )
    stated = {
        ours: float(attributes[theirs]) * factor
        for ours, theirs, factor in [
            ("box_size", "BoxSize", length * rest_of_h),
            ("omega_m", "Omega0", 1),
            ("h", "HubbleParam", rest_of_h),
            ("redshift", "Redshift", 1),
        ]
        if theirs in attributes
    }
    return Header(**stated), {
        "length": Unit("length", length * rest_of_h),
        "mass": Unit("mass", mass * rest_of_h),
        "velocity": Unit("velocity", speed),
        # Groups' velocities are left in the codes' internal form; subhaloes' are peculiar.
        "a × velocity": Unit("velocity", speed, redshift_power=1),
    }


def _rounded(factor: float) -> float:
    """A unit typed with other digits of the parsec is still the round number that was meant."""
    return float(f"{factor:.6g}")


def _particle_mass(group: Any, table: str, columns: Mapping[str, Address]) -> float | None:
    """Of the dark matter, which is particle type 1."""
    for suffix in ("Type[1]", ""):
        names = [f"{table}Mass{suffix}", f"{table}Len{suffix}"]
        if all(name in columns for name in names):
            block = read_rows(group, {name: columns[name] for name in names}, slice(-100, None))
            return common_particle_mass(*block.values())
    return None


def _subhalo_vmax(files: Sequence[Path]) -> NDArray[np.float32]:
    """Every subhalo's Vmax, since a group's central may be in another file; then a 0."""
    parts = []
    for path in files:
        with open_hdf5(path) as file:
            if "Subhalo/SubhaloVmax" in file:
                parts.append(file["Subhalo/SubhaloVmax"][:])
    if not parts:
        raise InputError(f"{files[0]}: no /Subhalo/SubhaloVmax to give the groups' vmax")
    return np.concatenate([*parts, [0]], dtype=np.float32, casting="unsafe")


def open_quijote(request: Request) -> Source:
    """The files state no box size, cosmology or redshift.

    Nor does a snapshot's number give its redshift, since Quijote's sets number them differently.
    """
    files = request.files
    counts, totals, chunks = zip(*map(_tab_header, files), strict=True)
    check_chunks(files, chunks[0])
    if set(totals) != {sum(counts)}:
        raise InputError(
            f"{files[0]}: its files hold {sum(counts):,} groups, but their headers give a total of "
            f"{' and '.join(f'{total:,}' for total in sorted(set(totals)))}"
        )

    def blocks(_: Sequence[str]) -> Blocks:
        before = 0
        for path, count in zip(files, counts, strict=True):
            for rows in row_slices(count):
                ids = before + np.arange(rows.start, rows.stop)
                block = {"id": ids, "pid": np.full(len(ids), -1)} | _tab_rows(path, count, rows)
                yield block, (before + rows.stop) / totals[0]
            before += count

    count, path = max(zip(counts, files, strict=True))
    lightest = _tab_rows(path, count, slice(max(count - 100, 0), count))
    particle_mass = common_particle_mass(lightest["mfof"], lightest["particles"])
    if particle_mass:
        particle_mass *= _TAB_MASS.factor
    header = Header(particle_mass=particle_mass)
    return Source(["id", "pid", *lightest], blocks, header, _TAB_UNITS)


def _tab_header(path: Path) -> tuple[int, int, int]:
    """The groups in this file, the groups in all files, and the number of files."""
    size = path.stat().st_size
    with path.open("rb") as file:
        count, total, _, _, chunks = _TAB_HEADER.unpack(
            file.read(_TAB_HEADER.size).ljust(_TAB_HEADER.size)
        )
    if size not in (_TAB_HEADER.size + count * each for each in _BYTES_A_GROUP) or chunks > 10**6:
        raise InputError(
            f"{path}: truncated, or not a group_tab file: its {size:,} bytes don't fit the "
            "number of groups in its header"
        )
    return count, total, chunks


def _tab_rows(path: Path, count: int, rows: slice) -> Block:
    block: Block = {}
    for start, kind, names in _TAB_ARRAYS:
        entry = np.dtype((kind, (len(names),)))
        offset = _TAB_HEADER.size + start * count + rows.start * entry.itemsize
        values = np.fromfile(path, entry, rows.stop - rows.start, offset=offset)
        block.update(zip(names, values.T, strict=True))
    return block
