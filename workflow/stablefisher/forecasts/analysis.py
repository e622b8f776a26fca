"""From suites and options to a forecast. Python, the command and the workflow all come here."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.design.precision import ExpectedPrecision, expected_precision
from stablefisher.errors import InputError, concerning
from stablefisher.fisher.covariance import covariance_source
from stablefisher.fisher.inputs import Problem, spans_of
from stablefisher.fisher.option_types import (
    by_full_name,
    by_redshift,
    separate_volumes,
)
from stablefisher.fisher.options import ForecastOptions, Term
from stablefisher.fisher.parameters.systematics import has_header, in_curve_order
from stablefisher.fisher.result import Finding, Forecast
from stablefisher.fisher.runs import CovarianceSource, moved_together, runs_of
from stablefisher.forecasts.assemble import assess
from stablefisher.forecasts.comparisons import compared
from stablefisher.forecasts.option_files import with_files_read
from stablefisher.suite.join import coordinates_of, join, parameters_of, point_edges, spans
from stablefisher.suite.model import Parameter, Suite
from stablefisher.text.labels import Label, parameter_label
from stablefisher.text.numbers import exact
from stablefisher.text.plain import listed


@dataclass(frozen=True)
class Analysis:
    """A forecast, with what it was made from."""

    parts: Mapping[str, Suite]
    joint: Suite
    realization: Suite  # that of the covariance, whose volume the errors are scaled from
    rows: Floats  # (N, D) the realizations of the covariance, about this suite's own mean
    settings: ForecastOptions  # as they were given; the result has them filled in
    result: Forecast
    precision: ExpectedPrecision | None  # what a plan works from, if one can be made

    @property
    def parameters(self) -> dict[str, Parameter]:
        """The free parameters, in the order of the result's arrays."""
        terms = self.settings.terms(list(self.parts))
        steps = zip(self.result.parameters, self.result.steps.tolist(), strict=True)
        return {
            name: _described(name, terms[name], step)
            if name in terms
            else self.joint.parameters[name]
            for name, step in steps
        }

    def fiducial(self, statistic: str) -> Floats:
        """(N, points) those `rows` for one statistic. They give its mean and its scatter."""
        return self.rows[:, spans(self.parts)[statistic]]

    @property
    def held_fixed(self) -> list[str]:
        others = (*self.result.parameters, self.settings.separate_universe)
        return [name for name in parameters_of(self.parts) if name not in others]

    @property
    def labels(self) -> list[Label]:
        return [parameter_label(name, known.label) for name, known in self.parameters.items()]

    @property
    def volume(self) -> float | None:
        """What the errors are for, in (Mpc/h)³. For separate volumes it is their sum."""
        one, separate = self.realization.volume, self.result.separate_volumes
        ratio = sum(each.volume_ratio for each in separate) or self.result.settings.volume_ratio
        return None if one is None else one * ratio

    @property
    def volume_text(self) -> str:
        """Words to follow "Errors are for"."""
        one, note = self.realization.volume, self.realization.volume_note
        ratio, separate = self.result.settings.volume_ratio, self.result.separate_volumes

        def size(times: float) -> str:
            if one is None:
                return f"{times:g} × {note}"
            return f"{exact(one * times, most=3).text} (Mpc/h)³"

        if separate:
            named = [f"{size(v.volume_ratio)} for {' + '.join(v.statistics)}" for v in separate]
            text = f"{len(separate)} separate volumes, added as independent: {listed(named)}"
            each = ", each with its super-sample covariance" if self.result.super_sample else ""
            return text + each
        if one is None:
            times = "" if ratio == 1 else f"{ratio:g} times "
            return f"{times}the volume of {note} (its size was not given)"
        if self.result.super_sample:
            return f"a survey of {size(ratio)}, with its super-sample covariance"
        if ratio == 1:
            return f"{size(1)}, {note}"
        if self.realization.stands_for:
            return f"{size(ratio)}, scaled from a given matrix for {size(1)}"
        return f"periodic boxes of {size(ratio)} in all, scaled from {size(1)}"


class Prepared(NamedTuple):
    """A forecast that is still to be made, with what its `Analysis` will say it was made from."""

    problem: Problem
    parts: Mapping[str, Suite]
    joint: Suite
    realization: Suite
    settings: ForecastOptions


