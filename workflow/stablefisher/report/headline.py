"""The sentences that outputs give with a forecast's errors: what was learned, and what to do."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import PurePath
from typing import NamedTuple

from stablefisher.report.records import (
    Column,
    Record,
    for_periodic_boxes,
    of_interest,
    quotable,
    subsampled,
)
from stablefisher.text.numbers import (
    UNBOUNDED,
    Number,
    Value,
    as_float,
    digits_for,
    exact,
    number,
    with_interval,
)
from stablefisher.text.plain import kind_of_reason, listed, with_fractions

DHAWALIKAR = "Dhawalikar et al."
MORE_FIGURES = (
    "The figures of this part are drawn with `--all-figures`, or with `all_figures: true` in a "
    "config."
)

SELECTIONS = {
    "auto": "automatic",
    "all": "all points",
    "paper": DHAWALIKAR,
    "information": "most information",
    "even": "even spread",
    "random": "random",
    "given": "as given",
}

DERIVATIVES = {
    "line": "straight line, all offsets",
    "quadratic": "quadratic, all offsets",
    "cubic": "cubic, all offsets",
    "polynomial": "polynomial, all offsets",
    "central": "central difference",
    "forward": "forward difference",
    "backward": "backward difference",
}
_SHORTEST_RUN = 4  # of neighbouring points that is written "first to last"
# Findings that every output states in its own words.
_STATED = ("set aside", "periodic boxes")
_NOISE = {
    "derivatives": "derivatives",
    "covariance": "covariance",
    "both": "derivatives and the covariance",
}
# By the limit of a verdict, the figure that shows it. For any other check it is the response.
_VERDICT_FIGURES = {
    None: "growth",
    "derivatives": "growth",
    "covariance": "growth",
    "both": "growth",
    "degeneracy": "corner",
    "non-Gaussian": "scatter",
    "sparse realizations": "scatter",
    "diagonal": "covariance",
    "given covariance": "recovered",
}
_MOST_INTERVALS = 3  # with more parameters, a sentence leaves the intervals to the table


class StudyWords(NamedTuple):
    title: str
    choice: str  # what is varied
    counterpart: str  # in Dhawalikar et al.


STUDIES = {
    "subsampling": StudyWords("With and without sub-sampling", "Sub-sampling", "Table 3"),
    "subsamples": StudyWords("The number of sub-samples", "Sub-samples", "Figure 9"),
    "step": StudyWords("The size of the step", "Step", "Table 4"),
    "order": StudyWords("The order of the polynomial", "Order", "Figure 10"),
}


def verdict_figure(record: Record) -> str:
    """The stem of the one figure that best explains the verdict."""
    verdict = record["verdict"]
    if verdict["limit"] in _VERDICT_FIGURES:
        return _VERDICT_FIGURES[verdict["limit"]]
    blamed = [point for one in verdict["findings"] if one["withholds"] for point in one["points"]]
    starts = [one["first_point"] for one in record["statistics"].values()]
    return f"response-{bisect(starts, min(blamed, default=0))}"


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
    sigma, *ends = (abs(unit) * as_float(x) for x in (best["sigma"], *best["sigma_interval"]))
    error, within = with_interval(sigma, ends)
    limits = ", ".join(
        f"{name} {number(ends[0]).text}"
        for name, ends in zip(names, record["sigma_interval"], strict=True)
    )
    return (
        f"This statistic measures one combination: {' '.join(terms)}, with an error of "
        f"{error.text} ({within.text}). It hardly separates the parameters, whose marginal errors "
        f"are at least: {limits}."
    )


def conditional(record: Record) -> str:
    """Each error with the others fixed; empty unless the marginal errors say little."""
    if len(record["sigma"]) < 2 or not (record["one_combination"] or UNBOUNDED in record["sigma"]):
        return ""
    errors = []
    for name, sigma in zip(record["parameters"], record["conditional_sigma"], strict=True):
        doubt = conditional_doubt(record, name)
        errors.append(f"{name} {number(sigma).text}" + (f" ({doubt})" if doubt else ""))
    return f"Each error with the other parameters fixed: {', '.join(errors)}."


def conditional_doubt(record: Record, name: str) -> str:
    """The verdict on such an error, unless it has converged. Earlier releases gave none."""
    verdicts = record["conditional_verdicts"]
    status = verdicts[name]["status"] if verdicts else ""
    return "" if status == "converged" else status


def figure_of_merit(record: Record) -> str:
    """A sentence on that of the chosen pair; empty if none was chosen."""
    merit = record["figure_of_merit"]
    if not merit:
        return ""
    lead = f"The figure of merit of {listed(merit['parameters'])} is"
    if not merit["value"]:
        return f"{lead} not known, since an error is unbounded."
    value, within = with_interval(merit["value"], merit["interval"])
    doubt = "" if merit["converged"] else " It has not converged, and should not be quoted."
    return f"{lead} {value.text} (90% interval {within.text}).{doubt}"


def no_paper(record: Record) -> str:
    """Why the estimate of Dhawalikar et al. is missing, if it was the cuts that left no point."""
    problem = record["paper_problem"]
    return f"There is no estimate by the method of {DHAWALIKAR}: {problem}" if problem else ""


def gain(value: Value | None, ends: Sequence[Value]) -> tuple[Number, Number]:
    """A gain and its interval. It is only a lower limit if the baseline's error is unbounded."""
    shown, within = with_interval(value or 1.0, ends, among=[1.0])
    if value is None or (value == UNBOUNDED and not ends[0]):
        return Number("unknown", "unknown", "unknown"), within
    if value == UNBOUNDED:
        return Number(*(f"over {low}" for low in number(ends[0], digits_for([1, ends[0]])))), within
    return shown, within


