"""Several forecasts side by side: which parameters are shown, and what a reader must be told."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from numbers import Real

from pydantic import Field, FiniteFloat, field_validator

from stablefisher.errors import InputError
from stablefisher.estimator.tuning import TOLERANCE
from stablefisher.report.records import (
    Column,
    Record,
    columns,
    for_periodic_boxes,
    of_interest,
    subsampled,
)
from stablefisher.settings import Settings, one_or_several
from stablefisher.text.labels import Label, parameter_label
from stablefisher.text.numbers import UNBOUNDED, as_float, exact
from stablefisher.text.plain import listed, with_fractions

Limits = tuple[FiniteFloat | None, FiniteFloat | None]
_STATUSES = {
    "not converged": "has not converged, so its errors should not be quoted",
    "not assessed": "could not be assessed, so its errors are only lower limits",
}


class FigureSettings(Settings):
    """A corner plot and a table of errors that compare several forecasts, for a paper."""

    forecasts: dict[str, str] = Field(min_length=1)
    """The forecasts to compare, each with its label, as in `{pk: "P(k)", joint: "P(k) + VVF"}`.
    A label may have mathematics between dollar signs. A list of names labels each by its name."""
    parameters: tuple[str, ...] | None = Field(default=None, min_length=1)
    """The parameters to show, in order; derived ones may be among them. Any other parameter stays
    marginalised over. By default all are shown but the nuisance parameters."""
    limits: dict[str, Limits] = Field(default_factory=dict)
    """The ends of a parameter's axis, as in `{Mnu: [0, 0.1]}`. An end that is null is chosen so
    that the forecasts are visible, within the `allowed` values."""

    @field_validator("forecasts", mode="before")
    @classmethod
    def _labelled(cls, given: object) -> object:
        given = one_or_several(given)
        if isinstance(given, list | tuple) and all(isinstance(name, str) for name in given):
            return {name: name for name in given}
        return given

    @field_validator("forecasts")
    @classmethod
    def _distinct_labels(cls, labels: dict[str, str]) -> dict[str, str]:
        if len(set(labels.values())) < len(labels):
            raise ValueError("two forecasts have the same label")
        return labels

    @field_validator("limits")
    @classmethod
    def _rising(cls, limits: dict[str, Limits]) -> dict[str, Limits]:
        for name, (low, high) in limits.items():
            if low is not None and high is not None and low >= high:
                raise ValueError(f"give the lower end of {name} first")
        return limits

    _one_or_several = field_validator("parameters", mode="before")(one_or_several)

    @field_validator("parameters")
    @classmethod
    def _distinct_names(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if names and len(set(names)) < len(names):
            raise ValueError("a parameter is named twice")
        return names


class Comparison:
    """Records of forecast.json by their labels, and how a user wants their parameters shown.

    The other arguments are as for `corner_plot`. Raises `InputError` if they make no comparison.
    """

    def __init__(
        self,
        records: Mapping[str, Record],
        wanted: Sequence[str] | None = None,
        labels: Mapping[str, str] | None = None,
        fiducial: Mapping[str, float] | None = None,
        limits: Mapping[str, Limits] | None = None,
    ) -> None:
        if not records:
            raise InputError("there is no forecast to show")
        self.records, self.labels = records, labels or {}
        self.columns = {label: columns(record) for label, record in records.items()}
        self.limits = FigureSettings.checked(forecasts=list(records), limits=limits or {}).limits
        fiducial = fiducial or {}

        known = dict.fromkeys(name for own in self.columns.values() for name in own)
        for name in (*(wanted or ()), *self.labels, *fiducial, *self.limits):
            if name not in known:
                raise InputError(f"no forecast has a parameter {name}; they have {listed(known)}")
        for name, value in fiducial.items():
            if not isinstance(value, Real) or not math.isfinite(value):
                raise InputError(f"the fiducial value of {name} must be a number, not {value!r}")
        if wanted is None:
            every = [column for record in records.values() for column in of_interest(record)]
            wanted = [one.name for one in sorted(every, key=lambda one: bool(one.expression))]
        elif not 0 < len(wanted) == len(set(wanted)):
            raise InputError("name at least one parameter to show, and each only once")

        # Each is shown as in the first forecast that knows its fiducial value.
        self.parameters: dict[str, Column] = {}
        for name in wanted:
            first = min(self._every(name), key=lambda column: column.fiducial is None)
            self.parameters[name] = first._replace(fiducial=fiducial.get(name, first.fiducial))
        for label, own in self.columns.items():
            if own.keys().isdisjoint(self.parameters):
                raise InputError(f"{label} has none of the parameters {listed(self.parameters)}")
        for name in self.parameters:
            meanings = {"".join((one.expression or "").split()) for one in self._every(name)}
            if len(meanings - {""}) > 1:
                raise InputError(f"the forecasts derive {name} in different ways; rename one")

    def label(self, name: str) -> Label:
        given = self.labels.get(name)
        return self.parameters[name].label if given is None else parameter_label(given, given)

    def allowed(self, name: str) -> tuple[float, float]:
        """The lowest and the highest value of a parameter that every forecast allows."""
        low, high = -math.inf, math.inf
        for record in self.records.values():
            least, most = record["allowed"].get(name, (None, None))
            low = max(low, least) if isinstance(least, float | int) else low
            high = min(high, most) if isinstance(most, float | int) else high
        return low, high

    @cached_property
    def shared_prior(self) -> Record | None:
        """A record whose priors are those of every forecast, if they bound a parameter shown."""
        priors = {
            name: [as_float(one.prior or UNBOUNDED) for one in self._every(name)]
            for name in self.parameters
        }
        if not all(map(_agree, priors.values())) or min(map(min, priors.values())) == math.inf:
            return None
        having = (record for record in self.records.values() if record["prior_alone"])
        return max(having, key=lambda record: len(columns(record)))

    def cautions(self) -> list[str]:
        """Sentences on whatever keeps the corner plot from being taken at face value."""
        doubts = [doubt for label in self.records for doubt in self._doubts(label)]
        periodic = [label for label, record in self.records.items() if for_periodic_boxes(record)]
        if periodic:
            whose = f" of {listed(periodic)}" if len(periodic) < len(self.records) else ""
            doubts.append(
                f"The errors{whose} are for periodic boxes, and a survey's may be several times "
                "larger."
            )
        return [*doubts, *self.differences(), *self._subsampling()]

    def _doubts(self, label: str) -> Iterator[str]:
        """Sentences on those of one forecast's errors that are shown, and can't be quoted."""
        subject = f"The forecast {label}".rstrip()
        status, own = self.records[label]["verdict"]["status"], self.columns[label]
        shown = [own[name] for name in self.parameters if name in own]
        known = [one.name for one in shown if one.converged]
        if status != "converged" and known:
            yield (
                f"{subject} has converged for {listed(known)}, but not for all its parameters "
                "(dashed lines). Its other errors should not be quoted."
            )
        elif status != "converged":
            yield f"{subject} {_STATUSES[status]} (dashed lines)."
        unbounded = [one.name for one in shown if one.sigma == UNBOUNDED]
        if unbounded:
            how = "flat curves, and open or missing contours"
            yield f"{subject} leaves {listed(unbounded)} unbounded ({how})."
        rough = [one.name for one in shown if one.nuisance and _is_rough(one)]
        if rough and status == "converged":
            yield (
                f"{subject} has converged for its other parameters, but the error on "
                f"{listed(rough)} is not known to 25%."
            )

    def _subsampling(self) -> Iterator[str]:
        """If the statistics see different shares of the tracers, which of them see only some."""
        shares: set[float | None] = set()
        phrases = []
        for label, record in self.records.items():
            own = subsampled(record)
            shares.update(own.get(name, 1.0) for name in record["statistics"])
            if own:
                phrases.append(f"{with_fractions(own)} in {label}")
        if len(self.records) > 1 and len(shares) > 1:
            yield f"Not every statistic sees the same tracers. Sub-sampled: {'; '.join(phrases)}."

    def differences(self) -> Iterator[str]:
        """Sentences on free parameters, volumes and fiducial values that are not shared."""
        free = dict.fromkeys(name for one in self.records.values() for name in one["parameters"])
        lacking: dict[str, list[str]] = {}
        for label, own in self.columns.items():
            # A nuisance parameter may well belong to one statistic alone.
            fixed = [n for n in free if n not in own and not self._every(n)[0].nuisance]
            if fixed:
                lacking.setdefault(listed(fixed), []).append(label)
        if lacking:
            parts = "; ".join(f"{names} in {listed(labels)}" for names, labels in lacking.items())
            yield f"Not every forecast varies the same parameters. Held fixed: {parts}."
        volumes = {label: one["volume"] for label, one in self.records.items() if one["volume"]}
        if not _agree(list(volumes.values())):
            sizes = (f"{exact(size, 3).text} for {label}" for label, size in volumes.items())
            yield f"The volumes differ. In (Mpc/h)³ they are {listed(sizes)}."
        for name, shown in self.parameters.items():
            values = [one.fiducial for one in self._every(name) if one.fiducial is not None]
            if shown.fiducial is not None and not _agree(values):
                yield (
                    f"The forecasts have different fiducial values of {name}; "
                    f"{exact(shown.fiducial).text} is shown."
                )

    def _every(self, name: str) -> list[Column]:
        return [own[name] for own in self.columns.values() if name in own]


def _is_rough(column: Column) -> bool:
    sigma = as_float(column.sigma)
    return sigma < math.inf and any(
        abs(as_float(end) / sigma - 1) > TOLERANCE for end in column.interval
    )


def _agree(values: Sequence[float]) -> bool:
    return all(math.isclose(value, values[0], rel_tol=1e-3) for value in values)
