"""`init` and `run`: the packaged workflow, in a folder of the user's."""

import os
import shlex
import sys
from pathlib import Path

import click

from stablefisher.bundle import PROJECT_CONFIG, ROOT, SNAKEFILE
from stablefisher.config.syntax import check_command_line
from stablefisher.errors import InputError
from stablefisher.storage import write_text


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Write a commented config and the Snakemake profiles into FOLDER."""
    sources = {folder / PROJECT_CONFIG: ROOT / "config/starter.yaml"}
    sources |= {folder / file.relative_to(ROOT): file for file in ROOT.glob("profiles/*/*.yaml")}
    if taken := [str(path) for path in sources if path.exists()]:
        raise InputError(f"{', '.join(taken)}: already there, so nothing was written")
    for path, source in sources.items():
        write_text(path, source.read_text(encoding="utf-8"))
    click.echo(f"Wrote {folder / PROJECT_CONFIG}. It runs as it is, on a small simulated suite:")
    click.echo(f"  cd {shlex.quote(str(folder))} && stablefisher run")


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(arguments: tuple[str, ...]) -> None:
    """Run the workflow on config.yaml, here or in the folder that is given first.

    All other ARGUMENTS go to Snakemake: `-n`, `--cores 4`, `--profile profiles/slurm`,
    `--configfile FILE`, or a target such as `robustness`.
    """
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
    os.execv(sys.executable, [sys.executable, "-P", "-m", "snakemake", "-s", SNAKEFILE, *arguments])
