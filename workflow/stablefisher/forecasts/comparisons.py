"""The forecast made again: with fewer realizations, other selections, cuts or statistics."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import ROUND_CEILING, Context
from functools import cache
from itertools import compress
from math import ceil

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError
from stablefisher.estimator.compression import Whitening
from stablefisher.estimator.covariance import SPARE_REALIZATIONS
from stablefisher.fisher.errors import CorrectedErrors, regions_of_numbers
from stablefisher.fisher.inputs import ROUNDING, End, Problem, in_range
from stablefisher.fisher.option_types import (
    Range,
    ScanSettings,
    baseline_statistics,
    check_statistics,
    short_name,
    statistics_named,
)
from stablefisher.fisher.points import even_points, random_points, usual_size
from stablefisher.fisher.result import (
    ErrorTrend,
    Extras,
    Forecast,
    Gain,
    Gains,
    Scan,
    ScanRow,
    Selection,
    Status,
)
from stablefisher.forecasts.assemble import Assessed, assess, columns
from stablefisher.forecasts.gains import ratio_interval, sides
from stablefisher.forecasts.selection import Selector
from stablefisher.paper.derivatives import axes_of
from stablefisher.paper.estimate import papers_inputs
from stablefisher.paper.selection import NoValidPoint
from stablefisher.text.plain import listed

_STAGES = 7
# A forecast that is no larger than this takes a few seconds, and has a scan without being asked.
_FEW_POINTS, _FEW_VALUES, _FEW_PARAMETERS = 500, 10_000_000, 12
# The forecast from some of the statistics, in their order, or the reason why it can't be made.
Subset = Callable[[tuple[str, ...]], Assessed | str]


def compared(problem: Problem, whole: Assessed, extras: bool) -> Forecast:
    """The forecast with the comparisons that its settings ask for, or with all of the `extras`."""
    found = _extras(problem, whole) if extras else None
    result = _with_gains(problem, whole, extras)
    return replace(result, extras=found, scan=_scan(problem, whole, extras))


def _extras(problem: Problem, whole: Assessed) -> Extras:
    """The trends of the reported forecast, and its rivals."""
    errors, selection = whole.errors, whole.result.selection
    selector = unoptimised = whole.selector
    if problem.unsampled:
        unoptimised = Selector(papers_inputs(problem, selector.with_kinks)[1])
    inputs, size = selector.inputs, usual_size(selector.inputs)
    rivals = {selection: errors}
    names = ["auto"] if selection == "given" else ["auto", "paper", "information"]
    for name in names:
        if name != "paper" or axes_of(inputs):
            with suppress(NoValidPoint):
                rivals[name] = selector.select(name)
    rivals["even"] = selector.given(even_points(inputs, size))
    rivals["random"] = unoptimised.given(
        random_points(unoptimised.inputs, size * len(inputs.by_region))
    )
    selections = {name: _summarise(rival) for name, rival in rivals.items()}
    return Extras(_derivative_trend(errors), _covariance_trend(errors), selections)


def _summarise(errors: CorrectedErrors) -> Selection:
    points, size = errors.inputs.indices[errors.whitening.vector.points], errors.size
    return Selection(points, size, errors.standard.sigma, errors.estimate.sigma, errors.interval)


def _derivative_trend(errors: CorrectedErrors) -> ErrorTrend | None:
    """With the first seeds of the variations. A parameter with fewer keeps what it has of them."""
    means = errors.slopes.means
    if errors.unassessed.any() or not means.shares.any():
        return None
    # The fewest seeds in which every noisy parameter has two.
    fewest = (np.cumsum(means.shares > 0, axis=0) > 1).argmax(axis=0).max() + 1
    seeds = np.arange(len(means.shares))
    counts = _counts(seeds, fewest)
    stages = []
    for n in counts:
        part = means.from_seeds(seeds < n)
        stage = CorrectedErrors(
            errors.inputs, errors.unweighted, errors.slopes, errors.trials, part
        )
        stage.biases = errors.biases  # which are of the same fits, and slow to find
        stages.append(_summarise(stage))
    runs = [(fit.variation.run_realizations, fit.design.groups) for fit, *_ in errors.slopes.fits]
    rows = [max(len(np.unique(own[groups < n])) for own, groups in runs) for n in counts]
    return _trend(rows, stages)


def _covariance_trend(errors: CorrectedErrors) -> ErrorTrend:
    """With the first rows of the fiducial."""
    inputs, size = errors.inputs, errors.size
    boxes = inputs.covariance.units
    stages = {}
    longest = np.bincount(regions_of_numbers(inputs, errors.whitening)).max()
    fewest = ceil((longest + SPARE_REALIZATIONS) * len(boxes) / inputs.covariance.realizations)
    for n in _counts(boxes, max(fewest, longest + SPARE_REALIZATIONS)).tolist()[:-1]:
        fewer = inputs.with_fiducial(np.arange(n))
        whitening = Whitening(fewer.covariance.matrix, errors.whitening.vector)
        # Sparse counts may not have varied yet in the first few realizations.
        if len(whitening.kept) == size:
            part = CorrectedErrors(fewer, whitening, errors.slopes, errors.trials)
            stages[round(fewer.covariance.realizations)] = _summarise(part)
    stages[round(inputs.covariance.realizations)] = _summarise(errors)
    return _trend(list(stages), stages.values())


def _counts(groups: Ints, fewest: int) -> Ints:
    """Numbers of rows from an eighth to all, evenly in the logarithm, in whole groups."""
    ends = np.append(np.flatnonzero(np.diff(groups)) + 1, len(groups))
    wanted = np.geomspace(max(fewest, len(groups) / 8), len(groups), _STAGES)
    return np.unique(ends[np.searchsorted(ends, np.minimum(wanted - 1e-6, len(groups)))])


def _trend(counts: list[int], found: Iterable[Selection]) -> ErrorTrend:
    stages = list(found)
    return ErrorTrend(
        np.array(counts),
        np.array([stage.uncorrected for stage in stages]),
        np.array([stage.sigma for stage in stages]),
        np.array([stage.sigma_interval for stage in stages]),
    )


def _scan(problem: Problem, whole: Assessed, by_default: bool) -> Scan | None:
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


def _with_gains(problem: Problem, whole: Assessed, extras: bool) -> Forecast:
    """A joint forecast with its gains if they are asked for, and with `extras` its parts alone."""
    names, asked = tuple(problem.spans), problem.settings.gain_over
    if len(names) == 1 or not (extras or asked):
        return whole.result

    def made(statistics: tuple[str, ...]) -> Assessed | str:
        try:
            part = problem.only(statistics).changed(systematics={})
            return whole if statistics == names else assess(part)
        except InputError as error:
            return str(error)

    # Only single statistics are asked for twice, and the others' slopes need not be kept.
    single = cache(made)

    def subset(statistics: tuple[str, ...]) -> Assessed | str:
        return single(statistics) if len(statistics) == 1 else made(statistics)

    gains = _gains(names, baseline_statistics(asked, names), subset, bool(asked))
    each = {name: single((name,)) for name in names if extras}
    alone = {name: one if isinstance(one, str) else one.result for name, one in each.items()}
    return replace(whole.result, gains=gains, alone=alone)


def _gains(
    statistics: Sequence[str], baseline: Collection[str], subset: Subset, asked: bool
) -> Gains | None:
    """The table. If the baseline has no forecast, that is an error only if the user `asked`."""
    first = tuple(name for name in statistics if name in baseline)
    base = subset(first)
    if isinstance(base, str):
        if asked:
            raise InputError(f"gain_over: there is no forecast from {listed(first)} alone: {base}")
        return None
    others = tuple(name for name in statistics if name not in baseline)
    rows = []
    for added in dict.fromkeys([*((name,) for name in others), others]):
        both = subset(tuple(name for name in statistics if name in (*first, *added)))
        rows.append(_gain(first, added, base, both))
    converged, status = _converged(base.result), base.result.verdict.status
    return Gains(first, *columns(base.result), converged, status, tuple(rows))


def _gain(
    baseline: Sequence[str], added: tuple[str, ...], base: Assessed, both: Assessed | str
) -> Gain:
    before = columns(base.result)
    if isinstance(both, str):
        _, sigma, interval = before.unknown()
        text = f"No forecast can be made with {listed(added)}: {both}."
        unknown, none = (None,) * len(sigma), (False,) * len(sigma)
        return Gain(added, sigma, interval, unknown, interval, none, "not converged", text)

    after = columns(both.result)
    tops, bottoms = sides(base.errors, before.interval), sides(both.errors, after.interval)
    interval = np.array(list(map(ratio_interval, tops, bottoms)))
    converged = _converged(base.result, both.result)
    forecasts = {listed(baseline): base.result, listed([*baseline, *added]): both.result}
    status, text = _verdict(forecasts, list(compress(before.names, converged)))
    gains = tuple(
        None if np.isinf(old) and np.isinf(new) else old / new
        for old, new in zip(before.sigma.tolist(), after.sigma.tolist(), strict=True)
    )
    same = list(compress(before.names, np.isfinite(before.sigma) & (after.sigma >= before.sigma)))
    if same:
        text += f" Nothing was gained on {listed(same)}: a gain below 1 is only noise."
    return Gain(added, after.sigma, after.interval, gains, interval, converged, status, text)


def _converged(*forecasts: Forecast) -> tuple[bool, ...]:
    """(m,) whether each error has converged in all those forecasts."""
    return tuple(
        all(one.verdict.errors[name].status == "converged" for one in forecasts)
        for name in columns(forecasts[0]).names
    )


def _verdict(forecasts: dict[str, Forecast], quotable: Sequence[str]) -> tuple[Status, str]:
    """For the ratio of two forecasts, each under the names of its statistics."""
    verdicts = {name: one.verdict for name, one in forecasts.items() if not one.converged}
    if not verdicts:
        return "converged", "Both forecasts have converged."
    faults = (
        f"from {name} is {one.status}" + (f" (limit: {one.limit})" if one.limit else "")
        for name, one in verdicts.items()
    )
    assessed = all(one.status != "not assessed" for one in verdicts.values())
    lead = f"Quote only the gain on {listed(quotable)}" if quotable else "Don't quote these gains"
    text = f"{lead}: the forecast {', and that '.join(faults)}."
    return "not converged" if assessed else "not assessed", text
