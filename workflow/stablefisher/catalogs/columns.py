"""What a file's columns mean: their names and units, which rows are hosts, and the snapshot."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.source import Block, Source
from stablefisher.catalogs.units import Cgs, Kind, Unit, mentions_other_unit, parse_unit
from stablefisher.errors import InputError
from stablefisher.text.delimited import check_distinct, name_key

VECTORS = {"position": ("x", "y", "z"), "velocity": ("vx", "vy", "vz")}

_ALIASES = {"t/|u|": "t_over_u"} | {
    f"{name}[{index}]": component
    for vector, names in {
        "position": ("position", "positions", "pos"),
        "velocity": ("velocity", "velocities", "vel"),
    }.items()
    for name in names
    for index, component in enumerate(VECTORS[vector])
}
# The columns that one key of `units` stands for, and the kind of unit that they take.
_FAMILIES: dict[str, tuple[str, Kind]] = {
    "position": ("[xyz]", "length"),
    "velocity": ("v([xyz]|max|peak|rms|acc)", "velocity"),
    "mass": (r"mass|m(vir|vir_all|fof|sub|peak|acc|\d+[bcm])", "mass"),
}
_OUR_UNITS = {"length": "Mpc/h", "velocity": "km/s", "mass": "Msun/h"}
# An HDF5 group's path, or the name of a database's table: data/x, MDPL2__x.
_PREFIX = re.compile(r".*(/(?!\|)|__)")

# The names of flags, and the value that each has for a host.
FLAGS = {
    **dict.fromkeys(("is_host", "ishost", "is_central", "iscentral"), 1),
    **dict.fromkeys(("is_subhalo", "issubhalo", "is_satellite", "issatellite"), 0),
}
UNKNOWN_PARENT = -2
_UNSIGNED_MINUS_ONE = 2**32 - 1
# Most haloes are hosts, so a parent ID that fewer share is that of a real halo.
_LEAST_SHARE_OF_HOSTS = 0.25

_SCALE_FACTORS = ("scale", "scale_factor", "scalefactor", "aexp", "a_exp")
_SNAPSHOTS = ("snap", "snapshot", "snap_num", "snap_idx", "snapnum", "snap_id", "snapshotnumber")
EPOCHS = (*_SCALE_FACTORS, "redshift", *_SNAPSHOTS, "a")


class ColumnMap(dict[str, str]):
    """The file's name for each of its columns, by our name for it."""

    def __init__(self, path: Path, source: Source, read: ReadSettings) -> None:
        self._path, self._source, self._read = path, source, read
        check_distinct(path, source.names)
        mapped = _mapped(path, source, read)
        for name in source.names:
            if name and name not in mapped.values():
                key = name_key(name)
                ours = _ALIASES.get(key, key)
                if ours in self and ours not in mapped:
                    raise InputError(
                        f"{path}: both {self[ours]!r} and {name!r} could be {ours!r}; "
                        "choose one in `columns`"
                    )
                self[ours] = name
        for ours, name in (self._without_prefixes() | dict(source.aliases)).items():
            if ours not in self and ours not in mapped and name in source.names:
                self[ours] = name
        self.update(mapped)
        unknown = set(read.units) - set(self) - set(_FAMILIES)
        if unknown:
            raise InputError(
                f"{path}: `units` names {', '.join(sorted(unknown))}, but the columns are "
                + ", ".join(self)
            )
        self._families = {ours: _family(ours) for ours in self}

    def take_as_mass(self, name: str) -> None:
        """Hold a column of any name to the rules for masses."""
        self._families[name] = self._families[name] or "mass"

    def usual(self) -> list[str]:
        """The columns to read when none are named."""
        positions = {self.get(axis) for axis in "xyz"}
        return [
            ours
            for ours, name in self.items()
            if ours != name_key(name)
            or ours in VECTORS["position"]
            or not (name in self._source.extras or name in positions)
        ]

    def unit(self, ours: str) -> Unit | None:
        """The unit to convert a column from. None leaves it as it is."""
        family, name = self._families.get(ours, ""), self[ours]
        given = self._read.units.get(ours) or self._read.units.get(family)
        stated = given or self._stated_unit(ours)
        if not family:
            return _unit_if_known(stated) if stated else self._source.default_units.get(name)

        kind = _FAMILIES[family][1]
        advice = f"{self._path}: set `units` (or --unit) for {family!r}, since"
        if not stated:
            unit = self._source.default_units.get(name, Unit(kind))
            for text in (name, *self._source.notes):
                if mentions_other_unit(text, unit):
                    quoted = text.strip("# \t\n")[:200]
                    raise InputError(
                        f"{advice} the file says {quoted!r}, which leaves the unit of {ours!r} in "
                        f"doubt. Units are not read from free text. Write `units: {{{family}: "
                        f"{_OUR_UNITS[kind]}}}` if the numbers are in {_OUR_UNITS[kind]}, or else "
                        "give the unit that they are in"
                    )
            return unit
        if isinstance(stated, Cgs):
            unit = stated.of_kind(kind)
        elif isinstance(stated, str):
            try:
                unit = parse_unit(stated)
            except InputError as error:
                raise InputError(f"{advice} {name!r} has the {error}") from error
        else:
            unit = stated
        if unit.kind != kind:
            raise InputError(f"{advice} {ours!r} is a {family}, but its unit is one of {unit.kind}")
        # As in the header "logM [Msun]".
        if not given and re.match("log|lg", _bare(name)):
            return replace(unit, logarithmic=True)
        return unit

    def _stated_unit(self, ours: str) -> Unit | Cgs | str | None:
        """The unit in a column's label, or else in a field of the file's format."""
        labels = self._source.units
        if labels.get(self[ours]):
            return labels[self[ours]]
        # A unit that is stated for one component of a vector holds for the others.
        vector = next((axes for axes in VECTORS.values() if ours in axes), ())
        of_components = {labels.get(self[axis]) for axis in vector if axis in self} - {None}
        if len(of_components) == 1:
            return of_components.pop()
        return self._source.family_units.get(self._families.get(ours, ""))

    def _without_prefixes(self) -> dict[str, str]:
        """The columns that have one of our names after a prefix, where no other has the same."""
        short = {}
        for name in self.values():
            if name not in self._source.extras:
                key = _PREFIX.sub("", name_key(name))
                short[name] = _ALIASES.get(key, key)
        counts, known = Counter(short.values()), {"id", "pid", "t_over_u", *FLAGS, *EPOCHS}
        return {
            ours: name
            for name, ours in short.items()
            if counts[ours] == 1 and (ours in known or _family(ours))
        }


