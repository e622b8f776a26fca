"""What all figures share: size, type, colours, lettering, ticks, and how they are saved."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

from stablefisher.arrays import Floats
from stablefisher.text.labels import text_label

# A line may end after a space or an underscore, but not within mathematics.
_WORD = re.compile(r"(?:\\\$|\$[^$]*\$|[^\s_])+_*\s*|_+\s*")
WIDTH = 7.0  # inches: both columns of a journal's page
COLUMN = 3.4  # inches: one of them
_TICK_ROOM = 0.45  # inches: enough for a label of seven digits

# After Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, YELLOW = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#3a9fdb",
    "#d18f00",
)
INK, GREY = "#1a1a1a", "#777777"
SERIES = (YELLOW, PINK, GREEN, SKY, "#5e3c99", "#8c510a")
# For forecasts that share a figure.
PALETTE = (BLUE, ORANGE, GREEN, PINK, YELLOW, "#5e3c99", SKY, "#8c510a", GREY, INK)

_STYLE = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "mathtext.fontset": "stix",
    "font.size": 10,
    "axes.titlesize": 10,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "legend.handlelength": 1.8,
    "legend.columnspacing": 1.4,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "xtick.direction": "in",
    "ytick.direction": "in",
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "axes.formatter.limits": (-3, 4),
    "axes.titley": 1.0,  # finding a title's height by itself doubles the time of a drawing
    "svg.hashsalt": "stablefisher",  # the same input gives the same bytes
}


def figure_text(text: str) -> str:
    """A user's label as it is if matplotlib can set its mathematics, and otherwise as text."""
    if is_math_text(text):
        try:
            MathTextParser("path").parse(text)
        except (ValueError, RecursionError):
            return text_label(text).mathtext
    return text


class Size(NamedTuple):
    """In inches."""

    width: float
    height: float


class Ticks(NamedTuple):
    values: list[float]
    labels: list[str]


class Ruler:
    """Measures text as a figure would draw it."""

    def __init__(self, figure: Figure) -> None:
        self._figure, self._known = figure, dict[tuple[str, float], Size]()

    def size(self, texts: str | Sequence[str], points: float) -> Size:
        """The size of a text, or the largest width and height among several."""
        if not isinstance(texts, str):
            sizes = [Size(0, 0), *(self.size(text, points) for text in texts)]
            return Size(*map(max, zip(*sizes, strict=True)))
        if (texts, points) not in self._known:
            text = Text(text=texts, size=points, figure=self._figure)
            self._known[texts, points] = self.extent(text)
        return self._known[texts, points]

    def extent(self, artist: Artist) -> Size:
        """The size of anything in the figure, such as its legend."""
        box = artist.get_window_extent()
        return Size(box.width / self._figure.dpi, box.height / self._figure.dpi)

    def wrap(self, text: str, points: float, width: float) -> str:
        """The text in lines of at most `width` inches, as far as it can be broken."""
        lines: list[str] = []
        for word in _WORD.findall(re.sub(r"\s", " ", text)):
            if lines and self.size((lines[-1] + word).rstrip(), points).width <= width:
                lines[-1] += word
            else:
                lines.append(word)
        return "\n".join(map(str.rstrip, lines))

    def ticks(
        self, centre: float, reach: float, length: float, points: float, upright: bool
    ) -> Ticks | None:
        """Two to four round ticks for an axis of `length` inches that spans `centre` ± `reach`.

        Their labels stay within that length and apart. They lie along the axis if `upright`, and
        across it otherwise. The result is None if there is no room for two.
        """
        for values, digits in _candidates(centre, reach):
            labels = [f"{x:z.{digits}f}".replace("-", "−") for x in values]
            size = self.size(labels, points)
            room = ((size.width if upright else size.height) + 0.05) * 2 * reach / length
            kept = [k for k, x in enumerate(values) if abs(x - centre) + room / 2 <= reach]
            if 2 <= len(kept) <= 4 and room <= values[1] - values[0]:
                return Ticks([values[k] for k in kept], [labels[k] for k in kept])
        return None


