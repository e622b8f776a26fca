"""The kinds of value that a forecast's options take, the ways in which users write them, and the
names by which they refer to statistics and points."""

import math
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Real
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    StringConstraints,
    Tag,
    model_validator,
)

from stablefisher.errors import InputError
from stablefisher.fisher.parameters.expressions import Expression
from stablefisher.settings import Names, Settings

Value = TypeVar("Value")
MAX_CUTS = 100  # of a scan
_MOST_INDICES = 1_000_000
# How far rounding may take a prior's matrix from symmetric and positive, in units of its diagonal.
_ROUNDING = 1e-3
NARROWEST_PRIOR = 1e-60  # in any units; products of its inverse square must not overflow
OTHER_NAMES = "*"  # in `prior_names`, all the names that nothing else explains


def short_name(statistic: str) -> str:
    """A statistic's name without that of its tracer sample: `pk` for `main/pk`."""
    return statistic.rpartition("/")[2]


def statistics_named(keys: Collection[str], statistics: Collection[str]) -> list[str]:
    """The statistics that the keys stand for: one by its full name, or all with a short name.

    >>> every = ["main/pk", "main/vvf", "heavy/pk"]
    >>> statistics_named(["pk"], every), statistics_named(["vvf", "main/pk"], every)
    (['main/pk', 'heavy/pk'], ['main/pk', 'main/vvf'])
    """
    short = [key for key in keys if key not in statistics]
    return [name for name in statistics if name in keys or short_name(name) in short]


def key_for(statistic: str, keys: Collection[str]) -> str | None:
    """The key that applies to one statistic. Its full name comes before its short one."""
    return next((key for key in (statistic, short_name(statistic)) if key in keys), None)


def by_full_name(given: Mapping[str, Value], statistics: Iterable[str]) -> dict[str, Value]:
    """A setting's value for each of those statistics that one of its keys applies to.

    >>> by_full_name({"pk": 0.2, "heavy/pk": 0.1}, ["main/pk", "main/vvf", "heavy/pk"])
    {'main/pk': 0.2, 'heavy/pk': 0.1}
    """
    keys = {name: key_for(name, given) for name in statistics}
    return {name: given[key] for name, key in keys.items() if key is not None}


def check_statistics(option: str, keys: Iterable[str], statistics: Collection[str]) -> None:
    """Refuse a key that stands for none of the statistics."""
    for key in keys:
        if not statistics_named([key], statistics):
            known = f"the statistics are {', '.join(statistics)}"
            if list(statistics) == [""]:
                known = "the statistic has no name (`blocks`, or a mapping of suites, gives it one)"
            raise InputError(f"{option} names {key!r}, but {known}")


def baseline_statistics(gain_over: Sequence[str], statistics: Collection[str]) -> list[str]:
    """The full names of those that `gain_over` stands for, or else the first statistic."""
    if gain_over and len(statistics) < 2:
        raise InputError("gain_over needs a joint forecast, of two statistics or more")
    check_statistics("gain_over", gain_over, statistics)
    names = statistics_named(gain_over, statistics)
    if len(names) == len(statistics):
        raise InputError("gain_over names every statistic, which leaves none to add to them")
    return names or list(statistics)[:1]


class PointName(NamedTuple):
    """One point of a statistic or a stretch of them, by coordinate."""

    statistic: str  # empty if there is only one
    first: tuple[float, ...]  # a point's coordinates
    last: tuple[float, ...]
    curve: int | None  # from 1, or None for every curve


