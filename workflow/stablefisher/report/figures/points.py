"""The statistic's points: their values, response, diagnostics and covariance (Figures 1, 4, 5)."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from stablefisher.arrays import Bools, Floats, Ints, has_several, ranks, thinned
from stablefisher.estimator.matrices import correlation, sample_covariance
from stablefisher.fisher.options import Line
from stablefisher.fisher.result import Cuts, PaperEstimate
from stablefisher.forecasts.analysis import Analysis
from stablefisher.forecasts.record import point_names
from stablefisher.report.figures.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PINK,
    arrange,
    log_ticks,
    panels,
)
from stablefisher.suite.join import spans
from stablefisher.suite.model import Suite, offset_at_step
from stablefisher.text.labels import mixed_label, text_label
from stablefisher.text.numbers import exact, number

_SIDES = {1: ("from +Δ", ORANGE), -1: ("from −Δ", GREEN)}
_NOISIEST = 5  # times the usual noise of a derivative: the most that its axis makes room for
_DASHES = ("-", "--", ":", "-.")
_MOST_DOTS = 300  # among points with several coordinates
_SCALE_TICKS = 4
_MOST_NAMES, _MOST_CELLS = 16, 600  # along a matrix's side


def response_figure(analysis: Analysis, statistic: str) -> Figure:
    """The statistic with its scatter, and its derivative by each parameter (Figure 1)."""
    part, result = analysis.parts[statistic], analysis.result
    span, rows = spans(analysis.parts)[statistic], analysis.fiducial(statistic)
    mean, scatter = rows.mean(axis=0), rows.std(axis=0, ddof=1)
    has_full = 0 in part.other_subsamples and len(part.fiducial) > 1
    full = part.with_subsamples(0) if has_full else None
    every = zip(result.parameters, analysis.labels, result.steps, strict=True)
    moved = [(name, label, step) for name, label, step in every if name in part.parameters]
    figure, (first, *others) = panels(1 + len(moved), height=2.25)

    if full:
        _curves(first, full, full.fiducial.mean(axis=0), PINK, full.fiducial.std(axis=0, ddof=1))
    if result.mean is None:  # mean derivatives beside a matrix
        _curves(first, part, scatter, INK)
        first.set_ylabel("scatter")
    else:
        _statistic(first, part, mean, scatter)

    # A logarithm needs curves that keep their sign.
    signs = [set(np.sign(mean[curve])) - {0} for curve in part.curves]
    logarithmic = result.mean is not None and all(len(own) <= 1 for own in signs)
    unit = mean if logarithmic else scatter
    unit = np.where((unit != 0) & result.in_range[span], unit, np.nan)
    legend = {f"mean of {part.subsamples} sub-samples" if part.subsamples else "fiducial": INK}
    legend |= {"full sample": PINK} if full else {}
    for axes, (name, label, step) in zip(others, moved, strict=True):
        slope, noise = result.slopes[name][span] / unit, result.slope_errors[name][span] / unit
        _curves(axes, part, slope, BLUE, abs(noise), lw=1.4)
        legend["fitted derivative"] = BLUE
        # The differences can be far wilder than the fit, which is what must stay legible.
        limits = _limits(slope, abs(noise))
        for sign, difference in _differences(part, name, step).items():
            title, colour = _SIDES[sign]
            _curves(axes, part, difference / unit, colour, lw=0.6)
            legend[title] = colour
        axes.axhline(0, color=GREY, lw=0.5)
        axes.set_ylim(limits)
        # Without brackets, a parameter's unit would read as that of the derivative.
        symbol = f"({label.mathtext})" if label.mathtext.endswith("]") else label.mathtext
        by = rf"$\,/\,\partial\,${symbol}"
        axes.set_ylabel(rf"$\partial \ln S${by}" if logarithmic else rf"$\partial S${by} / scatter")

    for axes in (first, *others):
        axes.set_xlabel(mixed_label(part.x_axis.label).mathtext)
        if _has_several(part):
            _mark_scales(axes, part, _abscissae(part))
        elif part.x_axis.log and (part.x > 0).all():
            axes.set_xscale("log")
            log_ticks(axes.xaxis, most=4)
    keys = [Line2D([], [], color=colour, label=text) for text, colour in legend.items()]
    if 1 < len(part.curves) <= len(_DASHES) and not _has_several(part):
        named = zip(_curve_names(part), _DASHES, strict=False)
        keys += [Line2D([], [], color=GREY, ls=dashes, label=name) for name, dashes in named]
    arrange(figure, keys)
    return figure


def _statistic(axes: Axes, part: Suite, mean: Floats, scatter: Floats) -> None:
    shown = np.where(mean != 0, mean, np.nan) if part.y_axis.log else mean
    _curves(axes, part, shown, INK, scatter)
    axes.set_ylabel(mixed_label(part.y_axis.label).mathtext)
    if part.y_axis.log and (mean < 0).any():
        _signed_log(axes, shown)
    elif part.y_axis.log and (mean > 0).any():
        axes.set_yscale("log")
        axes.set_ylim(np.nanmin(shown) / 2, np.nanmax(shown + scatter) * 1.5)
        log_ticks(axes.yaxis)


def _limits(values: Floats, errors: Floats) -> tuple[float, float]:
    """The ends of an axis that holds 0, and all but the noisiest points with their errors."""
    known = np.isfinite(values)
    if known.any():
        known &= errors <= _NOISIEST * np.median(errors[known]) + 0.1 * abs(values)
    low = (values - errors)[known].min(initial=0)
    high = (values + errors)[known].max(initial=0)
    margin = 0.15 * (high - low) or 1.0
    return low - margin, high + margin


def _has_several(part: Suite) -> bool:
    return part.coordinates is not None and has_several(part.coordinates)


def _abscissae(part: Suite) -> Floats:
    """Where each point is drawn.

    Points with several coordinates stand in a row, curve after curve, in the order of their largest
    coordinate and then of their next. That is how papers draw a bispectrum.
    """
    if part.coordinates is None or not _has_several(part):
        return part.x
    largest_first = np.sort(part.coordinates)[:, ::-1]
    x, start = np.zeros(part.n_points), 0
    for curve in part.curves:
        order = ranks(*largest_first[curve].T, *part.coordinates[curve].T)
        x[curve] = start + order
        start += len(curve)
    return x


def _mark_scales(axes: Axes, part: Suite, x: Floats) -> None:
    """Label such a row of points with their largest coordinate, and name its curves."""
    order = np.argsort(x)
    places = np.linspace(0, len(x), 2 * _SCALE_TICKS + 1)[1::2].astype(int)
    labels = [number(scale, digits=2).text for scale in part.x[order[places]]]
    axes.set_xticks(places, labels)
    if part.x_axis.label == "coordinate":  # of summaries whose axes were not named
        axes.set_xlabel("points, in order of scale")
    else:
        axes.set_xlabel(f"points, by their largest {axes.get_xlabel()}")
    if 1 < len(part.curves) <= len(_DASHES):
        height = axes.get_xaxis_transform()
        for curve, name in zip(part.curves, _curve_names(part), strict=True):
            axes.text(x[curve].mean(), 0.97, name, transform=height, ha="center", va="top")
        for curve in part.curves[1:]:
            axes.axvline(x[curve].min() - 0.5, color=GREY, lw=0.5)


def _signed_log(axes: Axes, values: Floats) -> None:
    """A y axis that is logarithmic on both sides of zero, as multipoles need."""
    powers = np.log10(np.nanpercentile(abs(values), [25, 100]))
    powers = np.arange(np.floor(powers[0]), np.ceil(powers[1]) + 1)
    stride = -(-len(powers) // 4)
    axes.set_yscale("symlog", linthresh=10 ** powers[0], linscale=stride)
    bottom = min(2 * np.nanmin(values), -(10 ** powers[0]))
    top = max(2 * np.nanmax(values), 10 ** powers[0])
    ticks = [0, *10 ** powers[::stride], *-(10 ** powers[::stride])]
    axes.set_yticks([tick for tick in ticks if bottom <= tick <= top])
    axes.set_yticks([], minor=True)
    axes.set_ylim(bottom, top)
    axes.axhline(0, color=GREY, lw=0.5)


def _curve_names(part: Suite) -> list[str]:
    """What the names of each curve's points have in common, such as P2, or else its number."""
    names = [re.split(r"[: ,]", name)[0] for name in part.point_names or ()]
    shared = [{names[point] for point in curve if names} for curve in part.curves]
    if all(len(own) == 1 for own in shared) and len(set(names)) == len(shared):
        return [text_label(own.pop()).mathtext for own in shared]
    return [f"curve {k}" for k in range(1, len(shared) + 1)]


