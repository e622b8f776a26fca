"""From stored summaries to forecasts, and from those to the report."""

from pathlib import Path

from stablefisher.fisher.result import PaperMethod
from stablefisher.forecasts.record import complete_forecast, restored
from stablefisher.forecasts.studies import robustness_of
from stablefisher.pipeline.jobs import ownership
from stablefisher.pipeline.stages.paper import suites_of
from stablefisher.pipeline.stages.recipes import (
    ForecastRecipe,
    JobRecipe,
    ReportRecipe,
    RobustnessRecipe,
)
from stablefisher.report.forecast import write_forecast
from stablefisher.report.page import write_report
from stablefisher.report.robustness import write_robustness
from stablefisher.storage import read_json, stored_kind


def forecast(output: Path, job: JobRecipe, estimate: Path, *summaries: Path) -> None:
    """`estimate` is the file of the paper's results."""
    ownership.remove_figures(output.parent, "forecast")
    recipe = job.part(ForecastRecipe)
    suites = suites_of(recipe, iter(summaries))
    paper = restored(PaperMethod, read_json(estimate, "paper_estimate"))
    complete = complete_forecast(recipe.name, suites, recipe.settings, paper=paper)
    write_forecast(complete, output.parent, recipe.all_figures)
    ownership.note_figures(output.parent)


def report(output: Path, job: JobRecipe, *forecasts: Path) -> None:
    """The robustness, and any forecast that the config no longer has, go with the old report."""
    for stored in set(output.parent.glob("forecasts/*/forecast.json")).difference(forecasts):
        if not ownership.foreign(stored):
            ownership.remove_figures(stored.parent, "forecast")
    names = {file.parent.name for file in forecasts}
    for stored in output.parent.glob("paper/*/*.json"):
        if stored.parent.name not in names and stored_kind(stored) == f"paper_{stored.stem}":
            stored.unlink()
    ownership.remove_figures(output.with_name("robustness"), "robustness")
    page, folders = job.part(ReportRecipe), [file.parent for file in forecasts]
    write_report(page.title, folders, output.parent, dict(page.about), page.figures)


def robustness(output: Path, job: JobRecipe, *summaries: Path) -> None:
    """`summaries` are those of each forecast in turn."""
    files, recipes = iter(summaries), job.of_kind(ForecastRecipe, "forecasts/")
    found = [robustness_of(one.name, suites_of(one, files), one.settings) for one in recipes]
    write_robustness(job.part(RobustnessRecipe).title, found, output.parent)
