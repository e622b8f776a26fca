"""`stablefisher forecast`: from summaries files to a report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from stablefisher.errors import InputError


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
@_by_parameter("--fiducial", "fiducial_values", "A parameter's fiducial value.")
@_by_parameter("--step", "steps", "A parameter's step, if not its middle offset.")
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
    volume: float | None,
    fiducial_values: dict[str, float],
    steps: dict[str, float],
    labels: dict[str, str],
    axes: Sequence[tuple[str, str]],
    **options: Any,
) -> None:
    """Forecast from summaries, measured here or elsewhere, and write a report.

    Each of FILES holds one statistic: a table (CSV and the like), NumPy arrays (.npz), or the
    workflow's own summaries (.h5). Several make a joint forecast. Options that name a parameter
    may be repeated.
    """
    from stablefisher.analysis.settings import AnalysisSettings
    from stablefisher.report.forecast import write_forecast
    from stablefisher.report.page import check_replaceable, write_report
    from stablefisher.report.terminal import summary
    from stablefisher.summaries.read import read_summaries

    paths = _name_files(files)
    chosen = {key: value for key, value in options.items() if value is not None}
    settings = AnalysisSettings.checked(statistics=tuple(paths), **chosen)
    if axes and len(axes) != len(files):
        raise InputError(f"give --axes once for each of the {len(files)} files, or not at all")
    check_replaceable(output)
    parts = {
        name: read_summaries(
            path, fiducial_values=fiducial_values, steps=steps, labels=labels, volume=volume
        )
        for name, path in paths.items()
    }
    known = dict.fromkeys(name for part in parts.values() for name in part.parameters)
    if unknown := [name for name in (*fiducial_values, *steps, *labels) if name not in known]:
        raise InputError(f"there is no parameter {unknown[0]}; there are {', '.join(known)}")

    for (name, one), (x, y) in zip(parts.items(), axes, strict=False):
        parts[name] = replace(
            one, x_axis=replace(one.x_axis, label=x), y_axis=replace(one.y_axis, label=y)
        )

    name = " + ".join(parts)
    about = {
        part: f"{paths[part]}: {one.n_points} points, {len(one.fiducial)} fiducial realizations"
        for part, one in parts.items()
    }
    write_forecast(name, parts, settings, output / "files")
    write_report(title or name, [output / "files"], output, about)
    click.echo(summary(output / "forecast.json"))
    click.echo(f"\nReport: {output / 'report.html'}")


def _name_files(files: Sequence[Path]) -> dict[str, Path]:
    """Call each statistic by its file's stem, with as much of the path as tells them apart."""
    if len({file.resolve() for file in files}) < len(files):
        raise InputError("a file is given twice")
    for name_of in (lambda f: f.stem, lambda f: f"{f.resolve().parent.name}/{f.stem}", str):
        paths = {name_of(file): file for file in files}
        if len(paths) == len(files):
            break
    return paths
