"""The checked arrays and settings that every step of a forecast works from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError, concerning
from stablefisher.fisher.covariance import constant, covariance, independent, set_aside
from stablefisher.fisher.settings import ForecastSettings
from stablefisher.fisher.slopes.derivatives import Derivatives, derivatives, table

Variations = Mapping[str, Mapping[float, ArrayLike]]

MAX_POINTS = 5_000
MAX_PARAMETERS = 30
# Hartlap's factor is positive only with this many more realizations than points.
SPARE_REALIZATIONS = 3
# Scatter between fewer seeds than this is too uncertain to be of use, so rows stand in for them.
_ENOUGH_SEEDS = 5
_PAPER_POINTS = 13


@dataclass(frozen=True)
class Inputs:
    """N fiducial realizations of D points, and the derivatives of the p free parameters."""

    fiducial: Floats  # (N, D)
    derivatives: dict[str, Derivatives]
    steps: Floats  # (p,)
    fiducial_seeds: Ints  # (N,)
    variation_seeds: Ints  # (most rows of any parameter,)
    coordinates: Floats  # (D,)
    blocks: dict[str, Ints]  # each statistic's points; one block named "" if there is one
    set_aside: dict[int, str]
    settings: ForecastSettings

    @cached_property
    def covariance(self) -> Floats:
        return covariance(self.fiducial)

    @cached_property
    def usable(self) -> Ints:
        """The points that a selection may take."""
        kept = ~constant(self.fiducial)
        kept[list(self.set_aside)] = False
        return np.flatnonzero(kept)

    @cached_property
    def rows(self) -> Ints:
        """(p,) realizations of each derivative."""
        return np.array([len(slopes.polynomial) for slopes in self.derivatives.values()])

    @property
    def assessable(self) -> bool:
        """Whether every derivative has a scatter, and not only a mean."""
        return bool(self.rows.min() > 1)

    @cached_property
    def prior(self) -> Floats:
        """(p, p) Fisher matrix of the priors."""
        return np.diag([self.settings.priors.get(name, np.inf) ** -2 for name in self.derivatives])

    @property
    def n_points(self) -> int:
        """N_d for one statistic: as many covariance elements as realizations, up to 13."""
        supported = round((np.sqrt(8 * len(self.fiducial) + 1) - 1) / 2)
        return self.affordable(max(min(supported, _PAPER_POINTS), len(self.steps) + 1))

    @cached_property
    def fiducial_groups(self) -> Ints:
        """(N,) labels from 0 of the sets of fiducial rows that count as independent."""
        return _groups(self.fiducial_seeds, [len(self.fiducial)])

    @cached_property
    def variation_groups(self) -> Ints:
        """The same for the rows of the variations."""
        return _groups(self.variation_seeds, self.rows)

    def affordable(self, n_points: int) -> int:
        """`n_points`, or as many as the covariance can be inverted for."""
        return max(1, min(n_points, len(self.fiducial) - SPARE_REALIZATIONS))

    def point_covariance(self, points: Ints, kind: str) -> Floats:
        """(d, d) covariance of `points`, "full" or "diagonal"."""
        block = self.covariance[np.ix_(points, points)]
        return block if kind == "full" else np.diag(np.diag(block))

    def independent(self, points: Ints) -> Ints:
        """As many of `points` as give a covariance with an inverse."""
        if self.settings.covariance == self.paper_covariance == "diagonal":
            return points
        return independent(self.covariance, points)

    @property
    def paper_covariance(self) -> str:
        return self.settings.paper_covariance or self.settings.covariance

    def total(self, fisher: Floats) -> Floats:
        """One realization's Fisher matrix scaled to the survey's volume, with the priors."""
        return self.settings.volume_ratio * fisher + self.prior

    def take(self, fiducial_rows: Ints, variation_rows: Ints) -> "Inputs":
        """Only these realizations. The rows must rise."""
        return replace(
            self,
            fiducial=self.fiducial[fiducial_rows],
            derivatives={name: d.take(variation_rows) for name, d in self.derivatives.items()},
            fiducial_seeds=self.fiducial_seeds[fiducial_rows],
            variation_seeds=self.variation_seeds[variation_rows],
        )


def read_options(options: Mapping[str, Any]) -> ForecastSettings:
    """Settings from keywords, which may be numpy's arrays and scalars."""
    plain = {k: v.tolist() if hasattr(v, "tolist") else v for k, v in options.items()}
    points = plain.get("points")
    if isinstance(points, list | tuple) and any(isinstance(i, bool | np.bool_) for i in points):
        raise InputError("points: give indices, not a mask (numpy.flatnonzero makes them)")
    return ForecastSettings.checked(**plain)


