"""One forecast's folder: its numbers, exports and figures."""

from collections.abc import Mapping
from pathlib import Path

from stablefisher.analysis.joint import spans
from stablefisher.analysis.next_runs import plan_for
from stablefisher.analysis.plan_record import plan_record
from stablefisher.analysis.record import forecast_record, plain
from stablefisher.analysis.run import Analysis, analyse
from stablefisher.analysis.settings import AnalysisSettings
from stablefisher.errors import InputError, concerning
from stablefisher.report.exports import write_exports, write_projection
from stablefisher.report.figures.forecast import draw_forecast
from stablefisher.report.folder import results_folder
from stablefisher.storage import write_json
from stablefisher.summaries.model import Summaries


def write_forecast(
    name: str, parts: Mapping[str, Summaries], settings: AnalysisSettings, folder: str | Path
) -> None:
    """Forecast from the summaries that `settings.statistics` names, and fill `folder`."""
    with concerning(f"forecast {name}"):
        analysis = analyse(parts, settings, extras=True)
    alone = _each_alone(analysis, settings) if len(analysis.parts) > 1 else {}
    record = forecast_record(analysis, settings, alone)
    with concerning(f"forecast {name}"):
        planned = plan_for({name: analysis}) if analysis.result.outlook else None
    record["plan"] = planned and plain(plan_record(planned))

    with results_folder(Path(folder), "forecast") as scratch:
        record["exports"] = write_exports(name, record, scratch)
        record["exports"] |= write_projection(analysis.result.projection, scratch)
        made = {part: one for part, one in alone.items() if isinstance(one, Analysis)}
        record["figures"] = draw_forecast(
            analysis, made, planned.plan if planned else None, scratch
        )
        files = sorted(file.name for file in scratch.iterdir())
        content = {"forecasts": {name: record | {"folder": "."}}, "files": files}
        write_json(scratch / "forecast.json", "forecast", content)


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
