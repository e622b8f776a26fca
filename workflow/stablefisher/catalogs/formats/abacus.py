"""The CompaSO catalogues of Abacus, which abacusutils reads a superslab at a time."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stablefisher.catalogs.files import check_chunks
from stablefisher.catalogs.formats.request import Request
from stablefisher.catalogs.source import Blocks, Header, Source, record_columns, unpack
from stablefisher.errors import InputError

# The centre and the velocity are those of the halo's largest subhalo, as Abacus recommends.
_ALIASES = {
    **{axis: f"x_L2com[{i}]" for i, axis in enumerate("xyz")},
    **{f"v{axis}": f"v_L2com[{i}]" for i, axis in enumerate("xyz")},
    "vmax": "vcirc_max_L2com",
    "particles": "N",
}
_HEADER = ("BoxSizeHMpc", "Omega_M", "H0", "Redshift", "ParticleMassHMsun")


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
        box_size, omega_m, hubble, redshift, mass = (float(catalog.header[k]) for k in _HEADER)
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
    return Source(["pid", "mass", *columns], blocks, header, extras=extras, aliases=_ALIASES)
