"""From summaries and settings to the arrays that `fisher` takes, and its result."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stablefisher.analysis.files import with_files_read
from stablefisher.analysis.joint import join
from stablefisher.analysis.runs import runs_of
from stablefisher.analysis.settings import AnalysisSettings, SurveyVolume
from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.fisher.comparisons.compare import compared_forecast
from stablefisher.fisher.comparisons.settings import ScanSettings
from stablefisher.fisher.names import by_full_name
from stablefisher.fisher.result import Forecast
from stablefisher.fisher.settings import ForecastSettings, Term
from stablefisher.fisher.volumes import SeparateVolume, members
from stablefisher.notation.labels import Label, parameter_label
from stablefisher.notation.numbers import exact
from stablefisher.notation.plain import listed
from stablefisher.summaries.model import Parameter, Summaries


@dataclass(frozen=True)
class Analysis:
    """A forecast, with what it was made from."""

    parts: Mapping[str, Summaries]
    joint: Summaries
    result: Forecast
    allowed: Mapping[str, tuple[float, float]]  # the values that a plan may give each parameter

    @property
    def parameters(self) -> dict[str, Parameter]:
        """The free parameters, in the order of the result's arrays."""
        terms = self.result.settings.terms(list(_block_names(self.parts).values()))
        return {
            name: _described(name, terms[name], step)
            if name in terms
            else self.joint.parameters[name]
            for name, step in zip(self.result.parameters, self.result.steps.tolist(), strict=True)
        }

    @property
    def held_fixed(self) -> list[str]:
        return [name for name in parameter_names(self.parts) if name not in self.result.parameters]

    @property
    def labels(self) -> list[Label]:
        return [parameter_label(name, known.label) for name, known in self.parameters.items()]

    @property
    def volume(self) -> float | None:
        """What the errors are for, in (Mpc/h)³. For separate volumes it is their sum."""
        one, separate = self.joint.volume, self.result.separate_volumes
        ratio = sum(each.volume_ratio for each in separate) or self.result.settings.volume_ratio
        return None if one is None else one * ratio

    @property
    def volume_text(self) -> str:
        """Words to follow "Errors are for"."""
        one, note, ratio = (
            self.joint.volume,
            self.joint.volume_note,
            self.result.settings.volume_ratio,
        )
        if separate := self.result.separate_volumes:
            sizes = (
                f"{each.volume_ratio:g} × {note}"
                if one is None
                else f"{exact(one * each.volume_ratio, most=3).text} (Mpc/h)³"
                for each in separate
            )
            named = (
                f"{s} for {' + '.join(v.statistics)}" for s, v in zip(sizes, separate, strict=True)
            )
            return f"{len(separate)} separate volumes, added as independent: {listed(named)}"
        if one is None:
            times = "" if ratio == 1 else f"{ratio:g} times "
            return f"{times}the volume of {note} (its size was not given)"
        size, scaled = (f"{exact(v, most=3).text} (Mpc/h)³" for v in (one, one * ratio))
        return f"{size}, {note}" if ratio == 1 else f"a survey of {scaled}, scaled from {size}"


