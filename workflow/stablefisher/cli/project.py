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
from stablefisher.storage import write_text

NOT_CONVERGED = 3  # the loop's exit status; 1 is for any error, and 2 for a wrong option
# With any of these options, Snakemake runs no jobs or is to speak for itself.
_SNAKEMAKES_OUTPUT = (
    *("verbose", "printshellcmds", "logger", "dryrun", "touch", "unlock", "lint", "archive"),
    *("dag", "rulegraph", "filegraph", "d3dag", "summary", "detailed_summary", "report"),
    *("list_rules", "list_target_rules", "list_changes", "list_untracked", "list_conda_envs"),
    *("list_input_changes", "list_params_changes", "print_compilation", "containerize"),
    *("conda_create_envs_only", "conda_cleanup_envs", "generate_unit_tests", "cleanup_metadata"),
    *("cleanup_shadow", "container_cleanup_images", "delete_all_output", "delete_temp_output"),
)
_WITH_THE_REPORT = {"all", "report", "report.html", "robustness"}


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
    from stablefisher.pipeline.jobs.hooks import forecasts_in_words
    from stablefisher.pipeline.jobs.lock import Lock
    from stablefisher.pipeline.loop.workflow import Workflow, run_quietly, snakemake_options

    arguments = enter_project(arguments)
    options, here = snakemake_options(arguments), Path.cwd()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if options.unlock:
        Lock(Workflow(arguments).folder).clear()
    elif max_simulations:
        from stablefisher.pipeline.loop.rounds import Loop  # slow to import

        loop = Loop(Workflow(arguments), max_simulations, click.echo)
        if not options.dryrun:
            sys.exit(0 if loop.run() else NOT_CONVERGED)
        loop.check()
        click.echo("A dry run shows the runs that are known; later rounds depend on them.")
    if any(getattr(options, name, None) for name in _SNAKEMAKES_OUTPUT):
        os.chdir(here)
        os.execv(sys.executable, snakemake_command(arguments))

    workflow = Workflow(arguments)
    run_quietly(arguments, here, {})
    targets = {Path(target).name for target in options.targets} or {"all"}
    if targets & _WITH_THE_REPORT and not (options.until or options.omit_from):
        click.echo(forecasts_in_words(workflow.folder))
    else:
        click.echo(f"Done. The results are in {workflow.folder}")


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
    return arguments
