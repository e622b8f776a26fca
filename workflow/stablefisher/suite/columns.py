"""The columns of a file or table, and which of them the user or a known layout says to use."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Bools, Floats
from stablefisher.errors import InputError
from stablefisher.suite.source import Column
from stablefisher.text.delimited import bare_name, name_key
from stablefisher.text.plain import abridged

_SYMBOLS = ("k", "r", "s", "rp", "theta", "m", "mass", "nu", "x", "radius", "percentile", "ell")
# Each name that a column of coordinates may have, such as `k` or `k_mean`, with its symbol.
COORDINATES = {
    f"{symbol}{separator}{ending}": symbol
    for symbol in _SYMBOLS
    for separator in ("", "_")
    for ending in ("", "avg", "mean", "eff", "mid", "cen", "center", "centre")
}
_MULTIPOLES = {
    f"{symbol}{separator}{order}"
    for symbol in ("p", "pk", "xi")
    for separator in ("", "_")
    for order in (0, 2, 4, 6)
} | {"monopole", "quadrupole", "hexadecapole"}
# pypower's save_txt heads its multipoles P0(k), P1(k) and so on, and its wedges P(k, mu).
_PYPOWER = re.compile(r"P(?P<order>\d*)\(k(, mu)?\)")
# Two numbers that differ by less than this share of their size may differ only by rounding.
_ROUNDING = 1e-5
_FLAT = 1e-3  # no multipole changes as little as this, as a share of its size, over all its bins


@dataclass(frozen=True)
class FileColumns:
    """The names of the columns, and what the user says of them."""

    names: Sequence[str]  # their numbers, if they have no names
    named: bool
    x: Sequence[Column] | None
    y: Sequence[Column]
    words: Mapping[int, Sequence[str]] = field(default_factory=dict)  # as in `Grid`

    def index(self, column: Column) -> int:
        """The place of a column that is given by name or by number."""
        wanted = name_key(str(column))
        for spelling in (name_key, bare_name):
            keys = list(map(spelling, self.names))
            if keys.count(wanted) == 1:
                return keys.index(wanted)
        if wanted.isdecimal() and int(wanted) < len(self.names):
            return int(wanted)
        raise InputError(
            f"there is no column {column}; there are {self.called(range(len(self.names)))}"
        )

    @property
    def chosen(self) -> list[int]:
        """The columns that `y` names. A star in a name stands for any text."""
        places = []
        for column in self.y:
            wanted = name_key(str(column))
            alike = [k for k, name in enumerate(self.names) if fnmatchcase(name_key(name), wanted)]
            places += alike if "*" in wanted and alike else [self.index(column)]
        return list(dict.fromkeys(places))

    def called(self, columns: Sequence[int]) -> str:
        """Those columns, as a message lists them."""
        names = abridged(self.names[column] for column in columns)
        if self.named:
            return names
        return f"column {names}" if len(columns) == 1 else f"columns {names}"

    @property
    def by_order(self) -> bool:
        """Whether the user says that there are no coordinates."""
        return [str(column).lower() for column in self.x or ()] == ["none"]

    @property
    def coordinates(self) -> list[int]:
        """The columns whose names are those of a coordinate, such as `k`."""
        return [k for k, name in enumerate(self.names) if bare_name(name) in COORDINATES]


def are_multipoles(names: Sequence[str]) -> bool:
    """Whether each of these names is that of another multipole.

    >>> are_multipoles(["P0 [Mpc^3]", "P2"]), are_multipoles(["P0", "P0_nosn"])
    (True, False)
    """
    if all(map(_PYPOWER.fullmatch, names)):
        return True
    bare = set(map(bare_name, names))
    return bare <= _MULTIPOLES and len(bare) == len(names)


def is_pylians(values: Floats, fixed: Bools) -> bool:
    """Whether a file with no header holds k, two or three multipoles, and the numbers of modes.

    Args:
        values: One file's (bins, columns) values.
        fixed: For each column, whether it is the same for every seed.
    """
    if fixed.tolist() not in ([True, False, False, True], [True, False, False, False, True]):
        return False
    _, *multipoles, modes = values.T
    if (modes != np.rint(modes)).any() or np.ptp(modes) == 0:
        return False
    # A box's shot noise, alone or subtracted from a spectrum, is one number in every bin.
    curves = [np.zeros(len(values)), *multipoles]
    return all(
        np.ptp(one - other) > _FLAT * abs(other).max() for one, other in combinations(curves, 2)
    )


def is_pypower(names: Sequence[str]) -> bool:
    """Whether a header is one that pypower's save_txt writes."""
    return names[0] == "nmodes" and bool(_PYPOWER.fullmatch(names[-1]))


def curve_name(column: str) -> str:
    """A column's name, but with pypower's P2(k) called P2."""
    found = _PYPOWER.fullmatch(column)
    return f"P{found['order']}" if found else column


def real_numbers(column: str, values: NDArray[Any]) -> Floats:
    """The statistic that a column of complex numbers holds.

    pypower keeps an even multipole in the real part, and an odd one in the imaginary part.
    Any other column must have no imaginary part beyond rounding error.
    """
    found = _PYPOWER.fullmatch(column)
    if found:
        odd = int(found["order"] or 0) % 2 == 1
        return np.array(values.imag if odd else values.real)
    finite = values[np.isfinite(values)]
    if (abs(finite.imag) > _ROUNDING * abs(finite.real).max(initial=0)).any():
        where = f"column {column}" if column else "the array"
        raise InputError(
            f"{where} holds complex numbers whose imaginary parts are not zero: save only "
            "the part that is your statistic"
        )
    return np.array(values.real)
