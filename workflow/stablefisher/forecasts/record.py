"""All the numbers of a forecast as JSON, and back. docs/forecast-json.md explains every key."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING, dataclass, fields, is_dataclass, replace
from functools import partial
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import BaseModel

from stablefisher.arrays import Bools, Floats, Ints, as_columns
from stablefisher.errors import concerning
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.result import (
    Conditional,
    Forecast,
    OnDemand,
    PaperMethod,
    Plan,
    PlannedHypercube,
)
from stablefisher.forecasts.analysis import Analysis, analyse
from stablefisher.forecasts.next_runs import plan_for, plan_record, with_plan
from stablefisher.suite.join import point_edges, spans
from stablefisher.suite.model import Suite
from stablefisher.text.numbers import UNBOUNDED, as_float, exact
from stablefisher.text.plain import listed, with_fractions

Record = dict[str, Any]

_MOST_NAMES = 12
_LONE = "the statistic"  # to which Python gave no name
_CONDITIONAL = ("conditional_sigma", "conditional_interval", "conditional_verdicts")
_SLOW = (*_CONDITIONAL, "paper", "paper_problem", "diagnostics")


def plain(value: Any, infinite: str | None = UNBOUNDED) -> Any:
    """Dataclasses, models and arrays as what JSON holds, with `infinite` in place of infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    elif isinstance(value, BaseModel):
        value = value.model_dump()
    elif is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): plain(item, infinite) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, infinite) for item in value]
    return infinite if isinstance(value, float) and math.isinf(value) else value


def describe(analysis: Analysis) -> Record:
    """The parameters and the volume that an analysis's errors are for."""
    known, fixed = analysis.parameters, analysis.held_fixed
    sentences = [f"Errors are for {analysis.volume_text}."]
    priors = {name: width for name, width in analysis.settings.priors.items() if name not in fixed}
    nuisance, values = analysis.result.nuisance, analysis.result.fiducial_values
    if priors:
        widths = ", ".join(f"{name} ± {exact(width).text}" for name, width in priors.items())
        sentences.append(f"Gaussian priors: {widths}.")
    sentences += [*_prior(analysis.result), *_ranges(analysis), *_subsampled(analysis)]
    if nuisance:
        sentences.append(f"Nuisance parameters: {', '.join(nuisance)}.")
    if fixed:
        sentences.append(f"Held fixed: {', '.join(fixed)}.")
    return {
        "parameters": list(known),
        "labels": [parameter.label for parameter in known.values()],
        "fiducial": [values.get(name, one.fiducial) for name, one in known.items()],
        "held_fixed": fixed,
        "volume": analysis.volume,
        "realization_volume": analysis.realization.volume,
        "conditions": " ".join(sentences),
    }


def _prior(result: Forecast) -> Iterator[str]:
    """What was taken from a prior covariance, and what was not."""
    prior = result.prior
    if not prior:
        return
    used = (name if name == text else f"{name} = {text}" for name, text in prior.used.items())
    yield f"The prior of {prior.source} is on {listed(used)}."
    rest = prior.marginalised
    if rest:
        shown = rest if len(rest) <= _MOST_NAMES else [*rest[:10], f"{len(rest) - 10} more"]
        yield f"It is marginalised over {listed(shown)}."
    if prior.conditioned_on:
        yield f"It is for a fixed {listed(prior.conditioned_on)}."
    if prior.independent_of:
        names = listed(prior.independent_of)
        yield f"It is taken not to depend on {names}; if it does, the errors are too small."


def _ranges(analysis: Analysis) -> Iterator[str]:
    """A sentence for each statistic that the range cuts."""
    for name, span in spans(analysis.parts).items():
        inside = analysis.result.in_range[span]
        if not inside.all():
            x = point_edges(analysis.parts[name])[inside]
            low, high = (exact(end, most=3).text for end in (x.min(), x.max()))
            points = f"{len(x)} of {len(span)} points of {name or _LONE}"
            yield f"The range keeps {points}, from {low} to {high}."


def _subsampled(analysis: Analysis) -> Iterator[str]:
    """A sentence on the statistics that see only some of the tracers, if there are any."""
    parts = analysis.parts.items()
    shares = {name or _LONE: part.fraction for name, part in parts if part.subsamples}
    if shares:
        yield f"Sub-sampled: {with_fractions(shares)}."


