"""Tables for a paper, in LaTeX that needs no package."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from stablefisher.report.columns import Column, Record, columns, converged_in, of_interest
from stablefisher.report.comparison import Comparison
from stablefisher.report.headline import (
    caveats,
    combination,
    gain,
    gain_interval,
    named,
    set_aside_in_words,
    source,
)
from stablefisher.report.words import STUDIES
from stablefisher.storage import stamp
from stablefisher.text.labels import (
    cut_label,
    mixed_label,
    parameter_label,
    prose_label,
    text_label,
)
from stablefisher.text.numbers import Value, as_float, exact, interval, number, relative
from stablefisher.text.plain import counted, listed

_DAGGER = r"$^\dagger$"


def errors_table(name: str, record: Record) -> str:
    """One forecast's errors, with those of its derived parameters."""
    shown = columns(record).values()
    header = ["Parameter", "Fiducial", r"$\sigma$", r"90\% interval", r"Uncorrected $\sigma$"]
    rows = []
    for one in shown:
        share = text_label(relative(one.sigma, one.fiducial)).latex
        rows.append(
            [
                one.label.latex,
                _fiducial(one.fiducial),
                number(one.sigma).latex + (f" ({share})" if share else "") + _mark(one.converged),
                interval(one.interval).latex,
                _optional(one.uncorrected),
            ]
        )
    lead = (
        f"Marginal errors of the forecast {name}, corrected for the noise of the simulations. "
        "The uncorrected ones are the plain Fisher errors of the same data vector, with "
        "Hartlap's factor alone."
    )
    if record["paper"]:
        header.append("Dhawalikar et al.")
        for row, one in zip(rows, shown, strict=True):
            row.append(_optional(one.paper))
        points = counted(len(record["paper"]["points"]), "point")
        lead += f" The last column is by the method of arXiv:2506.16408, from {points}."
    caption = [combination(record), lead, _daggers(rows), source(record)]
    caption += [record["conditions"], caveats(record)]
    return _table(header, rows, _prose(*caption))


def comparison_table(
    comparison: Comparison,
    labels: Mapping[str, str] | None = None,
    fiducial: Mapping[str, float] | None = None,
) -> str:
    """Each parameter's error in each forecast. `labels` and `fiducial` replace their own."""
    records, shown, labels = comparison.records, comparison.parameters, labels or {}
    titles = {label: mixed_label(label or r"$\sigma$").latex for label in records}
    header = ["Parameter", "Fiducial"]
    cells = [
        [
            (parameter_label(labels[name], labels[name]) if name in labels else one.label).latex
            for name, one in shown.items()
        ],
        [_fiducial((fiducial or {}).get(n, one.fiducial)) for n, one in shown.items()],
    ]
    for label, own in comparison.columns.items():
        header.append(titles[label])
        cells.append([_marked_error(own[name]) if name in own else "--" for name in shown])
    caption = [
        r"Marginal $1\sigma$ errors, corrected for the noise of the simulations. In brackets is "
        r"the 90\% interval within which the simulations determine each."
    ]
    for label, baseline, row, names in _gains_within(comparison):
        header.append("Gain")
        found = {name: _marked_gain(row, k) for k, name in enumerate(names)}
        cells.append([found.get(name, "--") for name in shown])
        caption.append(
            f"The gain in column {len(header)} is the error of {titles[baseline]} over that of "
            f"{titles[label]}."
        )
    conditions = {
        label: f"{record['conditions']} {set_aside_in_words(record)}".strip()
        for label, record in records.items()
    }
    if len(set(conditions.values())) == 1:
        caption.append(_prose(*set(conditions.values())))
    else:
        caption += [f"{titles[label]}: {_prose(text)}" for label, text in conditions.items()]
    caption.append(_daggers(cells))
    caption += [mixed_label(text).latex for text in comparison.cautions(drawn=False)]
    return _table(header, list(zip(*cells, strict=True)), " ".join(filter(None, caption)))


def _gains_within(comparison: Comparison) -> Iterator[tuple[str, str, Record, Sequence[str]]]:
    """Each joint forecast whose baseline is shown too: both labels, its gains and their names."""
    for label, record in comparison.records.items():
        gains = record.get("gains")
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
    places = [scan["parameters"].index(one.name) for one in shown]
    header = [cut_label(scan["coordinate"], scan["end"]).latex, "Points"]
    header += [rf"$\sigma$({one.label.latex})" for one in shown]
    rows = []
    for row in scan["rows"]:
        errors = [number(row["sigma"][k]).latex for k in places]
        cut = exact(row["cut"], 3).latex + _mark(row["status"] == "converged")
        rows.append([cut, row["points"], *errors])
        rows.append(["", "", *(_small(interval(row["sigma_interval"][k]).latex) for k in places)])
    lead = (
        f"Marginal errors of the forecast {name} against the cut on {listed(scan['statistics'])}, "
        "each above its 90% interval."
    )
    return _table(header, rows, _prose(lead, _daggers(rows), record["conditions"]))


