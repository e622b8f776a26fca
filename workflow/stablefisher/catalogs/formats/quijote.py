"""Quijote's FoF catalogues: Gadget-3's binary group_tab files, as Pylians' readfof reads them."""

import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from stablefisher.catalogs.files import check_chunks
from stablefisher.catalogs.formats.request import Request
from stablefisher.catalogs.source import (
    Block,
    Blocks,
    Header,
    Source,
    common_particle_mass,
    row_slices,
)
from stablefisher.catalogs.units import KPC, Unit
from stablefisher.errors import InputError

# Groups in this file and in all, particles in this file's groups and in all, and files.
_HEADER = struct.Struct("<iiiQI")
# Each array holds all the file's groups before the next begins: where it starts, in bytes a
# group, the type of an entry, and our names. Lengths and masses by particle type follow.
_ARRAYS = [
    (0, "<i4", ("particles",)),
    (8, "<f4", ("mfof",)),
    (12, "<f4", ("x", "y", "z")),
    (24, "<f4", ("vx", "vy", "vz")),
]
_BYTES_A_GROUP = (84, 88)  # the second with a star formation rate
_MASS = Unit("mass", 1e10)
_UNITS = {
    "mfof": _MASS,
    **dict.fromkeys(("x", "y", "z"), KPC),
    **dict.fromkeys(("vx", "vy", "vz"), Unit("velocity", redshift_power=1)),
}


def open_quijote(request: Request) -> Source:
    """The files state no box size, cosmology or redshift.

    Nor does a snapshot's number give its redshift, since Quijote's sets number them differently.
    """
    files = request.files
    counts, totals, chunks = zip(*map(_header, files), strict=True)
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
                block = {"id": ids, "pid": np.full(len(ids), -1)} | _read(path, count, rows)
                yield block, (before + rows.stop) / totals[0]
            before += count

    count, path = max(zip(counts, files, strict=True))
    lightest = _read(path, count, slice(max(count - 100, 0), count))
    particle_mass = common_particle_mass(lightest["mfof"], lightest["particles"])
    if particle_mass:
        particle_mass *= _MASS.factor
    header = Header(particle_mass=particle_mass)
    return Source(["id", "pid", *lightest], blocks, header, _UNITS)


def _header(path: Path) -> tuple[int, int, int]:
    """The groups in this file, the groups in all files, and the number of files."""
    size = path.stat().st_size
    with path.open("rb") as file:
        count, total, _, _, chunks = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
    if size not in (_HEADER.size + count * each for each in _BYTES_A_GROUP) or chunks > 10**6:
        raise InputError(
            f"{path}: truncated, or not a group_tab file: its {size:,} bytes don't fit the "
            "number of groups in its header"
        )
    return count, total, chunks


def _read(path: Path, count: int, rows: slice) -> Block:
    block: Block = {}
    for start, kind, names in _ARRAYS:
        entry = np.dtype((kind, (len(names),)))
        offset = _HEADER.size + start * count + rows.start * entry.itemsize
        values = np.fromfile(path, entry, rows.stop - rows.start, offset=offset)
        block.update(zip(names, values.T, strict=True))
    return block
