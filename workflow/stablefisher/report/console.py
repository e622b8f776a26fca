"""What a run of the workflow prints: its progress, and at the very end its forecasts."""

import atexit
import logging

from snakemake.logging import logger
from snakemake.settings.enums import Quietness
from snakemake_interface_logger_plugins.common import LogEvent

from stablefisher.report.terminal import summary

_SCHEDULING = ("Select jobs to execute", "Execute ", "Removing temporary output")


def hide_file_lists() -> None:
    """Keep each job's lists of files out of the terminal. Snakemake's own log still has them.

    Snakemake's `--quiet rules` would hide the errors of failed jobs as well.
    """
    for handler in logger.handlers:
        if handler.name == "DefaultStreamHandler":
            handler.addFilter(_is_news)


def end_on_the_forecasts(folder: str) -> None:
    """Print the summary of a results folder after Snakemake's own last lines."""
    text = summary(f"{folder}/forecast.json")
    atexit.register(print, f"\n{text}\n\nReport: {folder}/report.html")


def _is_news(record: logging.LogRecord) -> bool:
    if record.levelno > logging.INFO:
        return True
    return not (
        getattr(record, "event", None) in (LogEvent.JOB_INFO, LogEvent.GROUP_INFO)
        or getattr(record, "quietness", None) == Quietness.RULES
        or str(record.msg).startswith(_SCHEDULING)
    )
