"""The column map: from a file's names and units to ours."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from stablefisher.catalogs.epochs import EPOCHS
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.hosts import FLAGS
from stablefisher.catalogs.source import Source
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
