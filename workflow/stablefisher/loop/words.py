"""A plan, and a round's progress, as the terminal shows them."""

from collections.abc import Sequence

import numpy as np

from stablefisher.analysis.next_runs import NextRuns, Run
from stablefisher.analysis.plan_record import plan_record
from stablefisher.arrays import Floats
from stablefisher.loop.pilot import by_cosmology
from stablefisher.notation.numbers import interval, number
from stablefisher.notation.plain import paragraph, table


def plan_in_words(found: NextRuns, runs: Sequence[Run]) -> str:
    """What is expected, and the tables of the steps and of the intervals."""
    blocks = [paragraph(plan_record(found)["text"])]
    if runs:
        steps = [
            (name, *(f"{value:.6g}" for value in own[0].values.values()), f"{len(own):,}")
            for name, own in by_cosmology(runs).items()
        ]
        blocks.append(table(("cosmology", *runs[0].values, "boxes"), steps))
        plan, rows = found.plan, []
        expected = zip(found.planned.items(), plan.intervals, plan.at_present_steps, strict=True)
        for (name, outlook), planned, present in expected:
            for parameter, *intervals in zip(outlook.parameters, planned, present, strict=True):
                now = _error(found, name, parameter)[1]
                rows.append((name, parameter, *(interval(ends).text for ends in (now, *intervals))))
        heading = ("forecast", "error on", "now", "with this plan", "at the present steps")
        blocks.append(
            "The errors' 90% intervals, and those expected after as many more boxes:\n"
            + table(heading, rows)
        )
    return "\n\n".join(blocks)


def progress(found: NextRuns, round_number: int, boxes: int) -> str:
    """One line, with the least certain of the errors that are aimed at."""
    errors = [
        (name, parameter, *_error(found, name, parameter))
        for name, outlook in found.outlooks.items()
        for parameter in outlook.parameters
        if found.converged or not outlook.converged
    ]
    name, parameter, sigma, ends = min(errors, key=lambda error: _narrowness(error[3]))
    stage = f"Round {round_number}" if round_number else "Pilot"
    return (
        f"{stage}: {boxes:,} boxes; {name} gives "
        f"σ({parameter}) = {number(sigma).text} ({interval(ends).text}); "
        f"{'converged' if found.converged else 'not converged'}"
    )


def errors_aimed_at(found: NextRuns) -> str:
    """A table of them, with their intervals."""
    rows = []
    for name, outlook in found.outlooks.items():
        for parameter in outlook.parameters:
            sigma, ends = _error(found, name, parameter)
            rows.append((name, parameter, number(sigma).text, interval(ends).text))
    return table(("forecast", "parameter", "corrected error", "90% interval"), rows)


def _error(found: NextRuns, forecast: str, parameter: str) -> tuple[float, Floats]:
    return found.analyses[forecast].result.error(parameter)


def _narrowness(ends: Floats) -> float:
    return float(ends[0] / ends[1]) if np.isfinite(ends[1]) else 0.0
