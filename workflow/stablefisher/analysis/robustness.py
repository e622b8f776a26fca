"""The paper's appendices B, C and D: how a forecast depends on the choices behind it."""

from collections.abc import Mapping
from pathlib import Path

from stablefisher.analysis.settings import AnalysisSettings
from stablefisher.summaries.model import Summaries


def write_robustness(
    title: str,
    forecasts: Mapping[str, tuple[Mapping[str, Summaries], AnalysisSettings]],
    folder: str | Path,
) -> None:
    raise NotImplementedError
