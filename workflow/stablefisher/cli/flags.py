"""The flags of a forecast, which follow from the fields of its options.

A field needs no entry here. Its flag is its name with hyphens, its help is the first sentence of
its docstring, and its type says whether it is a switch, a choice, repeated, or NAME=VALUE.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import click

from stablefisher.errors import InputError
from stablefisher.fisher.options import ForecastOptions, Stencil

Decorator = Callable[[Any], Any]

_NOTHING = ("none", "null", "-", "")  # the ways to give no value
_NUMBERS: dict[type, click.ParamType] = {int: click.INT, float: click.FLOAT}


class Spelling(NamedTuple):
    """Whatever of a field's flag is not as its name and docstring would have it."""

    flag: str | None = None
    metavar: str | None = None
    help: str | None = None


_SPELLINGS = {
    "parameters": Spelling(
        "--free", help="Forecast this parameter, and hold all others fixed but nuisance parameters."
    ),
    "fixed": Spelling("--fix", help="Hold a parameter fixed."),
    "priors": Spelling("--prior"),
    "prior_file": Spelling(metavar="X.covmat"),
    "prior_covariance": Spelling(
        metavar="FILE[=A,B,...]", help="A prior's covariance, with its names if the file has none."
    ),
    "prior_fisher": Spelling(metavar="FILE[=A,B,...]", help="The same for a Fisher matrix."),
    "prior_names": Spelling(
        "--prior-name",
        help="What a name in those files means, as in H0=100*h. With nothing after the = it is "
        "marginalised over, and '*=' does that for all unknown names.",
    ),
    "derived": Spelling(help="A further parameter, as in 'S8=s8*(Om/0.3)**0.5'."),
    "figure_of_merit": Spelling(help="Give a figure of merit. Use it once for each of a pair."),
    "systematics": Spelling(
        "--systematic",
        help="Give the shifts that a change of each point causes, as in feedback=change.txt. "
        "With feedback:pk=change.txt it changes only that statistic.",
    ),
    "amplitude": Spelling(help="Multiply a statistic, named by its file's stem, by a free factor."),
    "covariance_from": Spelling(
        metavar="FILE", help="Take the covariance from this suite or matrix."
    ),
    "points": Spelling(metavar="I-J,K,...", help="Use these points, from 0."),
    "exclude": Spelling(
        metavar="POINTS", help="Never use these, as in 'pk at 0.1 to 0.2', or by index as in 0-3,7."
    ),
}
# The files, --fiducial and `plan --allowed` give the first three. The last is nested.
_WITHOUT_FLAG = ("statistics", "fiducial_values", "allowed", "lines")
_OF_THE_PAPER = (
    "paper_estimate",
    "paper_covariance",
    "z_max",
    "automatic_lines",
    "min_separation",
    "search",
    "polynomial_order",
    "kl_draws",
    "kl_realizations",
)


