"""The one exception that means "the input is wrong"."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input. The message names the file, where there is one, and the cause.

    Commands print it without a traceback and exit with a non-zero status.
    """


@contextmanager
def concerning(subject: object) -> Iterator[None]:
    """Name a file or simulation in the errors of code that sees only arrays."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error
