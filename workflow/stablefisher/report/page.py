"""The report: one page and one JSON file for all forecasts."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from stablefisher.errors import InputError
from stablefisher.report.columns import Column, columns
from stablefisher.report.figure_options import FigureSettings
from stablefisher.report.folder import REPORT_MARKS, is_report, made_by_workflow, not_ours
from stablefisher.report.headline import (
    learned,
    next_steps,
    quotable_first,
    verdict_figure,
    what_to_do,
)
from stablefisher.report.html import embed, render
from stablefisher.storage import atomic, read_json, write_json
from stablefisher.text.numbers import UNBOUNDED, Value

Record = dict[str, Any]
Scales = dict[tuple[str, float | None], tuple[float, float]]


def write_report(
    title: str,
    folders: Sequence[str | Path],
    output: str | Path,
    about: Mapping[str, str],
    figures: Mapping[str, FigureSettings] | None = None,
) -> None:
    """Write `output`/report.html and forecast.json from folders that `write_forecast` filled.

    `about` holds facts on the suite, which the page lists as text. Unless `figures` is None, the
    folder `output`/comparisons gets those figures, or one of all forecasts if there are none.
    """
    output = Path(output)
    records: dict[str, Record] = {}
    for folder in map(Path, folders):
        for name, record in read_json(folder / "forecast.json", "forecast")["forecasts"].items():
            if name in records:
                raise InputError(f"{folder}: a second forecast named {name}")
            records[name] = record | {"folder": os.path.relpath(folder.resolve(), output.resolve())}

    comparisons = {}
    if figures is not None:
        from stablefisher.report.comparisons_folder import write_comparisons  # needs matplotlib

        comparisons = write_comparisons(records, figures, output / "comparisons")
    content: Record = {"title": title, "about": dict(about), "forecasts": records}
    content["comparisons"] = comparisons

    ranges = _ranges(records.values())
    forecasts = [
        {
            **record,
            **_linked(output, record["folder"], record["figures"]),
            "name": name,
            "anchor": f"forecast-{place}",
            "gauges": _gauges(record, ranges),
            "explained_by": verdict_figure(record),
            "to_do": what_to_do(name, record, several=len(records) > 1),
        }
        for place, (name, record) in enumerate(quotable_first(records).items(), 1)
    ]
    page = render(
        "report.html",
        title=title,
        about=about,
        notes=_notes(records.values(), about),
        forecasts=forecasts,
        learned=learned(records),
        next_steps=next_steps(content, PurePath()),
        comparisons=[
            one | _linked(output, "comparisons", [one["corner"], *one["scans"]])
            for one in comparisons.values()
        ],
    )
    # Neither file is put in place until both are written.
    with atomic(output / "report.html") as scratch:
        scratch.write_text(page, encoding="utf-8")
        write_json(output / "forecast.json", "forecast", content)


def check_replaceable(output: Path) -> None:
    """Refuse a folder in which a report would replace a user's file, or one of the workflow's."""
    place = output.resolve()
    for folder in (place, *place.parents):
        within = place.relative_to(folder).parts
        reserved = not within or within[0] in ("forecasts", "comparisons", "robustness")
        if reserved and made_by_workflow(folder):
            raise InputError(
                f"{output}: the workflow keeps its own results here; choose another output folder"
            )
    for name in REPORT_MARKS:
        if os.path.lexists(output / name) and not is_report(output / name):
            raise not_ours(output / name)


def _linked(output: Path, folder: str, stems: Iterable[str]) -> Record:
    """The link to a folder, and those of its figures that the page embeds."""
    images = {stem: embed(output.resolve() / folder / f"{stem}.svg") for stem in stems}
    return {"link": quote(folder), "images": images}


def _notes(records: Iterable[Record], about: Mapping[str, str]) -> dict[str, list[str]]:
    """By statistic, what was noted when it was read, unless `about` says it already."""
    notes = {name: own for record in records for name, own in record.get("notes", {}).items()}
    return {name: own for name, own in notes.items() if " ".join(own) not in about.get(name, "")}


def _errors(column: Column) -> list[Value]:
    return [*column.interval, column.sigma, UNBOUNDED if column.paper is None else column.paper]


def _ranges(records: Iterable[Record]) -> Scales:
    """By parameter and volume, the ends of a scale in log₁₀ of the error."""
    logs: dict[tuple[str, float | None], list[float]] = defaultdict(list)
    for record in records:
        for name, column in columns(record).items():
            bounded = [float(error) for error in _errors(column) if error != UNBOUNDED]
            logs[name, record["volume"]] += [math.log10(error) for error in bounded if error > 0]
    return {key: (min(x, default=0) - 0.15, max(x, default=0) + 0.3) for key, x in logs.items()}


def _gauges(record: Mapping[str, Any], ranges: Scales) -> list[dict[str, float]]:
    """Where each parameter's errors lie along its scale, in per cent; unbounded is at 100."""
    gauges = []
    for name, column in columns(record).items():
        low, high = ranges[name, record["volume"]]
        logs = [
            high if error == UNBOUNDED else math.log10(float(error) or 10**low)
            for error in _errors(column)
        ]
        places = [round(100 * (log - low) / (high - low), 1) for log in logs]
        gauges.append(dict(zip(("low", "high", "sigma", "paper"), places, strict=True)))
    return gauges