def read_point_name(text: str) -> PointName:
    """The parts of a name of the form [STATISTIC] at X [to X] [of curve N].

    >>> read_point_name("bk at 0.1/0.1/0.2 of curve 2")
    PointName(statistic='bk', first=(0.1, 0.1, 0.2), last=(0.1, 0.1, 0.2), curve=2)
    """
    found = re.fullmatch(r"(?:(.+) )?at (\S+)(?: to (\S+))?(?: of curve (\d+))?", text.strip())
    fault = InputError(
        f"{text.strip()!r} is no name of points, such as 'pk at 0.1', 'pk at 0.1 to 0.2 of curve "
        "2' or 'bk at 0.1/0.1/0.2'"
    )
    if not found:
        raise fault
    try:
        first = tuple(map(float, found[2].split("/")))
        last = tuple(map(float, (found[3] or found[2]).split("/")))
    except ValueError:
        raise fault from None
    if len(first) != len(last):
        raise fault
    return PointName(found[1] or "", first, last, int(found[4]) if found[4] else None)


def _points(given: object) -> object:
    """Indices and names of points, from text or from a list that may hold text.

    >>> _points("0-2, 7"), _points([4, "8-9"]), _points(3), _points("pk at 0.1, 5")
    ([0, 1, 2, 7], [4, 8, 9], [3], ['pk at 0.1', 5])
    """
    items = [given] if type(given) in (str, int) else given
    if not isinstance(items, list | tuple):
        return given
    points: list[object] = []
    for item in items:
        if isinstance(plain_value(item), bool):
            raise ValueError("give indices, not a mask (numpy.flatnonzero makes them)")
        if not isinstance(item, str):
            points.append(item)
            continue
        for part in item.split(","):
            if "at" in part.split():
                read_point_name(part)
                points.append(part.strip())
            else:
                points += _indices(part, _MOST_INDICES - len(points))
    return points


def _indices(text: str, most: int) -> list[int]:
    indices: list[int] = []
    for word in re.sub(r" ?[-–] ?", "-", text).split():
        ends = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", word)
        if not ends:
            raise ValueError(f"{word} is no index, and no name of a point such as 'pk at 0.1'")
        first, last = int(ends[1]), int(ends[2] or ends[1])
        if not 0 <= last - first < most - len(indices):
            raise ValueError(f"{word} is not a range of points, such as 0-9")
        indices.extend(range(first, last + 1))
    return indices


def _open_ends(ends: object) -> object:
    if not isinstance(ends, list | tuple) and not hasattr(ends, "tolist"):
        raise ValueError("give the two ends, as in [0.01, 0.2], with null for an open one")
    both = list(ends)  # type: ignore[call-overload]
    if len(both) != 2:
        raise ValueError(f"a range has two ends, not {len(both)}")
    infinite = (-float("inf"), float("inf"))
    return [None if end == far else end for end, far in zip(both, infinite, strict=True)]


