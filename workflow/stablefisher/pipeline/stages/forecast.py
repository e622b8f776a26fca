"""From stored summaries to forecasts, and from those to the report."""

from collections.abc import Iterator
from pathlib import Path

from stablefisher.forecasts.record import complete_forecast
from stablefisher.forecasts.studies import robustness_of
from stablefisher.pipeline.jobs import ownership
from stablefisher.pipeline.stages.recipes import (
    ForecastRecipe,
    JobRecipe,
    ReportRecipe,
    RobustnessRecipe,
)
from stablefisher.report.forecast import write_forecast
from stablefisher.report.page import write_report
from stablefisher.report.robustness import write_robustness
from stablefisher.suite.hdf5 import read_hdf5
from stablefisher.suite.model import Suite


def forecast(output: Path, job: JobRecipe, *summaries: Path) -> None:
    ownership.remove_figures(output.parent, "forecast")
    recipe = job.part(ForecastRecipe)
    suites = _suites(recipe, iter(summaries))
    complete = complete_forecast(recipe.name, suites, recipe.settings)
    write_forecast(complete, output.parent, recipe.all_figures)
    ownership.note_figures(output.parent)


def report(output: Path, job: JobRecipe, *forecasts: Path) -> None:
    """The robustness, and any forecast that the config no longer has, go with the old report."""
    for stored in set(output.parent.glob("forecasts/*/forecast.json")).difference(forecasts):
        if not ownership.foreign(stored):
            ownership.remove_figures(stored.parent, "forecast")
    ownership.remove_figures(output.with_name("robustness"), "robustness")
    page, folders = job.part(ReportRecipe), [file.parent for file in forecasts]
    write_report(page.title, folders, output.parent, dict(page.about), page.figures)


def robustness(output: Path, job: JobRecipe, *summaries: Path) -> None:
    """`summaries` are those of each forecast in turn."""
    files, recipes = iter(summaries), job.of_kind(ForecastRecipe, "forecasts/")
    found = [robustness_of(one.name, _suites(one, files), one.settings) for one in recipes]
    write_robustness(job.part(RobustnessRecipe).title, found, output.parent)


def _suites(recipe: ForecastRecipe, files: Iterator[Path]) -> dict[str, Suite]:
    return {name: read_hdf5(next(files)) for name in recipe.settings.summaries}
