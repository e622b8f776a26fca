"""The units that a catalogue's columns may be in. Ours are comoving Mpc/h, Msun/h and km/s."""

import math
import re
import warnings
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from stablefisher.errors import InputError

Kind = Literal["length", "mass", "velocity"]


@dataclass(frozen=True)
class Unit:
    """A value in this unit, times `factor` and these powers of h and 1 + z, is in ours."""

    kind: Kind
    factor: float = 1.0
    h_power: float = 0
    redshift_power: float = 0
    of_box: bool = False  # whether it is also to be multiplied by the side of the box
    logarithmic: bool = False


@dataclass(frozen=True)
class Cgs:
    """A unit as SWIFT, EAGLE and AREPO state it: a value times `factor` aᵖ hᵠ is physical CGS."""

    factor: float
    a_power: float
    h_power: float

    def of_kind(self, kind: Kind) -> Unit:
        factor = self.factor / {"length": 3.0856776e24, "mass": 1.98841e33, "velocity": 1e5}[kind]
        # The codes differ in the last digits of the parsec and of the solar mass.
        round_factor = 10.0 ** round(math.log10(factor))
        if math.isclose(factor, round_factor, rel_tol=1e-3):
            factor = round_factor
        # Our lengths and masses are per h, and our lengths are comoving.
        h_power = self.h_power if kind == "velocity" else self.h_power + 1
        redshift_power = 1 - self.a_power if kind == "length" else -self.a_power
        return Unit(kind, factor, h_power, redshift_power)


KPC = Unit("length", 1e-3)
# These need no astropy, which is slow to import.
_USUAL = {"mpc/h": Unit("length"), "kpc/h": KPC, "msun/h": Unit("mass"), "km/s": Unit("velocity")}
_SUN = r"m_?\{?(?:\\rm )?(?:sun|sol(?:ar)?|☉|⊙|\\?odot|o\b)\}?|sol(?:ar)?[ _]?mass(?:es)?"
MENTION = re.compile(
    r"(?<![a-z])(?:(?P<length>[cp]?[kmg]?pc(?:cm|h)?)"
    rf"|(?P<mass>{_SUN})"
    r"|(?P<velocity>km[ .]*s|km ?/ ?s(?:ec)?|c?m ?/ ?s))(?![a-z])",
    re.IGNORECASE,
)
"""Finds the name of a unit of length, mass or velocity in a sentence."""

# The field's spellings, in lower case, and astropy's for each.
_SPELLINGS = {
    _SUN: "solMass",
    r"littleh": "h",
    r"(?<![a-z])[cp]?([kmg]?)pc(?:cm)?": r"\1pc",
    r"mpc": "Mpc",
    r"gpc": "Gpc",
    r"sec\b": "s",
    r"⁻¹": "^-1",
    r"\b(comoving|physical|proper|peculiar)\b|\\(rm|mathrm|[,;! ])|[$~,()\[\]{}]": " ",
    r"\s*(/|\^|\*\*)\s*": r"\1",
    r"sqrt\s*a": "sqrt(a)",
}


def parse_unit(text: str) -> Unit:
    """A unit from its name, in any usual spelling, which `log10` or a number may come before.

    A length is comoving unless it is called physical or proper, as in `pkpc`. The letters h and a
    stand for the Hubble parameter and the scale factor.

    >>> parse_unit("10**10 M_sol") == Unit("mass", 1e10, h_power=1)
    True
    >>> parse_unit("h^-1 ckpc") == parse_unit("kpc/h") == KPC
    True
    """
    plain, logarithms = re.subn(r"^\s*(log_?(10)?|dex|lg)", "", text.lower().replace("−", "-"))
    physical = re.search(r"\b(physical|proper|p[kmg]pc)", plain)
    comoving = "comoving" in plain
    for theirs, astropys in _SPELLINGS.items():
        plain = re.sub(theirs, astropys, plain)
    plain = plain.strip()
    unit = _USUAL.get(plain.lower().replace("solmass", "msun")) or _by_astropy(plain)
    if unit is None or (comoving and unit.kind == "velocity"):
        raise InputError(
            f"unknown unit {text!r}; write a unit of length, mass or velocity such as kpc/h, Mpc, "
            "box, 1e10 Msun/h, log10 Msun or km/s"
        )
    if physical and unit.kind == "length":
        unit = replace(unit, redshift_power=1)
    return replace(unit, logarithmic=bool(logarithms))


