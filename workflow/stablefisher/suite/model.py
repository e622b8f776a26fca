"""The one model of a suite, a table with a row for each realization, and how rows become one.

This is the one place that says when two seeds, or two values of a parameter, are the same.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from stablefisher.arrays import (
    SAME_OFFSET,
    Bools,
    Floats,
    Ints,
    Texts,
    curves_of,
    extent,
    grouped,
    ranks,
    take_rows,
)
from stablefisher.errors import InputError
from stablefisher.settings import MAX_COORDINATES
from stablefisher.text.delimited import whole_number
from stablefisher.text.labels import Axis

MAX_REPEATS = 64
_NUMBERED, _UNNAMED = Axis("point"), Axis("statistic")
EXACT = 10**9  # the number of realizations that a matrix without noise stands for
# Two values within this share of the fiducial one are the same, which allows for single precision.
_SAME_VALUE = 1e-6
# Where no step is given, the longest offset is taken to be this many of them.
_STEPS_IN_REACH = 5


class Draws(NamedTuple):
    """Two more tables of the suite's rows, each (rows, points)."""

    repeats: int  # that the differences between runs are averaged over
    first: Floats  # the values from the first repeat alone, which the paper's estimate takes
    noise: Floats  # one realization of the noise that the draws leave in the values

    def changed(self, change: Callable[[Floats], Floats]) -> "Draws":
        """With the same done to both tables."""
        return Draws(self.repeats, change(self.first), change(self.noise))


@dataclass(frozen=True, kw_only=True)
class SubBoxes:
    """M sub-boxes, in order of their box, their tiling and their place in that.

    Those of each box's first tiling are the suite's own fiducial rows, unless it is of whole boxes.
    """

    values: Floats  # (M, points)
    densities: Floats  # (M, samples) the overdensity of each tracer sample
    shot_noise: Floats  # (samples,) in the variance of those; inf if it was not recorded
    samples: Ints  # (points,) the sample that each point is measured on
    box_size: float  # in Mpc/h
    per_side: int
    shifts: int  # a side
    of_whole_boxes: bool

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of boxes, of tilings of each, and of sub-boxes in each of those."""
        tilings, cells = self.shifts**3, self.per_side**3
        return len(self.values) // (tilings * cells), tilings, cells

    def of_points(self, kept: Bools) -> "SubBoxes":
        return replace(self, values=self.values[:, kept], samples=self.samples[kept])

    def aligned_with(self, fiducial: Floats) -> "SubBoxes | None":
        """The first tilings with another measurement's rows, or None if those are whole boxes."""
        if self.of_whole_boxes:
            return None
        densities = self.densities.reshape(*self.shape, -1)[:, 0].reshape(len(fiducial), -1)
        return replace(self, values=fiducial, densities=densities, shifts=1)


