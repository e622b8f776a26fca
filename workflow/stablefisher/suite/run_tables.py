"""Tables that give each run's parameter values, as users and others publish them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from stablefisher.errors import InputError
from stablefisher.suite.external import parameter_columns, stated_offsets
from stablefisher.suite.source import Column, SummariesSource
from stablefisher.text.delimited import (
    Table,
    is_number,
    name_key,
    read_table,
    whole_number,
)
from stablefisher.text.plain import abridged

ROW = "{row}"
LABELS = ("cosmology", "seed", "path")
# A cosmology's offsets from the fiducial, without those that are 0. The fiducial's are ().
Offsets = tuple[tuple[str, float], ...]
# The offsets of each row, by its cosmology and seed. None stands for all the seeds that it has.
TableRuns = dict[tuple[str, int | None], Offsets]


def read_run_table(path: Path, stated: Mapping[str, Column], parameters: Collection[str]) -> Table:
    """The table, with the user's columns renamed.

    Args:
        path: A table with a row for each run.
        stated: For a parameter or one of the `LABELS`, the name or number of its column. For a
            label it may instead be the text of every row, in which `{row}` counts from 0. A table
            that has our own name for a column is taken at its word.
        parameters: The names of those that may have a column.
    """
    unknown = [name for name in stated if name not in (*LABELS, *parameters)]
    if unknown:
        raise InputError(
            f"`run_columns` (or --run-column) names {unknown[0]}, which is not cosmology or seed, "
            f"nor a parameter with a fiducial value ({', '.join(parameters) or 'there is none'})"
        )
    expected = ["seed", "cosmology", *parameters, *map(str, stated.values())]
    table = read_table(path, [name for name in expected if not name.isdecimal()])
    written = list(map(name_key, table.names))
    names, rows = list(table.names), [list(row) for row in table.rows]
    for ours, theirs in stated.items():
        text = str(theirs)
        place = written.index(name_key(text)) if name_key(text) in written else None
        if place is None and ours in table:
            continue
        if place is None and text.isdecimal() and int(text) < len(written):
            # In seed=0, the number is the seed itself unless that column can hold seeds.
            fields = (whole_number(row[int(text)]) for row in table.rows)
            place = None if ours == "seed" and None in fields else int(text)
        if place is not None:
            if names[place] != table.names[place]:
                raise InputError(f"{path}: the column {text} is both {names[place]} and {ours}")
            names[place] = ours
        elif ours == "cosmology" or (ours in LABELS and (ROW in text or text.isdecimal())):
            names.append(ours)
            for number, row in enumerate(rows):
                row.append(text.replace(ROW, str(number)))
        else:
            raise InputError(
                f"{path}: no column {text!r} for {ours}; the columns are {', '.join(table.names)}"
            )
    for ours in stated:
        if list(map(name_key, names)).count(name_key(ours)) > 1:
            raise InputError(f"{path}: has a column {ours} already, so {stated[ours]} can't be it")
    return Table(table.path, names, rows, table.lines, table.delimiter)


def read_runs(source: SummariesSource, found: Collection[str]) -> tuple[TableRuns, list[str]]:
    """The runs of tables with a column `cosmology`, one for each parameter, and perhaps `seed`.

    Only the rows of the cosmologies that were `found` on disk are read. The sentences that come
    with them say which rows and columns aren't used.
    """
    if not source.runs:
        return {}, []
    fiducial = source.values
    stated = source.run_columns
    whole = [read_run_table(path, stated, fiducial) for path in source.run_tables]
    tables = [_with_files(table, found) for table in whole]
    if not any(table.rows for table in tables):
        raise InputError(
            f"{whole[0].path}: none of its cosmologies, such as {whole[0].column('cosmology')[0]}, "
            f"has files. They are of {abridged(sorted(found))}"
        )
    values, unused = [], []
    for table in tables:
        columns = _parameters(table, fiducial, source.ignore_columns)
        used = {"cosmology", "seed", *map(name_key, columns.values())}
        unused += [name for name in table.names if name_key(name) not in used]
        own = np.tile(list(fiducial.values()), (len(table.lines), 1))
        for name, column in columns.items():
            own[:, list(fiducial).index(name)] = table.numbers(column)
        values.append(own)
    offsets = stated_offsets(source, list(fiducial), np.concatenate(values))
    rows = iter(offsets.tolist())

    runs: TableRuns = {}
    places: dict[str, Offsets] = {}
    for table in tables:
        seeds = table.column("seed") if "seed" in table else [None] * len(table.lines)
        for line, cosmology, text in zip(
            table.lines, table.column("cosmology"), seeds, strict=True
        ):
            where, seed = f"{table.path}, line {line}", whole_number(text or "")
            if seed is None and text is not None:
                raise InputError(f"{where}: the seed {text!r} is not a whole number")
            moves = tuple((name, x) for name, x in zip(fiducial, next(rows), strict=True) if x)
            # One folder may hold a whole hypercube, if the user gave its name for every row.
            folder = cosmology == stated.get("cosmology")
            same = runs.setdefault((cosmology, seed), moves) == moves
            if not same or (places.setdefault(cosmology, moves) != moves and not folder):
                raise InputError(f"{where}: {cosmology} has other values above")

    notes = []
    skipped = sum(len(table.rows) for table in whole) - len(offsets)
    if skipped:
        notes.append(f"Rows of the table of runs whose cosmology has no files: {skipped:,}.")
    if unused:
        columns_unused = ", ".join(dict.fromkeys(unused))
        notes.append(f"These columns of the table of runs are not used: {columns_unused}.")
    return runs, notes


def _with_files(table: Table, found: Collection[str]) -> Table:
    """The rows whose cosmology is among those `found`, under the name that it has there.

    Files that are known by a number alone, such as 007, are of the row whose name ends with it.
    """
    if "cosmology" not in table:
        raise InputError(
            f"{table.path}: no column 'cosmology' says which files a row is for. Name one of "
            f"{', '.join(table.names)} with `run_columns` (or --run-column cosmology=COLUMN). "
            "If the rows are numbered from 0 as the files are, say which field that number is, "
            "as in cosmology=LH_{row}, or in cosmology=latin_hypercube and seed={row}"
        )
    place = list(map(name_key, table.names)).index("cosmology")
    rows = {}
    for line, row in zip(table.lines, table.rows, strict=True):
        name = row[place] if row[place] in found else re.split(r"\D", row[place])[-1]
        if name in found:
            rows[line] = [*row[:place], name, *row[place + 1 :]]
    return replace(table, rows=list(rows.values()), lines=list(rows))


def _parameters(
    table: Table, fiducial: Mapping[str, float], ignored: Collection[str]
) -> dict[str, str]:
    """Each parameter's column. Any other column of numbers is refused, unless it is `ignored`."""
    settled = {"cosmology", "seed", *map(name_key, ignored)}
    names = [name for name in table.names if name_key(name) not in settled]
    columns = parameter_columns(names, fiducial)
    # Even if it has one value throughout, that may not be the fiducial value.
    unknown = [
        name
        for name in names
        if name not in columns.values()
        and any(is_number(field.replace(",", ".")) for field in table.column(name))
    ]
    if unknown:
        name = unknown[0]
        others = f" The same goes for {', '.join(unknown[1:])}" if unknown[1:] else ""
        raise InputError(
            f"{table.path}: the column {name!r} holds numbers, but no parameter of that name "
            f"has a fiducial value (there are {', '.join(fiducial) or 'none'}). Say which it "
            f"is (`run_columns`, or --run-column PARAMETER={name}), give its fiducial value "
            f"(`fiducial`, or --fiducial {name}=VALUE), or if it is no parameter, leave it out "
            f"(`ignore_columns`, or --ignore-column {name}).{others}"
        )
    if not columns:
        raise InputError(
            f"{table.path}: none of its columns ({', '.join(table.names)}) is a parameter with a "
            "fiducial value (`fiducial`, or --fiducial)"
        )
    return columns
