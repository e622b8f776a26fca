"""Reading forecast.json. A record of any release is brought to today's keys here, and only here."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stablefisher.errors import InputError
from stablefisher.storage import read_json, stored_kind
from stablefisher.text.plain import counted, listed

# The keys that an earlier release may not have written, by what then stands for each.
_NO_NAMES = ("held_fixed", "nuisance", "separate_volumes")
_NO_ENTRIES = ("derived", "shifts", "set_aside", "statistics", "settings", "notes")
_NONE = (
    *("prior", "prior_alone", "scan", "gains", "plan", "figure_of_merit", "uncorrected_sigma"),
    *("conditional_verdicts", "paper_problem", "one_combination", "realization_volume"),
    "super_sample",
)
_PERIODIC = {
    "check": "periodic boxes",
    "cause": "The errors are for periodic boxes, and lack a survey's super-sample covariance.",
    "cure": "",
    "withholds": False,
    "points": (),
}


def read_records(path: str | os.PathLike[str]) -> dict[str, dict[str, Any]]:
    """The records, by name, of a forecast.json or of the one in a report's folder."""
    file = Path(path, "forecast.json") if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"{file}: there is no such file")
    if file.suffix != ".json" or stored_kind(file) != "forecast":
        raise InputError(f"{file}: not a forecast.json as stablefisher writes it")
    stored = read_json(file, "forecast")["forecasts"]
    return {name: upgraded(record) for name, record in stored.items()}


def read_record(path: str | os.PathLike[str], name: str | None) -> tuple[str, dict[str, Any]]:
    """One forecast's name and record. A file's only forecast needs no name."""
    records = read_records(path)
    if name is None and len(records) == 1:
        (name,) = records
    if name is None or name not in records:
        fault = "name one of its forecasts" if name is None else f"there is no forecast {name}"
        raise InputError(f"{path}: {fault}; it holds {listed(records)}")
    return name, records[name]


def upgraded(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The record with the keys that later releases added, as far as the outputs read them."""
    record: dict[str, Any] = {key: {} for key in _NO_ENTRIES}
    record |= dict.fromkeys(_NO_NAMES, ()) | dict.fromkeys(_NONE) | dict(stored)
    fiducial = zip(record["parameters"], record["fiducial"], strict=True)
    record.setdefault("fiducial_values", {name: x for name, x in fiducial if x is not None})
    record.setdefault("allowed", record["settings"].get("allowed", {}))
    record.setdefault("compression", counted(len(record.get("points", ())), "point"))

    # One verdict stood for all errors, and for a whole row of gains.
    verdict = record["verdict"] = {"limit": None, "findings": (), **record["verdict"]}
    whole = {"status": verdict["status"], "limit": verdict["limit"]}
    verdict.setdefault("errors", dict.fromkeys([*record["parameters"], *record["derived"]], whole))
    gains = record["gains"]
    for row in [gains, *gains["rows"]] if gains else ():
        row.setdefault("converged", [row["status"] == "converged"] * len(row["sigma"]))

    # Errors were scaled to a survey without its super-sample covariance.
    one = record["realization_volume"]
    if "super_sample" not in stored and one and record["volume"] > 1.001 * one:
        verdict["findings"] = [*verdict["findings"], _PERIODIC]
    return record
