"""The summaries files that a command is given, and the forecast that its options describe."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stablefisher.cli.summaries_options import NOTHING
from stablefisher.errors import InputError
from stablefisher.forecasts.settings import AnalysisSettings
from stablefisher.suite.quijote import FIDUCIAL_VALUES
from stablefisher.suite.source import SummariesSource

if TYPE_CHECKING:
    from stablefisher.suite.model import Summaries


_SCAN_KEYS = ("statistic", "end", "cuts")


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
        name: None if text.strip().lower() in NOTHING else text
        for name, text in options["prior_names"].items()
    }
    options["systematics"] = _systematics(options["systematics"])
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
