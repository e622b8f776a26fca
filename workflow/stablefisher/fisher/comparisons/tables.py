"""The tables that compare forecasts of one suite.

Their m columns are the free parameters, followed by the derived ones.
"""

from dataclasses import dataclass
from typing import Literal

from stablefisher.arrays import Floats

Status = Literal["converged", "not converged", "not assessed"]


@dataclass(frozen=True)
class ScanRow:
    """The forecast at one cut."""

    cut: float
    """The moving end of the range, in the statistic's own coordinate."""
    points: int
    """How many points of the scanned statistics lie within the range."""
    sigma: Floats
    """(m,) the marginal errors. An error that can't be bounded is inf."""
    sigma_interval: Floats
    """(m, 2) the 90% interval on each error."""
    status: Status
    """The verdict at this cut. Only a `converged` row can be quoted."""
    text: str
    """The verdict in sentences, or the reason why no forecast can be made at this cut."""
    compression: str
    """What the forecast at this cut is made from, in words. It is empty if none can be made."""


@dataclass(frozen=True)
class Scan:
    """Each error against a scale cut."""

    statistics: tuple[str, ...]
    """The statistics whose cut moves. The one statistic of an unnamed vector is called ""."""
    end: Literal["low", "high"]
    """Which end of the range moves: `high` for k_max, and `low` for a smallest scale."""
    parameters: tuple[str, ...]
    """The names of the m columns: the free parameters, and then the derived ones."""
    rows: tuple[ScanRow, ...]
    """One forecast for each cut, in order of rising cut."""


@dataclass(frozen=True)
class Gain:
    """What adding some statistics to the baseline gains."""

    added: tuple[str, ...]
    """The statistics that are added to the baseline."""
    sigma: Floats
    """(m,) the marginal errors of the baseline and those statistics together."""
    sigma_interval: Floats
    """(m, 2) the 90% interval on each of those errors."""
    gain: tuple[float | None, ...]
    """(m,) the baseline's error over that error, so that 2 means an error half as large. It is inf
    if only the baseline's error is unbounded, 0 if only the other is, and None if both are."""
    gain_interval: Floats
    """(m, 2) the 90% interval on each gain. An end at 0 or inf means that there is no limit."""
    converged: tuple[bool, ...]
    """(m,) whether each gain can be quoted, because that error has converged in both forecasts."""
    status: Status
    """`converged` only if both forecasts are."""
    text: str
    """Sentences that say which gains can be quoted, and why not the others."""


@dataclass(frozen=True)
class Gains:
    """What the statistics of a joint forecast gain over a baseline."""

    baseline: tuple[str, ...]
    """The statistics that the others are added to."""
    parameters: tuple[str, ...]
    """The names of the m columns: the free parameters, and then the derived ones."""
    sigma: Floats
    """(m,) the baseline's marginal errors."""
    sigma_interval: Floats
    """(m, 2) the 90% interval on each of the baseline's errors."""
    converged: tuple[bool, ...]
    """(m,) whether each of the baseline's errors has converged."""
    status: Status
    """The verdict on the baseline's forecast."""
    rows: tuple[Gain, ...]
    """One row for each other statistic, and a last one for all of them if there are several."""
