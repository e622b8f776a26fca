"""`stablefisher corner`: one corner plot of stored forecasts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from stablefisher.cli.flags import Ends, by_name
from stablefisher.cli.progress import progress
from stablefisher.errors import InputError

_FORMATS = (".pdf", ".svg", ".png")


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="corner.pdf",
    show_default=True,
    help="The figure, as .pdf, .svg or .png.",
)
@click.option(
    "--forecast",
    "names",
    multiple=True,
    metavar="NAME",
    help="Draw this forecast. By default all in FILES are drawn.",
)
@click.option(
    "--legend", multiple=True, metavar="TEXT", help="The label of each forecast drawn, in turn."
)
@click.option(
    "--parameter",
    "parameters",
    multiple=True,
    metavar="NAME",
    help="Show this free or derived parameter. By default all but nuisance parameters are shown.",
)
@by_name("--label", "labels", "A parameter's axis label.", click.STRING)
@by_name("--fiducial", "fiducial", "The value at the centre of a parameter's axis.")
@by_name(
    "--limits",
    "limits",
    "The ends of a parameter's axis, as in Mnu=0,0.1. An end that is `none` is chosen for you.",
    Ends(),
)
@click.option("--color", "colors", multiple=True, help="The colour of each forecast, in turn.")
@click.option("--width", type=float, help="The figure's width in inches.")
@click.option("--table", type=click.Path(dir_okay=False), help="Also write this LaTeX table.")
@click.option("--force", is_flag=True, help="Replace files that are already there.")
def corner(
    files: Sequence[Path],
    output: Path,
    names: Sequence[str],
    legend: Sequence[str],
    parameters: Sequence[str],
    labels: dict[str, str],
    fiducial: dict[str, float],
    limits: dict[str, Any],
    colors: Sequence[str],
    width: float | None,
    table: str | None,
    force: bool,
) -> None:
    """Draw forecasts in one corner plot, with 68% and 95% contours, for a paper.

    Each of FILES is a forecast.json, or the folder of a report. Labels may have mathematics
    between dollar signs. Every option but --output, --width and --table may be repeated.
    """
    from stablefisher.public.corner_plot import draw_comparison
    from stablefisher.report.comparison import Comparison
    from stablefisher.report.figures.style import PALETTE
    from stablefisher.report.tables import comparison_table
    from stablefisher.storage import atomic, write_text
    from stablefisher.text.plain import paragraph

    if output.suffix.lower() not in _FORMATS:
        raise InputError(f"{output}: the figure's name must end in one of {', '.join(_FORMATS)}")
    if table and Path(table).resolve() == output.resolve():
        raise InputError(f"{output}: the table and the figure need a file each")
    taken = [path for path in (output, table) if path and Path(path).exists()]
    if taken and not force:
        raise InputError(f"{taken[0]}: is already there; choose another name, or add --force")
    comparison = Comparison(_labelled(files, names, legend), parameters or None)
    with progress("Drawing"), atomic(output) as scratch:
        figure = draw_comparison(comparison, labels, fiducial, limits, colors or PALETTE, width)
        figure.savefig(scratch, dpi=300)
        if table:
            write_text(table, comparison_table(comparison, labels, fiducial))
    for caution in comparison.cautions():
        click.echo(paragraph(f"Warning: {caution}", rest="  "), err=True)
    click.echo(f"Wrote {output} and {table}" if table else f"Wrote {output}")


def _labelled(files: Sequence[Path], names: Sequence[str], legend: Sequence[str]) -> dict[str, Any]:
    """The records to draw, by their labels."""
    from stablefisher.report.stored import read_records

    stored = [(file, *one) for file in files for one in read_records(file).items()]
    known = dict.fromkeys(name for _, name, _ in stored)
    unknown = [name for name in names if name not in known]
    if unknown:
        raise InputError(f"there is no forecast {unknown[0]}; there are {', '.join(known)}")
    if names:
        stored = [one for name in names for one in stored if one[1] == name]
    drawn = [name for _, name, _ in stored]
    if legend and len(legend) != len(drawn):
        raise InputError(f"give --legend once for each forecast drawn: {', '.join(drawn)}")
    own = [f"{name} ({file})" if drawn.count(name) > 1 else name for file, name, _ in stored]
    labels = legend or (own if len(own) > 1 else [""])
    if len(set(labels)) < len(labels):
        raise InputError("two forecasts have the same label; give each its own with --legend")
    return {label: record for label, (_, _, record) in zip(labels, stored, strict=True)}
