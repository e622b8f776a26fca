"""One entry of the config's `forecasts:` block."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Self

from pydantic import Field, PositiveFloat, Tag, field_validator, model_validator

from stablefisher.fisher.comparisons.settings import ScanSettings, baseline_statistics
from stablefisher.fisher.names import check_statistics
from stablefisher.fisher.parameters.quantities import Quantities
from stablefisher.fisher.settings import ForecastSettings
from stablefisher.fisher.volumes import SWITCH_OR_GROUPS, SeparateVolume, members
from stablefisher.forecasts.option_files import with_files_read
from stablefisher.settings import one_or_several


class SurveyVolume(SeparateVolume):
    """The statistics that a survey measures in one of its volumes, such as a redshift bin.

    A name or a list of names is short for `{statistics: ...}`.
    """

    survey_volume: PositiveFloat | None = None
    """The size of this volume, in (Mpc/h)³. By default it is the forecast's `survey_volume`, or
    else that of one realization."""

    @model_validator(mode="after")
    def _one_volume(self) -> Self:
        if self.survey_volume is not None and self.volume_ratio is not None:
            raise ValueError("give survey_volume or volume_ratio, not both")
        return self


class AnalysisSettings(ForecastSettings):
    """One forecast: which summaries it is made from, and how."""

    statistics: tuple[str, ...] = Field(min_length=1)
    """Names of summaries, such as `main/vvf`. Several make a joint forecast with their
    cross-covariance, unless they are `independent`. They must have been measured on the same
    realizations."""
    independent: Annotated[
        Annotated[bool, Tag("<switch>")] | Annotated[tuple[SurveyVolume, ...], Tag("<groups>")],
        SWITCH_OR_GROUPS,
    ] = False
    """Whether the statistics are measured in separate volumes, such as redshift bins. Their Fisher
    matrices then add, with no cross-covariance. `true` gives each statistic a volume of its own.
    A list gives the statistics of each volume, as in `[[near/pk, near/vvf], far/pk]`. By default,
    tracer samples at different redshifts are separate volumes, and `false` makes them one."""
    parameters: tuple[str, ...] | None = Field(default=None, min_length=1)
    """The parameters to forecast, by default all. The others are held at their fiducial values."""
    survey_volume: PositiveFloat | None = None
    """Scale the errors to this volume, in (Mpc/h)³. By default they are for one realization. With
    `independent`, it is the size of each volume that doesn't give its own."""
    allowed: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """The lowest and highest value that planned runs may give a parameter, as in
    `{Om: [0.2, 0.4]}`. By default a parameter keeps its sign."""

    def free(self, names: Sequence[str]) -> list[str]:
        """The parameters to forecast, for summaries that have those."""
        return [name for name in self.parameters or names if name not in self.fixed]

    def resolved(self, fiducial: Mapping[str, float]) -> Self:
        """Settings that stand by themselves: with their files' content, and these fiducial values.

        Only a forecast that has expressions takes the values, so no other changes with them.
        Raises `InputError` for a file that can't be read.
        """
        read = with_files_read(self)
        if not read.derived and not read.prior_covariance:
            return read
        return read.model_copy(update={"fiducial_values": {**fiducial, **self.fiducial_values}})

    def check_expressions(self, varied: Sequence[str]) -> None:
        """Refuse a derived parameter that names what neither those nor the fiducial values have.

        This needs no summaries, and doesn't run CAMB. Call it on resolved settings.
        """
        names = [*varied, *self.terms(self.statistics)]
        Quantities(names, self.fiducial_values, self.derived, run_camb=False)

    _one_or_several = field_validator("statistics", "parameters", mode="before")(one_or_several)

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
        for name, given in self.systematics.items():
            if isinstance(given, dict):
                check_statistics(f"systematic {name}", given, self.statistics)
        if isinstance(self.scan, ScanSettings):
            check_statistics("scan", self.scan.statistics, self.statistics)
        if isinstance(self.independent, tuple) and self.independent:
            members(self.independent, self.statistics)
        baseline_statistics(self.gain_over, self.statistics)
        self.terms(self.statistics)
        return self

    @model_validator(mode="after")
    def _priors_are_used(self) -> Self:
        free = (*(self.parameters or ()), *self.derived, *self.terms(self.statistics))
        for name in self.priors:
            if self.parameters and name not in free:
                raise ValueError(
                    f"{name} has a prior, but is held fixed; add it to `parameters` to "
                    "marginalise over it"
                )
        return self
