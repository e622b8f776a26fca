"""From summaries and settings to the arrays that `fisher` takes, and its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stablefisher.analysis.joint import join
from stablefisher.analysis.runs import runs_of
from stablefisher.analysis.settings import AnalysisSettings
from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.fisher.assemble import forecast_of
from stablefisher.fisher.names import key_for
from stablefisher.fisher.result import Forecast
from stablefisher.fisher.settings import ForecastSettings
from stablefisher.notation.labels import Label, parameter_label
from stablefisher.notation.numbers import exact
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
        return {name: self.joint.parameters[name] for name in self.result.parameters}

    @property
    def held_fixed(self) -> list[str]:
        return [name for name in parameter_names(self.parts) if name not in self.result.parameters]

    @property
    def labels(self) -> list[Label]:
        return [parameter_label(name, known.label) for name, known in self.parameters.items()]

    @property
    def volume(self) -> float | None:
        """What the errors are for, in (Mpc/h)³."""
        one = self.joint.volume
        return None if one is None else one * self.result.settings.volume_ratio

    @property
    def volume_text(self) -> str:
        """Words to follow "Errors are for"."""
        one, note, ratio = (
            self.joint.volume,
            self.joint.volume_note,
            self.result.settings.volume_ratio,
        )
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

    The runs of the fixed parameters in `also` are kept, for a plan that may move them.
    """
    if missing := [name for name in settings.statistics if name not in parts]:
        raise InputError(f"there are no summaries {missing[0]}; there are {', '.join(parts)}")
    named = [
        name for names in (*settings.named_parameters.values(), settings.allowed) for name in names
    ]
    known = parameter_names(parts)
    if unknown := [name for name in named if name not in known]:
        raise InputError(f"there is no parameter {unknown[0]}; there are {', '.join(known)}")
    parts = {name: parts[name] for name in settings.statistics}
    free = settings.free(parameter_names(parts))
    if not free:
        raise InputError("every parameter is fixed, so there is nothing to forecast")

    joint = join(parts, _needed(parts, free, also))
    baseline = runs_of(joint.with_subsamples(0)) if 0 in joint.other_subsamples else None
    result = forecast_of(
        runs_of(joint),
        ForecastSettings.checked(**_options(joint, settings, free)),
        np.concatenate([_coordinates(part) for part in parts.values()]),
        {name: part.n_points for name, part in parts.items()} if len(parts) > 1 else None,
        baseline,
        extras,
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


def _block_names(settings: AnalysisSettings) -> dict[str, str]:
    """What `fisher` calls each statistic. One that is alone has no name there."""
    return {name: name * (len(settings.statistics) > 1) for name in settings.statistics}


def _options(joint: Summaries, settings: AnalysisSettings, free: Sequence[str]) -> dict[str, Any]:
    options = {name: getattr(settings, name) for name in ForecastSettings.model_fields}
    options["fixed"] = [name for name in joint.parameters if name not in free]
    options["exact"] = [name for name in settings.exact if name in joint.parameters]
    for key in ("priors", "lines", "derivative"):
        if isinstance(given := options[key], dict):
            options[key] = {name: v for name, v in given.items() if name in joint.parameters}
    if isinstance(ranges := settings.range, dict):
        keys = {block: key_for(name, ranges) for name, block in _block_names(settings).items()}
        options["range"] = {block: ranges[key] for block, key in keys.items() if key is not None}
    if joint.diagonal and settings.paper_covariance is None:
        options["paper_covariance"] = "diagonal"
    if settings.survey_volume is not None:
        if joint.volume is None:
            raise InputError("scaling to a survey volume needs the volume of one realization")
        options["volume_ratio"] = settings.survey_volume / joint.volume
    return options
