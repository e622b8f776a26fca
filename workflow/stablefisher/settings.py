"""The base of every block of the config, the kinds of key that blocks share, and their faults in
plain words. Reading them must not load numpy."""

from collections.abc import Callable
from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationError,
    WrapValidator,
)

from stablefisher.errors import InputError

MAX_COORDINATES = 6  # of one point


class Settings(BaseModel):
    """Immutable, and strict about unknown keys. Attribute docstrings become the schema's text."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """These settings, or an `InputError` that lists every fault."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError("; ".join(faults(error))) from None


def one_or_several(given: object) -> object:
    """A validator that lets one name stand for a list of it."""
    return (given,) if isinstance(given, str) else given


Names = Annotated[
    tuple[str, ...], BeforeValidator(one_or_several, json_schema_input_type=tuple[str, ...] | str)
]


def ascending(limits: tuple[float, float]) -> tuple[float, float]:
    """A validator of a pair of limits."""
    if limits[0] >= limits[1]:
        raise ValueError("the first limit must be below the second")
    return limits


def faults(error: ValidationError) -> list[str]:
    """One line for each fault, starting with the key's path."""
    lines = []
    for fault in error.errors():
        # Besides keys, a location holds the tags of unions, which users never typed.
        keys = [str(key) for key in fault["loc"] if not str(key).startswith(("<", "["))]
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            message = _unknown(keys[-1])
        elif fault["type"] == "missing":
            message = "is required"
        elif not isinstance(fault["input"], dict):
            message += f" (got {fault['input']!r:.60})"
        lines.append(f"{'.'.join(keys)}: {message}" if keys else message)
    return lines


def _unknown(key: str) -> str:
    known = _keys(Settings)
    if key in known:
        return "unknown key here; it belongs in another block"
    close = get_close_matches(key.lower(), known, n=1)
    return f"unknown key; did you mean {close[0]}?" if close else "unknown key"


def _keys(model: type[Settings]) -> set[str]:
    return set(model.model_fields).union(*map(_keys, model.__subclasses__()))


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
