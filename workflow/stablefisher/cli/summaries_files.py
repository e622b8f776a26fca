"""The summaries files that a command is given, and the flags that say how to read them."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stablefisher.cli.flags import by_name, options_from, together
from stablefisher.errors import InputError
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.option_files import resolved
from stablefisher.suite.source import FIDUCIAL, SummariesSource

if TYPE_CHECKING:
    from stablefisher.suite.model import Suite


def _seeds(_ctx: click.Context, _param: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    from stablefisher.pipeline.config.design import MAX_SIMULATIONS

    ends = re.fullmatch(r"(\d{1,18})-(\d{1,18})", text)
    if not ends or int(ends[1]) > int(ends[2]):
        raise click.BadParameter("give a range such as 0-499")
    if int(ends[2]) - int(ends[1]) >= MAX_SIMULATIONS:
        raise click.BadParameter(f"over the limit of {MAX_SIMULATIONS:,} simulations")
    return text


# What the files don't say about themselves.
reading_flags = together(
    click.option("--volume", type=float, help="Volume of one realization, in (Mpc/h)^3."),
    click.option("--covariance-volume", type=float, help="The same for --covariance-from."),
    click.option(
        "--covariance-realizations",
        metavar="N|exact",
        help="If --covariance-from is a matrix, the number of realizations behind it.",
    ),
    by_name("--fiducial", "fiducial", "A parameter's fiducial value."),
    by_name("--step", "steps", "A parameter's step. A pattern needs one for each parameter."),
    click.option("--suite", type=click.Choice(["quijote"]), help="Take a pattern's steps from it."),
    click.option(
        "--runs", multiple=True, metavar="TABLE", help="A pattern's runs at any parameter values."
    ),
    by_name(
        "--run-column",
        "run_columns",
        "Which column of that table is a parameter, the cosmology or the seed, as in Om=Omega_m. "
        "In seed={row} or cosmology=LH_{row}, the rows count from 0.",
        click.STRING,
    ),
    click.option(
        "--ignore-column",
        "ignore_columns",
        multiple=True,
        metavar="COLUMN",
        help="A column of that table that is no parameter.",
    ),
    by_name(
        "--offsets",
        "offsets",
        "A parameter's offsets in steps, as in Om=-2,-1,1,2.  [default: all that have files]",
        click.types.FuncParamType(lambda text: text.replace(",", " ").split()),
    ),
    by_name("--baseline", "baselines", "The cosmology at a parameter's offset 0.", click.STRING),
    by_name("--name", "names", "Your name for a cosmology, as in Om_p=Om_plus.", click.STRING),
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
        "--x",
        multiple=True,
        metavar="COLUMNS",
        help="The columns or arrays of the coordinates, as in k or k1,k2,k3, or none.",
    ),
    click.option(
        "--y",
        multiple=True,
        metavar="COLUMNS",
        help="The columns or arrays of the statistic, as in P0,P2 or 1,2.",
    ),
    by_name("--label", "labels", "A parameter's label, in LaTeX.", click.STRING),
    click.option(
        "--axes", nargs=2, multiple=True, metavar="X Y", help="Axis labels, once for each file."
    ),
)


def read_files(files: Sequence[Path], **flags: Any) -> tuple[dict[str, "Suite"], ForecastOptions]:
    """Each file's suite, by the name of its statistic, and the options of their forecast.

    Each suite's `provenance` has the path as it was given, under `source`.

    Args:
        files: The files or patterns, one for each statistic.
        flags: The values of `reading_flags` and `forecast_flags`.
    """
    from stablefisher.suite.read import read_source

    if not flags["covariance_from"] and (
        flags["covariance_realizations"] or flags["covariance_volume"]
    ):
        raise InputError("--covariance-volume and --covariance-realizations need --covariance-from")
    reading = {key: flags[key] for key in SummariesSource.model_fields if key in flags}
    separate = bool(flags["independent"] or flags["separate_volume"])
    sources = _named(_sources(files, reading), separate)
    settings = resolved(options_from(flags, sources), next(iter(sources.values())).values)

    suites = {}
    for name, source in sources.items():
        suite = read_source(source)
        suites[name] = replace(suite, provenance={**suite.provenance, "source": source.path})
    _check_parameters(reading, suites.values(), settings.fiducial_values)
    for path, own in zip(flags["covariance_from"], cycle(sources.values())):
        suites[path] = read_source(_covariance(path, own, flags))
    return suites, settings


def _covariance(path: str, own: SummariesSource, flags: Mapping[str, Any]) -> SummariesSource:
    """How a file of --covariance-from is read. One like its statistic's takes that --x and --y."""
    count = flags["covariance_realizations"]
    alike = "{" in path or Path(path).suffix == Path(own.path).suffix
    if "{seed" in path:  # only the fiducial boxes are needed
        path = path.replace("{cosmology}", own.names.get(FIDUCIAL, FIDUCIAL))
    return SummariesSource.checked(
        path=path,
        x=own.x if alike else None,
        y=own.y if alike else (),
        fiducial=own.fiducial,
        volume=flags["covariance_volume"],
        realizations=int(count) if count and count.isdecimal() else count,
    )


