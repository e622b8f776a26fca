"""Each error against a scale cut. Every row is the forecast that its `range` would give."""

from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, Context

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError
from stablefisher.fisher.inputs import ROUNDING, End, Problem, in_range
from stablefisher.fisher.option_types import (
    Range,
    ScanSettings,
    check_statistics,
    short_name,
    statistics_named,
)
from stablefisher.fisher.result import Forecast, Scan, ScanRow
from stablefisher.forecasts.assemble import Assessed, assess, columns

# A forecast that is no larger than this takes a few seconds, and has a scan without being asked.
_FEW_POINTS, _FEW_VALUES, _FEW_PARAMETERS = 500, 10_000_000, 12


def scan_of(problem: Problem, whole: Assessed, by_default: bool) -> Scan | None:
    """The scan that the settings ask for. `whole` is the forecast with their own `range`.

    With `by_default`, a small forecast that has a range gets one even if they don't ask.
    """
    asked, ranges = problem.settings.scan, problem.settings.ranges(problem.spans)
    if asked is False or (asked is None and not (by_default and ranges and _small(whole))):
        return None
    settings = asked if isinstance(asked, ScanSettings) else ScanSettings()
    statistics = _statistics(problem, settings.statistics, ranges)
    end = settings.end or _end(problem, statistics, ranges)
    scanned = np.concatenate([problem.spans[name] for name in statistics])
    limits = [ranges.get(name, (None, None)) for name in statistics]
    if isinstance(settings.cuts, int):
        inside = problem.edges[scanned[whole.result.in_range[scanned]]]
        cuts = _spread_cuts(inside, settings.cuts, end, [own[end == "high"] for own in limits])
    else:
        cuts = _checked_cuts(settings.cuts, limits, end)
    if asked is None and len(cuts) < 2:
        return None

    rows = []
    for cut in cuts:
        moved = {name: _moved(own, cut, end) for name, own in zip(statistics, limits, strict=True)}
        shorter = problem.changed(range=ranges | moved)
        rows.append(_row(cut, shorter, scanned, whole.result))
    return Scan(tuple(statistics), end, columns(whole.result).names, tuple(rows))


def _row(cut: float, problem: Problem, scanned: Ints, whole: Forecast) -> ScanRow:
    points = 0
    try:
        inside = in_range(problem.settings, problem.edges, problem.spans)
        points = int(inside[scanned].sum())
        result = (
            whole
            if np.array_equal(inside, whole.in_range)
            else assess(problem.changed(systematics={})).result
        )
    except InputError as error:
        (_, sigma, interval), text = columns(whole).unknown(), f"No forecast at this cut: {error}."
        return ScanRow(cut, points, sigma, interval, "not converged", text, "")
    (_, sigma, interval), verdict = columns(result), result.verdict
    return ScanRow(cut, points, sigma, interval, verdict.status, verdict.text, result.compression)


def _small(whole: Assessed) -> bool:
    inputs = whole.errors.inputs
    varied = sum(c.values.size for variation in inputs.variations for c in variation.cosmologies)
    return (
        len(inputs.coordinates) <= _FEW_POINTS
        and inputs.runs.fiducial.size + varied <= _FEW_VALUES
        and len(inputs.parameters) <= _FEW_PARAMETERS
    )


def _statistics(problem: Problem, keys: Sequence[str], ranges: Mapping[str, Range]) -> list[str]:
    """Those whose cut moves."""
    first_x = problem.x[:, 0]
    placed = [name for name, span in problem.spans.items() if not np.isnan(first_x[span]).any()]
    check_statistics("scan", keys, problem.spans)
    names = statistics_named(keys, problem.spans)
    unplaced = [name for name in names if name not in placed]
    if unplaced or not placed:
        which = unplaced[0] if unplaced else "the statistic"
        raise InputError(f"scan needs coordinates, but {which} has none")
    if names:
        return names
    scales = problem.small_scales
    # A statistic with a range comes first, and then one whose coordinate is known to be a scale.
    first = min(placed, key=lambda name: (name not in ranges, scales.get(name) is None))
    alike = statistics_named([short_name(first)], placed) or [first]
    if not isinstance(problem.settings.range, dict) and ranges:
        alike = placed  # one range for all says that they share a coordinate
    return [name for name in alike if scales.get(name) == scales.get(first)]


