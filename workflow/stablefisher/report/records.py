"""The records of forecast.json: read from any release, and listed by parameter.

A record of an earlier release is brought to today's keys here, and only here.
"""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from stablefisher.errors import InputError
from stablefisher.fisher.option_types import short_name
from stablefisher.storage import read_json, stored_kind
from stablefisher.text.labels import Label, parameter_label, parameter_tex
from stablefisher.text.numbers import (
    UNBOUNDED,
    Number,
    Value,
    as_float,
    digits_for,
    number,
    with_interval,
)
from stablefisher.text.plain import counted, listed

# The keys that an earlier release may not have written, by what then stands for each.
_NO_NAMES = ("held_fixed", "nuisance", "separate_volumes")
_NO_ENTRIES = ("derived", "shifts", "set_aside", "statistics", "settings", "notes")
_NONE = (
    *("prior", "prior_alone", "scan", "gains", "plan", "figure_of_merit", "uncorrected_sigma"),
    *("conditional_verdicts", "paper_problem", "one_combination", "realization_volume"),
    "super_sample",
)
_PERIODIC = {
    "check": "periodic boxes",
    "cause": "The errors are for periodic boxes, and lack a survey's super-sample covariance.",
    "cure": "",
    "withholds": False,
    "points": (),
}
Record = Mapping[str, Any]

_NO_GAIN = 0.95  # an error over the priors' own
_PAPERS_STATISTICS = ("vvf", "hmf")


def read_records(path: str | os.PathLike[str]) -> dict[str, dict[str, Any]]:
    """The records, by name, of a forecast.json or of the one in a report's folder."""
    file = Path(path, "forecast.json") if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"{file}: there is no such file")
    if file.suffix != ".json" or stored_kind(file) != "forecast":
        raise InputError(f"{file}: not a forecast.json as stablefisher writes it")
    stored = read_json(file, "forecast")["forecasts"]
    return {name: upgraded(record) for name, record in stored.items()}


def read_record(path: str | os.PathLike[str], name: str | None) -> tuple[str, dict[str, Any]]:
    """One forecast's name and record. A file's only forecast needs no name."""
    records = read_records(path)
    if name is None and len(records) == 1:
        (name,) = records
    if name is None or name not in records:
        fault = "name one of its forecasts" if name is None else f"there is no forecast {name}"
        raise InputError(f"{path}: {fault}; it holds {listed(records)}")
    return name, records[name]


