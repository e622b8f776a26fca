"""From stored summaries to forecasts."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from stablefisher.pipeline.stages.recipes import ForecastRecipe
from stablefisher.suite.hdf5 import read_hdf5
from stablefisher.suite.model import Summaries


def store_forecast(recipe: ForecastRecipe, summaries: Sequence[Path], output: Path) -> None:
    from stablefisher.report.forecast import write_forecast

    write_forecast(recipe.name, _parts(recipe, iter(summaries)), recipe.settings, output)


def store_robustness(
    title: str, recipes: Sequence[ForecastRecipe], summaries: Sequence[Path], output: Path
) -> None:
    """`summaries` are those of each forecast in turn."""
    from stablefisher.report.robustness import write_robustness

    files = iter(summaries)
    write_robustness(title, {r.name: (_parts(r, files), r.settings) for r in recipes}, output)


def _parts(recipe: ForecastRecipe, files: Iterator[Path]) -> dict[str, Summaries]:
    return {name: read_hdf5(next(files)) for name in recipe.settings.statistics}
