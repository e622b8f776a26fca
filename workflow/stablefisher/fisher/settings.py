"""What a user can choose about a forecast."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from stablefisher.settings import Settings

Selection = Literal["auto", "all", "paper", "information"]
Stencil = Literal["auto", "line", "quadratic", "cubic", "polynomial", "difference"]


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
    points: tuple[NonNegativeInt, ...] | None = Field(default=None, min_length=1)
    """Indices, from 0, of points to use as they are, in place of any selection."""
    exclude: tuple[NonNegativeInt, ...] = ()
    """Indices, from 0, of points that no selection may use."""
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
