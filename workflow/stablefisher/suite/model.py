"""One statistic of one tracer sample, measured over a whole suite."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from stablefisher.arrays import Floats, curves_of
from stablefisher.errors import InputError
from stablefisher.statistics.axis import Axis

Variations = Mapping[str, Mapping[float, Floats]]
_NUMBERED, _UNNAMED = Axis("point"), Axis("statistic")


@dataclass(frozen=True)
class Parameter:
    """A varied parameter."""

    step: float | None = None
    """Δ, in the parameter's units; None if it has no variations along its own axis."""
    fiducial: float | None = None
    label: str | None = None
    r"""LaTeX without dollar signs, such as `\Omega_{\rm m}`. The default is the name."""
    nuisance: bool = False
    """Whether its runs are the fiducial boxes measured in another way, and so cost nothing."""


class Displaced(NamedTuple):
    """The runs at one set of parameter values."""

    offsets: Mapping[str, float]
    """From the fiducial, in each parameter's own units, without those that are 0. With none, these
    are twins at the fiducial values that are not among the realizations of the covariance."""
    seeds: Sequence[str]
    """The seed of each row. Sub-boxes of one box share it, and keep one order."""
    values: Floats
    """(rows, points)."""


class Samples(NamedTuple):
    """The measured arrays of `Summaries`, for another number of sub-samples."""

    fiducial: Floats
    variations: Variations
    displaced: Sequence[Displaced] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Summaries:
    """All that a forecast needs to know of one statistic. Raises `InputError` if inconsistent."""

    fiducial: Floats
    """(realizations, points), for the covariance."""
    variations: Variations
    """{parameter: {offset: (realizations, points)}}. Offsets are in the parameter's units, 0.0 is
    the seed-matched fiducial, and row k of one parameter is one realization at every offset."""
    parameters: Mapping[str, Parameter]
    """Every parameter, in the order of the outputs."""
    fiducial_seeds: Sequence[str]
    """The seed of each row of `fiducial`. Sub-boxes of one box share it."""
    variation_seeds: Mapping[str, Sequence[str]]
    """The seed of each row of a parameter's variations."""
    mean_derivatives: Mapping[str, Floats] = field(default_factory=dict)
    """(points,) for each parameter that has no variations."""
    displaced: Sequence[Displaced] = ()
    """Any cosmologies beyond `variations`. Each has its own seeds, and any offsets."""
    coordinates: Floats | None = None
    """(points,). Where they turn back, a new curve starts. None numbers the points from 0."""
    bin_edges: Floats | None = None
    """(points, 2), the lower and upper edge of each point's bin, if they are known."""
    point_names: Sequence[str] | None = None
    """What to call each point, if not by its coordinate."""
    curve_names: Sequence[str] | None = None
    """For each point, the name of the column or curve that it came from, such as P2, as its
    source spells it. None if the source names none."""
    x_axis: Axis = _NUMBERED
    y_axis: Axis = _UNNAMED
    volume: float | None = None
    """Of one realization, in (Mpc/h)³."""
    volume_note: str = "one realization"
    """What that volume is, such as "one of the 8 sub-boxes of a 200 Mpc/h box"."""
    diagonal: bool = False
    """Whether the paper's estimate takes the covariance as diagonal, as it does for the HMF."""
    subsamples: int = 0
    """How many random sub-samples each value is the mean of; 0 is the full sample."""
    fraction: float | None = None
    """The share of the tracers in each sub-sample, if it is known."""
    other_subsamples: Mapping[int, Samples] = field(default_factory=dict)
    """The same realizations with other numbers of sub-samples; 0 is the paper's baseline."""
    provenance: Mapping[str, Any] = field(default_factory=dict)
    """Anything that JSON can hold."""

    def __post_init__(self) -> None:
        if self.fiducial.ndim != 2 or not self.fiducial.size:
            raise InputError(
                f"the fiducial values have shape {self.fiducial.shape}, not (realizations, points)"
            )
        self._check_parameters()
        for samples in (self.samples, *self.other_subsamples.values()):
            self._check_samples(samples)
        for name, derivative in self.mean_derivatives.items():
            _check(derivative, (self.n_points,), f"the derivative for {name}")
        if self.coordinates is not None:
            _check(self.coordinates, (self.n_points,), "the coordinates")
        if self.bin_edges is not None:
            _check(self.bin_edges, (self.n_points, 2), "the edges of the bins")
        if self.curve_names is not None and len(self.curve_names) != self.n_points:
            raise InputError(f"each of the {self.n_points} points needs the name of its curve")
        if self.volume is not None and not 0 < self.volume < np.inf:
            raise InputError(f"the volume must be a positive number, not {self.volume}")

    @property
    def samples(self) -> Samples:
        """The measured arrays, for this number of sub-samples."""
        return Samples(self.fiducial, self.variations, self.displaced)

    @property
    def n_points(self) -> int:
        return int(self.fiducial.shape[1])

    @property
    def x(self) -> Floats:
        """(points,): the coordinates, or the indices if there are none."""
        return np.arange(float(self.n_points)) if self.coordinates is None else self.coordinates

    @property
    def curves(self) -> list[slice]:
        """The runs of points whose coordinates keep going the way that most of them go."""
        return [slice(int(curve[0]), int(curve[-1]) + 1) for curve in curves_of(self.x)]

    def with_subsamples(self, count: int) -> "Summaries":
        """This statistic as measured with `count` sub-samples."""
        measured = {self.subsamples: self.samples}
        measured.update(self.other_subsamples)
        fiducial, variations, displaced = measured.pop(count)
        return replace(
            self,
            fiducial=fiducial,
            variations=variations,
            displaced=displaced,
            subsamples=count,
            other_subsamples=measured,
        )

    def _check_parameters(self) -> None:
        moved = [name for runs in self.displaced for name in runs.offsets]
        measured = [*dict.fromkeys([*self.variations, *moved]), *self.mean_derivatives]
        if not measured:
            raise InputError("no parameter is varied")
        if sorted(measured) != sorted(self.parameters):
            raise InputError(
                f"each of the parameters ({', '.join(self.parameters)}) needs either runs that "
                f"move it or a mean derivative, but these are for {', '.join(measured)}"
            )

    def _check_samples(self, samples: Samples) -> None:
        _check(samples.fiducial, (len(self.fiducial_seeds), self.n_points), "the fiducial values")
        for name, by_offset in samples.variations.items():
            shape = (len(self.variation_seeds[name]), self.n_points)
            for offset, values in by_offset.items():
                _check(values, shape, f"{name} at offset {offset:g}")
        if len(samples.displaced) != len(self.displaced):
            raise InputError("the numbers of sub-samples were measured at different cosmologies")
        for runs in samples.displaced:
            where = ", ".join(f"{name} {offset:+g}" for name, offset in runs.offsets.items())
            shape = (len(runs.seeds), self.n_points)
            _check(runs.values, shape, f"the runs at {where or 'the fiducial values'}")


def _check(values: Floats, shape: tuple[int, ...], what: str) -> None:
    if values.shape != shape:
        raise InputError(f"{what}: the shape is {values.shape}, where {shape} is needed")
    if not np.isfinite(values).all():
        first = np.argwhere(~np.isfinite(values))[0]
        place = f"point {first[-1]}" + (f" of row {first[0]}" if values.ndim == 2 else "")
        raise InputError(f"{what}: {place} (counting from 0) is {values[tuple(first)]}")
