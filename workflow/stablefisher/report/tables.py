"""Tables for a paper, in LaTeX that needs no package.

A caption has at most three sentences. What else is known of a forecast follows as comments.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from stablefisher.report import headline
from stablefisher.report.comparison import Comparison
from stablefisher.report.headline import DHAWALIKAR, STUDIES
from stablefisher.report.records import (
    Record,
    columns,
    for_periodic_boxes,
    of_interest,
    shows_paper,
    subsampled,
)
from stablefisher.storage import stamp
from stablefisher.text.labels import (
    cut_label,
    mixed_label,
    parameter_label,
    prose_label,
    text_label,
)
from stablefisher.text.numbers import Number, as_float, exact, relative, with_interval
from stablefisher.text.plain import counted, kind_of_reason, listed, paragraph, with_fractions

_DAGGER = r"$^\dagger$"
_ERRORS = r"Marginal $1\sigma$ errors, corrected for the noise of the simulations"
_NO_NUMBER = "--", ""
_WIDE_COLUMNS = 4  # of numbers, that fit on a page with their headings in one line

Cell = tuple[str, str]  # a number, and the interval that stands below it


def errors_table(name: str, record: Record) -> str:
    """One forecast's errors, with those of its derived parameters."""
    header = ["Parameter", "Fiducial", r"$\sigma$", r"90\% interval", r"Uncorrected $\sigma$"]
    lead = f"{_ERRORS}, beside the plain Fisher errors with Hartlap's factor alone"
    if shows_paper(record):
        header.append(DHAWALIKAR)
        lead += f" and those by the method of {DHAWALIKAR} (arXiv:2506.16408)"
    if record["prior_alone"]:
        header.append("Prior alone")
    rows = []
    for one in columns(record).values():
        error, within = (shown.latex for shown in one.shown)
        share = text_label(relative(one.sigma, one.fiducial)).latex
        error = f"{error} ({share})" if share else error
        row = [one.label.latex, _fiducial(one.fiducial), error + _mark(one.converged), within]
        others = {
            r"Uncorrected $\sigma$": one.uncorrected,
            DHAWALIKAR: one.paper,
            "Prior alone": one.prior,
        }
        rows.append(row + [one.beside(others[title]).latex for title in header[len(row) :]])
    if record["figure_of_merit"]:
        title, (value, within) = _merit(record)
        rows.append([title, "", value, within] + [""] * (len(header) - 4))
    return _table(header, rows, lead, {name: record})


def _merit(record: Record) -> tuple[str, Cell]:
    """The title of a forecast's figure of merit, and its cell."""
    merit, own = record["figure_of_merit"], columns(record)
    pair = ", ".join(own[name].label.latex for name in merit["parameters"])
    shown = with_interval(merit["value"], merit["interval"])
    return f"Figure of merit ({pair})", _cell(shown, merit["converged"])


def comparison_table(comparison: Comparison) -> str:
    """Each parameter's error in each forecast."""
    gains = list(_gains_within(comparison))
    place = {label: k for k, label in enumerate(comparison.records, 1)}
    header = ["Parameter", "Fiducial"]
    for label in comparison.records:
        title = mixed_label(label or r"$\sigma$").latex
        title = f"({place[label]}) {title}" if gains else title
        header.append(_in_lines(title) if len(place) + len(gains) > _WIDE_COLUMNS else title)
    prior = comparison.shared_prior
    header += [f"Gain, ({place[baseline]})/({place[label]})" for label, baseline, _, _ in gains]
    header += ["Prior alone"] if prior else []
    rows = []
    for name, column in comparison.parameters.items():
        each = [own.get(name) for own in comparison.columns.values()]
        errors = [one.sigma for one in each if one]
        cells = [
            _cell(with_interval(one.sigma, one.interval, errors), one.converged)
            if one
            else _NO_NUMBER
            for one in each
        ]
        for _, _, row, names in gains:
            cells.append(_gain(row, names.index(name)) if name in names else _NO_NUMBER)
        if prior:
            cells.append((column.beside(column.prior).latex, ""))
        rows += _stacked([comparison.label(name).latex, _fiducial(column.fiducial)], cells)
    records = comparison.records.values()
    merits = [dict([_merit(one)]) if one["figure_of_merit"] else {} for one in records]
    for title in dict.fromkeys(title for own in merits for title in own):
        cells = [own.get(title, _NO_NUMBER) for own in merits]
        rows += _stacked([title, ""], cells + [("", "")] * (len(header) - 2 - len(cells)))
    lead = rf"{_ERRORS}, each above the 90\% interval within which the simulations determine it"
    if gains:
        lead += "; a gain is the ratio of the errors in two columns"
    return _table(header, rows, lead, comparison.records, list(comparison.differences()))


