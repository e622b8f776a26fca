"""The statistic's points: their values, response, diagnostics and covariance (Figures 1, 4, 5)."""

import re
from functools import reduce

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from stablefisher.arrays import Bools, Floats, Ints, has_several, ranks, thinned
from stablefisher.fisher.options import Line
from stablefisher.fisher.result import Cuts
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
    say,
)
from stablefisher.suite.join import spans
from stablefisher.suite.matching import offset_at_step
from stablefisher.suite.model import Suite
from stablefisher.text.labels import mixed_label, text_label
from stablefisher.text.numbers import exact, number

_EXAMPLES = 3  # single realizations drawn, as in Figure 1
_DASHES = ("-", "--", ":", "-.")
_MOST_DOTS = 300  # among points with several coordinates
_SCALE_TICKS = 4
_MOST_NAMES = 26  # of points along a matrix's side


def response_figure(analysis: Analysis, statistic: str) -> Figure:
    """Figure 1: the statistic with its scatter, and how each parameter moves it."""
    part = analysis.parts[statistic]
    full = part.with_subsamples(0) if 0 in part.other_subsamples else None
    used = _own(analysis.result.points, spans(analysis.parts)[statistic])
    every = zip(analysis.parameters, analysis.labels, analysis.result.steps, strict=True)
    # A free amplitude has no runs to show, and a hypercube has none along an axis.
    own = [
        (name, label, step, _shifts(part, name, step))
        for name, label, step in every
        if name in part.parameters
    ]
    moved = [(name, label, step, shifts) for name, label, step, shifts in own if shifts]
    figure, (first, *others) = panels(1 + len(moved), height=2.25)

    x = _abscissae(part)
    size = 3.3 if len(used) <= 30 else 1.3
    mean, scatter = part.fiducial.mean(axis=0), part.fiducial.std(axis=0, ddof=1)
    shown = np.where(mean != 0, mean, np.nan) if part.y_axis.log else mean
    if full:
        _curves(first, full, full.fiducial.mean(axis=0), PINK, full.fiducial.std(axis=0, ddof=1))
    _curves(first, part, shown, INK, scatter)
    # Dots on most of many points would hide the curve, so the other panels alone show them.
    if len(used) <= _MOST_DOTS or not _has_several(part):
        first.plot(x[used], shown[used], "o", color=GREEN, ms=size, zorder=4)
    first.set_ylabel(mixed_label(part.y_axis.label).mathtext)
    if part.y_axis.log and (mean < 0).any():
        _signed_log(first, shown)
    elif part.y_axis.log and (mean > 0).any():
        first.set_yscale("log")
        first.set_ylim(np.nanmin(shown) / 2, np.nanmax(shown + scatter) * 1.5)
        log_ticks(first.yaxis)

    for axes, (name, label, step, shifts) in zip(others, moved, strict=True):
        _response(axes, part, shifts, _shifts(full, name, step) if full else {})
        rug = axes.get_xaxis_transform()
        axes.plot(x[used], np.full(len(used), 0.035), "o", color=GREEN, ms=size, transform=rug)
        axes.set_title(f"{label.mathtext},  Δ = {exact(step).latex}")
        axes.set_ylabel("shift / scatter")
    for axes in (first, *others):
        axes.set_xlabel(mixed_label(part.x_axis.label).mathtext)
        if _has_several(part):
            _mark_scales(axes, part, x)
        elif part.x_axis.log and (part.x > 0).all():
            axes.set_xscale("log")
            log_ticks(axes.xaxis, most=4)

    kinds = {f"mean of {part.subsamples} sub-samples" if part.subsamples else "fiducial": INK}
    kinds |= {"full sample": PINK} if full else {}
    kinds |= {"+Δ": ORANGE, "−Δ": BLUE} if moved else {}
    legend: list[Artist] = [Line2D([], [], color=c, label=text) for text, c in kinds.items()]
    legend.append(Line2D([], [], color=GREEN, marker="o", ls="", label="points used"))
    if 1 < len(part.curves) <= len(_DASHES) and not _has_several(part):
        named = zip(_curve_names(part), _DASHES, strict=False)
        legend += [Line2D([], [], color=GREY, ls=dashes, label=name) for name, dashes in named]
    arrange(figure, legend)
    return figure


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