def cuts(scan: Record) -> list[Number]:
    """The cut of each row of a scan."""
    values = [row["cut"] for row in scan["rows"]]
    return [exact(value, most=max(digits_for(values), 3)) for value in values]


def scanned(scan: Record, name: str) -> list[tuple[Number, Number]]:
    """One parameter's error and interval in each row of a scan."""
    k = scan["parameters"].index(name)
    errors = [row["sigma"][k] for row in scan["rows"]]
    return [
        with_interval(row["sigma"][k], row["sigma_interval"][k], errors) for row in scan["rows"]
    ]


def varied(variants: Sequence[Record], variant: Record, key: str) -> list[Number]:
    """The errors under `key` in one variant of a study, told apart from those in the others."""
    by_parameter = zip(*(one[key] for one in variants if key in one), strict=True)
    digits = map(digits_for, by_parameter)
    return [number(*pair) for pair in zip(variant[key], digits, strict=True)]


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


def compared(record: Record) -> Iterator[str]:
    """A paragraph on the scan, which may be empty, and one on each gain."""
    yield scan_in_words(record)
    yield from _gains(record)


def _gains(record: Record) -> Iterator[str]:
    gains = record["gains"] or {"rows": ()}
    for row in gains["rows"]:
        added = named(record, row["added"])
        baseline = named(record, gains["baseline"])
        lead = f"Gain from adding {added} to {baseline}"
        factors, unknown, none = [], [], []
        for column in of_interest(record):
            k = gains["parameters"].index(column.name)
            if not row["converged"][k]:
                unknown.append(column.name)
                continue
            factor, within = gain(row["gain"][k], row["gain_interval"][k])
            factors.append(f"{column.name} {factor.text} ({within.text})")
            if as_float(row["gain"][k]) <= 1:
                none.append(column.name)
        text = f"{lead}: {', '.join(factors) or 'not known until both forecasts have converged'}."
        if none:
            text += f" Nothing was gained on {listed(none)}."
        if factors and unknown:
            text += f" It is not known for {listed(unknown)}."
        yield text