@cache
def _by_astropy(text: str) -> Unit | None:
    import astropy.units as u

    # To astropy, h is an hour and a is a year.
    h, a, box = (u.def_unit(name) for name in ("h", "a", "box"))
    known = [u.pc, u.kpc, u.Mpc, u.Gpc, u.solMass, u.g, u.kg, u.cm, u.m, u.km, u.s, h, a, box]
    try:
        with u.set_enabled_units(known), warnings.catch_warnings(action="ignore"):
            unit = u.Unit(text, format="generic")
    except ValueError:
        return None
    powers = dict(zip(unit.bases, unit.powers, strict=True))
    h_power, a_power = float(powers.get(h, 0)), float(powers.get(a, 0))
    rest = unit / h**h_power / a**a_power
    targets = [
        (u.Mpc, Unit("length", 1, h_power + 1, 1 - a_power if a_power else 0)),
        (box, Unit("length", 1, h_power, -a_power, of_box=True)),
        (u.solMass, Unit("mass", 1, h_power + 1, -a_power)),
        (u.km / u.s, Unit("velocity", 1, h_power, -a_power)),
    ]
    for target, ours in targets:
        if rest.is_equivalent(target) and 0 < rest.to(target) < math.inf:
            return replace(ours, factor=float(f"{rest.to(target):.12g}"))
    return None


# The two places of 1/h, as in "h^-1 Mpc" and "Mpc/h", in plain text, LaTeX or a column's name.
_PER_H_BEFORE = re.compile(r"h\W{0,4}[-−⁻][1¹](\W|rm|mathrm)*$")
_PER_H_AFTER = re.compile(r"[ $}]*(/|_|_over_|_per_) *(little)?h(?![a-z])|[ .*]*h\W{0,3}[-−⁻][1¹]")
_UNIT_OF_H0 = re.compile(r"km ?/ ?s ?/ ?mpc")
_END_OF_PHRASE = re.compile(r"(?<!\\)[,;]|\band\b")
_POWER_OF_TEN = r"(?<![\d.])(1(\.0*)?e\+?\d|10 ?(\^|\*\*|\+|¹)|10000)"
# What makes another unit of a usual one.
_QUALIFIERS = {
    "length": r"physical|proper",
    "mass": rf"(?<![a-z])(log|lg|dex)|{_POWER_OF_TEN}",
    "velocity": r"comoving|sqrt",
}
_QUANTITIES = {"length": r"pos|coord|length|distance", "mass": r"mass", "velocity": r"vel"}
_UNNAMED_UNITS = re.compile(r"\b(code|internal|simulation|cgs|si) units")


def mentions_other_unit(text: str, assumed: Unit) -> bool:
    """Whether a line mentions a unit that is of the same kind as `assumed`, but may not be it.

    No unit is ever taken from free text. "Masses in 1e10 Msun/h" may describe the rows below it, or
    the file that they were converted from, so all that a mention can do is make us ask.

    >>> mentions_other_unit("Masses in 1e10 Msun/h", Unit("mass"))
    True
    >>> mentions_other_unit("Positions in kpc/h, masses in Msun/h", Unit("mass"))
    False
    """
    text = _UNIT_OF_H0.sub("", text.lower())
    if _UNNAMED_UNITS.search(text):
        return True
    if not MENTION.search(text):  # as in "UnitLength_in_cm = 3.085678e21"
        return "unit" in text and bool(re.search(_QUANTITIES[assumed.kind], text))
    phrases = _END_OF_PHRASE.split(text)
    # A phrase with no unit of its own may qualify any unit in the line.
    without_unit = [phrase for phrase in phrases if not MENTION.search(phrase)]
    for phrase in phrases:
        for mention in MENTION.finditer(phrase):
            if mention.lastgroup != assumed.kind:
                continue
            context = " ".join([phrase, *without_unit])
            if _unit_named(mention) != assumed or re.search(_QUALIFIERS[assumed.kind], context):
                return True
    return False


def _unit_named(mention: re.Match[str]) -> Unit | None:
    name = mention[0]
    if mention.lastgroup == "velocity":
        return Unit("velocity") if name.startswith("km") else None
    before, after = mention.string[: mention.start()], mention.string[mention.end() :]
    if name.endswith("pch") or _PER_H_BEFORE.search(before) or _PER_H_AFTER.match(after):
        name = name.removesuffix("h") + "/h"
    try:
        return parse_unit(name)
    except InputError:
        return None
