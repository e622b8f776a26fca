"""What a report and the terminal say first: what was learned, and what to do next."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath

from stablefisher.report.columns import Column, Record, of_interest, quotable
from stablefisher.report.headline import (
    causes,
    gain_in_words,
    set_aside_in_words,
    shifts_in_words,
)
from stablefisher.text.numbers import UNBOUNDED, as_float, exact, interval, number
from stablefisher.text.plain import listed

_MOST_INTERVALS = 3  # with more parameters, a sentence leaves the intervals to the table


def learned(records: Mapping[str, Record]) -> dict[str, str]:
    """A few sentences on each forecast, by its name. Those that have converged come first."""
    paragraphs = {}
    for name in sorted(records, key=lambda name: not records[name]["converged"]):
        record = records[name]
        subject = f"The forecast {name}" if len(records) > 1 else "The forecast"
        sentences = [_outcome(record, subject), set_aside_in_words(record)]
        if record["converged"]:
            sentences += [gain_in_words(record), shifts_in_words(record), *causes(record)]
        paragraphs[name] = " ".join(filter(None, sentences))
    return paragraphs


def next_steps(content: Record, folder: PurePath) -> list[str]:
    """What to do about the forecasts of a forecast.json. Paths start from `folder`, its own."""
    records, steps = content["forecasts"], []
    several = len(records) > 1
    converged = [name for name, record in records.items() if record["converged"]]
    if converged:
        own = folder / records[converged[0]]["folder"]
        table, figure = own / "forecast.tex", own / "corner.pdf"
        for one in content.get("comparisons", {}).values():
            if one["forecasts"].keys() <= set(converged):
                table = folder / "comparisons" / one["table"]
                figure = folder / "comparisons" / f"{one['corner']}.pdf"
                break
        which = f" of {listed(converged)}" if several else ""
        steps.append(
            f"Quote the errors{which}. For a paper, start from the table "
            f"`{table}` and the figure `{figure}`."
        )
    advice: dict[str, list[str]] = {}
    for name, record in records.items():
        if not record["converged"]:
            if quotable(record):
                which = f" of {name}" if several else ""
                steps.append(f"Of the errors{which}, quote only {_names(quotable(record))}.")
            advice.setdefault(_advice(name, record, several), []).append(name)
    return steps + [
        f"For {listed(names)}, {text}" if several else text[0].upper() + text[1:]
        for text, names in advice.items()
    ]


def _outcome(record: Record, subject: str) -> str:
    shown, status = of_interest(record), record["verdict"]["status"]
    terms = _volume(record) + _assumptions(record)
    if status == "converged":
        return f"{subject} has converged. For {terms}, it gives {_errors(shown)}."
    if status == "not assessed":
        errors = listed(f"σ({one.name}) = {number(one.sigma).text}" for one in shown)
        return (
            f"{subject} gives {errors} for {terms}. These are only lower limits, because "
            "one row at each offset, a single seed or a mean, can't show a derivative's noise."
        )
    known, unknown = quotable(record), [one for one in shown if not one.converged]
    reasons = " ".join(_reasons(record, unknown))
    if not known:
        return f"{subject} has not converged, so its errors should not be quoted. {reasons}"
    return (
        f"{subject} has converged only in part. For {terms}, it gives {_errors(known)}, but "
        f"{_names(unknown)} should not be quoted. {reasons}"
    )


def _names(shown: list[Column]) -> str:
    return listed(f"σ({one.name})" for one in shown)


def _errors(shown: list[Column]) -> str:
    errors = [f"σ({one.name}) = {number(one.sigma).text}" for one in shown]
    if len(shown) <= _MOST_INTERVALS:
        intervals = [interval(one.interval).text for one in shown]
        intervals[0] = f"90% interval {intervals[0]}"
        errors = [f"{error} ({ends})" for error, ends in zip(errors, intervals, strict=True)]
    return listed(errors)


def _reasons(record: Record, unknown: list[Column]) -> Iterator[str]:
    """Why those errors have not converged. A free parameter is blamed before a derived one."""
    blamed = [one for one in unknown if one.expression is None] or unknown
    lost = [one.name for one in blamed if one.interval[0] == UNBOUNDED]
    objections = [one["cause"] for one in record["verdict"]["findings"] if one["withholds"]]
    open_ended = [one for one in blamed if one.interval[1] == UNBOUNDED]
    if lost:
        yield f"Its data can't measure {listed(lost)}, however many simulations there are."
    elif objections:
        yield objections[0]
    elif open_ended:
        limits = (f"σ({one.name}) is at least {number(one.interval[0]).text}" for one in open_ended)
        yield f"The simulations show only that {listed(limits)}."
    else:
        worst = min(blamed, key=lambda one: as_float(one.interval[0]) / as_float(one.interval[1]))
        low, high = (number(end).text for end in worst.interval)
        yield f"The simulations place σ({worst.name}) only between {low} and {high}."
    if record["one_combination"]:
        yield "So far it measures only one combination of the parameters."


def _volume(record: Record) -> str:
    apart = record.get("separate_volumes")
    if apart:
        return f"its {len(apart)} separate volumes together"
    if record["volume"]:
        kind = "survey" if record.get("super_sample") else "volume"
        return f"a {kind} of {exact(record['volume'], most=3).text} (Mpc/h)³"
    ratio = record["settings"]["volume_ratio"]
    times = "" if ratio == 1 else f"{ratio:g} times "
    return f"{times}the volume of one realization"


def _assumptions(record: Record) -> str:
    parts = ["its priors"] if record["settings"]["priors"] or record.get("prior") else []
    parts += [f"{listed(record['held_fixed'])} held fixed"] if record["held_fixed"] else []
    return f", with {' and with '.join(parts)}" if parts else ""


def _advice(name: str, record: Record, several: bool) -> str:
    """Sentences, of which the first starts in lower case."""
    verdict, plan = record["verdict"], record.get("plan")
    if verdict["status"] == "not assessed":
        return (
            "give a row for each of two or more seeds at each offset, or for each sub-box of one "
            "box. If a derivative has no noise, name its parameter in `exact`."
        )
    if verdict["limit"] == "degeneracy":
        return "add a statistic or a prior, or fix a parameter."
    cures = [one["cure"] for one in verdict["findings"] if one["withholds"] and one["cure"]]
    if cures:
        return f"mend what its checks found. {' '.join(cures)}"
    if plan and plan["boxes"] and plan["converges"]:
        boxes = f"{plan['boxes']:,}"
        command = f"`stablefisher plan --forecast {name}`" if several else "`stablefisher plan`"
        if record["folder"] == "files":
            command += " with the same files and options"
        if plan["rough"]:
            return (
                f"run more simulations: {boxes} is a rough guess. {command} lists them. Run some, "
                "and then plan again."
            )
        return f"run {boxes} more simulations. {command} lists them."
    return f"change the forecast or its design. {plan['text'] if plan else verdict['text']}"