def _in_lines(title: str) -> str:
    """A heading with a new line before each plus sign that is not within mathematics."""
    pieces = re.split(r"(?<!\\)\$", title)
    pieces[::2] = [text.replace(" + ", r"\\+ ") for text in pieces[::2]]
    return rf"\shortstack{{{'$'.join(pieces)}}}"


def _gains_within(comparison: Comparison) -> Iterator[tuple[str, str, Record, Sequence[str]]]:
    """Each joint forecast whose baseline is shown too: both labels, its gains and their names."""
    for label, record in comparison.records.items():
        gains = record["gains"]
        if not gains:
            continue
        for other, own in comparison.columns.items():
            same = set(comparison.records[other]["statistics"]) == set(gains["baseline"]) and all(
                name in own and math.isclose(as_float(own[name].sigma), as_float(x), rel_tol=1e-6)
                for name, x in zip(gains["parameters"], gains["sigma"], strict=True)
            )
            if same and gains["rows"]:
                yield label, other, gains["rows"][-1], gains["parameters"]
                break


def scan_table(name: str, record: Record) -> str:
    """Each error against the scale cut."""
    scan, shown = record["scan"], of_interest(record)
    header = [cut_label(scan["coordinate"], scan["end"]).latex, "Points"]
    header += [rf"$\sigma$({one.label.latex})" for one in shown]
    errors = zip(*(headline.scanned(scan, one.name) for one in shown), strict=True)
    rows = []
    for row, cut, own in zip(scan["rows"], headline.cuts(scan), errors, strict=True):
        marked = cut.latex + _mark(row["status"] == "converged")
        rows += _stacked([marked, str(row["points"])], [_cell(error) for error in own])
    cut_on = text_label(listed(scan["statistics"])).latex
    lead = rf"{_ERRORS}, against the cut on {cut_on}, each above its 90\% interval"
    return _table(header, rows, lead, {name: record})


def gains_table(name: str, record: Record) -> str:
    """What each statistic adds to the baseline."""
    gains, shown = record["gains"], of_interest(record)
    places = [gains["parameters"].index(one.name) for one in shown]
    baseline = text_label(headline.named(record, gains["baseline"])).latex
    errors = [
        _cell(with_interval(gains["sigma"][k], gains["sigma_interval"][k]), gains["converged"][k])
        for k in places
    ]
    rows = _stacked([rf"$\sigma$ from {baseline}"], errors)
    for row in gains["rows"]:
        added = text_label(headline.named(record, row["added"])).latex
        rows += _stacked([f"Gain from {added}"], [_gain(row, k) for k in places])
    lead = (
        "The marginal errors of the baseline, and the factor by which each added statistic "
        r"shrinks them, each above its 90\% interval"
    )
    return _table(["", *(one.label.latex for one in shown)], rows, lead, {name: record})


def shifts_table(name: str, record: Record) -> str:
    """How far each systematic moves each parameter."""
    header = ["Parameter"]
    for systematic in record["shifts"]:
        title = f"Shift by {text_label(systematic).latex}"
        header += [title, rf"{title} [$\sigma$]"]
    rows = []
    for one in columns(record).values():
        cells = []
        for shifts in record["shifts"].values():
            moved = shifts.get(one.name)
            for key in ("shift", "in_sigma"):
                shown = moved and with_interval(moved[key], moved[f"{key}_interval"])
                cells.append(_cell(shown, one.converged) if shown else _NO_NUMBER)
        rows += _stacked([one.label.latex], cells)
    lead = r"The shift of each parameter that a systematic would cause, above its 90\% interval"
    return _table(header, rows, lead, {name: record})


# The tables of the results that only some forecasts have, by their keys in forecast.json.
FURTHER = {"scan": scan_table, "gains": gains_table, "shifts": shifts_table}


def study_table(name: str, record: Record, kind: str, variants: Sequence[Any]) -> str:
    """One study of robustness.json, with a row for each variant that has a forecast."""
    labels = [one.label.latex for one in columns(record).values() if not one.expression]
    header = [STUDIES[kind].choice, "Valid points", r"$D_\mathrm{KL}$ [bits]"]
    header += [rf"$\sigma$({label})" for label in labels]
    rows = []
    for one in variants:
        valid = "--" if one["valid_points"] is None else str(one["valid_points"])
        cells = ["--"] * (1 + len(labels))
        if not one["problem"]:
            if one["relaxed"]:
                valid += _DAGGER
            ours, theirs = (headline.varied(variants, one, key) for key in ("sigma", "paper_sigma"))
            cells[1:] = [f"{a.latex} ({b.latex})" for a, b in zip(ours, theirs, strict=True)]
            if one["kl"]:
                median, within = with_interval(one["kl"][1], one["kl"][::2])
                cells[0] = f"{median.latex} ({within.latex})"
        rows.append([text_label(one["label"]).latex, valid, *cells])
    lead = (
        f"{STUDIES[kind].title}: the median KL divergence of a random subset of realizations, with "
        "its 16th to 84th percentiles, and the corrected errors, with those by the method of "
        f"{DHAWALIKAR} (arXiv:2506.16408) in brackets"
    )
    return _table(header, rows, lead, {name: record}, dagger="cuts that had to be relaxed")


