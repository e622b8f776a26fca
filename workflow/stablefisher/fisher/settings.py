"""What a user can choose about a forecast."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from stablefisher.settings import Settings


class Line(Settings):
    """A cut in the X–Y plane: points with Y ≤ intercept + slope·X are kept."""

    intercept: float
    """Y of the line at X = 0. Y is log₁₀ of an error in the parameter's own units."""
    slope: float = 0.0
    """Change of Y per unit of X."""


class ForecastSettings(Settings):
    """How points are chosen, and which forecast is made from them."""

    selection: Literal["paper", "information"] = "paper"
    """Which points the corrected forecast uses: the paper's (cuts, then least KL divergence),
    or those with the smallest error on held-out realizations. The paper's estimate always uses
    the paper's points."""
    points: tuple[NonNegativeInt, ...] | None = Field(default=None, min_length=1)
    """Indices, from 0, of points to use as they are, in place of any selection."""
    n_points: PositiveInt | None = None
    """How many points to select. By default the paper's selection takes what the covariance
    supports (7 for 27 realizations, at most 13), and `information` finds the best number."""
    z_max: PositiveFloat | None = None
    """The paper's threshold on Z, the scatter of a slope over its mean. By default the smallest
    value, from 1 up, that leaves twice the points needed."""
    lines: dict[str, Line] = Field(default_factory=dict)
    """The paper's cut in the X–Y plane, by parameter."""
    automatic_lines: bool = True
    """Whether a parameter without an entry in `lines` gets a line that cuts off outliers."""
    min_separation: float = Field(default=0.0, ge=0)
    """Thin the valid points to this distance, in the statistic's own coordinate (percentiles
    for the VVF), or in indices if it has none."""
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
    derivative: Literal["auto", "line", "polynomial", "difference"] = "auto"
    """The slope in the corrected forecast. `auto` takes a straight line through all offsets
    unless the data show that it is biased, and lets the interval allow for a bias too small to
    show. `line` asserts that there is none. `difference` is the paper's, at ±Δ."""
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
