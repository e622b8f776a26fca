"""A plan as JSON and in words, and its table of runs."""

import csv
import io
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from stablefisher.design.plan import MAX_BOXES
from stablefisher.forecasts.next_runs import (
    NextRuns,
    PlannedBox,
    makeup,
    repeats_in_words,
    span_in_words,
)
from stablefisher.storage import stamp
from stablefisher.text.plain import counted, listed


def plan_record(found: NextRuns) -> dict[str, Any]:
    """The steps, and what they are expected to give. See docs/forecast-json.md."""
    plan, more = found.plan, found.more_repeats
    expected = zip(found.planned.items(), plan.intervals, plan.at_present_steps, strict=False)
    return {
        "text": _in_words(found),
        "boxes": plan.boxes,
        "converges": plan.converges and len(found.planned) == len(found.precisions),
        "rough": found.rough,
        "boxes_range": found.span,
        "next_round": found.next_round,
        "fiducial_boxes": plan.fiducial,
        "more_repeats": more
        and {
            "repeats": more.repeats,
            "share": more.share,
            "boxes": more.plan.boxes if more.plan.converges else None,
        },
        "cosmologies": [
            {"offsets": dict(zip(plan.parameters, offsets, strict=True)), "seeds": seeds}
            for offsets, seeds in zip(plan.offsets, plan.seeds, strict=True)
        ],
        "hypercubes": [
            {
                "cosmologies": hypercube.cosmologies,
                "offsets": dict(zip(plan.parameters, hypercube.extent.T, strict=True)),
            }
            for hypercube in plan.hypercubes
        ],
        "expected": {
            name: {
                "parameters": precision.parameters,
                "sigma": precision.sigma,
                "sigma_interval": interval,
                "at_present_steps": present,
            }
            for (name, precision), interval, present in expected
        },
    }


def runs_csv(runs: Sequence[PlannedBox], parameters: Sequence[str]) -> str:
    """One row for each box: its cosmology's name, its seed and its parameter values."""
    text = io.StringIO()
    text.write("# " + ", ".join(f"{key} {value}" for key, value in stamp("plan").items()) + "\n")
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["cosmology", "seed", *parameters])
    table.writerows([run.cosmology, run.seed, *run.values.values()] for run in runs)
    return text.getvalue()


def _in_words(found: NextRuns) -> str:
    plan, several = found.plan, len(found.precisions) > 1
    if found.converged:
        return "No more runs are needed: the errors have converged."
    sentences = []
    for name, precision in found.precisions.items():
        which = f" of {name}" if several else ""
        lost = list(compress(precision.parameters, np.isinf(precision.sigma)))
        if precision.obstacles:
            obstacle = precision.obstacles[0]
            alike = " like these" if obstacle.check in ("steps", "few cosmologies") else ""
            sentences += [
                f"More runs{alike} can't mend the forecast{which}.",
                obstacle.cause,
                obstacle.cure,
            ]
        elif lost:
            sentences.append(f"No runs can bound the error on {listed(lost)}{which}.")
    if plan.boxes:
        fiducial = f", {plan.fiducial:,} of them fiducial," if plan.fiducial else ""
        outcome = (
            "make the errors converge" if plan.converges else "narrow the intervals, but not enough"
        )
        sentences.append(
            f"{counted(plan.boxes, 'more simulation')}{makeup(plan) or fiducial} are expected to "
            f"{outcome}."
        )
    elif found.budget is not None and found.planned and not sentences:
        sentences.append(f"A budget of {counted(found.budget, 'simulation')} is of no use.")
    elif not all(precision.converged for precision in found.planned.values()) and not sentences:
        sentences.append(
            f"No design of up to {MAX_BOXES:,} simulations in the allowed ranges is expected to "
            "make the errors converge. Give a budget to narrow them, or aim at fewer."
        )
    for (name, precision), interval in zip(found.planned.items(), plan.intervals, strict=False):
        open_ = np.isinf(interval[:, 1]) & np.isfinite(precision.sigma)
        if open_.any() and found.budget is not None:
            names = listed(np.array(precision.parameters, dtype=object)[open_])
            limit = counted(found.budget, "simulation")
            which = f" of {name}" if several else ""
            sentences.append(
                f"No design of up to {limit} is expected to bound the error on {names}{which}."
            )
    apart = next(iter(found.precisions.values())).pilot.baseline_seeds
    if apart and found.planned and not plan.converges:
        sentences.append(
            f"Runs that move {listed(apart)} are planned only for seeds that its baseline has, so "
            "more seeds there would allow more."
        )
    text = (
        " ".join([*sentences, span_in_words(found)]).strip()
        or "No further runs would narrow the intervals."
    )
    if found.more_repeats:
        return f"{repeats_in_words(found.more_repeats)} With the present repeats: {text}"
    return text
