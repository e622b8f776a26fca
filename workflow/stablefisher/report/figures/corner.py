"""Corner plots of Gaussian posteriors (the paper's Figures 2, 6, 7, 9 and 10)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator, ScalarFormatter

from stablefisher.analysis.run import Analysis
from stablefisher.fisher.result import Estimate
from stablefisher.notation.numbers import UNBOUNDED, number
from stablefisher.report.figures.contours import RADIUS, contour, correlation
from stablefisher.report.figures.style import GREY, add_footnote, new_figure, say

_LINE = 0.135  # inches taken by a line of small text


@dataclass(frozen=True)
class Posterior:
    """One set of contours."""

    label: str  # mathtext
    estimate: Estimate
    colour: str
    filled: bool = False
    dashes: str = "-"


@dataclass(frozen=True)
class _Scale:
    """One parameter's axis, in units of a power of ten."""

    label: str
    unit: float
    centre: float
    half_width: float  # 0 if nothing bounds the parameter


def corner(analysis: Analysis, posteriors: Sequence[Posterior], note: str = "") -> Figure:
    """95.4% contours, with each error above its marginal. The first posterior sets the ranges."""
    scales = _scales(analysis, posteriors)
    p = len(scales)
    side = {1: 2.6, 2: 1.75, 3: 1.45}.get(p, max(6.2 / p, 0.95))
    in_corner = 0.06 * max(len(one.label) for one in posteriors) + 0.4 < (p - 1) * side + 0.1
    legend_height = 0.0 if in_corner else 0.17 * len(posteriors) + 0.1
    left, above = 0.82, _LINE * len(posteriors) + 0.1
    width = left + p * side + (0.15 if p > 1 else 0.75)
    figure = new_figure(width, 1)
    bottom = 0.7 + add_footnote(figure, f"Errors are for {analysis.volume_text}.\n{note}")
    figure.texts[0].set_y(0.005)
    tall = side if p > 1 else 1.7
    height = bottom + p * tall + above + legend_height
    figure.set_figheight(height)

    for row in range(p):
        for column in range(row + 1):
            x, y = left + column * side, bottom + (p - 1 - row) * tall
            axes = figure.add_axes((x / width, y / height, side / width, tall / height))
            if row == column:
                _marginals(axes, posteriors, row, scales[row])
                axes.yaxis.set_major_locator(NullLocator())
            else:
                _contours(axes, posteriors, (column, row), scales)
                _dress(axes.yaxis, scales[row], labelled=column == 0, at=-0.55 / side)
            _dress(axes.xaxis, scales[column], labelled=row == p - 1, at=-0.45 / tall)

    handles = [
        Line2D([], [], color=one.colour, ls=one.dashes, label=one.label) for one in posteriors
    ]
    figure.legend(
        handles=handles, loc="upper right" if in_corner else "upper center", labelspacing=0.25
    )
    return figure


def _scales(analysis: Analysis, posteriors: Sequence[Posterior]) -> list[_Scale]:
    scales = []
    for k, (known, label) in enumerate(
        zip(analysis.parameters.values(), analysis.labels, strict=True)
    ):
        errors = [one.estimate.sigma[k] for one in posteriors if np.isfinite(one.estimate.sigma[k])]
        if not errors:  # make room for the bands along a degeneracy
            information = [one.estimate.fisher[k, k] for one in posteriors]
            errors = [2 / math.sqrt(value) for value in information if value > 0]
        # One very wide posterior mustn't shrink the first to a dot.
        reach = 1.25 * RADIUS * min(max(errors), 3 * errors[0]) if errors else 0.0
        centre = known.fiducial or 0.0
        power = math.floor(math.log10(max(abs(centre), reach) or 1))
        power = 0 if -3 <= power <= 3 or not errors else power
        text = label.mathtext if known.fiducial is not None else f"shift of {label.mathtext}"
        text += f" / $10^{{{power}}}$" if power else ""
        scales.append(_Scale(text, 10.0**power, centre / 10.0**power, reach / 10.0**power))
    return scales


def _dress(axis: Axis, scale: _Scale, labelled: bool, at: float) -> None:
    axes, horizontal = axis.axes, axis is axis.axes.xaxis
    reach = scale.half_width or 1.0
    (axes.set_xlim if horizontal else axes.set_ylim)(scale.centre - reach, scale.centre + reach)
    ticks = MaxNLocator(4).tick_values(scale.centre - reach, scale.centre + reach)
    # A tick at the very edge would run into the next panel's.
    axis.set_ticks([tick for tick in ticks if abs(tick - scale.centre) < 0.9 * scale.half_width])
    formatter = ScalarFormatter(useOffset=False, useMathText=False)
    formatter.set_scientific(False)
    axis.set_major_formatter(formatter)
    axis.set_label_coords(*((0.5, at) if horizontal else (at, 0.5)))
    if labelled:
        axis.set_label_text(scale.label, size=11)
        axis.set_tick_params(labelrotation=45 if horizontal else 0)
    else:
        axis.set_tick_params(label1On=False)


def _marginals(axes: Axes, posteriors: Sequence[Posterior], k: int, scale: _Scale) -> None:
    shifts = np.linspace(-1, 1, 161) * (scale.half_width or 1.0)
    for order, one in enumerate(posteriors):
        curve = np.exp(-0.5 * (shifts * scale.unit / one.estimate.sigma[k]) ** 2)
        axes.plot(
            scale.centre + shifts, curve, color=one.colour, ls=one.dashes, zorder=2 + order / 99
        )
        if one.filled:
            axes.fill_between(scale.centre + shifts, curve, color=one.colour, alpha=0.15, lw=0)
        error = number(one.estimate.sigma[k]).latex
        axes.annotate(
            error if error == UNBOUNDED else f"σ = {error}",
            (0.5, 1),
            xytext=(0, 3 + 72 * _LINE * (len(posteriors) - 1 - order)),
            xycoords="axes fraction",
            textcoords="offset points",
            ha="center",
            color=one.colour,
            size=8.5,
        )
    axes.set_ylim(0, 1.08)


def _contours(
    axes: Axes, posteriors: Sequence[Posterior], pair: tuple[int, int], scales: Sequence[_Scale]
) -> None:
    x, y = (scales[k] for k in pair)
    drawn = quoted = 0
    for order, one in enumerate(posteriors):
        outline = contour(one.estimate, pair, (x.half_width * x.unit, y.half_width * y.unit))
        if outline is None:
            continue
        drawn += 1
        axes.fill(
            x.centre + outline[0] / x.unit,
            y.centre + outline[1] / y.unit,
            facecolor=to_rgba(one.colour, 0.15 * one.filled),
            edgecolor=one.colour,
            ls=one.dashes,
            lw=1.2,
            zorder=2 + order / 99,
        )
        # With more parameters the panels are too small to hold the coefficients.
        if len(scales) <= 3 and np.isfinite(one.estimate.sigma[list(pair)]).all():
            quoted += 1
            text = f"{correlation(one.estimate, pair):+.2f}".replace("-", "−")
            _quote(axes, text, quoted, one.colour)
    if not drawn:
        say(axes, UNBOUNDED)
    else:
        axes.plot(x.centre, y.centre, "+", color=GREY, mew=0.6)


def _quote(axes: Axes, text: str, line: int, colour: str) -> None:
    axes.annotate(
        text,
        (1, 1),
        xytext=(-3, -1 - 8.5 * line),
        xycoords="axes fraction",
        textcoords="offset points",
        ha="right",
        color=colour,
        size=7.5,
        zorder=5,
        bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.75, "pad": 0.4},
    )