def _candidates(centre: float, reach: float) -> Iterator[tuple[list[float], int]]:
    """Sets of ticks with the decimals that they need, the roundest first."""
    power = math.floor(math.log10(reach))
    for factors in ((1, 2, 5), (4, 3)):
        for exponent, factor in product((power - 1, power), factors):
            step = factor * 10.0**exponent
            multiples = range(math.ceil((centre - reach) / step), int((centre + reach) // step) + 1)
            if len(multiples) <= 6:
                yield [k * step for k in multiples], max(-exponent, 0)
    # A small panel may have room only for a tick in the middle of each half.
    for digits in (-power, 1 - power):
        yield [round(centre + side * reach / 2, digits) for side in (-1, 1)], max(digits, 0)


@contextmanager
def house_style() -> Iterator[None]:
    """Draw the same whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from font")
        yield


class JournalFigure(Figure):
    """A figure whose fonts are embedded as journals ask, whatever the user's settings say."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        # Journals refuse the default Type 3 fonts.
        with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        """What a notebook shows, even if pyplot was never imported."""
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=130)
        return image.getvalue()


def new_figure(width: float, height: float) -> Figure:
    figure = JournalFigure(figsize=(width, height))
    FigureCanvasAgg(figure)
    return figure


def panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, up to three in a row, each `height` inches tall."""
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    figure = new_figure(WIDTH if count > 1 else 0.65 * WIDTH, rows * height + 0.5)
    grid = figure.add_gridspec(rows, columns)
    return figure, [figure.add_subplot(grid[divmod(k, columns)]) for k in range(count)]


def arrange(figure: Figure, legend: Sequence[Artist] = ()) -> None:
    """Lay a figure out once, not at each saving, with a legend above."""
    top = _add_legend(figure, legend) if legend else 0.0
    # A legend of one line has its room already, and a taller one gets more.
    height = figure.get_figheight() + max(top - 0.3, 0)
    figure.set_figheight(height)
    engine = ConstrainedLayoutEngine(rect=(0, 0, 1, 1 - top / height))
    # Labels are fitted to the panels as the grid alone places them, which is near enough.
    ruler = Ruler(figure)
    for axes in figure.axes:
        _fit_labels(axes, ruler)
        _linear_ticks(axes.xaxis, max(int(axes.bbox.width / figure.dpi / _TICK_ROOM), 4))
        _linear_ticks(axes.yaxis, 6)
    engine.execute(figure)


def _fit_labels(axes: Axes, ruler: Ruler) -> None:
    """Wrap a title or an axis label that is longer than its panel, and then shrink it."""
    place = axes.get_subplotspec()
    if not place:
        return
    rows, columns = place.get_gridspec().get_geometry()
    width, height = axes.figure.bbox.size / np.array([columns, rows]) / axes.figure.dpi
    for text, room in (
        (axes.title, width - 0.5),
        (axes.xaxis.label, width - 0.5),
        (axes.yaxis.label, height - 0.4),
    ):
        size = float(text.get_fontsize())
        if ruler.size(text.get_text(), size).width > room:
            text.set_text(ruler.wrap(text.get_text(), size, room))
            text.set_fontsize(size * min(1, room / ruler.size(text.get_text(), size).width))


def _linear_ticks(axis: Axis, intervals: int) -> None:
    """Where matplotlib would choose the ticks, so few that their labels can't touch."""
    locator, formatter = axis.get_major_locator(), axis.get_major_formatter()
    if isinstance(locator, ticker.AutoLocator) and isinstance(formatter, ticker.ScalarFormatter):
        locator.set_params(nbins=intervals)
        # Mathematics is slow to set, so only an axis that may need a power of ten gets it.
        formatter.set_useMathText(not 0.01 < np.abs(axis.get_view_interval()).max() < 1000)


def _add_legend(figure: Figure, handles: Sequence[Artist]) -> float:
    """In as few rows as the figure's width allows. Returns its height in inches."""
    ruler, width = Ruler(figure), figure.get_figwidth()
    labels = [ruler.wrap(str(one.get_label()), 9, width - 0.7) for one in handles]
    for rows in range(1, len(handles) + 1):
        columns = math.ceil(len(handles) / rows)
        legend = figure.legend(
            handles, labels, loc="upper center", ncols=columns, borderaxespad=0.1
        )
        size = ruler.extent(legend)
        if size.width <= width or columns == 1:
            break
        legend.remove()
    return size.height + 0.02


def save(figure: Figure, folder: Path, stem: str) -> str:
    """Write STEM.svg for the report and STEM.pdf for a paper, and return the stem."""
    figure.savefig(folder / f"{stem}.svg", dpi=150, metadata={"Date": None})
    figure.savefig(folder / f"{stem}.pdf", dpi=200, metadata={"CreationDate": None})
    return stem


def log_ticks(axis: Axis, most: int = 5) -> None:
    """A few round ticks in plain numbers, on a logarithmic axis of any span."""
    low, high = sorted(axis.get_view_interval())
    decades = 10.0 ** np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for multiples in (
        [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8],
        [1, 2, 3, 5, 7],
        [1, 2, 5],
        [1, 3],
        [1],
    ):
        ticks = np.outer(decades, multiples).ravel()
        ticks = ticks[(ticks >= low) & (ticks <= high)]
        if len(ticks) <= most:
            break
    ticks = ticks[:: math.ceil(len(ticks) / most) or 1]
    axis.set_major_locator(ticker.FixedLocator(ticks.tolist()))
    axis.set_minor_locator(ticker.NullLocator())
    if ticks.min(initial=1) < 1e-4 or ticks.max(initial=1) >= 1e5:
        axis.set_major_formatter(ticker.LogFormatterSciNotation(minor_thresholds=(np.inf, np.inf)))
    else:
        axis.set_major_formatter("{x:g}")


def log_range(*values: Floats, margin: float = 1.35) -> tuple[float, float]:
    """Limits of a logarithmic axis that hold every value that it can show."""
    shown = np.concatenate([np.ravel(some) for some in values])
    shown = shown[np.isfinite(shown) & (shown > 0)]
    return (shown.min() / margin, shown.max() * margin) if len(shown) else (0.1, 10.0)
