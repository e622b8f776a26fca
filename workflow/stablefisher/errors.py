"""The one exception that means "the input is wrong"."""


class InputError(ValueError):
    """Bad input. The message names the file, where there is one, and the cause.

    Commands print it without a traceback and exit with a non-zero status.
    """
