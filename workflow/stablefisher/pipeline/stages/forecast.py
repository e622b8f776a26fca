"""From stored summaries to forecasts."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from stablefisher.forecasts.record import complete_forecast
from stablefisher.forecasts.studies import robustness_of
from stablefisher.pipeline.stages.recipes import ForecastRecipe
from stablefisher.report.forecast import write_forecast
from stablefisher.report.robustness import write_robustness
from stablefisher.suite.hdf5 import read_hdf5
from stablefisher.suite.model import Suite


def store_forecast(recipe: ForecastRecipe, summaries: Sequence[Path], output: Path) -> None:
    suites = _suites(recipe, iter(summaries))
    forecast = complete_forecast(recipe.name, suites, recipe.settings)
    write_forecast(forecast, output, recipe.all_figures)


def store_robustness(
    title: str, recipes: Sequence[ForecastRecipe], summaries: Sequence[Path], output: Path
) -> None:
    """`summaries` are those of each forecast in turn."""
    files = iter(summaries)
    found = [robustness_of(one.name, _suites(one, files), one.settings) for one in recipes]
    write_robustness(title, found, output)


def _suites(recipe: ForecastRecipe, files: Iterator[Path]) -> dict[str, Suite]:
    return {name: read_hdf5(next(files)) for name in recipe.settings.summaries}