def shifts(record: Record) -> Iterator[str]:
    """A sentence on the shifts that each systematic would cause."""
    for systematic, moved in record["shifts"].items():
        names = [one.name for one in of_interest(record) if one.name in moved]
        sizes = (f"{name} {number(moved[name]['in_sigma']).text}σ" for name in names)
        yield f"Shifts by {systematic}: {', '.join(sizes) or 'unknown'}."


def scan_in_words(record: Record) -> str:
    """How the errors change between the first and the last cut that has converged."""
    scan = record["scan"]
    if not scan:
        return ""
    converged = [k for k, row in enumerate(scan["rows"]) if row["status"] == "converged"]
    count = f"The scan has converged at {len(converged)} of its {len(scan['rows'])} cuts."
    if len(converged) < 2:
        return count
    if scan["end"] == "low":
        converged.reverse()
    first, last = converged[0], converged[-1]
    changes = []
    for column in of_interest(record):
        errors = [error.text for error, _ in scanned(scan, column.name)]
        changes.append(f"σ({column.name}) from {errors[first]} to {errors[last]}")
    start, end = cuts(scan)[first].text, cuts(scan)[last].text
    return f"{count} Moving the cut from {start} to {end} takes {listed(changes)}."


def set_aside_in_words(record: Record) -> str:
    """The points that the errors are without, by their names; empty if there are none."""
    kinds = by_reason(record, record["set_aside"])
    groups = [f"as {reason}: {points}" for reason, _, points in kinds]
    if not groups:
        return ""
    return f"The errors are without the points set aside {'; and '.join(groups)}."


def volume(record: Record) -> str:
    """Words to follow "errors for"."""
    apart, ratio = record["separate_volumes"], record["settings"].get("volume_ratio", 1)
    if record["volume"]:
        size = f"{exact(record['volume'], most=3).text} (Mpc/h)³"
    elif apart:
        size = f"{sum(one['volume_ratio'] for one in apart):g} times the volume of one realization"
    elif ratio == 1:
        size = "the volume of one realization"
    else:
        size = f"{ratio:g} times the volume of one realization"
    if apart:
        size += f" in {len(apart)} separate volumes"
    if for_periodic_boxes(record) or record["settings"].get("periodic"):
        return f"periodic boxes of {size}"
    if record["super_sample"]:
        return f"a survey of {size}"
    return f"a volume of {size}" if record["volume"] and not apart else size


def has_priors(record: Record) -> bool:
    return bool(record["settings"].get("priors") or record["prior"])


def nothing_added(record: Record) -> str:
    """A sentence on the errors that are the priors' own; empty if there are none."""
    names = [one.name for one in of_interest(record) if one.from_prior]
    if not names:
        return ""
    which = "that error is" if len(names) == 1 else "those errors are"
    return f"The data add nothing to the prior on {listed(names)}: {which} within 5% of its own."


def reasons(record: Record) -> Iterator[str]:
    """Sentences on why some errors can't be quoted. There are none if all can."""
    verdict = record["verdict"]
    if verdict["status"] == "converged":
        return
    objections = [one["cause"] for one in verdict["findings"] if one["withholds"]]
    if verdict["status"] == "not assessed":
        yield _unassessed(record)
        yield from objections
        return
    unknown = [one for one in of_interest(record) if not one.converged]
    # A free parameter is blamed before a derived one.
    blamed = [one for one in unknown if one.expression is None] or unknown
    lost = [one.name for one in blamed if one.interval[0] == UNBOUNDED]
    if lost:
        yield f"Its data can't measure {listed(lost)}, however many simulations there are."
    yield from objections
    if not lost and not objections:
        yield _noise(blamed, verdict["limit"])


def _unassessed(record: Record) -> str:
    counts = zip(record["parameters"], record["derivative_realizations"], strict=True)
    lone = [name for name, rows in counts if rows == 1 and name not in record["settings"]["exact"]]
    return (
        "These errors are only lower limits. The noise of the derivatives can't be assessed, as "
        f"{listed(lone or ['a parameter'])} came with one row at each offset: one seed, or a mean."
    )


