"""Halo finders' own catalogues, whole or in chunks: the text lists of Rockstar, consistent-trees
and AHF, and Abacus's CompaSO, which abacusutils reads a superslab at a time."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stablefisher.catalogs.files import check_chunks
from stablefisher.catalogs.formats.request import Request
from stablefisher.catalogs.formats.text import open_text, text_layout
from stablefisher.catalogs.source import Blocks, Header, Source, joined, record_columns, unpack
from stablefisher.catalogs.units import KPC, Unit
from stablefisher.errors import InputError
from stablefisher.text.delimited import Layout

_NUMBER = r"(\d+\.?\d*(?:e[+-]?\d+)?)"
# Rockstar's spelling, or consistent-trees'.
_STATEMENTS = {
    "box_size": rf"(?:full )?box size\s*[:=]\s*{_NUMBER}\s*Mpc\s*/\s*h",
    "omega_m": rf"(?:Om|Omega_M)\s*=\s*{_NUMBER}\s*;",
    "h": rf"Om.*;\s*h0?\s*=\s*{_NUMBER}",
    "scale": rf"a\s*=\s*{_NUMBER}",
    "particle_mass": rf"particle mass\s*:\s*{_NUMBER}\s*Msun\s*/\s*h",
}
_OLD_PARENTS_COLUMNS = 34
_RADII = re.compile(r"r(vir|\d+[bc]|s|s_klypin|vmax)|xoff|halfmass_radius|a\[[xyz]\].*")
_UNITS_LINE = re.compile(r"#\s*Units: (Masses|Positions|Velocities) in (.+)")
_FAMILIES = {"Masses": "mass", "Positions": "position", "Velocities": "velocity"}
# The lines in which the two programs give the units of other quantities than those three.
_OTHER_QUANTITIES = re.compile(
    r"#\s*(Units: (Halo Distances|Radii|Angular Momenta|Total energy|Spins)"
    rf"|({_RADII.pattern}|JX/JY/JZ|Acc_Rate_\*|Particle mass|Force resolution assumed):)",
    re.IGNORECASE,
)
AHF_SIGNATURE = {"hostHalo", "Xc", "Yc", "Zc"}
_AHF_ALIASES = {
    **{axis: f"{axis.upper()}c" for axis in "xyz"},
    **{f"v{axis}": f"V{axis.upper()}c" for axis in "xyz"},
    "pid": "hostHalo",
    "particles": "npart",
    "mvir": "Mhalo",
}
_AHF_LENGTHS = ("Xc", "Yc", "Zc", "Rvir", "Rhalo", "Rmax", "r2", "mbp_offset", "com_offset")

# The centre and the velocity are those of the halo's largest subhalo, as Abacus recommends.
_COMPASO_ALIASES = {
    **{axis: f"x_L2com[{i}]" for i, axis in enumerate("xyz")},
    **{f"v{axis}": f"v_L2com[{i}]" for i, axis in enumerate("xyz")},
    "vmax": "vcirc_max_L2com",
    "particles": "N",
}
_COMPASO_HEADER = ("BoxSizeHMpc", "Omega_M", "H0", "Redshift", "ParticleMassHMsun")


def read_header(layout: Layout) -> Header:
    """What the comments above the rows say of the simulation."""
    comments = "".join(layout.head)
    values = {}
    for name, pattern in _STATEMENTS.items():
        match = re.search(rf"^#\s*{pattern}", comments, re.IGNORECASE | re.MULTILINE)
        if match:
            values[name] = float(match[1])
    scale = values.pop("scale", None)
    if scale:
        values["redshift"] = 1 / scale - 1
    return Header(**values)


def radius_units(names: Sequence[str]) -> dict[str, Unit]:
    """Rockstar gives positions in Mpc/h, but lengths within a halo in kpc/h."""
    return {name: KPC for name in names if _RADII.fullmatch(name.lower())}


def open_rockstar(request: Request) -> Source:
    """One list, or the chunks halos_0.0.ascii, halos_0.1.ascii, ... of one snapshot."""
    files = request.files
    check_chunks(files, None)
    chunks = [_open_chunk(file) for file in files]
    first = chunks[0]
    for file, chunk in zip(files, chunks, strict=True):
        if (chunk.names, chunk.header) != (first.names, first.header):
            raise InputError(f"{file}: its header differs from that of {files[0].name}")
    return replace(joined(chunks), default_units=radius_units(first.names))


def _open_chunk(path: Path) -> Source:
    layout = text_layout(path)
    # Rockstar writes a mass twice when its main definition is also one of the other four.
    lower = [name.lower() for name in layout.names]
    names = [
        f"{name}_2" if name.lower() in lower[:index] and lower[index].startswith("m") else name
        for index, name in enumerate(layout.names)
    ]
    # An old find_parents copies a newer Rockstar's header, but only the columns that it knows.
    if lower[-1:] == ["pid"] and len(layout.first_row) == _OLD_PARENTS_COLUMNS < len(names):
        names = [*names[: _OLD_PARENTS_COLUMNS - 1], names[-1]]
    source = open_text(path, replace(layout, names=names), ends_lines=True)
    units, notes = {}, []
    for line in source.notes:
        statement = _UNITS_LINE.match(line)
        if statement:
            units[_FAMILIES[statement[1]]] = statement[2].strip()
        elif not _OTHER_QUANTITIES.match(line):
            notes.append(line)
    return replace(source, header=read_header(layout), family_units=units, notes=notes)


def open_ahf(request: Request) -> Source:
    """Only the first chunk has a header, and only the files' names give the redshift."""
    files = request.files
    layout = text_layout(files[0], AHF_SIGNATURE)
    # One file with a header is whole: the number in its name is then its snapshot's.
    if len(files) > 1 or not layout.header_line:
        check_chunks(files, None)
    if not layout.header_line:
        raise InputError(f"{files[0]}: it lacks the line in which AHF names the columns")
    chunks = [open_text(files[0], layout, ends_lines=True)]
    chunks += [
        open_text(file, replace(text_layout(file), names=layout.names), ends_lines=True)
        for file in files[1:]
    ]
    redshift = re.search(r"\.z(\d+\.\d+)\.AHF_halos", files[0].name)
    return replace(
        joined(chunks),
        header=Header(redshift=float(redshift[1]) if redshift else None),
        default_units=dict.fromkeys(_AHF_LENGTHS, KPC),
        aliases=_AHF_ALIASES,
    )