def analyse(
    parts: Mapping[str, Summaries],
    settings: AnalysisSettings,
    extras: bool = False,
    also: Sequence[str] = (),
) -> Analysis:
    """Make the forecast from those of `parts` that `settings.statistics` names.

    `extras` adds all that a report shows beyond the forecast itself, such as its scan and gains.
    The runs of the fixed parameters in `also` are kept, for a plan that may move them.
    """
    if missing := [name for name in settings.statistics if name not in parts]:
        raise InputError(f"there are no summaries {missing[0]}; there are {', '.join(parts)}")
    named = [
        name for names in (*settings.named_parameters.values(), settings.allowed) for name in names
    ]
    settings, every, terms = with_files_read(settings), parts, settings.terms(settings.statistics)
    known = [*parameter_names(parts), *terms, *settings.derived]
    if unknown := [name for name in named if name not in known]:
        raise InputError(f"there is no parameter {unknown[0]}; there are {', '.join(known)}")
    parts = {name: parts[name] for name in settings.statistics}
    free = [name for name in settings.free(parameter_names(parts)) if name not in terms]
    if not free:
        raise InputError("every parameter is fixed, so there is nothing to forecast")

    # A nuisance parameter of another sample may be free, though it changes none of these points.
    nuisance = _nuisance(every, settings)
    absent = {k: v for k, v in nuisance.items() if k in free and k not in parameter_names(parts)}
    needed = _needed(parts, free, also)
    joint = join(
        parts, [name for name in needed if name not in absent], nuisance, bool(settings.independent)
    )
    joint = _with_absent(joint, absent, needed)
    left_out = tuple(name for name in parameter_names(parts) if name not in joint.parameters)
    baseline = runs_of(joint.with_subsamples(0), left_out) if 0 in joint.other_subsamples else None
    blocks = _block_names(parts)
    result = compared_forecast(
        runs_of(joint, left_out),
        ForecastSettings.checked(
            **_options(joint, settings, free, terms, absent)
            | _by_statistic(settings, terms)
            | _comparisons(settings, extras)
            | _volumes(parts, settings, joint)
            | {"fiducial_values": _fiducial_values(every) | settings.fiducial_values}
        ),
        np.concatenate([_coordinates(part) for part in parts.values()]),
        {name: part.n_points for name, part in parts.items()} if len(parts) > 1 else None,
        baseline,
        extras,
        {blocks[name]: part.x_axis.small_scales for name, part in parts.items()},
        [blocks[name] for name, part in parts.items() if part.diagonal],
    )
    return Analysis(parts, joint, result, settings.allowed)


def _needed(parts: Mapping[str, Summaries], free: Sequence[str], also: Sequence[str]) -> list[str]:
    """The free parameters, those of `also`, and every one that runs move together with them."""
    needed, together = (
        {*free, *also},
        [runs.offsets for p in parts.values() for runs in p.displaced],
    )
    while more := {n for moved in together if not needed.isdisjoint(moved) for n in moved} - needed:
        needed |= more
    others = [name for name in parameter_names(parts) if name in needed]
    return others if also else list(dict.fromkeys([*free, *others]))


def _coordinates(summaries: Summaries) -> Floats:
    return summaries.x if summaries.coordinates is not None else np.full(summaries.n_points, np.nan)


def parameter_names(parts: Mapping[str, Summaries]) -> list[str]:
    """Those of any of the statistics."""
    return list(dict.fromkeys(name for part in parts.values() for name in part.parameters))


def _block_names(statistics: Collection[str]) -> dict[str, str]:
    """What `fisher` calls each statistic. One that is alone has no name there."""
    return {name: name * (len(statistics) > 1) for name in statistics}


def _described(name: str, term: Term, step: float) -> Parameter:
    symbol = "A" if term.kind == "amplitude" else "N"
    usual = re.fullmatch(rf"{term.kind}(?:_(\w+))?", name, re.ASCII)
    label = usual and symbol + (rf"_{{\rm {usual[1].replace('_', ',')}}}" if usual[1] else "")
    return Parameter(step, term.fiducial, label, nuisance=True)


def _nuisance(parts: Mapping[str, Summaries], settings: AnalysisSettings) -> dict[str, Parameter]:
    return {
        name: replace(parameter, nuisance=True)
        for part in parts.values()
        for name, parameter in part.parameters.items()
        if parameter.nuisance or name in settings.nuisance
    }


