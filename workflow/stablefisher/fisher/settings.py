"""What a user can choose about a forecast."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Tag,
)

from stablefisher.settings import Settings

Selection = Literal["auto", "all", "paper", "information"]
Stencil = Literal["auto", "line", "quadratic", "cubic", "polynomial", "difference"]

_MOST_INDICES = 1_000_000


def _indices(given: object) -> object:
    """Indices from text such as "0-2,7", or from a list that holds such text.

    >>> _indices("0-2, 7"), _indices([4, "8-9"]), _indices(3)
    ([0, 1, 2, '7'], [4, 8, 9], [3])
    """
    items = [given] if isinstance(given, str | int) else given
    if not isinstance(items, list | tuple):
        return given
    indices: list[object] = []
    for item in items:
        text = isinstance(item, str)
        for word in re.sub(r" ?[-–] ?", "-", item).replace(",", " ").split() if text else [item]:
            if not text or not (ends := re.fullmatch(r"(\d{1,18})-(\d{1,18})", word)):
                indices.append(word)
            elif 0 <= int(ends[2]) - int(ends[1]) < _MOST_INDICES - len(indices):
                indices.extend(range(int(ends[1]), int(ends[2]) + 1))
            else:
                raise ValueError(f"{word} is not a range of points, such as 0-9")
    return indices


def _open_ends(ends: object) -> object:
    if not isinstance(ends, list | tuple) and not hasattr(ends, "tolist"):
        raise ValueError("give the two ends, as in [0.01, 0.2], with null for an open one")
    if len(ends := list(ends)) != 2:  # type: ignore[call-overload]
        raise ValueError(f"a range has two ends, not {len(ends)}")
    infinite = (-float("inf"), float("inf"))
    return [None if end == far else end for end, far in zip(ends, infinite, strict=True)]


def _rising(ends: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    if ends[0] is not None and ends[1] is not None and ends[0] > ends[1]:
        raise ValueError("give the lower end first")
    return ends


def one_or_mapping(given: object) -> str:
    """The tag of a setting that is given once, or by name."""
    return "<mapping>" if isinstance(given, Mapping) else "<one>"


Indices = Annotated[
    tuple[NonNegativeInt, ...],
    BeforeValidator(_indices, json_schema_input_type=tuple[int | str, ...] | int | str),
]
Range = Annotated[
    tuple[float | None, float | None], BeforeValidator(_open_ends), AfterValidator(_rising)
]
Ranges = Annotated[
    Annotated[Range, Tag("<one>")] | Annotated[dict[str, Range], Tag("<mapping>")],
    Discriminator(one_or_mapping),
]


class Line(Settings):
    """A cut in the X–Y plane: points with Y ≤ intercept + slope·X are kept."""

    intercept: float
    """Y of the line at X = 0. Y is log₁₀ of an error in the parameter's own units."""
    slope: float = 0.0
    """Change of Y per unit of X."""


class ForecastSettings(Settings):
    """How points are chosen, and which forecast is made from them."""

    selection: Selection = "auto"
    """What the corrected forecast is made from. `auto` chooses among all points, averages of
    neighbours, smooth modes and picked points, for the smallest error that the simulations can
    support. `all` takes every point, `paper` takes the paper's points, and `information` picks
    points for their information. The paper's estimate always uses the paper's points."""
    range: Ranges | None = None
    """Use only the points whose coordinate lies from `low` to `high`, ends included, as in
    `[0.01, 0.2]`. An end that is null is open. Give one range for all statistics, or one for each
    by its name, as in `{pk: [null, 0.2]}`. It applies to every curve of a statistic, to every
    selection and to the paper's estimate."""
    points: Annotated[Indices, Field(min_length=1)] | None = None
    """Indices of points to use as they are, in place of any selection, as in `[0, 4, 7]` or
    `"0-9,12"`. They count from 0 along the whole vector, whatever the `range`."""
    exclude: Indices = ()
    """Indices of points that no selection may use, written as for `points`."""
    n_points: PositiveInt | None = None
    """How many points the selections `paper` and `information` take. By default the first takes
    what the covariance supports (7 for 27 realizations, at most 13), and the second finds the
    best number."""
    z_max: PositiveFloat | None = None
    """The paper's threshold on Z, the scatter of a slope over its mean. By default the smallest
    value, from 1 up, that leaves twice the points needed."""
    lines: dict[str, Line] = Field(default_factory=dict)
    """The paper's cut in the X–Y plane, by parameter."""
    automatic_lines: bool = True
    """Whether a parameter without an entry in `lines` gets a line that cuts off outliers."""
    min_separation: float = Field(default=0.0, ge=0)
    """Thin the paper's valid points to this distance, in the statistic's own coordinate
    (percentiles for the VVF), or in indices if it has none."""
    search: Literal["stride", "exhaustive"] = "stride"
    """Which sets of valid points the paper's selection tries: the equally spaced ones, or all
    (at most 200,000 sets)."""
    covariance: Literal["full", "diagonal"] = "full"
    """The covariance of the corrected forecast. `diagonal` is right only for independent points."""
    paper_covariance: Literal["full", "diagonal"] | None = None
    """The covariance of the paper's estimate, by default the same as `covariance`. The paper
    takes `diagonal` for the mass function."""
    polynomial_order: int = Field(default=3, ge=1, le=8)
    """Order of the fit whose linear coefficient is the paper's "accurate" slope."""
    derivative: Stencil | dict[str, Stencil] = "auto"
    """The slope in the corrected forecast, for all parameters or by parameter, as in
    `{Mnu: cubic}`. `auto` takes the polynomial of lowest order that the runs don't contradict.
    `line` asserts that the response is straight, `polynomial` has the order `polynomial_order`,
    and `difference` is the paper's, at ±Δ."""
    exact: tuple[str, ...] = ()
    """Parameters whose derivative is known exactly, as a shot-noise term's is. One mean
    derivative is then enough for a verdict."""
    sharp_features: bool = False
    """Whether the statistic really responds differently from one point to the next. By default
    a point that bends unlike its neighbours is set aside, and a result that hangs on
    point-to-point jitter is not called converged."""
    priors: dict[str, PositiveFloat] = Field(default_factory=dict)
    """Standard deviations of Gaussian priors, by parameter, in the parameter's units."""
    fixed: tuple[str, ...] = ()
    """Parameters held at their fiducial values, and so left out of the forecast."""
    volume_ratio: PositiveFloat = 1.0
    """The volume that the errors are for, over the volume of one realization."""
    kl_draws: int = Field(default=10_000, ge=1, le=1_000_000)
    """Random subsets of realizations in the paper's test of convergence."""
    kl_realizations: PositiveInt | None = None
    """Realizations in each such subset. By default 60% of them: 48 of 80, or 16 of 27."""
    seed: NonNegativeInt = 0
    """Seed of every random choice in the forecast."""

    def stencil(self, parameter: str) -> Stencil:
        """The kind of slope that is asked for one parameter."""
        if isinstance(self.derivative, dict):
            return self.derivative.get(parameter, "auto")
        return self.derivative

    @property
    def named_parameters(self) -> dict[str, tuple[str, ...]]:
        """The parameters that each setting names."""
        keys = ("priors", "fixed", "lines", "exact", "derivative")
        values = {key: getattr(self, key) for key in keys}
        return {key: tuple(names) for key, names in values.items() if not isinstance(names, str)}
