"""`--logger stablefisher`: a run's progress in a few lines, and its failures in full.

Progress goes to the standard output, and failures go to the standard error. Snakemake finds a
logger by its package's name. Its own log in `.snakemake/log` has everything.
"""

import logging
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent
from snakemake_interface_logger_plugins.settings import LogHandlerSettingsBase
from tqdm import tqdm

_PROGRESS_LINES = 4  # where there is no terminal to draw a bar in
_MOST_FAILURES = 5  # that are shown with their logs
_LOG_LINES = 200


@dataclass
class LogHandlerSettings(LogHandlerSettingsBase):
    brief: bool = field(default=False, metadata={"help": "Leave no line of progress behind."})


class LogHandler(LogHandlerBase):
    writes_to_stream = True
    writes_to_file = False
    has_filter = True
    has_formatter = True
    needs_rulegraph = False

    def __post_init__(self) -> None:
        self._brief = getattr(self.settings, "brief", False)
        self._bar: Any = None
        self._lines_shown = 0
        self._failures = 0

    def emit(self, record: logging.LogRecord) -> None:
        fields = vars(record)
        event = fields.get("event")
        if event == LogEvent.RUN_INFO and "stats" in fields:
            self._begin(dict(fields["stats"]))
        elif event == LogEvent.PROGRESS:
            self._advance(fields["done"], fields["total"])
        elif event == LogEvent.JOB_ERROR:
            self._failures += 1
            in_full = self._failures <= _MOST_FAILURES
            if in_full:
                self._say(f"A job of the rule {fields['rule_name']} has failed")
            print(*_failure(fields, in_full), sep="\n", file=sys.stderr)
        elif record.levelno >= logging.ERROR and fields.get("exception") != "RuleException":
            # That exception only repeats the command of a job that has failed.
            print(record.getMessage(), file=sys.stderr)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        super().close()

    def _begin(self, counts: dict[str, int]) -> None:
        total = counts.pop("total")
        if not self._brief:
            listed = ", ".join(f"{count:,} {rule}" for rule, count in counts.items())
            self._say(f"Running {total:,} jobs: {listed}")
        if sys.stdout.isatty():
            self._bar = tqdm(
                total=total, unit="job", file=sys.stdout, leave=False, dynamic_ncols=True
            )

    def _advance(self, done: int, total: int) -> None:
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif not self._brief and done * _PROGRESS_LINES // total > self._lines_shown:
            self._lines_shown = done * _PROGRESS_LINES // total
            self._say(f"{done:,} of {total:,} jobs done")

    def _say(self, text: str) -> None:
        tqdm.write(text)
        sys.stdout.flush()


def _failure(fields: dict[str, Any], in_full: bool) -> Iterator[str]:
    outputs = ", ".join(fields["output"])
    yield f"Error: a job of the rule {fields['rule_name']} failed, for {outputs}"
    if fields.get("rule_msg"):  # what a cluster said
        yield f"  {fields['rule_msg'].strip()}"
    for name in fields["log"]:
        log = Path(name)
        lines = log.read_text(errors="replace").splitlines() if log.is_file() else []
        if lines:
            yield f"  Its log is {log}" + (":" if in_full else "")
        if lines and in_full:
            yield from (f"    {line}" for line in lines[-_LOG_LINES:])