def open_abacus(request: Request) -> Source:
    """The haloes are cleaned if there is a `cleaning` folder above them, as in AbacusSummit."""
    files = request.files
    if not files[0].name.startswith("halo_info_"):
        raise InputError(
            f"{files[0]}: an ASDF file, but of these only a snapshot of Abacus's CompaSO is read, "
            "under its own names: halo_info/halo_info_000.asdf and so on"
        )
    try:
        from abacusnbody.data import compaso_halo_catalog as compaso
    except ImportError as error:
        raise InputError(
            f"{files[0]}: an ASDF file of Abacus's CompaSO, which needs abacusutils: "
            "pip install 'stablefisher[abacus]'"
        ) from error
    checksums = files[0].with_name("checksums.crc32")
    listed = checksums.read_text(errors="replace").count("halo_info_") if checksums.exists() else 0
    check_chunks(files, listed or None)
    cleaned = any((folder / "cleaning").is_dir() for folder in files[0].absolute().parents[2:])

    def load(file: Path, fields: Sequence[str]) -> Any:
        try:
            with warnings.catch_warnings(action="ignore"):
                return compaso.CompaSOHaloCatalog(file, cleaned=cleaned, fields=list(fields))
        except Exception as error:  # asdf, YAML and blosc each have kinds of their own
            cause = str(error).partition(" To load the uncleaned")[0]
            raise InputError(f"{file}: abacusutils cannot read it ({cause})") from error

    def header_of(catalog: Any) -> Header:
        box_size, omega_m, hubble, redshift, mass = (
            float(catalog.header[k]) for k in _COMPASO_HEADER
        )
        return Header(box_size, omega_m, hubble / 100, redshift, mass)

    header, columns = header_of(load(files[0], ["N"])), record_columns(compaso.user_dt)

    def blocks(names: Sequence[str]) -> Blocks:
        stored = [name for name in names if name in columns]
        for done, file in enumerate(files, 1):
            catalog = load(file, list({"N", *(columns[name][0] for name in stored)}))
            if header_of(catalog) != header:
                raise InputError(f"{file}: its header differs from that of {files[0].name}")
            rows = np.asarray(catalog.halos.as_array())
            # Cleaning leaves no particles in a halo that it has merged into another.
            rows = rows[rows["N"] > 0]
            if len(rows):
                mass = rows["N"] * np.float64(header.particle_mass)
                derived = {"pid": np.full(len(rows), -1), "mass": mass}
                yield unpack(rows, stored) | derived, done / len(files)

    extras = [name for name in columns if name != "id"]
    return Source(
        ["pid", "mass", *columns], blocks, header, extras=extras, aliases=_COMPASO_ALIASES
    )