@dataclass(frozen=True)
class Parameter:
    """A varied parameter."""

    step: float | None = None
    """Δ, in the parameter's units. One that has only a mean derivative may have none."""
    fiducial: float | None = None
    """Its fiducial value, if that is known."""
    label: str | None = None
    r"""LaTeX without dollar signs, such as `\Omega_{\rm m}`. The default is the name."""
    nuisance: bool = False
    """Whether its runs are the fiducial boxes measured in another way, and so cost nothing."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Suite:
    """One statistic, measured over a suite of simulations: a table with a row for each realization.

    A realization is one box, or one sub-box or line of sight of it. Rows with the same seed and
    place share their cosmic variance. `read_summaries` makes a suite, and `forecast` takes it.

    Examples:
        >>> import tempfile
        >>> import numpy as np
        >>> import stablefisher as sf
        >>> with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        ...     np.savez(file, seeds=[1, 2, 3, 1], Om=[0.3, 0.3, 0.3, 0.31], values=np.eye(4))
        ...     suite = sf.read_summaries(file.name, fiducial={"Om": 0.3})
        >>> suite.seeds.tolist(), suite.offsets.ravel().tolist()
        (['1', '2', '3', '1'], [0.0, 0.0, 0.0, 0.01])
        >>> suite.fiducial.shape, suite.along("Om")
        ((3, 4), {0.0: array([[1., 0., 0., 0.]]), 0.01: array([[0., 0., 0., 1.]])})
    """

    parameters: Mapping[str, Parameter]
    """Every parameter, in the order of the outputs."""
    offsets: Floats
    """(rows, parameters) each row's parameter values, less the fiducial ones."""
    seeds: Texts
    """(rows,) the label of each row's initial conditions."""
    places: Ints
    """(rows,) which part of its box each row is, counting from 0."""
    values: Floats
    """(rows, points) the statistic."""
    in_covariance: Bools
    """(rows,) whether each row is one of the fiducial realizations that give the covariance."""
    baselines: Texts
    """(rows,) for a row that stands at offset 0 of one parameter only, that parameter's name, as
    for the baseline of Quijote's neutrino masses. For any other row it is empty."""
    seeds_known: bool = True
    """False if the rows were only numbered, so that a fiducial row is no twin of a varied one."""
    mean_derivatives: Mapping[str, Floats] = field(default_factory=dict)
    """(points,) for each parameter that no row moves."""
    constants: Mapping[str, float] = field(default_factory=dict)
    """The values of parameters that are not varied, for use in expressions."""
    subboxes: SubBoxes | None = None
    """The fiducial boxes' sub-boxes at every shift, if the workflow measured them."""
    paper_skips_first: bool = False
    """Whether the paper's estimate leaves the first box out of its covariance (equation A.1)."""
    stands_for: int | None = None
    """For a given covariance matrix, the number of realizations that its rows stand for."""

    coordinates: Floats | None = None
    """(points,), or (points, n) for several scales each, such as the sides of a triangle. A new
    curve starts where one coordinate turns back, or where several repeat. None numbers the points
    from 0."""
    bin_edges: Floats | None = None
    """(points, 2), the lowest and highest scale in each point's bin, if they are known."""
    point_names: tuple[str, ...] | None = None
    """What to call each point, if not by its coordinate."""
    curve_names: tuple[str, ...] | None = None
    """For each point, the name of the column or curve that it came from, such as P2, as its
    source spells it. None if the source names none."""
    unscalable: Bools | None = None
    """(points,) those that one realization has too few tracers for, to be scaled to a survey."""
    x_axis: Axis = _NUMBERED
    """How figures label the coordinate."""
    y_axis: Axis = _UNNAMED
    """How figures label the statistic."""
    volume: float | None = None
    """Of one realization, in (Mpc/h)³."""
    volume_note: str = "one realization"
    """What that volume is, such as "one of the 8 sub-boxes of a 200 Mpc/h box"."""
    redshift: float | None = None
    """That of its tracers, if the workflow measured it. Two redshifts are separate volumes."""
    diagonal: bool = False
    """Whether the paper's estimate takes the covariance as diagonal, as it does for the HMF."""
    subsamples: int = 0
    """How many random sub-samples each value is the mean of; 0 is the full sample."""
    fraction: float | None = None
    """The share of the tracers in each sub-sample, if it is known."""
    other_subsamples: Mapping[int, Floats] = field(default_factory=dict)
    """The `values` of the same rows with other numbers of sub-samples."""
    draws: Draws | None = None
    """The part that random draws have in the `values`, if the workflow measured it."""
    provenance: Mapping[str, Any] = field(default_factory=dict)
    """Where the values came from, and any `notes` on how they were read."""

    def __post_init__(self) -> None:
        for name, offsets in zip(self.parameters, self.offsets.T, strict=True):
            if not offsets.any() and name not in self.mean_derivatives:
                raise InputError(f"no run varies {name}")
        for values in (self.values, *self.other_subsamples.values()):
            self._check_values(values)
        points = self.n_points
        for name, derivative in self.mean_derivatives.items():
            _check_shape(derivative, (points,), f"the derivative for {name}")
        if self.coordinates is not None:
            check_coordinates(self.coordinates, points)
        _check_shape(self.bin_edges, (points, 2), "the edges of the bins")
        _check_shape(self.curve_names, (points,), "the names of the points' curves")
        if self.volume is not None and not 0 < self.volume < np.inf:
            raise InputError(f"the volume must be a positive number, not {self.volume}")

    @property
    def n_points(self) -> int:
        """The length of the statistic."""
        return int(self.values.shape[1])

    @property
    def x(self) -> Floats:
        """(points,) each point's largest coordinate, or its index if it has none."""
        if self.coordinates is None:
            return np.arange(float(self.n_points))
        return extent(self.coordinates)[:, 1]

    @cached_property
    def curves(self) -> list[Ints]:
        """The points of each curve, such as one multipole."""
        return curves_of(self.x if self.coordinates is None else self.coordinates)

    @cached_property
    def realizations(self) -> Ints:
        """(rows,) a number for each seed and place. They rise with the seed, with 9 before 10."""
        return ranks(np.strings.str_len(self.seeds), self.seeds, self.places)

    @cached_property
    def moved(self) -> Bools:
        """(rows,) whether each row is away from the fiducial values."""
        return np.asarray(self.offsets.any(axis=1))

    @cached_property
    def fiducial_rows(self) -> Ints:
        """The rows that give the covariance, in the order of their seeds."""
        return self._in_order(self.in_covariance)

    @property
    def fiducial(self) -> Floats:
        """(realizations, points) the values of those rows. With `covariance_from`, none need be."""
        return take_rows(self.values, self.fiducial_rows)

    @property
    def fiducial_boxes(self) -> int:
        """The number of simulations that those rows are of."""
        return len(np.unique(self.seeds[self.in_covariance]))

    @cached_property
    def cosmologies(self) -> list[Ints]:
        """The rows of each cosmology but the fiducial, in the order of their seeds."""
        rows = self._in_order(self.moved)
        return grouped(rows, ranks(*self.offsets[rows].T)) if len(rows) else []

    def twins(self, parameters: Collection[str] = ()) -> Ints:
        """The row at offset 0 of those parameters, for each seed and place that has one.

        Their own baseline comes first, and the covariance's rows come last.
        """
        own = np.isin(self.baselines, list(parameters))
        shared = ~self.moved & (self.baselines == "") & self.seeds_known
        candidates = (own, shared & ~self.in_covariance, shared & self.in_covariance)
        rows = np.concatenate([np.flatnonzero(kind) for kind in candidates])
        _, first = np.unique(self.realizations[rows], return_index=True)
        return rows[first]

    def axis(self, parameter: str) -> dict[float, Ints]:
        """By rising offset, the rows that move one parameter alone, and their twins at 0."""
        offsets = self.offsets[:, list(self.parameters).index(parameter)]
        alone = self._in_order((offsets != 0) & (np.count_nonzero(self.offsets, axis=1) == 1))
        axis = {float(offsets[rows[0]]): rows for rows in grouped(alone, ranks(offsets[alone]))}
        twins = self.twins([parameter])
        used = np.isin(self.realizations[twins], self.realizations[alone])
        twins = twins[used | (self.baselines[twins] == parameter)]
        if len(twins):
            axis[0.0] = twins
        return dict(sorted(axis.items()))

    def along(self, parameter: str) -> dict[float, Floats]:
        """By rising offset, the (realizations, points) values of the rows of that `axis`."""
        return {x: take_rows(self.values, rows) for x, rows in self.axis(parameter).items()}

    def only(self, rows: Ints | Bools) -> "Suite":
        """The suite with only those rows."""
        every_fiducial = self.in_covariance[rows].sum() == self.in_covariance.sum()
        return replace(
            self,
            offsets=self.offsets[rows],
            seeds=self.seeds[rows],
            places=self.places[rows],
            values=self.values[rows],
            in_covariance=self.in_covariance[rows],
            baselines=self.baselines[rows],
            subboxes=self.subboxes if every_fiducial else None,
            other_subsamples={n: values[rows] for n, values in self.other_subsamples.items()},
            draws=self.draws and self.draws.changed(lambda values: values[rows]),
        )

    def with_subsamples(self, count: int) -> "Suite":
        """This statistic as measured with `count` sub-samples."""
        if count == self.subsamples:
            return self
        measured = {self.subsamples: self.unrepeated().values, **self.other_subsamples}
        values = measured.pop(count)
        return replace(
            self,
            values=values,
            subsamples=count,
            other_subsamples=measured,
            subboxes=self.subboxes and self.subboxes.aligned_with(values[self.fiducial_rows]),
            draws=None,
        )

    def unrepeated(self) -> "Suite":
        """This statistic with slopes from one repeat of its random draws, as the paper has them."""
        return replace(self, values=self.draws.first, draws=None) if self.draws else self

    def where(self, row: int) -> str:
        """Words for a row's cosmology, such as "Om -0.01, h +0.02"."""
        offsets = dict(zip(self.parameters, self.offsets[row], strict=True))
        return cosmology_words(offsets, self.baselines[row])

    def _in_order(self, chosen: Bools) -> Ints:
        rows = np.flatnonzero(chosen)
        return rows[np.argsort(self.realizations[rows], kind="stable")]

    def _check_values(self, values: Floats) -> None:
        _check_shape(values, (len(self.seeds), self.n_points), "the values")
        finite = np.isfinite(values)
        if not finite.all():
            row, point = np.argwhere(~finite)[0]
            raise InputError(
                f"point {point} (counting from 0) is {values[row, point]} for seed "
                f"{self.seeds[row]} at {self.where(row)}"
            )


