"""From a forecast of the config to the settings that `fisher` takes for its joint vector."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from stablefisher.errors import InputError, concerning
from stablefisher.fisher.comparisons.settings import ScanSettings
from stablefisher.fisher.names import by_full_name
from stablefisher.fisher.parameters.curve_names import has_header, in_curve_order
from stablefisher.fisher.settings import ForecastSettings, Term
from stablefisher.fisher.volumes import SeparateVolume, members
from stablefisher.forecasts.settings import AnalysisSettings, SurveyVolume
from stablefisher.suite.model import Summaries


def fisher_settings(
    settings: AnalysisSettings,
    every: Mapping[str, Summaries],
    joint: Summaries,
    free: Sequence[str],
    absent: Collection[str],
    extras: bool,
) -> ForecastSettings:
    """The settings with `fisher`'s names for the statistics, and volumes in realizations.

    Args:
        settings: The forecast, with its files read.
        every: All the summaries by name, whether or not the forecast uses them.
        joint: Those that it uses, as one vector.
        free: The parameters to forecast, without the amplitude and shot-noise terms.
        absent: The free nuisance parameters that change none of those summaries.
        extras: Whether the scan and the gains are to be made.
    """
    parts = {name: every[name] for name in settings.statistics}
    terms = settings.terms(settings.statistics)
    return ForecastSettings.checked(
        **_options(joint, settings, free, terms, absent)
        | _by_statistic(settings, terms)
        | {"systematics": _systematics(settings, parts)}
        | _comparisons(settings, extras)
        | _volumes(parts, settings, joint)
        | {"fiducial_values": _fiducial_values(every) | settings.fiducial_values}
    )


def block_names(statistics: Collection[str]) -> dict[str, str]:
    """What `fisher` calls each statistic. One that is alone has no name there."""
    return {name: name if len(statistics) > 1 else "" for name in statistics}


def _fiducial_values(parts: Mapping[str, Summaries]) -> dict[str, float]:
    described = (item for part in parts.values() for item in part.parameters.items())
    return {name: one.fiducial for name, one in described if one.fiducial is not None}


def _by_statistic(settings: AnalysisSettings, terms: Mapping[str, Term]) -> dict[str, Any]:
    """The options that name statistics, with only the forecast's own and `fisher`'s names."""
    blocks = block_names(settings.statistics)
    ranges = settings.range
    if isinstance(ranges, dict):
        ranges = {blocks[name]: ends for name, ends in by_full_name(ranges, blocks).items()}

    options: dict[str, Any] = {"range": ranges, "amplitude": {}, "shot_noise": {}}
    for name, term in terms.items():
        options[term.kind][name] = [blocks[own] for own in term.statistics if own in blocks]
    return options


def _systematics(settings: AnalysisSettings, parts: Mapping[str, Summaries]) -> dict[str, Any]:
    """The systematics, with each table's columns matched to the curves of its statistic."""
    blocks, first = block_names(parts), next(iter(parts))

    def matched(name: str, given: Any, statistic: str) -> Any:
        curves = parts[statistic].curve_names
        if curves is None or not has_header(given):
            return given
        with concerning(f"systematic {name}, for {statistic}"):
            return in_curve_order(given, list(dict.fromkeys(curves)))

    found: dict[str, Any] = {}
    for name, given in settings.systematics.items():
        if isinstance(given, dict):
            each = by_full_name(given, parts)
            found[name] = {blocks[own]: matched(name, each[own], own) for own in each}
        else:
            found[name] = matched(name, given, first) if len(parts) == 1 else given
    return found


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
    blocks, volumes = block_names(parts), []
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
    options["prior_independent_of"] = [k for k in settings.prior_independent_of if k in known]
    for key in ("priors", "lines", "derivative"):
        given = options[key]
        if isinstance(given, dict):
            options[key] = {name: v for name, v in given.items() if name in known}
    if joint.diagonal and settings.paper_covariance is None:
        options["paper_covariance"] = "diagonal"
    options["volume_ratio"] = _volume_ratio(settings.survey_volume, joint) or settings.volume_ratio
    return options
