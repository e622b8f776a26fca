"""Sets of whole numbers as short text, such as `1-10+15`, for wildcards and messages."""

from collections.abc import Iterable

PATTERN = r"\d+(?:-\d+)?(?:\+\d+(?:-\d+)?)*"


def format_ranges(numbers: Iterable[int]) -> str:
    """
    >>> format_ranges([3, 1, 2, 7, 9, 10])
    '1-3+7+9-10'
    """
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and number == runs[-1][1] + 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return "+".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def parse_ranges(text: str) -> list[int]:
    """
    >>> parse_ranges("1-3+7")
    [1, 2, 3, 7]
    """
    runs = (run.split("-") for run in text.split("+"))
    return [number for run in runs for number in range(int(run[0]), int(run[-1]) + 1)]
