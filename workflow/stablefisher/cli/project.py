"""`init` and `run`: the packaged workflow, in a folder of the user's."""

import os
import shlex
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from stablefisher.bundle import PROJECT_CONFIG, ROOT, snakemake_command
from stablefisher.errors import InputError
from stablefisher.pipeline.config.syntax import check_command_line
from stablefisher.storage import write_text

NOT_CONVERGED = 3  # the loop's exit status; 1 is for any error, and 2 for a wrong option


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Write a commented config and the Snakemake profiles into FOLDER."""
    sources = {folder / PROJECT_CONFIG: ROOT / "config/starter.yaml"}
    sources |= {folder / file.relative_to(ROOT): file for file in ROOT.glob("profiles/*/*.yaml")}
    taken = [str(path) for path in sources if path.exists()]
    if taken:
        raise InputError(f"{', '.join(taken)}: already there, so nothing was written")
    for path, source in sources.items():
        write_text(path, source.read_text(encoding="utf-8"))
    click.echo(f"Wrote {folder / PROJECT_CONFIG}. It runs as it is, on a small simulated suite:")
    click.echo(f"  cd {shlex.quote(str(folder))} && stablefisher run")


class _SnakemakeCommand(click.Command):
    """Hands on the `--` that sets targets apart from an option's values, which click would drop."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" in args[:-1]:
            args.insert(args.index("--"), "--")
        return super().parse_args(ctx, args)


@click.command(
    cls=_SnakemakeCommand,
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},
)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.option(
    "--until-converged", is_flag=True, help="Plan and run more boxes until the errors converge."
)
@click.option(
    "--max-simulations",
    type=click.IntRange(min=1),
    metavar="N",
    help="The most boxes that --until-converged may reach, with the fiducial and the pilot's.",
)
def run(arguments: Sequence[str], until_converged: bool, max_simulations: int | None) -> None:
    """Run the workflow on config.yaml, here or in the folder that is given first.

    All other ARGUMENTS go to Snakemake: `-n`, `--cores 4`, `--profile profiles/slurm`,
    `--configfile FILE`, or a target such as `robustness`. With `--verbose` or `-p` you see
    Snakemake's own output.

    With --until-converged, the exit status is 3 if the loop ends without converging.
    """
    if until_converged != bool(max_simulations):
        raise click.UsageError("--until-converged and --max-simulations N go together")
    from stablefisher.pipeline.jobs.command_line import CommandLine
    from stablefisher.pipeline.loop.workflow import snakemake_options

    arguments = enter_project(arguments)
    options = snakemake_options(arguments)
    call = CommandLine.from_options(options)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    wants_snakemakes_output = options.verbose or options.printshellcmds or options.logger
    if max_simulations and not call.unlock:
        _run_loop(arguments, max_simulations, call.dry_run)
    elif call.runs_jobs and not wants_snakemakes_output:
        _run_once(arguments, call.asks_for_the_report)
    else:
        os.execv(sys.executable, snakemake_command(arguments))


def _run_once(arguments: Sequence[str], with_report: bool) -> None:
    from stablefisher.pipeline.loop.workflow import Workflow
    from stablefisher.report.terminal import summary

    workflow = Workflow(arguments)
    workflow.run()
    folder = workflow.folder
    if with_report:
        click.echo(f"\n{summary(folder / 'forecast.json')}\n\nReport: {folder / 'report.html'}")
    else:
        click.echo(f"Done. The results are in {folder}")


def _run_loop(arguments: Sequence[str], most: int, dry_run: bool) -> None:
    from stablefisher.pipeline.loop.rounds import Loop
    from stablefisher.pipeline.loop.workflow import Workflow

    workflow = Workflow(arguments)
    loop = Loop(workflow, most, click.echo)
    if dry_run:
        loop.check()
        click.echo("A dry run shows the runs that are known; later rounds depend on them.")
        os.chdir(workflow.started_in)
        os.execv(sys.executable, snakemake_command(arguments))
    if not loop.run():
        sys.exit(NOT_CONVERGED)


def enter_project(arguments: Sequence[str]) -> Sequence[str]:
    """Go to the folder that the arguments may begin with, and return those for Snakemake."""
    if arguments and Path(arguments[0], PROJECT_CONFIG).is_file():
        os.chdir(arguments[0])
        arguments = arguments[1:]
    elsewhere = any(word.startswith(("--configfile", "--directory", "-d")) for word in arguments)
    if not elsewhere and not Path(PROJECT_CONFIG).is_file():
        raise InputError(
            f"{PROJECT_CONFIG}: not in {Path.cwd()}; write one with `stablefisher init .`, "
            "or name another with --configfile"
        )
    check_command_line(arguments)
    return arguments
