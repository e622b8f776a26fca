"""Intervals and tables as a terminal shows them."""

from collections.abc import Iterable, Sequence

from stablefisher.notation.numbers import Value, number

WIDTH = 88


def interval(ends: Iterable[Value]) -> str:
    """Ends that read the same are given once."""
    return " to ".join(dict.fromkeys(number(end).text for end in ends))


def table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Indented, with its columns aligned."""
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    return "\n".join(
        "  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in (heading, *rows)
    )
