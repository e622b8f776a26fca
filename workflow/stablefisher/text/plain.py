"""Lists, paragraphs and tables as a terminal shows them."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence

WIDTH = 88
_NO_BREAK = "\N{NO-BREAK SPACE}"


def listed(names: Iterable[object]) -> str:
    """Names as a sentence lists them.

    >>> listed(["Om", "ns", "h"]), listed(["Om"])
    ('Om, ns and h', 'Om')
    """
    *first, last = map(str, names)
    return " and ".join(filter(None, [", ".join(first), last]))


def abridged(names: Iterable[object], most: int = 12) -> str:
    """Names between commas, without the middle ones if there are too many.

    >>> abridged(range(100), most=4), abridged(["k", "P"]), abridged([])
    ('0, 1, ..., 98, 99', 'k, P', 'none')
    """
    shown = list(map(str, names))
    if len(shown) > most:
        shown = [*shown[: most // 2], "...", *shown[-most // 2 :]]
    return ", ".join(shown) or "none"


def counted(number: int, noun: str) -> str:
    """A number of things, as a sentence gives it.

    >>> counted(1, "seed"), counted(1200, "seed")
    ('1 seed', '1,200 seeds')
    """
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def with_fractions(fractions: Mapping[str, float | None]) -> str:
    """Sub-sampled statistics, each with the share of the tracers that it sees, if that is known.

    >>> with_fractions({"vvf": 0.7, "mine": None})
    'vvf (70% of the tracers) and mine'
    """
    return listed(
        name if fraction is None else f"{name} ({100 * fraction:.3g}% of the tracers)"
        for name, fraction in fractions.items()
    )


def kind_of_reason(reason: str) -> str:
    """Why a point was set aside, without the details that differ from point to point.

    >>> kind_of_reason("duplicate of point 3"), kind_of_reason("kinked in Om")
    ('duplicate', 'kinked in Om')
    """
    return re.sub(r"^(saturated|duplicate)\b.*", r"\1", reason)


def paragraph(text: str, first: str = "", rest: str | None = None) -> str:
    """Wrapped, but never within a path, an option, an equation or a command between backticks.

    The first line starts with `first`, and the others with `rest` if that is given.
    """
    joined = re.sub(r"`[^`]{1,70}`| = ", lambda found: found[0].replace(" ", _NO_BREAK), text)
    return textwrap.fill(
        joined,
        WIDTH,
        initial_indent=first,
        subsequent_indent=first if rest is None else rest,
        break_long_words=False,
        break_on_hyphens=False,
    ).replace(_NO_BREAK, " ")


def table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Indented, with its columns aligned."""
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    return "\n".join(
        "  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in (heading, *rows)
    )
