"""Where each row is a bin: which columns say which bin it is, and which hold the statistic.

A column that is the same for every fiducial seed, such as k or the number of modes, is no
measurement. Where the rest could be anything but the statistic, the user is asked.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from stablefisher.arrays import Bools, Floats
from stablefisher.delimited import name_key
from stablefisher.errors import InputError
from stablefisher.summaries.model import Summaries
from stablefisher.summaries.settings import Column

# This many fiducial realizations are enough to show what each column is.
SAMPLE = 50
_ROUNDING = 1e-4

_STATISTIC_OF_BIN = r"(_?(mean|avg|eff|mid|cen|cent(er|re)|bins?|min|max|lo|low|hi|high|3d))?"
_COORDINATE = re.compile(
    rf"((mean|avg|log|log10)_?)?(k|r|s|rp|m|mass|x|l|ell|theta|nu|radius|percentile)"
    rf"{_STATISTIC_OF_BIN}(_?[\[(].*)?|(bin_?)?cent(er|re)s?"
)
_BIN_NUMBER = re.compile(r"(\w*_|[ikr])?bins?(_?(id|index|number))?|points?|[ij]|idx|index")
_BY_PRODUCT = re.compile(
    r".*(modes?|pairs|triangles|weight|err|shot).*|n_?k|n|counts?|dd|dr|rr|sigma.*|std.*|.*_std"
)


@dataclass(frozen=True)
class Columns:
    """The columns of a sample of fiducial realizations, and what the user says of them."""

    names: Sequence[str]  # their numbers, if they have no names
    named: bool
    x: Column | None
    y: Sequence[Column]
    words: Mapping[int, Sequence[str]] = field(default_factory=dict)

    def index(self, column: Column) -> int:
        """The place of a column that is given by name or by number."""
        keys = list(map(name_key, self.names))
        if name_key(str(column)) in keys:
            return keys.index(name_key(str(column)))
        if str(column).isdecimal() and int(column) < len(keys):
            return int(column)
        raise InputError(f"there is no column {column}; the columns are {', '.join(self.names)}")

    def called(self, columns: Sequence[int]) -> str:
        listed = ", ".join(self.names[column] for column in columns)
        return listed if self.named else f"column{'s' * (len(columns) > 1)} {listed}"

    def matching(self, pattern: re.Pattern[str]) -> list[int]:
        return [k for k, name in enumerate(self.names) if pattern.fullmatch(name_key(name))]

    @property
    def by_order(self) -> bool:
        """Whether the user says that there are no coordinates."""
        return isinstance(self.x, str) and self.x.lower() == "none"

    @property
    def coordinates(self) -> list[int]:
        """The columns whose names are those of a coordinate, such as `k`."""
        return self.matching(_COORDINATE)

    @property
    def has_coordinate_name(self) -> bool:
        return bool(self.coordinates)


@dataclass(frozen=True)
class Keys:
    """The columns that tell the bins apart."""

    columns: list[int]  # the coordinate is the last
    coordinate: int | None
    fixed: Bools  # for every column, whether it is the same for every seed
    certain: bool  # that they tell bins apart, and not sub-boxes or lines of sight


def same_in_all(values: Floats) -> Bools:
    """Along the first axis, whether the values are the same but for the last digits of a float."""
    return np.asarray(np.isclose(values, values[0], rtol=1e-6, atol=0, equal_nan=True).all(axis=0))


def find_keys(sample: Floats, columns: Columns) -> Keys:
    """The keys of (realizations, bins, columns) values, whose bins may be in any order."""
    if len(sample) < 2:
        raise InputError("one fiducial realization gives no covariance")
    first = sample[0]
    fixed = np.asarray(same_in_all(np.sort(sample, axis=1)).all(axis=0))
    given = [] if columns.x is None or columns.by_order else [columns.index(columns.x)]
    measured = set(map(columns.index, columns.y))
    named = [k for k in columns.matching(_COORDINATE) if k not in measured]
    # A name such as `M` is the statistic's own if no other column changes.
    named = [k for k in named if fixed[k] or ((~fixed).sum() > 1 and not columns.by_order)]
    named.sort(key=lambda k: not fixed[k])
    counters = [k for k in np.flatnonzero(fixed).tolist() if _counts_rows(first[:, k])]
    by_products = columns.matching(_BY_PRODUCT)
    leading = [k for k in range(int(np.argmin(fixed))) if k not in (*counters, *by_products)]
    real = [k for k in (*given, *named, *leading) if k not in columns.words]

    keys: list[int] = []
    distinct = 1
    for k in (*real, *counters, *np.flatnonzero(fixed).tolist()):
        more = len(np.unique(first[:, [*keys, k]], axis=0))
        if more > distinct:
            keys, distinct = [*keys, k], more

    # Bins with three or more keys, such as a bispectrum's triangles, lie along no curve.
    scales = [k for k in keys if k in real]
    if not given and scales and len(scales) <= 2 and not columns.by_order:
        given = [max(reversed(scales), key=lambda k: len(np.unique(first[:, k])))]
    certain = bool(given or scales or columns.by_order) or any(
        k in keys for k in columns.matching(_BIN_NUMBER)
    )
    others = sorted(k for k in keys if k not in given)
    return Keys(others + given, given[0] if given else None, fixed, certain)


def _counts_rows(values: Floats) -> bool:
    distinct = np.unique(values)
    return bool(distinct[0] in (0, 1) and (np.diff(distinct) == 1).all())


@dataclass(frozen=True)
class Bins:
    """How one realization's (bins, columns) values become a vector."""

    columns: Columns
    keys: Keys
    measured: list[int]
    mean: Floats  # (bins, columns), over the sample

    def vectors(self, values: Floats) -> Floats:
        """From (realizations, bins, columns) to (realizations, points), a column at a time."""
        return values.swapaxes(1, 2)[:, self.measured].reshape(len(values), -1)

    def first_misfit(self, values: Floats) -> tuple[int, int, str] | None:
        """The first realization and bin of `values` that is not the fiducial's bin, and how."""
        for k, slack in self._slack.items():
            expected = self.mean[:, k]
            if (odd := ~(abs(values[..., k] - expected) <= slack)).any():
                row, place = np.unravel_index(odd.argmax(), odd.shape)
                found, usual = (self._text(k, v) for v in (values[row, place, k], expected[place]))
                return (
                    int(row),
                    int(place),
                    f"{self.columns.called([k])} is {found}, where the fiducial simulations have "
                    f"{usual}. Every simulation needs the same bins; if yours move on purpose, "
                    "`x: none` (or --x none) matches them by their order",
                )
        return None

    @cached_property
    def _slack(self) -> dict[int, Floats]:
        """For each key, how far it may be from the fiducial's value in each bin."""
        slack = {}
        for k in () if self.columns.by_order else self.keys.columns:
            values = self.mean[:, k]
            if self.keys.fixed[k]:
                slack[k] = np.minimum(_ROUNDING * abs(values), _gaps(values) / 10)
            else:
                # A bin's mean coordinate moves from box to box, but not as far as the next bin's.
                steps = np.r_[np.inf, abs(np.diff(values)), np.inf]
                slack[k] = np.minimum(steps[:-1], steps[1:])
        return slack

    def describe(self, summaries: Summaries) -> Summaries:
        """The summaries with their points' names and axes, and a note on the columns."""
        columns, x = self.columns, self.keys.coordinate
        note = f"The points are from {columns.called(self.measured)}"
        if x is not None:
            note += f", and their coordinates from {columns.called([x])}"
        used = {*self.measured, *self.keys.columns}
        if unused := [k for k in range(len(columns.names)) if k not in used]:
            note += f"; left out: {columns.called(unused)}"
        if columns.named:
            x_axis, y_axis = summaries.x_axis, summaries.y_axis
            summaries = replace(
                summaries,
                x_axis=x_axis if x is None else replace(x_axis, label=_plain(columns.names[x])),
                y_axis=replace(y_axis, label=_plain(columns.called(self.measured[:4]))),
            )
        return replace(
            summaries,
            point_names=self._point_names(),
            curve_names=self._curve_names(),
            provenance={**summaries.provenance, "notes": [note + "."]},
        )

    @property
    def coordinates(self) -> Floats | None:
        if self.keys.coordinate is None:
            return None
        return np.tile(self.mean[:, self.keys.coordinate], len(self.measured))

    def _curve_names(self) -> tuple[str, ...] | None:
        """Each point's column, and whatever else tells its curve, as in `P2` or `P ell=2`."""
        if not self.columns.named:
            return None
        x = self.keys.coordinate
        marks = [] if x is None else [k for k in self.keys.columns if k != x]
        # A second key that differs in every bin, such as the bin's number, starts no curve.
        marks = [k for k in marks if len(np.unique(self.mean[:, k])) < len(self.mean)]
        names = self.columns.names
        return tuple(
            " ".join([names[y], *(f"{names[k]}={self._text(k, row[k])}" for k in marks)])
            for y in self.measured
            for row in self.mean
        )

    def _point_names(self) -> tuple[str, ...] | None:
        """Names such as `P2:0.05` or `k1=6 k2=3 k3=3`; None where the coordinate says all."""
        x, several = self.keys.coordinate, len(self.measured) > 1
        marks = [k for k in self.keys.columns if k != x]
        if not marks and not several:
            return None

        def name(y: int, place: int, row: Floats) -> str:
            words = [self.columns.called([y])] * several
            words += [f"{self.columns.called([k])}={self._text(k, row[k])}" for k in marks]
            if x is not None:
                return f"{' '.join(words)}:{row[x]:g}"
            return " ".join(words) + f":{place}" * (not marks and len(self.mean) > 1)

        return tuple(name(y, *bin) for y in self.measured for bin in enumerate(self.mean))

    def _text(self, column: int, value: float) -> str:
        words = self.columns.words.get(column)
        return words[round(value)] if words else f"{value:g}"


