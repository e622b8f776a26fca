"""The forecasts in a few lines of plain text."""

import json
import textwrap
from pathlib import Path
from typing import Any

from stablefisher.notation.numbers import UNBOUNDED, exact, number, relative
from stablefisher.notation.plain import WIDTH, interval, table
from stablefisher.report.headline import combination, next_step, source
from stablefisher.report.listing import by_reason


def summary(path_to_forecast_json: str | Path) -> str:
    """Each forecast's corrected errors, intervals, verdict and volume, and the paper's estimate."""
    # Not `storage.read_json`, which would import h5py in the process that runs the workflow.
    content = json.loads(Path(path_to_forecast_json).read_text(encoding="utf-8"))
    text = "\n\n".join(_forecast(name, record) for name, record in content["forecasts"].items())
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def _forecast(name: str, record: dict[str, Any]) -> str:
    heading = ("parameter", "fiducial", "corrected error", "90% interval", "paper's estimate")
    rows = []
    for k, parameter in enumerate(record["parameters"]):
        fiducial, sigma = record["fiducial"][k], record["sigma"][k]
        share = relative(sigma, fiducial)
        rows.append(
            (
                parameter,
                "-" if fiducial is None else exact(fiducial).text,
                number(sigma).text + (f" ({share})" if share else ""),
                interval(record["sigma_interval"][k]),
                number(record["paper"]["sigma"][k]).text if record["paper"] else "-",
            )
        )
    notes = [
        f"{source(record)} {record['conditions']}",
        f"{record['verdict']['text']} {next_step(record)}",
    ]
    if len(record["sigma"]) > 1 and (record["one_combination"] or UNBOUNDED in record["sigma"]):
        conditional = zip(record["parameters"], record["conditional_sigma"], strict=True)
        errors = ", ".join(f"{parameter} {number(sigma).text}" for parameter, sigma in conditional)
        notes.append(f"Each error with the other parameters fixed: {errors}.")
    for reason, _, listed in by_reason(record, record["set_aside"]):
        notes.append(f"Points set aside as {reason}: {listed}.")
    lines = [f"{name}: {record['verdict']['status']}", _wrap(combination(record))]
    return "\n".join(filter(None, [*lines, table(heading, rows), *map(_wrap, notes)]))


def _wrap(text: str) -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
    )
