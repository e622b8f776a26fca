"""The table of the next runs: where it goes, and what the user is to do with it."""

import os
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from stablefisher.analysis.next_runs import Run
from stablefisher.analysis.plan_record import runs_csv
from stablefisher.config.model import Config
from stablefisher.cosmology_names import FIDUCIAL
from stablefisher.errors import InputError
from stablefisher.storage import write_text


def save_table(runs: Sequence[Run], path: Path | None = None) -> Path:
    """Write the runs to `path`, or under the first free default name. Returns where they are.

    No file is replaced, since a config may name an earlier table. One that says the same will do.
    """
    text = runs_csv(runs, list(runs[0].values))
    for choice in [path] if path else _default_names():
        if not os.path.lexists(choice):
            write_text(choice, text)
            return choice
        if choice.is_file() and choice.read_bytes() == text.encode():
            return choice
    raise InputError(f"{path}: is already there, and won't be replaced; choose another name")


def _default_names() -> Iterator[Path]:
    yield Path("next-runs.csv")
    for number in count(2):
        yield Path(f"next-runs-{number}.csv")


def what_to_do(table: Path, config: Config | None) -> str:
    """How those runs join the suite. `config` is that of a workflow that measures them."""
    catalogs = config.catalogs if config else None
    if not catalogs:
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
        theirs = catalogs.names.get(FIDUCIAL)
        renamed = f", with {theirs} for {FIDUCIAL}" if theirs else ""
        return (
            f"Run the boxes in {table}, and put their catalogues at {catalogs.path}{renamed}. "
            f"Then add {table} to the config's `runs`, and run the workflow again."
        )
    return (
        f"To run these boxes, add {table} to the config's `runs`, and run the workflow again. Or "
        "let `stablefisher run --until-converged --max-simulations N` plan and run in rounds."
    )
