"""From forecasts to the next runs: their parameter values and seeds, in a table, JSON and words."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, count, cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.design.plan import (
    MAX_BOXES,
    Measurable,
    MoreRepeats,
    Range,
    Space,
    boxes_in_a_round,
    more_repeats,
    plan,
)
from stablefisher.design.precision import ExpectedPrecision
from stablefisher.errors import InputError, concerning
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.result import Plan, PlannedHypercube
from stablefisher.forecasts.analysis import Analysis, analyse
from stablefisher.storage import stamp, write_text
from stablefisher.suite.join import parameters_of
from stablefisher.suite.model import Parameter, Suite
from stablefisher.text.plain import counted, listed

Forecasts = Mapping[str, tuple[Mapping[str, Suite], ForecastOptions]]


class PlannedBox(NamedTuple):
    """One box to simulate."""

    cosmology: str
    seed: str
    values: dict[str, float]  # of the suite's varied parameters


@dataclass(frozen=True)
class NextRuns:
    """A plan, with the forecasts that it is for."""

    analyses: Mapping[str, Analysis]
    precisions: Mapping[str, ExpectedPrecision]  # by forecast, for the errors that are aimed at
    plan: Plan  # for the precisions that no obstacle stops, in their order
    budget: int | None
    space: Space
    more_repeats: MoreRepeats | None = None  # which would save some of those boxes

    @property
    def converged(self) -> bool:
        """Whether every error that is aimed at can be quoted already."""
        return all(precision.converged for precision in self.precisions.values())

    @property
    def planned(self) -> dict[str, ExpectedPrecision]:
        """The forecasts that further runs can help."""
        return _helpable(self.precisions)

    @property
    def rough(self) -> bool:
        """Whether the runs so far hardly bound some error, so that the plan is a guess."""
        return not all(precision.resolved.all() for precision in self.planned.values())

    @cached_property
    def span(self) -> tuple[int, int | None] | None:
        """The fewest and the most boxes that a rough plan may take in all, if there is a most."""
        if not self.rough:
            return None
        cases = zip(*(one.at_best_and_worst() for one in self.planned.values()), strict=True)
        best, worst = (plan(precisions, self.space) for precisions in cases)
        if not best.converges:
            return None
        fewest = min(best.boxes, self.plan.boxes) if self.plan.converges else best.boxes
        if not worst.converges:
            return fewest, None
        # The noise is in doubt too, so no count is known better than to a factor of two.
        return fewest, max(worst.boxes, 2 * fewest, 2 * self.plan.boxes)

    @cached_property
    def next_round(self) -> int:
        """The boxes to run before planning again."""
        aimed = list(self.planned.values())
        if not aimed or self.plan.boxes <= boxes_in_a_round(aimed):
            return self.plan.boxes
        return plan(aimed, self.space, boxes_in_a_round(aimed)).boxes

    def runs(self) -> list[PlannedBox]:
        """Every box of the plan, the fiducial ones first."""
        joint, names = self.analyses[next(iter(self.precisions))].joint, self.plan.parameters
        missing = [name for name in names if joint.parameters[name].fiducial is None]
        if missing:
            raise InputError(f"a table of runs needs the fiducial value of {', '.join(missing)}")
        centre = np.array([joint.parameters[name].fiducial for name in names])
        pilot = next(iter(self.precisions.values())).pilot
        columns = [list(joint.parameters).index(name) for name in names]
        there = [
            (joint.offsets[rows[0], columns], joint.seeds[rows].tolist())
            for rows in joint.cosmologies
        ]
        # Seeds that other cosmologies have come first, so that all share their twins.
        centres = {name: list(joint.axis(name).get(0.0, ())) for name in names}
        twins = [*chain(*centres.values()), *joint.twins(), *joint.fiducial_rows]
        pool = list(dict.fromkeys(joint.seeds[twins].tolist()))
        unused = _new_seeds(joint.seeds.tolist())
        new = list(islice(unused, self.plan.fiducial))

        def boxes(offsets: Floats, seeds: Sequence[str]) -> Iterator[PlannedBox]:
            values = {n: float(f"{x:.10g}") for n, x in zip(names, centre + offsets, strict=True)}
            name = cosmology_label(dict(zip(names, offsets / pilot.steps, strict=True)))
            return (PlannedBox(name, seed, values) for seed in seeds)

        runs = list(boxes(0 * centre, new))
        pairs = self.plan.offsets.reshape(-1, 2, len(names))
        for pair, number in zip(pairs, self.plan.seeds[::2], strict=True):
            used = {
                s for x, seeds in there if np.isclose(x, pair, 1e-3, 0).all(1).any() for s in seeds
            }
            apart = [n for n in pilot.baseline_seeds if pair[0, names.index(n)]]
            free = chain(pool, new, _new_seeds([*joint.seeds.tolist(), *new]))
            own = dict.fromkeys(joint.seeds[centres[apart[0]]].tolist()) if apart else free
            chosen = list(islice((seed for seed in own if seed not in used), number))
            runs += [run for offsets in pair for run in boxes(offsets, chosen)]
        for hypercube in self.plan.hypercubes:
            present = next(one for one in pilot.hypercubes if one.moved @ hypercube.extent.any(0))
            seeds = cycle(present.seeds) if present.seeds else unused
            for k, offsets in enumerate(_spread(hypercube, len(there)), len(runs) + len(there)):
                (box,) = boxes(offsets, [next(seeds)])
                runs.append(box._replace(cosmology=f"hypercube_{k}"))
        return runs


def next_runs(
    forecasts: Forecasts,
    parameters: Sequence[str] = (),
    budget: int | None = None,
    one_round: bool = False,
    measurable: Measurable | None = None,
) -> NextRuns:
    """Forecast from a pilot, and plan the runs that would make its errors converge.

    Args:
        forecasts: by name, the summaries and settings of the forecasts to aim at. They must be
            of one suite.
        parameters: aim only at the errors on these. By default, at all.
        budget: the most boxes to add, fiducial ones included.
        one_round: plan no more boxes than are safe to run before planning again.
        measurable: whether a run with some parameters at other values could be measured.
    """
    free = {name: _free(parts, settings) for name, (parts, settings) in forecasts.items()}
    every = list(dict.fromkeys(chain(*free.values())))
    known = dict.fromkeys(chain(every, *(settings.derived for _, settings in forecasts.values())))
    unknown = [name for name in parameters if name not in known]
    if unknown:
        raise InputError(
            f"no forecast has a free parameter {unknown[0]}; there are {', '.join(known)}"
        )
    analyses = {}
    for name, (parts, settings) in forecasts.items():
        # With the same parameters in the same order, the forecasts share one design.
        fixed = tuple({*_own(parts, settings), *settings.fixed} - set(free[name]))
        changes = {"parameters": None, "fixed": fixed, "kl_draws": 1}
        with concerning(f"forecast {name}"):
            analyses[name] = analyse(
                parts, settings.without_comparisons().model_copy(update=changes), also=every
            )
    return plan_for(analyses, parameters, budget, one_round, measurable)


def plan_for(
    analyses: Mapping[str, Analysis],
    parameters: Sequence[str] = (),
    budget: int | None = None,
    one_round: bool = False,
    measurable: Measurable | None = None,
) -> NextRuns:
    """The same for forecasts that have been made."""
    precisions = {}
    for name, analysis in analyses.items():
        if analysis.result.nuisance == analysis.result.parameters:
            continue  # no simulation has a say in its errors
        if not analysis.precision:
            raise InputError(
                f"forecast {name}: a plan needs the noise of every derivative, but some are only "
                "means; give their realizations, or name them in `exact`"
            )
        precision = analysis.precision.aimed_at(parameters or analysis.precision.parameters)
        if precision.parameters:
            precisions[name] = precision
    if not precisions:
        raise InputError("only nuisance parameters are aimed at, and no plan moves those")
    if len({precision.pilot.parameters for precision in precisions.values()}) > 1:
        raise InputError("the forecasts are of different suites, so plan for each apart")
    joint = analyses[next(iter(precisions))].joint
    fiducial = {name: parameter.fiducial for name, parameter in joint.parameters.items()}
    ranges = _ranges([analysis.settings.allowed for analysis in analyses.values()], fiducial)
    space = Space(fiducial, ranges, measurable)
    aimed, limit = list(_helpable(precisions).values()), budget
    if one_round and aimed:
        limit = boxes_in_a_round(aimed) if budget is None else min(budget, boxes_in_a_round(aimed))
    found = plan(aimed or list(precisions.values()), space, limit if aimed else 0)
    draws = [analyses[name].joint.draws for name in _helpable(precisions)]
    repeats = max((one.repeats for one in draws if one), default=0)
    more = more_repeats(aimed, repeats, space) if repeats else None
    return NextRuns(analyses, precisions, found, budget, space, more)


def repeats_in_words(more: MoreRepeats) -> str:
    """Which setting to raise before any box is run, and what that is expected to save."""
    cause = f"Random draws cause {more.share:.0%} of the slopes' noise"
    remedy = f"so first set `repeats: {more.repeats}`, which needs no simulation"
    if not more.plan.converges:
        left = 1 - more.share + more.share / more.times
        return f"{cause}, {remedy}. That is expected to leave {left:.0%} of the noise."
    boxes = (
        counted(more.plan.boxes, "more simulation") if more.plan.boxes else "no more simulations"
    )
    otherwise = f", in place of {more.without.boxes:,}" if more.without.converges else ""
    return f"{cause}, {remedy}. The errors are then expected to need {boxes}{otherwise}."


def span_in_words(found: NextRuns) -> str:
    """The range of a rough plan and its next round, or nothing for any other plan."""
    if not found.span or not found.plan.boxes:
        return ""
    fewest, most = found.span
    span = f"from {fewest:,} to {most:,}" if most else f"from {fewest:,} to over {MAX_BOXES:,}"
    return (
        f"The runs so far hardly bound the errors, so it may take {span} simulations. "
        f"Run a round of {found.next_round:,}, and then plan again."
    )


def with_plan(analysis: Analysis, planned: NextRuns) -> Analysis:
    """With the plan for that one forecast in its result, and the plan's counts in its verdict."""
    plan, verdict, joint = planned.plan, analysis.result.verdict, analysis.joint
    more = planned.more_repeats if verdict.limit in ("derivatives", "both") else None
    if more:
        verdict = replace(verdict, text=f"{verdict.text} {repeats_in_words(more)}")
    if verdict.limit in ("derivatives", "covariance", "both") and plan.converges and plan.boxes:
        seeds, rows = int(plan.seeds.max(initial=0)), int(joint.places.max()) + 1
        how = "is a rough guess at what is enough" if planned.rough else "is expected to be enough"
        lead = "Without that, a plan" if more else "A plan"
        advice = f"{lead} of {counted(plan.boxes, 'more simulation')}{makeup(plan)} {how}."
        advice = f"{advice} {span_in_words(planned)}".strip()
        spread = sum(hypercube.cosmologies for hypercube in plan.hypercubes)
        verdict = replace(
            verdict,
            text=f"{verdict.text} {advice}",
            more_seeds=seeds,
            more_varied_simulations=plan.boxes - plan.fiducial,
            more_fiducial_simulations=plan.fiducial,
            more_derivative_realizations=max(seeds, spread) * rows,
            more_covariance_realizations=plan.fiducial * rows,
            at_least=planned.rough,
        )
    return replace(analysis, result=replace(analysis.result, plan=plan, verdict=verdict))