def _rising(ends: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    if ends[0] is not None and ends[1] is not None and ends[0] > ends[1]:
        raise ValueError("give the lower end first")
    return ends


def _one_or_mapping(given: object) -> str:
    return "<mapping>" if isinstance(given, Mapping) else "<one>"


_AS_POINTS = BeforeValidator(_points, json_schema_input_type=tuple[int | str, ...] | int | str)
_Point = Annotated[
    Annotated[NonNegativeInt, Tag("<index>")] | Annotated[str, Tag("<name>")],
    Discriminator(lambda given: "<name>" if isinstance(given, str) else "<index>"),
]
Indices = Annotated[tuple[NonNegativeInt, ...], _AS_POINTS]
Points = Annotated[tuple[_Point, ...], _AS_POINTS]
Range = Annotated[
    tuple[float | None, float | None], BeforeValidator(_open_ends), AfterValidator(_rising)
]
Ranges = Annotated[
    Annotated[Range, Tag("<one>")] | Annotated[dict[str, Range], Tag("<mapping>")],
    Discriminator(_one_or_mapping),
]


def plain_value(given: Any) -> Any:
    """A path as text, and a numpy array or scalar as Python's own list or number."""
    if isinstance(given, os.PathLike):
        return os.fspath(given)
    return given.tolist() if hasattr(given, "tolist") else given


def _arithmetic(text: str) -> str:
    Expression(text)
    return text


def _form(given: object) -> str:
    if isinstance(given, bool | Mapping):
        return "<flag>" if isinstance(given, bool) else "<mapping>"
    return "<text>" if isinstance(given, str | os.PathLike) else "<list>"


def _column(values: Any) -> Any:
    values = plain_value(values)
    if not isinstance(values, list | tuple):
        raise ValueError("give a file, or a value for each point")
    for point, value in enumerate(values):
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError(f"the value at point {point} is {value}")
    return values


def _table(rows: Any) -> Any:
    """Rows of numbers, after a row of names if there is one. A record array has its own names."""
    names = getattr(getattr(rows, "dtype", None), "names", None)
    rows = [plain_value(row) for row in plain_value(rows)]
    if names:
        rows.insert(0, names)
    widths = {len(row) if isinstance(row, list | tuple) else 0 for row in rows}
    if len(widths) > 1 or min(widths) < 2:
        raise ValueError("give one value for each point, or rows of a coordinate and its values")
    header = rows[:1] if _are_names(rows[0]) else []
    try:
        numbers = [[float(value) for value in row] for row in rows[len(header) :]]
    except (TypeError, ValueError, OverflowError):
        raise ValueError("only a table's first row may hold names, and no numbers then") from None
    if not numbers:
        raise ValueError("the table has no rows of numbers")
    return header + numbers


def _vector_form(given: Any) -> str:
    if _form(given) == "<text>":
        return "<text>"
    rows = plain_value(given)
    nested = (
        isinstance(rows, list | tuple) and rows and isinstance(plain_value(rows[0]), list | tuple)
    )
    return "<table>" if nested else "<list>"


FileName = Annotated[str, StringConstraints(min_length=1), BeforeValidator(plain_value)]
Arithmetic = Annotated[str, AfterValidator(_arithmetic)]
TermStatistics = Annotated[
    Annotated[bool, Tag("<flag>")]
    | Annotated[str, Tag("<text>")]
    | Annotated[tuple[str, ...], Tag("<list>")]
    | Annotated[dict[str, Names], Tag("<mapping>")],
    Discriminator(_form),
]
Vector = Annotated[
    Annotated[FileName, Tag("<text>")]
    | Annotated[tuple[float, ...], BeforeValidator(_column), Tag("<list>")]
    | Annotated[tuple[tuple[float | str, ...], ...], BeforeValidator(_table), Tag("<table>")],
    Discriminator(_vector_form),
]
Systematic = Annotated[
    Annotated[Vector, Tag("<one>")] | Annotated[dict[str, Vector], Tag("<mapping>")],
    Discriminator(_one_or_mapping),
]


def _are_names(given: Any) -> bool:
    names = plain_value(given)
    return isinstance(names, Iterable) and all(isinstance(name, str) for name in names)


class PriorMatrix(Settings):
    """The covariance or the Fisher matrix of a Gaussian prior.

    A file's name is short for `{file: ...}`. In Python it may be the pair (names, matrix).
    """

    file: FileName | None = None
    """A text or .npy file that holds the matrix. A line above the numbers may give the names."""
    names: Annotated[tuple[str, ...], BeforeValidator(plain_value)] = ()
    """The name of the parameter in each row of the matrix. These replace any in the file."""
    matrix: Annotated[tuple[tuple[float, ...], ...], BeforeValidator(plain_value)] = ()
    """The matrix as a list of rows, in place of a `file`."""
    source: str = ""
    """What messages and the report call this prior. By default it is the file or the option."""

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> object:
        if _form(given) == "<text>":
            return {"file": given}
        if _is_pair(given):
            names, content = given
            return {"names": names, "file" if _form(content) == "<text>" else "matrix": content}
        if not isinstance(given, Mapping | cls):
            raise ValueError("give the pair (names, matrix), or a file")
        return given

    @model_validator(mode="after")
    def _is_symmetric_and_positive(self) -> Self:
        if bool(self.file) == bool(self.matrix):
            raise ValueError("give either a file or a matrix")
        if self.file:
            return self
        import numpy as np

        names, size = self.names, len(self.names)
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{name} is named twice")
        if len(self.matrix) != size or any(len(row) != size for row in self.matrix):
            raise ValueError(f"{size} names need a matrix of {size} by {size}")
        matrix = np.array(self.matrix)
        for name, entry, row in zip(names, np.diag(matrix), matrix, strict=True):
            if entry <= 0 and row.any():
                raise ValueError(f"the diagonal entry of {name} is not positive")
            if entry and not NARROWEST_PRIOR**2 <= entry <= NARROWEST_PRIOR**-2:
                raise ValueError(f"the diagonal entry of {name} is too extreme to work with")
        scale = np.where(np.diag(matrix) > 0, np.diag(matrix), 1) ** -0.5
        with np.errstate(over="ignore"):
            matrix = np.clip(matrix * scale * scale[:, None], -10, 10)
        lopsided = abs(matrix - matrix.T)
        if lopsided.max() > _ROUNDING:
            a, b = (names[k] for k in divmod(int(lopsided.argmax()), size))
            raise ValueError(f"the matrix is not symmetric: its two entries for {a} and {b} differ")
        if np.linalg.eigvalsh(matrix)[0] < -_ROUNDING:
            raise ValueError("the matrix is not positive definite: it has a negative eigenvalue")
        return self


def _is_pair(given: Any) -> bool:
    """Whether it is (names, matrix) or (names, file), and not a list of two priors."""
    if not isinstance(given, list | tuple) or len(given) != 2:
        return False
    return _form(given[0]) == "<list>" and _are_names(given[0])


def _several(given: object) -> object:
    """One prior stands for a list of it."""
    if given is None:
        return ()
    return given if isinstance(given, list | tuple) and not _is_pair(given) else (given,)


PriorFiles = Annotated[
    tuple[FileName, ...],
    BeforeValidator(_several, json_schema_input_type=tuple[str, ...] | str | None),
]
PriorMatrices = Annotated[
    tuple[PriorMatrix, ...],
    BeforeValidator(
        _several, json_schema_input_type=tuple[PriorMatrix | str, ...] | PriorMatrix | str | None
    ),
]

_ScanCuts = Annotated[
    Annotated[int, Field(ge=2, le=MAX_CUTS), Tag("<number>")]
    | Annotated[tuple[float, ...], Field(min_length=1, max_length=MAX_CUTS), Tag("<values>")],
    Discriminator(lambda given: "<values>" if isinstance(given, list | tuple) else "<number>"),
]


class ScanSettings(Settings):
    """Each error against a scale cut.

    A name or a list of names is short for `{statistics: ...}`, and numbers for `{cuts: ...}`.
    """

    statistics: Names = ()
    """The statistics whose cut moves, such as `pk`. Several share each cut, and the others stay as
    they are. By default it is the first that has a `range`, or else the first whose coordinate is a
    scale, together with those of the same kind."""
    end: Literal["low", "high"] | None = None
    """Which end of the range moves. By default it is the end with the small scales: `high` for
    wavenumbers, and `low` for separations."""
    cuts: _ScanCuts = 8
    """How many cuts to spread over the points within the `range`, or a list of the cuts
    themselves, in the statistic's own coordinate."""

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: object) -> object:
        if isinstance(given, cls):
            return given
        if not isinstance(given, Mapping):
            items = given if isinstance(given, list | tuple) else [given]
            return {"cuts" if any(isinstance(x, Real) for x in items) else "statistics": given}
        return {k: plain_value(v) for k, v in given.items()}


