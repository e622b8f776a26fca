"""Numbers as a reader wants them: few digits, and "unbounded" for an error with no bound."""

import math
from collections.abc import Iterable
from typing import NamedTuple

UNBOUNDED = "unbounded"
_DIGITS = (2, 3, 4)

Value = float | str  # as in forecast.json, where infinity is the word


class Number(NamedTuple):
    text: str
    html: str
    latex: str  # which matplotlib reads too


def number(value: Value, digits: int = 2) -> Number:
    """Round to significant digits, with a power of ten only for the very small or large.

    >>> number(0.0499).text, number(1234.5).text, number(math.inf).text
    ('0.050', '1200', 'unbounded')
    >>> number(2.1e-9).html
    '2.1\u202f×\u202f10<sup>−9</sup>'
    """
    if isinstance(value, str) or math.isinf(value):
        return Number(UNBOUNDED, UNBOUNDED, UNBOUNDED)
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    power = int(exponent)
    if -4 <= power <= 4:
        rounded = float(f"{mantissa}e{power}")
        text = f"{rounded:.{max(digits - 1 - power, 0)}f}" if rounded else "0"
        return Number(text, text.replace("-", "−"), f"${text}$" if rounded < 0 else text)
    return Number(
        f"{mantissa}e{power}",
        f"{mantissa}\u202f×\u202f10<sup>{power}</sup>".replace("-", "−"),
        rf"${mantissa}\times10^{{{power}}}$",
    )


def exact(value: float, most: int = 6) -> Number:
    """A value that someone chose, such as a step, to at `most` digits and with no zeros added.

    >>> exact(0.3138).text, exact(2.0989e-9).text, exact(0.0).text
    ('0.3138', '2.0989e-9', '0')
    """
    mantissa = f"{abs(value):.{most - 1}e}".split("e")[0]
    return number(value, digits=max(len(mantissa.replace(".", "").rstrip("0")), 1))


def as_float(value: Value) -> float:
    """A value of forecast.json as a number, which is infinite if it is unbounded."""
    return math.inf if value == UNBOUNDED else float(value)


def digits_for(values: Iterable[Value]) -> int:
    """The fewest significant digits, from two to four, that tell the values apart.

    >>> digits_for([0.0095, 0.013]), digits_for([0.0095, 0.00998, 0.0104]), digits_for([1, 1.00001])
    (2, 3, 2)
    """
    values = list(values)
    distinct = {digits: len({number(value, digits) for value in values}) for digits in _DIGITS}
    return min(digits for digits in _DIGITS if distinct[digits] >= distinct[_DIGITS[-1]])


def interval(ends: Iterable[Value], digits: int | None = None) -> Number:
    """The two ends of an interval, which are given once if they read the same.

    >>> interval([0.0101, 0.0149]).text, interval([0.5, math.inf]).text
    ('0.010 to 0.015', '0.50 to unbounded')
    >>> interval([1, 1.01]).text, interval([1, 1.00001]).text
    ('1.00 to 1.01', '1.0')
    """
    ends = list(ends)
    shown = dict.fromkeys(number(end, digits or digits_for(ends)) for end in ends)
    return Number(*(" to ".join(language) for language in zip(*shown, strict=True)))


def with_interval(
    value: Value, ends: Iterable[Value], among: Iterable[Value] = ()
) -> tuple[Number, Number]:
    """A value and its interval, told apart from each other and from the values it stands `among`.

    >>> [shown.text for shown in with_interval(0.00998, [0.0095, 0.0104])]
    ['0.00998', '0.00950 to 0.0104']
    >>> [shown.text for shown in with_interval(0.502, [0.4, 0.6], among=[0.502, 0.498])]
    ['0.502', '0.400 to 0.600']
    """
    ends = list(ends)
    digits = max(digits_for([value, *ends]), digits_for([value, *among]))
    return number(value, digits), interval(ends, digits)


def relative(error: Value, fiducial: float | None) -> str:
    """An error as a percentage of the fiducial value; empty where that means nothing."""
    if not fiducial or isinstance(error, str) or math.isinf(error):
        return ""
    return f"{number(100 * error / abs(fiducial)).text}%"