def prepare(
    suites: Mapping[str, Suite], settings: ForecastOptions, also: Sequence[str] = ()
) -> Prepared:
    """Join the suites that `settings.statistics` names, and line up their runs."""
    missing = [name for name in settings.summaries if name not in suites]
    if missing:
        raise InputError(f"there are no summaries {missing[0]}; there are {', '.join(suites)}")
    parts = {name: suites[name] for name in settings.statistics}
    # A config's forecast has no groups if only its files can tell their redshifts.
    if "independent" not in settings.model_fields_set or settings.independent == ():
        # An earlier release recorded a sample's redshift only if it had one of its own.
        may_differ = any(p.redshift is None and "sample" in p.provenance for p in parts.values())
        groups = by_redshift({name: part.redshift for name, part in parts.items()}, may_differ)
        settings = settings.model_copy(update={"independent": groups or False})
    # A nuisance parameter of another sample may be free, though it changes none of these points.
    known = parameters_of(suites) | parameters_of(parts)
    settings.check_parameters(list(known))
    terms = settings.terms(settings.statistics)
    own = list(parameters_of(parts))
    if not own:
        raise InputError("no parameter is varied")
    declared = [name for name in own if known[name].nuisance]
    free = [name for name in settings.free(own, declared) if name not in terms]
    if not free and all(name in settings.fixed for name in terms):
        raise InputError("every parameter is fixed, so there is nothing to forecast")

    for name in settings.figure_of_merit:
        if name in settings.fixed or name not in (*free, *terms, *settings.derived):
            raise InputError(f"figure_of_merit names {name}, which is not free")

    parameters = {}
    for name in _needed(parts, free, also) or own[:1]:
        parameter = known.get(name, Parameter())
        nuisance = parameter.nuisance or name in settings.nuisance
        parameters[name] = replace(parameter, nuisance=nuisance)
    joint = join(parts, parameters, bool(settings.independent))
    left_out = tuple(name for name in own if name not in parameters)
    realization, source = covariance_source(suites, joint, settings)
    read = with_files_read(settings) if settings.input_files else settings
    problem = Problem(
        runs=runs_of(joint, left_out, source),
        settings=_filled_in(read, suites, joint, free, realization.volume),
        x=coordinates_of([joint]),
        edges=point_edges(joint),
        spans=spans_of({name: part.n_points for name, part in parts.items()}),
        small_scales={name: part.x_axis.small_scales for name, part in parts.items()},
        diagonal=[name for name, part in parts.items() if part.diagonal],
    )
    if joint.draws and joint.draws.repeats > 1:
        problem = replace(problem, unrepeated=runs_of(joint.unrepeated(), left_out, source))
    if 0 in joint.other_subsamples and not settings.covariance_from:
        own_rows = CovarianceSource(paper_skips_first=joint.paper_skips_first)
        problem = replace(problem, unsampled=runs_of(joint.with_subsamples(0), left_out, own_rows))
    return Prepared(problem, parts, joint, realization, settings)


def analyse(
    suites: Mapping[str, Suite],
    settings: ForecastOptions,
    extras: bool = False,
    also: Sequence[str] = (),
    announce: Callable[[Analysis], None] | None = None,
) -> Analysis:
    """Make the forecast from those of the suites that `settings.statistics` names.

    `extras` adds all that a report shows beyond the forecast itself. The runs of the fixed
    parameters in `also` are kept, for a plan that may move them. `announce` is given the errors
    as soon as they are known, before any extras or comparisons.
    """
    problem, parts, joint, realization, settings = prepare(suites, settings, also)
    source = problem.runs.source
    rows = problem.runs.fiducial if source.rows is None else source.rows

    def analysis_of(result: Forecast, precision: ExpectedPrecision | None = None) -> Analysis:
        result = _with_shared_boxes(result, parts, joint)
        return Analysis(parts, joint, realization, rows, settings, result, precision)

    whole = assess(problem)
    if announce:
        announce(analysis_of(whole.result))
    result = compared(problem, whole, extras)
    noise = joint.draws.noise if joint.draws else None
    return analysis_of(result, expected_precision(whole.errors, result.verdict.findings, noise))


def _with_shared_boxes(result: Forecast, parts: Mapping[str, Suite], joint: Suite) -> Forecast:
    """The result, saying so if some statistic has fiducial boxes that the joint vector lacks."""
    if all(part.fiducial_boxes == joint.fiducial_boxes for part in parts.values()):
        return result
    each = listed([f"{name} has {part.fiducial_boxes:,}" for name, part in parts.items()])
    cause = f"Only the {joint.fiducial_boxes:,} fiducial boxes that all share are used: {each}."
    findings = (*result.verdict.findings, Finding("shared boxes", cause, "", False))
    verdict = replace(result.verdict, text=f"{result.verdict.text} {cause}", findings=findings)
    return replace(result, verdict=verdict)