def makeup(plan: Plan) -> str:
    """Words to follow the number of a plan's boxes, if some of them fill in a hypercube."""
    spread = sum(hypercube.cosmologies for hypercube in plan.hypercubes)
    if not spread:
        return ""
    if spread == plan.boxes:
        return ", at new cosmologies across the hypercube,"
    fiducial = f" and {plan.fiducial:,} fiducial" if plan.fiducial else ""
    return f", {spread:,} of them at new cosmologies across the hypercube{fiducial},"


def cosmology_label(offsets: Mapping[str, float]) -> str:
    """A name for a folder, from the offsets in units of Δ.

    >>> cosmology_label({"Om": 2.134, "ns": -4.5}), cosmology_label({"Om": -1, "ns": 0})
    ('Om_p2.13_ns_m4.5', 'Om_m')
    """
    words = []
    for name, steps in offsets.items():
        if steps:
            size = f"{abs(steps):.3g}" if abs(abs(steps) - 1) > 1e-3 else ""
            words.append(re.sub(r"\W", "_", name) + ("_m" if steps < 0 else "_p") + size)
    return "_".join(words) or "fiducial"


def _own(parts: Mapping[str, Suite], settings: ForecastOptions) -> dict[str, Parameter]:
    return parameters_of({name: parts[name] for name in settings.statistics if name in parts})


