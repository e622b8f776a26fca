"""What a report and the terminal say first: what was learned, and what to do next."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath

from stablefisher.notation.numbers import UNBOUNDED, as_float, exact, interval, number
from stablefisher.notation.plain import counted, listed
from stablefisher.report.columns import Column, Record, of_interest
from stablefisher.report.headline import gain_in_words, planned_boxes, shifts_in_words

_MOST_INTERVALS = 3  # with more parameters, a sentence leaves the intervals to the table


def learned(records: Mapping[str, Record]) -> dict[str, str]:
    """A few sentences on each forecast, by its name. Those that have converged come first."""
    paragraphs = {}
    for name in sorted(records, key=lambda name: not records[name]["converged"]):
        record = records[name]
        sentences = [_outcome(record, "The forecast" + f" {name}" * (len(records) > 1))]
        if record["converged"]:
            sentences += [gain_in_words(record), shifts_in_words(record)]
            sentences += [finding["cause"] for finding in record["verdict"]["findings"]]
        paragraphs[name] = " ".join(filter(None, sentences))
    return paragraphs


def next_steps(content: Record, folder: PurePath) -> list[str]:
    """What to do about the forecasts of a forecast.json. Paths start from `folder`, its own."""
    records, steps = content["forecasts"], []
    several = len(records) > 1
    if converged := [name for name, record in records.items() if record["converged"]]:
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
            advice.setdefault(_advice(name, record, several), []).append(name)
    return steps + [
        f"For {listed(names)}, {text}" if several else text[0].upper() + text[1:]
        for text, names in advice.items()
    ]


def _outcome(record: Record, subject: str) -> str:
    shown, status = of_interest(record), record["verdict"]["status"]
    terms = _volume(record) + _assumptions(record)
    if status == "converged":
        brief = len(shown) > _MOST_INTERVALS
        errors = listed(
            f"σ({one.name}) = {number(one.sigma).text}"
            + ("" if brief else f" ({'90% interval ' * (k == 0)}{interval(one.interval).text})")
            for k, one in enumerate(shown)
        )
        return f"{subject} has converged. For {terms}, it gives {errors}."
    if status == "not assessed":
        errors = listed(f"σ({one.name}) = {number(one.sigma).text}" for one in shown)
        return (
            f"{subject} gives {errors} for {terms}. These are only lower limits, because "
            "the noise of a mean derivative is unknown."
        )
    reasons = " ".join(_reasons(record, shown))
    return f"{subject} has not converged, so its errors should not be quoted. {reasons}"


def _reasons(record: Record, shown: list[Column]) -> Iterator[str]:
    free = [one for one in shown if one.expression is None]
    if lost := [one.name for one in free if one.interval[0] == UNBOUNDED]:
        yield f"Its data can't measure {listed(lost)}, however many simulations there are."
    elif causes := [one["cause"] for one in record["verdict"]["findings"] if one["withholds"]]:
        yield causes[0]
    elif open_ended := [one for one in free if one.interval[1] == UNBOUNDED]:
        limits = (f"σ({one.name}) is at least {number(one.interval[0]).text}" for one in open_ended)
        yield f"The simulations show only that {listed(limits)}."
    else:
        worst = min(free, key=lambda one: as_float(one.interval[0]) / as_float(one.interval[1]))
        low, high = (number(end).text for end in worst.interval)
        yield f"The simulations place σ({worst.name}) only between {low} and {high}."
    if record["one_combination"]:
        yield "So far it measures only one combination of the parameters."


def _volume(record: Record) -> str:
    if apart := record.get("separate_volumes"):
        return f"its {len(apart)} separate volumes together"
    if record["volume"]:
        return f"a volume of {exact(record['volume'], most=3).text} (Mpc/h)³"
    ratio = record["settings"]["volume_ratio"]
    return f"{ratio:g} times " * (ratio != 1) + "the volume of one realization"


def _assumptions(record: Record) -> str:
    parts = ["its priors"] if record["settings"]["priors"] or record.get("prior") else []
    parts += [f"{listed(record['held_fixed'])} held fixed"] if record["held_fixed"] else []
    return f", with {' and with '.join(parts)}" * bool(parts)


def _advice(name: str, record: Record, several: bool) -> str:
    """Sentences, of which the first starts in lower case."""
    verdict, plan = record["verdict"], record.get("plan")
    if verdict["status"] == "not assessed":
        return (
            "give the statistic of each varied simulation, and not only a mean derivative. If a "
            "derivative has no noise, name its parameter in `exact`."
        )
    if verdict["limit"] == "degeneracy":
        return "add a statistic or a prior, or fix a parameter."
    if cures := [one["cure"] for one in verdict["findings"] if one["withholds"] and one["cure"]]:
        return f"mend what its checks found. {' '.join(cures)}"
    if plan and (boxes := planned_boxes(record)):
        command = f"`stablefisher plan{f' --forecast {name}' * several}`"
        command += " with the same files and options" * (record["folder"] == "files")
        if plan["rough"]:
            return (
                f"run more simulations: {boxes} is a rough guess. {command} lists them. Run some, "
                "and then plan again."
            )
        return f"run about {boxes} more simulations. {command} lists them."
    varied = counted(verdict["more_varied_simulations"], "simulation")
    seeds, fiducial = verdict["more_seeds"], verdict["more_fiducial_simulations"]
    needs = [f"{counted(seeds, 'more seed')} at each offset ({varied})"] if seeds else []
    needs += [counted(fiducial, "more fiducial simulation")] if fiducial else []
    if needs:
        return f"run {'at least' if verdict['at_least'] else 'about'} {listed(needs)}."
    return f"change the forecast or its design. {plan['text'] if plan else verdict['text']}"
