"""The options of every command that takes summaries files."""

import re
from collections.abc import Callable, Sequence
from typing import Any, get_args

import click

from stablefisher.fisher.settings import Selection, Stencil
from stablefisher.pipeline.config.design import MAX_SIMULATIONS

NOTHING = ("none", "null", "-", "")  # the ways to give no value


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


class End(click.ParamType):
    """One end of a range: a number, or `none` for an open end."""

    name = "end"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if str(value).strip().lower() in NOTHING:
            return None
        return click.FLOAT.convert(value, param, ctx)


def _stencils(_ctx: click.Context, _param: click.Parameter, texts: Sequence[str]) -> Any:
    if not texts:
        return None
    kind = click.Choice(get_args(Stencil))
    if len(texts) == 1 and "=" not in texts[0]:
        return kind.convert(texts[0], _param, _ctx)
    return _as_dict(_ctx, _param, [Assignment(kind).convert(text, _param, _ctx) for text in texts])


def _offsets(_ctx: click.Context, _param: click.Parameter, pairs: Any) -> dict[str, list[str]]:
    listed = _as_dict(_ctx, _param, pairs)
    return {name: text.replace(",", " ").split() for name, text in listed.items()}


def _seeds(_ctx: click.Context, _param: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    ends = re.fullmatch(r"(\d{1,18})-(\d{1,18})", text)
    if not ends or int(ends[1]) > int(ends[2]):
        raise click.BadParameter("give a range such as 0-499")
    if int(ends[2]) - int(ends[1]) >= MAX_SIMULATIONS:
        raise click.BadParameter(f"over the limit of {MAX_SIMULATIONS:,} simulations")
    return text


def _together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


# What the files don't say about themselves.
reading_options = _together(
    click.option("--volume", type=float, help="Volume of one realization, in (Mpc/h)^3."),
    _by_parameter("--fiducial", "fiducial", "A parameter's fiducial value."),
    _by_parameter("--step", "steps", "A parameter's step. A pattern needs one for each parameter."),
    click.option("--suite", type=click.Choice(["quijote"]), help="Take a pattern's steps from it."),
    click.option(
        "--runs", multiple=True, metavar="TABLE", help="A pattern's runs at any parameter values."
    ),
    click.option(
        "--offsets",
        type=Assignment(click.STRING),
        multiple=True,
        callback=_offsets,
        help="A parameter's offsets in steps, as in Om=-2,-1,1,2.  [default: all that have files]",
    ),
    _by_parameter(
        "--baseline", "baselines", "The cosmology at a parameter's offset 0.", click.STRING
    ),
    _by_parameter(
        "--name", "names", "Your name for a cosmology, as in Om_p=Om_plus.", click.STRING
    ),
    click.option(
        "--fiducial-seeds",
        callback=_seeds,
        metavar="FIRST-LAST",
        help="Use only these fiducial seeds of a pattern.",
    ),
    click.option(
        "--varied-seeds",
        callback=_seeds,
        metavar="FIRST-LAST",
        help="Use only these seeds of its variations.",
    ),
    click.option(
        "--x", multiple=True, metavar="COLUMN", help="The column or array of coordinates, or none."
    ),
    click.option(
        "--y",
        multiple=True,
        metavar="COLUMNS",
        help="The columns or arrays of the statistic, as in P0,P2 or 1,2.",
    ),
    _by_parameter("--label", "labels", "A parameter's label, in LaTeX.", click.STRING),
    click.option(
        "--axes", nargs=2, multiple=True, metavar="X Y", help="Axis labels, once for each file."
    ),
)

# The keys of the config's `forecasts`.
forecast_options = _together(
    click.option("--survey-volume", type=float, help="Scale the errors to this volume."),
    _by_parameter("--prior", "priors", "Standard deviation of a Gaussian prior."),
    click.option("--prior-file", metavar="X.covmat", help="The covariance of a Gaussian prior."),
    _by_parameter(
        "--prior-name",
        "prior_names",
        "What a name in that file means, as in H0=100*h. With nothing after the = it is "
        "marginalised over, and '*=' does that for all unknown names.",
        click.STRING,
    ),
    click.option(
        "--prior-independent-of",
        multiple=True,
        metavar="NAME",
        help="A free parameter that the prior's chain didn't vary, and that its errors are taken "
        "not to depend on.",
    ),
    _by_parameter(
        "--derived", "derived", "A further parameter, as in 'S8=s8*(Om/0.3)**0.5'.", click.STRING
    ),
    _by_parameter(
        "--systematic",
        "systematics",
        "Give the shifts that a change of each point causes, as in feedback=change.txt. "
        "With feedback:pk=change.txt it changes only that statistic.",
        click.STRING,
    ),
    click.option(
        "--amplitude",
        multiple=True,
        metavar="STATISTIC",
        help="Multiply it by a free factor. A statistic's name is its file's stem.",
    ),
    click.option(
        "--shot-noise",
        multiple=True,
        metavar="STATISTIC",
        help="Add a free constant to its first curve.",
    ),
    click.option(
        "--nuisance",
        multiple=True,
        metavar="NAME",
        help="A parameter whose runs are the fiducial boxes measured again.",
    ),
    click.option("--fix", "fixed", multiple=True, metavar="NAME", help="Hold a parameter fixed."),
    click.option(
        "--selection",
        type=click.Choice(get_args(Selection)),
        help="What the corrected forecast is made from.  [default: auto]",
    ),
    click.option(
        "--range",
        type=End(),
        nargs=2,
        multiple=True,
        metavar="LOW HIGH",
        help="Use only this range of the coordinate, with `none` for an open end. Give it once "
        "for all files, or once for each.",
    ),
    click.option(
        "--scan/--no-scan",
        default=None,
        help="Give each error against a scale cut.  [default: for a small forecast with a range]",
    ),
    click.option(
        "--scan-statistic", multiple=True, metavar="STATISTIC", help="A statistic whose cut moves."
    ),
    click.option(
        "--scan-end",
        type=click.Choice(["low", "high"]),
        help="The end of the range that moves.  [default: that with the small scales, or high]",
    ),
    click.option("--scan-cuts", metavar="N|A,B,...", help="How many cuts, or which.  [default: 8]"),
    click.option(
        "--gain-over",
        multiple=True,
        metavar="STATISTIC",
        help="The baseline of the table of gains.  [default: the first file]",
    ),
    click.option(
        "--independent",
        is_flag=True,
        help="Each file is of a separate volume, such as a redshift bin.",
    ),
    click.option(
        "--separate-volume",
        multiple=True,
        metavar="A+B[=VOLUME]",
        help="The statistics of one separate volume, and its size. Give it for each volume.",
    ),
    click.option("--points", metavar="I-J,K,...", help="Use these points, from 0."),
    click.option("--exclude", metavar="I-J,K,...", help="Never use these points."),
    click.option("--n-points", type=int, help="How many points `paper` and `information` select."),
    click.option("--z-max", type=float, help="The paper's threshold on Z."),
    click.option("--min-separation", type=float, help="Thin the paper's points to this distance."),
    click.option(
        "--derivative",
        multiple=True,
        callback=_stencils,
        metavar="[NAME=]KIND",
        help=f"The slope, for all parameters or for one: {', '.join(get_args(Stencil))}.  "
        "[default: auto]",
    ),
    click.option(
        "--exact", multiple=True, metavar="NAME", help="A parameter whose derivative has no noise."
    ),
    click.option(
        "--sharp-features", is_flag=True, help="The response really changes from point to point."
    ),
    click.option(
        "--covariance",
        type=click.Choice(["full", "diagonal"]),
        help="Diagonal is right only for independent points.  [default: full]",
    ),
    click.option("--seed", type=int, help="Seed of every random choice.  [default: 0]"),
)
