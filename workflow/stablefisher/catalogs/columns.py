"""The column map: from a file's names and units to ours."""

import re
from dataclasses import dataclass
from pathlib import Path

from stablefisher.catalogs.settings import ReadSettings
from stablefisher.catalogs.source import Source
from stablefisher.catalogs.units import Unit, parse_unit
from stablefisher.errors import InputError
from stablefisher.tables import check_distinct, name_key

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
_FAMILIES = {
    "position": (re.compile("[xyz]"), "length"),
    "velocity": (re.compile("v([xyz]|max|peak|rms|acc)"), "velocity"),
    "mass": (re.compile(r"mass|m(vir|vir_all|fof|sub|peak|acc|\d+[bcm])"), "mass"),
}


@dataclass(frozen=True)
class Column:
    """Where one of our columns is in the file."""

    written: str
    unit: Unit | str | None  # text is a unit that the file states, not yet understood


def map_columns(path: Path, source: Source, read: ReadSettings) -> dict[str, Column]:
    """Every column of the file, by our name for it."""
    check_distinct(path, source.names)
    mapped = _mapped(path, source, read)
    written: dict[str, str] = {}
    for name in source.names:
        if name and name not in mapped.values():
            key = name_key(name)
            if (ours := _ALIASES.get(key, key)) in written and ours not in mapped:
                raise InputError(
                    f"{path}: both {written[ours]!r} and {name!r} could be {ours!r}; "
                    "choose one in `columns`"
                )
            written[ours] = name
    written |= mapped
    if unknown := set(read.units) - set(written) - set(_FAMILIES):
        raise InputError(
            f"{path}: `units` names {', '.join(sorted(unknown))}, but the columns are "
            + ", ".join(written)
        )
    return {
        ours: Column(
            name, read.units.get(ours) or read.units.get(_family(ours)) or source.units.get(name)
        )
        for ours, name in written.items()
    }


def unit_of(path: Path, name: str, column: Column) -> Unit | None:
    """The unit to convert a column from. None leaves it as it is."""
    family, unit = _family(name), column.unit
    if isinstance(unit, str):
        try:
            unit = parse_unit(unit)
        except InputError as error:
            if not family:
                return None
            raise InputError(f"{path}: set `units` for {name!r}, which has the {error}") from error
    if unit and family and unit.kind != _FAMILIES[family][1]:
        raise InputError(f"{path}: {name!r} is a {family}, but its unit is one of {unit.kind}")
    return unit


def _family(name: str) -> str:
    return next((key for key, (names, _) in _FAMILIES.items() if names.fullmatch(name)), "")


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
