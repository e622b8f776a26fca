"""Summaries from any layout: the project's own file, or a user's table, arrays or files."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from stablefisher.errors import InputError
from stablefisher.suite import quijote
from stablefisher.suite.files import summaries_from_files
from stablefisher.suite.hdf5 import read_hdf5
from stablefisher.suite.model import Parameter, Summaries
from stablefisher.suite.npz import read_npz
from stablefisher.suite.source import LAYOUTS, SummariesSource
from stablefisher.suite.table import summaries_from_table

# An offset within this share of the fiducial value is taken for a value, unless the step says not.
_NEAR_FIDUCIAL = 0.4
_LONGEST_OFFSET = 10  # in steps


def read_summaries(
    path: str | Path,
    *,
    fiducial_values: Mapping[str, float] | None = None,
    steps: Mapping[str, float] | None = None,
    labels: Mapping[str, str] | None = None,
    volume: float | None = None,
    **layout: Any,
) -> Summaries:
    """Read our HDF5 file (.h5, .hdf5), arrays (.npz), a table, or one file for each simulation.

    The keywords add what the files don't say. They may name parameters that one file doesn't have.

    Args:
        path: The file, or a pattern with `{cosmology}` and `{seed}`.
        fiducial_values: By parameter, for plots and relative errors.
        steps: Each parameter's Δ, which must be one of its offsets; by default the middle one.
            With a pattern, these are the parameters that are read.
        labels: By parameter, in LaTeX.
        volume: Of one realization, in (Mpc/h)³.
        layout: `x`, `y`, `runs`, `names` and `suite`, as in the config's `summaries`, and for
            a pattern `offsets` (in steps) and `baselines`, each by parameter.
    """
    given = {"fiducial": fiducial_values or {}, "steps": steps or {}, "labels": labels or {}}
    source = SummariesSource.checked(path=str(path), **given, **layout)
    return read_source(source.model_copy(update={"volume": volume}))


def read_source(source: SummariesSource) -> Summaries:
    """The summaries that `source` describes. Errors name its path, or the file at fault."""
    try:
        summaries = _read(source)
        parameters = {
            name: replace(
                known,
                step=_step(summaries, name, source.steps.get(name)) or known.step,
                fiducial=_agreed(f"the fiducial {name}", known.fiducial, source.fiducial.get(name)),
                label=source.labels.get(name, known.label),
            )
            for name, known in _in_order(summaries, source).items()
        }
        volume = _agreed("the volume", summaries.volume, source.volume)
        summaries = replace(summaries, parameters=parameters, volume=volume)
        return _as_quijote(summaries, source) if source.suite else summaries
    except InputError as error:
        start = str(Path(source.path).expanduser()).partition("{")[0]
        if str(error).startswith(source.path) or (start and str(error).startswith(start)):
            raise
        raise InputError(f"{source.path}: {error}") from error


def _read(source: SummariesSource) -> Summaries:
    path = Path(source.path).expanduser()
    suffix = path.suffix.lower()
    if source.is_pattern:
        summaries = summaries_from_files(source)
        return replace(summaries, provenance={"source": source.path, **summaries.provenance})
    if path.is_dir() or suffix == ".npy":
        raise InputError(f"one {'folder' if path.is_dir() else 'array'} is not a suite. {LAYOUTS}")
    if not path.is_file():
        raise InputError("no such file")
    if suffix in (".h5", ".hdf5") and (source.x is not None or source.y):
        raise InputError("`x` and `y` are for files and tables with one row for each bin")
    if suffix in (".h5", ".hdf5"):
        try:
            return read_hdf5(path)
        except (KeyError, OSError) as error:
            raise InputError(f"the file is damaged ({error})") from error
    summaries = (read_npz if suffix == ".npz" else summaries_from_table)(path, source)
    for name, by_offset in summaries.variations.items():
        _check_not_values(name, list(by_offset), source)
    return replace(summaries, provenance={"source": path.name, **summaries.provenance})


def _in_order(summaries: Summaries, source: SummariesSource) -> Mapping[str, Parameter]:
    """Parameters that only displaced runs move come last, in the order of the fiducial values."""
    parameters, alone = summaries.parameters, {*summaries.variations, *summaries.mean_derivatives}
    names = [*filter(alone.__contains__, parameters), *source.fiducial, *parameters]
    return {name: parameters[name] for name in names if name in parameters}


def _check_not_values(name: str, offsets: list[float], source: SummariesSource) -> None:
    """Refuse a parameter's value where its offset belongs, which makes errors far too large."""
    # Where no fiducial value is given, a parameter with a usual name has about its usual value.
    fiducial = source.fiducial.get(name, quijote.FIDUCIAL_VALUES.get(name, 0))
    for offset in offsets:
        mirrored = any(math.isclose(offset, -other, rel_tol=1e-3) for other in offsets)
        meant = abs(offset) <= _LONGEST_OFFSET * source.steps.get(name, 0)
        if abs(offset - fiducial) < _NEAR_FIDUCIAL * abs(fiducial) and not (mirrored or meant):
            raise InputError(
                f"{offset:g} looks like a value of {name}, not an offset: subtract the fiducial "
                f"value from it. If {name} was really moved that far, say so with its step "
                f"(`parameters`, or --step {name}={abs(offset):g})"
            )


def _as_quijote(summaries: Summaries, source: SummariesSource) -> Summaries:
    """Add what is known of Quijote, where the user said nothing."""
    parameters = {}
    for name, one in summaries.parameters.items():
        usual = name not in source.steps and quijote.STEPS.get(name) in summaries.variations.get(
            name, ()
        )
        parameters[name] = replace(
            one,
            step=quijote.STEPS[name] if usual else one.step,
            fiducial=quijote.FIDUCIAL_VALUES.get(name) if one.fiducial is None else one.fiducial,
        )
    whole_boxes = None if "{subbox" in source.path else quijote.VOLUME
    return replace(summaries, parameters=parameters, volume=summaries.volume or whole_boxes)


def _agreed(what: str, stored: float | None, given: float | None) -> float | None:
    if stored is not None and given is not None and not math.isclose(stored, given, rel_tol=1e-5):
        raise InputError(f"{what} is {stored:g} in the file, but was given as {given:g}")
    return given if stored is None else stored


def _step(summaries: Summaries, name: str, given: float | None) -> float | None:
    if given is None or name not in summaries.variations:
        return given
    offsets = summaries.variations[name]
    for offset in offsets:
        if offset and math.isclose(abs(offset), given, rel_tol=1e-3):
            return abs(offset)
    listed = ", ".join(f"{offset:g}" for offset in offsets)
    raise InputError(f"the step of {name}, {given:g}, is not one of its offsets ({listed})")
