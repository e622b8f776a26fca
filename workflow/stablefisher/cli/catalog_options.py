"""The options that describe a catalogue's file, for every command that reads one."""

import functools
from collections.abc import Callable
from typing import Any, get_args

import click

from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.formats.listing import FORMATS
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.units import parse_unit

_POSITIVE = click.FloatRange(min=0, min_open=True)


def _pairs(_: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if any("=" not in value for value in values):
        raise click.BadParameter(f"write it as {option.metavar}")
    return {name.strip(): rest.strip() for name, _, rest in (v.partition("=") for v in values)}


_OPTIONS = [
    click.option("--box-size", type=_POSITIVE, help="The side of the box, in Mpc/h."),
    click.option("--particles", type=click.IntRange(min=1), help="Particles per side."),
    click.option("--omega-m", type=_POSITIVE, help="The matter density parameter."),
    click.option("--h", type=_POSITIVE, help="H0 in units of 100 km/s/Mpc."),
    click.option("--redshift", type=float, help="The snapshot's redshift."),
    click.option("--omega-k", default=0.0, help="The curvature, for redshift space.  [default: 0]"),
    click.option("--w0", default=-1.0, help="Dark energy's w today, likewise.  [default: -1]"),
    click.option("--wa", default=0.0, help="Its slope -dw/da, likewise.  [default: 0]"),
    click.option(
        "--format",
        type=click.Choice([format.name for format in FORMATS], case_sensitive=False),
        help="By default it is told from the file.",
    ),
    click.option(
        "--column",
        "columns",
        multiple=True,
        callback=_pairs,
        metavar="OURS=THEIRS",
        help="The file's name, or number from 0, for one of our columns: m200b=Mass. Repeatable.",
    ),
    click.option(
        "--unit",
        "units",
        multiple=True,
        callback=_pairs,
        metavar="NAME=UNIT",
        help="The unit of a column, or of position, velocity or mass: position=kpc/h. Repeatable.",
    ),
    click.option(
        "--objects",
        type=click.Choice(get_args(ReadSettings.model_fields["objects"].annotation)),
        default=ReadSettings.model_fields["objects"].default,
        help="Which table of a Gadget-4 or AREPO catalogue to read.",
    ),
]


def catalog_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, which gets them as `read` and `expected`."""

    @functools.wraps(command)
    def with_settings(columns: dict[str, str], units: dict[str, str], **options: Any) -> None:
        for unit in units.values():
            parse_unit(unit)
        read = ReadSettings(
            format=options.pop("format"),
            columns={ours: int(it) if it.isdecimal() else it for ours, it in columns.items()},
            units=units,
            objects=options.pop("objects"),
        )
        names = ("box_size", "particles", "omega_m", "h", "redshift", "omega_k", "w0", "wa")
        expected = Expected(**{name: options.pop(name) for name in names})
        command(read=read, expected=expected, **options)

    decorated: Callable[..., None] = with_settings
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
