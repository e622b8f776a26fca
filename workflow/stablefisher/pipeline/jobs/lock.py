"""One run at a time in a results folder, from whichever working folder or computer it starts.

The lock is a file that is created exclusively, since `flock` fails on NFS and Lustre.
"""

import errno
import json
import os
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from stablefisher.errors import InputError
from stablefisher.storage import stamp, writing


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
