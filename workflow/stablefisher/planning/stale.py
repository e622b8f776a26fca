"""Taking out-of-date conclusions away before a run, so that a run that fails leaves none behind.

Snakemake removes an output only when its job starts.
"""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

_CONCLUDING = ("collect", "adopt", "derivatives", "forecast", "report", "appendices")


def withdraw(folder: str, due: Mapping[str, Iterable[str]], forecasts: Iterable[str]) -> None:
    """`due` holds the outputs that each rule is about to make, and `forecasts` the config's."""
    stale = {Path(path) for rule in _CONCLUDING for path in due.get(rule, ())}
    if "report" in due:
        # Nothing in this run need ask for these, yet they rest on the same inputs.
        stale.add(Path(folder, "robustness"))
        stale |= {path.parent for path in Path(folder).glob("forecasts/*/forecast.json")}
        stale -= set(map(Path, forecasts)) - set(map(Path, due.get("forecast", ())))
    for path in stale:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
