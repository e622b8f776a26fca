"""The columns of a file or table: which say which bin a row is, and which hold the statistic.

A column that is the same for every fiducial seed, such as k or the number of modes, is no
measurement. Another enters the statistic only if it is the only one that can, if a known layout
defines it, or if the user names it.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Bools, Floats
from stablefisher.errors import InputError
from stablefisher.suite.source import Column
from stablefisher.text.delimited import bare_name, name_key
from stablefisher.text.labels import Axis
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
_SAMPLE = 50  # so many realizations are enough to show what each column is
_KEY_ROUNDING = 1e-4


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


def coordinate_columns(names: Sequence[str]) -> list[int]:
    """The columns whose names are those of a coordinate, such as `k`."""
    return [k for k, name in enumerate(names) if bare_name(name) in COORDINATES]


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


@dataclass(frozen=True)
class Keys:
    """The columns that tell the bins apart."""

    columns: list[int]  # the coordinates are the last
    coordinates: list[int]
    fixed: Bools  # for every column, whether it is the same for every seed
    certain: bool  # that they tell bins apart, and not sub-boxes or lines of sight


def sample_size(fiducial: int) -> int:
    """How many of the first realizations to learn from: only the fiducial ones, given a few."""
    return min(fiducial, _SAMPLE) if fiducial > 1 else _SAMPLE


def same_in_most(values: Floats) -> Bools:
    """Along the first axis, whether the values are the same but for the last digits of a float.

    One in ten may differ, so that a damaged file is named later and doesn't change the layout.
    """
    same = np.isclose(values, _middle(values), rtol=1e-6, atol=0, equal_nan=True)
    return np.asarray(same.mean(axis=0) >= 0.9)


def _middle(values: Floats) -> Floats:
    """Along the first axis, the middle value. It is the commonest, if most are the same."""
    return np.asarray(np.sort(values, axis=0)[len(values) // 2])


def find_keys(sample: Floats, columns: FileColumns) -> Keys:
    """The keys of (realizations, bins, columns) values, whose bins may be in any order."""
    if len(sample) < 2:
        raise InputError("one realization can't show which columns are the statistic")
    ordered = np.sort(sample, axis=1)
    fixed = np.asarray(same_in_most(ordered).all(axis=0))
    as_usual = (ordered == _middle(ordered))[..., fixed].sum(axis=(1, 2))
    typical = sample[as_usual.argmax()]

    labels = [k for k in np.flatnonzero(fixed).tolist() if len(np.unique(typical[:, k])) > 1]
    scales = _scales(typical, columns, labels, fixed)
    x = _coordinates(columns, scales)
    # A coordinate that moves from box to box can't show which rows are of one bin.
    keys = [k for k in x if k in labels]
    for k in sorted(labels, key=lambda k: k not in scales):
        if _count_distinct(typical, [k, *keys]) > _count_distinct(typical, keys):
            keys.append(k)
    keys = sorted(k for k in keys if k not in x) + x
    numbered = any(bare_name(columns.names[k]) in ("bin", "point") for k in labels)
    certain = columns.x is not None or bool(scales) or numbered
    return Keys(keys, x, fixed, certain)


def _scales(values: Floats, columns: FileColumns, labels: list[int], fixed: Bools) -> list[int]:
    """The columns that could be coordinates: those named so, or else any before the statistic."""
    numeric = [k for k in labels if k not in columns.words]
    called_so = coordinate_columns(columns.names)
    named = [k for k in numeric if k in called_so]
    if columns.y:
        # A bin's mean coordinate may change with the seed, but is known not to be the statistic.
        named += [k for k in called_so if not fixed[k] and k not in columns.chosen]
    leading = [k for k in numeric if k < np.argmin(fixed) and not _counts_rows(values[:, k])]
    # Beside another scale, `ell` is the order of a multipole.
    not_ell = [k for k in named or leading if bare_name(columns.names[k]) != "ell"]
    others = [k for k in leading if k not in named]
    return not_ell or others or named


def _coordinates(columns: FileColumns, scales: list[int]) -> list[int]:
    """The columns that the user names, or the only scale. `kmid` and `kavg` are one scale."""
    if columns.x:
        return [] if columns.by_order else list(dict.fromkeys(map(columns.index, columns.x)))
    symbols = {COORDINATES.get(bare_name(columns.names[k]), k) for k in scales}
    return scales[:1] if len(symbols) == 1 else []


def _count_distinct(values: Floats, columns: list[int]) -> int:
    return len(np.unique(values[:, columns], axis=0)) if columns else 1


def _counts_rows(values: Floats) -> bool:
    distinct = np.unique(values)
    return bool(distinct[0] in (0, 1) and (np.diff(distinct) == 1).all())


@dataclass(frozen=True)
class Bins:
    """How one realization's (bins, columns) values become a vector."""

    columns: FileColumns
    keys: Keys
    measured: list[int]
    usual: Floats  # (bins, columns), the middle values of the sample

    def vectors(self, values: Floats) -> Floats:
        """From (realizations, bins, columns) to (realizations, points), a column at a time."""
        return values.swapaxes(1, 2)[:, self.measured].reshape(len(values), -1)

    def first_misfit(self, values: Floats) -> tuple[int, int, str] | None:
        """The first realization and bin of `values` that is not the fiducial's bin, and how."""
        for k, slack in self._slack.items():
            expected = self.usual[:, k]
            odd = ~(abs(values[..., k] - expected) <= slack)
            if odd.any():
                row, place = np.unravel_index(odd.argmax(), odd.shape)
                found, usual = (self._text(k, v) for v in (values[row, place, k], expected[place]))
                return (
                    int(row),
                    int(place),
                    f"{self.columns.called([k])} is {found}, where the fiducial simulations have "
                    f"{usual}. Every simulation needs the same bins; if yours move on purpose, "
                    "`x: none` (or --x none) matches them by their order",
                )
        return None

    @cached_property
    def _slack(self) -> dict[int, Floats]:
        """For each key, how far it may be from the fiducial's value in each bin."""
        slack = {}
        for k in () if self.columns.by_order else self.keys.columns:
            values = self.usual[:, k]
            if self.keys.fixed[k]:
                slack[k] = np.minimum(_KEY_ROUNDING * abs(values), _gaps(values) / 10)
            else:
                # A bin's mean coordinate moves from box to box, but not as far as the next bin's.
                steps = np.r_[np.inf, abs(np.diff(values)), np.inf]
                slack[k] = np.minimum(steps[:-1], steps[1:])
        return slack

    def description(self) -> dict[str, Any]:
        """The suite's fields that say what its points are."""
        columns, x = self.columns, self.keys.coordinates
        found: dict[str, Any] = {"point_names": self._point_names()}
        if x:
            rows = np.tile(self.usual[:, x], (len(self.measured), 1))
            found["coordinates"] = rows if len(x) > 1 else rows[:, 0]
        # In a label, dollar signs would start mathematics.
        if columns.named and x:
            found["x_axis"] = Axis(columns.called(x).replace("$", ""))
        if columns.named:
            found["curve_names"] = self._curve_names()
            found["y_axis"] = Axis(columns.called(self.measured[:4]).replace("$", ""))
        return found

    def note(self) -> str:
        """Which columns are used, and for what."""
        columns, x = self.columns, self.keys.coordinates
        note = f"The points are from {columns.called(self.measured)}"
        if x:
            note += f", and their coordinates from {columns.called(x)}"
        elif self.keys.columns and not columns.by_order:
            note += ", and have no coordinates unless `x` (or --x) names their columns"
        used = {*self.measured, *self.keys.columns}
        unused = [k for k in range(len(columns.names)) if k not in used]
        if unused:
            note += f"; left out: {columns.called(unused)}"
        return note + "."

    def _curve_names(self) -> tuple[str, ...]:
        """Each point's column, and whatever else tells its curve, as in `P2` or `P ell=2`."""
        x = self.keys.coordinates
        marks = [k for k in self.keys.columns if k not in x] if x else []
        # A second key that differs in every bin, such as the bin's number, starts no curve.
        marks = [k for k in marks if len(np.unique(self.usual[:, k])) < len(self.usual)]
        names = list(map(curve_name, self.columns.names))
        return tuple(
            " ".join([names[y], *(f"{names[k]}={self._text(k, row[k])}" for k in marks)])
            for y in self.measured
            for row in self.usual
        )

    def _point_names(self) -> tuple[str, ...] | None:
        """Names such as `P2:0.05` or `k1=6 k2=3 k3=3`; None where the coordinate says all."""
        x, several = self.keys.coordinates, len(self.measured) > 1
        marks = [k for k in self.keys.columns if k not in x]
        if not marks and not several:
            return None

        def name(y: int, place: int, row: Floats) -> str:
            words = [curve_name(self.columns.called([y]))] if several else []
            words += [f"{self.columns.called([k])}={self._text(k, row[k])}" for k in marks]
            if x:
                return " ".join(words) + ":" + ",".join(f"{value:g}" for value in row[x])
            if marks or len(self.usual) == 1:
                return " ".join(words)
            return f"{' '.join(words)}:{place}"

        return tuple(name(y, *bin) for y in self.measured for bin in enumerate(self.usual))

    def _text(self, column: int, value: float) -> str:
        words = self.columns.words.get(column)
        return words[round(value)] if words else f"{value:g}"


