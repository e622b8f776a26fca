"""The names by which settings refer to statistics."""

from collections.abc import Collection, Iterable

from stablefisher.errors import InputError


def meant(key: str, statistics: Collection[str]) -> list[str]:
    """The statistics that a key stands for: one by its full name, or all with that short name.

    >>> meant("pk", ["main/pk", "main/vvf", "heavy/pk"]), meant("main/pk", ["main/pk", "heavy/pk"])
    (['main/pk', 'heavy/pk'], ['main/pk'])
    """
    if key in statistics:
        return [key]
    return [name for name in statistics if name.rpartition("/")[2] == key]


def key_for(statistic: str, keys: Collection[str]) -> str | None:
    """The key that applies to one statistic. Its full name comes before its short one."""
    return next((key for key in (statistic, statistic.rpartition("/")[2]) if key in keys), None)


def check_statistics(option: str, keys: Iterable[str], statistics: Collection[str]) -> None:
    """Refuse a key that stands for none of the statistics."""
    for key in keys:
        if not meant(key, statistics):
            known = f"the statistics are {', '.join(statistics)}"
            if list(statistics) == [""]:
                known = "the statistic has no name (`blocks` gives it one)"
            raise InputError(f"{option} names {key!r}, but {known}")
