"""Which format a catalogue is in, and the reader for it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import h5py

from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.files import open_bytes
from stablefisher.catalogs.formats.finders import AHF_SIGNATURE, radius_units, read_header
from stablefisher.catalogs.formats.request import FORMATS, FormatName, ReadSettings, Request
from stablefisher.catalogs.formats.text import mapped_names, text_layout
from stablefisher.catalogs.source import Header, Source
from stablefisher.errors import InputError
from stablefisher.storage import open_hdf5


def detect_format(path: Path, read: ReadSettings) -> FormatName:
    """From the file's contents, or from its name where they have no signature."""
    if h5py.is_hdf5(path):
        with open_hdf5(path) as file:
            if str(file.attrs.get("format")).startswith("stablefisher."):
                return "native"
            has_groups = "Header" in file and "Ngroups_Total" in file["Header"].attrs
            return "gadget" if has_groups or "TreeHalos" in file else "hdf5"
    with open_bytes(path) as (file, _):
        start = file.read(256).removeprefix(b"\xef\xbb\xbf")
    for format in FORMATS:
        if format.signature and start.startswith(format.signature):
            return format.name
    if "group_tab_" in path.name:
        return "quijote"
    layout = text_layout(path, mapped_names(read))
    if AHF_SIGNATURE.issubset(layout.names) or path.name.endswith((".AHF_halos", ".AHF_halos.gz")):
        return "ahf"
    return "text" if read_header(layout) == Header() else "rockstar"


def open_source(
    files: Sequence[Path], name: FormatName, read: ReadSettings, expected: Expected
) -> Source:
    """Open these files with the reader of the format of that name."""
    format = next(format for format in FORMATS if format.name == name)
    if "velocity units" not in format.options and {"velocity", "vx", "vy", "vz"} & set(read.units):
        raise InputError(
            f"{files[0]}: the format fixes its velocities' unit; take it out of `units`"
        )
    if "objects" not in format.options and read.objects != "groups":
        raise InputError(f"{files[0]}: `objects` is for Gadget-4 and AREPO, but this is {name}")
    if len(files) > 1 and not format.chunks:
        raise InputError(f"{files[0]}: named as one of {len(files)} chunks, but {name} has none")
    source: Source = resolve_name(f"{__package__}.{format.reader}")(Request(files, read, expected))
    if name != "native" and "t/|u|" in map(str.lower, source.names):
        # A copy of a Rockstar catalogue, such as Sahyadri's, has Rockstar's units.
        return replace(source, default_units=radius_units(source.names))
    return source