class _LazyRecord(Record):
    """A record that lacks its `_SLOW` keys, and has its result make them if they are read."""

    result: Forecast

    def __missing__(self, key: str) -> Any:
        if key not in _SLOW:
            raise KeyError(key)
        value = getattr(self.result, key)
        if key == "paper" and value:
            cuts = plain(value.cuts, infinite=None)
            return _plain_without(value, "point_covariance") | {"cuts": cuts}
        return plain(value, infinite=None if key == "diagnostics" else UNBOUNDED)


def forecast_record(analysis: Analysis) -> Record:
    """All of the result, headline first."""
    record = record_on_demand(analysis)
    return record | {key: record[key] for key in _SLOW}


def record_on_demand(analysis: Analysis) -> Record:
    """The same, of which the paper's estimate and the conditional errors cost only if read."""
    result = analysis.result
    # These grow as the square of the points, and other files have them.
    everything = _plain_without(
        result, "point_covariance", "projection", "_paper", "_conditional", "alone"
    )
    if result.scan:
        axis = analysis.parts[result.scan.statistics[0]].x_axis
        everything["scan"] |= {"coordinate": axis.label, "log": axis.log}
    notes = {name: part.provenance.get("notes") for name, part in analysis.parts.items()}
    headline = {key: everything[key] for key in ("sigma", "sigma_interval", "verdict")}
    statistics = {
        name: {
            "first_point": span.start,
            "coordinate": analysis.parts[name].x_axis.label,
            "point_names": point_names(analysis.parts[name]),
            "kind": analysis.parts[name].provenance.get("statistic", {}).get("kind"),
            "subsamples": analysis.parts[name].subsamples,
            "fraction": analysis.parts[name].fraction if analysis.parts[name].subsamples else 1.0,
        }
        for name, span in spans(analysis.parts).items()
    }
    record = {
        **describe(analysis),
        "converged": result.converged,
        **headline,
        **everything,
        "statistics": statistics,
        "allowed": plain(result.settings.allowed, infinite=None),
        "baseline_is_full_sample": 0 in analysis.joint.other_subsamples,
        "alone": {name: _alone(outcome) for name, outcome in result.alone.items()},
        "settings": plain(analysis.settings)
        | {"paper_covariance": result.settings.paper_covariance},
        "notes": {name: list(own) for name, own in notes.items() if own},
    }
    lazy = _LazyRecord(record)
    lazy.result = result
    return lazy


def point_names(suite: Suite) -> list[str]:
    """A short name for each point."""
    if suite.point_names is not None:
        return list(suite.point_names)
    rows = as_columns(suite.x if suite.coordinates is None else suite.coordinates)
    names = [",".join(exact(x, most=4).text for x in row) for row in rows]
    if len(suite.curves) > 1:
        for number, curve in enumerate(suite.curves, 1):
            for point in curve:
                names[point] += f" (curve {number})"
    return names


def _plain_without(result: Any, *left_out: str) -> Record:
    return {key: plain(value) for key, value in vars(result).items() if key not in left_out}


def _alone(outcome: Forecast | str) -> Record:
    if isinstance(outcome, str):
        return {"problem": outcome}
    keys = ("sigma", "sigma_interval", "covariance", "points", "compression", "verdict")
    return {key: plain(getattr(outcome, key)) for key in (*keys, "fisher", "derived")}


def fields_of(record: Record) -> dict[str, Any]:
    """The fields of the `Forecast` that a record holds. Those that it lacks are None."""
    rest = {key: record[key] for key in record.keys() - {"plan", "alone", "settings"}}
    found = _fields(Forecast, rest)
    keys = ("sigma", "sigma_interval", "verdicts")
    conditional = {key: record.get(own) for key, own in zip(keys, _CONDITIONAL, strict=True)}
    paper = {"estimate": record.get("paper"), "problem": record.get("paper_problem")}
    paper["diagnostics"] = record.get("diagnostics", {})
    found["_conditional"] = OnDemand(partial(restored, Conditional, conditional))
    found["_paper"] = OnDemand(partial(restored, PaperMethod, paper))
    if "settings" in record:
        given = {key: value for key, value in record["settings"].items() if value is not None}
        found["settings"] = ForecastOptions.checked(**given)
    if record.get("plan"):
        simulated = tuple(name for name in record["parameters"] if name not in record["nuisance"])
        found["plan"] = _plan(record["plan"], simulated)
    for name, own in record.get("alone", {}).items():
        named = {"parameters": record["parameters"], **own}
        found["alone"][name] = own.get("problem") or Forecast(**fields_of(named))
    return found


