"""All the numbers of one forecast of a report: its own, those of its parts, and its plan."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from stablefisher.errors import concerning
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.analysis import Analysis, analyse
from stablefisher.forecasts.next_runs import plan_for, plan_record, with_plan
from stablefisher.forecasts.record import Record, forecast_record, plain
from stablefisher.suite.model import Suite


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
) -> CompleteForecast:
    """Forecast from the summaries that `settings.statistics` names, and plan the next runs.

    `announce` is given the errors as soon as they are known.
    """
    with concerning(f"forecast {name}"):
        analysis = analyse(parts, settings, extras=True, announce=announce)
        if not analysis.precision:
            return CompleteForecast(name, analysis, forecast_record(analysis) | {"plan": None})
        planned = plan_for({name: analysis})
    analysis = with_plan(analysis, planned)
    record = forecast_record(analysis) | {"plan": plain(plan_record(planned))}
    return CompleteForecast(name, analysis, record)
