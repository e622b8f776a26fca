"""The table of the next runs: where it goes, and what the user is to do with it."""

import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from stablefisher.analysis.next_runs import Run
from stablefisher.analysis.plan_record import runs_csv
from stablefisher.config.model import Config
from stablefisher.errors import InputError
from stablefisher.storage import write_text

_STEM = "next-runs"


def save_table(runs: Sequence[Run], path: Path | None = None) -> Path:
    """Write the runs to `path`, or under the first free default name. Returns where they are.

    No file is replaced, since a config may name an earlier table. One that says the same will do.
    """
    text = runs_csv(runs, list(runs[0].values))
    defaults = (Path(_STEM + f"-{k}" * (k > 1) + ".csv") for k in count(1))
    for choice in [path] if path else defaults:
        if not os.path.lexists(choice):
            write_text(choice, text)
            return choice
        if choice.is_file() and choice.read_bytes() == text.encode():
            return choice
    raise InputError(f"{path}: is already there, and won't be replaced; choose another name")


def what_to_do(table: Path, config: Config | None) -> str:
    """How those runs join the suite. `config` is that of a workflow that measures them."""
    if not config or not (catalogs := config.catalogs):
        return (
            f"Run the boxes in {table}, add their statistics to your summaries with their "
            "parameter values, and forecast again."
        )
    if catalogs.sheet:
        return (
            f"Run the boxes in {table}, and give that table a column `path` with each one's "
            f"catalogue. Then add {table} to the config's `runs`, and run the workflow again."
        )
    if catalogs.path:
        renamed = "".join(
            f", with {b} for {a}" for a, b in catalogs.names.items() if a == "fiducial"
        )
        return (
            f"Run the boxes in {table}, and put their catalogues at {catalogs.path}{renamed}. "
            f"Then add {table} to the config's `runs`, and run the workflow again."
        )
    return (
        f"To run these boxes, add {table} to the config's `runs`, and run the workflow again. Or "
        "let `stablefisher run --until-converged --max-simulations N` plan and run in rounds."
    )
