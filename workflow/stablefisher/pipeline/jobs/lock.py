"""One run at a time in a results folder, from whichever working folder or computer it starts.

The lock is a file that is created exclusively, since `flock` fails on NFS and Lustre. The jobs of a
killed loop outlive it, and are found by a mark.
"""

import errno
import json
import os
import platform
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from stablefisher.errors import InputError
from stablefisher.storage import stamp, writing

_MARK = "STABLEFISHER_LOOP"


class Lock:
    """The lock of one results folder."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / ".stablefisher.lock"

    @contextmanager
    def held(self, by_a_loop: bool = False) -> Iterator[None]:
        holder = {"host": platform.node(), "pid": os.getpid(), "directory": str(Path.cwd())}
        holder["loop"] = by_a_loop
        killed = self._holder()
        if killed.get("host") == holder["host"] and not killed.get("loop"):
            self.clear()  # Snakemake's own lock has asked for --unlock
        with writing(self._file):
            try:
                self._file.parent.mkdir(parents=True, exist_ok=True)
                self._file.touch(exist_ok=False)
            except OSError as error:
                if self._file.exists():
                    raise self._refusal() from None
                if error.errno in (errno.EACCES, errno.EROFS, errno.EEXIST, errno.ENOTDIR):
                    cause = f"can't be written to ({error.strerror})"
                    raise InputError(f"{self._file.parent}: {cause}") from None
                raise
        try:
            with writing(self._file):
                self._file.write_text(json.dumps(stamp("lock") | holder), encoding="utf-8")
            yield
        finally:
            self._file.unlink(missing_ok=True)

    def left_by_a_loop(self) -> bool:
        """Whether a loop on this computer was killed, or any run while it wrote the lock."""
        holder = self._holder()
        if holder:
            here = holder.get("host") == platform.node()
            return bool(holder.get("loop")) and here and not self._holder_runs()
        return self._file.exists() and time.time() > self._file.stat().st_mtime + 1

    def clear(self) -> None:
        """Remove the lock of a run that was killed, but not that of one that is seen to run."""
        if self._holder_runs():
            raise self._refusal()
        self._file.unlink(missing_ok=True)

    def _holder(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return dict(json.loads(self._file.read_text(encoding="utf-8")))
        return {}

    def _holder_runs(self) -> bool:
        holder = self._holder()
        if holder.get("host") == platform.node():
            with suppress(psutil.Error, OSError):
                process = psutil.Process(holder["pid"])
                # A younger process has only been given the same number.
                older = process.create_time() < self._file.stat().st_mtime + 1
                return bool(older and process.status() != psutil.STATUS_ZOMBIE)
        return False

    def _refusal(self) -> InputError:
        run = "another run"
        holder = self._holder()
        if holder:
            run += " (process {pid} on {host}, started in {directory})".format_map(holder)
        advice = "wait for it to end, or choose another `output`"
        if not self._holder_runs():
            advice += ". If it was killed and its jobs have ended, run `stablefisher run --unlock`"
        return InputError(f"{self._file.parent} is locked by {run}; {advice}")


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