def _unit_if_known(stated: Unit | Cgs | str) -> Unit | None:
    """The unit of a column that is no position, velocity or mass, and so may be in any unit."""
    if isinstance(stated, Unit):
        return stated
    if isinstance(stated, Cgs):
        return None
    try:
        return parse_unit(stated)
    except InputError:
        return None


def _bare(name: str) -> str:
    return re.sub(r"\[\d+\]$", "", _PREFIX.sub("", name.lower()))


def _family(name: str) -> str:
    return next((key for key, (names, _) in _FAMILIES.items() if re.fullmatch(names, name)), "")


def _mapped(path: Path, source: Source, read: ReadSettings) -> dict[str, str]:
    """The user's map, with vectors and column numbers spelt out as the file's names."""
    wanted: dict[str, str | int] = {}
    for ours, theirs in read.columns.items():
        if ours.lower() not in VECTORS:
            wanted[ours.lower()] = theirs
            continue
        for index, component in enumerate(VECTORS[ours.lower()]):
            wanted[component] = theirs + index if isinstance(theirs, int) else f"{theirs}[{index}]"

    names: dict[str | int, str] = {name_key(name): name for name in source.names}
    names.update(enumerate(source.names))
    mapped = {}
    for ours, theirs in wanted.items():
        key = theirs if isinstance(theirs, int) else name_key(theirs.lstrip("/"))
        if key not in names:
            raise InputError(
                f"{path}: `columns` takes {ours!r} from {theirs!r}, but the file's columns are "
                + ", ".join(source.names)
            )
        mapped[ours] = names[key]
    return mapped


