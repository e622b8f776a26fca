"""Corner plots of Gaussian posteriors, plain enough for a journal."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, Self

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon
from matplotlib.transforms import offset_copy

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.estimator.matrices import divide
from stablefisher.fisher.result import Estimate
from stablefisher.report.comparison import Comparison
from stablefisher.report.figures.style import (
    COLUMN,
    GREY,
    PALETTE,
    WIDTH,
    Ruler,
    Size,
    Ticks,
    figure_text,
    new_figure,
)
from stablefisher.report.records import Record
from stablefisher.text.numbers import as_float, number

LEVELS = (0.68, 0.95)
_ROUNDING = 1e-9  # information below this share of a parameter's own is none
_SHADES = (0.7, 0.3)  # how strong the colour is within the 68% and the 95% contour
_MARGIN = 1.2  # times the outer contour's reach, from the centre to an axis's end
_WIDEST = 5  # times the smallest error: the largest that an axis makes room for
_GAP = 0.06  # inches between things
_NARROWEST = 0.42  # inches: a panel with room for two ticks


def radius(level: float) -> float:
    """The number of standard deviations within which that share of a 2D Gaussian lies.

    >>> round(radius(0.68) ** 2, 2), round(radius(0.95) ** 2, 2)
    (2.28, 5.99)
    """
    return math.sqrt(-2 * math.log1p(-level))


@dataclass(frozen=True)
class Gaussian:
    """A forecast's posterior, in which each parameter is a linear function of the free ones."""

    fisher: Floats  # (p, p) of the free parameters
    gradients: Mapping[str, Floats]  # (p,) for each free or derived parameter
    sigma: Mapping[str, float]  # in the same order
    covariance: Floats  # (m, m) in that order too; only its entries for bounded errors count

    @classmethod
    def of_estimate(cls, names: Sequence[str], estimate: Estimate) -> Self:
        """The posterior of the free parameters, which have those names."""
        arrays = {key: getattr(estimate, key).tolist() for key in ("fisher", "covariance", "sigma")}
        return cls.of_record({"parameters": names, **arrays})

    @classmethod
    def of_record(cls, record: Mapping[str, Any]) -> Self:
        """The posterior of the free and derived parameters of a record of forecast.json."""
        names = record["parameters"]
        gradients = dict(zip(names, np.eye(len(names)), strict=True))
        sigma = dict(zip(names, map(as_float, record["sigma"]), strict=True))
        derived, p = record.get("derived") or {}, len(names)
        covariance = np.zeros((p + len(derived),) * 2)
        covariance[:p, :p] = [list(map(as_float, row)) for row in record["covariance"]]
        for k, (name, one) in enumerate(derived.items(), p):
            gradients[name], sigma[name] = np.array(one["gradient"]), as_float(one["sigma"])
            covariance[k] = covariance[:, k] = list(map(as_float, one["covariance"]))
        return cls(np.array(record["fisher"], dtype=float), gradients, sigma, covariance)

    @classmethod
    def of_prior(cls, record: Mapping[str, Any]) -> Self:
        """The same parameters as the record's priors alone have them."""
        gradients, alone = cls.of_record(record).gradients, record["prior_alone"]
        sigma = dict(zip(gradients, map(as_float, alone["sigma"]), strict=True))
        covariance = np.array([list(map(as_float, row)) for row in alone["covariance"]])
        return cls(np.array(alone["fisher"], dtype=float), gradients, sigma, covariance)

    def conditional_sigma(self, name: str) -> float:
        """The error if each free parameter were measured with all the others fixed."""
        scale = divide(np.ones(1), np.sqrt(np.diag(self.fisher)))
        gradient = self.gradients[name]
        if (gradient[scale == 0] != 0).any():
            return math.inf
        return float(np.linalg.norm(gradient * scale))

    def correlation(self, pair: tuple[str, str]) -> float:
        """The correlation coefficient of two parameters whose errors are bounded."""
        a, b = map(list(self.sigma).index, pair)
        product = self.sigma[pair[0]] * self.sigma[pair[1]]
        return float(np.clip(self.covariance[a, b] / (product or 1), -1, 1))

    def contour(
        self, pair: tuple[str, str], level: float, view: tuple[float, float]
    ) -> Floats | None:
        """The (2, n) outline about 0 of the region that holds the share `level`.

        It is an ellipse or, if one direction is unbounded, a band that runs out of the half-widths
        `view`. It is None if both directions are unbounded.
        """
        sigma, reach = np.array([self.sigma[name] for name in pair]), radius(level)
        if np.isfinite(sigma).all():
            phases = np.array([[0.0], [math.acos(self.correlation(pair))]])
            return reach * sigma[:, np.newaxis] * np.cos(np.linspace(0, 2 * np.pi, 121) + phases)

        # The band is where |weights · shift| ≤ reach.
        weights = 1 / sigma if np.isfinite(sigma).any() else self._measured(pair)
        if weights is None:
            return None
        unit = np.array([width or 1.0 for width in view])
        normal = weights * unit
        across = reach * normal / (normal @ normal)
        along = 3 * np.array([-normal[1], normal[0]]) / np.hypot(*normal)
        corners = [across + along, across - along, -across - along, -across + along]
        return (np.array(corners) * unit).T

    def _measured(self, pair: tuple[str, str]) -> Floats | None:
        """The weights of the combination of two unbounded parameters that has unit error."""
        scale = divide(np.ones(1), np.sqrt(np.diag(self.fisher)), otherwise=1.0)
        values, modes = np.linalg.eigh(self.fisher * np.outer(scale, scale))
        gradients = np.array([self.gradients[name] for name in pair]) * scale
        lengths = np.linalg.norm(gradients, axis=1)
        moves, known = gradients / lengths[:, np.newaxis] @ modes, values > _ROUNDING
        # A combination is measured if no mode without information moves it.
        leaks, combinations = np.linalg.eigh(moves[:, ~known] @ moves[:, ~known].T)
        variance = ((combinations[:, 0] @ moves[:, known]) ** 2 / values[known]).sum()
        if leaks[0] > _ROUNDING or variance < _ROUNDING:
            return None
        return np.asarray(combinations[:, 0] / lengths / np.sqrt(variance))


