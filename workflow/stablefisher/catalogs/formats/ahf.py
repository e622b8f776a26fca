"""The AHF_halos files of the Amiga Halo Finder, whole or in one chunk for each MPI rank."""

import re
from dataclasses import replace

from stablefisher.catalogs.files import check_chunks
from stablefisher.catalogs.formats.request import Request
from stablefisher.catalogs.formats.text import open_text, text_layout
from stablefisher.catalogs.source import Header, Source, joined
from stablefisher.catalogs.units import KPC
from stablefisher.errors import InputError

SIGNATURE = {"hostHalo", "Xc", "Yc", "Zc"}
_ALIASES = {
    **{axis: f"{axis.upper()}c" for axis in "xyz"},
    **{f"v{axis}": f"V{axis.upper()}c" for axis in "xyz"},
    "pid": "hostHalo",
    "particles": "npart",
    "mvir": "Mhalo",
}
_LENGTHS = ("Xc", "Yc", "Zc", "Rvir", "Rhalo", "Rmax", "r2", "mbp_offset", "com_offset")


def open_ahf(request: Request) -> Source:
    """Only the first chunk has a header, and only the files' names give the redshift."""
    files = request.files
    layout = text_layout(files[0], SIGNATURE)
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
        default_units=dict.fromkeys(_LENGTHS, KPC),
        aliases=_ALIASES,
    )
