"""`stablefisher forecast`: from summaries files to a report."""

import gc
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from stablefisher.cli.flags import ForecastCommand, forecast_flags
from stablefisher.cli.progress import progress
from stablefisher.cli.summaries_files import read_files, reading_flags


@click.command(cls=ForecastCommand)
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="report",
    show_default=True,
    help="Folder for the report.",
)
@click.option("--title", help="The report's title.")
@click.option(
    "--all-figures",
    is_flag=True,
    help="Also draw the figures of every check, and those of Dhawalikar et al. This takes longer.",
)
@reading_flags
@forecast_flags
def forecast(
    files: Sequence[Path], output: Path, title: str | None, all_figures: bool, **options: Any
) -> None:
    """Forecast from summaries, measured here or elsewhere, and write a report.

    Each of FILES holds one statistic: a table (CSV and the like), NumPy arrays (.npz), or the
    workflow's own summaries (.h5). It may also be a pattern for one text or .npy file for each
    simulation, such as 'Pk/{cosmology}/{seed}/Pk.txt'. Several make a joint forecast. Options that
    name a parameter may be repeated. Give --x and --y once for all files, or once for each,
    with '' for a file that needs none.
    """
    from stablefisher.forecasts.analysis import Analysis
    from stablefisher.forecasts.complete import complete_forecast
    from stablefisher.forecasts.record import record_on_demand
    from stablefisher.public.result import described, save_report
    from stablefisher.report import terminal
    from stablefisher.report.page import check_replaceable

    gc.set_threshold(100_000)  # matplotlib's many objects otherwise cost a tenth of the time
    check_replaceable(output)
    with progress("Reading"):
        parts, settings = read_files(files, **options)
    for sentences in map(described, parts.values()):
        if len(sentences) > 1:
            click.echo("\n  ".join(sentences) + "\n")

    name = " + ".join(settings.statistics)
    with progress("Forecasting") as echo:

        def print_errors(analysis: Analysis) -> None:
            echo(terminal.errors(name, record_on_demand(analysis)))

        complete = complete_forecast(name, parts, settings, print_errors)
        for lines in terminal.comparisons(complete.record):
            echo(lines)
    with progress("Drawing the report"):
        save_report(complete, parts, output, title, all_figures)
    click.echo(f"\n{terminal.what_next(output / 'forecast.json')}")
    click.echo(f"\nReport: {output / 'report.html'}")