def cosmology_words(offsets: Mapping[str, float], baseline: str = "") -> str:
    """Words for the cosmology at those offsets, or for the baseline of that parameter.

    >>> cosmology_words({"Om": -0.01, "h": 0.0}), cosmology_words({})
    ('Om -0.01', 'the fiducial cosmology')
    """
    if baseline:
        return f"offset 0 of {baseline}"
    moves = [f"{name} {offset:+g}" for name, offset in offsets.items() if offset]
    return ", ".join(moves) or "the fiducial cosmology"


def check_coordinates(coordinates: Floats, points: int) -> None:
    """Refuse an array that doesn't hold one coordinate, or a row of a few, for each point."""
    shape = np.shape(coordinates)
    if len(shape) not in (1, 2) or shape[0] != points:
        raise InputError(
            f"the coordinates: the shape is {shape}, where ({points},) is needed, or ({points}, n) "
            "for n to each point"
        )
    if len(shape) == 2 and not 1 <= shape[1] <= MAX_COORDINATES:
        raise InputError(f"a point may have 1 to {MAX_COORDINATES} coordinates, not {shape[1]}")


def _check_shape(values: Any, shape: tuple[int, ...], what: str) -> None:
    if values is not None and np.shape(values) != shape:
        raise InputError(f"{what}: the shape is {np.shape(values)}, where {shape} is needed")