def find_bins(sample: Floats, columns: FileColumns, keys: Keys) -> Bins:
    """The bins of (realizations, bins, columns) values whose bins are in one order."""
    for k in columns.chosen:
        if keys.fixed[k] or k in keys.coordinates:
            raise InputError(
                f"{columns.called([k])} holds the coordinates or is the same for every seed, as "
                "mode counts are, so it can't be the statistic: take it out of `y` (or --y)"
            )
    return Bins(columns, keys, columns.chosen or _statistic(sample, columns, keys), _middle(sample))


def _statistic(sample: Floats, columns: FileColumns, keys: Keys) -> list[int]:
    """The columns of the statistic, where the user names none."""
    usual = _middle(sample)
    # A column that is empty, or holds numbers that can't be read, must not pass for a fixed one.
    void = np.flatnonzero(np.isnan(usual).all(axis=0)).tolist()
    if void:
        raise InputError(
            f"{columns.called(void[:1])} holds no plain numbers. If it is not needed, name the "
            "columns of the statistic with `y` (or --y)"
        )
    changing = np.flatnonzero(~keys.fixed).tolist()
    possible = [k for k in changing if k not in keys.coordinates and k not in columns.words]
    if not possible:
        raise InputError(
            "no column of numbers differs between the fiducial seeds: are they copies?"
        )
    if len(possible) == 1 or len(usual) == 1:  # a file with one row is one vector
        return possible
    if columns.named and are_multipoles([columns.names[k] for k in possible]):
        return possible
    if not columns.named and np.mean([is_pylians(values, keys.fixed) for values in sample]) > 0.5:
        return possible
    starts = "".join(
        f"\n  {columns.called([k])}: {' '.join(f'{value:.4g}' for value in usual[:3, k])} ..."
        for k in possible[:10]
    )
    raise InputError(
        f"{columns.called(possible)} differ from seed to seed, so any of them could be the "
        "statistic, or else its errors, its shot noise or the centres of its bins. Name the "
        "columns of the statistic with `y` (or --y), separated by commas, and that of its "
        f"coordinates with `x` (or --x). Columns count from 0. Their first values are:{starts}"
    )


def _gaps(values: Floats) -> Floats:
    """The distance from each value to the nearest that differs from it."""
    distinct = np.unique(values)
    gaps = np.r_[np.inf, np.diff(distinct), np.inf]
    return np.minimum(gaps[:-1], gaps[1:])[np.searchsorted(distinct, values)]