def _response(
    axes: Axes, part: Suite, by_sign: dict[int, Floats], of_full_sample: dict[int, Floats]
) -> None:
    axes.axhline(0, color=GREY, lw=0.5)
    means = []
    for sign, shifts in by_sign.items():
        colour, error = ORANGE if sign > 0 else BLUE, None
        if len(shifts) > 1:
            error = shifts.std(axis=0, ddof=1) / np.sqrt(len(shifts))
            for one in () if _has_several(part) else shifts[:_EXAMPLES]:
                _curves(axes, part, one, colour, lw=0.4, alpha=0.45)
        means.append(shifts.mean(axis=0))
        _curves(axes, part, means[-1], colour, error, lw=1.4)
    for shifts in of_full_sample.values():
        _curves(axes, part, shifts.mean(axis=0), PINK, lw=0.7)
    # Single realizations can be far wilder than the mean, which is what must stay legible.
    reach = np.nanmax(np.abs(means), initial=0)
    if reach:
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, -2.5 * reach), min(high, 2.5 * reach))


def _shifts(part: Suite, name: str, step: float) -> dict[int, Floats]:
    """By sign of the offset: each realization's shift at ±Δ, over the fiducial scatter."""
    varies = np.ptp(part.fiducial, axis=0) > 0
    scatter = np.where(varies, part.fiducial.std(axis=0, ddof=1), np.nan)
    if name in part.mean_derivatives:
        return {1: step * part.mean_derivatives[name][np.newaxis] / scatter}
    # Runs off the axes have no shift of their own to draw.
    axis = part.axis(name)
    ends = {1 if x > 0 else -1: rows for x, rows in axis.items() if offset_at_step([x], step)}
    drawn = {0: axis[0.0], **ends} if 0.0 in axis else ends
    if len(drawn) < 2:
        return {}
    realizations = part.realizations
    shared = reduce(np.intersect1d, [realizations[rows] for rows in drawn.values()])
    if not len(shared):
        return {}
    values = {
        k: part.values[rows[np.isin(realizations[rows], shared)]] for k, rows in drawn.items()
    }
    centre = values[0] if 0 in values else (values[-1] + values[1]) / 2
    return {sign: (values[sign] - centre) / scatter for sign in ends}


def _curves(
    axes: Axes,
    part: Suite,
    y: Floats,
    colour: str,
    error: Floats | None = None,
    lw: float = 1.2,
    alpha: float = 1.0,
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
        axes.plot(*line, ls=dashes, color=colour, lw=lw, alpha=alpha, marker=marker, zorder=2 + lw)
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
        say(axes, "no point responds")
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


def covariance_figure(analysis: Analysis) -> Figure:
    """Figure 5: the covariance of the numbers used and its inverse, each with a unit diagonal."""
    result = analysis.result
    correlation = _unit_diagonal(result.point_covariance)
    inverse = _unit_diagonal(np.linalg.inv(correlation).astype(float))
    matrices = {"covariance": correlation, "inverse": inverse}
    every = [name for part in analysis.parts.values() for name in point_names(part)]
    sizes = [piece.size for piece in result.pieces if piece.size]
    ticks = thinned(sum(sizes), _MOST_NAMES)
    borders = np.cumsum(sizes)[:-1] - 0.5
    if len(result.points) == sum(sizes):
        names = [text_label(every[point][:20]).mathtext for point in result.points[ticks]]
        starts = [span.start for span in spans(analysis.parts).values()]
        borders = np.flatnonzero(np.diff(np.searchsorted(starts, result.points, "right"))) + 0.5
        title = mixed_label(analysis.joint.x_axis.label).mathtext
    else:
        names = np.concatenate([np.arange(size) + 1 for size in sizes])[ticks].astype(str).tolist()
        title = result.pieces[0].kind
    if len(analysis.parts) > 1:
        used = (piece.statistic for piece in result.pieces if piece.size)
        title = text_label(", then ".join(used)).mathtext

    figure, all_axes = panels(2, height=2.85)
    for axes, (kind, matrix) in zip(all_axes, matrices.items(), strict=True):
        image = axes.imshow(
            matrix, cmap="RdBu_r", vmin=-1, vmax=1, origin="lower", interpolation="none"
        )
        axes.set_xticks(ticks, names, rotation=90, size=7.5)
        axes.set_yticks(ticks, names, size=7.5)
        axes.tick_params(length=0)
        axes.set(title=f"normalized {kind}", xlabel=title, aspect="auto")
        for border in borders:
            axes.axhline(border, color=INK, lw=0.7)
            axes.axvline(border, color=INK, lw=0.7)
    all_axes[1].set_yticks([])
    figure.colorbar(image, ax=all_axes, aspect=25, pad=0.02, ticks=[-1, -0.5, 0, 0.5, 1])
    arrange(figure)
    return figure


def _unit_diagonal(matrix: Floats) -> Floats:
    scale = np.sqrt(np.diag(matrix))
    return matrix / np.outer(scale, scale)


def _own(points: Ints, span: range) -> Ints:
    """Those of a joint vector's points that are in one statistic, counted from its first."""
    return points[(points >= span.start) & (points < span.stop)] - span.start
