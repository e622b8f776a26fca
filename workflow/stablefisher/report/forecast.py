"""One forecast's folder: its numbers, exports and figures."""

from pathlib import Path

from stablefisher.forecasts.complete import CompleteForecast
from stablefisher.report.exports import write_exports, write_projection
from stablefisher.report.figures.forecast import draw_forecast
from stablefisher.report.folder import results_folder
from stablefisher.storage import write_json


def write_forecast(forecast: CompleteForecast, folder: str | Path) -> None:
    """Fill `folder` with a finished forecast."""
    record = dict(forecast.record)
    with results_folder(Path(folder), "forecast") as scratch:
        record["exports"] = write_exports(forecast.name, record, scratch)
        record["exports"] |= write_projection(forecast.analysis.result.projection, scratch)
        record["figures"] = draw_forecast(forecast, scratch)
        files = sorted(file.name for file in scratch.iterdir())
        content = {"forecasts": {forecast.name: record | {"folder": "."}}, "files": files}
        write_json(scratch / "forecast.json", "forecast", content)
