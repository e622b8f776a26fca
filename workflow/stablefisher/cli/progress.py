"""A line on a terminal's standard error that says what a command is doing, and for how long."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

_TICK = 0.5  # seconds


@contextmanager
def progress(doing: str) -> Iterator[Callable[[str], None]]:
    """Show the line while the block runs. Yields a function that prints results above it."""
    from tqdm import tqdm

    finished = threading.Event()
    # Without a size, tqdm prints nothing on a terminal that doesn't report its own.
    layout: dict[str, Any] = {"bar_format": "{desc}... {elapsed}", "ncols": 79, "nrows": 20}
    with tqdm(desc=doing, leave=False, disable=None, **layout) as line:

        def tick() -> None:
            while not finished.wait(_TICK):
                line.refresh()

        def echo(text: str) -> None:
            with tqdm.external_write_mode():
                click.echo(text)

        clock = threading.Thread(target=tick, daemon=True)
        clock.start()
        try:
            yield echo
        finally:
            finished.set()
            clock.join()
