"""The units in the head of a text catalogue: beside each name, or in a row of their own."""

import re
from contextlib import suppress

from stablefisher.catalogs.units import MENTION, parse_unit
from stablefisher.delimited import DELIMITERS, Layout, header_fields
from stablefisher.errors import InputError

_BRACKETED = re.compile(r"([^\[(]+?)( *)(\[.*\]|\(.*\))")
# What brackets hold when they are part of a name: pos[0], A[x], b_to_a(500c), A[x](500c).
_INDICES = re.compile(r"([\[(](\d+[a-z]?|[xyz])[\])])+")
_NO_UNIT = re.compile(r"[-–1]*|none|n/a|dimensionless", re.IGNORECASE)


def split_unit(name: str) -> tuple[str, str]:
    """A header's field as a name and a unit, which is empty if there is none.

    >>> [split_unit(name) for name in ("x [ft]", "M/Msun", "log10(M/Msun)", "A[x]", "T/|U|")]
    [('x', 'ft'), ('M', 'Msun'), ('logM', 'Msun'), ('A[x]', ''), ('T/|U|', '')]
    """
    logarithm = re.fullmatch(r"(?:log|lg)(?:10)?\((\w+) */ *(.+)\)", name)
    if logarithm:
        return (f"log{logarithm[1]}", logarithm[2]) if MENTION.search(logarithm[2]) else (name, "")
    over = re.fullmatch(r"(\w+) */ *(.+)", name)
    if over:
        return (over[1], over[2]) if MENTION.search(over[2]) else (name, "")
    match = _BRACKETED.fullmatch(name)
    if not match or _INDICES.fullmatch(match[3]):
        return name, ""
    if MENTION.search(match[3]) or match[2] or match[3][0] == "[":
        return match[1], _stated(match[3])
    return name, ""


def is_row_of_units(line: str) -> bool:
    """Whether a line holds a unit, or a blank, for each column."""
    return any(_units_in(header_fields(line, delimiter)) for delimiter in DELIMITERS)


def names_and_units(layout: Layout) -> tuple[list[str], dict[str, str], list[str]]:
    """The columns' names, the units of those that have one, and the head's other lines."""
    pairs = list(map(split_unit, layout.names))
    bare = [name.lower() for name, _ in pairs]
    # Two columns may differ only in their brackets.
    names = [
        name if bare.count(name.lower()) == 1 else whole
        for (name, _), whole in zip(pairs, layout.names, strict=True)
    ]
    units, notes = [unit for _, unit in pairs], []
    # A comment of as many words as there are columns may have been taken for the header.
    surely_header = any(units) or {"x", "y", "z"} <= set(bare)
    for number, line in enumerate(layout.head, 1):
        row = _units_in(header_fields(line, layout.delimiter, len(names)))
        if row:
            if len(row) == len(names):
                units = [beside or below for beside, below in zip(units, row, strict=True)]
            else:
                notes += [f"[{unit}]" for unit in row]
        elif number != layout.header_line or not surely_header:
            notes.append(line)
    return names, {name: unit for name, unit in zip(names, units, strict=True) if unit}, notes


def _units_in(fields: list[str]) -> list[str]:
    """The fields as units, if most of those that are filled are units."""
    if re.search("[:=]", "".join(fields)):  # a sentence, such as "Units: kpc/h, Msun"
        return []
    units = list(map(_stated, fields))
    filled = list(filter(None, units))
    if len(units) < 2 or not (filled or "-" in fields):
        return []
    count = sum(map(_is_unit, filled))
    return units if count == len(filled) or (count >= 2 and 2 * count > len(filled)) else []


def _is_unit(text: str) -> bool:
    with suppress(InputError):
        return bool(MENTION.search(text) and parse_unit(text))
    return False


def _stated(text: str) -> str:
    text = re.sub(r"^\[(.*)\]$|^\((.*)\)$", r"\1\2", text).strip()
    return "" if _NO_UNIT.fullmatch(text) else text