def find_bins(sample: Floats, columns: Columns, keys: Keys, ignored: Sequence[int] = ()) -> Bins:
    """The bins of (realizations, bins, columns) values whose bins are in one order.

    The `ignored` columns are not taken for the statistic unless the user names them.
    """
    mean = np.where(keys.fixed, sample[0], np.ma.masked_invalid(sample).mean(axis=0).filled(np.nan))
    # A column that is empty, or holds numbers that can't be read, must not pass for a fixed one.
    if not columns.y and (void := np.flatnonzero(np.isnan(sample).all(axis=(0, 1))).tolist()):
        raise InputError(
            f"{columns.called(void[:1])} holds no plain numbers. If it is not needed, name the "
            "columns of the statistic with `y` (or --y)"
        )
    measured = list(dict.fromkeys(map(columns.index, columns.y)))
    if constant := [k for k in measured if keys.fixed[k] or k == keys.coordinate]:
        raise InputError(
            f"{columns.called(constant[:1])} holds the coordinates or is the same for every seed, "
            "as mode counts are, so it can't be the statistic: take it out of `y` (or --y)"
        )
    if not measured:
        changing = np.flatnonzero(~keys.fixed).tolist()
        centres = columns.matching(_COORDINATE) if len(changing) > 1 else []
        measured = [
            k for k in changing if k not in (*keys.columns, *centres, *ignored, *columns.words)
        ]
        if not measured:
            raise InputError("no column differs between the fiducial seeds: are they copies?")
        if len(measured) > 1 and (doubt := _ambiguity(sample, columns, keys, measured)):
            raise InputError(
                f"{columns.called(measured)} all differ from seed to seed, and {doubt}. Say which "
                "hold the statistic with `y` (or --y), and which holds its coordinates with `x` "
                "(or --x). Columns count from 0, and `x` may be none"
            )
    return Bins(columns, keys, measured, mean)