class Rows(NamedTuple):
    """What some successive rows of one cosmology are."""

    offsets: Mapping[str, float]  # from the fiducial; any that is not named is 0
    seeds: Sequence[str]  # the rows of one seed are parts of its box, in one order throughout
    axis: str = ""  # the parameter that they were given for; at offset 0 they are its baseline
    spare: bool = False  # at the fiducial values, but only as twins, and not for the covariance


def seed_label(seed: object) -> str:
    """One spelling for each seed, which a spreadsheet may have saved as 07, 7.0 or 7E+00.

    >>> [seed_label(seed) for seed in ("07", "7E+00", 7.0, "12345678901234567890123", "run-7")]
    ['7', '7', '7', '12345678901234567890123', 'run-7']
    """
    text = str(seed).strip()
    if text.isdecimal():
        return text.lstrip("0") or "0"
    number = whole_number(text)
    return text if number is None else str(number)


def tolerance(step: float | None, fiducial: float | None) -> float:
    """The difference up to which two values of a parameter are one, as after rounding."""
    return max(SAME_OFFSET * (step or 0), _SAME_VALUE * abs(fiducial or 0))


def offsets_from(values: Floats, fiducial: Sequence[float]) -> Floats:
    """(rows, parameters) values less the fiducial ones, without the subtraction's own rounding.

    >>> offsets_from(np.array([[0.32949]]), [0.3138]).item()
    0.01569
    """
    distinct, which = np.unique(values - np.array(fiducial), return_inverse=True)
    rounded = np.array([float(f"{offset:.10g}") for offset in distinct.tolist()])
    return rounded[which].reshape(values.shape)


def matched(offsets: Floats, parameters: Iterable[Parameter]) -> Floats:
    """(rows, parameters) offsets, with those that differ only by rounding made equal.

    An offset near 0 becomes 0. Cosmologies that agree in every parameter become the one of them
    that has the most rows. No offset moves by more than the tolerance, however dense the design.

    >>> matched(np.array([[0.01], [0.010001], [0.01], [1e-7]]), [Parameter(0.01)]).ravel()
    array([0.01, 0.01, 0.01, 0.  ])
    """
    if not offsets.size:
        return offsets
    reach = abs(offsets).max(axis=0)
    steps = zip(parameters, reach / _STEPS_IN_REACH, strict=True)
    near = np.array([tolerance(one.step or step, one.fiducial) or 1.0 for one, step in steps])
    offsets = np.where(abs(offsets) <= near, 0.0, offsets)
    cosmology = ranks(*offsets.T)
    _, first, counts = np.unique(cosmology, return_index=True, return_counts=True)
    distinct = offsets[first]
    return distinct[_leaders(distinct / near, counts)][cosmology]


def _leaders(points: Floats, counts: Ints) -> Ints:
    """For each point, the commonest that is within 1 of it along every axis."""
    from scipy.spatial import KDTree

    tree, leaders = KDTree(points), np.arange(len(points))
    nearest, _ = tree.query(points, k=[2], p=np.inf, distance_upper_bound=1)
    waiting = np.isfinite(nearest[:, 0])
    for point in sorted(np.flatnonzero(waiting), key=lambda point: -counts[point]):
        if waiting[point]:
            around = np.array(tree.query_ball_point(points[point], 1, p=np.inf))
            leaders[around[waiting[around]]] = point
            waiting[around] = False
    return leaders


