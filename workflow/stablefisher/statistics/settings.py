"""The statistics' blocks of the config."""

import math
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    PositiveFloat,
    PositiveInt,
    Tag,
    model_validator,
)

from stablefisher.settings import Settings

FULL = 0  # the draw that holds every tracer; the random ones count from 1
ROBUSTNESS_SUBSAMPLES = (5, 10, 20, 30)  # the paper's Appendix B
MAX_SUBSAMPLES = 1000
MAX_POINTS = 1000  # of one built-in statistic


def _ascending(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] >= limits[1]:
        raise ValueError("the first limit must be below the second")
    return limits


Radii = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_ascending)]


class CommonSettings(Settings):
    """What every statistic takes."""

    subsamples: int = Field(default=10, ge=0, le=MAX_SUBSAMPLES)
    """How many random sub-samples to average over; 0 uses the full sample."""

    fraction: float = Field(default=0.7, gt=0, le=1)
    """The share of the tracers in each sub-sample."""

    tracers: tuple[str, ...] | None = Field(default=None, min_length=1)
    """The tracer samples to measure it on. The default is all."""


class VVFSettings(CommonSettings):
    """The Voronoi volume function, at percentiles 0.5, 1, …, 100."""

    kind: Literal["vvf"] = "vvf"
    """The statistic, if its name doesn't say."""

    normalize: Literal["subbox", "box"] = "subbox"
    """Divide volumes by the mean over the sub-box's cells, or over the whole box."""


class HMFSettings(CommonSettings):
    """The halo mass function of the tracer sample, dn/dlog₁₀M."""

    kind: Literal["hmf"] = "hmf"
    """The statistic, if its name doesn't say."""

    subsamples: int = Field(default=0, ge=0, le=MAX_SUBSAMPLES)
    """How many random sub-samples to average over; 0 uses the full sample."""

    log_mass: Annotated[tuple[float, float], AfterValidator(_ascending)] = (5.0, 17.0)
    """The limits of log₁₀M. A suite keeps the occupied bins above each box's lightest tracer."""

    bin_width: PositiveFloat = 0.1
    """In log₁₀M, starting from the lower limit."""

    units: Literal["Msun", "Msun/h"] = "Msun"
    """Masses in Msun and volumes in Mpc³ by each simulation's own h, or in Msun/h and (Mpc/h)³."""

    plain_counts: bool = False
    """Count each halo in the bin of its stated mass, as the paper does. By default, masses that are
    whole particles are spread over ±½ particle, without which errors can be far too small."""

    @property
    def bins(self) -> int:
        """Enough to cover the limits; a thousandth of a bin over is taken as rounding."""
        return max(1, math.ceil((self.log_mass[1] - self.log_mass[0]) / self.bin_width - 1e-3))

    @model_validator(mode="after")
    def _few_enough_bins(self) -> "HMFSettings":
        if self.bins > MAX_POINTS:
            raise ValueError(f"{self.bins} bins are over the limit of {MAX_POINTS}")
        return self


class RadialSettings(CommonSettings):
    """A statistic that is a function of distance."""

    radii: Radii = (2.0, 25.0)
    """The smallest and largest distance."""

    bins: int = Field(default=12, ge=1, le=MAX_POINTS)
    """How many distances, evenly spaced in the logarithm."""

    units: Literal["Mpc", "Mpc/h"] = "Mpc"
    """Of the distances. Mpc, like the tracers' density, follows each simulation's own h."""


class CorrelationSettings(RadialSettings):
    """The two-point correlation function."""

    kind: Literal["2pcf"] = "2pcf"
    """The statistic, if its name doesn't say."""


class KNNSettings(RadialSettings):
    """The distributions of the distance from a point in space to its k-th nearest tracer."""

    kind: Literal["knn"] = "knn"
    """The statistic, if its name doesn't say."""

    neighbours: tuple[PositiveInt, ...] = Field(default=(1, 2, 4, 8), min_length=1)
    """The values of k."""

    queries_per_side: int = Field(default=48, ge=2, le=512)
    """The grid of points in space, across the whole box."""

    @model_validator(mode="after")
    def _few_enough_points(self) -> "KNNSettings":
        if (points := self.bins * len(self.neighbours)) > MAX_POINTS:
            raise ValueError(f"{points} points are over the limit of {MAX_POINTS}")
        return self


class FunctionSettings(CommonSettings):
    """A statistic of your own."""

    function: str = Field(pattern=r"^.+\.py:\w+$")
    """`file.py:name`: a function from one sub-box of tracers to a vector."""

    options: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for the function."""

    depends_on: tuple[str, ...] = ()
    """Data files that the function reads. When one changes the statistic is measured again."""

    @property
    def path(self) -> str:
        return self.function.rpartition(":")[0]


def _kind(block: Any) -> str | None:
    keys = block if isinstance(block, dict) else vars(block) if isinstance(block, Settings) else {}
    return "<function>" if "function" in keys else f"<{keys.get('kind')}>"


StatisticSettings = Annotated[
    Annotated[VVFSettings, Tag("<vvf>")]
    | Annotated[HMFSettings, Tag("<hmf>")]
    | Annotated[CorrelationSettings, Tag("<2pcf>")]
    | Annotated[KNNSettings, Tag("<knn>")]
    | Annotated[FunctionSettings, Tag("<function>")],
    Discriminator(
        _kind,
        custom_error_type="unknown_statistic",
        custom_error_message="is not vvf, hmf, 2pcf or knn, and has no `function` or such a `kind`",
    ),
]
