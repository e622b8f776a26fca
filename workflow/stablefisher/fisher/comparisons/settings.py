"""What a user can choose about a scan, and about the table of gains."""

from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag, model_validator

from stablefisher.errors import InputError
from stablefisher.fisher.names import check_statistics, statistics_named
from stablefisher.fisher.setting_types import plain_value
from stablefisher.settings import Names, Settings

MAX_CUTS = 100

Cuts = Annotated[
    Annotated[int, Field(ge=2, le=MAX_CUTS), Tag("<number>")]
    | Annotated[tuple[float, ...], Field(min_length=1, max_length=MAX_CUTS), Tag("<values>")],
    Discriminator(lambda given: "<values>" if isinstance(given, list | tuple) else "<number>"),
]


class ScanSettings(Settings):
    """Each error against a scale cut.

    A name or a list of names is short for `{statistics: ...}`, and numbers for `{cuts: ...}`.
    """

    statistics: Names = ()
    """The statistics whose cut moves, such as `pk`. Several share each cut, and the others stay as
    they are. By default it is the first that has a `range`, or else the first whose coordinate is a
    scale, together with those of the same kind."""
    end: Literal["low", "high"] | None = None
    """Which end of the range moves. By default it is the end with the small scales: `high` for
    wavenumbers, and `low` for separations."""
    cuts: Cuts = 8
    """How many cuts to spread over the points within the `range`, or a list of the cuts
    themselves, in the statistic's own coordinate."""

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: object) -> object:
        if isinstance(given, cls):
            return given
        if not isinstance(given, Mapping):
            items = given if isinstance(given, list | tuple) else [given]
            return {"cuts" if any(isinstance(x, Real) for x in items) else "statistics": given}
        return {k: plain_value(v) for k, v in given.items()}


ScanChoice = Annotated[
    Annotated[bool, Tag("<switch>")] | Annotated[ScanSettings, Tag("<settings>")],
    Discriminator(lambda given: "<switch>" if isinstance(given, bool) else "<settings>"),
]


def baseline_statistics(gain_over: Sequence[str], statistics: Collection[str]) -> list[str]:
    """The full names of those that `gain_over` stands for, or else the first statistic."""
    if gain_over and len(statistics) < 2:
        raise InputError("gain_over needs a joint forecast, of two statistics or more")
    check_statistics("gain_over", gain_over, statistics)
    names = statistics_named(gain_over, statistics)
    if len(names) == len(statistics):
        raise InputError("gain_over names every statistic, which leaves none to add to them")
    return names or list(statistics)[:1]
