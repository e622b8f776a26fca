"""A table of runs as others publish it, with its columns under the names that are needed here."""

from collections.abc import Collection, Mapping
from pathlib import Path

from stablefisher.errors import InputError
from stablefisher.suite.source import Column
from stablefisher.text.delimited import TableHeader, find_layout, name_key, whole_number
from stablefisher.text.tables import Table, find_names, open_table, read_table, table_under

ROW = "{row}"
LABELS = ("cosmology", "seed", "path")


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
    table = _read(path, ["seed", "cosmology", *parameters, *map(str, stated.values())])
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


def _read(path: Path, expected: list[str]) -> Table:
    """Under the header that has most of the expected names, or else by the columns' numbers."""
    wanted = [name for name in expected if not name.isdecimal()]
    with open_table(path) as file:
        keys = set(map(name_key, wanted))
        known = [name for name in find_names(file, wanted) if name_key(name) in keys]
        if known:
            return read_table(path, [name_key(name) for name in known])
        file.seek(0)
        layout = find_layout(path, file, least=1)
        if not layout.first_row:
            raise InputError(f"{path}: the file has no rows of numbers")
        return table_under(
            path, file, TableHeader(len(layout.head), layout.delimiter, layout.names)
        )
