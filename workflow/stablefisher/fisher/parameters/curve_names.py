"""Which column of a systematic's table changes which curve of a statistic."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from stablefisher.errors import InputError

_MULTIPOLES = {"monopole": 0, "quadrupole": 2, "hexadecapole": 4}
_CHANGE_OF = ("", "d", "delta", "δ")  # what may come before a curve's name, in a column's


class _Name(NamedTuple):
    """A name such as P2, in its parts."""

    symbol: str
    order: int | None


def has_header(given: Any) -> bool:
    """Whether a systematic is a table whose first row names its columns."""
    if not isinstance(given, tuple) or not given:
        return False
    return isinstance(given[0], tuple) and isinstance(given[0][0], str)


def in_curve_order(
    table: Sequence[Sequence[Any]], curves: Sequence[str] | None, coordinates: int = 1
) -> tuple[Any, ...]:
    """A table's rows without their header, and with the columns in the order of the curves.

    That many `coordinates` stay first. `curves` is None if the statistic's curves have no names.

    >>> in_curve_order([("k", "dP2", "dP0"), (0.1, 2.0, 5.0)], ["P0", "P2"])
    ((0.1, 5.0, 2.0),)
    """
    header, *rows = table
    coordinate, columns = header[0], header[coordinates:]
    if coordinates > 1 and not columns:
        return tuple(rows)  # it is too narrow, which the reader of its rows tells
    if curves is None:
        _check_order(columns)
        return tuple(rows)
    if any(_stands_for(coordinate, curve) for curve in curves):
        raise InputError(f"the first column must be the coordinate, but it is {coordinate}")
    places = _places(columns, curves)
    return tuple((*row[:coordinates], *(row[coordinates + k] for k in places)) for row in rows)


def _places(columns: Sequence[str], curves: Sequence[str]) -> list[int]:
    """The index of each curve's column."""
    matches = [
        [k for k, column in enumerate(columns) if _stands_for(column, curve)] for curve in curves
    ]
    if len(columns) == 1:
        # A lone column is the change of the whole statistic, unless its name says otherwise.
        lone = _parsed(columns[0])
        names_a_part = len(curves) > 1 and any(matches)
        names_another = any(_other_multipole(lone, _parsed(curve)) for curve in curves)
        if not names_a_part and not names_another:
            return [0]
    places = [found[0] for found in matches if len(found) == 1]
    if len(places) == len(curves) and sorted(places) == list(range(len(columns))):
        return places

    faults = []
    unused = [name for k, name in enumerate(columns) if not any(k in found for found in matches)]
    if unused:
        faults.append(f"Nothing uses {', '.join(unused)}.")
    missing = [curve for curve, found in zip(curves, matches, strict=True) if not found]
    if missing:
        faults.append(f"No column is for {', '.join(missing)}.")
    faults.append(
        "Give one column for each curve, under the curve's name, and no other. A curve that "
        "doesn't change takes a column of zeros"
    )
    raise InputError(
        f"the table's columns are {', '.join(columns)}, but the statistic's curves are "
        f"{', '.join(curves)}. {' '.join(faults)}"
    )


def _check_order(columns: Sequence[str]) -> None:
    """Curves without names take the columns in order, unless the header casts doubt on that."""
    names = [_parsed(column) for column in columns]
    orders = [name.order for name in names if name.order is not None]
    alike = len({name.symbol for name in names}) == 1 and len(orders) == len(names)
    if len(columns) > 1 and not (alike and all(a < b for a, b in pairwise(orders))):
        raise InputError(
            f"the table's columns are {', '.join(columns)}, but the statistic's curves have no "
            "names to match them with. Keep one column for each curve, in the statistic's order. "
            "Then number them in that order, as in `k dP0 dP2`, or take the header out"
        )


def _stands_for(column: str, curve: str) -> bool:
    """Whether a column is named after a curve.

    >>> [_stands_for("dP_2", curve) for curve in ("P2", "P ell=2", "quadrupole", "P0", "xi2")]
    [True, True, True, False, False]
    """
    ours, theirs = _parsed(column), _parsed(curve)
    return ours.order == theirs.order and _same_symbol(ours, theirs)


def _other_multipole(column: _Name, curve: _Name) -> bool:
    numbered = column.order is not None and curve.order is not None
    return numbered and column.order != curve.order and _same_symbol(column, curve)


def _same_symbol(column: _Name, curve: _Name) -> bool:
    if column.order is not None and (not curve.symbol or column.symbol in _CHANGE_OF):
        return True  # one of them gives only the order of the multipole
    return any(column.symbol == start + curve.symbol for start in _CHANGE_OF)


def _parsed(name: str) -> _Name:
    """Without case, punctuation, and what follows a bracket, such as an argument or a unit."""
    letters = re.sub(r"[\W_]", "", re.split(r"[(\[]", name.lower())[0])
    for word, order in _MULTIPOLES.items():
        letters = letters.replace(word, str(order))
    numbered = re.fullmatch(r"(\D*?)(?:ell)?(\d{1,9})", letters)
    return _Name(numbered[1], int(numbered[2])) if numbered else _Name(letters, None)
