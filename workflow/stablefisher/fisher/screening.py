"""The rows and the points that a forecast can't take as they are: damaged, copied or constant.

Even one row that a failed job or a wrong file made can dominate a covariance or a slope, and no
number of further simulations would mend it. A heavy tail has realizations at every distance from
the median, so only those beyond a wide gap are refused.
"""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple
from zlib import adler32, crc32

import numpy as np
from scipy import ndimage

from stablefisher.arrays import Bools, Floats, Ints, thinned
from stablefisher.errors import InputError
from stablefisher.estimator.matrices import DEPENDENT, correlation, divide, submatrix
from stablefisher.fisher.runs import CosmologyRuns, Runs, Variation, numbered
from stablefisher.fisher.tuning import SATURATED
from stablefisher.text.plain import listed

# A damaged realization is this many standard deviations from the median,
FAR = 15.0
# and this many times as far as any sound one,
GAP = 6.0
# in at least this share of a statistic's points.
SHARE = 0.25

_MAD_TO_SIGMA = 1.4826
_FEWEST_FOR_SCATTER = 10
_FEWEST_FOR_MEDIAN = 3
_FEWEST_ZEROS = 3
_MOST_POINTS = 200  # enough to tell a share of them
# As a share of the fiducial scatter. The differences of runs without noise scatter by rounding.
_LEAST_NOISE = 0.01
_FEW = 0.05  # so small a share of an offset's rows may be unchanged by its step
_POINTS = 50  # enough to tell how often two realizations agree by chance


