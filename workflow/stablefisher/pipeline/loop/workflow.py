"""The workflow as a command line describes it: its config, and its runs of Snakemake."""

import io
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

from snakemake.cli import parse_args, parse_config
from snakemake.common.configfile import load_configfile
from snakemake.exceptions import CliException, WorkflowError
from snakemake.utils import update_config

from stablefisher.bundle import SNAKEFILE, default_config, snakemake_command
from stablefisher.errors import InputError
from stablefisher.pipeline.config.load import check_syntax, describes_a_suite, load_config
from stablefisher.pipeline.config.model import Config
from stablefisher.pipeline.config.runs import PlannedRuns
from stablefisher.pipeline.config.suite import SimulationList
from stablefisher.pipeline.jobs.boxes import DECISION, MOST_BOXES, BoxOptions, DueBoxes
from stablefisher.pipeline.jobs.hooks import QUIET
from stablefisher.pipeline.jobs.job_recipes import JobRecipes
from stablefisher.pipeline.jobs.jobs import WorkflowJobs
from stablefisher.pipeline.jobs.lock import mark

_OLD_PROFILE = Path("profiles/default/config.yaml")


class SnakemakeFailed(InputError):
    """Snakemake has ended with an error."""


class Workflow:
    """Making one moves this process to the workflow's working directory."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments, self.started_in = list(arguments), Path.cwd()
        self.options = snakemake_options(arguments)
        self._files = [Path(file).absolute() for file in self.options.configfile or ()]
        if self.options.directory:
            Path(self.options.directory).mkdir(parents=True, exist_ok=True)
            os.chdir(self.options.directory)
        self._given, self._source = self._read_config()
        self._boxes = BoxOptions(parse_config(self.options.config).get(DECISION))
        self.config, _ = self.load()
        self.folder = self.config.folder

    def load(self, planned: PlannedRuns | None = None) -> tuple[Config, SimulationList | None]:
        """The checked config and its suite, with those planned runs or else the stored ones."""
        self._check_unchanged()
        return load_config(self._given, self._source, check_catalogs=False, planned=planned)

    def has_made(self, summaries: Sequence[Path]) -> bool:
        """Whether those files are there and up to date."""
        jobs = WorkflowJobs(self._given, self._source, check_catalogs=True)
        return all(map(JobRecipes(jobs, self._boxes).is_current, summaries))

    def make(self, targets: Sequence[Path], most_boxes: int) -> int:
        """Run Snakemake for the loop, which holds the lock. Returns how many boxes it made."""
        self._check_unchanged()
        due = self._due_boxes()
        due.check(most_boxes)
        # The Snakefile counts again, in case of an edit before it is read.
        environment = mark(self.folder) | {MOST_BOXES: str(len(due.keys))}
        options = ["--nolock", "--logger-stablefisher-brief", "--", *map(str, targets)]
        run_quietly([*self._arguments, *options], self.started_in, environment)
        # The user's decision was on the edits so far, and on no later one.
        self._boxes = BoxOptions()
        # The targets may not have needed every box. Those that were left are counted later.
        after = self._due_boxes()
        return len(due.keys - (after.keys - after.finished))

    def _due_boxes(self) -> DueBoxes:
        return DueBoxes(WorkflowJobs(self._given, self._source, check_catalogs=False), self._boxes)

    def _check_unchanged(self) -> None:
        """Snakemake reads the config afresh in each round, and must see what was counted."""
        if self._read_config()[0] != self._given:
            raise InputError(f"{self._source}: it was changed meanwhile; run the command again")

    def _read_config(self) -> tuple[dict[str, Any], str]:
        """Merged as Snakemake and the Snakefile do it."""
        names = list(self.options.configfile or ())
        try:
            given: dict[str, Any] = {}
            for part in (*map(load_configfile, self._files), parse_config(self.options.config)):
                update_config(given, part)
            if not describes_a_suite(given):
                default = default_config()
                check_syntax(default)
                names.append(default)
                changes = given
                given = load_configfile(default)
                update_config(given, changes)
        except (WorkflowError, ValueError) as error:
            raise InputError(str(error)) from error
        given.pop(DECISION, None)
        return given, ", ".join(map(str, names)) or "config"


def snakemake_options(arguments: Sequence[str]) -> Any:
    """What Snakemake makes of its arguments and profiles."""
    if _OLD_PROFILE.is_file() and b"stablefisher.config." in _OLD_PROFILE.read_bytes():
        raise InputError(
            f"{_OLD_PROFILE}: an earlier release wrote this profile, and its code no longer runs; "
            "delete its lines from `__use_yte__` to the end"
        )
    with redirect_stderr(io.StringIO()) as printed:
        try:
            options = parse_args(["-s", SNAKEFILE, *arguments])[1]
        except CliException as error:
            raise InputError(str(error)) from error
        except SystemExit as error:
            if not error.code:  # it has printed its help or its version
                raise
            said = printed.getvalue().rpartition("error: ")[2].strip()
            raise InputError(error.code if isinstance(error.code, str) else said) from None
    for path in options.configfile or ():
        check_syntax(path)
    return options


def run_quietly(arguments: Sequence[str], folder: Path, environment: Mapping[str, str]) -> None:
    """Run Snakemake from `folder`, with our logger."""
    command = snakemake_command(["--logger=stablefisher", *arguments])
    with subprocess.Popen(
        command,
        cwd=folder,
        env={**os.environ, **environment, QUIET: "1"},
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as process:
        try:
            _, errors = process.communicate()
        except (KeyboardInterrupt, SystemExit):
            process.terminate()
            process.communicate()  # waits for its jobs, so that the lock is held while they write
            raise
    if process.returncode:
        # Snakemake names its profiles before any logger is in place.
        cause = re.sub(r"\AUsing .*\n", "", errors).strip().removeprefix("Error: ")
        raise SnakemakeFailed(cause or f"Snakemake ended with status {process.returncode}")
