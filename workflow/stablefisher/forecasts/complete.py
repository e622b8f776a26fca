"""All the numbers of one forecast of a report: its own, those of its parts, and its plan."""

from collections.abc import Mapping
from dataclasses import dataclass

from stablefisher.design.plan import Plan
from stablefisher.errors import concerning
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.analysis import Analysis, analyse
from stablefisher.forecasts.next_runs import plan_for
from stablefisher.forecasts.plan_record import plan_record
from stablefisher.forecasts.record import Record, forecast_record, plain
from stablefisher.suite.model import Suite


@dataclass(frozen=True)
class CompleteForecast:
    """What the report shows of one forecast."""

    name: str
    """What the report calls it."""
    analysis: Analysis
    """The forecast, with the summaries that it was made from."""
    plan: Plan | None
    """The runs that would make it converge, or None if they can't be planned."""
    record: Record
    """The numbers as forecast.json holds them."""


def complete_forecast(
    name: str, parts: Mapping[str, Suite], settings: ForecastOptions
) -> CompleteForecast:
    """Forecast from the summaries that `settings.statistics` names, and plan the next runs."""
    with concerning(f"forecast {name}"):
        analysis = analyse(parts, settings, extras=True)
    record = forecast_record(analysis)
    with concerning(f"forecast {name}"):
        planned = plan_for({name: analysis}) if analysis.result.precision else None
    record["plan"] = planned and plain(plan_record(planned))
    return CompleteForecast(name, analysis, planned.plan if planned else None, record)
