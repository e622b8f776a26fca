"""`run --until-converged`: measure, forecast, plan and simulate, again and again.

A round's runs are stored before any of them starts, and a plan depends only on the summaries and on
the boxes that are left. So a loop that is killed and started again makes the same choices.
"""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from stablefisher.errors import InputError, concerning
from stablefisher.forecasts.next_runs import NextRuns, PlannedBox, plan_record, save_table
from stablefisher.pipeline.config.design import RunsAt
from stablefisher.pipeline.config.runs import DESIGN, PlannedRuns
from stablefisher.pipeline.config.suite import SimulationList
from stablefisher.pipeline.jobs.lock import Lock, leftovers
from stablefisher.pipeline.loop.pilot import (
    AimedForecasts,
    by_cosmology,
    errors_aimed_at,
    named,
    plan_in_words,
    progress,
    what_to_do,
)
from stablefisher.pipeline.loop.workflow import SnakemakeFailed, Workflow
from stablefisher.report.folder import not_ours
from stablefisher.report.terminal import summary
from stablefisher.storage import stored_kind
from stablefisher.text.plain import listed, paragraph

_PAUSE = 5.0  # seconds between looks at what a killed run left
# With these, Snakemake would make the same boxes in every round, or would not make the summaries.
_NOT_IN_ROUNDS = (
    *("targets", "force", "forceall", "forcerun", "touch", "until", "omit_from"),
    *("dag", "rulegraph", "summary", "lint", "report", "delete_all_output", "immediate_submit"),
)


