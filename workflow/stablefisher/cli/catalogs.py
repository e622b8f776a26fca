"""`stablefisher inspect` and `measure`, and the flags that describe a catalogue's file."""

import math
import textwrap
from pathlib import Path
from typing import Any, get_args

import click

from stablefisher.arrays import Floats
from stablefisher.catalogs.catalog import Catalog
from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.formats.request import FORMATS, ReadSettings
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.cli.flags import by_name, together
from stablefisher.cli.progress import progress
from stablefisher.errors import InputError, concerning
from stablefisher.simulations.builtin.accuracy import SimulatorSettings
from stablefisher.statistics.custom import OwnStatistic
from stablefisher.statistics.listing import BUILT_IN
from stablefisher.statistics.measurement import (
    FULL,
    draw_members,
    read_provenance,
    write_measurement,
)
from stablefisher.statistics.statistic import Box, Statistic
from stablefisher.statistics.voronoi.volumes import Engine
from stablefisher.storage import open_hdf5, stored_kind

_WIDTH = 100
_USUAL = ("vvf", "hmf")
_POSITIVE = click.FloatRange(min=0, min_open=True)


_catalog_flags = together(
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
    by_name(
        "--column",
        "columns",
        "The file's name, or number from 0, for one of our columns: m200b=Mass. Repeatable.",
        click.STRING,
    ),
    by_name(
        "--unit",
        "units",
        "The unit of a column, or of position, velocity or mass: position=kpc/h. Repeatable.",
        click.STRING,
    ),
    click.option(
        "--objects",
        type=click.Choice(get_args(ReadSettings.model_fields["objects"].annotation)),
        default=ReadSettings.model_fields["objects"].default,
        help="Which table of a Gadget-4 or AREPO catalogue to read.",
    ),
)


def _of_catalog(options: dict[str, Any]) -> tuple[ReadSettings, Expected]:
    """What `_catalog_flags` say of the file, and of its simulation."""
    named = options["columns"].items()
    columns = {ours: int(it) if it.strip().isdecimal() else it for ours, it in named}
    read = ReadSettings.checked(columns=columns, **_given(options, "format", "units", "objects"))
    names = ("box_size", "particles", "omega_m", "h", "redshift", "omega_k", "w0", "wa")
    return read, Expected(**_given(options, *names))


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@_catalog_flags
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
    file: Path, rank_by: str | None, mass: str | None, min_particles: int, **options: Any
) -> None:
    """Show what a halo catalogue holds, and its highest complete number density."""
    from stablefisher.catalogs.tracers import describe

    with progress("Reading"):
        lines = describe(file, *_of_catalog(options), rank_by, mass, min_particles)
    indent = max(map(len, lines)) + 2
    click.echo(file)
    for label, text in lines.items():
        printable = "".join(letter if letter.isprintable() else "?" for letter in text)
        wrapped = textwrap.wrap(printable, _WIDTH - indent)
        click.echo(label.ljust(indent) + ("\n" + " " * indent).join(wrapped))


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "-s",
    "--statistic",
    "names",
    multiple=True,
    help=f"{', '.join(BUILT_IN)} or FILE.py:FUNCTION. Repeatable; by default vvf and hmf, "
    "or vvf alone if there are no masses.",
)
@click.option("-o", "--output", type=Path, help="A folder for each statistic's HDF5 file.")
@click.option(
    "--density", type=float, help="In Mpc^-3. By default every halo that passes the cuts."
)
@click.option("--count", type=int, help="The number of haloes, in place of a density.")
@click.option(
    "--rank-by", help="The column whose highest values make the sample.  [default: vpeak]"
)
@click.option("--min-mass", type=float, help="A threshold in Msun/h, in place of a density.")
@click.option("--mass", help="The mass column.  [default: m200b]")
@click.option("--min-particles", type=int, help="The particle cut; 0 turns it off.  [default: 40]")
@click.option("--unrelaxed", is_flag=True, help="Don't cut on 0.5 <= 2T/|U| <= 1.5.")
@click.option("--subhaloes", is_flag=True, help="Don't cut on the parent ID.")
@click.option("--redshift-space", type=click.Choice(["x", "y", "z"]), help="The line of sight.")
@click.option("--keep", multiple=True, help="A column for your own statistic. Repeatable.")
@click.option("--subboxes", type=click.IntRange(1, 16), default=1, help="Per side.  [default: 1]")
@click.option(
    "--subsamples",
    type=int,
    help="Random draws.  [default: 10 for vvf, 2pcf and knn, and otherwise 0]",
)
@click.option("--fraction", type=float, help="Of the tracers in each draw.  [default: 0.7]")
@click.option("--seed", default=0, show_default=True, help="Of the draws.")
@click.option("--engine", type=click.Choice(get_args(Engine)), default="freud", show_default=True)
@click.option(
    "--mass-bins",
    type=(_POSITIVE, _POSITIVE, click.IntRange(min=1)),
    metavar="LOW HIGH COUNT",
    help="Logarithmic bins in Msun/h. By default they are 0.1 dex wide, in Msun.",
)
@click.option(
    "--plain-counts",
    is_flag=True,
    help="Don't spread whole-particle masses over half a particle each way.",
)
@_catalog_flags
def measure(file: Path, names: tuple[str, ...], output: Path | None, **options: Any) -> None:
    """Measure statistics of one halo catalogue, and print their means over the sub-boxes.

    A box of the built-in simulator takes that simulator's columns and cuts by default.
    """
    from stablefisher.catalogs.tracers import select_tracers

    read, expected = _of_catalog(options)
    sample = _sample(file, options)
    wanted = {name.rpartition(":")[2]: _statistic(name, options) for name in names or _USUAL}
    targets = {name: output / f"{name}.h5" for name in wanted} if output else {}
    for target in filter(Path.exists, targets.values()):
        with open_hdf5(target, "measurement"):  # only an earlier measurement may be replaced
            pass

    with progress("Reading"):
        tracers = select_tracers(file, {"sample": sample}, expected, read)["sample"]
    if not names and not tracers.mass_column:
        del wanted["hmf"]
        targets.pop("hmf", None)
    how = {key: options[key] for key in ("subboxes", "seed", "engine")}
    box = Box(tracers.box_size, how["subboxes"], tracers.h)
    wanted = {name: statistic.for_sample(sample, box) for name, statistic in wanted.items()}
    with progress(f"Measuring {', '.join(wanted)}"), concerning(file):
        values = {name: _values(one, tracers, **how) for name, one in wanted.items()}

    for name, target in targets.items():
        provenance = {
            "catalog": str(file),
            "sample": {"settings": sample.model_dump(mode="json")},
            "tracers": len(tracers),
            "box_size": tracers.box_size,
            "h": tracers.h,
            "measurement": how | {"statistic": wanted[name].model_dump(mode="json")},
        }
        draws = range(len(values[name]))
        write_measurement(target, draws, values[name], wanted[name].points(), provenance)
    cuts = sample.model_dump(include={"hosts_only", "relaxed", "min_particles"})
    click.echo(f"# {len(tracers)} tracers in {tracers.box_size:g} Mpc/h, from {str(file)!r}")
    click.echo("# " + ", ".join(f"{key} = {value}" for key, value in cuts.items()))
    for name, statistic in wanted.items():
        click.echo("\n" + _listing(statistic, tracers, values[name]))


