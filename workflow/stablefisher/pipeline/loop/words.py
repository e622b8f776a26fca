"""The next runs as the user sees them: in the terminal, and as a table in a file."""

import os
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.forecasts.next_runs import NextRuns, PlannedBox, plan_record, runs_csv
from stablefisher.storage import write_text
from stablefisher.text.numbers import interval, with_interval
from stablefisher.text.plain import paragraph, table


def plan_in_words(found: NextRuns, runs: Sequence[PlannedBox]) -> str:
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
        for (name, precision), planned, present in expected:
            for parameter, *intervals in zip(precision.parameters, planned, present, strict=True):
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
        for name, precision in found.precisions.items()
        for parameter in precision.parameters
        if found.converged or not precision.converged
    ]
    name, parameter, sigma, ends = min(errors, key=lambda error: _narrowness(error[3]))
    error, within = with_interval(sigma, ends)
    stage = f"Round {round_number}" if round_number else "Pilot"
    return (
        f"{stage}: {boxes:,} boxes; {name} gives "
        f"σ({parameter}) = {error.text} ({within.text}); "
        f"{'converged' if found.converged else 'not converged'}"
    )


def errors_aimed_at(found: NextRuns) -> str:
    """A table of them, with their intervals."""
    rows = []
    for name, precision in found.precisions.items():
        for parameter in precision.parameters:
            error, within = with_interval(*_error(found, name, parameter))
            rows.append((name, parameter, error.text, within.text))
    return table(("forecast", "parameter", "corrected error", "90% interval"), rows)


def _error(found: NextRuns, forecast: str, parameter: str) -> tuple[float, Floats]:
    return found.analyses[forecast].result.error(parameter)


def _narrowness(ends: Floats) -> float:
    return float(ends[0] / ends[1]) if np.isfinite(ends[1]) else 0.0


def save_table(runs: Sequence[PlannedBox], path: Path | None = None) -> Path:
    """Write the runs to `path`, or under the first free default name. Returns where they are.

    No file is replaced, since a config may name an earlier table. One that says the same will do.
    """
    text = runs_csv(runs, list(runs[0].values))
    numbered = (Path(f"next-runs-{version}.csv") for version in count(2))
    for choice in [path] if path else chain([Path("next-runs.csv")], numbered):
        if not os.path.lexists(choice):
            write_text(choice, text)
            return choice
        if choice.is_file() and choice.read_bytes() == text.encode():
            return choice
    raise InputError(f"{path}: is already there, and won't be replaced; choose another name")


def by_cosmology(runs: Sequence[PlannedBox]) -> dict[str, list[PlannedBox]]:
    """In the order in which they first appear."""
    groups: dict[str, list[PlannedBox]] = {}
    for run in runs:
        groups.setdefault(run.cosmology, []).append(run)
    return groups