def check(
    fiducial: ArrayLike,
    variations: Variations,
    steps: Mapping[str, float],
    settings: ForecastSettings,
    fiducial_seeds: ArrayLike | None = None,
    variation_seeds: ArrayLike | None = None,
    coordinates: ArrayLike | None = None,
    blocks: Mapping[str, int] | None = None,
) -> Inputs:
    """Check the arguments of `forecast` against each other, and take the derivatives."""
    values = table(fiducial, "fiducial")
    n, size = values.shape
    if n <= SPARE_REALIZATIONS:
        raise InputError(f"the covariance needs at least 4 fiducial realizations, but has {n}")
    if size > MAX_POINTS:
        raise InputError(f"the statistic has {size:,} points; the limit is {MAX_POINTS:,}")
    slopes = _derivatives(variations, steps, settings, size)
    rows = {name: len(slope.polynomial) for name, slope in slopes.items()}
    free = [name for name in slopes if name not in settings.fixed]
    if not 0 < len(free) <= MAX_PARAMETERS:
        raise InputError(f"1 to {MAX_PARAMETERS} parameters must be free, not {len(free)}")
    seeds = _labels(variation_seeds, max(rows.values()), "variation_seeds")
    inputs = Inputs(
        fiducial=values,
        derivatives={name: slopes[name] for name in free},
        steps=np.array([float(steps[name]) for name in free]),
        fiducial_seeds=_labels(fiducial_seeds, n, "fiducial_seeds"),
        variation_seeds=seeds[: max(rows[name] for name in free)],
        coordinates=_coordinates(coordinates, size),
        blocks=_blocks(blocks, size),
        set_aside=_set_aside(values, settings),
        settings=settings,
    )
    wanted = min(settings.n_points or 1, len(inputs.usable))
    if settings.points is not None:
        wanted = len(set(settings.points) - set(inputs.set_aside))
    if wanted == 0:
        raise InputError("no point is usable: all are constant or saturated in the fiducial")
    if wanted > inputs.affordable(wanted):
        raise InputError(
            f"{n} fiducial realizations support at most {inputs.affordable(wanted)} points, "
            f"not {wanted}: the covariance would have no usable inverse"
        )
    return inputs


def _derivatives(
    variations: Variations, steps: Mapping[str, float], settings: ForecastSettings, size: int
) -> dict[str, Derivatives]:
    if not isinstance(variations, Mapping) or not isinstance(steps, Mapping):
        raise InputError("variations and steps must be mappings with the parameters' names as keys")
    for option in ("priors", "fixed", "lines"):
        for name in getattr(settings, option):
            if name not in variations:
                known = ", ".join(map(str, variations))
                raise InputError(f"{option} names {name!r}, but the parameters are {known}")
    slopes = {}
    for name, variation in variations.items():
        with concerning(f"parameter {name}"):
            if name not in steps:
                raise InputError("has no entry in steps")
            slopes[name] = derivatives(variation, steps[name], settings.polynomial_order)
            if (found := slopes[name].polynomial.shape[1]) != size:
                raise InputError(f"has {found} points, but the fiducial has {size}")
    return slopes


def _set_aside(fiducial: Floats, settings: ForecastSettings) -> dict[int, str]:
    size = fiducial.shape[1]
    if settings.points is None:
        return set_aside(fiducial, np.arange(size))
    if max(settings.points) >= size:
        raise InputError(f"points holds {max(settings.points)}, but the last index is {size - 1}")
    if len(set(settings.points)) < len(settings.points):
        raise InputError("points holds an index twice")
    return set_aside(fiducial, np.array(settings.points), keep_saturated=True)


def _labels(seeds: ArrayLike | None, rows: int, what: str) -> Ints:
    if seeds is None:
        return np.arange(rows)
    if np.shape(seeds) != (rows,):
        raise InputError(f"{what} needs one label for each of {rows} rows, not {np.shape(seeds)}")
    return _number(np.asarray(seeds))


def _number(labels: np.ndarray) -> Ints:
    """Labels renumbered from 0 in order of appearance, so that their names don't matter."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def _groups(seeds: Ints, lengths: Iterable[int]) -> Ints:
    """Whole seeds, but single rows as far as any parameter with too few seeds reaches."""
    split = max((n for n in lengths if len(np.unique(seeds[:n])) < _ENOUGH_SEEDS), default=0)
    rows = np.arange(len(seeds))
    return _number(np.where(rows < split, -1 - rows, seeds))


def _coordinates(coordinates: ArrayLike | None, size: int) -> Floats:
    values = table(np.arange(size) if coordinates is None else coordinates, "coordinates")
    if values.shape != (1, size):
        raise InputError(f"coordinates needs one value for each of the {size} points")
    return values[0]


def _blocks(blocks: Mapping[str, int] | None, size: int) -> dict[str, Ints]:
    sizes = {"": size} if blocks is None else blocks
    if sum(sizes.values()) != size or min(sizes.values()) < 1:
        raise InputError(f"blocks must share out the {size} points, but are {dict(sizes)}")
    parts = np.split(np.arange(size), np.cumsum(list(sizes.values()))[:-1])
    return dict(zip(sizes, parts, strict=True))
