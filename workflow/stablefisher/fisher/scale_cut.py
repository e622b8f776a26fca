"""A range of each statistic's coordinate. A point that has several needs all of them within it.

The points outside it are taken out of the runs before anything else looks at them, so the forecast
is exactly that of the shorter vector.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints, extent
from stablefisher.errors import InputError
from stablefisher.fisher.align import variation_of
from stablefisher.fisher.names import check_statistics
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.runs import Runs

# An end includes the coordinates that equal it but for single precision's rounding.
ROUNDING = 2e-7
_MOST_EDGES = 12  # that a message lists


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
    unrepeated = runs.unrepeated and cut_runs(runs.unrepeated, inside)
    return replace(
        runs, fiducial=fiducial, variations=tuple(variations), source=source, unrepeated=unrepeated
    )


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
