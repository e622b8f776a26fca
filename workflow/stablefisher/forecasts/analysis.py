"""From summaries and settings to the arrays that `fisher` takes, and its result."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.fisher.comparisons.compare import compared_forecast
from stablefisher.fisher.result import Forecast
from stablefisher.fisher.scale_cut import edges_of
from stablefisher.fisher.settings import Term
from stablefisher.forecasts.option_files import with_files_read
from stablefisher.forecasts.options import block_names, fisher_settings
from stablefisher.forecasts.runs import runs_of
from stablefisher.forecasts.settings import AnalysisSettings
from stablefisher.suite.join import join, with_absent
from stablefisher.suite.model import Parameter, Summaries
from stablefisher.text.labels import Label, parameter_label
from stablefisher.text.numbers import exact
from stablefisher.text.plain import listed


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
        terms = self.result.settings.terms(list(block_names(self.parts).values()))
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
        separate = self.result.separate_volumes
        if separate:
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
    missing = [name for name in settings.statistics if name not in parts]
    if missing:
        raise InputError(f"there are no summaries {missing[0]}; there are {', '.join(parts)}")
    named = [
        name for names in (*settings.named_parameters.values(), settings.allowed) for name in names
    ]
    settings, every, terms = with_files_read(settings), parts, settings.terms(settings.statistics)
    known = [*parameter_names(parts), *terms, *settings.derived]
    unknown = [name for name in named if name not in known]
    if unknown:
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
    joint = with_absent(joint, absent, needed)
    left_out = tuple(name for name in parameter_names(parts) if name not in joint.parameters)
    baseline = runs_of(joint.with_subsamples(0), left_out) if 0 in joint.other_subsamples else None
    blocks = block_names(parts)
    result = compared_forecast(
        runs_of(joint, left_out),
        fisher_settings(settings, every, joint, free, absent, extras),
        np.concatenate([_coordinates(part) for part in parts.values()]),
        {name: part.n_points for name, part in parts.items()} if len(parts) > 1 else None,
        baseline,
        extras,
        {blocks[name]: part.x_axis.small_scales for name, part in parts.items()},
        [blocks[name] for name, part in parts.items() if part.diagonal],
        np.concatenate([point_edges(part) for part in parts.values()]),
    )
    return Analysis(parts, joint, result, settings.allowed)


def _needed(parts: Mapping[str, Summaries], free: Sequence[str], also: Sequence[str]) -> list[str]:
    """The free parameters, those of `also`, and every one that runs move together with them."""
    needed = {*free, *also}
    together = [set(runs.offsets) for part in parts.values() for runs in part.displaced]
    while True:
        linked = needed.union(*(moved for moved in together if moved & needed))
        if linked == needed:
            break
        needed = linked
    others = [name for name in parameter_names(parts) if name in needed]
    return others if also else list(dict.fromkeys([*free, *others]))


def _coordinates(summaries: Summaries) -> Floats:
    return summaries.x if summaries.coordinates is not None else np.full(summaries.n_points, np.nan)


def point_edges(summaries: Summaries) -> Floats:
    """(points, 2) where each point begins and ends along the statistic's coordinate."""
    return edges_of(_coordinates(summaries), summaries.bin_edges)


def parameter_names(parts: Mapping[str, Summaries]) -> list[str]:
    """Those of any of the statistics."""
    return list(dict.fromkeys(name for part in parts.values() for name in part.parameters))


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
