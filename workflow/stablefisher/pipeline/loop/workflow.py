"""The workflow as a command line describes it: its config, and its runs of Snakemake."""

import io
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from snakemake.cli import parse_args, parse_config
from snakemake.common.configfile import load_configfile
from snakemake.exceptions import CliException, WorkflowError
from snakemake.utils import update_config

from stablefisher.bundle import SNAKEFILE, default_config, snakemake_command
from stablefisher.errors import InputError
from stablefisher.pipeline.config.load import describes_a_suite, load_config
from stablefisher.pipeline.config.model import Config
from stablefisher.pipeline.config.runs import PlannedRuns
from stablefisher.pipeline.config.suite import SimulationList
from stablefisher.pipeline.config.syntax import check_syntax
from stablefisher.pipeline.jobs.boxes import DueBoxes
from stablefisher.pipeline.jobs.command_line import DECISION, MOST_BOXES, CommandLine
from stablefisher.pipeline.jobs.jobs import LAUNCH_SCRIPT, WorkflowJobs
from stablefisher.pipeline.jobs.outdated import Outdated
from stablefisher.pipeline.loop.leftovers import mark


class SnakemakeFailed(InputError):
    """Snakemake has ended with an error."""


class Workflow:
    """Making one moves this process to the workflow's working directory."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments, self.started_in = list(arguments), Path.cwd()
        self.options = snakemake_options(arguments)
        self._call = CommandLine.from_options(self.options)
        self._environment: dict[str, str] = {}
        self._files = [Path(file).absolute() for file in self.options.configfile or ()]
        if self.options.directory:
            Path(self.options.directory).mkdir(parents=True, exist_ok=True)
            os.chdir(self.options.directory)
        self._given, self._source = self._read_config()
        self.config, _ = self.load()
        self.folder = Path(self.config.folder).expanduser()

    def load(self, planned: PlannedRuns | None = None) -> tuple[Config, SimulationList | None]:
        """The checked config and its suite, with those planned runs or else the stored ones."""
        self._check_unchanged()
        return load_config(self._given, self._source, check_catalogs=False, planned=planned)

    def has_made(self, summaries: Sequence[Path]) -> bool:
        """Whether those files are there and up to date."""
        jobs = WorkflowJobs(self._given, self._source, check_catalogs=True)
        outdated = set(map(Path, Outdated(jobs, self._call).conclusions))
        return all(path.exists() and path not in outdated for path in summaries)

    @contextmanager
    def warm(self) -> Iterator[None]:
        """Spare the jobs their start-up, if they run on this computer and with this Python."""
        options = self.options
        local = options.executor in (None, "local")
        same_python = not (options.software_deployment_method or options.use_conda)
        with ExitStack() as stack:
            if local and same_python:
                self._environment = stack.enter_context(warm_jobs())
            yield

    def run(self) -> None:
        """Run Snakemake once, as the arguments say."""
        with self.warm():
            run_quietly(self._arguments, self.started_in, self._environment)

    def make(self, targets: Sequence[Path], most_boxes: int) -> int:
        """Run Snakemake for the loop, which holds the lock. Returns how many boxes it made."""
        self._check_unchanged()
        due = self._due_boxes()
        due.check(most_boxes)
        # The Snakefile counts again, in case of an edit before it is read.
        environment = self._environment | mark(self.folder) | {MOST_BOXES: str(len(due.keys))}
        options = ["--nolock", "--logger-stablefisher-brief", "--", *map(str, targets)]
        run_quietly([*self._arguments, *options], self.started_in, environment)
        # The user's decision was on the edits so far, and on no later one.
        self._call = replace(self._call, decision=None)
        # The targets may not have needed every box. Those that were left are counted later.
        after = self._due_boxes()
        return len(due.keys - (after.keys - after.finished))

    def _due_boxes(self) -> DueBoxes:
        return DueBoxes(WorkflowJobs(self._given, self._source, check_catalogs=False), self._call)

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
    with redirect_stderr(io.StringIO()) as printed:
        try:
            return parse_args(["-s", SNAKEFILE, *arguments])[1]
        except CliException as error:
            raise InputError(str(error)) from error
        except SystemExit as error:
            if not error.code:  # it has printed its help or its version
                raise
            said = printed.getvalue().rpartition("error: ")[2].strip()
            raise InputError(error.code if isinstance(error.code, str) else said) from None


def run_quietly(arguments: Sequence[str], folder: Path, environment: Mapping[str, str]) -> None:
    """Run Snakemake from `folder`, with our logger. The hooks only print, so they are off."""
    command = snakemake_command(["--logger", "stablefisher", "--no-hooks", *arguments])
    with subprocess.Popen(
        command,
        cwd=folder,
        env={**os.environ, **environment},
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


@contextmanager
def warm_jobs() -> Iterator[dict[str, str]]:
    """Run the server of `cli/launch.py`, and yield the environment by which jobs find it."""
    with TemporaryDirectory() as folder:  # which only this user can enter
        socket = f"{folder}/socket"
        command = [sys.executable, "-P", str(LAUNCH_SCRIPT), "--serve", socket]
        # Without it, as where a socket can't be made, each job simply starts by itself.
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL):
            yield {"STABLEFISHER_SERVER": socket}
