"""How a statistic's figures are labelled."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Axis:
    """How to draw one axis. The label is text, with mathematics between dollar signs."""

    label: str
    log: bool = False
    small_scales: Literal["low", "high"] | None = None
    """The end of a coordinate at which the small scales lie: high for k, and low for r."""
