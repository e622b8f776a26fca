"""The workflow as a command line describes it: its config, and its runs of Snakemake."""

import io
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import IO, Any

import psutil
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
from stablefisher.storage import writing

_SHOWN_LINES = 25

_MARK = "STABLEFISHER_LOOP"


class Workflow:
    """Making one moves this process to the workflow's working directory."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments, self.started_in = list(arguments), Path.cwd()
        self.options = _options(arguments)
        self._files = [Path(file).absolute() for file in self.options.configfile or ()]
        if self.options.directory:
            Path(self.options.directory).mkdir(parents=True, exist_ok=True)
            os.chdir(self.options.directory)
        self._given, self._source = self._read_config()
        self.config, _ = self.load()
        self.folder = Path(self.config.folder).expanduser()

    def load(self, planned: PlannedRuns | None = None) -> tuple[Config, SimulationList | None]:
        """The checked config and its suite, with those planned runs or else the stored ones."""
        # Snakemake reads the config afresh in each round, and must see the suite that was counted.
        if self._read_config()[0] != self._given:
            raise InputError(f"{self._source}: it was changed meanwhile; run the command again")
        return load_config(self._given, self._source, check_catalogs=False, planned=planned)

    def has_made(self, targets: Sequence[Path]) -> bool:
        """Whether those files are there and up to date."""
        done = subprocess.run(
            self._command(targets, "--dry-run"), cwd=self.started_in, capture_output=True, text=True
        )
        if done.returncode:
            raise InputError(_cause(done.stdout + done.stderr))
        return "Nothing to be done" in done.stdout + done.stderr

    def make(self, targets: Sequence[Path], log: Path, environment: Mapping[str, str]) -> None:
        """Run Snakemake, whose output is added to `log`. The caller holds the results' lock."""
        with writing(log):
            log.parent.mkdir(parents=True, exist_ok=True)
            with log.open("a+", encoding="utf-8", errors="replace") as file:
                start = file.tell()
                if self._run(self._command(targets, "--nolock"), file, environment):
                    file.seek(start)
                    raise InputError(
                        f"{_cause(file.read())}\nAll of Snakemake's output is in {log}."
                    )

    def _command(self, targets: Sequence[Path], option: str) -> list[str]:
        return snakemake_command([*self._arguments, option, "--", *map(str, targets)])

    def _run(self, command: Sequence[str], log: IO[str], environment: Mapping[str, str]) -> int:
        with subprocess.Popen(
            command, cwd=self.started_in, stdout=log, stderr=log, env={**os.environ, **environment}
        ) as process:
            try:
                return process.wait()
            except (KeyboardInterrupt, SystemExit):
                process.terminate()
                process.wait()  # for its jobs, so that the lock is held while they write
                raise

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
        return given, ", ".join(map(str, names)) or "config"


def _options(arguments: Sequence[str]) -> Any:
    """What Snakemake makes of its arguments and profiles."""
    with redirect_stderr(io.StringIO()) as printed:
        try:
            return parse_args(["-s", SNAKEFILE, *arguments])[1]
        except CliException as error:
            raise InputError(str(error)) from error
        except SystemExit as error:
            said = printed.getvalue().rpartition("error: ")[2].strip()
            raise InputError(error.code if isinstance(error.code, str) else said) from None


def _cause(printed: str) -> str:
    """The log of the first job that failed, or else the end of what Snakemake said."""
    logs = re.findall(r"^Logfile (.*):\n=+\n((?s:.*?))^=+$", printed, re.MULTILINE)
    log, text = logs[0] if logs else ("", "")
    heading = f"a job failed, as its log {log} says"
    if not text.strip():
        refusal = re.search(r"^(?:Error in rule |Error: )", printed, re.MULTILINE)
        heading, text = "the workflow failed", printed[refusal.start() if refusal else 0 :]
    lines = text.strip().removeprefix("Error: ").splitlines()
    lines = lines[:_SHOWN_LINES] if text.startswith("Error") else lines[-_SHOWN_LINES:]
    return "\n  ".join([f"{heading}:", *lines])


def mark(folder: Path) -> dict[str, str]:
    """The environment by which the processes that work for a results folder's loop are known."""
    return {_MARK: str(folder.resolve())}


def leftovers(folder: Path, on_slurm: bool) -> list[str]:
    """The SLURM jobs, then the processes on this computer, that still work for that folder.

    A killed loop leaves these running, and the next one waits for them, so that no box is made
    twice.

    A process that belongs to one of those jobs, or to another of those processes, is not listed
    beside it.
    """
    ours, jobs = mark(folder)[_MARK], _slurm_jobs() if on_slurm else []
    marked = {
        process.pid: process.info
        for process in psutil.process_iter(["environ", "ppid"])
        if (process.info["environ"] or {}).get(_MARK) == ours
    }
    return [f"SLURM job {job}" for job in jobs] + [
        f"process {pid}"
        for pid, info in marked.items()
        if info["ppid"] not in marked and info["environ"].get("SLURM_JOB_ID") not in jobs
    ]


def _slurm_jobs() -> list[str]:
    """Those that Snakemake submitted from this working directory."""
    command = ["squeue", "--noheader", f"--user={os.getuid()}", "--format=%i|%k|%Z"]
    listed = subprocess.run(command, capture_output=True, text=True)
    if listed.returncode:
        raise InputError(f"squeue can't say if a killed run left jobs: {listed.stderr.strip()}")
    rows = (line.split("|", 2) for line in listed.stdout.splitlines())
    return [row[0] for row in rows if row[-1] == str(Path.cwd()) and row[1].startswith("rule_")]
