"""A forecast as JSON. docs/forecast-json.md explains every key."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

from stablefisher.arrays import as_columns
from stablefisher.fisher.result import Forecast
from stablefisher.forecasts.analysis import Analysis
from stablefisher.suite.join import point_edges, spans
from stablefisher.suite.model import Suite
from stablefisher.text.numbers import UNBOUNDED, exact
from stablefisher.text.plain import listed, with_fractions

Record = dict[str, Any]

_MOST_NAMES = 12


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
    nuisance = analysis.result.nuisance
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
        "fiducial": [parameter.fiducial for parameter in known.values()],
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
            yield f"The range keeps {len(x)} of {len(span)} points of {name}, from {low} to {high}."


def _subsampled(analysis: Analysis) -> Iterator[str]:
    """A sentence on the statistics that see only some of the tracers, if there are any."""
    parts = analysis.parts.items()
    shares = {name: part.fraction for name, part in parts if part.subsamples}
    if shares:
        yield f"Sub-sampled: {with_fractions(shares)}."


def forecast_record(analysis: Analysis) -> Record:
    """All of the result, headline first."""
    result = analysis.result
    # These grow as the square of the points, and other files have them.
    everything = _plain_without(
        result, "point_covariance", "projection", "_paper", "_conditional", "alone"
    )
    for key in (
        "conditional_sigma",
        "conditional_interval",
        "conditional_verdicts",
        "paper_problem",
    ):
        everything[key] = plain(getattr(result, key))
    everything["paper"] = result.paper and _plain_without(result.paper, "point_covariance")
    everything["diagnostics"] = plain(result.diagnostics, infinite=None)
    if result.paper:
        everything["paper"]["cuts"] = plain(result.paper.cuts, infinite=None)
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
    return {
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
