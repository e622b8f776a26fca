"""The column map: from a file's names and units to ours."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from stablefisher.catalogs.epochs import EPOCHS
from stablefisher.catalogs.hosts import FLAGS
from stablefisher.catalogs.notes import read_notes
from stablefisher.catalogs.settings import ReadSettings
from stablefisher.catalogs.source import Source
from stablefisher.catalogs.units import MENTION, Cgs, Kind, Unit, parse_unit
from stablefisher.delimited import check_distinct, name_key
from stablefisher.errors import InputError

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
# An HDF5 group's path, or the name of a database's table: data/x, MDPL2__x.
_PREFIX = re.compile(r".*(/(?!\|)|__)")
# A name such as x_Mpc may mean Mpc/h or Mpc, but one such as x_Mpc_h leaves no doubt.
_OURS_IN_NAME = re.compile(r"(mpc|sun|sol)_?(over_|per_|/)?h|km\W?s", re.IGNORECASE)


class ColumnMap(dict[str, str]):
    """The file's name for each of its columns, by our name for it."""

    def __init__(self, path: Path, source: Source, read: ReadSettings) -> None:
        self._path, self._source, self._read = path, source, read
        check_distinct(path, source.names)
        mapped = _mapped(path, source, read)
        for name in source.names:
            if name and name not in mapped.values():
                key = name_key(name)
                if (ours := _ALIASES.get(key, key)) in self and ours not in mapped:
                    raise InputError(
                        f"{path}: both {self[ours]!r} and {name!r} could be {ours!r}; "
                        "choose one in `columns`"
                    )
                self[ours] = name
        for ours, name in (self._without_prefixes() | dict(source.aliases)).items():
            if ours not in self and ours not in mapped and name in source.names:
                self[ours] = name
        self.update(mapped)
        if unknown := set(read.units) - set(self) - set(_FAMILIES):
            raise InputError(
                f"{path}: `units` names {', '.join(sorted(unknown))}, but the columns are "
                + ", ".join(self)
            )
        self._families = {ours: _family(ours) for ours in self}
        spellings = {_bare(name) for name in source.names} | set(map(str.lower, source.names))
        self._notes = read_notes(source.notes, spellings)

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
        kind = _FAMILIES[family][1] if family else None
        given = self._read.units.get(ours) or self._read.units.get(family)
        # A unit that is stated for one component of a vector holds for the others.
        vector = next((axes for axes in VECTORS.values() if ours in axes), [ours])
        siblings = {self._stated(self[axis]) for axis in vector if axis in self} - {None}
        unit = (
            given
            or self._stated(name)
            or (siblings.pop() if len(siblings) == 1 else None)
            or (self._notes.of_kinds.get(kind) if kind else None)
            or self._source.default_units.get(name)
        )
        advice = f"{self._path}: set `units` (or --unit) for {family or ours!r}, since"
        if isinstance(unit, Cgs):
            unit = unit.of_kind(kind) if kind else None
        elif isinstance(unit, str):
            try:
                unit = parse_unit(unit)
            except InputError as error:
                if not kind:
                    return None
                raise InputError(f"{advice} {name!r} has the {error}") from error
        if unit is None:
            in_name = MENTION.search(name) and not _OURS_IN_NAME.search(name)
            if kind and (doubt := name if in_name else self._notes.doubts.get(kind)):
                raise InputError(
                    f"{advice} the file says {doubt[:200]!r}, which leaves the unit of {ours!r} "
                    "in doubt"
                )
            return Unit(kind) if kind else None
        if kind and unit.kind != kind:
            raise InputError(f"{advice} {ours!r} is a {family}, but its unit is one of {unit.kind}")
        # As in the header "logM [Msun]".
        if kind and not given and re.match("log|lg", _bare(name)):
            return replace(unit, logarithmic=True)
        return unit

    def _stated(self, name: str) -> Unit | Cgs | str | None:
        noted = self._notes.of_columns
        return self._source.units.get(name) or noted.get(name.lower()) or noted.get(_bare(name))

    def _without_prefixes(self) -> dict[str, str]:
        """The columns that have one of our names after a prefix, where no other has the same."""
        short = {
            name: _ALIASES.get(key := _PREFIX.sub("", name_key(name)), key)
            for name in self.values()
            if name not in self._source.extras
        }
        counts, known = Counter(short.values()), {"id", "pid", "t_over_u", *FLAGS, *EPOCHS}
        return {
            ours: name
            for name, ours in short.items()
            if counts[ours] == 1 and (ours in known or _family(ours))
        }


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
