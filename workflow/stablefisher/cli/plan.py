"""`stablefisher plan`: the next runs, as a table."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from stablefisher.bundle import PROJECT_CONFIG
from stablefisher.cli.flags import Assignment, Ends, ForecastCommand, forecast_flags
from stablefisher.cli.progress import progress
from stablefisher.cli.project import enter_project
from stablefisher.cli.summaries_files import read_files, reading_flags
from stablefisher.errors import InputError
from stablefisher.pipeline.config.model import Range


def _ranges(_ctx: click.Context, _param: click.Parameter, pairs: Any) -> dict[str, Range]:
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
    allowed: dict[str, Range],
    **options: Any,
) -> None:
    """Plan the runs that would make the errors converge, and write them as a table.

    Without FILES, the pilot is what the workflow has measured for config.yaml, here or in FOLDER.
    `--configfile`, `--config` and `--directory` choose another config, as for `run`.

    With FILES, the pilot is those summaries, and the options from --volume on are those of
    `stablefisher forecast`.
    """
    from stablefisher.forecasts.next_runs import next_runs
    from stablefisher.pipeline.config.model import Aims
    from stablefisher.pipeline.loop.pilot import AimedForecasts, named, what_to_do, with_ranges
    from stablefisher.pipeline.loop.words import plan_in_words, save_table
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
