"""What a loop that was killed has left running."""

import os
import subprocess
from pathlib import Path

import psutil

from stablefisher.errors import InputError

_MARK = "STABLEFISHER_LOOP"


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
