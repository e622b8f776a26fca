"""The files that a forecast's settings name: a prior covariance, and systematics."""

from pathlib import Path

from stablefisher.delimited import (
    DELIMITERS,
    decimal_points,
    is_blank,
    is_number,
    split_fields,
)
from stablefisher.errors import InputError
from stablefisher.tables import open_table

_MAX_BYTES = 50_000_000  # a covariance of over 1,000 parameters


def read_covmat(path: Path) -> tuple[list[str], list[list[float]]]:
    """The names and rows of a `.covmat`: a comment that lists the names, and then the matrix."""
    with open_table(path, _MAX_BYTES) as file:
        lines = list(enumerate(file, 1))
    head: list[str] = []
    rows: list[list[float]] = []
    for number, line in lines:
        if not is_blank(line) and (row := _numbers(line)):
            rows.append(row)
            if len(row) != len(rows[0]):
                raise InputError(
                    f"{path}, line {number}: has {len(row)} numbers, but the first row has "
                    f"{len(rows[0])}"
                )
        elif not rows:
            head.append(line)
        elif not is_blank(line):
            raise InputError(f"{path}, line {number}: not a row of numbers: {line.strip()[:80]!r}")
    if not rows or len(rows) != len(rows[0]):
        shape = f"{len(rows)} rows of {len(rows[0])} numbers" if rows else "no rows of numbers"
        raise InputError(f"{path}: has {shape}, where a covariance is a square matrix")
    fitting = [names for line in head if len(names := _names(line, len(rows))) == len(rows)]
    if not fitting:
        raise InputError(
            f"{path}: the first line must name the matrix's {len(rows)} parameters, as in "
            "`# omegam sigma8 ns`"
        )
    if any(names != fitting[0] for names in fitting):
        raise InputError(
            f"{path}: more than one line above the matrix could name its {len(rows)} parameters; "
            "keep only the one that does"
        )
    return fitting[0], rows


def _numbers(line: str) -> list[float]:
    for delimiter in (d for d in DELIMITERS if d is None or d in line):
        fields = split_fields(decimal_points(line.partition("#")[0].strip(), delimiter), delimiter)
        while fields and not fields[-1]:
            fields.pop()
        if fields and all(map(is_number, fields)):
            return list(map(float, fields))
    return []


def _names(line: str, count: int) -> list[str]:
    readings = (
        list(filter(None, (name.lstrip("# ") for name in split_fields(line.strip(), delimiter))))
        for delimiter in DELIMITERS
        if delimiter is None or delimiter in line
    )
    return next((names for names in readings if len(names) == count), [])


def read_vector(path: Path) -> list[float]:
    """One column or one row of finite numbers, from a text or .npy file."""
    import numpy as np

    from stablefisher.summaries.files import load_numbers

    if path.suffix.lower() in (".npz", ".h5", ".hdf5", ".fits", ".gz", ".pkl"):
        raise InputError(f"{path}: a systematic's file must be plain text or .npy")
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    file = load_numbers(path)
    if min(file.values.shape) > 1:
        raise InputError(
            "{}: has {} rows of {} numbers, but a systematic is one column, with a value for each "
            "point of the data vector in its order".format(path, *file.values.shape)
        )
    if file.grid:
        file.grid.require_numbers(range(file.values.shape[1]))
    values = file.values.ravel()
    if not np.isfinite(values).all():
        raise InputError(f"{path}: value {np.isfinite(values).argmin()} (from 0) is not finite")
    return list(values.tolist())