ScanChoice = Annotated[
    Annotated[bool, Tag("<switch>")] | Annotated[ScanSettings, Tag("<settings>")],
    Discriminator(lambda given: "<switch>" if isinstance(given, bool) else "<settings>"),
]


class SeparateVolume(Settings):
    """The statistics that a survey measures in one of its volumes, such as a redshift bin.

    A name or a list of names is short for `{statistics: ...}`.
    """

    statistics: Annotated[Names, Field(min_length=1)]
    """The names of those statistics. They keep their cross-covariance with each other."""
    survey_volume: PositiveFloat | None = None
    """The size of this volume, in (Mpc/h)³. By default it is the forecast's `survey_volume`, or
    else that of one realization."""
    volume_ratio: PositiveFloat | None = None
    """This volume over that of one realization. By default it is the forecast's."""

    @model_validator(mode="before")
    @classmethod
    def _only_names(cls, given: object) -> object:
        return given if isinstance(given, Mapping | SeparateVolume) else {"statistics": given}

    @model_validator(mode="after")
    def _one_volume(self) -> Self:
        if self.survey_volume is not None and self.volume_ratio is not None:
            raise ValueError("give survey_volume or volume_ratio, not both")
        return self


def _switch_or_groups(given: object) -> str | None:
    if isinstance(given, bool):
        return "<switch>"
    return "<groups>" if isinstance(given, list | tuple) else None