def _free(parts: Mapping[str, Suite], settings: ForecastOptions) -> Sequence[str]:
    own = _own(parts, settings)
    return settings.free(list(own), [name for name, one in own.items() if one.nuisance])


def _helpable(precisions: Mapping[str, ExpectedPrecision]) -> dict[str, ExpectedPrecision]:
    return {name: precision for name, precision in precisions.items() if not precision.obstacles}


def _ranges(
    each: Sequence[Mapping[str, Range]], fiducial: Mapping[str, float | None]
) -> dict[str, Range]:
    """What all of the forecasts allow."""
    ranges = {}
    for name in fiducial.keys() & set(chain(*each)):
        lows, highs = zip(*(own[name] for own in each if name in own), strict=True)
        low, high, value = max(lows), min(highs), fiducial[name]
        if value is None or not low <= value <= high:
            raise InputError(
                f"{name} is allowed from {low:g} to {high:g}, which needs a fiducial value in it"
            )
        ranges[name] = low, high
    return ranges


def _spread(hypercube: PlannedHypercube, seed: int) -> Floats:
    """(cosmologies, P) the offsets of a Latin hypercube: one in each slice of each range."""
    rng, (low, high) = np.random.default_rng(seed), hypercube.extent
    slices = np.column_stack([rng.permutation(hypercube.cosmologies) for _ in low])
    return np.asarray(low + (high - low) * (slices + 0.5) / hypercube.cosmologies)


def _new_seeds(taken: Sequence[str]) -> Iterator[str]:
    """Whole numbers above every one that is in use."""
    return map(str, count(1 + max((int(seed) for seed in taken if seed.isdecimal()), default=0)))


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


def distinctly_named(
    runs: Sequence[PlannedBox],
    in_use: Iterable[str] = (),
    existing: Callable[[dict[str, float]], str | None] | None = None,
) -> list[PlannedBox]:
    """With one name for each cosmology: its `existing` one, or else one that is not `in_use`."""
    taken = {name.lower() for name in in_use}
    names: dict[tuple[float, ...], str] = {}  # by the parameters' values
    for run in runs:
        values = tuple(run.values.values())
        if values not in names:
            choices = chain([run.cosmology], (f"{run.cosmology}_v{k}" for k in count(2)))
            free = next(name for name in choices if name.lower() not in taken)
            names[values] = (existing and existing(run.values)) or free
            taken.add(names[values].lower())
    return [run._replace(cosmology=names[tuple(run.values.values())]) for run in runs]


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
