"""The keys of the config that describe a user's function. Reading them must not load numpy."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import StringConstraints, ValidationError, WrapValidator

MAX_COORDINATES = 6  # of one point


def _as_many_for_each_point(given: Any, read: Callable[[Any], Any]) -> Any:
    try:
        coordinates = read(given)
    except ValidationError:
        raise ValueError("must be a list of numbers, or of lists of numbers") from None
    counts = {len(point) if isinstance(point, tuple) else 1 for point in coordinates}
    if len(counts) != 1 or not 1 <= max(counts) <= MAX_COORDINATES:
        raise ValueError(f"needs as many for every point, from 1 to {MAX_COORDINATES}")
    return coordinates


FunctionName = Annotated[str, StringConstraints(pattern=r"^.+\.py:\w+$")]
Coordinates = Annotated[
    tuple[float, ...] | tuple[tuple[float, ...], ...], WrapValidator(_as_many_for_each_point)
]


def script_of(function: str) -> str:
    """The file of a function that is named as `file.py:name`."""
    return function.rpartition(":")[0]