def _fields(kind: Any, stored: Mapping[str, Any]) -> dict[str, Any]:
    """A dataclass's fields from what `plain` made of them, or else their defaults or None."""
    kinds, found = get_type_hints(kind), {}
    for field in fields(kind):
        if field.name in stored:
            found[field.name] = restored(kinds[field.name], stored[field.name])
        elif field.default_factory is not MISSING:
            found[field.name] = field.default_factory()
        else:
            found[field.name] = None if field.default is MISSING else field.default
    # JSON has one word for both infinities.
    for name in found.keys() & {"R", "Q", "shift_interval", "in_sigma_interval"}:
        lower = found[name][:1] if name.endswith("interval") else found[name]
        if lower is not None:
            lower[np.isinf(lower)] = -np.inf
    return found


def restored(kind: Any, value: Any) -> Any:
    """The reverse of `plain`, for a value of that type."""
    origin, within = get_origin(kind), get_args(kind)
    if kind is float:
        return math.inf if value is None else as_float(value)
    if value is None:
        return None
    if origin in (Union, UnionType):
        return restored(within[0], value)
    if kind == Floats:
        return np.vectorize(partial(restored, float), [float])(np.array(value, object))
    if kind in (Ints, Bools):
        return np.array(value, dtype=int if kind == Ints else bool)
    if origin is dict:
        return {within[0](key): restored(within[1], item) for key, item in value.items()}
    if origin is tuple:
        return tuple(restored(within[0], item) for item in value)
    if is_dataclass(kind):
        return kind(**_fields(kind, value))  # type: ignore[operator]
    return kind(**value) if isinstance(value, dict) else value


def _plan(stored: Record, simulated: tuple[str, ...]) -> Plan:
    """The reverse of `plan_record`."""
    cosmologies, hypercubes = stored["cosmologies"], stored.get("hypercubes", [])
    added = [*cosmologies, *hypercubes]
    names = tuple(added[0]["offsets"]) if added else simulated
    offsets = [list(one["offsets"].values()) for one in cosmologies]
    expected = stored["expected"].values()
    return Plan(
        parameters=names,
        offsets=np.reshape(offsets, (-1, len(names))),
        seeds=np.array([one["seeds"] for one in cosmologies], dtype=int),
        fiducial=stored["fiducial_boxes"],
        converges=stored["converges"],
        intervals=tuple(restored(Floats, one["sigma_interval"]) for one in expected),
        at_present_steps=tuple(restored(Floats, one["at_present_steps"]) for one in expected),
        hypercubes=tuple(
            PlannedHypercube(one["cosmologies"], np.transpose(list(one["offsets"].values())))
            for one in hypercubes
        ),
    )


@dataclass(frozen=True)
class CompleteForecast:
    """What the report shows of one forecast."""

    name: str
    """What the report calls it."""
    analysis: Analysis
    """The forecast, with the summaries that it was made from."""
    record: Record
    """The numbers as forecast.json holds them."""


def complete_forecast(
    name: str,
    parts: Mapping[str, Suite],
    settings: ForecastOptions,
    announce: Callable[[Analysis], None] | None = None,
    paper: PaperMethod | None = None,
) -> CompleteForecast:
    """Forecast from the summaries that `settings.statistics` names, and plan the next runs.

    `announce` is given the errors as soon as they are known. `paper` is what the paper's method
    gives, if that is already known.
    """
    with concerning(f"forecast {name}"):
        analysis = analyse(parts, settings, extras=True, announce=announce)
        if paper:
            result = replace(analysis.result, _paper=OnDemand(lambda: paper))
            analysis = replace(analysis, result=result)
        planned = plan_for({name: analysis}) if analysis.precision else None
    if planned:
        analysis = with_plan(analysis, planned)
    record = forecast_record(analysis) | {"plan": planned and plain(plan_record(planned))}
    return CompleteForecast(name, analysis, record)
