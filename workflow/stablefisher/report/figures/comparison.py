"""The plain corner plot of one or several forecasts, as a paper would print it."""

from collections.abc import Mapping, Sequence
from itertools import cycle

from matplotlib.figure import Figure

from stablefisher.report.columns import Record
from stablefisher.report.comparison import Comparison
from stablefisher.report.figures.contours import Gaussian
from stablefisher.report.figures.corner import Posterior, Shown, corner
from stablefisher.report.figures.lettering import figure_text
from stablefisher.report.figures.style import PALETTE


def posterior_of(label: str, record: Record, colour: str) -> Posterior:
    """Filled if the forecast has converged, and otherwise only dashed outlines."""
    converged = record["verdict"]["status"] == "converged"
    return Posterior(
        label, Gaussian.of_record(record), colour, converged, "-" if converged else "--"
    )


def comparison_figure(
    comparison: Comparison,
    labels: Mapping[str, str] | None = None,
    fiducial: Mapping[str, float] | None = None,
    colours: Sequence[str] = PALETTE,
    width: float | None = None,
) -> Figure:
    """`labels`, in mathtext, and `fiducial` take the place of the parameters' own."""
    shown = [
        Shown(
            name,
            (labels or {}).get(name, column.label.mathtext),
            (fiducial or {}).get(name, column.fiducial),
        )
        for name, column in comparison.parameters.items()
    ]
    posteriors = [
        posterior_of(figure_text(label), record, colour)
        for (label, record), colour in zip(comparison.records.items(), cycle(colours))
    ]
    return corner(shown, posteriors, width=width)
