"""`stablefisher forecast`: from summaries files to a report."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from stablefisher.config.design import MAX_SIMULATIONS
from stablefisher.errors import InputError
from stablefisher.summaries.settings import SummariesSource


class Assignment(click.ParamType):
    """NAME=VALUE."""

    name = "name=value"

    def __init__(self, kind: click.ParamType) -> None:
        self.kind = kind

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        name, equals, text = value.partition("=")
        if not equals:
            self.fail(f"{value!r} is not of the form NAME=VALUE", param, ctx)
        return name.strip(), self.kind.convert(text, param, ctx)


def _by_parameter(flag: str, name: str, help: str, kind: Any = click.FLOAT) -> Any:
    return click.option(
        flag, name, type=Assignment(kind), multiple=True, callback=_as_dict, help=help
    )


def _as_dict(_ctx: click.Context, _param: click.Parameter, pairs: Any) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise click.BadParameter("a parameter is named twice")
    return dict(pairs)


def _indices(_ctx: click.Context, _param: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else text.replace(",", " ").split()


def _offsets(_ctx: click.Context, _param: click.Parameter, pairs: Any) -> dict[str, list[str]]:
    listed = _as_dict(_ctx, _param, pairs)
    return {name: text.replace(",", " ").split() for name, text in listed.items()}


def _seeds(_ctx: click.Context, _param: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    if not (ends := re.fullmatch(r"(\d{1,18})-(\d{1,18})", text)) or int(ends[1]) > int(ends[2]):
        raise click.BadParameter("give a range such as 0-499")
    if int(ends[2]) - int(ends[1]) >= MAX_SIMULATIONS:
        raise click.BadParameter(f"over the limit of {MAX_SIMULATIONS:,} simulations")
    return text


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
@click.option("--volume", type=float, help="Volume of one realization, in (Mpc/h)^3.")
@click.option("--survey-volume", type=float, help="Scale the errors to this volume.")
@_by_parameter("--fiducial", "fiducial", "A parameter's fiducial value.")
@_by_parameter("--step", "steps", "A parameter's step. A pattern needs one for each parameter.")
@click.option("--suite", type=click.Choice(["quijote"]), help="Take a pattern's steps from it.")
@click.option(
    "--offsets",
    type=Assignment(click.STRING),
    multiple=True,
    callback=_offsets,
    help="A parameter's offsets in steps, as in Om=-2,-1,1,2.  [default: all that have files]",
)
@_by_parameter("--baseline", "baselines", "The cosmology at a parameter's offset 0.", click.STRING)
@_by_parameter("--name", "names", "Your name for a cosmology, as in Om_p=Om_plus.", click.STRING)
@click.option("--fiducial-seeds", callback=_seeds, metavar="FIRST-LAST", help="[default: all]")
@click.option("--varied-seeds", callback=_seeds, metavar="FIRST-LAST", help="[default: all]")
@click.option("--x", multiple=True, help="Where rows are bins, the column of coordinates.")
@click.option("--y", multiple=True, help="And the columns of the statistic, as in P0,P2 or 1,2.")
@_by_parameter("--label", "labels", "A parameter's label, in LaTeX.", click.STRING)
@click.option(
    "--axes", nargs=2, multiple=True, metavar="X Y", help="Axis labels, once for each file."
)
@_by_parameter("--prior", "priors", "Standard deviation of a Gaussian prior.")
@click.option("--fix", "fixed", multiple=True, metavar="NAME", help="Hold a parameter fixed.")
@click.option(
    "--selection",
    type=click.Choice(["paper", "information"]),
    help="How points are chosen.  [default: paper]",
)
@click.option("--points", callback=_indices, metavar="I,J,...", help="Use these points (from 0).")
@click.option("--n-points", type=int, help="How many points to select.")
@click.option("--z-max", type=float, help="The paper's threshold on Z.")
@click.option("--min-separation", type=float, help="Thin the valid points to this distance.")
@click.option(
    "--derivative",
    type=click.Choice(["auto", "line", "polynomial", "difference"]),
    help="The slope in the corrected forecast.  [default: auto]",
)
@click.option(
    "--covariance",
    type=click.Choice(["full", "diagonal"]),
    help="Diagonal is right only for independent points.  [default: full]",
)
@click.option("--seed", type=int, help="Seed of every random choice.  [default: 0]")
def forecast(
    files: Sequence[Path],
    output: Path,
    title: str | None,
    axes: Sequence[tuple[str, str]],
    **options: Any,
) -> None:
    """Forecast from summaries, measured here or elsewhere, and write a report.

    Each of FILES holds one statistic: a table (CSV and the like), NumPy arrays (.npz), or the
    workflow's own summaries (.h5). It may also be a pattern for one text or .npy file for each
    simulation, such as 'Pk/{cosmology}/{seed}/Pk.txt'. Several make a joint forecast. Options that
    name a parameter may be repeated. Give --x and --y once for all files, or once for each,
    with '' for a file that needs none.
    """
    from stablefisher.analysis.settings import AnalysisSettings
    from stablefisher.report.forecast import write_forecast
    from stablefisher.report.page import check_replaceable, write_report
    from stablefisher.report.terminal import summary

    paths = _name_files(files)
    reading = {key: options.pop(key) for key in SummariesSource.model_fields if key in options}
    sources = _sources(paths, reading)
    chosen = {key: value for key, value in options.items() if value is not None}
    settings = AnalysisSettings.checked(statistics=tuple(paths), **chosen)
    if axes and len(axes) != len(files):
        raise InputError(f"give --axes once for each of the {len(files)} files, or not at all")
    check_replaceable(output)
    parts = {name: source.read() for name, source in sources.items()}
    known = dict.fromkeys(name for part in parts.values() for name in part.parameters)
    for key in ("fiducial", "steps", "labels", "offsets", "baselines"):
        if unknown := [name for name in reading[key] if name not in known]:
            raise InputError(f"there is no parameter {unknown[0]}; there are {', '.join(known)}")

    for (name, one), (x, y) in zip(parts.items(), axes, strict=False):
        parts[name] = replace(
            one, x_axis=replace(one.x_axis, label=x), y_axis=replace(one.y_axis, label=y)
        )

    name = " + ".join(parts)
    about = {}
    for part, one in parts.items():
        size = f"{one.n_points} points, {len(one.fiducial)} fiducial realizations"
        notes = one.provenance.get("notes", ())
        about[part] = " ".join([f"{paths[part]}: {size}" + "." * bool(notes), *notes])
        if notes:
            click.echo("\n  ".join([f"{paths[part]}: {size}.", *notes]) + "\n")
    write_forecast(name, parts, settings, output / "files")
    write_report(title or name, [output / "files"], output, about)
    click.echo(summary(output / "forecast.json"))
    click.echo(f"\nReport: {output / 'report.html'}")


def _sources(paths: dict[str, Path], reading: dict[str, Any]) -> dict[str, SummariesSource]:
    """How each statistic is read. `--x` and `--y` are for all, or there is one for each."""
    columns = {}
    for key in "xy":
        if len(reading[key]) not in (0, 1, len(paths)):
            raise InputError(f"give --{key} once, or once for each of the {len(paths)} files")
        columns[key] = (
            reading[key] if len(reading[key]) > 1 else (reading[key] or ("",)) * len(paths)
        )
    sources = {}
    for (name, path), x, y in zip(paths.items(), columns["x"], columns["y"], strict=True):
        own = {"x": x or None, "y": [column.strip() for column in y.split(",") if column.strip()]}
        sources[name] = SummariesSource.checked(path=str(path), **reading | own)
    if not any(source.is_pattern for source in sources.values()):
        for key in ("offsets", "baselines", "names", "fiducial_seeds", "varied_seeds"):
            if reading[key]:
                raise InputError(
                    "--offsets, --baseline, --name, --fiducial-seeds and --varied-seeds are for a "
                    "pattern with {cosmology} and {seed}"
                )
    return sources


def _stem(file: Path) -> str:
    """
    >>> _stem(Path("Pk/{cosmology}/Pk_{seed:03d}.txt")), _stem(Path("xi/{cosmology}/{seed}.npy"))
    ('Pk', 'xi')
    """
    words = [re.sub(r"[-_.]?\{.*?\}", "", part) for part in (*file.parent.parts, file.stem)]
    return next((word.lstrip("-_") for word in reversed(words) if word.strip("-_/.")), "statistic")


def _name_files(files: Sequence[Path]) -> dict[str, Path]:
    """Call each statistic by its file's stem, with as much of the path as tells them apart."""
    if len({file.resolve() for file in files}) < len(files):
        raise InputError("a file is given twice")
    for name_of in (_stem, lambda f: f"{_stem(f.resolve().parent / '{}')}/{_stem(f)}", str):
        paths = {name_of(file): file for file in files}
        if len(paths) == len(files):
            break
    return paths
