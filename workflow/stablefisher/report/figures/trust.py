"""How far the errors can be trusted: with fewer realizations, at other cuts, and in the runs."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.design.precision import ExpectedPrecision
from stablefisher.estimator.tuning import TOLERANCE
from stablefisher.fisher.result import Convergence, Extras, Plan
from stablefisher.forecasts.analysis import Analysis
from stablefisher.report.comparison import Comparison
from stablefisher.report.figures.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    PINK,
    WIDTH,
    Ruler,
    arrange,
    figure_text,
    log_range,
    log_ticks,
    new_figure,
    panels,
)
from stablefisher.report.records import Column, Record
from stablefisher.text.labels import cut_label, parameter_label
from stablefisher.text.numbers import UNBOUNDED, as_float

_STABLE = 0.1  # bits: the KL divergence that the paper calls converged
_MOST_MARKERS = 100  # of full size in one panel
_FLOOR = 1e-6  # bits: noise-free derivatives give 0, which a logarithmic axis can't show
# The marks between which an interval must lie for its error to have converged.
_ROOM: dict[str, Any] = {"color": INK, "marker": "_", "ms": 11, "mew": 0.9, "ls": ""}
_UNBOUNDED: dict[str, Any] = {"marker": "^", "mfc": "w", "ls": "", "label": UNBOUNDED}
_BARS: dict[str, Any] = {"color": BLUE, "fmt": "o", "mew": 0.7, "lw": 0.7}
Curves = dict[str, tuple[Record, str]]  # by label, a scan and its colour
_MOST_PANELS = 6
_MOST_LABELS = 40
_MOST_COSMOLOGIES = 200  # with markers of full size
_COUNT_SIZE, _MARKER = 7.5, 3.5  # in points: a count's type, and half of a marker's width
_SIDES = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])


def kl_figure(tests: Mapping[str, Convergence]) -> Figure:
    """Figures 3 and 8: KL divergence from the full estimate, for the optimised points first."""
    figure = new_figure(0.7 * WIDTH, 3.1)
    axes = figure.add_subplot(yscale="log")
    top = log_range(*(test.kl for test in tests.values()), np.array([_STABLE]))[1]
    legend: list[Artist] = []
    for order, ((label, test), colour) in enumerate(zip(tests.items(), (INK, PINK), strict=False)):
        low, median, high = np.clip(test.kl, _FLOOR, 10 * top).T
        dashes, at = "--" if order else "-", test.quoted
        axes.fill_between(test.realizations, low, high, color=colour, alpha=0.14, lw=0)
        legend += axes.plot(test.realizations, median, dashes, color=colour, label=label)
        bar = [[median[at] - low[at]], [high[at] - median[at]]]
        axes.errorbar(
            test.realizations[at], median[at], bar, fmt="so"[order], color=colour, capsize=3
        )
    legend.append(axes.axhline(_STABLE, color=ORANGE, ls=":", label=f"{_STABLE} bits"))
    axes.set(xlabel="realizations averaged", ylabel=r"$D_\mathrm{KL}$ [bits]")
    axes.set_ylim(top=top)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    log_ticks(axes.yaxis, most=6)
    arrange(figure, legend)
    return figure


def recovered_figure(analysis: Analysis) -> Figure:
    """What the forecast's estimator makes of each cosmology's runs, against their true values."""
    result, recovery = analysis.result, analysis.result.recovery
    bounded = np.flatnonzero(np.isfinite(result.sigma))
    figure, all_axes = panels(len(bounded), height=2.5)
    for axes, k in zip(all_axes, bounded, strict=True):
        fiducial = result.fiducial_values.get(result.parameters[k])
        true = (fiducial or 0) + recovery.true[:, k]
        found = (fiducial or 0) + recovery.recovered[:, k]
        noise = np.where(np.isfinite(recovery.noise[:, k]), recovery.noise[:, k], np.nan)
        margin = 0.08 * np.ptp(true) or result.steps[k]
        ends, sigma = np.array([true.min() - margin, true.max() + margin]), result.sigma[k]
        axes.fill_between(ends, ends - sigma, ends + sigma, color=BLUE, alpha=0.15, lw=0)
        axes.plot(ends, ends, color=INK, lw=0.7)
        moved, size = recovery.true[:, k] != 0, 4 if len(true) <= _MOST_MARKERS else 1.5
        for runs, face in ((~moved, "white"), (moved, BLUE)):
            axes.errorbar(true[runs], found[runs], noise[runs], mfc=face, ms=size, **_BARS)
        label = ("" if fiducial is not None else r"$\Delta\,$") + analysis.labels[k].mathtext
        axes.set(xlim=tuple(ends), xlabel=f"true {label}", ylabel=f"recovered {label}")
        if recovery.scatter is not None and analysis.settings.covariance_from:  # else it is 1
            text = f"boxes scatter {recovery.scatter[k]:.2f} times\nas the covariance says"
            axes.text(0.04, 0.96, text, transform=axes.transAxes, va="top", size=8)
    legend = [
        Line2D([], [], ls="", marker="o", color=BLUE, label="runs that move it"),
        Line2D([], [], ls="", marker="o", color=BLUE, mfc="white", label="other runs"),
        Patch(color=BLUE, alpha=0.15, lw=0, label=r"truth $\pm\,\sigma$"),
    ]
    arrange(figure, legend)
    return figure


class _Trend(NamedTuple):
    """One parameter's error against the number of realizations, or a scale cut."""

    x: Floats  # (n,)
    sigma: Floats  # (n,)
    interval: Floats  # (n, 2)
    converged: Bools | bool = True  # the others get open markers
    colour: str = BLUE

    def draw(self, axes: Axes, top: float = 0.95) -> None:
        """Within the limits that the axes have. Unbounded errors are marked at the height `top`."""
        x, sigma, colour = self.x, _gaps(self.sigma), self.colour
        bottom, ceiling = axes.get_ylim()
        low, high = np.clip(self.interval, bottom / 10, 10 * ceiling).T
        known = (self.interval[:, 0] > 0) & np.isfinite(self.interval[:, 0])
        axes.fill_between(x, low, high, where=known.tolist(), color=colour, alpha=0.18, lw=0)
        axes.vlines(x[known], low[known], high[known], color=colour, alpha=0.4, lw=0.7)
        axes.plot(x, sigma, "o--", color=colour, mfc="w", ms=3.5, lw=0.9)
        axes.plot(x, np.where(self.converged, sigma, np.nan), "o-", color=colour, ms=3.5)
        lost, edge = x[np.isinf(self.sigma)], axes.get_xaxis_transform()
        axes.plot(lost, np.full(len(lost), top), color=colour, transform=edge, **_UNBOUNDED)


