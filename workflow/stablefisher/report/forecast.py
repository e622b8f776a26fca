"""One forecast's folder: its numbers, exports and figures."""

from collections.abc import Mapping
from pathlib import Path

from stablefisher.design.complete import complete_forecast
from stablefisher.forecasts.settings import AnalysisSettings
from stablefisher.report.exports import write_exports, write_projection
from stablefisher.report.figures.forecast import draw_forecast
from stablefisher.report.folder import results_folder
from stablefisher.storage import write_json
from stablefisher.suite.model import Summaries


def write_forecast(
    name: str, parts: Mapping[str, Summaries], settings: AnalysisSettings, folder: str | Path
) -> None:
    """Forecast from the summaries that `settings.statistics` names, and fill `folder`."""
    forecast = complete_forecast(name, parts, settings)
    analysis, record = forecast.analysis, dict(forecast.record)
    record["notes"] = {
        statistic: list(notes)
        for statistic, part in analysis.parts.items()
        if (notes := part.provenance.get("notes"))
    }
    with results_folder(Path(folder), "forecast") as scratch:
        record["exports"] = write_exports(name, record, scratch)
        record["exports"] |= write_projection(analysis.result.projection, scratch)
        record["figures"] = draw_forecast(forecast, scratch)
        files = sorted(file.name for file in scratch.iterdir())
        content = {"forecasts": {name: record | {"folder": "."}}, "files": files}
        write_json(scratch / "forecast.json", "forecast", content)
