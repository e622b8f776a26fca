"""The one exception that means "the input is wrong"."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

_MOST_LISTED = 40


class InputError(ValueError):
    """The exception for bad input. Its message gives the cause, and the file if there is one.

    It is a kind of `ValueError`. The commands print its message without a traceback, and exit with
    a non-zero status.

    Examples:
        >>> import stablefisher as sf
        >>> sf.read_catalog("missing.fits")
        Traceback (most recent call last):
            ...
        stablefisher.errors.InputError: missing.fits: no such file
    """


@contextmanager
def concerning(subject: object) -> Iterator[None]:
    """Name a file or simulation in the errors of code that sees only arrays."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error


@contextmanager
def refusing() -> Iterator[None]:
    """End the program with the message of an `InputError`, and no traceback."""
    try:
        yield
    except InputError as error:
        sys.exit(f"Error: {error}")


def listing(faults: Sequence[str]) -> str:
    """The lines of a message that has many causes. A long list is cut short."""
    more = len(faults) - _MOST_LISTED
    if more > 0:
        faults = [*faults[:_MOST_LISTED], f"and {more} more"]
    return "\n".join(f"  - {fault}" for fault in faults)
