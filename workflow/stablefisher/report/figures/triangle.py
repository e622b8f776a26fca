"""The frame of a corner plot. Its words are measured first, and the panels placed around them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.transforms import offset_copy

from stablefisher.report.figures.style import COLUMN, WIDTH, Ruler, Size, Ticks

_GAP = 0.06  # inches between things
_NARROWEST = 0.42  # inches: a panel with room for two ticks


@dataclass(frozen=True)
class Scale:
    """One parameter's axis, in units of a power of ten."""

    label: str
    unit: float
    centre: float  # the fiducial value
    low: float
    high: float
    numbered: bool = True  # it isn't if nothing bounds the parameter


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
