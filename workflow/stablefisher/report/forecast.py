"""One forecast's folder: its numbers, exports and figures."""

from pathlib import Path

from stablefisher.forecasts.complete import CompleteForecast
from stablefisher.report.exports import write_exports, write_projection
from stablefisher.report.figures.forecast import draw_forecast
from stablefisher.report.folder import results_folder
from stablefisher.storage import write_json


def write_forecast(
    forecast: CompleteForecast, folder: str | Path, all_figures: bool = True
) -> None:
    """Fill `folder` with a finished forecast, and with all of its figures or the main ones."""
    record = dict(forecast.record)
    with results_folder(Path(folder), "forecast") as scratch:
        record["exports"] = write_exports(forecast.name, record, scratch)
        record["exports"] |= write_projection(forecast.analysis.result.projection, scratch)
        record["figures"] = draw_forecast(forecast, scratch, all_figures)
        record["all_figures"] = all_figures
        files = sorted(file.name for file in scratch.iterdir())
        content = {"forecasts": {forecast.name: record | {"folder": "."}}, "files": files}
        write_json(scratch / "forecast.json", "forecast", content)
