"""One entry of the config's `figures:` block."""

from pydantic import Field, FiniteFloat, field_validator

from stablefisher.settings import Settings, one_or_several

Limits = tuple[FiniteFloat | None, FiniteFloat | None]


class FigureSettings(Settings):
    """A corner plot and a table of errors that compare several forecasts, for a paper."""

    forecasts: dict[str, str] = Field(min_length=1)
    """The forecasts to compare, each with its label, as in `{pk: "P(k)", joint: "P(k) + VVF"}`.
    A label may have mathematics between dollar signs. A list of names labels each by its name."""
    parameters: tuple[str, ...] | None = Field(default=None, min_length=1)
    """The parameters to show, in order; derived ones may be among them. Any other parameter stays
    marginalised over. By default all are shown but the nuisance parameters."""
    limits: dict[str, Limits] = Field(default_factory=dict)
    """The ends of a parameter's axis, as in `{Mnu: [0, 0.1]}`. An end that is null is chosen so
    that the forecasts are visible, within the `allowed` values."""

    @field_validator("forecasts", mode="before")
    @classmethod
    def _labelled(cls, given: object) -> object:
        given = one_or_several(given)
        if isinstance(given, list | tuple) and all(isinstance(name, str) for name in given):
            return {name: name for name in given}
        return given

    @field_validator("forecasts")
    @classmethod
    def _distinct_labels(cls, labels: dict[str, str]) -> dict[str, str]:
        if len(set(labels.values())) < len(labels):
            raise ValueError("two forecasts have the same label")
        return labels

    @field_validator("limits")
    @classmethod
    def _rising(cls, limits: dict[str, Limits]) -> dict[str, Limits]:
        for name, (low, high) in limits.items():
            if low is not None and high is not None and low >= high:
                raise ValueError(f"give the lower end of {name} first")
        return limits

    _one_or_several = field_validator("parameters", mode="before")(one_or_several)

    @field_validator("parameters")
    @classmethod
    def _distinct_names(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if names and len(set(names)) < len(names):
            raise ValueError("a parameter is named twice")
        return names
