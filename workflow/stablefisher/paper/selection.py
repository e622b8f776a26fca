"""The paper's points: its validity cuts, a rule that finds them, and the steadiest valid set."""

from bisect import bisect_left
from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints, thinned
from stablefisher.errors import InputError
from stablefisher.estimator.matrices import independent
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.options import Line
from stablefisher.fisher.points import share_out, usual_size
from stablefisher.fisher.result import Cuts, Diagnostics
from stablefisher.paper.derivatives import Axes, diagnose
from stablefisher.paper.divergence import mean_kl

# The strictest threshold in the paper. Below it every realization tends to agree on the sign.
_LOWEST_Z = 1.0
# Differences in X or Y of less than this many dex don't make a point an outlier.
_LEAST_SPREAD = 0.05
MAX_EXHAUSTIVE_SETS = 200_000
# Every equally spaced set of 13 is tried for up to 350 valid points, and an even sample beyond.
MAX_STRIDE_SETS = 5_000
_NO_CUT_HELPS = "No threshold helps: leave z_max and lines unset, or give points."


def paper_points(
    axes: Axes, diagnosed: dict[str, Diagnostics] | None = None
) -> tuple[Ints, tuple[Cuts, ...]]:
    """The paper's selection, made within each statistic, and the cuts that led to it.

    `diagnosed` is what `diagnose` gives, if that is already known.
    """
    diagnosed = diagnosed or diagnose(axes)
    chosen, all_cuts = [], []
    for region in axes.regions:
        inputs = region.inputs
        every = {name: _within(diagnosed[name], inputs.in_range) for name in region.derivatives}
        # A nuisance parameter may have no slope in most points, which would make them invalid.
        found = {name: one for name, one in every.items() if name not in inputs.nuisance} or every
        for block, size in share_out(inputs, usual_size(inputs)).items():
            candidates, cuts = find_cuts(inputs, found, block, size)
            chosen.append(steadiest(region, candidates, size))
            all_cuts.append(cuts)
    points = np.concatenate(chosen)
    if not len(points):
        raise NoValidPoint(
            f"no point has slopes that are defined and agree in sign. {_NO_CUT_HELPS}"
        )
    return independent(axes.inputs.covariance.sample, points), tuple(all_cuts)


def _within(found: Diagnostics, inside: Bools) -> Diagnostics:
    x, y, z, ratio = (values[inside] for values in (found.X, found.Y, found.Z, found.R))
    return replace(found, X=x, Y=y, Z=z, R=ratio, Q=None if found.Q is None else found.Q[inside])


class NoValidPoint(InputError):
    """The user's cuts leave nothing."""


