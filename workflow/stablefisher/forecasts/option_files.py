"""The files that a forecast's settings name: priors, and systematics."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from stablefisher.errors import InputError, concerning
from stablefisher.fisher.option_types import PriorMatrix
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.parameters.quantities import NEAR_ONE
from stablefisher.text.delimited import (
    DELIMITERS,
    decimal_points,
    is_blank,
    is_number,
    open_table,
    split_fields,
)

_MAX_BYTES = 50_000_000  # a covariance of over 1,000 parameters
_USELESS = 10.0  # an error that nobody would give for a parameter that is about 1 at most


def resolved(settings: ForecastOptions, fiducial: Mapping[str, float]) -> ForecastOptions:
    """Settings that stand by themselves: with their files' content, and these fiducial values.

    Only a forecast that has expressions takes the values, so no other changes with them.
    """
    read = with_files_read(settings)
    if not read.derived and not read.prior_matrices:
        return read
    return read.model_copy(update={"fiducial_values": {**fiducial, **settings.fiducial_values}})


def with_files_read(settings: ForecastOptions) -> ForecastOptions:
    """The same settings with the content of each file in place of its name, as `fisher` needs."""
    if not settings.input_files:
        return settings

    def read(given: Any) -> Any:
        if isinstance(given, dict):
            return {key: read(vector) for key, vector in given.items()}
        return read_systematic(Path(given).expanduser()) if isinstance(given, str) else given

    covariances = [_read_prior(prior) for prior in settings.prior_covariance]
    fishers = [_read_prior(prior) for prior in settings.prior_fisher]
    for file in settings.prior_file:
        prior = _read_prior(PriorMatrix(file=file))
        if _is_fisher(prior):
            fishers.append(prior)
        else:
            covariances.append(prior)
    changes = {
        "systematics": read(settings.systematics),
        "prior_file": (),
        "prior_covariance": tuple(covariances),
        "prior_fisher": tuple(fishers),
    }
    return settings.model_copy(update=changes)


def _read_prior(prior: PriorMatrix) -> PriorMatrix:
    if not prior.file:
        return prior
    path = Path(prior.file).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.suffix.lower() == ".npy":
        from stablefisher.suite.numbers import load_numbers

        head, rows = list[str](), load_numbers(path).values.tolist()
    else:
        head, rows = _text_matrix(path)
    if not rows or len(rows) != len(rows[0]):
        shape = f"{len(rows)} rows of {len(rows[0])} numbers" if rows else "no rows of numbers"
        raise InputError(f"{path}: has {shape}, where a prior is a square matrix")
    names = prior.names or _names_above(path, head, len(rows))
    with concerning(prior.file):
        return PriorMatrix.checked(names=names, matrix=rows, source=prior.source or prior.file)


def _text_matrix(path: Path) -> tuple[list[str], list[list[float]]]:
    """The lines above a matrix, and its rows."""
    with open_table(path, _MAX_BYTES) as file:
        lines = list(enumerate(file, 1))
    head: list[str] = []
    rows: list[list[float]] = []
    for number, line in lines:
        row = [] if is_blank(line) else _numbers(line)
        if row:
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
    return head, rows


def _numbers(line: str) -> list[float]:
    for delimiter in (d for d in DELIMITERS if d is None or d in line):
        fields = split_fields(decimal_points(line.partition("#")[0].strip(), delimiter), delimiter)
        while fields and not fields[-1]:
            fields.pop()
        if fields and all(map(is_number, fields)):
            return list(map(float, fields))
    return []


def _is_fisher(prior: PriorMatrix) -> bool:
    """Whether a `prior_file` is a Fisher matrix. It is refused if it could be either kind."""
    file = prior.source
    if file.lower().endswith(".covmat"):
        return False
    diagonal = [prior.matrix[k][k] for k, name in enumerate(prior.names) if name in NEAR_ONE]
    diagonal = [entry for entry in diagonal if entry]
    if diagonal and min(diagonal) > _USELESS**2:
        return True
    if diagonal and max(diagonal) < _USELESS**-2:
        return False
    raise InputError(
        f"{file}: this may be a covariance or a Fisher matrix, with {prior.matrix[0][0]:.3g} on "
        f"the diagonal for {prior.names[0]}. Say which, with `prior_covariance` or `prior_fisher` "
        "(--prior-covariance or --prior-fisher) in place of `prior_file`"
    )


def _names_above(path: Path, head: Sequence[str], size: int) -> list[str]:
    readings = (_names(line, size) for line in head)
    fitting = [names for names in readings if names]
    if not fitting:
        raise InputError(
            f"{path}: you must name the matrix's {size} parameters. A text file may start with a "
            "line such as `# omegam sigma8 ns`. Otherwise give `prior_fisher: {file: FILE, names: "
            "[A, B]}` or --prior-fisher FILE=A,B, or the same with `prior_covariance`"
        )
    if any(names != fitting[0] for names in fitting):
        raise InputError(
            f"{path}: more than one line above the matrix could name its {size} parameters; "
            "keep only the one that does"
        )
    return fitting[0]


def _names(line: str, count: int) -> list[str]:
    readings = (
        list(filter(None, (name.lstrip("# ") for name in split_fields(line.strip(), delimiter))))
        for delimiter in DELIMITERS
        if delimiter is None or delimiter in line
    )
    return next((names for names in readings if len(names) == count), [])


def read_systematic(path: Path) -> tuple[Any, ...]:
    """The values of a text or .npy file with one column or row, or else the rows of its table.

    A table's first row is its header, if it has one. A column whose name is that of a coordinate,
    such as `k`, comes first.
    """
    from stablefisher.arrays import curves_of
    from stablefisher.suite.columns import coordinate_columns
    from stablefisher.suite.numbers import load_numbers

    file = load_numbers(path)
    every, words = range(file.values.shape[1]), file.words
    columns = [k for k in every if k not in words] or list(every)  # without any remarks
    file.require_numbers(columns)
    names = [file.names[k] for k in columns] if file.names else []
    coordinates = coordinate_columns(names)
    if len(coordinates) == 1:
        columns.insert(0, columns.pop(coordinates[0]))
    values = file.values[:, columns]
    if len(columns) == 1 or (len(values) == 1 and len(coordinates) != 1):
        return tuple(values.ravel().tolist())
    if words and len(curves_of(values[:, 0])) > 1:
        first = min(words)
        raise InputError(
            f"{path}: the column {file.names[first] if file.names else first} may say which curve "
            "each row is of, but nothing uses it. Give each curve a column of its own, under its "
            "name"
        )
    header = [tuple(file.names[k] for k in columns)] if file.names else []
    return (*header, *map(tuple, values.tolist()))