def gains_table(name: str, record: Record) -> str:
    """What each statistic adds to the baseline."""
    gains, shown = record["gains"], of_interest(record)
    places = [gains["parameters"].index(one.name) for one in shown]
    baseline = text_label(named(record, gains["baseline"])).latex
    errors = [number(gains["sigma"][k]).latex + _mark(converged_in(gains, k)) for k in places]
    rows = [
        [rf"$\sigma$ from {baseline}", *errors],
        ["", *(_small(interval(gains["sigma_interval"][k]).latex) for k in places)],
    ]
    for row in gains["rows"]:
        added = text_label(named(record, row["added"])).latex
        values = [
            gain(row["gain"][k], row["gain_interval"][k]).latex + _mark(converged_in(row, k))
            for k in places
        ]
        rows.append([f"Gain from {added}", *values])
        rows.append(["", *(_small(gain_interval(row["gain_interval"][k]).latex) for k in places)])
    lead = (
        f"What each statistic of the forecast {name} adds to the baseline. A gain is the "
        "baseline's error over the error with that statistic added. Below each number is its 90% "
        "interval."
    )
    caption = _prose(lead, _daggers(rows), record["conditions"], set_aside_in_words(record))
    return _table(["", *(one.label.latex for one in shown)], rows, caption)


def shifts_table(name: str, record: Record) -> str:
    """How far each systematic moves each parameter."""
    rows = []
    for one in columns(record).values():
        cells = [one.label.latex]
        for shifts in record["shifts"].values():
            moved = shifts.get(one.name)
            if not moved:
                cells += ["--", "--"]
                continue
            ends = interval(moved["in_sigma_interval"]).latex
            cells += [number(moved["shift"]).latex, f"{number(moved['in_sigma']).latex} ({ends})"]
        rows.append(cells)
    header = ["Parameter"]
    for systematic in record["shifts"]:
        header += [f"Shift by {text_label(systematic).latex}", r"In units of $\sigma$"]
    lead = (
        f"The shift of each parameter that a systematic would cause in the forecast {name}, with "
        "its 90% interval in brackets."
    )
    caption = _prose(lead, record["conditions"], caveats(record))
    return _table(header, rows, caption)


def study_table(name: str, record: Record, kind: str, variants: Sequence[Any]) -> str:
    """One study of robustness.json, with a row for each variant that has a forecast."""
    labels = [
        parameter_label(*one).latex
        for one in zip(record["parameters"], record["labels"], strict=True)
    ]
    header = [STUDIES[kind].choice, "Valid points", r"$D_\mathrm{KL}$ [bits]"]
    header += [rf"$\sigma$({label})" for label in labels]
    rows = []
    for one in variants:
        valid = "--" if one["valid_points"] is None else str(one["valid_points"])
        cells = ["--"] * (1 + len(labels))
        if not one["problem"]:
            if one["relaxed"]:
                valid += _DAGGER
            errors = zip(one["sigma"], one["paper_sigma"], strict=True)
            cells[1:] = [f"{number(ours).latex} ({number(paper).latex})" for ours, paper in errors]
            if one["kl"]:
                cells[0] = _error(one["kl"][1], one["kl"][::2])
        rows.append([text_label(one["label"]).latex, valid, *cells])
    caption = (
        f"{STUDIES[kind].title}, for the forecast {name}. The KL divergence is that of a random "
        "subset of realizations: its median, and 16th to 84th percentiles. Errors are corrected "
        "for noise, and in brackets is the estimate of arXiv:2506.16408, from the points that it "
        f"selects. A dagger marks cuts that had to be relaxed. {record['conditions']}"
    )
    return _table(header, rows, _prose(caption))


def origin(kind: str) -> str:
    """What an exported file says about itself, in a comment."""
    return ", ".join(f"{key} {value}" for key, value in stamp(kind).items())


def _table(header: Sequence[str], rows: Sequence[Sequence[object]], caption: str) -> str:
    """The cells and the caption are LaTeX. The table spans both columns of a page that has two."""
    lines = [
        f"% {origin('table')}",
        r"\begin{table*}",
        r"\centering",
        rf"\begin{{tabular}}{{l{'c' * (len(header) - 1)}}}",
        r"\hline",
        " & ".join(header) + r" \\",
        r"\hline",
        *(" & ".join(map(str, row)) + r" \\" for row in rows),
        r"\hline",
        r"\end{tabular}",
        rf"\caption{{{caption}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _prose(*sentences: str) -> str:
    return prose_label(" ".join(filter(None, sentences))).latex


def _fiducial(value: float | None) -> str:
    return "--" if value is None else exact(value, most=5).latex


def _error(value: Value, ends: Sequence[Value]) -> str:
    return f"{number(value).latex} ({interval(ends).latex})"


def _marked_error(column: Column) -> str:
    return _error(column.sigma, column.interval) + _mark(column.converged)


def _marked_gain(row: Record, place: int) -> str:
    value, ends = row["gain"][place], row["gain_interval"][place]
    mark = _mark(converged_in(row, place))
    return f"{gain(value, ends).latex} ({gain_interval(ends).latex}){mark}"


def _optional(value: Value | None) -> str:
    return "--" if value is None else number(value).latex


def _small(cell: str) -> str:
    return rf"{{\scriptsize {cell}}}"


def _mark(converged: bool) -> str:
    return "" if converged else _DAGGER


def _daggers(cells: Sequence[Sequence[object]]) -> str:
    """The caption's sentence on the daggers, if there are any."""
    if any(_DAGGER in str(cell) for row in cells for cell in row):
        return "A dagger marks what is not known to have converged."
    return ""
