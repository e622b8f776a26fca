"""The forecasts in a few lines of plain text."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from stablefisher.report import headline
from stablefisher.report.headline import DHAWALIKAR, next_steps, quotable_first
from stablefisher.report.records import (
    Column,
    Record,
    columns,
    quotable,
    read_records,
    shows_paper,
    verdicts_differ,
    wants_paper,
)
from stablefisher.storage import read_json
from stablefisher.text.numbers import exact, number, relative
from stablefisher.text.plain import paragraph, table


def summary(
    path_to_forecast_json: str | Path, outcome: str = "", advice: Sequence[str] = ()
) -> str:
    """Each forecast's errors, a loop's `outcome`, and what to do next, with its `advice` first."""
    path = Path(path_to_forecast_json)
    blocks = [
        "\n".join([errors(name, record), *comparisons(record)])
        for name, record in quotable_first(read_records(path)).items()
    ]
    return "\n\n".join(filter(None, [*blocks, _printable(outcome), what_next(path, advice)]))


def what_next(path: Path, advice: Sequence[str] = ()) -> str:
    """The list of what to do about the forecasts in a forecast.json."""
    content = read_json(path, "forecast") | {"forecasts": read_records(path)}
    steps = [*advice, *next_steps(content, path.parent)]
    lines = ["What to do next", *(paragraph(step, "  - ", "    ") for step in steps)]
    return _printable("\n".join(lines))


def errors(name: str, record: Record) -> str:
    """One forecast's verdict and errors, with all that must be said beside them."""
    shown = list(columns(record).values())
    cells = {
        "parameter": [one.name for one in shown],
        "fiducial": ["-" if one.fiducial is None else exact(one.fiducial).text for one in shown],
        "corrected error": [_with_share(one) for one in shown],
        "90% interval": [one.shown[1].text for one in shown],
    }
    if record["prior_alone"]:
        cells["prior alone"] = [one.beside(one.prior).text for one in shown]
    if shows_paper(record):
        cells[DHAWALIKAR] = ["-" if one.paper is None else number(one.paper).text for one in shown]
    if verdicts_differ(record):
        cells["converged"] = [_has_converged(one) for one in shown]
    heading, rows = list(cells), list(zip(*cells.values(), strict=True))
    lines = [f"{name}: {record['verdict']['status']}", table(heading, rows)]
    lines += [paragraph(note, "  ") for note in notes(record) if note]
    return _printable("\n".join(lines))


def comparisons(record: Record) -> list[str]:
    """A paragraph on the scan, and one on each gain."""
    return [_printable(paragraph(note, "  ")) for note in headline.compared(record) if note]


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def _with_share(column: Column) -> str:
    error, share = column.shown[0].text, relative(column.sigma, column.fiducial)
    return f"{error} ({share})" if share else error


def _has_converged(column: Column) -> str:
    if column.converged:
        return "yes"
    return f"no ({column.limit})" if column.limit else column.status


def notes(record: Record) -> Iterator[str]:
    """What must be said beside the errors. Some of it may be empty."""
    yield headline.figure_of_merit(record)
    yield record["conditions"]
    yield f"{headline.source(record)} {headline.set_aside_in_words(record)}"
    unusable = record["verdict"]["status"] == "not converged" and not quotable(record)
    lead = ["These errors should not be quoted."] if unusable else []
    yield " ".join([*lead, *headline.reasons(record)])
    yield headline.nothing_added(record)
    yield from headline.remarks(record)
    yield headline.combination(record)
    yield headline.conditional(record)
    if wants_paper(record):
        yield headline.no_paper(record)
    yield from headline.shifts(record)
