"""The forecasts in a few lines of plain text."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from stablefisher.notation.numbers import UNBOUNDED, exact, interval, number, relative
from stablefisher.notation.plain import paragraph, table
from stablefisher.report.columns import Record, columns, of_interest
from stablefisher.report.headline import combination, gain, gain_interval, scan_in_words, source
from stablefisher.report.lead import learned, next_steps
from stablefisher.report.point_lists import by_reason


def summary(
    path_to_forecast_json: str | Path, outcome: str = "", advice: Sequence[str] = ()
) -> str:
    """Each forecast's errors, and then what was learned and what to do next.

    A loop's `outcome` stands before what was learned, and its `advice` comes first in what to do.
    """
    path = Path(path_to_forecast_json)
    # Not `storage.read_json`, which would import h5py in the process that runs the workflow.
    content = json.loads(path.read_text(encoding="utf-8"))
    blocks = [
        *(_forecast(name, record) for name, record in content["forecasts"].items()),
        outcome,
        _list("What was learned", list(learned(content["forecasts"]).values())),
        _list("What to do next", [*advice, *next_steps(content, path.parent)]),
    ]
    text = "\n\n".join(filter(None, blocks))
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def _list(title: str, items: Sequence[str]) -> str:
    return "\n".join([title, *(paragraph(item, "  - ", "    ") for item in items)])


def _forecast(name: str, record: Record) -> str:
    heading = ("parameter", "fiducial", "corrected error", "90% interval", "paper's estimate")
    rows = []
    for one in columns(record).values():
        share = relative(one.sigma, one.fiducial)
        rows.append(
            (
                one.name,
                "-" if one.fiducial is None else exact(one.fiducial).text,
                number(one.sigma).text + (f" ({share})" if share else ""),
                interval(one.interval).text,
                "-" if one.paper is None else number(one.paper).text,
            )
        )
    lines = [f"{name}: {record['verdict']['status']}", paragraph(combination(record), "  ")]
    lines += [table(heading, rows), *(paragraph(note, "  ") for note in _notes(record))]
    return "\n".join(filter(None, lines))


def _notes(record: Record) -> Iterator[str]:
    yield f"{source(record)} {record['conditions']}"
    yield record["verdict"]["text"]
    if len(record["sigma"]) > 1 and (record["one_combination"] or UNBOUNDED in record["sigma"]):
        conditional = zip(record["parameters"], record["conditional_sigma"], strict=True)
        errors = ", ".join(f"{parameter} {number(sigma).text}" for parameter, sigma in conditional)
        yield f"Each error with the other parameters fixed: {errors}."
    for reason, _, listed in by_reason(record, record["set_aside"]):
        yield f"Points set aside as {reason}: {listed}."
    yield scan_in_words(record)
    yield from _gains(record)
    for systematic, shifts in (record.get("shifts") or {}).items():
        sizes = (f"{name} {number(one['in_sigma']).text}σ" for name, one in shifts.items())
        yield f"Shifts by {systematic}: {', '.join(sizes) or 'unknown'}."


def _gains(record: Record) -> Iterator[str]:
    gains = record.get("gains") or {"rows": ()}
    for row in gains["rows"]:
        lead = f"Gain from adding {' + '.join(row['added'])} to {' + '.join(gains['baseline'])}"
        if row["status"] != "converged":
            yield f"{lead}: not known until both forecasts have converged."
            continue
        factors = []
        for column in of_interest(record):
            k = gains["parameters"].index(column.name)
            value, ends = row["gain"][k], row["gain_interval"][k]
            factors.append(f"{column.name} {gain(value, ends).text} ({gain_interval(ends).text})")
        yield f"{lead}: {', '.join(factors)}."
