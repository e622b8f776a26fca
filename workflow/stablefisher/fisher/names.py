"""The names by which settings refer to statistics and their points."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from stablefisher.errors import InputError

Value = TypeVar("Value")


def short_name(statistic: str) -> str:
    """A statistic's name without that of its tracer sample: `pk` for `main/pk`."""
    return statistic.rpartition("/")[2]


def statistics_named(keys: Collection[str], statistics: Collection[str]) -> list[str]:
    """The statistics that the keys stand for: one by its full name, or all with a short name.

    >>> every = ["main/pk", "main/vvf", "heavy/pk"]
    >>> statistics_named(["pk"], every), statistics_named(["vvf", "main/pk"], every)
    (['main/pk', 'heavy/pk'], ['main/pk', 'main/vvf'])
    """
    short = [key for key in keys if key not in statistics]
    return [name for name in statistics if name in keys or short_name(name) in short]


def key_for(statistic: str, keys: Collection[str]) -> str | None:
    """The key that applies to one statistic. Its full name comes before its short one."""
    return next((key for key in (statistic, short_name(statistic)) if key in keys), None)


def by_full_name(given: Mapping[str, Value], statistics: Iterable[str]) -> dict[str, Value]:
    """A setting's value for each of those statistics that one of its keys applies to.

    >>> by_full_name({"pk": 0.2, "heavy/pk": 0.1}, ["main/pk", "main/vvf", "heavy/pk"])
    {'main/pk': 0.2, 'heavy/pk': 0.1}
    """
    keys = {name: key_for(name, given) for name in statistics}
    return {name: given[key] for name, key in keys.items() if key is not None}


def check_statistics(option: str, keys: Iterable[str], statistics: Collection[str]) -> None:
    """Refuse a key that stands for none of the statistics."""
    for key in keys:
        if not statistics_named([key], statistics):
            known = f"the statistics are {', '.join(statistics)}"
            if list(statistics) == [""]:
                known = "the statistic has no name (`blocks`, or a mapping of suites, gives it one)"
            raise InputError(f"{option} names {key!r}, but {known}")


def baseline_statistics(gain_over: Sequence[str], statistics: Collection[str]) -> list[str]:
    """The full names of those that `gain_over` stands for, or else the first statistic."""
    if gain_over and len(statistics) < 2:
        raise InputError("gain_over needs a joint forecast, of two statistics or more")
    check_statistics("gain_over", gain_over, statistics)
    names = statistics_named(gain_over, statistics)
    if len(names) == len(statistics):
        raise InputError("gain_over names every statistic, which leaves none to add to them")
    return names or list(statistics)[:1]


class PointName(NamedTuple):
    """One point of a statistic or a stretch of them, by coordinate."""

    statistic: str  # empty if there is only one
    first: tuple[float, ...]  # a point's coordinates
    last: tuple[float, ...]
    curve: int | None  # from 1, or None for every curve


def read_point_name(text: str) -> PointName:
    """The parts of a name of the form [STATISTIC] at X [to X] [of curve N].

    >>> read_point_name("bk at 0.1/0.1/0.2 of curve 2")
    PointName(statistic='bk', first=(0.1, 0.1, 0.2), last=(0.1, 0.1, 0.2), curve=2)
    """
    found = re.fullmatch(r"(?:(.+) )?at (\S+)(?: to (\S+))?(?: of curve (\d+))?", text.strip())
    fault = InputError(
        f"{text.strip()!r} is no name of points, such as 'pk at 0.1', 'pk at 0.1 to 0.2 of curve "
        "2' or 'bk at 0.1/0.1/0.2'"
    )
    if not found:
        raise fault
    try:
        first = tuple(map(float, found[2].split("/")))
        last = tuple(map(float, (found[3] or found[2]).split("/")))
    except ValueError:
        raise fault from None
    if len(first) != len(last):
        raise fault
    return PointName(found[1] or "", first, last, int(found[4]) if found[4] else None)