class Loop:
    """One call of the loop."""

    def __init__(self, workflow: Workflow, most: int, say: Callable[[str], None]) -> None:
        self.workflow, self.say = workflow, say
        self.most = most  # boxes, of every kind
        self._design = workflow.folder / DESIGN
        self._made = 0  # by this call
        self._converged = False

    def check(self) -> None:
        """Refuse what could not be run in rounds, or not within the limit."""
        options = self.workflow.options
        given = [key for key in _NOT_IN_ROUNDS if getattr(options, key)]
        if given:
            what = "target" if given[0] == "targets" else f"--{given[0].replace('_', '-')}"
            raise InputError(f"--until-converged takes no {what}; use it in a run of its own")
        self._stored()
        if os.path.lexists(self._design) and stored_kind(self._design) != "design":
            raise not_ours(self._design)

    def run(self) -> bool:
        """Run the rounds, make the report, and say how it ended. Returns whether it converged."""
        folder, config = self.workflow.folder, self.workflow.config
        pilot, lock = AimedForecasts(config, config.plan), Lock(folder)
        self.check()
        if lock.left_by_a_loop():
            self._wait_for_leftovers()
            lock.clear()
        with lock.held(by_a_loop=True):
            self.say("Running in rounds, with Snakemake's output in .snakemake/log")
            outcome, advice = self._rounds(pilot)
            self._make([])
        self.say(f"\n{summary(folder / 'forecast.json', outcome, advice)}")
        self.say(f"\nReport: {folder / 'report.html'}")
        return self._converged

    def _make(self, targets: Sequence[Path]) -> None:
        self._made += self.workflow.make(targets, self.most - self._made)

    def _wait_for_leftovers(self) -> None:
        folder, on_slurm = self.workflow.folder, self.workflow.options.executor == "slurm"
        running = leftovers(folder, on_slurm)
        if running:
            self.say(f"Waiting for what a killed run left running: {', '.join(running[:10])}")
        while running:
            time.sleep(_PAUSE)
            running = leftovers(folder, on_slurm)

    def _stored(self) -> tuple[PlannedRuns, SimulationList | None, int]:
        """The planned runs, the suite, and the boxes that count against the limit."""
        planned = PlannedRuns.read(self._design)
        config, suite = self.workflow.load(planned)
        # Runs that a narrower range now leaves out may have been made all the same.
        boxes = suite.size + planned.count_left_out(config) if suite else 0
        if boxes > self.most:
            which = f"with the runs in {self._design} the suite" if planned.rounds else "the pilot"
            raise InputError(
                f"{which} has {boxes:,} boxes, which is more than --max-simulations {self.most}; "
                "nothing was run"
            )
        return planned, suite, boxes

    def _rounds(self, pilot: AimedForecasts) -> tuple[str, list[str]]:
        """Returns how the loop ended, and what the user can do about that."""
        config = self.workflow.config
        measured_before = 0
        while True:
            planned, suite, boxes = self._stored()
            self._measure(pilot, planned)
            if not pilot.is_measured:
                suite, boxes = None, _boxes(pilot.plan(0, one_round=True))
            found = pilot.plan(max(self.most - boxes, 0), one_round=True)
            line, more = progress(found, len(planned.rounds), boxes), found.more_repeats
            if more and pilot.is_measured and self._store_repeats(planned, more.repeats):
                self.say(f"{line}; raising `repeats` to {more.repeats}")
                continue
            measured = _boxes(found)
            if measured == measured_before:
                raise InputError("Snakemake did not measure the new runs; see .snakemake/log")
            measured_before = measured
            runs = named(found.runs(), config, suite)
            if not runs:
                self.say(line)
                self._converged = found.converged
                return self._ending(pilot, found, boxes)
            if not pilot.can_grow:
                self.say(line)
                advice = what_to_do(save_table(runs), config if suite else None)
                cause = "The workflow can't make these boxes itself."
                return plan_in_words(found, runs), [f"{cause} {advice}"]
            self._store(planned, runs)
            self.say(f"{line}; adding {len(runs):,}")

    def _measure(self, pilot: AimedForecasts, planned: PlannedRuns) -> None:
        try:
            self._make(list(pilot.files.values()))
        except SnakemakeFailed as error:
            if not planned.rounds:
                raise
            advice = (
                "The same command goes on from here. If a planned step is too long for your "
                "settings, narrow that parameter's `allowed` range, which leaves those runs out."
            )
            raise InputError(f"{error}\n{paragraph(advice)}") from error

    def _store_repeats(self, planned: PlannedRuns, repeats: int) -> bool:
        """Returns False, and stores nothing, if the config has a number of its own."""
        raised = planned.model_copy(update={"repeats": repeats})
        if self.workflow.load(raised)[0].repeats == self.workflow.load(planned)[0].repeats:
            return False
        raised.write(self._design)
        return True

    def _store(self, planned: PlannedRuns, runs: Sequence[PlannedBox]) -> None:
        added = tuple(
            RunsAt(name=name, values=own[0].values, seeds=tuple(int(run.seed) for run in own))
            for name, own in by_cosmology(runs).items()
        )
        planned = planned.with_round(self.workflow.config, added)
        with concerning("the next round can't be run; narrow the parameters' `allowed` ranges"):
            self.workflow.load(planned)
        planned.write(self._design)

    def _ending(self, pilot: AimedForecasts, found: NextRuns, boxes: int) -> tuple[str, list[str]]:
        spent = f"{boxes:,} of at most {self.most:,} boxes"
        aimed = f"The loop aimed at {listed(found.precisions)}."
        if found.converged:
            outcome = paragraph(f"Result: converged, with {spent}. {aimed}")
            if self.workflow.config.plan.parameters:  # the forecasts' verdicts are on all errors
                outcome += f"\n{errors_aimed_at(found)}"
            return outcome, []
        whole = pilot.plan(None, one_round=False)
        outcome = f"Result: not converged, with {spent}. {aimed} {plan_record(whole)['text']}"
        advice = "Raise --max-simulations, and run the same command again to go on from here."
        return paragraph(outcome), [advice] if whole.plan.boxes else []


def _boxes(found: NextRuns) -> int:
    """The number of boxes that the forecasts were made from."""
    pilot = next(iter(found.precisions.values())).pilot
    return pilot.fiducial_boxes + int(pilot.seeds.sum())
