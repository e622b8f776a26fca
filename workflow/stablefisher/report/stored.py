"""Reading forecasts back from forecast.json."""

import os
from pathlib import Path
from typing import Any

from stablefisher.errors import InputError
from stablefisher.storage import read_json, stored_kind
from stablefisher.text.plain import listed


def read_forecasts(path: str | os.PathLike[str]) -> dict[str, dict[str, Any]]:
    """The records, by name, of a forecast.json or of the one in a report's folder."""
    file = Path(path, "forecast.json") if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"{file}: there is no such file")
    if file.suffix != ".json" or stored_kind(file) != "forecast":
        raise InputError(f"{file}: not a forecast.json as stablefisher writes it")
    return dict(read_json(file, "forecast")["forecasts"])


def read_forecast(path: str | os.PathLike[str], name: str | None = None) -> dict[str, Any]:
    """The record of that name. A file's only forecast needs no name."""
    records = read_forecasts(path)
    if name is None and len(records) == 1:
        (name,) = records
    if name not in records:
        fault = "name one of its forecasts" if name is None else f"there is no forecast {name}"
        raise InputError(f"{path}: {fault}; it holds {listed(records)}")
    return records[name]