def _ambiguity(sample: Floats, columns: Columns, keys: Keys, changing: list[int]) -> str | None:
    """Why these columns may not all be the statistic."""
    if sample.shape[1] == 1:
        return None
    whole = [k for k in changing if (sample[..., k] == np.rint(sample[..., k])).all()]
    counts = whole if len(whole) < len(changing) else []
    if odd := [k for k in changing if k in (*counts, *columns.matching(_BY_PRODUCT))]:
        return f"{columns.called(odd[:1])} may hold counts or errors"
    if odd := [k for k in changing if _may_be_centres(sample, k, keys)]:
        return f"{columns.called(odd[:1])} may hold the bins' centres"
    if columns.x is None and not (keys.certain and columns.named):
        if keys.coordinate is None:
            return "no column is plainly the coordinate"
        if len(changing) > 3:
            return "they are more than a monopole, a quadrupole and a hexadecapole"
    return None


def _may_be_centres(sample: Floats, column: int, keys: Keys) -> bool:
    """Whether a column follows the coordinate, or rises from bin to bin and hardly scatters."""
    values = sample[..., column]
    if keys.coordinate is not None:
        x = sample[0, :, keys.coordinate]
        if np.mean(abs(values - x) <= 2 * _gaps(x)) > 0.8 and np.corrcoef(x, values[0])[0, 1] > 0.9:
            return True
    rises = np.diff(values.mean(axis=0))
    return bool((rises > 0).all() and np.median(values.std(axis=0)[1:] / rises) < 0.02)


def _gaps(values: Floats) -> Floats:
    """The distance from each value to the nearest that differs from it."""
    distinct = np.unique(values)
    gaps = np.r_[np.inf, np.diff(distinct), np.inf]
    return np.minimum(gaps[:-1], gaps[1:])[np.searchsorted(distinct, values)]


def _plain(name: str) -> str:
    """A column's name as an axis label, in which dollar signs would start mathematics."""
    return name.replace("$", "")
