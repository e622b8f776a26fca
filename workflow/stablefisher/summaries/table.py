"""The table layout for summaries measured elsewhere. docs/own-summaries.md describes it."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.summaries.matching import Rows, match_seeds
from stablefisher.summaries.model import Summaries
from stablefisher.tables import Table, decimal_points, is_number, name_key

REQUIRED = ("parameter", "offset", "seed")
_FIDUCIAL, _DERIVATIVE = "fiducial", "derivative"

# For each (parameter, offset), the index of the row of each (seed, sub-box).
Groups = dict[tuple[str, float | str], dict[tuple[str, str], int]]


def summaries_from_table(table: Table) -> Summaries:
    names = [name for name in table.names if name_key(name) not in (*REQUIRED, "subbox")]
    if not names:
        raise InputError("there are no columns for the statistic's points")
    coordinates = _coordinates(table, names)
    values = _values(table, names)
    groups = _group(table)

    def rows(group: dict[tuple[str, str], int]) -> Rows:
        keys = sorted(group, key=lambda key: (len(key[1]), key[1]))
        return Rows([seed for seed, _ in keys], values[[group[key] for key in keys]])

    if (_FIDUCIAL, 0.0) not in groups:
        raise InputError("no row has the parameter 'fiducial', so there is no covariance")
    fiducial = rows(groups.pop((_FIDUCIAL, 0.0)))
    varied: dict[str, dict[float, Rows] | Floats] = {}
    for name in dict.fromkeys(name for name, _ in groups):
        own = {offset: rows(group) for (other, offset), group in groups.items() if other == name}
        numeric = {offset: found for offset, found in own.items() if isinstance(offset, float)}
        if _DERIVATIVE in own and (numeric or len(own[_DERIVATIVE].seeds) > 1):
            raise InputError(f"{name} has a mean derivative, so it may have no other row")
        varied[name] = numeric or own[_DERIVATIVE].values[0]

    numbered = all(is_number(decimal_points(name, table.delimiter)) for name in names)
    summaries = match_seeds(fiducial, varied, coordinates)
    return replace(summaries, point_names=None if numbered else tuple(names))


def _coordinates(table: Table, names: list[str]) -> Floats | None:
    """From names such as `0.5` or `quadrupole:0.5`; None if no name gives a coordinate."""
    ends = [decimal_points(name.rpartition(":")[2], table.delimiter) for name in names]
    words = [name for name, end in zip(names, ends, strict=True) if not is_number(end)]
    if not words:
        return np.array(ends, dtype=np.float64)
    if len(words) < len(names):
        raise InputError(
            f"the column {words[0]!r} is none of {', '.join(REQUIRED)} or subbox, and the points' "
            "columns are named by their coordinates: remove it"
        )
    return None


def _values(table: Table, names: list[str]) -> Floats:
    wanted = set(names)
    columns = [index for index, name in enumerate(table.names) if name in wanted]
    values = np.array(
        [
            [table.number(row[index], line) for index in columns]
            for row, line in zip(table.rows, table.lines, strict=True)
        ]
    )
    # As a point, a row counter would respond to every parameter with no noise at all.
    if len(values) > 2 and (counts := (np.diff(values, axis=0) == 1).all(axis=0)).any():
        raise InputError(f"the column {names[counts.argmax()]!r} only counts the rows: remove it")
    return values


def _group(table: Table) -> Groups:
    subboxes = table.column("subbox") if "subbox" in table else [""] * len(table.rows)
    groups: Groups = defaultdict(dict)
    spellings: dict[str, str] = {}
    fields = zip(*map(table.column, REQUIRED), subboxes, table.lines, strict=True)
    for index, (name, offset, seed, subbox, line) in enumerate(fields):
        name = _FIDUCIAL if name.lower() == _FIDUCIAL else name
        if spellings.setdefault(name.lower(), name) != name:
            raise InputError(f"line {line}: {name} is spelt {spellings[name.lower()]} above")
        at = _offset(table, name, offset, line)
        if not name or (not seed and at != _DERIVATIVE):
            raise InputError(f"line {line}: the {'seed' if name else 'parameter'} is empty")
        key = _identity(table, seed), _identity(table, subbox)
        if (earlier := groups[name, at].setdefault(key, index)) != index:
            raise InputError(
                f"lines {table.lines[earlier]} and {line} are for the same parameter, offset and "
                "seed; if they are different parts of one box, tell them apart in a column subbox"
            )
    _check_subboxes(groups)
    return groups


def _offset(table: Table, name: str, text: str, line: int) -> float | str:
    if name != _FIDUCIAL:
        return _DERIVATIVE if text.lower() == _DERIVATIVE else table.number(text, line) + 0.0
    if text and table.number(text, line):
        raise InputError(f"line {line}: a fiducial row must have the offset 0, not {text}")
    return 0.0


def _identity(table: Table, text: str) -> str:
    """A spreadsheet may write the seed 7 as 07 or 7.0."""
    whole, _, fraction = decimal_points(text, table.delimiter).partition(".")
    return (whole.lstrip("0") or "0") if whole.isdecimal() and not fraction.strip("0") else text


def _check_subboxes(groups: Groups) -> None:
    first: dict[str, set[str]] = {}
    for (name, offset), group in groups.items():
        by_seed = defaultdict(set)
        for seed, subbox in group:
            by_seed[seed].add(subbox)
        for seed, subboxes in by_seed.items():
            if offset != _DERIVATIVE and (odd := first.setdefault(seed, subboxes) ^ subboxes):
                raise InputError(
                    f"seed {seed} has other sub-boxes for {name} at offset {offset} than in the "
                    f"rows above: {min(odd)!r} is in only one of them"
                )