def upgraded(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The record with the keys that later releases added, as far as the outputs read them."""
    record: dict[str, Any] = {key: {} for key in _NO_ENTRIES}
    record |= dict.fromkeys(_NO_NAMES, ()) | dict.fromkeys(_NONE) | dict(stored)
    fiducial = zip(record["parameters"], record["fiducial"], strict=True)
    record.setdefault("fiducial_values", {name: x for name, x in fiducial if x is not None})
    record.setdefault("allowed", record["settings"].get("allowed", {}))
    record.setdefault("compression", counted(len(record.get("points", ())), "point"))

    # One verdict stood for all errors, and for a whole row of gains.
    verdict = record["verdict"] = {"limit": None, "findings": (), **record["verdict"]}
    whole = {"status": verdict["status"], "limit": verdict["limit"]}
    verdict.setdefault("errors", dict.fromkeys([*record["parameters"], *record["derived"]], whole))
    gains = record["gains"]
    for row in [gains, *gains["rows"]] if gains else ():
        row.setdefault("converged", [row["status"] == "converged"] * len(row["sigma"]))

    # Errors were scaled to a survey without its super-sample covariance.
    one = record["realization_volume"]
    if "super_sample" not in stored and one and record["volume"] > 1.001 * one:
        verdict["findings"] = [*verdict["findings"], _PERIODIC]
    return record


class Column(NamedTuple):
    """One parameter of a forecast, with its error."""

    name: str
    symbol: str | None  # the label as it was given
    fiducial: float | None
    sigma: Value
    interval: tuple[Value, Value]
    status: str  # this error's own verdict
    limit: str | None  # what keeps it from converging
    uncorrected: Value | None  # the plain Fisher error, which older files lack
    paper: Value | None  # the error by the method of Dhawalikar et al., where that is shown
    prior: Value | None  # the error from the priors alone, if there are any
    expression: str | None  # None for a free parameter
    nuisance: bool

    @property
    def label(self) -> Label:
        return parameter_label(self.name, self.symbol)

    @property
    def tex(self) -> str:
        """The label as Cobaya and GetDist take it."""
        word = identifiers([self.name])[self.name].replace("_", r"\_")
        return parameter_tex(self.name, self.symbol) or rf"\mathrm{{{word}}}"

    @property
    def converged(self) -> bool:
        return self.status == "converged"

    @property
    def from_prior(self) -> bool:
        """Whether the data add nothing to what the priors give."""
        if self.prior in (None, UNBOUNDED):
            return False
        return as_float(self.sigma) > _NO_GAIN * as_float(self.prior)

    @property
    def shown(self) -> tuple[Number, Number]:
        """The error and its interval, as they are printed."""
        return with_interval(self.sigma, self.interval)

    def beside(self, other: Value | None) -> Number:
        """Another error of this parameter, to as many digits as its own."""
        if other is None:
            return Number("-", "–", "--")
        return number(other, digits_for([self.sigma, *self.interval]))


def columns(record: Record) -> dict[str, Column]:
    """By name, the free parameters and then the derived ones."""
    found, derived, verdicts = {}, record["derived"], record["verdict"]["errors"]
    names, uncorrected = [*record["parameters"], *derived], record["uncorrected_sigma"]
    alone, paper = record["prior_alone"], shows_paper(record) and record["paper"]
    for k, (name, (sigma, interval)) in enumerate(zip(names, errors_of(record), strict=True)):
        own = derived.get(name)
        found[name] = Column(
            name=name,
            symbol=None if own else record["labels"][k],
            fiducial=own["fiducial"] if own else record["fiducial"][k],
            sigma=sigma,
            interval=(interval[0], interval[1]),
            status=verdicts[name]["status"],
            limit=verdicts[name].get("limit"),
            uncorrected=own.get("uncorrected_sigma") if own else uncorrected and uncorrected[k],
            paper=paper["sigma"][k] if paper and not own else None,
            prior=alone and alone["sigma"][k],
            expression=own and own["expression"],
            nuisance=name in record["nuisance"],
        )
    return found


def identifiers(names: Collection[str]) -> dict[str, str]:
    """Each name as Cobaya and GetDist can take it: one word, and distinct."""
    words: dict[str, str] = {}
    for name in names:
        word = re.sub(r"\W", "_", name, flags=re.ASCII)
        while word in words.values() or (word != name and word in names):
            word += "_"
        words[name] = word
    return words


def shows_paper(record: Record) -> bool:
    """Whether the estimate of Dhawalikar et al. stands beside the errors."""
    return wants_paper(record) and bool(record["paper"])


def wants_paper(record: Record) -> bool:
    """Whether it would, if there is one."""
    asked = record["settings"].get("paper_estimate")
    if asked is not None:
        return bool(asked)
    # Summaries from elsewhere, and files of earlier releases, have only their names.
    kinds = [one.get("kind") or short_name(name) for name, one in record["statistics"].items()]
    return record.get("selection") == "paper" or any(kind in _PAPERS_STATISTICS for kind in kinds)


def verdicts_differ(record: Record) -> bool:
    """Whether the forecast's own verdict doesn't hold for each of its errors."""
    return any(one.status != record["verdict"]["status"] for one in columns(record).values())


def quotable(record: Record) -> list[Column]:
    """The errors of interest that have converged, whether or not the whole forecast has."""
    return [column for column in of_interest(record) if column.converged]


def subsampled(record: Record) -> dict[str, float | None]:
    """The statistics that were sub-sampled, with the share of the tracers where it is known."""
    statistics = record["statistics"]
    return {name: one.get("fraction") for name, one in statistics.items() if one["subsamples"]}


def for_periodic_boxes(record: Record) -> bool:
    """Whether the errors were scaled to a larger volume without the super-sample covariance."""
    return any(one["check"] == "periodic boxes" for one in record["verdict"]["findings"])


def errors_of(record: Record) -> list[tuple[Value, Sequence[Value]]]:
    """Each error with its interval, in the order of `columns`.

    The record may also be that of one statistic alone, within a joint forecast's.
    """
    derived = (record.get("derived", {})).values()
    free = zip(record["sigma"], record["sigma_interval"], strict=True)
    return [*free, *((one["sigma"], one["sigma_interval"]) for one in derived)]


def of_interest(record: Record) -> list[Column]:
    """The columns without the nuisance parameters, unless there are no others."""
    every = list(columns(record).values())
    return [column for column in every if not column.nuisance] or every
