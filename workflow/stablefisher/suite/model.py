"""The one model of a suite: a table with a row for each realization of a statistic."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from stablefisher.arrays import (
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
from stablefisher.statistics.function_keys import MAX_COORDINATES
from stablefisher.suite.subboxes import SubBoxes
from stablefisher.text.labels import Axis

MAX_REPEATS = 64
_NUMBERED, _UNNAMED = Axis("point"), Axis("statistic")
EXACT = 10**9  # the number of realizations that a matrix without noise stands for


class Draws(NamedTuple):
    """Two more tables of the suite's rows, each (rows, points)."""

    repeats: int  # that the differences between runs are averaged over
    first: Floats  # the values from the first repeat alone, which the paper's estimate takes
    noise: Floats  # one realization of the noise that the draws leave in the values

    def changed(self, change: Callable[[Floats], Floats]) -> "Draws":
        """With the same done to both tables."""
        return Draws(self.repeats, change(self.first), change(self.noise))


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
        if self.baselines[row]:
            return f"offset 0 of {self.baselines[row]}"
        return cosmology_words(dict(zip(self.parameters, self.offsets[row], strict=True)))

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


def cosmology_words(offsets: Mapping[str, float]) -> str:
    """Words for the cosmology at those offsets.

    >>> cosmology_words({"Om": -0.01, "h": 0.0}), cosmology_words({})
    ('Om -0.01', 'the fiducial cosmology')
    """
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
