"""Points by statistic and coordinate, as messages call them and as `exclude` takes them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from stablefisher.arrays import Floats, Ints, as_columns, curves_of
from stablefisher.errors import InputError
from stablefisher.fisher.option_types import read_point_name, statistics_named
from stablefisher.text.plain import counted, listed

_DIGITS = 4  # of a coordinate in a name, unless it takes more to tell the points apart
_ROUNDING = 5e-3  # a coordinate that is given to three digits still finds its point
_SHORTEST_RUN = 3  # of neighbouring points that is written "first to last"
_MOST_SHOWN = 6  # names in a sentence


@dataclass(frozen=True)
class PointNames:
    """The names along the user's whole vector. Without coordinates, a statistic counts from 0."""

    coordinates: Floats  # (D, n)
    blocks: Mapping[str, Ints]  # each statistic's points

    def of(self, points: Iterable[int]) -> list[str]:
        """Names such as "pk at 0.1" that stand for exactly those points."""
        chosen, names = list(points), []
        for statistic, block in self.blocks.items():
            x, curves = self._curves(statistic)
            lead = f"{statistic} at" if len(self.blocks) > 1 else "at"
            for number, curve in enumerate(curves, 1):
                tail = f" of curve {number}" if len(curves) > 1 else ""
                own = np.flatnonzero(np.isin(block[curve], chosen))
                names += [f"{lead} {where}{tail}" for where in _stretches(x[curve], own)]
        return names

    def in_words(self, points: Iterable[int]) -> str:
        """Such as "the points of pk at 0.1 and of vvf at 2.5 to 5"."""
        chosen = list(points)
        names = [name if name.startswith("at ") else f"of {name}" for name in self.of(chosen)]
        if len(names) > _MOST_SHOWN:
            return f"{counted(len(chosen), 'point')}, such as those {listed(names[:3])}"
        return f"the {'point' if len(chosen) == 1 else 'points'} {listed(names)}"

    def find(self, name: str) -> list[int]:
        """The points of that name, among the statistics that are here."""
        statistic, first, last, number = read_point_name(name)
        found = []
        for own in statistics_named([statistic], self.blocks) if statistic else self.blocks:
            x, curves = self._curves(own)
            if number is not None:
                curves = curves[number - 1 : number]
            points = []
            if len(first) == x.shape[1]:
                points = [k for curve in curves for k in curve[_within(x[curve], first, last)]]
            if not points:
                ends = self.of(self.blocks[own][[0, -1]])
                raise InputError(
                    f"exclude: there is no point {name!r}. They run from {ends[0]!r} to "
                    f"{ends[-1]!r}"
                )
            found += self.blocks[own][points].tolist()
        return found

    def _curves(self, statistic: str) -> tuple[Floats, list[Ints]]:
        x = as_columns(self.coordinates[self.blocks[statistic]])
        if np.isnan(x).any():
            x = np.arange(len(x), dtype=np.float64)[:, None]
        return x, curves_of(x)


def _stretches(x: Floats, chosen: Ints) -> list[str]:
    """The chosen points of one curve, whose coordinates are `x` (points, n)."""
    if not len(chosen):
        return []
    for digits in range(_DIGITS, 18):
        texts = ["/".join(f"{value:.{digits}g}" for value in point) for point in x]
        if len(set(texts)) == len(texts):
            break
    stretches = []
    for run in np.split(chosen, np.flatnonzero(np.diff(chosen) > 1) + 1):
        if len(run) >= _SHORTEST_RUN and x.shape[1] == 1:
            stretches.append(f"{texts[run[0]]} to {texts[run[-1]]}")
        else:
            stretches += [texts[k] for k in run]
    return stretches


def _within(x: Floats, first: tuple[float, ...], last: tuple[float, ...]) -> Ints:
    """The points of one curve from `first` to `last`, each of which may be a point's, rounded."""
    ends = []
    for end in np.array([first, last]):
        nearest = x[abs(x - end).max(axis=1).argmin()]
        ends.append(nearest if np.allclose(end, nearest, _ROUNDING, 0) else end)
    return np.flatnonzero(((x >= np.minimum(*ends)) & (x <= np.maximum(*ends))).all(axis=1))
