"""Points that the forecast could not use. Its errors are those of the other points."""

from collections import defaultdict
from collections.abc import Iterator

from stablefisher.fisher.checks.evidence import Evidence
from stablefisher.fisher.result import Finding
from stablefisher.text.plain import counted, kind_of_reason, listed

_MOST_SHOWN = 8  # points that are named for one reason


def set_aside(evidence: Evidence) -> Iterator[Finding]:
    reasons = evidence.set_aside
    if not reasons:
        return
    total = len(evidence.inputs.indices)
    by_kind = defaultdict(list)
    for point in sorted(reasons):
        by_kind[kind_of_reason(reasons[point])].append(point)
    groups = "; ".join(f"{_named(points)} as {kind}" for kind, points in by_kind.items())
    cause = f"The errors are without {len(reasons)} of the {total} points. Set aside: {groups}."
    yield Finding("set aside", cause, "", False, tuple(sorted(reasons)))


def _named(points: list[int]) -> str:
    if len(points) == 1:
        return f"point {points[0]}"
    if len(points) <= _MOST_SHOWN:
        return f"points {listed(points)}"
    return f"{counted(len(points), 'point')} between {points[0]} and {points[-1]}"
