"""`corner_plot`: the public function that draws forecasts for a paper."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.colors import is_color_like
from matplotlib.figure import Figure

from stablefisher.errors import InputError
from stablefisher.public.result import Result
from stablefisher.report.comparison import Comparison, Limits
from stablefisher.report.figures.corner import corner, posteriors_in
from stablefisher.report.figures.style import PALETTE, house_style
from stablefisher.report.records import Record, read_record, read_records, upgraded
from stablefisher.report.tables import comparison_table
from stablefisher.storage import write_text

File = str | os.PathLike[str]
Source = Result | File | tuple[File, str] | Record


def corner_plot(
    forecasts: Source | Mapping[str, Source],
    parameters: Sequence[str] | None = None,
    *,
    labels: Mapping[str, str] | None = None,
    fiducial: Mapping[str, float] | None = None,
    limits: Mapping[str, Limits] | None = None,
    colors: Sequence[Any] = PALETTE,
    width: float | None = None,
    table: File | None = None,
) -> Figure:
    r"""Draw the 68% and 95% contours of one or several forecasts, in a plain style for a paper.

    A converged forecast is filled, and any other has dashed outlines. Priors that all of them share
    are drawn in grey. The figure is independent of pyplot, and none of matplotlib's settings is
    changed.

    Args:
        forecasts: {label for the legend: forecast}, or one forecast, which gets no legend. A
            forecast is a result, a pair of the path of a
            forecast.json and a name in it, the path of one that holds a single forecast, or a
            record that was read from one. A path alone draws all the forecasts in that file.
            Labels may have mathematics between dollar signs.
        parameters: The free or derived parameters to show, in order. Any others stay marginalised
            over. By default all are shown but the nuisance parameters.
        labels: {parameter: axis label}, such as `{"Mnu": r"$M_\nu$ [eV]"}`.
        fiducial: {parameter: value} at the centre of its axis, in place of the forecasts' own. The
            axis of a parameter without a fiducial value shows the distance Δ from it.
        limits: {parameter: (low, high)}, the ends of its axis. An end that is None, or not given,
            is chosen so that the forecasts are visible, within the `allowed` values.
        colors: A matplotlib colour for each forecast in turn.
        width: The figure's width in inches. By default it is one column of a journal for up to two
            parameters, and at most two columns. It is wider if the labels would not fit otherwise.
        table: A file to write or replace, with the LaTeX table of `stablefisher corner --table`.

    Returns:
        The matplotlib figure. Its `axes` are the panels, row by row from the top left.

    Raises:
        InputError: if a forecast can't be read, or no forecast has one of the parameters.

    Warns:
        UserWarning: if a forecast has not converged or leaves a parameter unbounded, or if the
            forecasts differ in their volumes, free parameters, fiducial values or sub-sampling.

    Examples:
        >>> import numpy as np
        >>> import stablefisher as sf
        >>> boxes = np.random.default_rng(0).normal(size=(500, 4))
        >>> slopes = {"Om": np.array([90, 60, 30, 0]), "s8": np.array([40, 40, 40, 40])}
        >>> runs = {name: {x: boxes + x * slopes[name] for x in (-0.01, 0.01)} for name in slopes}
        >>> steps = {"Om": 0.01, "s8": 0.01}
        >>> figure = sf.corner_plot(
        ...     {
        ...         "three bins": sf.forecast(boxes, runs, steps, points=[0, 1, 2]),
        ...         "four bins": sf.forecast(boxes, runs, steps),
        ...     },
        ...     fiducial={"Om": 0.3175, "s8": 0.834},
        ... )
        >>> len(figure.axes)  # figure.savefig("corner.pdf") would save it
        3
    """
    wanted = [parameters] if isinstance(parameters, str) else parameters
    comparison = Comparison(_records(forecasts), wanted, labels, fiducial, limits)
    figure = draw_comparison(comparison, colors, width)
    if table:
        write_text(Path(table), comparison_table(comparison))
    cautions = comparison.cautions()
    if cautions:
        warnings.warn(" ".join(cautions), stacklevel=2)
    return figure


def draw_comparison(comparison: Comparison, colors: Sequence[Any], width: float | None) -> Figure:
    """Check a user's choices, which are as for `corner_plot`, and draw the figure."""
    colors = [colors] if isinstance(colors, str) else list(colors)
    wrong = [colour for colour in colors if not is_color_like(colour)]
    if wrong:
        raise InputError(f"{wrong[0]!r} is not one of matplotlib's colours")
    if len(colors) < len(comparison.records):
        raise InputError(f"give a colour for each of the {len(comparison.records)} forecasts")
    if width is not None and not 1 <= width <= 100:
        raise InputError(f"the width is in inches, from 1 to 100, and can't be {width}")
    with house_style():
        return corner(comparison, posteriors_in(comparison, colors), width)


def _records(forecasts: Any) -> dict[str, Record]:
    if isinstance(forecasts, str | os.PathLike):
        stored = read_records(forecasts)
        return dict(stored) if len(stored) > 1 else {"": _record(forecasts)}
    if isinstance(forecasts, Mapping) and not _is_record(forecasts):
        return {str(label): _record(source) for label, source in forecasts.items()}
    return {"": _record(forecasts)}


def _is_record(source: Any) -> bool:
    return isinstance(source, Mapping) and {"fisher", "sigma", "verdict"} <= source.keys()


def _record(source: Any) -> Record:
    match source:
        case Result():
            return source._record.value
        case str() | os.PathLike():
            return read_record(source, None)[1]
        case (str() | os.PathLike() as path, str() as name):
            return read_record(path, name)[1]
        case Mapping() if _is_record(source):
            return upgraded(source)
    raise InputError(
        f"a {type(source).__name__} is not a forecast. Give a result of `forecast`, the path of a "
        "forecast.json, a pair of that path and a name in it, or a dict of those by label"
    )