def _differences(part: Suite, name: str, step: float) -> dict[int, Floats]:
    """By sign of the offset, the mean slope over one step from the fiducial, in shared seeds."""
    axis = part.axis(name)
    differences = {}
    for offset, rows in axis.items():
        if 0.0 in axis and offset_at_step([offset], step):
            _, moved, still = np.intersect1d(
                part.realizations[rows], part.realizations[axis[0.0]], return_indices=True
            )
            if len(moved):
                change = part.values[rows[moved]] - part.values[axis[0.0][still]]
                differences[1 if offset > 0 else -1] = change.mean(axis=0) / offset
    return differences


def _curves(
    axes: Axes,
    part: Suite,
    y: Floats,
    colour: str,
    error: Floats | None = None,
    lw: float = 1.2,
) -> None:
    """A line and a band for each curve. A few, such as multipoles, differ in their dashes."""
    x, curves = _abscissae(part), part.curves
    dashed = len(curves) <= len(_DASHES) and not _has_several(part)
    if _has_several(part):
        curves = [curve[np.argsort(x[curve])] for curve in curves]
        lw *= 0.7 if len(x) <= _MOST_DOTS else 0.25

    def broken(values: Floats) -> Floats:
        return np.concatenate([np.append(values[curve], np.nan) for curve in curves])

    marker = "." if any(len(curve) == 1 for curve in curves) else ""
    lines = [(x[curve], y[curve]) for curve in curves] if dashed else [(broken(x), broken(y))]
    for line, dashes in zip(lines, _DASHES, strict=False):
        axes.plot(*line, ls=dashes, color=colour, lw=lw, marker=marker, zorder=2 + lw)
    if error is not None:
        low, high = broken(y - error), broken(y + error)
        axes.fill_between(broken(x), low, high, color=colour, alpha=0.22, lw=0)