Independent = Annotated[
    Annotated[bool, Tag("<switch>")] | Annotated[tuple[SeparateVolume, ...], Tag("<groups>")],
    Discriminator(
        _switch_or_groups,
        custom_error_type="independent",
        custom_error_message="give true, false or a list of groups of statistics",
    ),
]


def _members(
    groups: Sequence[SeparateVolume], statistics: Collection[str]
) -> list[tuple[str, ...]]:
    """The full names of each group's statistics. Every statistic must be in exactly one group."""
    keys = [key for group in groups for key in group.statistics]
    check_statistics("independent", keys, statistics)
    twice = [key for key in keys if keys.count(key) > 1]
    if twice:
        raise InputError(f"independent names {twice[0]} twice, but a statistic is of one volume")
    left = [name for name in statistics if key_for(name, keys) is None]
    if left:
        raise InputError(f"independent leaves out {left[0]}: put every statistic in one group")
    return [
        tuple(name for name in statistics if key_for(name, keys) in group.statistics)
        for group in groups
    ]


def separate_volumes(
    independent: bool | Sequence[SeparateVolume], statistics: Collection[str], volume_ratio: float
) -> tuple[SeparateVolume, ...]:
    """The groups that a setting stands for, each with its full names and its volume.

    >>> [one.statistics for one in separate_volumes(True, ["near", "far"], 1.0)]
    [('near',), ('far',)]
    """
    if not independent:
        return (SeparateVolume(statistics=tuple(statistics), volume_ratio=volume_ratio),)
    if independent is True:
        return tuple(SeparateVolume(statistics=(n,), volume_ratio=volume_ratio) for n in statistics)
    return tuple(
        group.model_copy(
            update={"statistics": names, "volume_ratio": group.volume_ratio or volume_ratio}
        )
        for group, names in zip(independent, _members(independent, statistics), strict=True)
        if names
    )


def by_redshift(
    redshifts: Mapping[str, float | None], may_differ: bool = False
) -> tuple[SeparateVolume, ...]:
    """The default of `independent`: a volume for each of the statistics' redshifts, if several.

    With `may_differ`, those that are unknown are taken to be at a further one.
    """
    groups: dict[float | None, list[str]] = {}
    for name, redshift in redshifts.items():
        groups.setdefault(redshift, []).append(name)
    unknown = groups.pop(None, [])
    if len(groups) + may_differ < 2:
        return ()
    if unknown:
        raise InputError(
            f"two redshifts are separate volumes, and that of {unknown[0]} is unknown; group the "
            "statistics with `independent` (or --separate-volume)"
        )
    return tuple(SeparateVolume(statistics=tuple(names)) for names in groups.values())
