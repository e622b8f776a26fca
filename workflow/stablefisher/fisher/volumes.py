"""Separate volumes, such as redshift bins: groups of statistics whose Fisher matrices add."""

from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Self

from pydantic import Discriminator, Field, PositiveFloat, Tag, model_validator

from stablefisher.errors import InputError
from stablefisher.fisher.names import check_statistics, key_for
from stablefisher.settings import Names, Settings


class SeparateVolume(Settings):
    """The statistics that a survey measures in one of its volumes, such as a redshift bin.

    A name or a list of names is short for `{statistics: ...}`.
    """

    statistics: Annotated[Names, Field(min_length=1)]
    """The names of those statistics. They keep their cross-covariance with each other."""
    survey_volume: PositiveFloat | None = None
    """The size of this volume, in (Mpc/h)³. By default it is the forecast's `survey_volume`, or
    else that of one realization."""
    volume_ratio: PositiveFloat | None = None
    """This volume over that of one realization. By default it is the forecast's."""

    @model_validator(mode="before")
    @classmethod
    def _only_names(cls, given: object) -> object:
        return given if isinstance(given, Mapping | SeparateVolume) else {"statistics": given}

    @model_validator(mode="after")
    def _one_volume(self) -> Self:
        if self.survey_volume is not None and self.volume_ratio is not None:
            raise ValueError("give survey_volume or volume_ratio, not both")
        return self


def _switch_or_groups(given: object) -> str | None:
    if isinstance(given, bool):
        return "<switch>"
    return "<groups>" if isinstance(given, list | tuple) else None


Independent = Annotated[
    Annotated[bool, Tag("<switch>")] | Annotated[tuple[SeparateVolume, ...], Tag("<groups>")],
    Discriminator(
        _switch_or_groups,
        custom_error_type="independent",
        custom_error_message="give true, false or a list of groups of statistics",
    ),
]


def _members(
    groups: Sequence[SeparateVolume], statistics: Collection[str]
) -> list[tuple[str, ...]]:
    """The full names of each group's statistics. Every statistic must be in exactly one group."""
    keys = [key for group in groups for key in group.statistics]
    check_statistics("independent", keys, statistics)
    twice = [key for key in keys if keys.count(key) > 1]
    if twice:
        raise InputError(f"independent names {twice[0]} twice, but a statistic is of one volume")
    left = [name for name in statistics if key_for(name, keys) is None]
    if left:
        raise InputError(f"independent leaves out {left[0]}: put every statistic in one group")
    return [
        tuple(name for name in statistics if key_for(name, keys) in group.statistics)
        for group in groups
    ]


def separate_volumes(
    independent: bool | Sequence[SeparateVolume], statistics: Collection[str], volume_ratio: float
) -> tuple[SeparateVolume, ...]:
    """The groups that a setting stands for, each with its full names and its volume.

    >>> [one.statistics for one in separate_volumes(True, ["near", "far"], 1.0)]
    [('near',), ('far',)]
    """
    if not independent:
        return (SeparateVolume(statistics=tuple(statistics), volume_ratio=volume_ratio),)
    if independent is True:
        return tuple(SeparateVolume(statistics=(n,), volume_ratio=volume_ratio) for n in statistics)
    return tuple(
        group.model_copy(
            update={"statistics": names, "volume_ratio": group.volume_ratio or volume_ratio}
        )
        for group, names in zip(independent, _members(independent, statistics), strict=True)
        if names
    )
