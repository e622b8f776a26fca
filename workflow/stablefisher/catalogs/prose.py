"""Whether free text, such as a comment, mentions a unit other than the one that is assumed.

No unit is ever taken from such text. "Masses in 1e10 Msun/h" may describe the rows below it, or the
file that they were converted from, so all that a mention can do is make us ask.
"""

import re

from stablefisher.catalogs.units import MENTION, Unit, parse_unit
from stablefisher.errors import InputError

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
