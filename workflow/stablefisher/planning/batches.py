"""Cutting work into batches, in a way that keeps the batches already finished."""

import math
from collections.abc import Iterable, Sequence

from stablefisher.ranges import format_ranges, parse_ranges

_LONGEST_NAME = 120  # a batch names a folder


def split(numbers: Sequence[int], size: int) -> list[str]:
    """The fewest batches of at most `size`, as even as can be.

    >>> split(range(1, 11), 4)
    ['1-3', '4-6', '7-10']
    """
    count = math.ceil(len(numbers) / size)
    batches = []
    for index in range(count):
        part = numbers[index * len(numbers) // count : (index + 1) * len(numbers) // count]
        name = format_ranges(part)
        batches += [name] if len(name) <= _LONGEST_NAME else split(part, len(part) // 2)
    return batches


def cover(
    seeds: Iterable[int], finished: Iterable[str], size: int, apart: Iterable[int] = ()
) -> list[str]:
    """Batches that hold each seed once: finished ones where they fit, and new ones for the rest.

    The seeds of `apart`, which need more work, share no new batch with the others.

    >>> cover(range(1, 9), ["1-3", "2", "8-9"], size=10)
    ['1-3', '4-8']
    >>> cover(range(1, 9), [], size=10, apart=[1, 2])
    ['1-2', '3-8']
    """
    left, kept = set(seeds), []
    for name in sorted(finished, key=lambda name: (-len(parse_ranges(name)), name)):
        members = parse_ranges(name)
        if left.issuperset(members):
            left.difference_update(members)
            kept.append(name)
    first = left.intersection(apart)
    new = split(sorted(first), size) + split(sorted(left - first), size)
    return sorted(kept + new, key=parse_ranges)
