"""The first binary table of a FITS file, plain or gzipped (FITS standard 4.0, section 7.3).

astropy reads the headers. The rows are read here, since it would unzip them all into memory.
"""

import math
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits

from stablefisher.catalogs.formats.compression import open_bytes
from stablefisher.catalogs.source import (
    BLOCK_BYTES,
    Blocks,
    Source,
    record_columns,
    row_slices,
    unpack,
)
from stablefisher.errors import InputError

_RECORD = 2880
_NUMBERS = {"B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}
_OTHER_BITS = {"L": 8, "X": 1, "A": 8, "C": 64, "M": 128, "P": 64, "Q": 128}


def open_fits(path: Path) -> Source:
    try:
        with open_bytes(path) as (file, _):
            header = _table_header(path, file)
            start = file.tell()
        record, rows = _record_type(header), int(header["NAXIS2"])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, fits.VerifyError) as error:
        raise InputError(f"{path}: its FITS header is truncated or damaged ({error})") from error
    fields = list(record.names or ())
    numbers = {name: fields.index(field) + 1 for name, (field, _) in record_columns(record).items()}

    def blocks(names: Sequence[str]) -> Blocks:
        with open_bytes(path) as (file, _):
            file.seek(start)
            for part in row_slices(rows, record.itemsize):
                size = (part.stop - part.start) * record.itemsize
                if len(data := file.read(size)) < size:
                    raise InputError(
                        f"{path}: the file is truncated, after "
                        f"{part.start + len(data) // record.itemsize:,} of its {rows:,} rows"
                    )
                block = unpack(np.frombuffer(data, record), names)
                yield {n: _physical(block[n], header, numbers[n]) for n in names}, part.stop / rows
            # gzip checks its sum only at the end.
            while file.read(BLOCK_BYTES):
                pass

    units = {name: header.get(f"TUNIT{number}", "").strip() for name, number in numbers.items()}
    return Source(list(numbers), blocks, units={name: unit for name, unit in units.items() if unit})


def _table_header(path: Path, file: BinaryIO) -> fits.Header:
    """The header of the first binary table, leaving `file` at its first row."""
    while True:
        try:
            with warnings.catch_warnings(action="ignore"):
                header = fits.Header.fromfile(file)
        except EOFError as error:
            raise InputError(f"{path}: it holds no binary table, or is truncated") from error
        if header.get("XTENSION") == "BINTABLE":
            if header.get("ZTABLE"):
                raise InputError(f"{path}: a tile-compressed table; unpack it with funpack")
            return header
        shape = [header[f"NAXIS{axis + 1}"] for axis in range(header["NAXIS"])] or [0]
        size = abs(header["BITPIX"]) // 8 * (math.prod(shape) + header.get("PCOUNT", 0))
        file.seek(file.tell() + math.ceil(size / _RECORD) * _RECORD)


def _record_type(header: fits.Header) -> np.dtype[Any]:
    fields: list[tuple[Any, ...]] = []
    for number in range(1, header["TFIELDS"] + 1):
        form = re.match(r" *(\d*)([A-Z])", header[f"TFORM{number}"])
        if not form:
            raise ValueError(f"TFORM{number} is no column format")
        name, count = header.get(f"TTYPE{number}") or str(number - 1), int(form[1] or 1)
        if form[2] in _NUMBERS:
            fields.append((name, _NUMBERS[form[2]], () if count == 1 else (count,)))
        else:
            fields.append((name, f"V{math.ceil(count * _OTHER_BITS[form[2]] / 8)}"))
    record = np.dtype(fields)
    if record.itemsize != header["NAXIS1"]:
        raise ValueError("the columns don't add up to NAXIS1")
    return record


def _physical(values: Any, header: fits.Header, number: int) -> Any:
    """A column's values from those stored, which may be scaled or marked as undefined."""
    scale, zero = header.get(f"TSCAL{number}", 1), header.get(f"TZERO{number}", 0)
    if (null := header.get(f"TNULL{number}")) is not None and (values == null).any():
        values = np.where(values == null, np.nan, values)
    if (scale, zero) == (1, 0):
        return values
    if (scale, zero, values.dtype.kind) == (1, 2**63, "i"):
        return values.astype(np.uint64) + np.uint64(zero)
    return values.astype(np.float64) * scale + zero
