"""Suites whose runs are given by their parameters' values, which may be anywhere."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.text.delimited import is_number, name_key, whole_number
from stablefisher.text.tables import read_table

# A cosmology's offsets from the fiducial, without those that are 0. The fiducial's are ().
Offsets = tuple[tuple[str, float], ...]

_SAME = 1e-6  # as a share of the value, which allows for single precision


def offsets_of(values: Mapping[str, float], fiducial: Mapping[str, float]) -> Offsets:
    """Where a run lies from the fiducial.

    >>> offsets_of({"Om": 0.32949, "ns": 0.96490001}, {"Om": 0.3138, "ns": 0.9649})
    (('Om', 0.01569),)
    """
    moves = {name: value - fiducial[name] for name, value in values.items()}
    return tuple(
        (name, float(f"{move:.10g}"))
        for name, move in moves.items()
        if abs(move) > _SAME * abs(fiducial[name])
    )


def parameter_columns(names: Sequence[str], fiducial: Mapping[str, float]) -> dict[str, str]:
    """For each parameter with a fiducial value, the name of its column or array, if it has one."""
    written = {name_key(name): name for name in names}
    return {name: written[name_key(name)] for name in fiducial if name_key(name) in written}


def unknown_parameter(name: str) -> InputError:
    return InputError(
        f"{name!r} looks like a parameter, but has no fiducial value: give it (`fiducial`, or "
        f"--fiducial {name}=VALUE), or else remove it"
    )


def check_not_parameter(name: str, values: Floats, fiducial: int) -> None:
    """Refuse to pass over a column that changes, but has one value in many fiducial runs.

    Args:
        name: Of the column.
        values: One for each run.
        fiducial: How many runs, from the first, are at the fiducial values of the other columns.
    """
    repeats = np.unique(values[:fiducial], return_counts=True)[1].max()
    if repeats >= max(3, fiducial / 10) and len(np.unique(values)) > 1:
        raise unknown_parameter(name)


def check_no_parameter(names: Sequence[str], cosmologies: Sequence[Floats]) -> None:
    """Refuse a column that changes with the cosmology but never with the seed.

    Args:
        names: Of the columns.
        cosmologies: The (realizations, columns) values of each cosmology, the fiducial first.
    """
    if len(cosmologies[0]) < 3:
        return
    steady = np.all([(rows == rows[0]).all(axis=0) for rows in cosmologies], axis=0)
    moved = np.any([rows[0] != cosmologies[0][0] for rows in cosmologies], axis=0)
    # With one run at a cosmology, a count in a bin that is otherwise empty would look the same.
    is_count = np.all([rows[0] == np.rint(rows[0]) for rows in cosmologies], axis=0)
    doubtful = is_count & (min(map(len, cosmologies)) == 1)
    found = steady & moved & ~doubtful
    if found.any():
        raise unknown_parameter(names[int(found.argmax())])


@dataclass(frozen=True)
class Run:
    """One row of a table of runs."""

    cosmology: str
    seed: int
    offsets: Offsets


def read_runs(
    paths: Sequence[Path], fiducial: Mapping[str, float], ignored: Collection[str] = ()
) -> tuple[list[Run], list[str]]:
    """The runs of tables with the columns `cosmology`, `seed`, and one for each parameter.

    Also gives the names of the columns that aren't used, which are text or are `ignored`.
    """
    runs: dict[tuple[str, int], Run] = {}
    places: dict[str, Offsets] = {}
    remarks = []
    for path in paths:
        table = read_table(path, ("cosmology", "seed"))
        unused = [name for name in table.names if name_key(name) in map(name_key, ignored)]
        names = [name for name in table.names if name not in unused]
        columns = parameter_columns(names, fiducial)
        for name in names:
            if name in columns.values() or name_key(name) in ("cosmology", "seed"):
                continue
            # Even if it has one value throughout, that may not be the fiducial value.
            if any(is_number(field.replace(",", ".")) for field in table.column(name)):
                raise InputError(
                    f"{path}: the column {name!r} holds numbers, but no parameter of that name has "
                    f"a fiducial value (there are {', '.join(fiducial) or 'none'}). Rename the "
                    f"column, give its fiducial value (`fiducial`, or --fiducial {name}=VALUE), or "
                    "remove it"
                )
            unused.append(name)
        remarks += unused
        if not columns:
            raise InputError(
                f"{path}: none of its columns ({', '.join(table.names)}) is a parameter with a "
                "fiducial value (`fiducial`, or --fiducial)"
            )
        values = zip(*map(table.numbers, columns.values()), strict=True)
        rows = zip(
            table.lines, table.column("cosmology"), table.column("seed"), values, strict=True
        )
        for line, cosmology, text, row in rows:
            seed = whole_number(text)
            if seed is None:
                raise InputError(f"{path}, line {line}: the seed {text!r} is not a whole number")
            offsets = offsets_of(dict(zip(columns, row, strict=True)), fiducial)
            if places.setdefault(cosmology, offsets) != offsets:
                raise InputError(f"{path}, line {line}: {cosmology} has other values above")
            runs[cosmology, seed] = Run(cosmology, seed, offsets)
    return list(runs.values()), list(dict.fromkeys(remarks))
