"""The sentences that every output gives with a forecast's errors, from its record."""

from collections.abc import Sequence

from stablefisher.report.columns import Record, of_interest, subsampled
from stablefisher.report.point_lists import by_reason
from stablefisher.text.numbers import (
    UNBOUNDED,
    Number,
    Value,
    as_float,
    exact,
    interval,
    number,
)
from stablefisher.text.plain import listed, with_fractions


def source(record: Record) -> str:
    """What the corrected forecast is made from."""
    return f"The forecast uses {record['compression']}."


def combination(record: Record) -> str:
    """The one combination that is measured, and then the lower limits; empty if there are more.

    The combination is written in the units of the parameter that weighs most in it.
    """
    if not record["one_combination"]:
        return ""
    best, names = record["best_combination"], record["parameters"]
    weights = best["weights"]
    order = sorted(range(len(names)), key=lambda k: -abs(weights[k]))
    unit = record["steps"][order[0]] / weights[order[0]]
    terms = [str(names[order[0]])]
    for k in order[1:]:
        if round(weights[k], 2):
            factor = number(abs(unit * weights[k] / record["steps"][k])).text
            terms.append(f"{'−' if weights[k] < 0 else '+'} {factor} {names[k]}")
    sigma, low, high = (
        number(value if value == UNBOUNDED else abs(unit) * value).text
        for value in (best["sigma"], *best["sigma_interval"])
    )
    limits = ", ".join(
        f"{name} {number(ends[0]).text}"
        for name, ends in zip(names, record["sigma_interval"], strict=True)
    )
    return (
        f"This statistic measures one combination: {' '.join(terms)}, with an error of {sigma} "
        f"({low} to {high}). It hardly separates the parameters, whose marginal errors are at "
        f"least: {limits}."
    )


def gain(value: Value | None, ends: Sequence[Value]) -> Number:
    """A gain. It is only a lower limit if the baseline's error is unbounded."""
    if value is None or (value == UNBOUNDED and not ends[0]):
        return Number("unknown", "unknown", "unknown")
    if value == UNBOUNDED:
        return Number(*(f"over {low}" for low in number(ends[0], _digits(ends))))
    return number(value, _digits(ends))


def gain_interval(ends: Sequence[Value]) -> Number:
    """A gain's interval, to as many digits as the gain."""
    return interval(ends, _digits(ends))


def _digits(ends: Sequence[Value]) -> int:
    return 3 if 1 <= as_float(ends[1]) < 1.5 * as_float(ends[0]) else 2


def named(record: Record, statistics: Sequence[str]) -> str:
    """Statistics that are compared, of which the sub-sampled ones are marked."""
    shares, names = subsampled(record), []
    for name in statistics:
        if name not in shares:
            names.append(name)
        elif shares[name] is None:
            names.append(f"{name} (sub-sampled)")
        else:
            names.append(with_fractions({name: shares[name]}))
    return " + ".join(names)


def gain_in_words(record: Record) -> str:
    """What all the other statistics add to the baseline; empty if that can't be quoted."""
    gains = record.get("gains")
    if not gains or not gains["rows"] or gains["rows"][-1]["status"] != "converged":
        return ""
    row = gains["rows"][-1]
    lead = f"Adding {named(record, row['added'])} to {named(record, gains['baseline'])}"
    found = zip(gains["parameters"], row["gain"], row["gain_interval"], strict=True)
    wanted = {column.name for column in of_interest(record)}
    real = [(n, x, ends) for n, x, ends in found if x and n in wanted and as_float(ends[0]) > 1]
    if not real:
        return f"{lead} shrinks no error measurably."
    name, value, ends = max(real, key=lambda one: as_float(one[1]))
    most = " most," if len(real) > 1 else ""
    return (
        f"{lead} shrinks σ({name}){most} by a factor of "
        f"{gain(value, ends).text} ({gain_interval(ends).text})."
    )


def shifts_in_words(record: Record) -> str:
    """The largest shift that each systematic would cause."""
    sentences, wanted = [], {column.name for column in of_interest(record)}
    for systematic, shifts in (record.get("shifts") or {}).items():
        sizes = {name: one["in_sigma"] for name, one in shifts.items() if name in wanted}
        if sizes:
            most = " most," if len(sizes) > 1 else ""
            name = max(sizes, key=lambda name: abs(sizes[name]))
            sentences.append(
                f"The systematic {systematic} would shift {name}{most} by "
                f"{number(sizes[name]).text}σ."
            )
    return " ".join(sentences)


def scan_in_words(record: Record) -> str:
    """How the errors change between the first and the last cut that has converged."""
    scan = record.get("scan")
    if not scan:
        return ""
    converged = [row for row in scan["rows"] if row["status"] == "converged"]
    count = f"The scan has converged at {len(converged)} of its {len(scan['rows'])} cuts."
    if len(converged) < 2:
        return count
    first, last = (
        (converged[0], converged[-1]) if scan["end"] == "high" else (converged[-1], converged[0])
    )
    changes = []
    for column in of_interest(record):
        k = scan["parameters"].index(column.name)
        before, after = (number(row["sigma"][k]).text for row in (first, last))
        changes.append(f"σ({column.name}) from {before} to {after}")
    start, end = (exact(row["cut"], most=3).text for row in (first, last))
    return f"{count} Moving the cut from {start} to {end} takes {listed(changes)}."


def set_aside_in_words(record: Record) -> str:
    """The points that the errors are without, by their names; empty if there are none."""
    reasons = by_reason(record, record.get("set_aside", {}))
    groups = [f"as {reason}: {points}" for reason, _, points in reasons]
    if not groups:
        return ""
    return f"The errors are without the points set aside {'; and '.join(groups)}."


def causes(record: Record) -> list[str]:
    """What the checks found, but for the points set aside, which have a sentence with names."""
    return [one["cause"] for one in record["verdict"]["findings"] if one["check"] != "set aside"]


def caveats(record: Record) -> str:
    """The verdict, and what the checks found, without the advice."""
    verdict = f"Verdict: {record['verdict']['status']}."
    return " ".join(filter(None, [verdict, set_aside_in_words(record), *causes(record)]))