class ForecastCommand(click.Command):
    """A command with `forecast_flags`, whose help has those of the paper's estimate apart."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        own, papers = list[tuple[str, str]](), list[tuple[str, str]]()
        for flag in self.get_params(ctx):
            lines = flag.get_help_record(ctx)
            if lines:
                (papers if flag.name in _OF_THE_PAPER else own).append(lines)
        for title, group in (("Options", own), ("The estimate of Dhawalikar et al.", papers)):
            with formatter.section(title):
                formatter.write_dl(group)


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


def _range_end(text: str) -> float | None:
    """One end of a range: a number, or `none` for an open end."""
    return None if text.strip().lower() in _NOTHING else click.FLOAT(text)


class Ends(click.ParamType):
    """LOW,HIGH."""

    name = "low,high"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value.count(",") != 1:
            self.fail(f"{value!r} is not two numbers, as in 0.2,0.4", param, ctx)
        return tuple(map(_range_end, value.split(",")))


def by_name(flag: str, name: str, help: str, kind: click.ParamType = click.FLOAT) -> Decorator:
    """A flag that is repeated as NAME=VALUE, and gives a dictionary."""
    return click.option(
        flag, name, type=Assignment(kind), multiple=True, callback=as_dict, help=help
    )


def as_dict(_ctx: click.Context, _param: click.Parameter, pairs: Any) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise click.BadParameter("a parameter is named twice")
    return dict(pairs)


def together(*flags: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return decorate


def _stencils(ctx: click.Context, param: click.Parameter, texts: Sequence[str]) -> Any:
    kind = click.Choice(get_args(Stencil))
    if len(texts) == 1 and "=" not in texts[0]:
        return kind.convert(texts[0], param, ctx)
    return as_dict(ctx, param, [Assignment(kind).convert(text, param, ctx) for text in texts])


# The fields that a command line writes in a way of its own, which `options_from` reads.
_OWN_FLAGS = {
    "range": click.option(
        "--range",
        type=_range_end,
        nargs=2,
        multiple=True,
        metavar="LOW HIGH",
        help="Use only this range of the coordinate, with `none` for an open end. Give it once "
        "for all files, or once for each.",
    ),
    "derivative": click.option(
        "--derivative",
        multiple=True,
        callback=_stencils,
        metavar="[NAME=]KIND",
        help=f"The slope, for all parameters or for one: {', '.join(get_args(Stencil))}.  "
        "[default: auto]",
    ),
    "independent": together(
        click.option(
            "--independent",
            is_flag=True,
            default=None,
            help="Each file is of a separate volume, such as a redshift bin.",
        ),
        click.option(
            "--separate-volume",
            multiple=True,
            metavar="A+B[=VOLUME]",
            help="The statistics of one separate volume, and its size. Give it for each volume.",
        ),
    ),
    "scan": together(
        click.option(
            "--scan/--no-scan",
            default=None,
            help="Give each error against a scale cut.  "
            "[default: for a small forecast with a range]",
        ),
        click.option(
            "--scan-statistic", multiple=True, metavar="NAME", help="A statistic whose cut moves."
        ),
        click.option(
            "--scan-end",
            type=click.Choice(["low", "high"]),
            help="The end of the range that moves.  [default: that with the small scales, or high]",
        ),
        click.option(
            "--scan-cuts", metavar="N|A,B,...", help="How many cuts, or which.  [default: 8]"
        ),
    ),
}


def _alternatives(annotation: Any) -> list[Any]:
    """The types that a field may have, without None and without their constraints."""
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [kind for part in get_args(annotation) for kind in _alternatives(part)]
    return [] if annotation is NoneType else [annotation]


def _single(annotation: Any) -> click.ParamType:
    kind = _alternatives(annotation)[0]
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind))
    return _NUMBERS.get(kind, click.STRING)


def _flag_for(name: str) -> Decorator:
    field, spelling = ForecastOptions.model_fields[name], _SPELLINGS.get(name, Spelling())
    flag = spelling.flag or "--" + name.replace("_", "-")
    first_sentence = re.split(r"(?<=\.)\s", field.description or "")[0]
    text = spelling.help or " ".join(first_sentence.split())
    kinds = _alternatives(field.annotation)
    if kinds == [bool]:
        return click.option(f"{flag}/--no-{flag[2:]}", name, default=None, help=text)
    if any(get_origin(kind) is tuple for kind in kinds):
        metavar = spelling.metavar or "NAME"
        return click.option(flag, name, multiple=True, metavar=metavar, help=text)
    if get_origin(kinds[0]) is dict:
        return by_name(flag, name, text, _single(get_args(kinds[0])[1]))
    if field.default is not None:
        text += f"  [default: {field.default}]"
    return click.option(flag, name, type=_single(kinds[0]), metavar=spelling.metavar, help=text)


forecast_flags = together(
    *(
        _OWN_FLAGS.get(name) or _flag_for(name)
        for name in ForecastOptions.model_fields
        if name not in _WITHOUT_FLAG
    )
)


def options_from(flags: Mapping[str, Any], statistics: Collection[str]) -> ForecastOptions:
    """The options that the values of `forecast_flags` stand for, for files of those statistics."""
    options = {name: flags[name] for name in ForecastOptions.model_fields if name in flags}
    ranges = flags["range"]
    if len(ranges) == 1:
        options["range"] = ranges[0]
    elif len(ranges) == len(statistics):
        options["range"] = dict(zip(statistics, ranges, strict=True))
    elif ranges:
        raise InputError(f"give --range once, or once for each of the {len(statistics)} files")
    if flags["separate_volume"]:
        options["independent"] = [_volume(text, statistics) for text in flags["separate_volume"]]
    options["scan"] = _scan(
        flags["scan"], flags["scan_statistic"], flags["scan_end"], flags["scan_cuts"]
    )
    options["prior_names"] = {
        name: None if text.strip().lower() in _NOTHING else text
        for name, text in flags["prior_names"].items()
    }
    for key in ("prior_covariance", "prior_fisher"):
        options[key] = tuple(map(_prior, flags[key]))
    options["systematics"] = _systematics(flags["systematics"])
    given = {name: value for name, value in options.items() if value not in (None, (), {})}
    return ForecastOptions.checked(statistics=tuple(statistics), **given)


def _scan(on: bool | None, statistics: Sequence[str], end: str | None, cuts: str | None) -> Any:
    """The setting `scan`, from the options that start with --scan.

    >>> _scan(None, (), None, "5"), _scan(True, ("pk",), None, "0.1, 0.2")
    ({'cuts': 5}, {'statistics': ('pk',), 'cuts': ['0.1', '0.2']})
    """
    given: dict[str, Any] = {"statistics": statistics, "end": end}
    if cuts is not None:
        whole = re.fullmatch(r"\s*[0-9]{1,9}\s*", cuts)
        given["cuts"] = int(cuts) if whole else cuts.replace(",", " ").split()
    given = {key: value for key, value in given.items() if value not in (None, ())}
    if given and on is False:
        raise InputError("give --no-scan or the scan's options, not both")
    return given or on


def _prior(text: str) -> dict[str, Any]:
    """A prior's file, with any names that follow it.

    >>> _prior("fisher.npy=Om, h"), _prior("z=1/fisher.txt")
    ({'file': 'fisher.npy', 'names': ['Om', 'h']}, {'file': 'z=1/fisher.txt'})
    """
    file, equals, names = text.rpartition("=")
    if not equals or Path(text).exists() or "/" in names:
        return {"file": text}
    return {"file": file, "names": names.replace(",", " ").split()}


def _systematics(files: Mapping[str, str]) -> dict[str, Any]:
    """The setting `systematics`, from each option's NAME or NAME:STATISTIC and its file.

    >>> _systematics({"feedback:pk": "a.txt", "feedback:xi": "b.txt", "fibres": "c.txt"})
    {'feedback': {'pk': 'a.txt', 'xi': 'b.txt'}, 'fibres': 'c.txt'}
    """
    systematics: dict[str, Any] = {}
    for key, file in files.items():
        name, colon, statistic = key.partition(":")
        if not colon:
            systematics[name] = file
        elif name in files:
            raise InputError(f"give --systematic {name} or --systematic {key}, not both")
        else:
            systematics.setdefault(name, {})[statistic] = file
    return systematics


def _volume(text: str, statistics: Collection[str]) -> dict[str, Any]:
    """One of the groups of `independent`. A statistic's own name may hold + or =.

    >>> _volume("pk+vvf=2e9", ["pk", "vvf"])
    {'statistics': ['pk', 'vvf'], 'survey_volume': '2e9'}
    >>> _volume("Pk_z=1", ["Pk_z=0", "Pk_z=1"])
    {'statistics': ['Pk_z=1']}
    """

    def names(joined: str) -> list[str]:
        return [joined] if joined in statistics else [name.strip() for name in joined.split("+")]

    joined, equals, volume = text.rpartition("=")
    if not equals or set(names(text)) <= set(statistics):
        return {"statistics": names(text)}
    return {"statistics": names(joined), "survey_volume": volume}
