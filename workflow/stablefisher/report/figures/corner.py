"""Corner plots of Gaussian posteriors (the paper's Figures 2, 6, 7, 9 and 10)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon

from stablefisher.forecasts.analysis import Analysis
from stablefisher.report.figures.contours import LEVELS, Gaussian, radius
from stablefisher.report.figures.style import GREY, new_figure, say
from stablefisher.report.figures.triangle import Scale, Triangle
from stablefisher.text.numbers import UNBOUNDED, number

_SHADES = (0.7, 0.3)  # how strong the colour is within the 68% and the 95% contour
_ANNOTATED = 4.2  # inches: the least width of a figure with the report's annotations
_WIDEST = 6  # times the first posterior's error: the most that an axis makes room for


class Shown(NamedTuple):
    """A parameter that has a row and a column."""

    name: str
    label: str  # mathtext
    fiducial: float | None


@dataclass(frozen=True)
class Posterior:
    """One set of contours."""

    label: str  # mathtext
    gaussian: Gaussian
    colour: str
    filled: bool = False
    dashes: str = "-"


def shown_in(analysis: Analysis) -> list[Shown]:
    """The free parameters of an analysis."""
    named = zip(analysis.parameters.items(), analysis.labels, strict=True)
    return [Shown(name, label.mathtext, known.fiducial) for (name, known), label in named]


def corner(
    parameters: Sequence[Shown],
    posteriors: Sequence[Posterior],
    note: str | None = None,
    width: float | None = None,
) -> Figure:
    """68% and 95% contours, with each parameter's marginal posterior on the diagonal.

    Without a `note` the figure is plain, for a journal. With one it is the report's: each error
    stands above its marginal, and the note is the small print below.
    """
    scales = [_scale(one, posteriors) for one in parameters]
    titles = [_errors(one.name, posteriors) if note is not None else [] for one in parameters]
    legend = [_key(one) for one in posteriors if one.label]
    figure = new_figure(1, 1)
    if note is not None and len(parameters) <= 2:
        width = _ANNOTATED
    panels = Triangle(figure, scales, width).lay_out(titles, legend, note or "")
    for (row, column), axes in panels.items():
        x, y = parameters[column].name, parameters[row].name
        having = [one for one in posteriors if {x, y} <= one.gaussian.sigma.keys()]
        # The widest go behind, so that none is hidden.
        having.sort(
            key=lambda one: (not one.filled, -one.gaussian.sigma[x] * one.gaussian.sigma[y])
        )
        if row == column:
            _marginals(axes, having, x, scales[row])
        elif not _contours(axes, having, (x, y), (scales[column], scales[row])) and having and note:
            say(axes, UNBOUNDED)
    return figure


def _scale(shown: Shown, posteriors: Sequence[Posterior]) -> Scale:
    gaussians = [one.gaussian for one in posteriors if shown.name in one.gaussian.sigma]
    errors = [one.sigma[shown.name] for one in gaussians if 0 < one.sigma[shown.name] < math.inf]
    if not errors:  # make room for the bands along a degeneracy
        widths = (2 * one.conditional_sigma(shown.name) for one in gaussians)
        errors = [width for width in widths if 0 < width < math.inf]
    # One very wide posterior mustn't shrink the first to a dot.
    reach = 1.3 * radius(LEVELS[-1]) * min(max(errors), _WIDEST * errors[0]) if errors else 0.0
    centre = shown.fiducial or 0.0
    power = math.floor(math.log10(max(abs(centre), reach) or 1))
    power = 0 if -2 <= power <= 3 or not errors else power
    label = shown.label
    if shown.fiducial is None:
        label = rf"$\Delta${label}" if label.startswith("$") else rf"$\Delta$ {label}"
    label += f"$\\,/\\,10^{{{power}}}$" if power else ""
    return Scale(label, 10.0**power, centre / 10.0**power, reach / 10.0**power)


def _errors(name: str, posteriors: Sequence[Posterior]) -> list[tuple[str, str]]:
    """The lines above a marginal, each with its colour."""
    having = [one for one in posteriors if name in one.gaussian.sigma]
    errors = [number(one.gaussian.sigma[name]).latex for one in having]
    return [
        (error if error == UNBOUNDED else f"σ = {error}", one.colour)
        for error, one in zip(errors, having, strict=True)
    ]


def _tint(colour: str, strength: float) -> tuple[float, float, float, float]:
    """Mixed with white and nearly opaque, so that overlapping regions keep their own colours."""
    red, green, blue = 1 - strength * (1 - np.array(to_rgb(colour)))
    return red, green, blue, 0.85


def _key(one: Posterior) -> Artist:
    if one.filled:
        shade = _tint(one.colour, _SHADES[0])
        return Patch(facecolor=shade, edgecolor=one.colour, lw=0.8, label=one.label)
    return Line2D([], [], color=one.colour, ls=one.dashes, label=one.label)


def _marginals(axes: Axes, posteriors: Sequence[Posterior], name: str, scale: Scale) -> None:
    reach = scale.half_width or 1.0
    for one in posteriors:
        sigma = one.gaussian.sigma[name] / scale.unit or 1e-6 * reach
        peak = np.linspace(-4, 4, 81) * min(sigma, reach / 4)
        shifts = np.union1d(np.linspace(-reach, reach, 41), peak)
        curve = np.exp(-0.5 * (shifts / sigma) ** 2)
        axes.add_line(Line2D(scale.centre + shifts, curve, color=one.colour, ls=one.dashes, lw=1.1))


def _contours(
    axes: Axes, posteriors: Sequence[Posterior], pair: tuple[str, str], scales: tuple[Scale, Scale]
) -> bool:
    """Returns whether any could be drawn."""
    x, y = scales
    view, drawn = (x.half_width * x.unit, y.half_width * y.unit), False
    for one in posteriors:
        for level, shade, lw in zip(LEVELS[::-1], _SHADES[::-1], (0.7, 1.0), strict=True):
            if (outline := one.gaussian.contour(pair, level, view)) is None:
                continue
            drawn = True
            path = outline.T / (x.unit, y.unit) + (x.centre, y.centre)
            if one.filled:
                axes.add_artist(Polygon(path, facecolor=_tint(one.colour, shade), lw=0))
            # Every outline lies above every fill.
            line = Polygon(path, fill=False, edgecolor=one.colour, ls=one.dashes, lw=lw, zorder=2)
            axes.add_artist(line).set_label(f"_{level:.0%} {one.label}")
    if drawn:
        axes.add_line(Line2D([x.centre], [y.centre], marker="+", color=GREY, mew=0.6, ms=3))
    return drawn
