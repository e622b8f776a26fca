"""The forecasts in a few lines of plain text."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from stablefisher.report.columns import (
    Column,
    Record,
    columns,
    converged_in,
    of_interest,
    verdicts_differ,
)
from stablefisher.report.headline import (
    combination,
    gain,
    gain_interval,
    named,
    scan_in_words,
    source,
)
from stablefisher.report.lead import learned, next_steps
from stablefisher.text.numbers import UNBOUNDED, exact, interval, number, relative
from stablefisher.text.plain import listed, paragraph, table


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
    heading = ["parameter", "fiducial", "corrected error", "90% interval", "paper's estimate"]
    rows = []
    for one in columns(record).values():
        share = relative(one.sigma, one.fiducial)
        rows.append(
            [
                one.name,
                "-" if one.fiducial is None else exact(one.fiducial).text,
                number(one.sigma).text + (f" ({share})" if share else ""),
                interval(one.interval).text,
                "-" if one.paper is None else number(one.paper).text,
            ]
        )
    if verdicts_differ(record):
        heading.append("converged")
        for row, one in zip(rows, columns(record).values(), strict=True):
            row.append(_has_converged(one))
    lines = [f"{name}: {record['verdict']['status']}", paragraph(combination(record), "  ")]
    lines += [table(heading, rows), *(paragraph(note, "  ") for note in _notes(record))]
    return "\n".join(filter(None, lines))


def _has_converged(column: Column) -> str:
    if column.converged:
        return "yes"
    return f"no ({column.limit})" if column.limit else column.status


def _notes(record: Record) -> Iterator[str]:
    yield f"{source(record)} {record['conditions']}"
    yield record["verdict"]["text"]
    if len(record["sigma"]) > 1 and (record["one_combination"] or UNBOUNDED in record["sigma"]):
        conditional = zip(record["parameters"], record["conditional_sigma"], strict=True)
        errors = ", ".join(f"{parameter} {number(sigma).text}" for parameter, sigma in conditional)
        yield f"Each error with the other parameters fixed: {errors}."
    yield scan_in_words(record)
    yield from _gains(record)
    for systematic, shifts in (record.get("shifts") or {}).items():
        sizes = (f"{name} {number(one['in_sigma']).text}σ" for name, one in shifts.items())
        yield f"Shifts by {systematic}: {', '.join(sizes) or 'unknown'}."


def _gains(record: Record) -> Iterator[str]:
    gains = record.get("gains") or {"rows": ()}
    for row in gains["rows"]:
        added, baseline = named(record, row["added"]), named(record, gains["baseline"])
        lead = f"Gain from adding {added} to {baseline}"
        factors, unknown = [], []
        for column in of_interest(record):
            k = gains["parameters"].index(column.name)
            if not converged_in(row, k):
                unknown.append(column.name)
                continue
            value, ends = row["gain"][k], row["gain_interval"][k]
            factors.append(f"{column.name} {gain(value, ends).text} ({gain_interval(ends).text})")
        if not factors:
            yield f"{lead}: not known until both forecasts have converged."
        elif unknown:
            yield f"{lead}: {', '.join(factors)}. It is not known for {listed(unknown)}."
        else:
            yield f"{lead}: {', '.join(factors)}."