def plane_figure(analysis: Analysis, statistic: str) -> Figure:
    """Figure 4: each point in the X–Y plane, coloured by Z, with the cuts."""
    result, span = analysis.result, spans(analysis.parts)[statistic]
    assert result.paper is not None
    cuts = next((one for one in result.paper.cuts if one.block == statistic), None)
    valid = np.isin(span, span if cuts is None else cuts.valid)
    chosen = np.isin(span, result.paper.points)
    every = zip(result.parameters, analysis.labels, strict=True)
    moved = {name: label for name, label in every if name in analysis.parts[statistic].parameters}
    every_z = np.concatenate([result.diagnostics[name].Z[span] for name in moved])
    colours = _z_colours(every_z, cuts)

    figure, all_axes = panels(len(moved), height=2.4)
    for axes, (name, label) in zip(all_axes, moved.items(), strict=True):
        measures = result.diagnostics[name]
        line = cuts.lines.get(name) if cuts else None
        x, y, z = measures.X[span], measures.Y[span], measures.Z[span]
        shade = colours.to_rgba(np.clip(z, colours.norm.vmin, colours.norm.vmax))
        _plane(axes, x, y, shade, valid, chosen, line)
        mark = "^s" if measures.setup == "differences" else ""
        axes.set(xlabel=f"$X{mark}$", ylabel=f"$Y{mark}$", title=label.mathtext)

    if np.isfinite(every_z).any():
        bar = figure.colorbar(colours, ax=all_axes, label="$Z$", extend="max", aspect=25, pad=0.02)
        log_ticks(bar.ax.yaxis)
        if cuts and np.isfinite(cuts.z_max):
            bar.ax.axhline(cuts.z_max, color=ORANGE, lw=2)
            bar.set_label(f"$Z$  (cut at {number(cuts.z_max, digits=3).latex})")
    cut = (result.in_range[span] & ~valid).sum()
    legend = [
        Line2D([], [], ls="", marker="o", color=GREY, label=f"valid ({valid.sum()})"),
        Line2D([], [], ls="", marker="o", mec=GREY, mfc="none", label=f"cut ({cut})"),
        Line2D([], [], ls="", marker="o", ms=7, mec=ORANGE, mfc="none", label="selected"),
    ]
    if cuts is None:
        legend = legend[-1:]
        legend[0].set_label("the given points")
    arrange(figure, legend)
    return figure


def _plane(
    axes: Axes, x: Floats, y: Floats, shade: Floats, valid: Bools, chosen: Bools, line: Line | None
) -> None:
    drawn, has_x = np.isfinite(y), np.isfinite(x)
    if not drawn.any():
        axes.set(xticks=[], yticks=[])
        axes.text(0.5, 0.5, "no point responds", ha="center", va="center", color=GREY)
        return
    edge = 1.15 * x[has_x].max(initial=0) or 1.0
    x = np.where(has_x, x, edge)
    for rows, marker in ((drawn & has_x, "o"), (drawn & ~has_x, ">")):
        faces = shade[rows].copy()
        faces[~valid[rows], 3] = 0
        axes.scatter(
            x[rows],
            y[rows],
            s=13,
            facecolors=faces,
            marker=marker,
            edgecolors=shade[rows].tolist(),
            lw=0.7,
        )
    axes.plot(x[chosen & drawn], y[chosen & drawn], "o", ms=7, mfc="none", mec=ORANGE, mew=0.6)
    if not has_x.any():
        axes.set_xlim(0, 1.05)
        axes.set_xticks([edge], ["undefined"])
    elif line:
        ends = np.array(axes.get_xlim())
        axes.set(xlim=tuple(ends), ylim=axes.get_ylim())
        axes.plot(ends, line.intercept + line.slope * ends, ":", color=INK)


