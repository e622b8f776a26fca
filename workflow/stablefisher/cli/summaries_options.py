"""The options of every command that takes summaries files, and the reading of those files."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from stablefisher.analysis.settings import AnalysisSettings
from stablefisher.config.design import MAX_SIMULATIONS
from stablefisher.errors import InputError
from stablefisher.fisher.settings import Selection, Stencil
from stablefisher.summaries.quijote import FIDUCIAL_VALUES
from stablefisher.summaries.settings import SummariesSource

if TYPE_CHECKING:
    from stablefisher.summaries.model import Summaries

_NOTHING = ("none", "null", "-", "")
_SCAN_KEYS = ("statistic", "end", "cuts")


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
        if str(value).strip().lower() in _NOTHING:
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
    if not (ends := re.fullmatch(r"(\d{1,18})-(\d{1,18})", text)) or int(ends[1]) > int(ends[2]):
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
        "marginalised over.",
        click.STRING,
    ),
    _by_parameter(
        "--derived", "derived", "A further parameter, as in 'S8=s8*(Om/0.3)**0.5'.", click.STRING
    ),
    _by_parameter(
        "--systematic",
        "systematics",
        "Give the shifts that a change of each point causes, as in feedback=change.txt.",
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


def read_files(
    files: Sequence[Path], **options: Any
) -> tuple[dict[str, "Summaries"], AnalysisSettings]:
    """Each file's summaries, by the name of its statistic, and the settings of their forecast.

    Each statistic's `provenance` has the path as it was given, under `source`.

    Args:
        files: The files or patterns, one for each statistic.
        options: The values of `reading_options` and `forecast_options`.
    """
    axes = options.pop("axes")
    if axes and len(axes) != len(files):
        raise InputError(f"give --axes once for each of the {len(files)} files, or not at all")
    reading = {key: options.pop(key) for key in SummariesSource.model_fields if key in options}
    separate = options.pop("separate_volume")
    sources = _by_name(_sources(files, reading), bool(options["independent"] or separate))
    options["independent"] = [_volume(text, sources) for text in separate] or options["independent"]
    options["scan"] = _scan(options.pop("scan"), *(options.pop(f"scan_{k}") for k in _SCAN_KEYS))
    if len(ranges := options.pop("range")) not in (0, 1, len(files)):
        raise InputError(f"give --range once, or once for each of the {len(files)} files")
    if ranges:
        options["range"] = dict(zip(sources, ranges, strict=True)) if ranges[1:] else ranges[0]
    options["prior_names"] = {
        name: None if text.strip().lower() in _NOTHING else text
        for name, text in options["prior_names"].items()
    }
    chosen = {key: value for key, value in options.items() if value not in (None, ())}
    values = {**(FIDUCIAL_VALUES if reading["suite"] else {}), **reading["fiducial"]}
    settings = AnalysisSettings.checked(statistics=tuple(sources), **chosen).resolved(values)

    parts = {}
    for name, source in sources.items():
        one = source.read()
        parts[name] = replace(one, provenance={**one.provenance, "source": source.path})
    known = dict.fromkeys(name for part in parts.values() for name in part.parameters)
    unvaried = [name for part in parts.values() for name in part.provenance.get("unvaried", ())]
    for key in ("fiducial", "steps", "labels", "offsets", "baselines"):
        # Expressions may use the fiducial values of parameters that are not varied.
        others = (*unvaried, *(settings.fiducial_values if key == "fiducial" else ()))
        if unknown := [name for name in reading[key] if name not in (*known, *others)]:
            raise InputError(f"there is no parameter {unknown[0]}; there are {', '.join(known)}")
    for (name, one), (x, y) in zip(parts.items(), axes, strict=False):
        parts[name] = replace(
            one, x_axis=replace(one.x_axis, label=x), y_axis=replace(one.y_axis, label=y)
        )
    return parts, settings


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


def _sources(files: Sequence[Path], reading: dict[str, Any]) -> list[SummariesSource]:
    """How each statistic is read. `--x` and `--y` are for all, or there is one for each."""
    columns = {}
    for key in "xy":
        given = reading[key] or ("",)
        if len(given) not in (1, len(files)):
            raise InputError(f"give --{key} once, or once for each of the {len(files)} files")
        columns[key] = given * (len(files) // len(given))
    sources = []
    for path, x, y in zip(files, columns["x"], columns["y"], strict=True):
        own = {"x": x or None, "y": [column.strip() for column in y.split(",") if column.strip()]}
        sources.append(SummariesSource.checked(path=str(path), **reading | own))
    if not any(source.is_pattern for source in sources):
        for key in ("runs", "offsets", "baselines", "names", "fiducial_seeds", "varied_seeds"):
            if reading[key]:
                raise InputError(
                    "--runs, --offsets, --baseline, --name, --fiducial-seeds and --varied-seeds "
                    "are for a pattern with {cosmology} and {seed}"
                )
    return sources


def _stem(file: Path) -> str:
    """
    >>> _stem(Path("Pk/{cosmology}/Pk_{seed:03d}.txt")), _stem(Path("xi/{cosmology}/{seed}.npy"))
    ('Pk', 'xi')
    """
    words = [re.sub(r"[-_.]?\{.*?\}", "", part) for part in (*file.parent.parts, file.stem)]
    return next((word.lstrip("-_") for word in reversed(words) if word.strip("-_/.")), "statistic")


def _by_name(sources: Sequence[SummariesSource], separate: bool) -> dict[str, SummariesSource]:
    """Call each statistic by its file's stem, with as much more as tells them apart.

    If they are of `separate` volumes, one file may stand for several, and is then numbered.
    """
    files = [Path(source.path).resolve() for source in sources]
    keys = [(file, one.y) for file, one in zip(files, sources, strict=True)]
    if len(set(keys)) < len(keys) and not separate:
        raise InputError("a file is given twice")
    distinct = dict(zip(keys, sources, strict=True))
    names = dict(zip(distinct, _names(distinct.values()), strict=True))
    named = {
        names[key] + f"_{keys[: k + 1].count(key)}" * (keys.count(key) > 1): source
        for k, (key, source) in enumerate(zip(keys, sources, strict=True))
    }
    if len(named) < len(sources):
        raise InputError("a file that is given twice takes the name of another; rename that one")
    return named


def _names(sources: Collection[SummariesSource]) -> list[str]:
    paths = [Path(source.path) for source in sources]
    files = [path.resolve() for path in paths]
    columns = [
        f" {','.join(map(str, one.y))}".rstrip() * (files.count(file) > 1)
        for file, one in zip(files, sources, strict=True)
    ]
    for name_of in (_stem, lambda f: f"{_stem(f.resolve().parent / '{}')}/{_stem(f)}", str):
        names = [name_of(path) + which for path, which in zip(paths, columns, strict=True)]
        if len(set(names)) == len(names):
            break
    return names