def by_cosmology(
    offsets: Floats, names: Sequence[str], seeds: Sequence[str]
) -> tuple[list[Rows], Ints]:
    """Runs with (runs, parameters) offsets as `Rows`, and the order in which those have them."""
    groups = grouped(np.arange(len(offsets)), ranks(*offsets.T))
    rows = [
        Rows(dict(zip(names, offsets[own[0]].tolist(), strict=True)), [seeds[k] for k in own])
        for own in groups
    ]
    return rows, np.concatenate(groups)


def suite_of(
    rows: Sequence[Rows], values: Floats, parameters: Mapping[str, Parameter], **description: Any
) -> Suite:
    """The suite of some measured rows, with each parameter's step filled in.

    Args:
        rows: What the rows of `values` are, in their order.
        values: (rows, points).
        parameters: What is known of each parameter.
        description: Any other fields of the suite.
    """
    sizes = [len(some.seeds) for some in rows]
    stated = np.array([[some.offsets.get(name, 0.0) for name in parameters] for some in rows])
    offsets = matched(np.repeat(stated, sizes, axis=0), parameters.values())
    moved = offsets.any(axis=1)
    baselines = np.where(moved, "", np.repeat([some.axis for some in rows], sizes))
    spare = np.repeat([some.spare for some in rows], sizes)
    in_covariance = ~moved & ~spare & (baselines == "")

    with_steps = {
        name: replace(parameter, step=_step(offsets, column, parameter.step))
        for column, (name, parameter) in enumerate(parameters.items())
    }
    suite = Suite(
        parameters=with_steps,
        offsets=offsets,
        seeds=np.array([seed for some in rows for seed in some.seeds], dtype=str),
        places=np.array([place for some in rows for place in _places(some.seeds)], dtype=int),
        values=values,
        in_covariance=in_covariance,
        baselines=baselines,
        **description,
    )
    return _each_once(suite)


def _places(seeds: Sequence[str]) -> list[int]:
    """For each row, how many earlier rows have its seed."""
    seen: Counter[str] = Counter()
    places = []
    for seed in seeds:
        places.append(seen[seed])
        seen[seed] += 1
    return places


def _each_once(suite: Suite) -> Suite:
    """A run that is given twice counts once. Two different runs can't have one row."""
    keys = ranks(*suite.offsets.T, suite.baselines, suite.in_covariance, suite.realizations)
    _, first = np.unique(keys, return_index=True)
    if len(first) == len(keys):
        return suite
    for row in np.setdiff1d(np.arange(len(keys)), first):
        if not np.array_equal(suite.values[row], suite.values[first[keys[row]]]):
            raise InputError(
                f"seed {suite.seeds[row]} has two different runs at {suite.where(row)}, or at "
                "values that differ from those only by rounding. Remove one, or if the values are "
                "meant to differ, give the parameter a step as small as that difference"
            )
    return suite.only(np.sort(first))


def _step(offsets: Floats, column: int, given: float | None) -> float | None:
    """One parameter's Δ. A given one that is an offset but for rounding becomes that offset.

    Otherwise it is the middle size of the offsets: Δ among ±Δ/2, ±Δ and ±2Δ, or among ±Δ and ±2Δ.
    Those along the parameter's axis come first, and among them those on both sides.
    """
    own = offsets[:, column]
    alone = np.unique(own[(own != 0) & (np.count_nonzero(offsets, axis=1) == 1)])
    if given:
        return offset_at_step(alone.tolist(), given) or given
    ups, downs = alone[alone > 0], -alone[alone < 0][::-1]
    lowest, highest = (np.searchsorted(downs, ups * (1 + side * SAME_OFFSET)) for side in (-1, 1))
    for candidates in (ups[highest > lowest], alone, own[own != 0]):
        sizes = np.unique(abs(candidates))
        sizes = sizes[np.diff(sizes, prepend=0) > SAME_OFFSET * sizes]
        if len(sizes):
            return float(sizes[(len(sizes) - 1) // 2])
    return None


def offset_at_step(offsets: Iterable[float], step: float) -> float | None:
    """The size of the offset that is ±`step` but for rounding, if there is one."""
    nearest = min(map(abs, offsets), key=lambda size: abs(size - step), default=0.0)
    return nearest if abs(nearest - step) <= tolerance(step, None) else None
