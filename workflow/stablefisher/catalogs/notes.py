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
# A clause ends with its unit, and the unit follows the last of these lead-ins.
_CLAUSE = re.compile(
    rf".*?{MENTION.pattern}.*?"
    r"(?:[\])](?![ )]*[*/^])(?: *\(?(?:physical|proper))?|(?=[,;]| and |\. )|$)",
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
        about_units = "unit" in note.lower()
        if not MENTION.search(note):
            found.doubts |= dict.fromkeys(_kinds(_words(note)) if about_units else (), note)
            continue
        for subject, lead_in, text in _clauses(note):
            text, unit = _leading_unit(text)
            measured = lead_in in ("", ":", "=") and bool(_MEASUREMENT.match(text))
            words = [word for word in _words(subject) if not _FILLER.fullmatch(word)]
            if columns := _columns(subject, names):
                found.of_columns |= dict.fromkeys(() if measured else columns, text)
            elif words and all(_kinds([word]) for word in words) and not measured:
                for kind in _kinds(words):
                    found.of_kinds.setdefault(kind, text)
            elif unit and not words and about_units:
                found.of_kinds.setdefault(unit.kind, text)
            elif unit and unit != Unit(unit.kind):
                if about_units or not (_MEASUREMENT.match(text) or lead_in in ("", ":", "=")):
                    found.doubts[unit.kind] = note
            elif not unit and not words and about_units:
                found.doubts |= dict.fromkeys(_KIND_WORDS, note)
    return found


def _clauses(note: str) -> Iterator[tuple[str, str, str]]:
    """For each unit in a note: the words before it, their lead-in, and the rest of its clause."""
    for clause in (clause.strip(" ,;.") for clause in _CLAUSE.findall(note)):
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
    words = text.split()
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
