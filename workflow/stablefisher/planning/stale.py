"""Taking out-of-date conclusions away before a run, so that a run that fails leaves none behind.

Snakemake removes an output only when its job starts.
"""

import shutil
from collections.abc import Iterable
from pathlib import Path

_CONCLUSIONS = "summaries derivatives forecasts robustness report.html forecast.json"


def withdraw(folder: str, due: Iterable[str], forecasts: Iterable[str]) -> None:
    """`due` are the outputs that the run is about to make, and `forecasts` those of the config."""
    concluding = tuple(f"{folder}/{name}" for name in _CONCLUSIONS.split())
    stale = {Path(path) for path in due if path.startswith(concluding)}
    if Path(folder, "report.html") in stale:
        # Nothing in this run need ask for these, yet they rest on the same inputs.
        stored = {path.parent for path in Path(folder).glob("forecasts/*/forecast.json")}
        stale |= (stored - set(map(Path, forecasts))) | {Path(folder, "robustness")}
    for path in stale:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
