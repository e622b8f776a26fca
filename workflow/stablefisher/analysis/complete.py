"""All the numbers of one forecast of a report: its own, those of its parts, and its plan."""

from collections.abc import Mapping
from dataclasses import dataclass

from stablefisher.analysis.joint import spans
from stablefisher.analysis.next_runs import plan_for
from stablefisher.analysis.plan_record import plan_record
from stablefisher.analysis.record import Record, forecast_record, plain
from stablefisher.analysis.run import Analysis, analyse
from stablefisher.analysis.settings import AnalysisSettings
from stablefisher.errors import InputError, concerning
from stablefisher.fisher.planning.plan import Plan
from stablefisher.summaries.model import Summaries


@dataclass(frozen=True)
class CompleteForecast:
    """What the report shows of one forecast."""

    analysis: Analysis
    """The forecast, with the summaries that it was made from."""
    alone: Mapping[str, Analysis]
    """The forecast of each statistic of a joint forecast, where it has one of its own."""
    plan: Plan | None
    """The runs that would make it converge, or None if they can't be planned."""
    record: Record
    """The numbers as forecast.json holds them."""


def complete_forecast(
    name: str, parts: Mapping[str, Summaries], settings: AnalysisSettings
) -> CompleteForecast:
    """Forecast from the summaries that `settings.statistics` names, and plan the next runs."""
    with concerning(f"forecast {name}"):
        analysis = analyse(parts, settings, extras=True)
    alone = _each_alone(analysis, settings) if len(analysis.parts) > 1 else {}
    record = forecast_record(analysis, settings, alone)
    with concerning(f"forecast {name}"):
        planned = plan_for({name: analysis}) if analysis.result.outlook else None
    record["plan"] = planned and plain(plan_record(planned))
    made = {part: one for part, one in alone.items() if isinstance(one, Analysis)}
    return CompleteForecast(analysis, made, planned.plan if planned else None, record)


def _each_alone(joint: Analysis, settings: AnalysisSettings) -> dict[str, Analysis | str]:
    """Each statistic's own forecast on the same terms, or the reason why it has none."""
    alone: dict[str, Analysis | str] = {}
    for name, span in spans(joint.parts).items():
        changes: dict[str, object] = {
            "statistics": (name,),
            "parameters": joint.result.parameters,
            "survey_volume": None,
            "volume_ratio": joint.result.settings.volume_ratio,
            "kl_draws": 1,  # the paper's test isn't shown for these
        }
        changes["exclude"] = tuple(k - span.start for k in settings.exclude if k in span)
        if settings.points is not None:
            changes["points"] = tuple(k - span.start for k in settings.points if k in span)
        try:
            if changes.get("points") == ():
                raise InputError("none of the given points is in this statistic")
            alone[name] = analyse(joint.parts, settings.model_copy(update=changes))
        except InputError as error:
            alone[name] = str(error)
    return alone
