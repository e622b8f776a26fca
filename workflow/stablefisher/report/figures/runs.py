"""The runs that there are and those that are planned, in parameter space."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from stablefisher.arrays import Floats, Ints
from stablefisher.design.precision import ExpectedPrecision
from stablefisher.fisher.result import Plan
from stablefisher.forecasts.analysis import Analysis
from stablefisher.report.figures.style import BLUE, GREY, INK, ORANGE, Ruler, arrange, panels
from stablefisher.text.labels import parameter_label

_MOST_PANELS = 6
_MOST_LABELS = 40
_MOST_MARKERS = 200  # of full size
_COUNT_SIZE, _MARKER = 7.5, 3.5  # in points: a count's type, and half of a marker's width
_SIDES = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])


class _Count(NamedTuple):
    """The number of seeds at one place in a panel."""

    place: tuple[float, float]
    text: str
    colour: str


def runs_figure(analysis: Analysis, precision: ExpectedPrecision, plan: Plan) -> Figure:
    """Offsets in steps for pairs of parameters, with the number of seeds at each cosmology."""
    pilot = precision.pilot
    names = [parameter_label(n, analysis.joint.parameters[n].label) for n in pilot.parameters]
    made, planned = pilot.offsets / pilot.steps, plan.offsets / pilot.steps
    moved = abs(np.vstack([made, planned]))
    # The pairs that runs move together come first.
    pairs = sorted(
        combinations(range(len(names)), 2), key=lambda pair: -moved[:, pair].prod(1).sum()
    )
    figure, all_axes = panels(min(max(len(pairs), 1), _MOST_PANELS), 3.2 if len(pairs) < 2 else 2.2)
    counts: dict[Axes, list[_Count]] = {}
    for axes, (a, b) in zip(all_axes, pairs or [(0, 0)], strict=False):
        flat = np.array([1, a != b])
        counts[axes] = [
            *_cosmologies(axes, planned[:, [a, b]] * flat, plan.seeds, ORANGE),
            *_cosmologies(axes, made[:, [a, b]] * flat, pilot.seeds, BLUE),
        ]
        axes.plot(0, 0, "+", color=INK, ms=8)
        reach = 1.3 * np.maximum(moved[:, [a, b]].max(axis=0, initial=0), 1)
        axes.set(xlim=(-reach[0], reach[0]), ylim=(-reach[1], reach[1]))
        axes.set_xlabel(f"offset of {names[a].mathtext}, in steps")
        if a == b:
            axes.set_yticks([])
            continue
        axes.set_ylabel(f"offset of {names[b].mathtext}, in steps")
        if pilot.parameters[a] in precision.parameters:
            weakest = (
                precision.directions[precision.parameters.index(pilot.parameters[a])] / pilot.steps
            )
            if weakest[a]:
                axes.axline((0, 0), (weakest[a], weakest[b]), color=GREY, ls=":", lw=0.8, zorder=0)
    legend = [
        Line2D([], [], color=INK, marker="+", ls="", label=f"fiducial ({pilot.fiducial_boxes:,})"),
        Line2D([], [], color=BLUE, marker="o", ls="", label="run"),
        Line2D([], [], color=ORANGE, marker="D", mfc="none", ls="", label="planned"),
        Line2D([], [], color=GREY, ls=":", label="degeneracy"),
    ]
    shown = [True, True, len(planned) > 0, bool(pairs)]
    arrange(figure, [entry for entry, wanted in zip(legend, shown, strict=True) if wanted])
    for axes, own in counts.items():
        _label(axes, own, Ruler(figure))
    return figure


def _cosmologies(axes: Axes, places: Floats, seeds: Ints, colour: str) -> list[_Count]:
    """Draw those that move either parameter. Where several fall together, their seeds are added."""
    moved = places.any(axis=1)
    places, which = np.unique(places[moved].round(3), axis=0, return_inverse=True)
    style: dict[str, Any]
    style = {"marker": "o"} if colour == BLUE else {"marker": "D", "mfc": "none", "ms": 6.5}
    if len(places) > _MOST_MARKERS:
        style |= {"ms": 1.0, "mew": 0, "rasterized": True}
    axes.plot(*places.T, ls="", color=colour, **style)
    totals = np.bincount(which.ravel(), seeds[moved])
    return [_Count((x, y), f"{n:,.0f}", colour) for (x, y), n in zip(places, totals, strict=True)]


def _label(axes: Axes, counts: list[_Count], ruler: Ruler) -> None:
    """Write each count on the first side of its marker where it touches nothing, if any."""
    if len(counts) > _MOST_LABELS:
        return
    to_points = 72 / axes.figure.dpi
    places = np.array([(0.0, 0.0), *(one.place for one in counts)])
    centres = axes.transData.transform(places) * to_points
    taken = [Bbox([centre - _MARKER, centre + _MARKER]) for centre in centres]
    panel = Bbox(axes.bbox.get_points() * to_points)
    for count, centre in zip(counts, centres[1:], strict=True):
        half = 72 * np.array(ruler.size(count.text, _COUNT_SIZE)) / 2
        for side in _SIDES:
            shift = side * (half + _MARKER + 1)
            box = Bbox([centre + shift - half, centre + shift + half])
            inside = panel.contains(*box.p0) and panel.contains(*box.p1)
            if inside and not box.count_overlaps(taken):
                label = axes.annotate(count.text, count.place, shift, textcoords="offset points")
                label.set(ha="center", va="center", size=_COUNT_SIZE, color=count.colour)
                taken.append(box.padded(1))
                break
