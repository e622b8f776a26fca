"""The sentences that every output gives with a forecast's errors, from its record."""

from collections.abc import Mapping
from typing import Any

from stablefisher.notation.numbers import UNBOUNDED, number


def source(record: Mapping[str, Any]) -> str:
    """What the corrected forecast is made from."""
    return f"The forecast uses {record['compression']}."


def combination(record: Mapping[str, Any]) -> str:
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


def next_step(record: Mapping[str, Any]) -> str:
    """What a plan of further runs would do; empty if it does no better than the present steps."""
    plan, verdict = record["plan"], record["verdict"]
    present = verdict["more_varied_simulations"] + verdict["more_fiducial_simulations"]
    if not plan or not plan["boxes"] or not plan["converges"] or 0 < present <= plan["boxes"]:
        return ""
    boxes = f"{float(number(plan['boxes']).text):,.0f}"
    guess = "might do, as a rough guess" if plan["rough"] else "should do"
    return f"With the runs that `stablefisher plan` gives, about {boxes} simulations {guess}."


def caveats(record: Mapping[str, Any]) -> str:
    """The verdict, and what the checks found, without the advice."""
    causes = [finding["cause"] for finding in record["verdict"]["findings"]]
    return " ".join([f"Verdict: {record['verdict']['status']}.", *causes])
