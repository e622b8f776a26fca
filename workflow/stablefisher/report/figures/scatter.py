"""How the best estimate of each parameter scatters over the fiducial realizations."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from stablefisher.forecasts.analysis import Analysis
from stablefisher.report.figures.style import BLUE, INK, arrange, log_ticks, panels


def scatter_figure(analysis: Analysis) -> Figure:
    """A histogram for each parameter beside a Gaussian, on a scale that shows the tails."""
    scatter = analysis.result.scatter
    figure, all_axes = panels(len(analysis.labels), height=1.7)
    x = np.linspace(scatter.edges[0], scatter.edges[-1], 200)
    area = scatter.counts[0].sum() * np.diff(scatter.edges)[0]
    gaussian = area * np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)
    top = 4 * max(scatter.counts.max(), gaussian.max())
    for axes, label, counts, skewness in zip(
        all_axes, analysis.labels, scatter.counts, scatter.skewness, strict=True
    ):
        axes.stairs(counts, scatter.edges, fill=True, color=BLUE, alpha=0.45)
        axes.plot(x, gaussian, color=INK, lw=0.9)
        axes.set(yscale="log", ylim=(0.6, top), xlim=(x[0], x[-1]), ylabel="realizations")
        axes.set_xlabel(f"estimate of {label.mathtext} / σ")
        text = f"skewness {skewness:+.2f}".replace("-", "−")
        axes.text(0.03, 0.95, text, transform=axes.transAxes, va="top", size=8)
        log_ticks(axes.yaxis, most=4)
    legend = [
        Patch(color=BLUE, alpha=0.45, lw=0, label="fiducial realizations"),
        Line2D([], [], color=INK, lw=0.9, label="Gaussian"),
    ]
    arrange(figure, legend)
    return figure
