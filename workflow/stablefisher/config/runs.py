"""Runs that are given by their parameters' values, in the config or in a table."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from stablefisher.config.design import Design, RunsAt
from stablefisher.delimited import is_number, name_key, whole_number
from stablefisher.errors import InputError
from stablefisher.summaries.runs import parameter_columns, unknown_parameter
from stablefisher.tables import Table, read_table

_LONGEST_NAME = 100


class ListedRun(NamedTuple):
    """One box, as the user wrote it down."""

    where: str  # the file and line, or the config's key
    cosmology: str  # the user's name for it, which may be empty
    seed: int
    values: dict[str, float]  # of the parameters that are stated; the others are fiducial
    path: str = ""


def listed_runs(design: Design, faults: list[str]) -> Iterator[ListedRun]:
    """The boxes of the config's `runs`. Rows that can't be read are added to `faults`."""
    for index, entry in enumerate(design.runs):
        if isinstance(entry, RunsAt):
            for seed in entry.seeds:
                yield ListedRun(f"runs.{index}", entry.name or "", seed, entry.values)
        else:
            yield from table_runs(entry, design, set(), faults)


def table_runs(path: str, design: Design, known: set[str], faults: list[str]) -> list[ListedRun]:
    """The boxes of a sample sheet or of a table of runs.

    Args:
        path: The table.
        design: The config.
        known: The names, in lower case, of the cosmologies whose values the config already gives.
        faults: Gathers the rows that can't be read.
    """
    assert design.catalogs is not None
    with_paths = bool(design.catalogs.sheet)
    table = read_table(Path(path).expanduser(), ("seed", "path") if with_paths else ("seed",))
    columns = parameter_columns(table.names, design.fiducial)
    by_value = not columns.keys().isdisjoint(design.parameters)
    if not by_value and path != design.catalogs.sheet:
        raise InputError(
            f"{table.path}: none of its columns ({', '.join(table.names)}) is a varied parameter "
            f"({', '.join(design.parameters)})"
        )
    blank = [""] * len(table.rows)
    names = table.column("cosmology") if "cosmology" in table or not by_value else blank
    paths = table.column("path") if with_paths else blank
    fields = {name: table.column(column) for name, column in columns.items() if by_value}
    if by_value and not {name.lower() for name in names} <= known:
        _refuse_other_parameters(table, columns)

    runs = []
    for row, (line, text) in enumerate(zip(table.lines, table.column("seed"), strict=True)):
        where, seed = f"{table.path}, line {line}", whole_number(text)
        values = {name: table.number(own[row], line) for name, own in fields.items() if own[row]}
        if seed is None or not 0 <= seed < 2**63:
            faults.append(f"{where}: the seed {text!r} is not a whole number with all its digits")
        elif with_paths and not paths[row]:
            faults.append(f"{where}: there is no path")
        elif values and (
            empty := [n for n in fields if n in design.parameters and n not in values]
        ):
            faults.append(f"{where}: there is no value of {', '.join(empty)}")
        else:
            runs.append(ListedRun(where, names[row], seed, values, paths[row]))
    return runs


def _refuse_other_parameters(table: Table, columns: Mapping[str, str]) -> None:
    """A column of numbers that goes with the cosmology may be a parameter that is misspelt."""
    stated = [*columns.values(), *["cosmology"] * ("cosmology" in table)]
    cosmologies = list(zip(*map(table.column, stated), strict=True))
    for name in table.names:
        fields = [field.replace(",", ".") for field in table.column(name)]
        if name in stated or name_key(name) in ("cosmology", "seed") or len(set(fields)) == 1:
            continue
        steady = len(set(zip(cosmologies, fields, strict=True))) == len(set(cosmologies))
        if steady and all(map(is_number, fields)):
            raise InputError(f"{table.path}: {unknown_parameter(name)}")


def tolerance(design: Design, name: str) -> float:
    """The difference up to which two values of a parameter are one, as after rounding."""
    varied = design.parameters.get(name)
    return 1e-3 * varied.step if varied and varied.step else 1e-6 * abs(design.fiducial[name])


def offsets_from_fiducial(design: Design, values: Mapping[str, float]) -> dict[str, float]:
    """In each parameter's own units, without those that are 0."""
    offsets = {name: values.get(name, centre) - centre for name, centre in design.fiducial.items()}
    return {name: float(f"{x:.10g}") for name, x in offsets.items() if x}


def folder_name(theirs: str, values: Mapping[str, float]) -> str:
    """A cosmology's name as the workflow uses it. One that has none is named by its values.

    >>> folder_name("run 7/a", {}), folder_name("", {"Om": 0.35, "w0": -1.1})
    ('run_7_a', 'Om_0.35_w0_-1.1')
    """
    name = theirs or "_".join(f"{name}_{value:.6g}" for name, value in values.items())
    return re.sub(r"^\W|[^\w.-]", "_", name)[:_LONGEST_NAME]
