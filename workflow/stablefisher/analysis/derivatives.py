"""The covariance, every kind of derivative and the paper's diagnostics, as one file."""

from pathlib import Path

from stablefisher.summaries.model import Summaries


def write_derivatives(summaries: Summaries, path: str | Path) -> None:
    raise NotImplementedError