@dataclass(frozen=True)
class Scale:
    """One parameter's axis, in units of a power of ten."""

    label: str
    unit: float
    centre: float  # the fiducial value
    low: float
    high: float
    numbered: bool = True  # it isn't if nothing bounds the parameter


@dataclass(frozen=True)
class Posterior:
    """One set of contours."""

    label: str  # mathtext
    gaussian: Gaussian
    colour: str
    filled: bool = False
    dashes: str = "-"
    printed: bool = False  # whether its errors and correlations are written in the panels
    backdrop: bool = False  # as a prior is, which may run far beyond the axes


def posterior_of(label: str, record: Record, colour: str) -> Posterior:
    """Filled if the forecast has converged, and otherwise only dashed outlines."""
    converged = record["verdict"]["status"] == "converged"
    dashes = "-" if converged else "--"
    return Posterior(label, Gaussian.of_record(record), colour, converged, dashes)


def posteriors_in(comparison: Comparison, colours: Sequence[str] = PALETTE) -> list[Posterior]:
    """Each forecast's, and then that of the priors which they share."""
    posteriors = [
        posterior_of(figure_text(label), record, colour)
        for (label, record), colour in zip(comparison.records.items(), cycle(colours))
    ]
    if comparison.shared_prior:
        prior = Gaussian.of_prior(comparison.shared_prior)
        posteriors.append(Posterior("prior alone", prior, GREY, dashes="-.", backdrop=True))
    return posteriors