def _error_range(trends: Sequence[_Trend], *others: Floats) -> tuple[float, float]:
    """Limits that hold the errors, without following an interval's upper end to any height."""
    sigma = np.concatenate([one.sigma for one in trends])
    ends = np.concatenate([one.interval for one in trends])
    low, high = log_range(sigma, ends, *others, margin=1.2)
    high = min(high, 4 * log_range(sigma, ends[:, 0], *others)[1])
    return low, 1.5 * high if np.isinf(sigma).any() else high


def _gaps(errors: Floats) -> Floats:
    """A curve breaks where it is unbounded."""
    return np.where(np.isfinite(errors), errors, np.nan)


def growth_figure(analysis: Analysis, extras: Extras) -> Figure:
    """Each error against the number of derivative realizations, and of covariance realizations."""
    kinds = {"derivative": extras.derivative_growth, "covariance": extras.covariance_growth}
    growths = {kind: growth for kind, growth in kinds.items() if growth}
    p = len(analysis.labels)
    width = WIDTH if len(growths) > 1 else 0.65 * WIDTH
    figure = new_figure(width, 1.0 + p * (1.7 if p < 3 else 1.15))
    grid = figure.subplots(p, len(growths), squeeze=False, sharex="col", sharey="row")
    for k, (row, label) in enumerate(zip(grid, analysis.labels, strict=True)):
        room = analysis.result.sigma[k] * np.array([1 - TOLERANCE, 1 + TOLERANCE])
        trends = [
            _Trend(one.realizations.astype(float), one.sigma[:, k], one.sigma_interval[:, k])
            for one in growths.values()
        ]
        uncorrected = [one.uncorrected[:, k] for one in growths.values()]
        limits = _error_range(trends, room, *uncorrected)
        for axes, trend, plain in zip(row, trends, uncorrected, strict=True):
            axes.set(xscale="log", yscale="log", xlim=log_range(trend.x, margin=1.1), ylim=limits)
            trend.draw(axes)
            axes.plot(trend.x, _gaps(plain), "--", color=ORANGE)
            axes.plot(np.full(2, trend.x[-1]), _gaps(room), **_ROOM)
        row[0].set_ylabel(f"σ({label.mathtext})")
        log_ticks(row[0].yaxis, most=4)
    for axes, kind in zip(grid[-1], growths, strict=True):
        axes.set_xlabel(f"{kind} realizations")
        log_ticks(axes.xaxis, most=6)
    legend = [
        Line2D([], [], color=BLUE, marker="o", label="corrected"),
        Patch(color=BLUE, alpha=0.18, lw=0, label="90% interval"),
        Line2D([], [], label=f"±{TOLERANCE:.0%}", **_ROOM),
        Line2D([], [], color=ORANGE, ls="--", label="uncorrected"),
    ]
    if any(np.isinf(growth.sigma).any() for growth in growths.values()):
        legend.append(Line2D([], [], color=BLUE, **_UNBOUNDED))
    arrange(figure, legend)
    return figure