def find_cuts(
    inputs: Inputs, found: dict[str, Diagnostics], block: str, needed: int
) -> tuple[Ints, Cuts]:
    """The points of one statistic that the paper may select from, and the cuts that leave them.

    Cuts that the user didn't give are chosen so that `needed` points remain.
    """
    settings = inputs.settings
    points = np.intersect1d(inputs.blocks[block], inputs.usable)
    lines = {name: line for name, line in settings.lines.items() if name in found}
    worst_z = np.max([_z(d) for d in found.values()], axis=0)
    notes = []

    def passing(z_max: float, lines: dict[str, Line]) -> Ints:
        return points[~np.any(list(_failures(found, z_max, lines).values()), axis=0)[points]]

    def threshold(count: int, lines: dict[str, Line]) -> float:
        """The lowest Z that keeps `count` points after thinning, or else as many as any does."""
        pool = passing(np.inf, lines)
        levels = np.sort(worst_z[pool])
        enough = bisect_left(
            levels, count, key=lambda z: len(thin(inputs, pool[worst_z[pool] <= z]))
        )
        return float(levels[min(enough, len(pool) - 1)]) if len(pool) else np.inf

    wanted = max(needed, min(2 * needed, len(points) // 2))
    z_max = settings.z_max or max(_LOWEST_Z, threshold(wanted, lines))
    valid = passing(z_max, lines)
    if settings.automatic_lines and len(valid):
        fences = {name: _fence(d.X[valid], d.Y[valid]) for name, d in found.items()} | lines
        if len(thin(inputs, passing(z_max, fences))) >= needed:
            lines, valid = fences, passing(z_max, fences)
        elif fences != lines:
            notes.append("No automatic X–Y line was drawn, as too few points would remain.")

    failures = _failures(found, z_max, lines)
    if len(points) and not len(valid) and (settings.z_max or len(passing(np.inf, {}))):
        advice = _advice(inputs, found, passing(np.inf, {}), threshold(needed, lines), needed)
        removed = [
            f"{why}: {bad[points].sum()}" for why, bad in failures.items() if any(bad[points])
        ]
        raise NoValidPoint(
            f"none of the {len(points)} points{block and ' of ' + block} is valid. "
            f"Points that fail each cut: {'; '.join(removed)}. {advice}"
        )

    readmitted = points[:0]
    missing = needed - len(thin(inputs, valid))
    if missing > 0 and not settings.z_max and not settings.lines:
        rest = np.setdiff1d(points, valid)
        readmitted = np.sort(rest[np.argsort(worst_z[rest], kind="stable")[:missing]])
    if len(readmitted):
        notes.append(
            f"Only {len(valid)} points have slopes that are defined and of consistent sign, so "
            f"the {len(readmitted)} others with the lowest Z were used as well."
        )
    reasons = {
        point: inputs.set_aside.get(point)
        or next((why for why, bad in failures.items() if bad[point]), "constant")
        for point in np.setdiff1d(inputs.blocks[block], valid).tolist()
    }
    cuts = Cuts(
        block=block,
        z_max=z_max,
        z_automatic=settings.z_max is None,
        lines=lines,
        valid=inputs.indices[valid],
        readmitted=inputs.indices[readmitted],
        reasons=inputs.by_index(reasons),
        notes=tuple(notes),
    )
    return np.union1d(thin(inputs, valid), readmitted), cuts


def thin(inputs: Inputs, points: Ints) -> Ints:
    """From the first on, the points at least `min_separation` from the last one kept."""
    if not inputs.settings.min_separation:
        return points
    gap = inputs.settings.min_separation * (1 - 1e-9)
    x = inputs.coordinates.copy()
    x[:, 0] = np.where(np.isnan(x[:, 0]), range(len(x)), x[:, 0])
    kept: list[int] = []
    for point in points.tolist():
        if not kept or (abs(x[point] - x[kept[-1]]) >= gap).any():
            kept.append(point)
    return np.array(kept, dtype=np.int64)


def _z(found: Diagnostics) -> Floats:
    """Z to cut on. A mean derivative has none, and passes."""
    return found.Z if found.realizations > 1 else np.zeros_like(found.Z)


def _failures(
    found: dict[str, Diagnostics], z_max: float, lines: dict[str, Line]
) -> dict[str, Bools]:
    """{reason: which points fail}, the most basic reason first."""
    failures = {}
    for name, d in found.items():
        failures[f"undefined for {name} (a slope of zero)"] = np.isinf(d.R) | np.isinf(d.Y)
        sign, value = ("⟨R⟩", d.R) if d.Q is None else ("Q", d.Q)
        failures[f"{sign} ≤ 0 for {name}"] = (value <= 0) & np.isfinite(value)
    for name, d in found.items():
        failures[f"Z > {z_max:.3g} for {name}"] = _z(d) > z_max
    for name, line in lines.items():
        failures[f"above the X–Y line for {name}"] = _height(found[name], line) > line.intercept
    return failures


def _height(found: Diagnostics, line: Line) -> Floats:
    """The intercept of the parallel line through each point."""
    return found.Y - line.slope * np.where(np.isfinite(found.X), found.X, 0.0)


def _fence(x: Floats, y: Floats) -> Line:
    """Tukey's upper fence on X + Y, each in units of its interquartile range."""
    spread_x, spread_y = (max(np.ptp(np.percentile(v, [25, 75])), _LEAST_SPREAD) for v in (x, y))
    slope = -spread_y / spread_x
    low, high = np.percentile(y - slope * x, [25, 75])
    return Line(intercept=high + 1.5 * max(high - low, _LEAST_SPREAD), slope=slope)


def _advice(
    inputs: Inputs, found: dict[str, Diagnostics], signed: Ints, z_max: float, needed: int
) -> str:
    """What would keep enough of the `signed` points, which pass the cuts that have no threshold."""
    if not len(signed):
        return _NO_CUT_HELPS
    count = min(needed, len(signed))
    if np.isfinite(z_max):
        digit = 10 ** (np.floor(np.log10(z_max)) - 2)
        return f"z_max = {np.ceil(z_max / digit) * digit:.3g} would keep enough, or all it can."
    lines = {name: line for name, line in inputs.settings.lines.items() if name in found}
    excess = np.max([_height(found[n], line) - line.intercept for n, line in lines.items()], axis=0)
    rise = np.ceil(100 * np.sort(excess[signed])[count - 1]) / 100
    return f"Raising each line's intercept by {rise:g}, with z_max unset, would keep {count}."


def candidate_sets(n_valid: int, size: int, search: str) -> Ints:
    """(sets, size) positions among the valid points, the widest stride first."""
    if search == "exhaustive":
        if comb(n_valid, size) > MAX_EXHAUSTIVE_SETS:
            raise InputError(
                f"an exhaustive search for {size} of {n_valid} valid points would try more than "
                f"{MAX_EXHAUSTIVE_SETS:,} sets: use search: stride, or cut or thin the points"
            )
        return np.array(list(combinations(range(n_valid), size)))
    widest = (n_valid - 1) // (size - 1) if size > 1 else 1
    strides = np.arange(widest, 0, -1)
    counts = n_valid - strides * (size - 1)
    starts = np.concatenate([np.arange(count) for count in counts])
    sample = thinned(len(starts), MAX_STRIDE_SETS)
    return starts[sample, None] + np.repeat(strides, counts)[sample, None] * np.arange(size)


def steadiest(axes: Axes, valid: Ints, size: int) -> Ints:
    """The `size` valid points with the least mean KL; among equals, with the smallest errors."""
    if len(valid) <= size:
        return valid
    sets = valid[candidate_sets(len(valid), size, axes.inputs.settings.search)]
    kl, volume = mean_kl(axes, sets)
    # Mean or noise-free derivatives tie at zero, and rounding error must not decide.
    return sets[np.lexsort((volume.round(6), kl.round(9)))[0]]
