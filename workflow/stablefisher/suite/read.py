"""A suite from any layout: the project's own file, or a user's table, arrays or files."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.suite import quijote
from stablefisher.suite.arrays import matrix_suite, read_npz
from stablefisher.suite.external import check_no_identifier, check_step
from stablefisher.suite.hdf5 import read_hdf5
from stablefisher.suite.model import Parameter, Suite, offset_at_step, tolerance
from stablefisher.suite.numbers import load_numbers
from stablefisher.suite.pattern import read_pattern
from stablefisher.suite.source import LAYOUTS, SummariesSource
from stablefisher.suite.table import read_table_layout
from stablefisher.text.labels import Axis


def read_summaries(path: str | Path, **options: Any) -> Suite:
    """Read a statistic's values over a suite of simulations, in any layout of summaries.

    Args:
        path: A table, an `.npz` file or the workflow's own HDF5 file. For one text or `.npy` file
            for each simulation, it is a pattern with `{cosmology}` and `{seed}`. For one file for
            each cosmology, it has `{cosmology}` alone.
        **options: What the files don't say. Any key of the config's `summaries` will do, such as
            `volume`, `x`, `y`, `runs` or `function`.
            `fiducial` (or `fiducial_values`), `steps` and `labels`
            are by parameter, and may name some that the file doesn't have. A pattern also takes
            `offsets` and `baselines` by parameter, and `fiducial_seeds` and `varied_seeds` such as
            "0-499", as the command does. `run_columns` and `ignore_columns` are as in a config.

    Returns:
        The suite, which `forecast` takes.

    Raises:
        InputError: if the files can't be used. The message names the file and the cause.

    Examples:
        >>> import tempfile
        >>> import numpy as np
        >>> import stablefisher as sf
        >>> boxes = np.random.default_rng(0).normal(size=(500, 4))
        >>> with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        ...     moved = [boxes[:20] - 0.5, boxes[:20] + 0.5]
        ...     np.savez(file, fiducial=boxes, Om=moved, Om_offsets=[-0.01, 0.01])
        ...     suite = sf.read_summaries(file.name, volume=1e9)
        >>> sf.forecast(suite, survey_volume=4e9).sigma.round(3)
        array([0.005])
    """
    if "fiducial_values" in options and "fiducial" not in options:
        options["fiducial"] = options.pop("fiducial_values")
    given = {key: value for key, value in options.items() if value is not None}
    source = SummariesSource.checked(path=str(path), **given)
    source.check_options()
    return read_source(source)


def read_source(source: SummariesSource, measured: Mapping[Path, Floats] | None = None) -> Suite:
    """The suite that `source` describes. Errors name its path, or the file at fault.

    `measured` has what its function gave for each file, if the workflow has already called it.
    """
    try:
        suite = _read(source, measured)
        x, y = source.axes or (suite.x_axis.label, suite.y_axis.label)
        unvaried = {k: v for k, v in source.values.items() if k not in suite.parameters}
        return replace(
            suite,
            parameters={name: _described(suite, name, source) for name in suite.parameters},
            constants={**suite.constants, **unvaried},
            volume=_volume(suite, source),
            x_axis=replace(suite.x_axis, label=x),
            y_axis=replace(suite.y_axis, label=y),
        )
    except InputError as error:
        start = str(Path(source.path).expanduser()).partition("{")[0]
        if str(error).startswith(source.path) or (start and str(error).startswith(start)):
            raise
        raise InputError(f"{source.path}: {error}") from error


def _read(source: SummariesSource, measured: Mapping[Path, Floats] | None) -> Suite:
    path = Path(source.path).expanduser()
    suffix = path.suffix.lower()
    if source.realizations:
        file = load_numbers(path)
        file.require_numbers(range(file.values.shape[1]))
        suite = matrix_suite(file.values, source.realizations)
        return replace(suite, provenance={"source": path.name})
    if source.is_pattern:
        return _completed(read_pattern(source, measured), source)
    if path.is_dir() or suffix == ".npy":
        raise InputError(f"one {'folder' if path.is_dir() else 'array'} is not a suite. {LAYOUTS}")
    if not path.is_file():
        raise InputError("no such file")
    if suffix in (".h5", ".hdf5"):
        return _read_our_file(path, source)
    suite = (read_npz if suffix == ".npz" else read_table_layout)(path, source)
    suite = replace(suite, provenance={"source": path.name, **suite.provenance})
    return _completed(suite, source)


def _completed(suite: Suite, source: SummariesSource) -> Suite:
    """A user's suite, checked, with the axes that its figures have by default."""
    check_no_identifier(suite)
    x = suite.x_axis
    if suite.coordinates is not None:
        named = [name for name in map(str, source.x or ()) if not name.isdecimal()]
        if x.label == "point":  # no header names the coordinate
            x = Axis(named[0] if len(named) == 1 else "coordinate")
        x = replace(x, log=_is_wide(suite.x))
    y = replace(suite.y_axis, log=len(suite.values) > 0 and _is_wide(suite.values.mean(axis=0)))
    return replace(suite, x_axis=x, y_axis=y)


def _is_wide(values: Floats) -> bool:
    """Whether values are better drawn on a logarithmic axis."""
    return bool(values.min() > 0 and values.max() > 4 * np.median(values))


def _read_our_file(path: Path, source: SummariesSource) -> Suite:
    if source.x is not None or source.y:
        raise InputError("`x` and `y` are for files and tables with one row for each bin")
    try:
        suite = read_hdf5(path)
    except (KeyError, OSError) as error:
        raise InputError(f"the file is damaged ({error})") from error
    for name, stored in suite.parameters.items():
        if source.steps.get(name) != stored.step:
            check_step(name, suite.axis(name), source.steps.get(name))
    return suite


def _described(suite: Suite, name: str, source: SummariesSource) -> Parameter:
    """A parameter as the file has it, with what the user says of it or is known of Quijote."""
    stored = suite.parameters[name]
    known, given = stored.fiducial, source.fiducial.get(name)
    near = tolerance(stored.step, known)
    if known is not None and given is not None and abs(known - given) > near:
        raise InputError(
            f"the fiducial {name} is {known:g} in the file, but was given as {given:g}"
        )
    step = source.steps.get(name)
    if step:
        step = offset_at_step(suite.axis(name), step) or step
    elif source.suite and name in quijote.STEPS:
        step = offset_at_step(suite.axis(name), quijote.STEPS[name])
    return replace(
        stored,
        step=step or stored.step,
        fiducial=source.values.get(name) if known is None else known,
        label=source.labels.get(name, stored.label),
    )


def _volume(suite: Suite, source: SummariesSource) -> float | None:
    stored, given = suite.volume, source.volume
    if stored and given and not math.isclose(stored, given, rel_tol=1e-5):
        raise InputError(f"the volume is {stored:g} in the file, but was given as {given:g}")
    whole_quijote_boxes = source.suite and "{subbox" not in source.path
    return stored or given or (quijote.VOLUME if whole_quijote_boxes else None)
