"""How far a forecast can be trusted: the KL test, growth with the suite, and scatter."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from stablefisher.arrays import Floats
from stablefisher.estimator.tuning import TOLERANCE
from stablefisher.fisher.result import Convergence, ErrorTrend, Extras
from stablefisher.forecasts.analysis import Analysis
from stablefisher.report.figures.style import (
    BLUE,
    INK,
    ORANGE,
    PINK,
    WIDTH,
    arrange,
    log_range,
    log_ticks,
    new_figure,
    panels,
    say,
)
from stablefisher.text.numbers import UNBOUNDED

_STABLE = 0.1  # bits: the KL divergence that the paper calls converged
_MOST_MARKERS = 100  # of full size in one panel
_FLOOR = 1e-6  # bits: noise-free derivatives give 0, which a logarithmic axis can't show
# The marks between which an interval must lie for its error to have converged.
_ROOM: dict[str, Any] = {"color": INK, "marker": "_", "ms": 11, "mew": 0.9, "ls": ""}
_BARS: dict[str, Any] = {"color": BLUE, "fmt": "o", "mew": 0.7, "lw": 0.7}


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


def growth_figure(analysis: Analysis, extras: Extras) -> Figure:
    """Each error against the number of derivative realizations, and of covariance realizations."""
    kinds = {"derivative": extras.derivative_growth, "covariance": extras.covariance_growth}
    growths = {kind: growth for kind, growth in kinds.items() if growth}
    p = len(analysis.labels)
    width = WIDTH if len(growths) > 1 else 0.65 * WIDTH
    figure = new_figure(width, 1.0 + p * (1.7 if p < 3 else 1.15))
    grid = figure.subplots(p, len(growths), squeeze=False, sharex="col", sharey="row")
    for k, (row, label) in enumerate(zip(grid, analysis.labels, strict=True)):
        shown = [
            (g.uncorrected[:, k], g.sigma[:, k], g.sigma_interval[:, k]) for g in growths.values()
        ]
        limits = _error_range([values for some in shown for values in some], analysis, k)
        for axes, growth in zip(row, growths.values(), strict=True):
            _growth(axes, growth, k, limits)
            room = analysis.result.sigma[k] * np.array([1 - TOLERANCE, 1 + TOLERANCE])
            axes.plot(np.full(2, growth.realizations[-1]), _gaps(room), **_ROOM)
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
        legend.append(Line2D([], [], color=BLUE, marker="^", mfc="white", ls="", label=UNBOUNDED))
    arrange(figure, legend)
    return figure


def _error_range(values: list[Floats], analysis: Analysis, k: int) -> tuple[float, float]:
    """Limits that hold the errors, without following an interval's end to any height."""
    low, high = log_range(*values, analysis.result.sigma[k] * np.array([0.9, 1.1]))
    result = analysis.result
    typical = [result.sigma[k], result.sigma_interval[k, 0], result.uncorrected_sigma[k], 3 * low]
    return low, min(1.3 * high, 10 * max(value for value in typical if np.isfinite(value)))


def _growth(axes: Axes, growth: ErrorTrend, k: int, limits: tuple[float, float]) -> None:
    n, sigma = growth.realizations, growth.sigma[:, k]
    axes.set(xscale="log", yscale="log", ylim=limits, xlim=log_range(n.astype(float), margin=1.1))
    low, high = np.clip(growth.sigma_interval[:, k], limits[0] / 10, 10 * limits[1]).T
    axes.fill_between(n, low, high, color=BLUE, alpha=0.18, lw=0)
    axes.plot(n, _gaps(sigma), "o-", color=BLUE, ms=3)
    axes.plot(n, _gaps(growth.uncorrected[:, k]), "--", color=ORANGE)
    unbounded = n[np.isinf(sigma)]
    edge = axes.get_xaxis_transform()
    axes.plot(
        unbounded, np.full(len(unbounded), 0.93), "^", color=BLUE, mfc="white", transform=edge
    )
    if np.isinf(growth.uncorrected[:, k]).all() and np.isinf(low).all():
        say(axes, UNBOUNDED)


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


def _gaps(errors: Floats) -> Floats:
    """A curve breaks where it is unbounded."""
    return np.where(np.isfinite(errors), errors, np.nan)