def _check_parameters(
    reading: Mapping[str, Any], suites: Collection["Suite"], in_expressions: Collection[str]
) -> None:
    """Refuse a flag for a parameter that no file has, unless an expression may use its value."""
    varied = dict.fromkeys(name for suite in suites for name in suite.parameters)
    unvaried = [name for suite in suites for name in suite.provenance.get("unvaried", ())]
    named = [name for name in reading["fiducial"] if name not in in_expressions]
    named += [name for key in ("steps", "labels", "offsets", "baselines") for name in reading[key]]
    for name in named:
        if name not in varied and name not in unvaried:
            raise InputError(f"there is no parameter {name}; there are {', '.join(varied)}")


def _sources(files: Sequence[Path], reading: dict[str, Any]) -> list[SummariesSource]:
    """How each statistic is read. `--x` and `--y` are for all, or there is one for each."""
    columns = {}
    for key in "xy":
        given = reading[key] or ("",)
        if len(given) not in (1, len(files)):
            raise InputError(f"give --{key} once, or once for each of the {len(files)} files")
        columns[key] = given * (len(files) // len(given))
    axes = reading["axes"] or [None] * len(files)
    if len(axes) != len(files):
        raise InputError(f"give --axes once for each of the {len(files)} files, or not at all")
    sources = []
    for path, x, y, labels in zip(files, columns["x"], columns["y"], axes, strict=True):
        own = {"x": _columns(x) or None, "y": _columns(y), "axes": labels}
        sources.append(SummariesSource.checked(path=str(path), **reading | own))
    if not any(source.is_pattern for source in sources):
        sources[0].check_options()
    if (reading["run_columns"] or reading["ignore_columns"]) and not reading["runs"]:
        raise InputError("--run-column and --ignore-column are for the table of --runs")
    return sources


def _columns(text: str) -> list[str]:
    return [column.strip() for column in text.split(",") if column.strip()]


def _stem(file: Path) -> str:
    """
    >>> _stem(Path("Pk/{cosmology}/Pk_{seed:03d}.txt")), _stem(Path("xi/{cosmology}/{seed}.npy"))
    ('Pk', 'xi')
    """
    words = [re.sub(r"[-_.]?\{.*?\}", "", part) for part in (*file.parent.parts, file.stem)]
    return next((word.lstrip("-_") for word in reversed(words) if word.strip("-_/.")), "statistic")


def _named(sources: Sequence[SummariesSource], separate: bool) -> dict[str, SummariesSource]:
    """Call each statistic by its file's stem, with as much more as tells them apart.

    If they are of `separate` volumes, one file may stand for several, and is then numbered.
    """
    keys = [(Path(source.path).resolve(), source.y) for source in sources]
    if len(set(keys)) < len(keys) and not separate:
        raise InputError("a file is given twice")
    distinct = dict(zip(keys, sources, strict=True))
    names = dict(zip(distinct, _names(distinct.values()), strict=True))
    named, seen = {}, Counter[str]()
    for key, source in zip(keys, sources, strict=True):
        name = names[key]
        seen[name] += 1
        named[f"{name}_{seen[name]}" if keys.count(key) > 1 else name] = source
    if len(named) < len(sources):
        raise InputError("a file that is given twice takes the name of another; rename that one")
    return named


def _names(sources: Collection[SummariesSource]) -> list[str]:
    """The stems, or with their folders, or the whole paths: the first that are all different."""
    paths = [Path(source.path) for source in sources]
    files = [path.resolve() for path in paths]
    for name_of in (_stem, _folder_and_stem, str):
        names = []
        for source, path, file in zip(sources, paths, files, strict=True):
            name = name_of(path)
            if files.count(file) > 1 and source.y:
                name += " " + ",".join(map(str, source.y))
            names.append(name)
        if len(set(names)) == len(names):
            break
    return names


def _folder_and_stem(file: Path) -> str:
    # Below a field in braces, the last name in the path is the folder's, with any dots that it has.
    folder = _stem(file.resolve().parent / "{}")
    return f"{folder}/{_stem(file)}"
