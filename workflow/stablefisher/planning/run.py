"""What must hold, and what is done, before a run's first job may touch the results folder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from stablefisher.errors import InputError, listing
from stablefisher.planning.lock import Lock
from stablefisher.planning.plan import Plan
from stablefisher.planning.stale import stale_conclusions


@dataclass(frozen=True)
class Run:
    """The files that Snakemake has decided to make."""

    plan: Plan
    due: Sequence[str]  # the outputs of the jobs that will run
    logs: Sequence[str]  # their logs and benchmarks
    current: Sequence[str]  # the outputs that are up to date

    def check(self) -> None:
        """Refuse a run that would remove or replace a user's file."""
        results = self.plan.results
        doomed = {file: ours for path in self.due for file, ours in results.contents(path).items()}
        for path in self._stale.difference(map(Path, self.due)):
            doomed |= {file: True for file, ours in results.contents(path).items() if ours}
        doomed |= dict.fromkeys(results.foreign_logs(self.logs), False)

        inputs = {(stat.st_dev, stat.st_ino) for stat in self.plan.input_stats()} if doomed else ()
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
        with Lock(self.plan.results.path).held() if lock else nullcontext():
            self.plan.results.claim(self.logs)
            yield

    def withdraw(self) -> None:
        """Take the conclusions away that this run outdates."""
        for path in self._stale:
            self.plan.results.remove(path)

    @cached_property
    def _stale(self) -> set[Path]:
        return stale_conclusions(self.plan.results.path, self.due, self.current)