class Parents:
    """Makes `pid` from the file's columns, of which it needs those in `written`.

    Args:
        path: The file, to be named in errors.
        columns: The file's name for each column, by ours.
        flag: Our name for the flag that marks hosts, or None if the parent IDs do.
        read: Gives the blocks of any of the file's columns.
    """

    def __init__(
        self,
        path: Path,
        columns: Mapping[str, str],
        flag: str | None,
        read: Callable[[Sequence[str]], Iterable[Block]],
    ) -> None:
        self._path, self._flag, self._column = path, flag, columns["pid"]
        self._id = columns.get("id")
        self._mark = -1 if flag else self._find_mark(read)
        self.written = [self._column, *([self._id] if self._id and self._mark is None else [])]

    def of(self, block: Block) -> NDArray[Any]:
        values = _signed(block[self._column])
        if self._flag is None:
            mark = _signed(block[self._id]) if self._id and self._mark is None else self._mark
            return np.where(values == mark, -1, values)
        other = values[(values != 0) & (values != 1)]
        if other.size:
            raise InputError(
                f"{self._path}: the flag {self._column!r} must be 0 or 1, but is {other[0]}"
            )
        return np.where(values == FLAGS[self._flag], -1, UNKNOWN_PARENT)

    def _find_mark(self, read: Callable[[Sequence[str]], Iterable[Block]]) -> int | None:
        """The parent ID of hosts; None if it is their own ID. A -1 anywhere decides at once."""
        counts: Counter[int] = Counter()
        rows = 0
        for block in read([self._column]):
            parents = _signed(block[self._column])
            if (parents == -1).any():
                return -1
            for mark in (_UNSIGNED_MINUS_ONE, 0, 1):
                counts[mark] += int(np.sum(parents == mark))
            rows += len(parents)
        if counts[1] and counts[0] + counts[1] == rows:
            raise InputError(
                f"{self._path}: {self._column!r} is only ever 0 or 1, so it is a flag and no "
                "parent ID. Name it `is_host` in `columns` if hosts have 1, or else `is_subhalo`"
            )
        for mark in (_UNSIGNED_MINUS_ONE, 0):
            if counts[mark] >= _LEAST_SHARE_OF_HOSTS * rows:
                return mark
        return None if self._id and self._id != self._column else -1


def _signed(values: NDArray[Any]) -> NDArray[Any]:
    """IDs in 64 signed bits, in which an unsigned -1 of that width is -1 again."""
    if values.dtype.kind == "f":
        return np.where(values == 2.0**64, -1, values.astype(np.float64))
    return values.astype(np.int64)


class Epochs:
    """The one value of each such column, which every block of the catalogue must have."""

    def __init__(self, path: Path, written: Mapping[str, str], first_block: Block) -> None:
        self._path = path
        self.written = {
            name: theirs
            for name, theirs in written.items()
            if name != "a" or _may_be_scale_factors(first_block[theirs])
        }
        self._values = {name: first_block[theirs][0] for name, theirs in self.written.items()}
        self.check(first_block)

    def redshift(self) -> float | None:
        for name, value in self._values.items():
            if name == "redshift":
                return float(value)
            if name in _SCALE_FACTORS:
                if not value > 0:
                    raise InputError(f"{self._path}: the scale factor is {value} in row 1")
                return 1 / float(value) - 1
        return None

    def check(self, block: Block) -> None:
        for name, theirs in self.written.items():
            if (block[theirs] != self._values[name]).any():
                values = np.union1d(block[theirs], [self._values[name]])
                if len(values) == 1:  # a column of NaN says nothing
                    continue
                raise InputError(
                    f"{self._path}: holds more than one snapshot, as a merger tree or a light cone "
                    f"does: {theirs} takes at least {len(values):,} values, from {values[0]:g} to "
                    f"{values[-1]:g}. Give one snapshot's halo list. If that column is not the "
                    f"snapshot's time, rename it, as with `columns: {{other: {theirs}}}`"
                )


def _may_be_scale_factors(values: NDArray[Any]) -> bool:
    """A column named a may just as well be the length of each halo's axis."""
    distinct = np.unique(values)
    return 10 * len(distinct) <= len(values) and distinct[0] > 0 and distinct[-1] < 1.5