def corner(
    comparison: Comparison, posteriors: Sequence[Posterior], width: float | None = None
) -> Figure:
    """68% and 95% contours for that comparison's parameters, with marginals on the diagonal."""
    names = list(comparison.parameters)
    scales = [_scale(comparison, name, posteriors) for name in names]
    legend = [_key(one) for one in posteriors if one.label]
    figure = new_figure(1, 1)
    for (row, column), axes in Triangle(figure, scales, width).lay_out(legend).items():
        x, y = names[column], names[row]
        having = [one for one in posteriors if {x, y} <= one.gaussian.sigma.keys()]
        # The widest go behind, so that none is hidden.
        having.sort(
            key=lambda one: (not one.filled, -one.gaussian.sigma[x] * one.gaussian.sigma[y])
        )
        if row == column:
            _marginals(axes, having, x, scales[row])
        else:
            _contours(axes, having, (x, y), (scales[column], scales[row]))
        for one in having:
            if one.printed:
                _print_numbers(axes, one, x, y)
    return figure


def _print_numbers(axes: Axes, one: Posterior, x: str, y: str) -> None:
    """The error above a marginal posterior, or the correlation in a corner that is empty."""
    sigma, place, side = one.gaussian.sigma, 0.5, "center"
    if x == y:
        axes.set_ylim(0, 1.35)
        text = rf"$\sigma$ = {number(sigma[x]).latex}"
    elif sigma[x] * sigma[y] < math.inf:
        correlation = one.gaussian.correlation((x, y))
        # Between 0.99 and 1 it is the third digit that tells how degenerate they are.
        text = rf"$\rho = {correlation:.{3 if abs(correlation) > 0.99 else 2}f}$"
        place, side = (0.05, "left") if correlation > 0 else (0.95, "right")
    else:
        return
    axes.text(
        place, 0.95, text, transform=axes.transAxes, color=one.colour, size=8, ha=side, va="top"
    )


def _reach(name: str, posteriors: Sequence[Posterior]) -> float:
    """How far an axis runs from the fiducial value; 0 if nothing bounds the parameter.

    It holds the widest posterior, unless that would shrink the narrowest to a dot.
    """
    having = [one for one in posteriors if name in one.gaussian.sigma]
    smallest = min((one.gaussian.sigma[name] for one in having), default=0)
    gaussians = [
        one.gaussian
        for one in having
        if not one.backdrop or one.gaussian.sigma[name] <= _WIDEST * smallest
    ]
    errors = [one.sigma[name] for one in gaussians if 0 < one.sigma[name] < math.inf]
    if not errors:  # make room for the bands along a degeneracy
        widths = (2 * one.conditional_sigma(name) for one in gaussians)
        errors = [width for width in widths if 0 < width < math.inf]
    widest = min(max(errors), _WIDEST * min(errors)) if errors else 0.0
    return _MARGIN * radius(LEVELS[-1]) * widest


def _scale(comparison: Comparison, name: str, posteriors: Sequence[Posterior]) -> Scale:
    """An axis within what all the forecasts allow. The user's limits come before all else."""
    fiducial = comparison.parameters[name].fiducial
    centre, reach = fiducial or 0.0, _reach(name, posteriors)
    limits = comparison.limits.get(name, (None, None))
    numbered = reach > 0 or None not in limits
    low, high = centre - (reach or 1), centre + (reach or 1)
    least, most = comparison.allowed(name)
    if fiducial is not None and least <= centre <= most and least < most:
        low, high = max(low, least), min(high, most)
    low = low if limits[0] is None else limits[0]
    high = high if limits[1] is None else limits[1]
    if low >= high:
        raise InputError(f"the axis of {name} would run from {low:g} to {high:g}")

    power = math.floor(math.log10(max(abs(low), abs(high))))
    power = 0 if -2 <= power <= 3 or not numbered else power
    given, unit = comparison.labels.get(name, ""), 10.0**power
    # matplotlib can set more mathematics than our own labels know.
    label = figure_text(given) if "$" in given else comparison.label(name).mathtext
    if fiducial is None:
        label = rf"$\Delta${label}" if label.startswith("$") else rf"$\Delta$ {label}"
    if power:
        label += rf"$\,/\,10^{{{power}}}$"
    return Scale(label, unit, centre / unit, low / unit, high / unit, numbered)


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
    span = scale.high - scale.low
    for one in posteriors:
        sigma = one.gaussian.sigma[name] / scale.unit or 1e-6 * span
        peak = scale.centre + np.linspace(-4, 4, 81) * min(sigma, span / 8)
        x = np.union1d(np.linspace(scale.low, scale.high, 41), peak)
        curve = np.exp(-0.5 * ((x - scale.centre) / sigma) ** 2)
        axes.add_line(Line2D(x, curve, color=one.colour, ls=one.dashes, lw=1.1))


