"""Taking out-of-date conclusions away before a run, so that a run that fails leaves none behind.

Snakemake removes an output only when its job starts.
"""

from collections.abc import Iterable
from pathlib import Path

_CONCLUSIONS = "summaries derivatives forecasts comparisons robustness report.html forecast.json"


def stale_conclusions(folder: Path, due: Iterable[str], current: Iterable[str]) -> set[Path]:
    """The conclusions that a run outdates.

    Args:
        folder: The results folder.
        due: The outputs that the run is about to make.
        current: The outputs that the config has and that the run found up to date.
    """
    concluding = _CONCLUSIONS.split()
    stale = {path for path in map(Path, due) if path.relative_to(folder).parts[0] in concluding}
    if folder / "report.html" in stale:
        # Nothing in this run need ask for these, yet they rest on the same inputs.
        stored = {path.parent for path in folder.glob("forecasts/*/forecast.json")}
        stale |= (stored | {folder / "robustness"}) - set(map(Path, current))
    return stale
