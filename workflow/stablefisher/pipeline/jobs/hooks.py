"""The one place that steps into Snakemake, where a Snakefile has no word for what is needed.

A Snakefile's `onstart` could not keep users' files safe: it is skipped in dry runs, in modules and
with `--no-hooks`, and it comes after Snakemake has decided what to run.
"""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake.io import _IOFile
from snakemake.logging import logger

from stablefisher.errors import InputError, listing, refusing
from stablefisher.pipeline.jobs.jobs import WorkflowJobs
from stablefisher.pipeline.jobs.lock import Lock
from stablefisher.storage import NoRoomError, check_room, writing

_CONCLUSIONS = "summaries derivatives forecasts comparisons robustness report.html forecast.json"


@dataclass(frozen=True)
class PendingOutputs:
    """The files that Snakemake has decided to make."""

    jobs: WorkflowJobs
    due: Sequence[str]  # the outputs of the jobs that will run
    logs: Sequence[str]  # their logs and benchmarks
    current: Sequence[str]  # the outputs that are up to date

    def check(self) -> None:
        """Refuse a run that would remove or replace a user's file."""
        results = self.jobs.results
        doomed = {file: ours for path in self.due for file, ours in results.contents(path).items()}
        for path in self._stale.difference(map(Path, self.due)):
            doomed |= {file: True for file, ours in results.contents(path).items() if ours}
        doomed |= dict.fromkeys(results.foreign_logs(self.logs), False)

        inputs = {(stat.st_dev, stat.st_ino) for stat in self.jobs.input_stats()} if doomed else ()
        faults = []
        for file, ours in doomed.items():
            stat = os.lstat(file)
            if (stat.st_dev, stat.st_ino) in inputs:
                faults.append(f"{file}: the config names this as an input")
            elif not ours:
                faults.append(f"{file}: the workflow did not write this")
        if faults:
            raise InputError(
                "this run would remove or replace files of yours, so nothing was done. Move them, "
                f"or choose another `output`:\n{listing(faults)}"
            )

    @contextmanager
    def started(self, lock: bool) -> Iterator[None]:
        """Hold the results folder while the jobs run."""
        with Lock(self.jobs.results.path).held() if lock else nullcontext():
            self.jobs.results.claim(self.logs)
            yield

    def withdraw(self) -> None:
        """Take the conclusions away that this run outdates."""
        for path in self._stale:
            self.jobs.results.remove(path)

    @cached_property
    def _stale(self) -> set[Path]:
        return stale_conclusions(self.jobs.results.path, self.due, self.current)


def stale_conclusions(folder: Path, due: Iterable[str], current: Iterable[str]) -> set[Path]:
    """The conclusions that a run outdates.

    They are removed before it starts, so that a run that fails leaves none behind. Snakemake itself
    removes an output only when its job starts.

    Args:
        folder: The results folder.
        due: The outputs that the run is about to make.
        current: The outputs that the config has and that the run found up to date.
    """
    concluding = _CONCLUSIONS.split()
    stale = {path for path in map(Path, due) if path.relative_to(folder).parts[0] in concluding}
    if folder / "report.html" in stale:
        # Nothing in this run need ask for these, yet they rest on the same inputs.
        stored = {path.parent for path in folder.glob("forecasts/*/forecast.json")}
        stale |= (stored | {folder / "robustness"}) - set(map(Path, current))
    return stale


