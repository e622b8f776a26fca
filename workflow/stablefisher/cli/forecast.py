"""`stablefisher forecast`: from summaries files to a report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from stablefisher.cli.flags import forecast_flags
from stablefisher.cli.summaries_files import read_files, reading_flags


@click.command()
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
@reading_flags
@forecast_flags
def forecast(files: Sequence[Path], output: Path, title: str | None, **options: Any) -> None:
    """Forecast from summaries, measured here or elsewhere, and write a report.

    Each of FILES holds one statistic: a table (CSV and the like), NumPy arrays (.npz), or the
    workflow's own summaries (.h5). It may also be a pattern for one text or .npy file for each
    simulation, such as 'Pk/{cosmology}/{seed}/Pk.txt'. Several make a joint forecast. Options that
    name a parameter may be repeated. Give --x and --y once for all files, or once for each,
    with '' for a file that needs none.
    """
    from stablefisher.forecasts.complete import complete_forecast
    from stablefisher.report.forecast import write_forecast
    from stablefisher.report.page import check_replaceable, write_report
    from stablefisher.report.terminal import summary

    check_replaceable(output)
    parts, settings = read_files(files, **options)
    about = {}
    for part, one in parts.items():
        source, notes = one.provenance["source"], one.provenance.get("notes", ())
        size = f"{source}: {one.n_points} points, {len(one.fiducial)} fiducial realizations"
        about[part] = " ".join([f"{size}.", *notes]) if notes else size
        if notes:
            click.echo("\n  ".join([f"{size}.", *notes]) + "\n")

    name = " + ".join(parts)
    write_forecast(complete_forecast(name, parts, settings), output / "files")
    write_report(title or name, [output / "files"], output, about)
    click.echo(summary(output / "forecast.json"))
    click.echo(f"\nReport: {output / 'report.html'}")
