"""`stablefisher inspect`."""

import textwrap
from pathlib import Path

import click

from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.cli.catalog_options import catalog_options
from stablefisher.cli.progress import progress

_WIDTH = 100


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@catalog_options
@click.option("--rank-by", help="The ranking column. By default vpeak, else vmax, else the mass.")
@click.option("--mass", help="The particle cut's column. By default m200b, else another mass.")
@click.option(
    "--min-particles",
    type=click.IntRange(min=0),
    default=TracerSettings.model_fields["min_particles"].default,
    show_default=True,
    help="The fewest particles in a resolved halo.",
)
def inspect(
    file: Path,
    read: ReadSettings,
    expected: Expected,
    rank_by: str | None,
    mass: str | None,
    min_particles: int,
) -> None:
    """Show what a halo catalogue holds, and its highest complete number density."""
    from stablefisher.catalogs.inspection import describe

    with progress("Reading"):
        lines = describe(file, read, expected, rank_by, mass, min_particles)
    indent = max(map(len, lines)) + 2
    click.echo(file)
    for label, text in lines.items():
        printable = "".join(letter if letter.isprintable() else "?" for letter in text)
        wrapped = textwrap.wrap(printable, _WIDTH - indent)
        click.echo(label.ljust(indent) + ("\n" + " " * indent).join(wrapped))
