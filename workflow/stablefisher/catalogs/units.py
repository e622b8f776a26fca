"""The units that a catalogue's columns may be in. Ours are Mpc/h, Msun/h and km/s."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from stablefisher.errors import InputError


@dataclass(frozen=True)
class Unit:
    """A value in this unit, times `factor` and the simulation's own `times`, is in ours."""

    kind: Literal["length", "mass", "velocity"]
    factor: float = 1.0
    times: Literal["h", "box_size", "1 + z"] | None = None
    logarithmic: bool = False


_BASES = {
    "Mpc/h": Unit("length"),
    "kpc/h": Unit("length", 1e-3),
    "Gpc/h": Unit("length", 1e3),
    "Mpc": Unit("length", times="h"),
    "kpc": Unit("length", 1e-3, "h"),
    "Gpc": Unit("length", 1e3, "h"),
    "box": Unit("length", times="box_size"),
    "Msun/h": Unit("mass"),
    "Msun": Unit("mass", times="h"),
    "km/s": Unit("velocity"),
    "m/s": Unit("velocity", 1e-3),
}
_UNIT = re.compile(r"(log10)?\(?(\d+\.?\d*(?:e[+-]?\d+)?)?\*?([a-z/]+)\)?")


def parse_unit(text: str) -> Unit:
    """A unit from its name, which `log10` or a number may come before.

    >>> parse_unit("1e10 Msun")
    Unit(kind='mass', factor=10000000000.0, times='h', logarithmic=False)
    """
    # FITS headers spell the solar mass and the divisions their own way.
    plain = re.sub(r"[\s.]([hs])-1", r"/\1", text.lower()).replace("solmass", "msun")
    if match := _UNIT.fullmatch("".join(plain.split())):
        for name, base in _BASES.items():
            if name.lower() == match[3]:
                factor = base.factor * float(match[2] or 1)
                return replace(base, factor=factor, logarithmic=bool(match[1]))
    raise InputError(
        f"unknown unit {text!r}; the units are {', '.join(_BASES)}, and each may follow a number "
        "or log10, as in '1e10 Msun/h'"
    )
