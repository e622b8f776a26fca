"""Which format a catalogue is in, and the reader for it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import h5py

from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.formats.abacus import open_abacus
from stablefisher.catalogs.formats.ahf import SIGNATURE, open_ahf
from stablefisher.catalogs.formats.compression import open_bytes
from stablefisher.catalogs.formats.gadget import open_gadget
from stablefisher.catalogs.formats.hdf5 import open_datasets
from stablefisher.catalogs.formats.npy import open_npy
from stablefisher.catalogs.formats.quijote import open_quijote
from stablefisher.catalogs.formats.rockstar import open_rockstar, radius_units, read_header
from stablefisher.catalogs.formats.text import open_text, text_layout
from stablefisher.catalogs.native import open_native
from stablefisher.catalogs.settings import Format, ReadSettings
from stablefisher.catalogs.source import Header, Source
from stablefisher.errors import InputError
from stablefisher.storage import open_hdf5

_FIRST_BYTES: dict[bytes, Format] = {
    b"SIMPLE  =": "fits",
    b"\x93NUMPY": "npy",
    b"PAR1": "parquet",
    b"#ASDF": "abacus",
    b"# %ECSV": "ecsv",
}


def detect_format(path: Path, read: ReadSettings) -> Format:
    """From the file's contents, or from its name where they have no signature."""
    if h5py.is_hdf5(path):
        with open_hdf5(path) as file:
            if str(file.attrs.get("format")).startswith("stablefisher."):
                return "native"
            has_groups = "Header" in file and "Ngroups_Total" in file["Header"].attrs
            return "gadget" if has_groups or "TreeHalos" in file else "hdf5"
    with open_bytes(path) as (file, _):
        start = file.read(16).removeprefix(b"\xef\xbb\xbf")
    for signature, format in _FIRST_BYTES.items():
        if start.startswith(signature):
            return format
    if "group_tab_" in path.name:
        return "quijote"
    layout = text_layout(path, _mapped(read))
    if SIGNATURE.issubset(layout.names) or path.name.endswith((".AHF_halos", ".AHF_halos.gz")):
        return "ahf"
    return "text" if read_header(layout) == Header() else "rockstar"


def open_source(
    files: Sequence[Path], format: Format, read: ReadSettings, expected: Expected
) -> Source:
    if format in ("gadget", "quijote") and {"velocity", "vx", "vy", "vz"} & set(read.units):
        raise InputError(
            f"{files[0]}: the format fixes its velocities' unit; take it out of `units`"
        )
    if format == "gadget":
        return open_gadget(files, read)
    if read.objects != "groups":
        raise InputError(f"{files[0]}: `objects` is for Gadget-4 and AREPO, but this is {format}")
    if format == "quijote":
        return open_quijote(files, expected.box_size)
    if reader := {"rockstar": open_rockstar, "ahf": open_ahf, "abacus": open_abacus}.get(format):
        return reader(files)
    if len(files) > 1 and format != "fits":
        raise InputError(f"{files[0]}: named as one of {len(files)} chunks, but {format} has none")
    if format == "native":
        return open_native(files[0])
    source = _open_table(files, format, read)
    if "t/|u|" in map(str.lower, source.names):
        # A copy of a Rockstar catalogue, such as Sahyadri's, has Rockstar's units.
        return replace(source, default_units=radius_units(source.names))
    return source


def _open_table(files: Sequence[Path], format: Format, read: ReadSettings) -> Source:
    # astropy and pyarrow are slow to import.
    path = files[0]
    if format == "fits":
        from stablefisher.catalogs.formats.fits import open_fits

        return open_fits(files)
    if format == "ecsv":
        from stablefisher.catalogs.formats.astropy_tables import open_ecsv

        return open_ecsv(path)
    if format == "parquet":
        from stablefisher.catalogs.formats.parquet import open_parquet

        return open_parquet(path)
    if format == "text":
        return open_text(path, text_layout(path, _mapped(read)))
    return open_npy(path) if format == "npy" else open_datasets(path)


def _mapped(read: ReadSettings) -> list[str]:
    return [name for name in read.columns.values() if isinstance(name, str)]