def _values(
    statistic: Statistic, tracers: Catalog, subboxes: int, seed: int, engine: Engine
) -> Floats:
    """(draws, subboxes³, points), with the full sample first."""
    members = draw_members(
        tracers.positions, range(statistic.subsamples + 1), statistic.fraction, seed
    )
    return statistic.measure_draws(tracers, members, subboxes, engine)


def _listing(statistic: Statistic, tracers: Catalog, values: Floats) -> str:
    """The means over the sub-boxes, as a table."""
    mean = values.mean(axis=1)
    measured = {"full": mean[FULL]} | ({"subsampled": mean[1:].mean(0)} if len(mean) > 1 else {})
    title, columns = statistic.table(tracers, measured)
    header = "".join(f"{name:>14}" for name in columns)
    rows = [
        "".join(f"{value:14.7g}" for value in row) for row in zip(*columns.values(), strict=True)
    ]
    return "\n".join([f"# {title}", f"#{header[1:]}", *rows])


def _given(options: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: options[key] for key in keys if options[key] is not None}


def _sample(file: Path, options: dict[str, Any]) -> TracerSettings:
    simulator = stored_kind(file) == "catalog" and read_provenance(file).get("simulator")
    keys = SimulatorSettings(**simulator).tracer_defaults if simulator else {}
    keys |= _given(options, "density", "count", "rank_by", "min_mass", "mass", "min_particles")
    keys |= _given(options, "redshift_space", "keep")
    if options["unrelaxed"]:
        keys["relaxed"] = None
    return TracerSettings.checked(**keys, hosts_only=not options["subhaloes"])


def _statistic(name: str, options: dict[str, Any]) -> Statistic:
    given = _given(options, "subsamples", "fraction")
    if ".py:" in name:
        return OwnStatistic.checked(function=name, **given)
    if name not in BUILT_IN:
        raise InputError(f"{name!r} is not one of {', '.join(BUILT_IN)} or FILE.py:FUNCTION")
    if name == "hmf" and options["plain_counts"]:
        given["plain_counts"] = True
    if name == "hmf" and options["mass_bins"]:
        low, high, count = options["mass_bins"]
        given["log_mass"] = math.log10(low), math.log10(high)
        given["bin_width"] = math.log10(high / low) / count
        given["units"] = "Msun/h"
    return BUILT_IN[name].checked(**given)