def _noise(blamed: Sequence[Column], limit: str | None) -> str:
    cause = f"the noise of the {_NOISE[limit]}" if limit in _NOISE else "their noise"
    open_ended = [one for one in blamed if one.interval[1] == UNBOUNDED]
    if open_ended:
        limits = (f"σ({one.name}) is at least {number(one.interval[0]).text}" for one in open_ended)
        return f"Given {cause}, the simulations show only that {listed(limits)}."
    worst = min(blamed, key=lambda one: as_float(one.interval[0]) / as_float(one.interval[1]))
    ends = worst.shown[1].text.replace(" to ", " and ")
    return f"Given {cause}, the simulations place σ({worst.name}) only between {ends}."


def remarks(record: Record) -> Iterator[str]:
    """What the checks found that doesn't keep the errors from being quoted, and what it costs."""
    for finding in record["verdict"]["findings"]:
        if not finding["withholds"] and finding["check"] not in _STATED:
            yield f"{finding['cause']} {finding['cure']}".strip()


def list_points(record: Record, points: Iterable[int]) -> str:
    """Such as "2.5, 4 to 9", or "vvf 2.5, 4 to 9; hmf 13.05" in a joint forecast."""
    chosen, phrases = set(points), []
    for statistic, described in record["statistics"].items():
        words: list[str] = []
        numbered = enumerate(described["point_names"], described["first_point"])
        for is_chosen, run in groupby(numbered, key=lambda point: point[0] in chosen):
            names = [name for _, name in run] if is_chosen else []
            words += [f"{names[0]} to {names[-1]}"] if len(names) >= _SHORTEST_RUN else names
        if words:
            lead = f"{statistic} " if len(record["statistics"]) > 1 else ""
            phrases.append(lead + ", ".join(words))
    return "; ".join(phrases)


def by_reason(record: Record, reasons: Mapping[str, str]) -> list[tuple[str, int, str]]:
    """Each kind of reason, with the number of its points and their list; the commonest first."""
    points = defaultdict(list)
    for point, reason in reasons.items():
        points[kind_of_reason(reason)].append(int(point))
    ranked = sorted(points.items(), key=lambda item: -len(item[1]))
    return [(reason, len(some), list_points(record, some)) for reason, some in ranked]


def quotable_first(records: Mapping[str, Record]) -> dict[str, Record]:
    """The forecasts that have converged, then those that have in part, and then the rest."""
    names = sorted(records, key=lambda n: (not records[n]["converged"], not quotable(records[n])))
    return {name: records[name] for name in names}


def learned(records: Mapping[str, Record]) -> dict[str, str]:
    """A few sentences on each forecast, by its name."""
    paragraphs = {}
    for name, record in quotable_first(records).items():
        sentences = [
            _outcome(record, f"The forecast {name}" if len(records) > 1 else "The forecast")
        ]
        sentences += [*reasons(record), nothing_added(record)]
        if for_periodic_boxes(record) and quotable(record):
            sentences.append("A survey's errors may be several times those of periodic boxes.")
        if record["one_combination"] and not record["converged"]:
            sentences.append("So far it measures only one combination of the parameters.")
        sentences.append(set_aside_in_words(record))
        if record["converged"]:
            sentences += [*_gains(record), *shifts(record)]
        if quotable(record):
            sentences += remarks(record)
        paragraphs[name] = " ".join(filter(None, sentences))
    return paragraphs


def _outcome(record: Record, subject: str) -> str:
    shown, known = of_interest(record), quotable(record)
    terms = volume(record) + _assumptions(record)
    if record["converged"]:
        return f"{subject} has converged. For {terms}, it gives {_errors(shown)}."
    if record["verdict"]["status"] == "not assessed":
        errors = listed(f"σ({one.name}) = {one.shown[0].text}" for one in shown)
        return f"{subject} gives {errors} for {terms}."
    if not known:
        return f"{subject} has not converged, so its errors should not be quoted."
    unknown = [one for one in shown if not one.converged]
    return (
        f"{subject} has converged only in part. For {terms}, it gives {_errors(known)}, but "
        f"{_names(unknown)} should not be quoted."
    )


