"""The free and derived parameters of a record of forecast.json, as one list."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from stablefisher.notation.labels import Label, parameter_label
from stablefisher.notation.numbers import Value

Record = Mapping[str, Any]


class Column(NamedTuple):
    """One parameter of a forecast, with its error."""

    name: str
    label: Label
    fiducial: float | None
    sigma: Value
    interval: tuple[Value, Value]
    paper: Value | None  # the paper's estimate of the error, where there is one
    expression: str | None  # None for a free parameter
    nuisance: bool


def columns(record: Record) -> dict[str, Column]:
    """By name, the free parameters and then the derived ones."""
    found, nuisance = {}, record.get("nuisance") or ()
    for k, name in enumerate(record["parameters"]):
        found[name] = Column(
            name,
            parameter_label(name, record["labels"][k]),
            record["fiducial"][k],
            record["sigma"][k],
            tuple(record["sigma_interval"][k]),
            record["paper"]["sigma"][k] if record["paper"] else None,
            None,
            name in nuisance,
        )
    for name, one in (record.get("derived") or {}).items():
        label, ends = parameter_label(name, None), tuple(one["sigma_interval"])
        found[name] = Column(
            name, label, one["fiducial"], one["sigma"], ends, None, one["expression"], False
        )
    return found


def errors_of(record: Record) -> list[tuple[Value, Sequence[Value]]]:
    """Each error with its interval, in the order of `columns`.

    The record may also be that of one statistic alone, within a joint forecast's.
    """
    derived = (record.get("derived") or {}).values()
    free = zip(record["sigma"], record["sigma_interval"], strict=True)
    return [*free, *((one["sigma"], one["sigma_interval"]) for one in derived)]


def of_interest(record: Record) -> list[Column]:
    """The columns without the nuisance parameters, unless there are no others."""
    every = list(columns(record).values())
    return [column for column in every if not column.nuisance] or every
