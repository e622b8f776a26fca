"""The values that planned runs may give each parameter."""

import math

from stablefisher.config.design import Design
from stablefisher.sources.listing import source_of

Range = tuple[float, float]


def allowed_ranges(design: Design) -> dict[str, Range]:
    """What both the config and its source of catalogues allow, for the parameters with limits."""
    ranges = {name: varied.allowed for name, varied in design.parameters.items() if varied.allowed}
    limits = source_of(design).limits() if design.catalogs else {}
    if not limits:
        return ranges
    ranges = narrowed(ranges, {name: limits[name] for name in design.parameters if name in limits})
    # Om includes Ob, so both stay on their own side of a value between their fiducial values.
    between = (design.fiducial.get("Om", math.inf) + 3 * design.fiducial.get("Ob", 0)) / 4
    if math.isfinite(between):
        apart = {"Om": (between, math.inf), "Ob": (0, 0.99 * between)}
        ranges = narrowed(ranges, {name: apart[name] for name in apart if name in ranges})
    return ranges


def narrowed(ranges: dict[str, Range], others: dict[str, Range]) -> dict[str, Range]:
    """What both allow.

    >>> narrowed({"Om": (0.2, 0.5)}, {"Om": (0.1, 0.4), "h": (0.6, 0.8)})
    {'Om': (0.2, 0.4), 'h': (0.6, 0.8)}
    """
    both = ranges | others
    for name in ranges.keys() & others.keys():
        both[name] = max(ranges[name][0], others[name][0]), min(ranges[name][1], others[name][1])
    return both
