"""Each error against a scale cut, such as k_max."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from stablefisher.arrays import Floats
from stablefisher.report.columns import Column, Record
from stablefisher.report.comparison import Comparison
from stablefisher.report.figures.style import (
    GREY,
    PALETTE,
    arrange,
    figure_text,
    log_range,
    log_ticks,
    panels,
)
from stablefisher.text.labels import cut_label
from stablefisher.text.numbers import UNBOUNDED, as_float

Curves = Mapping[str, tuple[Record, str]]  # by label, a scan and its colour


def scan_figures(comparison: Comparison) -> Iterator[Figure]:
    """One figure for the forecasts that scan each kind of cut, in the corner plot's colours."""
    kinds: dict[tuple[str, str], dict[str, tuple[Record, str]]] = {}
    for (label, record), colour in zip(comparison.records.items(), cycle(PALETTE)):
        scan = record.get("scan")
        if scan:
            kinds.setdefault((scan["coordinate"], scan["end"]), {})[label] = scan, colour
    for kind, curves in kinds.items():
        names = {name for scan, _ in curves.values() for name in scan["parameters"]}
        shown = [column for name, column in comparison.parameters.items() if name in names]
        yield _figure(curves, shown, cut_label(*kind).mathtext)


def _figure(curves: Curves, shown: Sequence[Column], cut: str) -> Figure:
    figure, all_axes = panels(len(shown), height=1.9)
    rows = [row for scan, _ in curves.values() for row in scan["rows"]]
    cuts = np.array([row["cut"] for row in rows])
    log = all(scan["log"] for scan, _ in curves.values()) and cuts.min() > 0
    log = log and cuts.max() > 3 * cuts.min()
    unbounded = False
    for axes, column in zip(all_axes, shown, strict=True):
        own = [(*_errors(scan, column.name), colour) for scan, colour in curves.values()]
        sigma, ends = (np.concatenate([one[k] for one in own]) for k in (1, 2))
        low, high = log_range(sigma, ends)
        # An interval's upper end may be of any size.
        high = min(high, 4 * log_range(sigma, ends[:, 0])[1]) * (
            1.5 if np.isinf(sigma).any() else 1
        )
        axes.set(yscale="log", ylim=(low, high), xscale="log" if log else "linear")
        axes.set(xlabel=cut, ylabel=rf"$\sigma$({column.label.mathtext})")
        for order, curve in enumerate(own):
            _curve(axes, *curve, top=0.95 - 0.05 * order)
        unbounded |= bool(np.isinf(sigma).any())
        log_ticks(axes.yaxis, most=5)
        if log:
            log_ticks(axes.xaxis, most=5)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))

    legend: list[Artist] = [
        Line2D([], [], color=colour, marker="o", ms=3.5, label=figure_text(label))
        for label, (_, colour) in curves.items()
        if label
    ]
    if any(row["status"] != "converged" for row in rows):
        legend.append(
            Line2D([], [], color=GREY, ls="--", marker="o", mfc="w", label="not converged")
        )
    if unbounded:
        legend.append(Line2D([], [], color=GREY, ls="", marker="^", mfc="w", label=UNBOUNDED))
    arrange(figure, legend)
    return figure


def _errors(scan: Record, name: str) -> tuple[Floats, Floats, Floats, Floats]:
    """The cuts, the errors, their intervals, and the errors again with NaN if not converged."""
    k = scan["parameters"].index(name) if name in scan["parameters"] else None
    rows = scan["rows"] if k is not None else []
    sigma = np.array([as_float(row["sigma"][k]) for row in rows])
    ends = np.reshape([as_float(end) for row in rows for end in row["sigma_interval"][k]], (-1, 2))
    converged = [row["status"] == "converged" for row in rows] & np.isfinite(sigma) if rows else []
    return np.array([row["cut"] for row in rows]), sigma, ends, np.where(converged, sigma, np.nan)


def _curve(
    axes: Axes,
    cuts: Floats,
    sigma: Floats,
    ends: Floats,
    converged: Floats,
    colour: str,
    top: float,
) -> None:
    bottom, ceiling = axes.get_ylim()
    low, high = np.clip(ends, bottom / 10, 10 * ceiling).T
    known = (ends[:, 0] > 0) & np.isfinite(ends[:, 0])
    axes.fill_between(cuts, low, high, where=known.tolist(), color=colour, alpha=0.18, lw=0)
    axes.vlines(cuts[known], low[known], high[known], color=colour, alpha=0.4, lw=0.7)
    bounded = np.where(np.isfinite(sigma), sigma, np.nan)
    axes.plot(cuts, bounded, "o--", color=colour, mfc="w", ms=3.5, lw=0.9)
    axes.plot(cuts, converged, "o-", color=colour, ms=3.5)
    lost, edge = cuts[np.isinf(sigma)], axes.get_xaxis_transform()
    axes.plot(lost, np.full(len(lost), top), "^", color=colour, mfc="w", transform=edge)