class Hooks:
    """Ties the jobs to Snakemake's `workflow`. It must be made in a file of the rules' folder."""

    def __init__(self, workflow: Any, jobs: WorkflowJobs) -> None:
        self._workflow, self._jobs = workflow, jobs
        self._rules_folder = Path(str(workflow.current_basedir))
        self._lock = Lock(jobs.results.path)

    def attach(self) -> None:
        # A module is read again for each `use rule` statement.
        guarded = vars(self._workflow).setdefault("stablefisher_folders", set())
        if self._jobs.folder in guarded:
            return
        guarded.add(self._jobs.folder)
        self._guard_removals()
        if self._workflow.is_main_process:
            _around(self._workflow, "_build_dag", self._build_dag)
            _around(self._workflow, "execute", self._execute)
            _around(self._workflow, "unlock", self._unlock)

    def _is_ours(self, rule: Any) -> bool:
        """A workflow that takes this one in as a module has other rules too."""
        if rule is None or Path(rule.snakefile).absolute().parent != self._rules_folder:
            return False
        return any(map(self._is_within, rule.output or rule.log))

    def _is_within(self, path: Any) -> bool:
        return str(path).startswith(f"{self._jobs.folder}/")

    def _guard_removals(self) -> None:
        """Snakemake removes an output whole: before its job, after a failure, or as temporary."""
        original = _IOFile.remove

        async def remove(file: Any, *arguments: Any, **options: Any) -> None:
            is_output = self._is_ours(file.rule) and not file.endswith(".log")
            foreign = self._jobs.results.foreign(str(file)) if is_output else []
            if foreign:
                logger.warning(f"Keeping {file}, since the workflow did not write {foreign[0]}.")
            else:
                await original(file, *arguments, **options)

        _IOFile.remove = remove

    def _execute(self, execute: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """On a full disk a job can't even write its log, nor Snakemake its records."""
        logging.raiseExceptions = False  # or each line that can't be logged prints a traceback
        with refusing():
            try:
                with writing(Path.cwd()):
                    return execute(*arguments, **options)
            except (WorkflowError, NoRoomError):
                for folder in (self._jobs.results.path, Path(".snakemake")):
                    if os.access(folder, os.W_OK):
                        check_room(folder)
                raise

    def _build_dag(self, build: Callable[[], None]) -> None:
        workflow, dag = self._workflow, self._workflow.dag
        executing = workflow.executor_plugin is not None
        dag.targetfiles = set(map(self._as_the_rules_spell_it, dag.targetfiles))
        dag.forcefiles = set(map(self._as_the_rules_spell_it, dag.forcefiles))
        # The recipes say when an algorithm has changed. A reworded rule or a new pin changes none.
        for trigger in ("code_changed", "software_stack_changed"):
            _around(workflow.persistence, trigger, self._unless_ours)
        with refusing():
            if executing and not workflow.dryrun and workflow.execution_settings.lock:
                self._lock.check()
            # Snakemake would not remake a missing recipe for a target that already exists.
            outdated = self._jobs.outdated()
            dag.forcefiles.update(outdated)
            build()
        if executing:
            _around(workflow.persistence, "lock", partial(self._running, outdated=outdated))

    def _as_the_rules_spell_it(self, target: str) -> str:
        """Snakemake takes a file that exists as finished if no rule spells its path that way."""
        name = os.path.relpath(os.path.realpath(target), os.path.realpath(self._jobs.folder))
        spelled = f"{self._jobs.folder}/{name}"
        rules = filter(self._is_ours, self._workflow.rules)
        return spelled if any(rule.is_producer(spelled) for rule in rules) else target

    def _unless_ours(self, changed: Callable[..., Any], job: Any, file: Any = None) -> Any:
        return () if self._is_ours(job.rule) else changed(job, file)

    @contextmanager
    def _running(self, snakemakes_lock: Any, outdated: dict[str, str]) -> Iterator[None]:
        workflow, dag = self._workflow, self._workflow.dag
        ours = [job for job in dag.jobs if self._is_ours(job.rule)]
        due = list(filter(dag.needrun, ours))
        logs = [log for job in due for log in (*job.log, job.benchmark)]
        pending = PendingOutputs(
            self._jobs,
            due=[str(path) for job in due for path in job.output],
            logs=[str(log) for log in logs if self._is_within(log)],
            current=[str(path) for job in ours if not dag.needrun(job) for path in job.output],
        )
        if not workflow.touch:
            _around(workflow, "_onstart", partial(self._start, pending=pending))
        started = pending.started(workflow.execution_settings.lock)
        reasons = sorted({outdated[path] for path in pending.due if outdated.get(path)})
        with refusing(), snakemakes_lock():
            pending.check()
            if reasons and not workflow.dryrun:
                logger.warning(f"Out of date:\n{listing(reasons)}")
            with started if due and not workflow.dryrun else nullcontext():
                yield
            if reasons and workflow.dryrun:  # last, where a long list of jobs doesn't hide it
                logger.warning(f"Out of date:\n{listing(reasons)}")

    def _start(self, onstart: Callable[[Any], None], log: Any, pending: PendingOutputs) -> None:
        pending.withdraw()
        onstart(log)

    def _unlock(self, unlock: Callable[[], None]) -> None:
        with refusing():
            self._lock.clear()
        unlock()


def _around(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Put `wrapper` in a method's place. It gets that method as its first argument."""
    setattr(owner, name, partial(wrapper, getattr(owner, name)))