def origin(kind: str) -> str:
    """What an exported file says about itself, in a comment."""
    return ", ".join(f"{key} {value}" for key, value in stamp(kind).items())


def _table(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    lead: str,
    records: Mapping[str, Record],
    differences: Sequence[str] = (),
    dagger: str = "what has not converged",
) -> str:
    """The cells and `lead`, which begins the caption, are LaTeX. The table spans a whole page."""
    if any(_DAGGER in cell for row in rows for cell in row):
        lead += f"; a dagger marks {dagger}"
    caption = " ".join(filter(None, [f"{lead}.", _conditions(records), _set_aside(records)]))
    lines = [
        f"% {origin('table')}",
        r"\begin{table*}",
        r"\centering\setlength{\tabcolsep}{3pt}" if len(header) > 6 else r"\centering",
        rf"\begin{{tabular}}{{l{'c' * (len(header) - 1)}}}",
        r"\hline",
        " & ".join(header) + r" \\",
        r"\hline",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\hline",
        r"\end{tabular}",
        rf"\caption{{{caption}}}",
        r"\end{table*}",
    ]
    notes = [f"{name or 'Forecast'}: {_in_full(record)}" for name, record in records.items()]
    lines += [paragraph(" ".join(note.split()), "% ") for note in (*notes, *differences)]
    return "\n".join(lines) + "\n"


def _in_full(record: Record) -> str:
    verdict = f"{record['verdict'].get('text', '')} {headline.nothing_added(record)}"
    return f"{record['conditions']} {headline.source(record)} {verdict}"


def _conditions(records: Mapping[str, Record]) -> str:
    """One sentence on what the numbers are for."""
    volumes = {name: [_prose(headline.volume(record))] for name, record in records.items()}
    text = f"The numbers are for {_by_forecast(volumes)}"
    terms = _by_forecast({name: list(_terms(record)) for name, record in records.items()})
    if terms:
        text += f", with {terms}"
    if any(map(for_periodic_boxes, records.values())):
        text += "; a survey's errors may be several times those of periodic boxes"
    return f"{text}."


def _terms(record: Record) -> Iterator[str]:
    if headline.has_priors(record):
        yield "priors"
    fixed = [parameter_label(name, None).latex for name in record["held_fixed"]]
    if fixed:
        yield f"{listed(fixed)} held fixed"
    if record["nuisance"]:
        yield f"{counted(len(record['nuisance']), 'nuisance parameter')} marginalised over"
    if subsampled(record):
        yield f"{_prose(with_fractions(subsampled(record)))} sub-sampled"


def _set_aside(records: Mapping[str, Record]) -> str:
    """One sentence on the points that the numbers are without; empty if there are none."""
    phrases: dict[str, list[str]] = {}
    for name, record in records.items():
        reasons = record["set_aside"].values()
        kinds = " or ".join(dict.fromkeys(map(kind_of_reason, reasons)))
        phrase = f"{counted(len(reasons), 'point')} set aside as {_prose(kinds)}"
        phrases[name] = [phrase] if reasons else []
    return f"They leave out {_by_forecast(phrases)}." if any(phrases.values()) else ""


def _by_forecast(phrases: Mapping[str, Sequence[str]]) -> str:
    """Each phrase once, with the forecasts that have it, unless all do."""
    found = []
    for phrase in dict.fromkeys(phrase for own in phrases.values() for phrase in own):
        having = [mixed_label(name).latex for name, own in phrases.items() if phrase in own]
        found.append(phrase if len(having) == len(phrases) else f"{phrase} in {listed(having)}")
    return ", and ".join(found)


def _prose(text: str) -> str:
    return prose_label(text).latex


def _fiducial(value: float | None) -> str:
    return "--" if value is None else exact(value, most=5).latex


def _cell(shown: tuple[Number, Number], converged: bool = True) -> Cell:
    value, within = shown
    return value.latex + _mark(converged), rf"{{\scriptsize {within.latex}}}"


def _gain(row: Record, place: int) -> Cell:
    shown = headline.gain(row["gain"][place], row["gain_interval"][place])
    return _cell(shown, row["converged"][place])


def _stacked(first: Sequence[str], cells: Sequence[Cell]) -> list[list[str]]:
    """A row that begins with `first` and goes on with numbers, and the row of their intervals."""
    values, intervals = zip(*cells, strict=True)
    return [[*first, *values], [*("" for _ in first), *intervals]]


def _mark(converged: bool) -> str:
    return "" if converged else _DAGGER
