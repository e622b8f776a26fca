"""What the Snakefile's `onstart`, `onsuccess` and `onerror` do. No result depends on them."""

import atexit
import logging
import os
import sys
from contextlib import ExitStack
from pathlib import Path

from tqdm import tqdm

from stablefisher.errors import refusing
from stablefisher.pipeline.jobs.job_recipes import JobRecipes
from stablefisher.pipeline.jobs.lock import Lock
from stablefisher.pipeline.jobs.ownership import mark_folder
from stablefisher.storage import NoRoomError, check_room

QUIET = "STABLEFISHER_QUIET"  # the variable by which a command says that it prints the forecasts


def start(recipes: JobRecipes, lock: bool) -> None:
    """Take the results folder, since Snakemake's own lock covers only one working folder."""
    logging.raiseExceptions = False  # or on a full disk each line of a log gives a traceback
    until_exit = ExitStack()
    atexit.register(until_exit.close)
    with refusing():
        if lock:
            until_exit.enter_context(Lock(recipes.results).held())
        mark_folder(recipes.results)
    if recipes.reasons and recipes.options.most_boxes is None:  # the loop's changes are no news
        # Our logger writes from another thread, and on a terminal has drawn its bar by now.
        tqdm.write(recipes.in_words())
        sys.stdout.flush()


def succeed(recipes: JobRecipes) -> None:
    """Print the forecasts, after Snakemake's own last lines."""
    if QUIET not in os.environ and recipes.is_current(recipes.results / "report.html"):
        atexit.register(print, forecasts_in_words(recipes.results))


def fail(recipes: JobRecipes) -> None:
    recipes.remove_outdated_conclusions()
    try:
        check_room(recipes.results)
    except NoRoomError as error:  # on a full disk a job can't even write its log
        atexit.register(print, f"Error: {error}", file=sys.stderr)


def forecasts_in_words(results: Path) -> str:
    from stablefisher.report.terminal import summary

    return f"\n{summary(results / 'forecast.json')}\n\nReport: {results / 'report.html'}"
