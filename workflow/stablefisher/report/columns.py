"""The free and derived parameters of a record of forecast.json, as one list."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from stablefisher.fisher.option_types import short_name
from stablefisher.text.labels import Label, parameter_label
from stablefisher.text.numbers import (
    UNBOUNDED,
    Number,
    Value,
    as_float,
    digits_for,
    number,
    with_interval,
)

Record = Mapping[str, Any]

_NO_GAIN = 0.95  # an error over the priors' own
_PAPERS_STATISTICS = ("vvf", "hmf")


class Column(NamedTuple):
    """One parameter of a forecast, with its error."""

    name: str
    label: Label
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
    found, nuisance = {}, record.get("nuisance") or ()
    uncorrected = record.get("uncorrected_sigma")
    derived = record.get("derived") or {}
    alone = record.get("prior_alone")
    priors = (
        dict(zip([*record["parameters"], *derived], alone["sigma"], strict=True)) if alone else {}
    )
    for k, name in enumerate(record["parameters"]):
        verdict = _verdict_on(name, record)
        found[name] = Column(
            name=name,
            label=parameter_label(name, record["labels"][k]),
            fiducial=record["fiducial"][k],
            sigma=record["sigma"][k],
            interval=tuple(record["sigma_interval"][k]),
            status=verdict["status"],
            limit=verdict.get("limit"),
            uncorrected=uncorrected[k] if uncorrected else None,
            paper=record["paper"]["sigma"][k] if shows_paper(record) else None,
            prior=priors.get(name),
            expression=None,
            nuisance=name in nuisance,
        )
    for name, one in derived.items():
        verdict = _verdict_on(name, record)
        found[name] = Column(
            name=name,
            label=parameter_label(name, None),
            fiducial=one["fiducial"],
            sigma=one["sigma"],
            interval=tuple(one["sigma_interval"]),
            status=verdict["status"],
            limit=verdict.get("limit"),
            uncorrected=one.get("uncorrected_sigma"),
            paper=None,
            prior=priors.get(name),
            expression=one["expression"],
            nuisance=False,
        )
    return found


def shows_paper(record: Record) -> bool:
    """Whether the estimate of Dhawalikar et al. stands beside the errors."""
    return bool(record["paper"]) and wants_paper(record)


def wants_paper(record: Record) -> bool:
    """Whether it would, if there is one."""
    asked = record.get("settings", {}).get("paper_estimate")
    if asked is not None:
        return bool(asked)
    # Summaries from elsewhere, and files of earlier releases, have only their names.
    kinds = [one.get("kind") or short_name(name) for name, one in record["statistics"].items()]
    return record["selection"] == "paper" or any(kind in _PAPERS_STATISTICS for kind in kinds)


def _verdict_on(name: str, record: Record) -> Record:
    """Files of earlier releases have only one verdict, for all errors."""
    verdict: Record = record["verdict"]
    return verdict["errors"][name] if "errors" in verdict else verdict


def verdicts_differ(record: Record) -> bool:
    """Whether the forecast's own verdict doesn't hold for each of its errors."""
    return any(one.status != record["verdict"]["status"] for one in columns(record).values())


def quotable(record: Record) -> list[Column]:
    """The errors of interest that have converged, whether or not the whole forecast has."""
    return [column for column in of_interest(record) if column.converged]


def converged_in(row: Record, place: int) -> bool:
    """Whether one number in a row of the gains can be quoted. Older files judge only whole rows."""
    return bool(row["converged"][place] if "converged" in row else row["status"] == "converged")


def subsampled(record: Record) -> dict[str, float | None]:
    """The statistics that were sub-sampled, with the share of the tracers where it is known."""
    statistics = record.get("statistics", {})
    return {name: one.get("fraction") for name, one in statistics.items() if one["subsamples"]}


def for_periodic_boxes(record: Record) -> bool:
    """Whether the errors were scaled to a larger volume without the super-sample covariance."""
    if "super_sample" in record or not record.get("realization_volume"):
        return any(
            one["check"] == "periodic boxes" for one in record["verdict"].get("findings", ())
        )
    # Earlier releases never had that covariance.
    return bool(record["volume"] > 1.001 * record["realization_volume"])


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
