"""A compiled reader for the bulk of a large halo list: plain numbers between spaces.

It takes only what it can convert exactly as numpy would, and leaves any other block to numpy.
pyarrow's CSV reader can't serve: consistent-trees pads its columns with runs of spaces, and taking
those out first is slower than numpy's whole parse.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from stablefisher.arrays import Floats, Ints

_TAB, _NEWLINE, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _E, _CAPITAL_E = (
    b"\t\n #+-.09eE"
)
# These powers of ten and whole numbers are exact as floats, so that their product or quotient is
# correctly rounded.
_POWERS = np.array([float(10**power) for power in range(23)])
_EXACT = 2**53
_MAX_DIGITS = 18


def scan(text: str, fields: int, wanted: Sequence[int]) -> Floats | None:
    """The `wanted` columns, as (columns, lines); None unless each line is `fields` plain fields."""
    if not text.endswith("\n"):
        return None
    slots = np.full(fields, -1)
    slots[list(wanted)] = range(len(wanted))
    letters = np.frombuffer(text.encode(), np.int8)
    columns = np.empty((len(wanted), np.count_nonzero(letters == _NEWLINE)))
    return columns if _scan(letters, slots, columns) else None


@njit(cache=True)
def _scan(letters: NDArray[np.int8], slots: Ints, columns: Floats) -> bool:
    # The text ends with a newline, which stops every inner loop.
    at = np.uint64(0)
    step = np.uint64(1)  # unsigned indices spare numba its test for negative ones
    for row in range(columns.shape[1]):
        for slot in slots:
            while letters[at] in (_SPACE, _TAB):
                at += step
            # Up to the hash are white space, quotes and (being negative) all that isn't ASCII.
            if letters[at] <= _HASH:
                return False
            if slot < 0:
                while letters[at] > _HASH:
                    at += step
                continue
            value, at = _number(letters, at)
            if np.isnan(value) or letters[at] > _HASH:
                return False
            columns[slot, row] = value
        while letters[at] in (_SPACE, _TAB):
            at += step
        if letters[at] != _NEWLINE:
            return False
        at += step
    return True


@njit(cache=True, inline="always")
def _number(letters: NDArray[np.int8], at: np.uint64) -> tuple[float, np.uint64]:
    """The number that starts at `at`, or NaN, and where it ends."""
    step = np.uint64(1)
    sign = -1.0 if letters[at] == _MINUS else 1.0
    if letters[at] in (_MINUS, _PLUS):
        at += step
    whole, digits, at = _digits(letters, at, 0)
    power = 0
    if letters[at] == _POINT:
        whole, decimals, at = _digits(letters, at + step, whole)
        digits, power = digits + decimals, -decimals
    if letters[at] in (_E, _CAPITAL_E):
        at += step
        direction = -1 if letters[at] == _MINUS else 1
        if letters[at] in (_MINUS, _PLUS):
            at += step
        exponent, length, at = _digits(letters, at, 0)
        if not 0 < length <= 3:
            return np.nan, at
        power += direction * exponent
    if not 0 < digits <= _MAX_DIGITS or whole > _EXACT or abs(power) >= len(_POWERS):
        return np.nan, at
    return sign * (whole * _POWERS[power] if power >= 0 else whole / _POWERS[-power]), at


@njit(cache=True, inline="always")
def _digits(letters: NDArray[np.int8], at: np.uint64, whole: int) -> tuple[int, int, np.uint64]:
    """`whole` with the digits from `at` on appended, how many they are, and where they end."""
    count = 0
    while _ZERO <= letters[at] <= _NINE:
        whole = 10 * whole + (letters[at] - _ZERO)
        count += 1
        at += np.uint64(1)
    return whole, count, at