def _needed(parts: Mapping[str, Suite], free: Sequence[str], also: Sequence[str]) -> list[str]:
    """The free parameters, those of `also`, and every one that runs move together with them."""
    needed = {*free, *also}
    for part in parts.values():
        for names in moved_together(part):
            if needed.intersection(names):
                needed.update(names)
    in_order = [name for name in parameters_of(parts) if name in needed]
    return in_order if also else list(dict.fromkeys([*free, *in_order]))


def _filled_in(
    settings: ForecastOptions,
    suites: Mapping[str, Suite],
    joint: Suite,
    free: Sequence[str],
    volume: float | None,
) -> ForecastOptions:
    """The settings with what only the suites can tell. Any other option passes as it is."""
    parts = {name: suites[name] for name in settings.statistics}
    values = {name: value for suite in suites.values() for name, value in suite.constants.items()}
    for name, parameter in parameters_of(suites).items():
        if parameter.fiducial is not None:
            values[name] = parameter.fiducial
    held = [name for name in joint.parameters if name not in free]
    absent = [name for name in joint.parameters if name not in parameters_of(parts)]
    values |= settings.fiducial_values
    changes: dict[str, Any] = {
        "fiducial_values": values,
        "fixed": tuple(dict.fromkeys([*settings.fixed, *held])),
        "exact": (*settings.exact, *absent),
        "nuisance": tuple(name for name, one in joint.parameters.items() if one.nuisance),
        "systematics": _systematics(settings, parts),
        "allowed": _own_sides(joint, values) | settings.allowed,
        "volume_ratio": _in_realizations(settings.survey_volume, volume) or settings.volume_ratio,
    }
    if isinstance(settings.independent, tuple):
        ratios = [_in_realizations(one.survey_volume, volume) for one in settings.independent]
        changes["independent"] = tuple(
            one.model_copy(update={"volume_ratio": ratio or one.volume_ratio})
            for one, ratio in zip(settings.independent, ratios, strict=True)
        )
    each_alone = len(separate_volumes(settings.independent, parts, 1.0)) == len(parts)
    if each_alone and all(part.diagonal for part in parts.values()):
        changes["paper_covariance"] = settings.paper_covariance or "diagonal"
    return settings.model_copy(update=changes)


def _own_sides(suite: Suite, fiducial: Mapping[str, float]) -> dict[str, tuple[float, float]]:
    """The default of `allowed`: the side of 0 on which a parameter's runs all lie."""
    sides = {}
    for (name, parameter), offsets in zip(suite.parameters.items(), suite.offsets.T, strict=True):
        if name not in fiducial or parameter.nuisance:
            continue
        values = fiducial[name] + np.append(offsets, 0)
        if values.min() >= 0 and values.any():
            sides[name] = 0.0, math.inf
        elif values.max() <= 0 and values.any():
            sides[name] = -math.inf, 0.0
    return sides


def _in_realizations(survey_volume: float | None, volume: float | None) -> float | None:
    if survey_volume is None:
        return None
    if volume is None:
        raise InputError("scaling to a survey volume needs the volume of one realization")
    return survey_volume / volume


def _systematics(settings: ForecastOptions, parts: Mapping[str, Suite]) -> dict[str, Any]:
    """The systematics, with each table's columns matched to the curves of its statistic."""

    def matched(name: str, given: Any, statistic: str) -> Any:
        curves = parts[statistic].curve_names
        if curves is None or not has_header(given):
            return given
        with concerning(f"systematic {name}, for {statistic or 'the statistic'}"):
            count = coordinates_of([parts[statistic]]).shape[1]
            return in_curve_order(given, list(dict.fromkeys(curves)), count)

    found: dict[str, Any] = {}
    for name, given in settings.systematics.items():
        if isinstance(given, dict):
            each = by_full_name(given, parts)
            found[name] = {own: matched(name, each[own], own) for own in each}
        else:
            found[name] = matched(name, given, next(iter(parts))) if len(parts) == 1 else given
    return found


def _described(name: str, term: Term, step: float) -> Parameter:
    """A nuisance term as a parameter. One that has its usual name gets a symbol."""
    label = "A" if term.kind == "amplitude" else "N"
    usual = re.fullmatch(rf"{term.kind}(?:_(\w+))?", name, re.ASCII)
    if usual and usual[1]:
        label += rf"_{{\rm {usual[1].replace('_', ',')}}}"
    return Parameter(step, term.fiducial, label if usual else None, nuisance=True)