def _z_colours(z: Floats, cuts: Cuts | None) -> ScalarMappable:
    known = z[np.isfinite(z) & (z > 0)]
    low, high = np.percentile(known, [2, 90]) if len(known) else (1.0, 1.0)
    if cuts and np.isfinite(cuts.z_max):
        low, high = min(low, cuts.z_max / 1.5), max(min(high, 5 * cuts.z_max), 1.5 * cuts.z_max)
    return ScalarMappable(LogNorm(low, max(high, 2 * low)), "viridis")


def correlation_figure(analysis: Analysis) -> Figure:
    """The correlation matrix of the points that lie within the range, and vary."""
    points = np.flatnonzero(analysis.result.in_range & (np.ptp(analysis.rows, axis=0) > 0))
    points = points[thinned(len(points), _MOST_CELLS)]
    return _matrices(analysis, points, {"": sample_covariance(analysis.rows[:, points])})


def papers_matrices(analysis: Analysis, paper: PaperEstimate) -> Figure:
    """Figure 5: the covariance of the paper's points, and its inverse."""
    scaled = correlation(paper.point_covariance)
    inverse = np.linalg.pinv(scaled).astype(np.float64)
    both = {"normalized covariance": scaled, "normalized inverse": inverse}
    return _matrices(analysis, paper.points, both)


def _matrices(analysis: Analysis, points: Ints, matrices: Mapping[str, Floats]) -> Figure:
    """Matrices of those points by their titles, each scaled to a unit diagonal."""
    parts = analysis.parts
    curves = np.zeros(analysis.joint.n_points)  # the first point of each one's curve
    for part, span in zip(parts.values(), spans(parts).values(), strict=True):
        for curve in part.curves if len(part.curves) <= len(_DASHES) else [np.arange(len(span))]:
            curves[span.start + curve] = span.start + curve[0]
    borders = np.flatnonzero(np.diff(curves[points])) + 0.5
    ticks, names = _matrix_ticks(list(parts.values()), points)
    coordinates = dict.fromkeys(mixed_label(part.x_axis.label).mathtext for part in parts.values())
    label = ", then ".join(coordinates)
    if len(parts) > 1:
        label = f"{text_label(', then '.join(parts)).mathtext}, by {label}"

    figure, all_axes = panels(len(matrices), height=2.85 if len(matrices) > 1 else 3.4)
    for axes, (title, matrix) in zip(all_axes, matrices.items(), strict=True):
        image = axes.imshow(
            correlation(matrix),
            cmap="RdBu_r",
            vmin=-1,
            vmax=1,
            origin="lower",
            interpolation="none",
        )
        axes.set_xticks(ticks, names, rotation=90, size=7.5)
        axes.set_yticks(ticks, names, size=7.5)
        axes.tick_params(length=0, labelleft=axes is all_axes[0])
        axes.set(title=title, xlabel=label, aspect="auto")
        for border in borders if len(borders) < _MOST_NAMES else ():
            axes.axhline(border, color=INK, lw=0.7)
            axes.axvline(border, color=INK, lw=0.7)
    bar = figure.colorbar(image, ax=all_axes, aspect=25, pad=0.02, ticks=[-1, -0.5, 0, 0.5, 1])
    bar.set_label("correlation" if len(matrices) == 1 else "")
    arrange(figure)
    return figure


def _matrix_ticks(parts: Sequence[Suite], points: Ints) -> tuple[Floats, list[str]]:
    """Round coordinates along one long and evenly spaced curve, or else some points' names."""
    if len(parts) == 1 and len(points) > _MOST_NAMES and not parts[0].point_names:
        x = parts[0].x[points]
        if not _has_several(parts[0]) and np.diff(x).max() < 2.5 * np.diff(x).min():
            round_ = MaxNLocator(7, steps=[1, 2, 5]).tick_values(x[0], x[-1])
            values = [value for value in round_ if x[0] <= value <= x[-1]]
            return np.interp(values, x, np.arange(len(x))), [exact(v).latex for v in values]
    every = [name.partition(" (curve")[0] for part in parts for name in point_names(part)]
    ticks = thinned(len(points), _MOST_NAMES)
    names = [re.sub(r"(.{30}).+", r"\1…", every[point]) for point in points[ticks]]
    return ticks.astype(float), [text_label(name).mathtext for name in names]
