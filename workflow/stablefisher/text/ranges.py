"""Sets of whole numbers as short text, such as `1-10+15`, for wildcards and messages."""

from collections.abc import Iterable

PATTERN = r"\d+(?:-\d+)?(?:\+\d+(?:-\d+)?)*"
BATCH_PATTERN = PATTERN + r"(?:@z\d+(?:\.\d+)?(?:e-\d+)?)?"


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


def batch_name(seeds: str, redshift: float | None) -> str:
    """The name of a batch of catalogues. Those at the config's own redshift have None.

    >>> batch_name("1-10", 0.5), parse_batch(batch_name("1-10", 0.5)), batch_name("1-10", None)
    ('1-10@z0.5', ('1-10', 0.5), '1-10')
    """
    return seeds if redshift is None else f"{seeds}@z{redshift!r}"


def parse_batch(name: str) -> tuple[str, float | None]:
    """The seeds and the redshift that `batch_name` was given."""
    seeds, _, redshift = name.partition("@z")
    return seeds, float(redshift) if redshift else None