def _contours(
    axes: Axes, posteriors: Sequence[Posterior], pair: tuple[str, str], scales: tuple[Scale, Scale]
) -> None:
    x, y = scales
    wide, tall = (one.unit * max(one.high - one.centre, one.centre - one.low) for one in scales)
    for one in posteriors:
        for level, shade, lw in zip(LEVELS[::-1], _SHADES[::-1], (0.7, 1.0), strict=True):
            outline = one.gaussian.contour(pair, level, (wide, tall))
            if outline is None:
                continue
            path = outline.T / (x.unit, y.unit) + (x.centre, y.centre)
            if one.filled:
                axes.add_artist(Polygon(path, facecolor=_tint(one.colour, shade), lw=0))
            # Every outline lies above every fill.
            line = Polygon(path, fill=False, edgecolor=one.colour, ls=one.dashes, lw=lw, zorder=2)
            axes.add_artist(line).set_label(f"_{level:.0%} {one.label}")
    if axes.patches:
        axes.add_line(Line2D([x.centre], [y.centre], marker="+", color=GREY, mew=0.6, ms=3))


class Triangle:
    """Lays out one figure. It is `width` inches wide, unless its words need more."""

    def __init__(self, figure: Figure, scales: Sequence[Scale], width: float | None) -> None:
        self._figure, self._scales, self._ruler = figure, scales, Ruler(figure)
        self._width = width or {1: COLUMN, 2: COLUMN, 3: 4.8, 4: 6.0}.get(len(scales), WIDTH)
        crowded = self._width / len(scales) < 0.85
        self._label_size, self._tick_size = (9.0, 7.0) if crowded else (11.0, 8.5)

    def lay_out(self, legend: Sequence[Artist]) -> dict[tuple[int, int], Axes]:
        """Size the figure, and return its empty panels by row and column."""
        figure, p = self._figure, len(self._scales)
        side = max((self._width - 0.3) / p, _NARROWEST)
        left, bottom = self._letter(side)
        # Smaller panels can only need wider margins, so this ends.
        while left + p * side + _GAP > self._width and side > _NARROWEST:
            side = max(min((self._width - left - _GAP) / p, side - 0.005), _NARROWEST)
            left, bottom = self._letter(side)
        tall = side if p > 1 else 0.65 * side

        width = max(self._width, left + p * side + _GAP)
        keys, box = self._legend(legend, width)
        width = max(width, box.width + 2 * _GAP)
        figure.set_size_inches(width, 1)
        tops = [bottom + (p - k) * tall + _GAP for k in range(p)]
        # The legend hangs in the empty corner, above every panel that it is not to the right of.
        beneath = [k for k in range(p) if left + (k + 1) * side > width - box.width - 2 * _GAP]
        height = max(*tops, tops[beneath[0]] + box.height + _GAP if keys else 0)
        figure.set_figheight(height)
        if keys:
            keys.set_bbox_to_anchor((width - _GAP, height - _GAP), figure.dpi_scale_trans)

        panels = {}
        for row in range(p):
            for column in range(row + 1):
                x, y = left + column * side, bottom + (p - 1 - row) * tall
                place = (x / width, y / height, side / width, tall / height)
                panels[row, column] = self._panel(place, row, column)
        return panels

    def _letter(self, side: float) -> Size:
        """Choose the ticks and labels for panels of that side. Returns the two margins."""
        ruler, size = self._ruler, self._label_size
        self._upright_ticks = all(self._ticks_of(one, side, True) for one in self._scales)
        self._ticks = [
            self._ticks_of(one, side, self._upright_ticks) or Ticks([], []) for one in self._scales
        ]
        labels = [ruler.wrap(one.label, size, side - _GAP) for one in self._scales]
        # A label that is too long to lie along its panel stands across it.
        self._across = [
            ruler.size(label, size).width > side - _GAP / 2 or label.count("\n") > 2
            for label in labels
        ]
        self._labels = [
            self._standing(one.label, side) if across else label
            for one, label, across in zip(self._scales, labels, self._across, strict=True)
        ]
        sizes = [ruler.size(label, size) for label in self._labels]
        turned = zip(sizes, self._across, strict=True)
        depths = [one.width if across else one.height for one, across in turned]

        numbers = [ruler.size(ticks.labels, self._tick_size) for ticks in self._ticks]
        below = max(one.height if self._upright_ticks else one.width for one in numbers)
        beside = max((one.width for one in numbers[1:]), default=0)
        self._numbers = Size(beside + 2 * _GAP, below + 2 * _GAP)
        return Size(
            self._numbers.width + max(depths[1:], default=0) + _GAP,
            self._numbers.height + max(depths) + _GAP,
        )

    def _standing(self, label: str, side: float) -> str:
        """A label that stands across its panel, in as short lines as that side has room for."""
        for width in (1.3, 1.7, 2.2, 3, math.inf):
            lines = self._ruler.wrap(label, self._label_size, width)
            if self._ruler.size(lines, self._label_size).height + _GAP <= side:
                break
        return lines

    def _ticks_of(self, scale: Scale, side: float, upright: bool) -> Ticks | None:
        if not scale.numbered:
            return Ticks([], [])
        middle, reach = (scale.low + scale.high) / 2, (scale.high - scale.low) / 2
        return self._ruler.ticks(middle, reach, side, self._tick_size, upright)

    def _legend(self, handles: Sequence[Artist], width: float) -> tuple[Legend | None, Size]:
        if not handles:
            return None, Size(0, 0)
        size = 10 if width > COLUMN else 9
        labels = [self._ruler.wrap(str(one.get_label()), size, 0.7 * width) for one in handles]
        legend = self._figure.legend(
            handles,
            labels,
            loc="upper right",
            fontsize=size,
            labelspacing=0.35,
            borderpad=0,
            borderaxespad=0,
        )
        return legend, self._ruler.extent(legend)

    def _panel(self, place: tuple[float, float, float, float], row: int, column: int) -> Axes:
        axes = self._figure.add_axes(place, autoscale_on=False)
        self._dress(axes.xaxis, column, labelled=row == len(self._scales) - 1)
        if row == column:
            axes.set_ylim(0, 1.08)
            axes.yaxis.set_visible(False)
        else:
            self._dress(axes.yaxis, row, labelled=column == 0)
        return axes

    def _dress(self, axis: Axis, k: int, labelled: bool) -> None:
        axes, scale, horizontal = axis.axes, self._scales[k], axis is axis.axes.xaxis
        (axes.set_xlim if horizontal else axes.set_ylim)(scale.low, scale.high)
        axis.set_tick_params(
            length=2.5,
            pad=72 * _GAP,
            label1On=labelled,
            labelsize=self._tick_size,
            labelrotation=90 if horizontal and not self._upright_ticks else 0,
        )
        axis.set_ticks(*self._ticks[k])
        x, y = (0, -self._numbers.height) if horizontal else (-self._numbers.width, 0)
        beyond_numbers = offset_copy(axes.transAxes, self._figure, x, y)
        axis.set_label_coords(0.5 * horizontal, 0.5 * (not horizontal), beyond_numbers)
        if labelled:
            axis.set_label_text(
                self._labels[k],
                size=self._label_size,
                rotation=0 if horizontal != self._across[k] else 90,
                rotation_mode="default",
                multialignment="right" if self._across[k] else "center",
                ha="center" if horizontal else "right",
                va="top" if horizontal else "center",
            )
