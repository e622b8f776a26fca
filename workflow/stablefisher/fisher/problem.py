"""A forecast that is still to be made, and the smaller ones that can be made from its runs.

The points outside a range, or of other statistics, are taken out of the runs before anything else
looks at them, so the forecast is exactly that of the shorter vector.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints, extent
from stablefisher.errors import InputError
from stablefisher.fisher.option_types import check_statistics, separate_volumes
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.runs import Runs, variation_of

End = Literal["low", "high"]
# An end includes the coordinates that equal it but for single precision's rounding.
ROUNDING = 2e-7
_MOST_EDGES = 12  # that a message lists


@dataclass(frozen=True)
class Problem:
    """The runs and settings of a forecast of D points, before any range is applied."""

    runs: Runs
    settings: ForecastOptions
    x: Floats  # (D, n) the coordinates, NaN where a statistic has fewer, or none
    edges: Floats  # (D, 2) of each point's bin; without one, its least and greatest coordinate
    spans: dict[str, Ints]  # each statistic's points
    small_scales: Mapping[str, End | None]  # the end at which they lie, where that is known
    diagonal: Collection[str]  # statistics whose covariance the paper takes as diagonal
    unrepeated: Runs | None = None  # with one repeat of any random draws, as the paper has them
    unsampled: Runs | None = None  # without sub-sampling, for the paper's baseline

    def changed(self, **settings: Any) -> "Problem":
        """With those settings in place of its own."""
        return replace(self, settings=self.settings.model_copy(update=settings))

    def only(self, statistics: Sequence[str]) -> "Problem":
        """Of those statistics, with the same parameters."""
        settings = self.settings
        names = tuple(name for name in self.spans if name in statistics)
        kept = np.isin(np.arange(len(self.x)), np.concatenate([self.spans[n] for n in names]))
        if settings.points and not kept[list(settings.points)].any():
            raise InputError("none of the given points is in this statistic")

        def among(these: Sequence[str]) -> tuple[str, ...]:
            return tuple(name for name in these if name in names)

        volumes = separate_volumes(settings.independent, self.spans, settings.volume_ratio)
        changes: dict[str, Any] = {
            "statistics": names,
            "range": settings.ranges(names),
            "independent": tuple(
                volume.model_copy(update={"statistics": among(volume.statistics)})
                for volume in volumes
                if among(volume.statistics)
            ),
            "amplitude": {},
            "shot_noise": {},
        }
        for name, term in settings.terms(list(self.spans)).items():
            changes[term.kind][name] = among(term.statistics)
        if len(names) == 1 and names[0] in self.diagonal:
            changes["paper_covariance"] = settings.paper_covariance or "diagonal"
        runs, places = cut_runs(self.runs, kept), np.cumsum(kept) - 1
        # Another statistic's nuisance parameter has a slope of exactly zero in these points.
        idle = [name for name in settings.nuisance if name in runs.parameters and _idle(runs, name)]
        changes["exact"] = (*settings.exact, *idle)
        return replace(
            self,
            runs=runs,
            unrepeated=self.unrepeated and cut_runs(self.unrepeated, kept),
            unsampled=None,
            settings=cut_settings(settings, kept).model_copy(update=changes),
            x=self.x[kept],
            edges=self.edges[kept],
            spans={name: places[self.spans[name]] for name in names},
        )


def _idle(runs: Runs, parameter: str) -> bool:
    first, *others = (c.values for c in runs.variation(parameter).cosmologies if not c.borrowed)
    return all(np.array_equal(first, values) for values in others)


def edges_of(coordinates: Floats, bin_edges: Floats | None) -> Floats:
    """(D, 2) where each point begins and ends: its bin, or else its coordinates."""
    return extent(coordinates) if bin_edges is None else bin_edges


def in_range(settings: ForecastOptions, edges: Floats, blocks: Mapping[str, Ints]) -> Bools:
    """(D,) which points lie within the settings' `range`, with both of their `edges` (D, 2)."""
    if isinstance(settings.range, dict):
        check_statistics("range", settings.range, blocks)
    inside = np.ones(len(edges), dtype=bool)
    for name, (low, high) in settings.ranges(blocks).items():
        block, which = blocks[name], name or "the statistic"
        lower, upper = edges[block].T
        if np.isnan(lower).any():
            raise InputError(
                f"range needs coordinates, but {which} has none; give it some, or choose its "
                "points by index with `exclude`"
            )
        low = -np.inf if low is None else low
        high = np.inf if high is None else high
        above_low = lower + ROUNDING * abs(lower) >= low
        below_high = upper - ROUNDING * abs(upper) <= high
        inside[block] = above_low & below_high
        if not inside[block].any():
            raise InputError(f"the range from {low:g} to {high:g} {_misses(which, edges[block])}")
    return inside


def _misses(statistic: str, edges: Floats) -> str:
    """What a range that keeps nothing should have held."""
    if (edges[:, 0] == edges[:, 1]).any():  # they are no bins
        return (
            f"holds no point of {statistic}, whose coordinates run from {edges.min():g} to "
            f"{edges.max():g}"
        )
    shown = [f"{edge:.4g}" for edge in np.unique(edges)]
    if len(shown) > _MOST_EDGES:
        shown = [*shown[:3], "…", *shown[-3:]]
    return (
        f"holds no whole bin of {statistic}, whose edges are {', '.join(shown)}; widen the range, "
        "or measure narrower bins"
    )


def cut_runs(runs: Runs, inside: Bools) -> Runs:
    """The runs with only those points."""
    if inside.all():
        return runs
    fiducial, variations = runs.fiducial.compress(inside, axis=1), []
    for variation in runs.variations:
        # Whether the fiducial may stand in for a missing offset 0 is judged anew on these points.
        own = [c for c in variation.cosmologies if not c.borrowed]
        own = [replace(c, values=c.values.compress(inside, axis=1)) for c in own]
        steps = dict(zip(variation.parameters, variation.steps.tolist(), strict=True))
        if variation.hypercube:
            variations.append(replace(variation, cosmologies=tuple(own)))
        else:
            variations.append(variation_of(variation.parameters, own, fiducial, steps))
    source = runs.source.of_points(inside)
    return replace(runs, fiducial=fiducial, variations=tuple(variations), source=source)


def cut_settings(settings: ForecastOptions, inside: Bools) -> ForecastOptions:
    """The settings with the indices of `points` and `exclude` among the points inside."""
    places = np.cumsum(inside) - 1

    def among_inside(given: Iterable[int | str]) -> tuple[int | str, ...]:
        kept = [k for k in given if isinstance(k, str) or inside[k]]
        return tuple(k if isinstance(k, str) else int(places[k]) for k in kept)

    points, exclude = among_inside(settings.points or ()), among_inside(settings.exclude)
    if settings.points and not points:
        raise InputError("none of `points` is within the range")
    return settings.model_copy(update={"points": points or None, "exclude": exclude})
