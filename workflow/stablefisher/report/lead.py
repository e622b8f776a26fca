"""What a report says first: what was learned, and what to do next."""

from collections.abc import Mapping
from pathlib import PurePath

from stablefisher.report import headline
from stablefisher.report.columns import Column, Record, for_periodic_boxes, of_interest, quotable
from stablefisher.text.plain import listed

_MOST_INTERVALS = 3  # with more parameters, a sentence leaves the intervals to the table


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
        sentences += headline.reasons(record)
        if for_periodic_boxes(record):
            sentences.append("A survey's errors may be several times those of periodic boxes.")
        if record["one_combination"] and not record["converged"]:
            sentences.append("So far it measures only one combination of the parameters.")
        sentences.append(headline.set_aside_in_words(record))
        if record["converged"]:
            sentences += [headline.gain_in_words(record), headline.shifts_in_words(record)]
        if quotable(record):
            sentences += headline.remarks(record)
        paragraphs[name] = " ".join(filter(None, sentences))
    return paragraphs


def _outcome(record: Record, subject: str) -> str:
    shown, known = of_interest(record), quotable(record)
    terms = headline.volume(record) + _assumptions(record)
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
    parts = ["its priors"] if headline.has_priors(record) else []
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
    findings = record["verdict"]["findings"]
    sentences += [one["cure"] for one in findings if one["check"] == "periodic boxes"]
    if not record["converged"]:
        sentences.append(f"For the other errors, {_cure(name, record, several)}")
    return " ".join(filter(None, sentences))


def _cure(name: str, record: Record, several: bool) -> str:
    """Sentences, of which the first starts in lower case."""
    verdict, plan = record["verdict"], record.get("plan")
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
    command = f"`stablefisher plan --forecast {name}`" if several else "`stablefisher plan`"
    if record["folder"] == "files":
        command += " with the same files and options"
    if plan.get("more_repeats"):
        return f"reduce the noise. {plan['text']} {command} lists them."
    if plan["rough"]:
        return (
            f"run more simulations: {plan['boxes']:,} is a rough guess. {command} lists them. Run "
            "some, and then plan again."
        )
    return f"run {plan['boxes']:,} more simulations. {command} lists them."