def scan_figures(comparison: Comparison) -> Iterator[Figure]:
    """One figure for the forecasts that scan each kind of cut, in the corner plot's colours."""
    kinds: dict[tuple[str, str], Curves] = {}
    for (label, record), colour in zip(comparison.records.items(), cycle(PALETTE)):
        scan = record["scan"]
        if scan:
            kinds.setdefault((scan["coordinate"], scan["end"]), {})[label] = scan, colour
    for kind, curves in kinds.items():
        names = {name for scan, _ in curves.values() for name in scan["parameters"]}
        shown = [column for name, column in comparison.parameters.items() if name in names]
        yield _scan_figure(curves, shown, cut_label(*kind).mathtext)


def _scan_figure(curves: Curves, shown: Sequence[Column], cut: str) -> Figure:
    figure, all_axes = panels(len(shown), height=1.9)
    rows = [row for scan, _ in curves.values() for row in scan["rows"]]
    cuts = np.array([row["cut"] for row in rows])
    log = all(scan["log"] for scan, _ in curves.values()) and 0 < 3 * cuts.min() < cuts.max()
    unbounded = False
    for axes, column in zip(all_axes, shown, strict=True):
        trends = [
            _scanned(scan, scan["parameters"].index(column.name), colour)
            for scan, colour in curves.values()
            if column.name in scan["parameters"]
        ]
        axes.set(yscale="log", ylim=_error_range(trends), xscale="log" if log else "linear")
        axes.set(xlabel=cut, ylabel=rf"$\sigma$({column.label.mathtext})")
        for order, trend in enumerate(trends):
            trend.draw(axes, top=0.95 - 0.05 * order)
            unbounded |= bool(np.isinf(trend.sigma).any())
        log_ticks(axes.yaxis)
        if log:
            log_ticks(axes.xaxis)

    legend = [
        Line2D([], [], color=colour, marker="o", ms=3.5, label=figure_text(label))
        for label, (_, colour) in curves.items()
        if label
    ]
    if any(row["status"] != "converged" for row in rows):
        key = Line2D([], [], color=GREY, ls="--", marker="o", mfc="w", label="not converged")
        legend.append(key)
    if unbounded:
        legend.append(Line2D([], [], color=GREY, **_UNBOUNDED))
    arrange(figure, legend)
    return figure


def _scanned(scan: Record, k: int, colour: str) -> _Trend:
    rows = scan["rows"]
    return _Trend(
        x=np.array([row["cut"] for row in rows]),
        sigma=np.array([as_float(row["sigma"][k]) for row in rows]),
        interval=np.array([list(map(as_float, row["sigma_interval"][k])) for row in rows]),
        converged=np.array([row["status"] == "converged" for row in rows]),
        colour=colour,
    )


def scatter_figure(analysis: Analysis) -> Figure:
    """A histogram for each parameter beside a Gaussian, on a scale that shows the tails."""
    scatter = analysis.result.scatter
    figure, all_axes = panels(len(analysis.labels), height=1.7)
    x = np.linspace(scatter.edges[0], scatter.edges[-1], 200)
    area = scatter.counts[0].sum() * np.diff(scatter.edges)[0]
    gaussian = area * np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)
    top = 4 * max(scatter.counts.max(), gaussian.max())
    for axes, label, counts, skewness in zip(
        all_axes, analysis.labels, scatter.counts, scatter.skewness, strict=True
    ):
        axes.stairs(counts, scatter.edges, fill=True, color=BLUE, alpha=0.45)
        axes.plot(x, gaussian, color=INK, lw=0.9)
        axes.set(yscale="log", ylim=(0.6, top), xlim=(x[0], x[-1]), ylabel="realizations")
        axes.set_xlabel(f"estimate of {label.mathtext} / σ")
        text = f"skewness {skewness:+.2f}".replace("-", "−")
        axes.text(0.03, 0.95, text, transform=axes.transAxes, va="top", size=8)
        log_ticks(axes.yaxis, most=4)
    legend = [
        Patch(color=BLUE, alpha=0.45, lw=0, label="fiducial realizations"),
        Line2D([], [], color=INK, lw=0.9, label="Gaussian"),
    ]
    arrange(figure, legend)
    return figure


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
    if len(places) > _MOST_COSMOLOGIES:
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
