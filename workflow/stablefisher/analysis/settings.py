"""One entry of the config's `forecasts:` block."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from stablefisher.fisher.names import check_statistics
from stablefisher.fisher.settings import ForecastSettings


class AnalysisSettings(ForecastSettings):
    """One forecast: which summaries it is made from, and how."""

    statistics: tuple[str, ...] = Field(min_length=1)
    """Names of summaries, such as `main/vvf`. Several make a joint forecast with their
    cross-covariance, and must have been measured on the same realizations."""
    parameters: tuple[str, ...] | None = Field(default=None, min_length=1)
    """The parameters to forecast, by default all. The others are held at their fiducial values."""
    survey_volume: PositiveFloat | None = None
    """Scale the errors to this volume, in (Mpc/h)³. By default they are for one realization."""
    allowed: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """The lowest and highest value that planned runs may give a parameter, as in
    `{Om: [0.2, 0.4]}`. By default a parameter keeps its sign."""

    def free(self, names: Sequence[str]) -> list[str]:
        """The parameters to forecast, for summaries that have those."""
        return [name for name in self.parameters or names if name not in self.fixed]

    @field_validator("statistics", "parameters", mode="before")
    @classmethod
    def _one_or_several(cls, names: object) -> object:
        return (names,) if isinstance(names, str) else names

    @field_validator("statistics", "parameters")
    @classmethod
    def _distinct(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        for name in names or ():
            if names and names.count(name) > 1:
                raise ValueError(f"{name} is named twice")
        return names

    @model_validator(mode="after")
    def _one_volume(self) -> Self:
        if self.survey_volume is not None and self.volume_ratio != 1:
            raise ValueError("give survey_volume or volume_ratio, not both")
        return self

    @model_validator(mode="after")
    def _statistics_are_known(self) -> Self:
        if isinstance(self.range, dict):
            check_statistics("range", self.range, self.statistics)
        return self

    @model_validator(mode="after")
    def _priors_are_used(self) -> Self:
        for name in self.priors:
            if self.parameters and name not in self.parameters:
                raise ValueError(
                    f"{name} has a prior, but is held fixed; add it to `parameters` to "
                    "marginalise over it"
                )
        return self