def _names(shown: list[Column]) -> str:
    return listed(f"σ({one.name})" for one in shown)


def _errors(shown: list[Column]) -> str:
    errors = [f"σ({one.name}) = {one.shown[0].text}" for one in shown]
    if len(shown) <= _MOST_INTERVALS:
        intervals = [one.shown[1].text for one in shown]
        intervals[0] = f"90% interval {intervals[0]}"
        errors = [f"{error} ({ends})" for error, ends in zip(errors, intervals, strict=True)]
    return listed(errors)


def _assumptions(record: Record) -> str:
    parts = ["its priors"] if has_priors(record) else []
    parts += [f"{listed(record['held_fixed'])} held fixed"] if record["held_fixed"] else []
    return f", with {' and with '.join(parts)}" if parts else ""


def next_steps(content: Record, folder: PurePath) -> list[str]:
    """What to do about the forecasts of a forecast.json. Paths start from `folder`, its own."""
    records = quotable_first(content["forecasts"])
    several = len(records) > 1
    alike: dict[str, list[str]] = {}
    for name, record in records.items():
        alike.setdefault(what_to_do(name, record, several), []).append(name)
    steps = [
        f"For {listed(names)}, {text[0].lower()}{text[1:]}" if several else text
        for text, names in alike.items()
    ]
    converged = [name for name, record in records.items() if record["converged"]]
    if not converged:
        return steps
    own = folder / records[converged[0]]["folder"]
    table, figure = own / "forecast.tex", own / "corner.pdf"
    for one in content.get("comparisons", {}).values():
        if one["forecasts"].keys() <= set(converged):
            table = folder / "comparisons" / one["table"]
            figure = folder / "comparisons" / f"{one['corner']}.pdf"
            break
    return [*steps, f"To publish, start from the table `{table}` and the figure `{figure}`."]


def what_to_do(name: str, record: Record, several: bool) -> str:
    """Sentences on one forecast, which may be one of `several` in a report."""
    if not quotable(record):
        cure = _cure(name, record, several)
        return cure[0].upper() + cure[1:]
    text = "Quote the errors" if record["converged"] else f"Quote only {_names(quotable(record))}"
    if for_periodic_boxes(record):
        text += " as those of periodic boxes"
    sentences = [f"{text}."]
    from_prior = [one for one in quotable(record) if one.from_prior]
    if from_prior:
        sentences.append(f"Credit {_names(from_prior)} to the prior, and not to the data.")
    if not record["converged"]:
        sentences.append(f"For the other errors, {_cure(name, record, several)}")
    return " ".join(filter(None, sentences))


def _cure(name: str, record: Record, several: bool) -> str:
    """Sentences, of which the first starts in lower case."""
    verdict, plan = record["verdict"], record["plan"]
    if verdict["status"] == "not assessed":
        return (
            "give a row for each of two or more seeds at each offset, or for each sub-box of one "
            "box. If a derivative has no noise, name its parameter in `exact`."
        )
    if verdict["limit"] == "degeneracy":
        return "add a statistic or a prior, or fix a parameter."
    cures = " ".join(one["cure"] for one in verdict["findings"] if one["withholds"]).strip()
    if cures:
        return f"mend what its checks found. {cures}"
    if not plan or not plan["boxes"] or not plan["converges"]:
        return f"change the forecast or its design. {plan['text'] if plan else ''}".strip()
    action, options = f"run {plan['boxes']:,} more simulations.", ""
    if several:
        options += f" --forecast {name}"
    if plan["rough"]:
        action = f"run more simulations. {plan['text']}"
        options += " --one-round"
    if plan.get("more_repeats"):
        action = f"reduce the noise. {plan['text']}"
    how = " with the same files and options" if record["folder"] == "files" else ""
    return f"{action} `stablefisher plan{options}`{how} lists them."