def _with_absent(
    joint: Summaries, absent: Mapping[str, Parameter], order: Sequence[str]
) -> Summaries:
    """With a derivative of zero for each of those parameters."""
    if not absent:
        return joint
    parameters = {**joint.parameters, **absent}
    row = joint.fiducial[:1]
    runs = {name: {0.0: row, one.step or 1.0: row} for name, one in absent.items()}
    return replace(
        joint,
        parameters={name: parameters[name] for name in order},
        variations={**joint.variations, **runs},
        variation_seeds={**joint.variation_seeds, **dict.fromkeys(runs, joint.fiducial_seeds[:1])},
        other_subsamples={
            count: samples._replace(variations={**samples.variations, **runs})
            for count, samples in joint.other_subsamples.items()
        },
    )


def _fiducial_values(parts: Mapping[str, Summaries]) -> dict[str, float]:
    described = (item for part in parts.values() for item in part.parameters.items())
    return {name: one.fiducial for name, one in described if one.fiducial is not None}


def _by_statistic(settings: AnalysisSettings, terms: Mapping[str, Term]) -> dict[str, Any]:
    """The options that name statistics, with only the forecast's own and `fisher`'s names."""
    blocks = _block_names(settings.statistics)

    def renamed(given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {blocks[name]: value for name, value in by_full_name(given, blocks).items()}

    options = {"range": renamed(settings.range), "amplitude": {}, "shot_noise": {}}
    for name, term in terms.items():
        options[term.kind][name] = [blocks[own] for own in term.statistics if own in blocks]
    return options | {"systematics": {k: renamed(v) for k, v in settings.systematics.items()}}


def _comparisons(settings: AnalysisSettings, extras: bool) -> dict[str, Any]:
    """The options for the scan and the gains, which are made only for a report."""
    if not extras:
        return {"scan": False, "gain_over": ()}
    if isinstance(settings.scan, ScanSettings) and len(settings.statistics) == 1:
        return {"scan": settings.scan.model_copy(update={"statistics": ()})}
    return {}


def _volumes(
    parts: Mapping[str, Summaries], settings: AnalysisSettings, joint: Summaries
) -> dict[str, Any]:
    """The options for separate volumes, with each one's size in realizations."""
    if not settings.independent:
        return {}
    groups = settings.independent
    if groups is True:
        groups = tuple(SurveyVolume(statistics=(name,)) for name in parts)
    blocks, volumes = _block_names(parts), []
    for group, names in zip(groups, members(groups, parts), strict=True):
        ratio = _volume_ratio(group.survey_volume, joint) or group.volume_ratio
        if names:
            volumes.append(
                SeparateVolume(statistics=tuple(map(blocks.__getitem__, names)), volume_ratio=ratio)
            )
    options: dict[str, Any] = {"independent": volumes}
    if len(volumes) == len(parts) and all(part.diagonal for part in parts.values()):
        options["paper_covariance"] = settings.paper_covariance or "diagonal"
    return options


def _volume_ratio(survey_volume: float | None, joint: Summaries) -> float | None:
    if survey_volume is None:
        return None
    if joint.volume is None:
        raise InputError("scaling to a survey volume needs the volume of one realization")
    return survey_volume / joint.volume


def _options(
    joint: Summaries,
    settings: AnalysisSettings,
    free: Sequence[str],
    terms: Collection[str],
    absent: Collection[str],
) -> dict[str, Any]:
    options = {name: getattr(settings, name) for name in ForecastSettings.model_fields}
    options["fixed"] = [name for name in joint.parameters if name not in free]
    options["fixed"] += [name for name in terms if name in settings.fixed]
    options["exact"] = [name for name in (*settings.exact, *absent) if name in joint.parameters]
    options["nuisance"] = [name for name, one in joint.parameters.items() if one.nuisance]
    known = {*joint.parameters, *terms, *settings.derived}
    for key in ("priors", "lines", "derivative"):
        if isinstance(given := options[key], dict):
            options[key] = {name: v for name, v in given.items() if name in known}
    if joint.diagonal and settings.paper_covariance is None:
        options["paper_covariance"] = "diagonal"
    options["volume_ratio"] = _volume_ratio(settings.survey_volume, joint) or settings.volume_ratio
    return options
