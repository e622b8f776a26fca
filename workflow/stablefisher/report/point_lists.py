"""Sets of points in words, by the names that a record of forecast.json gives them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import groupby

from stablefisher.report.columns import Record
from stablefisher.text.plain import kind_of_reason

_SHORTEST_RUN = 4  # of neighbouring points that is written "first to last"


def list_points(record: Record, points: Iterable[int]) -> str:
    """Such as "2.5, 4 to 9", or "vvf 2.5, 4 to 9; hmf 13.05" in a joint forecast."""
    chosen, phrases = set(points), []
    for statistic, described in record["statistics"].items():
        words: list[str] = []
        numbered = enumerate(described["point_names"], described["first_point"])
        for is_chosen, run in groupby(numbered, key=lambda point: point[0] in chosen):
            names = [name for _, name in run] if is_chosen else []
            words += [f"{names[0]} to {names[-1]}"] if len(names) >= _SHORTEST_RUN else names
        if words:
            lead = f"{statistic} " if len(record["statistics"]) > 1 else ""
            phrases.append(lead + ", ".join(words))
    return "; ".join(phrases)


def by_reason(record: Record, reasons: Mapping[str, str]) -> list[tuple[str, int, str]]:
    """Each kind of reason, with the number of its points and their list; the commonest first."""
    points = defaultdict(list)
    for point, reason in reasons.items():
        points[kind_of_reason(reason)].append(int(point))
    ranked = sorted(points.items(), key=lambda item: -len(item[1]))
    return [(reason, len(some), list_points(record, some)) for reason, some in ranked]
