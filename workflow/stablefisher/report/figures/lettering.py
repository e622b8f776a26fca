"""Measuring a figure's words, so that they can be placed where they touch nothing."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

from stablefisher.text.labels import text_label

# A line may end after a space or an underscore, but not within mathematics.
_WORD = re.compile(r"(?:\\\$|\$[^$]*\$|[^\s_])+_*\s*|_+\s*")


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
        self._renderer = RendererAgg(1, 1, figure.dpi)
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
        box = artist.get_window_extent(self._renderer)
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