class Distances(NamedTuple):
    """How far each row of one cosmology, or of the change between two, is from the median row."""

    where: str
    seeds: Sequence[Hashable]
    sigmas: Floats  # (rows,)
    usual: float = 0.0  # a distance that is known to be sound

    @property
    def limits(self) -> Floats:
        """The distance that would set apart the farthest row, the two farthest, and so on.

        At most a third of the rows can be set apart.
        """
        next_farthest = np.sort(self.sigmas)[::-1][1 : 1 + len(self.sigmas) // 3]
        return np.maximum(FAR, GAP * np.maximum(next_farthest, self.usual))

    @property
    def wild(self) -> Bools:
        """(rows,) which lie beyond a gap."""
        limits = self.limits
        farthest = np.sort(self.sigmas)[::-1][: len(limits)]
        return self.sigmas > limits[farthest > limits].min(initial=np.inf)


def refuse_damaged(runs: Runs, statistics: Mapping[str, Ints], nuisance: Collection[str]) -> None:
    """Raise `InputError`, naming the seeds, if any realization is damaged.

    Args:
        runs: The suite, as `runs_of` gives it.
        statistics: The points that the forecast may use of each statistic, by its name.
        nuisance: The parameters whose step may change some realizations and not others.
    """
    for name, every in statistics.items():
        if not len(every):
            continue
        points = every[thinned(len(every), _MOST_POINTS)]
        statistic = name or "the statistic"
        _refuse_zeros(runs, points, statistic)
        for one in distances(runs, points, nuisance):
            wild = one.wild
            if wild.any():
                raise InputError(
                    f"for {_seeds(one.seeds, wild)}, {statistic} {one.where} is "
                    f"{one.sigmas[wild].min():,.0f} or more standard deviations from the median in "
                    f"many points. The other seeds are within {one.sigmas[~wild].max():.2g}. Look "
                    "for a failed measurement, another unit, or a file of another seed, redshift "
                    "or cosmology, and measure it again or leave the seed out. If the values are "
                    "right, leave out the points that stray so far, with `exclude` or `range`"
                )


def distances(runs: Runs, points: Ints, nuisance: Collection[str]) -> Iterator[Distances]:
    """Those at each cosmology, the fiducial first, and then those of seed-matched changes."""
    if len(runs.fiducial) < _FEWEST_FOR_SCATTER:
        return
    unit = _scatter(runs.fiducial[:, points])

    def tamed(values: Floats) -> Floats:
        """Nearly the logarithm, in which a moment's tail is short and a wrong unit is still far."""
        return np.arcsinh(divide(values, unit))

    scatter, usual = _scatter(tamed(runs.fiducial[:, points])), 0.0
    for where, seeds, measured in _cosmologies(runs, points):
        values = tamed(measured)
        # A point that most realizations share one value of has no scatter to judge by.
        scale = np.where(scatter > 0, np.maximum(scatter, _scatter(values)), 0)
        found = Distances(where, seeds, _sigmas(values, scale), usual)
        usual = usual or float(found.sigmas.max())
        yield found
    # Cosmic variance cancels from a change, so it shows faults that the scatter would hide.
    for variation in runs.variations:
        if variation.parameters[0] in nuisance:
            continue
        for where, realizations, changes in _changes(variation, points, tamed):
            noise = _scatter(changes)
            scale = np.where(noise > 0, np.maximum(noise, _LEAST_NOISE * scatter), 0)
            # One sub-box jumps if a cluster in it splits in two, but a wrong file changes them all.
            sigmas, boxes = _sigmas(changes, scale), runs.seeds[realizations]
            by_seed = np.asarray(ndimage.median(sigmas, boxes, index=boxes))
            yield Distances(where, _labels(runs, realizations), by_seed)


def _refuse_zeros(runs: Runs, points: Ints, statistic: str) -> None:
    """Zeros need not be far from a noisy statistic, but they are no measurement."""
    for where, seeds, values in _cosmologies(runs, points):
        blank = np.count_nonzero(values, axis=1) == 0
        if not blank.any() or blank.mean() > 1 / 3:
            continue
        # Sparse counts may be all zero by chance, but then they are often zero in other rows.
        never_zero = values[~blank].all(axis=0)
        whole = (values == np.rint(values)).all(axis=0)
        enough = len(values) >= _FEWEST_FOR_SCATTER
        if (never_zero & (enough | ~whole)).sum() >= _FEWEST_ZEROS:
            raise InputError(
                f"for {_seeds(seeds, blank)}, {statistic} {where} is all zeros, which it is for "
                "no other seed. Measure it again, or leave the seed out"
            )


def _cosmologies(runs: Runs, points: Ints) -> Iterator[tuple[str, Sequence[Hashable], Floats]]:
    """Words for each cosmology that has enough rows to compare, with their seeds and values."""
    yield "at the fiducial cosmology", runs.fiducial_labels, runs.fiducial[:, points]
    for variation in runs.variations:
        if variation.hypercube:  # whose cosmologies have too few rows to be judged one by one
            realizations = np.concatenate([one.realizations for one in variation.varied])
            values = np.concatenate([one.values for one in variation.varied])
            yield "in the hypercube", _labels(runs, realizations), values[:, points]
            continue
        for one in variation.cosmologies:
            if not one.borrowed and len(one.values) >= _FEWEST_FOR_MEDIAN:
                where = f"with {variation.describe(one)}"
                yield where, _labels(runs, one.realizations), one.values[:, points]


def _changes(
    variation: Variation, points: Ints, tamed: Callable[[Floats], Floats]
) -> Iterator[tuple[str, Ints, Floats]]:
    """Each realization's change from the cosmology nearest the fiducial to each of the others."""
    own = [one for one in variation.cosmologies if not one.borrowed]
    own = [one for one in own if len(one.values) >= _FEWEST_FOR_SCATTER]
    if not own:
        return
    start = min(own, key=lambda one: abs(one.offsets / variation.steps).sum())
    for end in own:
        shared = np.intersect1d(start.realizations, end.realizations)
        if end is not start and len(shared) >= _FEWEST_FOR_SCATTER:
            before, after = (tamed(one.only(shared).values[:, points]) for one in (start, end))
            ends = f"{variation.describe(start)} to {variation.describe(end)}"
            yield f"changes from {ends} by an amount that", shared, after - before


def _scatter(values: Floats) -> Floats:
    """(points,) a standard deviation that a few wild rows don't change."""
    deviations = abs(values - np.median(values, axis=0))
    return np.asarray(_MAD_TO_SIGMA * np.median(deviations, axis=0))


def _sigmas(values: Floats, scale: Floats) -> Floats:
    """(rows,) the distance from the median that each row reaches in `SHARE` of the points."""
    if not scale.any():
        return np.zeros(len(values))
    deviations = abs(values - np.median(values, axis=0))[:, scale > 0] / scale[scale > 0]
    return np.asarray(np.quantile(deviations, 1 - SHARE, axis=1, method="lower"))


def _labels(runs: Runs, realizations: Ints) -> list[Hashable]:
    return [runs.labels[k] for k in runs.seeds[realizations]]


def _seeds(labels: Sequence[Hashable], rows: Bools, most: int = 10) -> str:
    distinct = list(dict.fromkeys(labels[k] for k in np.flatnonzero(rows).tolist()))
    if len(distinct) > most:
        return "seeds " + listed([*distinct[:most], f"{len(distinct) - most} more"])
    return f"seed {distinct[0]}" if len(distinct) == 1 else f"seeds {listed(distinct)}"


def fingerprints(rows: Floats) -> list[int]:
    """A number for each row, which is the same for equal rows."""
    return [crc32(data) << 32 | adler32(data) for data in (row.tobytes() for row in rows)]


def without_copies(runs: Runs, nuisance: Collection[str]) -> tuple[Runs, int]:
    """The runs with each realization once, and how many rows were copies.

    Raises `InputError` if all the runs of one cosmology are those of another. The step of a
    `nuisance` parameter moves a few tracers, so it may leave many rows as the fiducial has them.
    """
    kept = _originals(runs.fiducial)
    copies = len(runs.fiducial) - len(kept)
    fiducial = set(fingerprints(runs.fiducial))
    chance = len(runs.fiducial) * _chance(runs.fiducial)
    variations = []
    for variation in runs.variations:
        allowed = 1.0 if variation.parameters[0] in nuisance else _FEW
        _refuse_copied_offsets(variation, fiducial, chance, allowed)
        variations.append(_each_once(variation))
        copies += len(variation.realizations) - len(variations[-1].realizations)
    if len(kept) < len(runs.fiducial):
        runs = runs.with_fiducial(kept)
    source = runs.source
    if source.rows is not None and source.boxes is not None:
        kept = _originals(source.rows)
        copies += len(source.rows) - len(kept)
        source = replace(source, rows=source.rows[kept], boxes=numbered(source.boxes[kept]))
    return replace(runs, variations=tuple(variations), source=source), copies


def _chance(rows: Floats) -> float:
    """The chance that two realizations agree in every point, as small whole numbers can."""
    n, chances = len(rows), []
    for values in rows[:, thinned(rows.shape[1], _POINTS)].T:
        counts = np.unique(values, return_counts=True)[1]
        chances.append((counts * (counts - 1)).sum() / max(n * (n - 1), 1))
    # Sparse points are correlated through their zeros, so their chances don't multiply.
    return float(np.prod(chances) if min(chances) < 0.3 else min(chances))


def _originals(rows: Floats) -> Ints:
    """The first of each set of equal rows, or all rows if chance can explain that they agree."""
    marks = np.array(fingerprints(rows), dtype=np.uint64)
    _, first, counts = np.unique(marks, return_index=True, return_counts=True)
    equal = (counts * (counts - 1)).sum()
    if not equal or 100 * _chance(rows) * len(rows) ** 2 > equal:
        return np.arange(len(rows))
    return np.sort(first)


def _each_once(variation: Variation) -> Variation:
    """Without the runs that repeat an earlier one of their cosmology."""
    kept = (
        c if c.borrowed or len(c.values) == 1 else c.only(c.realizations[_originals(c.values)])
        for c in variation.cosmologies
    )
    return replace(variation, cosmologies=tuple(kept))


def _refuse_copied_offsets(
    variation: Variation, fiducial: set[int], chance: float, allowed: float
) -> None:
    """`allowed` is the share of an offset's rows that may be among the `fiducial` ones."""
    # Borrowed rows, and those that stand for a mean derivative, were not measured.
    own = [cosmology for cosmology in variation.cosmologies if cosmology.rows is not None]
    marks = [tuple(sorted(fingerprints(cosmology.values))) for cosmology in own]
    # A parameter that has no effect is legitimate. Its error is unbounded.
    if len(set(marks)) == 1:
        return
    first: dict[tuple[int, ...], CosmologyRuns] = {}
    for cosmology, mark in zip(own, marks, strict=True):
        source = first.setdefault(mark, cosmology)
        share, which = np.mean([row in fiducial for row in mark]), "the"
        # Matched rows of counts often agree, so only all of them can be known for copies.
        some = share > allowed and len(np.unique(cosmology.values[:, 0])) > 0.95 * len(mark) > 4
        if cosmology.offsets.any() and chance < 0.01 and (share == 1 or some):
            original, which = "the fiducial's", "the" if share == 1 else f"{share:.0%} of the"
        elif source is not cosmology:
            original = f"those of {variation.describe(source)}"
        else:
            continue
        raise InputError(
            f"{which} rows of {variation.describe(cosmology)} are copies of {original}: check "
            "which simulations they were measured in"
        )


def unusable_points(
    fiducial: Floats, matrix: Floats, points: Ints, keep_saturated: bool, name: Callable[[int], str]
) -> dict[int, str]:
    """Those of `points` that are constant, saturated or repeat an earlier one, with the reason."""
    n = len(fiducial)
    flat = np.diag(matrix)[points] == 0
    # A value that most realizations share is the median of any fair sample of them.
    usual = np.median(fiducial[:: max(1, n // 200)], axis=0)
    repeats = (fiducial == usual).sum(axis=0)[points]
    saturated = ~flat & (repeats > SATURATED * n) & (not keep_saturated)
    alike = abs(correlation(submatrix(matrix, points))) > 1 - DEPENDENT / 2
    twins = np.tril(alike, -1) & ~saturated
    reasons = {}
    for i in np.flatnonzero(flat | saturated | twins.any(axis=1)):
        if flat[i]:
            reason = "constant"
        elif saturated[i]:
            reason = f"saturated: one value in {repeats[i]} of {n} realizations"
        else:
            reason = f"duplicate of {name(points[twins[i].argmax()])}"
        reasons[int(points[i])] = reason
    return reasons
