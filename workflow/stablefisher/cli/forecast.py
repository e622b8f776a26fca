"""`stablefisher forecast`, `plan` and `corner`: from summaries to a report, runs and a figure."""

import gc
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from stablefisher.bundle import PROJECT_CONFIG
from stablefisher.cli.flags import Assignment, Ends, ForecastCommand, by_name, forecast_flags
from stablefisher.cli.progress import progress
from stablefisher.cli.project import enter_project
from stablefisher.cli.summaries_files import read_files, reading_flags
from stablefisher.errors import InputError

_FORMATS = (".pdf", ".svg", ".png")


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
    gc.set_threshold(100_000)  # matplotlib's many objects otherwise cost a tenth of the time
    from stablefisher.forecasts.analysis import Analysis
    from stablefisher.forecasts.record import complete_forecast, record_on_demand
    from stablefisher.public.result import described, save_report
    from stablefisher.report import terminal
    from stablefisher.report.folder import check_replaceable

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


def _ranges(_ctx: click.Context, _param: click.Parameter, pairs: Any) -> dict[str, Any]:
    ranges = {}
    for name, ends in pairs:
        low = -math.inf if ends[0] is None else ends[0]
        high = math.inf if ends[1] is None else ends[1]
        if not low <= high or name in ranges:
            raise click.BadParameter(f"give {name} one range, with its lowest value first")
        ranges[name] = low, high
    return ranges


@click.command(cls=ForecastCommand, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[FILES | FOLDER]")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where the table goes. No file is replaced.  [default: next-runs.csv, or next-runs-2.csv]",
)
@click.option(
    "--budget", type=click.IntRange(min=1), help="The most boxes to add, fiducial ones included."
)
@click.option("--one-round", is_flag=True, help="Only the boxes to run before planning again.")
@click.option("--forecast", "forecasts", multiple=True, metavar="NAME", help="Aim at this one.")
@click.option("--parameter", "aimed_at", multiple=True, metavar="NAME", help="Aim at this error.")
@click.option(
    "--allowed",
    type=Assignment(Ends()),
    multiple=True,
    callback=_ranges,
    metavar="NAME=LOW,HIGH",
    help="The values that the runs may give a parameter.",
)
@reading_flags
@forecast_flags
def plan(
    arguments: Sequence[str],
    output: Path | None,
    budget: int | None,
    one_round: bool,
    forecasts: tuple[str, ...],
    aimed_at: tuple[str, ...],
    allowed: dict[str, Any],
    **options: Any,
) -> None:
    """Plan the runs that would make the errors converge, and write them as a table.

    Without FILES, the pilot is what the workflow has measured for config.yaml, here or in FOLDER.
    `--configfile`, `--config` and `--directory` choose another config, as for `run`.

    With FILES, the pilot is those summaries, and the options from --volume on are those of
    `stablefisher forecast`.
    """
    from stablefisher.forecasts.next_runs import next_runs, save_table
    from stablefisher.pipeline.config.model import Aims
    from stablefisher.pipeline.loop.pilot import (
        AimedForecasts,
        named,
        plan_in_words,
        what_to_do,
        with_ranges,
    )
    from stablefisher.text.plain import paragraph

    output, config, suite = output and output.absolute(), None, None
    if arguments and not (
        arguments[0].startswith("-") or Path(arguments[0], PROJECT_CONFIG).is_file()
    ):
        _refuse_workflow_options(arguments, forecasts)
        with progress("Reading"):
            parts, settings = read_files(list(map(Path, arguments)), **options)
        aimed = {" + ".join(parts): (parts, with_ranges(settings, allowed))}
        with progress("Planning"):
            found = next_runs(aimed, aimed_at, budget, one_round)
    else:
        from stablefisher.pipeline.loop.workflow import Workflow

        _refuse_file_options(options)
        workflow = Workflow(enter_project(arguments))
        if workflow.options.targets:
            raise click.UsageError("FILES come before any option of Snakemake's, and take none")
        aims = workflow.config.plan
        aims = Aims(forecasts=forecasts or aims.forecasts, parameters=aimed_at or aims.parameters)
        pilot = AimedForecasts(workflow.config, aims, allowed)
        with progress("Checking the pilot"):
            is_made = workflow.has_made(list(pilot.files.values()))
        if not is_made:
            raise InputError(
                f"{workflow.folder}: the pilot has not been measured with this config; "
                "`stablefisher run` does that"
            )
        if pilot.is_measured:
            config, suite = workflow.load()
        with progress("Planning"):
            found = pilot.plan(budget, one_round)

    runs = named(found.runs(), config, suite)
    table = save_table(runs, output) if runs else None
    click.echo(plan_in_words(found, runs))
    if table:
        shown = table.relative_to(Path.cwd()) if table.is_relative_to(Path.cwd()) else table
        click.echo(f"\n{paragraph(what_to_do(shown, config))}")


def _refuse_workflow_options(arguments: Sequence[str], forecasts: Sequence[str]) -> None:
    given = [word for word in arguments if word.startswith("-")]
    if forecasts:
        given.append("--forecast")
    if given:
        raise click.UsageError(f"with FILES there is no option {given[0]}")


def _refuse_file_options(options: dict[str, Any]) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        name = option.name or ""
        if name in options and context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{option.opts[0]} is for FILES; a workflow has its config")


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
    colors: Sequence[str],
    width: float | None,
    table: str | None,
    force: bool,
    **by_parameter: Any,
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
    comparison = Comparison(_labelled(files, names, legend), parameters or None, **by_parameter)
    with progress("Drawing"), atomic(output) as scratch:
        figure = draw_comparison(comparison, colors or PALETTE, width)
        figure.savefig(scratch, dpi=300)
        if table:
            write_text(table, comparison_table(comparison))
    for caution in comparison.cautions():
        click.echo(paragraph(f"Warning: {caution}", rest="  "), err=True)
    click.echo(f"Wrote {output} and {table}" if table else f"Wrote {output}")


def _labelled(files: Sequence[Path], names: Sequence[str], legend: Sequence[str]) -> dict[str, Any]:
    """The records to draw, by their labels."""
    from stablefisher.report.records import read_records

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
