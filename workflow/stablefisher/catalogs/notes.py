"""Units that a file states in words: in its comments, or in attributes of the file as a whole."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from stablefisher.catalogs.units import MENTION, Kind, Unit, parse_unit
from stablefisher.errors import InputError

_KIND_WORDS: dict[Kind, str] = {
    "length": "pos|positions?|coord(inate)?s?|lengths?|distances?",
    "mass": "mass(es)?",
    "velocity": "vel|velocit(y|ies)",
}
_FILLER = re.compile(r"units?|all|the|are|is|of|and|given|halo(e?s)?|comoving|col(umns?)?|\d+")
_LONGEST_CLAUSE = 30  # words
_OTHER_LENGTHS = re.compile("radi(us|i)|softening", re.IGNORECASE)
# A clause ends with its unit, and the unit follows the last of these lead-ins.
_CLAUSE = re.compile(
    rf".*?{MENTION.pattern}.*?"
    r"(?:[\])](?![ )]*[*/^])(?: *\(?(?:physical|proper))?|(?=[,;]| and |\. )|$)|.+",
    re.IGNORECASE,
)
_LEAD_IN = re.compile(r"\bin (?:units of )?|[:=]|(?<![\^*])(?<!log)(?<!log10)(?<!dex)[\[(]", re.I)
_LAST_WORD = re.compile(r"(?<=[a-z<>])(?<!\bh)(?<!log) +", re.IGNORECASE)
# A number before a unit makes it a measurement, as in 205 Mpc/h; but masses come in 1e10 Msun.
_MEASUREMENT = re.compile(r"\s*(?!(1e\+?|10\W{0,3})10\b)\d")


@dataclass
class Statements:
    """What a file's notes say of its units."""

    of_columns: dict[str, str] = field(default_factory=dict)  # by the name in lower case
    of_kinds: dict[Kind, str] = field(default_factory=dict)
    doubts: dict[Kind, str] = field(default_factory=dict)  # notes that may mean other units


def read_notes(notes: Iterable[str], names: Collection[str]) -> Statements:
    """The units in lines such as "Positions in kpc/h, masses in Msun" or "Mvir: its mass (Msun)".

    Args:
        notes: The file's comments, a line each.
        names: Its columns' names, in lower case.
    """
    found = Statements()
    for note in (re.sub("[\"']", "", note).strip("# \t\n") for note in notes):
        if MENTION.search(note):
            for clause in _clauses(note):
                _read_clause(found, note, names, *clause)
        elif "unit" in note.lower():  # such as UnitLength_in_cm = 3.085678e21
            found.doubts |= dict.fromkeys(_kinds(_words(note)), note)
    return found


def _read_clause(
    found: Statements, note: str, names: Collection[str], subject: str, lead_in: str, rest: str
) -> None:
    """Add a statement if the subject is plainly columns or a kind of them, and else a doubt."""
    text, unit = _leading_unit(rest)
    words = [word for word in _words(subject) if not _FILLER.fullmatch(word)]
    columns = _columns(subject, names)
    kinds = _kinds(words) if all(_kinds([word]) for word in words) else []
    about_units = "unit" in (subject if words else note).lower()
    # After a colon, a number and a unit may be a unit or a measurement: "mass: 1e12 Msun".
    numbered = text[:1].isdigit() and lead_in in ("", ":", "=") and not about_units
    if (columns or kinds) and not numbered:
        found.of_columns |= dict.fromkeys(columns, text)
        found.of_kinds |= dict.fromkeys(() if columns else kinds, text)
    elif about_units and not words:
        if unit:
            found.of_kinds.setdefault(unit.kind, text)
        else:
            found.doubts |= dict.fromkeys(_KIND_WORDS, note)
    elif unit and unit != Unit(unit.kind) and not _OTHER_LENGTHS.search(subject):
        measurement = numbered or _MEASUREMENT.match(text)
        if columns or kinds or about_units or not measurement:
            found.doubts[unit.kind] = note


def _clauses(note: str) -> Iterator[tuple[str, str, str]]:
    """For each unit in a note: the words before it, their lead-in, and the rest of its clause."""
    for clause in (clause.strip(" ,;.") for clause in _CLAUSE.findall(note)):
        if not MENTION.search(clause):  # the rest of the note
            continue
        before = MENTION.split(clause)[0]
        last = [*_LEAD_IN.finditer(before)][-1:] or [*_LAST_WORD.finditer(before)][-1:]
        start, stop = last[0].span() if last else (0, 0)
        yield clause[:start], clause[start:stop].strip(), clause[stop:].strip()


def _columns(subject: str, names: Collection[str]) -> list[str]:
    """The columns that a subject lists, alone or before a colon and their description."""
    for part in (subject, subject.partition(":")[0]):
        listed = re.findall(r"[^\s,/:{}]+", part.lower())
        columns = [name for name in listed if name in names and not name.isdecimal()]
        if columns and all(name in names or _FILLER.fullmatch(name) for name in listed):
            return columns
    return []


def _leading_unit(text: str) -> tuple[str, Unit | None]:
    """The unit that a text begins with, unless the words after it could change its meaning."""
    words = text.split()[:_LONGEST_CLAUSE]
    for end in range(len(words), 0, -1):
        with suppress(InputError):
            return " ".join(words[:end]), parse_unit(" ".join(words[:end]))
        if re.search(
            rf"\bh\b|hubble|physical|proper|log|[/*]|{MENTION.pattern}", words[end - 1], re.I
        ):
            break
    return text, None


def _words(text: str) -> list[str]:
    return re.findall("[a-z]+", re.sub("(units?)", r" \1 ", text.lower()))


def _kinds(words: Collection[str]) -> list[Kind]:
    return [
        kind
        for kind, pattern in _KIND_WORDS.items()
        if any(re.fullmatch(pattern, word) for word in words)
    ]
