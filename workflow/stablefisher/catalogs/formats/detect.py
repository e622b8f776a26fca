"""Which format a catalogue is in, and the reader for it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import h5py

from stablefisher.catalogs.formats.arrays import open_datasets, open_npy
from stablefisher.catalogs.formats.compression import open_bytes
from stablefisher.catalogs.formats.gadget import open_gadget
from stablefisher.catalogs.formats.quijote import open_quijote
from stablefisher.catalogs.formats.rockstar import open_rockstar, radius_units, read_header
from stablefisher.catalogs.formats.text import open_text
from stablefisher.catalogs.formats.text_layout import find_layout
from stablefisher.catalogs.native import open_native
from stablefisher.catalogs.settings import Format, ReadSettings
from stablefisher.catalogs.source import Header, Source
from stablefisher.errors import InputError
from stablefisher.storage import open_hdf5


def detect_format(path: Path, read: ReadSettings) -> Format:
    """From the file's contents; only a group_tab file, which has no signature, from its name."""
    if h5py.is_hdf5(path):
        with open_hdf5(path) as file:
            if str(file.attrs.get("format")).startswith("stablefisher."):
                return "native"
            has_groups = "Header" in file and "Ngroups_Total" in file["Header"].attrs
            return "gadget" if has_groups or "TreeHalos" in file else "hdf5"
    with open_bytes(path) as (file, _):
        start = file.read(16)
    if start.startswith(b"SIMPLE  ="):
        return "fits"
    if start.startswith(b"\x93NUMPY"):
        return "npy"
    if "group_tab_" in path.name:
        return "quijote"
    return "text" if read_header(find_layout(path, _mapped(read))) == Header() else "rockstar"


def open_source(files: Sequence[Path], format: Format, read: ReadSettings) -> Source:
    if format in ("gadget", "quijote") and {"velocity", "vx", "vy", "vz"} & set(read.units):
        raise InputError(
            f"{files[0]}: the format fixes its velocities' unit; take it out of `units`"
        )
    if format == "gadget":
        return open_gadget(files, read)
    if read.objects != "groups":
        raise InputError(f"{files[0]}: `objects` is for Gadget-4 and AREPO, but this is {format}")
    if format == "quijote":
        return open_quijote(files)
    if format == "rockstar":
        return open_rockstar(files)
    if len(files) > 1:
        raise InputError(f"{files[0]}: named as one of {len(files)} chunks, but {format} has none")
    if format == "native":
        return open_native(files[0])
    source = _open_table(files[0], format, read)
    if "t/|u|" in map(str.lower, source.names):
        # A copy of a Rockstar catalogue, such as Sahyadri's, has Rockstar's units.
        return replace(source, units={**radius_units(source.names), **source.units})
    return source


def _open_table(path: Path, format: Format, read: ReadSettings) -> Source:
    if format == "fits":
        # astropy is slow to import.
        from stablefisher.catalogs.formats.fits import open_fits

        return open_fits(path)
    if format == "text":
        return open_text(path, find_layout(path, _mapped(read)))
    return open_npy(path) if format == "npy" else open_datasets(path)


def _mapped(read: ReadSettings) -> list[str]:
    return [name for name in read.columns.values() if isinstance(name, str)]