def _end(problem: Problem, statistics: Sequence[str], ranges: Mapping[str, Range]) -> End:
    """That with the small scales. If they are unknown, the one end that the range sets, or high."""
    ends = {end for end in map(problem.small_scales.get, statistics) if end}
    if len(ends) > 1:
        raise InputError(
            f"scan: {' and '.join(statistics)} have their small scales at opposite ends, so they "
            "can't share a cut"
        )
    low, high = ranges.get(statistics[0], (None, None))
    return ends.pop() if ends else "low" if low is not None and high is None else "high"


def _spread_cuts(
    edges: Floats, count: int, end: End, limits: Sequence[float | None]
) -> list[float]:
    """Round numbers that keep about equal shares of the points with these edges (n, 2), up to all.

    >>> k, r = np.arange(1, 21) * 0.0157, np.geomspace(5.5, 150, 12)
    >>> _spread_cuts(np.column_stack([k, k]), 4, "high", [None])
    [0.07, 0.15, 0.22, 0.32]
    >>> _spread_cuts(np.column_stack([r, r]), 3, "low", [5.0])
    [5.0, 20.0, 80.0]
    >>> _spread_cuts(np.array([[0.042, 0.126], [0.126, 0.209]]), 2, "high", [None])
    [0.13, 0.21]
    """
    sign = 1 if end == "high" else -1
    x = np.unique((sign * edges).max(axis=1))  # how far a cut must reach to keep each point
    beyond = np.append(x[1:], x[-1] + (x[-1] - x[-2] if len(x) > 1 else abs(x[-1]) / 10))
    places = np.unique(np.ceil(np.arange(1, count + 1) * len(x) / count).astype(int) - 1)
    # A cut may move by a quarter of the way to the next, if it finds a rounder number there.
    slack = np.where(places < len(x) - 1, len(x) // (4 * count), 0)
    # A cut stays close to a bin's edge, since that is where the data end.
    binned = (edges[:, 0] < edges[:, 1]).any()
    furthest = x + (beyond - x) / 4 if binned else beyond
    cuts = list(map(_roundest, x[places - slack].tolist(), furthest[places + slack].tolist()))
    last = max(np.inf if limit is None else sign * limit for limit in limits)
    if last < beyond[-1]:
        cuts[-1] = last
    return sorted({sign * cut + 0.0 for cut in cuts})


def _roundest(kept: float, dropped: float) -> float:
    """The number with fewest digits that is at least `kept`, and short of `dropped`."""
    for digits in range(1, 8):
        rounding = Context(prec=digits, rounding=ROUND_CEILING)
        cut = float(rounding.create_decimal(kept - ROUNDING / 2 * abs(kept)))
        if cut < dropped - 2 * ROUNDING * abs(dropped):
            return cut
    return kept


def _checked_cuts(cuts: Sequence[float], limits: Sequence[Range], end: End) -> list[float]:
    """The user's cuts, rising. Each must lie within the range of some statistic that it cuts."""
    for cut in cuts:
        if all(_moved(own, cut, end)[end == "high"] != cut for own in limits):
            raise InputError(
                f"scan: the cut {cut:g} lies beyond the range, which ends at "
                f"{limits[0][end == 'high']:g}; widen the range, or leave that cut out"
            )
    return sorted(set(cuts))


def _moved(ends: Range, cut: float, end: End) -> Range:
    """The range with one end moved inwards to the cut."""
    low, high = ends
    if end == "high":
        return low, cut if high is None else min(cut, high)
    return cut if low is None else max(cut, low), high
