"""The runs that there are and those that are planned, in parameter space."""

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from stablefisher.arrays import Floats, Ints
from stablefisher.design.precision import ExpectedPrecision
from stablefisher.fisher.result import Plan
from stablefisher.forecasts.analysis import Analysis
from stablefisher.report.figures.style import BLUE, GREY, INK, ORANGE, arrange, panels
from stablefisher.text.labels import parameter_label

_MOST_PANELS = 6
_MOST_LABELS = 30
_MOST_MARKERS = 200  # of full size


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
    for axes, (a, b) in zip(all_axes, pairs or [(0, 0)], strict=False):
        flat = np.array([1, a != b])
        _cosmologies(axes, made[:, [a, b]] * flat, pilot.seeds, BLUE, above=True)
        _cosmologies(axes, planned[:, [a, b]] * flat, plan.seeds, ORANGE, above=False)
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
    return figure


def _cosmologies(axes: Axes, places: Floats, seeds: Ints, colour: str, above: bool) -> None:
    """Those that move either parameter. Where several fall together, their seeds are added."""
    moved = places.any(axis=1)
    places, which = np.unique(places[moved].round(3), axis=0, return_inverse=True)
    style: dict[str, Any]
    style = {"marker": "o"} if above else {"marker": "D", "mfc": "none", "ms": 6.5}
    if len(places) > _MOST_MARKERS:
        style |= {"ms": 1.0, "mew": 0, "rasterized": True}
    axes.plot(*places.T, ls="", color=colour, **style)
    if len(places) <= _MOST_LABELS:
        for place, count in zip(places, np.bincount(which.ravel(), seeds[moved]), strict=True):
            axes.annotate(
                f"{count:,.0f}",
                place,
                xytext=(0, 4 if above else -12),
                textcoords="offset points",
                ha="center",
                size=7.5,
                color=colour,
            )
