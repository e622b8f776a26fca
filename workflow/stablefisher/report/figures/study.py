"""A forecast under other numbers of sub-samples, or other polynomials (Figures 9 and 10)."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from stablefisher.fisher.result import PaperEstimate
from stablefisher.forecasts.analysis import Analysis
from stablefisher.forecasts.record import forecast_record
from stablefisher.forecasts.studies import Variant
from stablefisher.report.comparison import Comparison
from stablefisher.report.figures.contours import Gaussian
from stablefisher.report.figures.corner import Posterior, corner, shown_in
from stablefisher.report.figures.style import (
    INK,
    SERIES,
    arrange,
    house_style,
    log_range,
    log_ticks,
    new_figure,
    save,
)
from stablefisher.report.words import STUDIES
from stablefisher.text.numbers import UNBOUNDED

_LEGENDS = {"subsamples": "{} sub-samples", "order": "order {}"}


def draw_study(reference: Analysis, kind: str, study: Sequence[Variant], stem: Path) -> list[str]:
    """Save the paper's estimate under each variant, and its stability; return the files' stems."""
    others = cycle(SERIES)
    drawn = {
        one.label: (one.result.paper, INK if one.result is reference.result else next(others))
        for one in study
        if one.result and one.result.paper
    }
    # Variants that agree lie on top of each other, and dashes let the lower one show.
    posteriors = [
        Posterior(
            _LEGENDS[kind].format(label),
            Gaussian.of_estimate(reference.result.parameters, paper),
            colour,
            dashes="-" if colour == INK else "--",
        )
        for label, (paper, colour) in drawn.items()
    ]
    posteriors.sort(key=lambda posterior: posterior.colour != INK)
    with house_style():
        name, free = stem.name, reference.result.parameters
        shown = shown_in(Comparison({"": forecast_record(reference)}, free))
        stems = [save(corner(shown, posteriors), stem.parent, f"{name}-corner")]
        if reference.result.paper and reference.result.paper.convergence:
            stems.append(save(_stability(drawn, STUDIES[kind].choice), stem.parent, f"{name}-kl"))
        return stems


def _stability(drawn: dict[str, tuple[PaperEstimate, str]], choice: str) -> Figure:
    tests = [(paper.convergence, colour) for paper, colour in drawn.values() if paper.convergence]
    kl = np.array([test.kl[test.quoted] for test, _ in tests])
    low, high = log_range(kl)
    figure = new_figure(3.6, 3.4)
    axes = figure.add_subplot(yscale="log", ylim=(low, high), xlim=(-0.6, len(tests) - 0.4))
    for x, (percentiles, (_, colour)) in enumerate(zip(kl, tests, strict=True)):
        bottom, median, top = np.clip(percentiles, low / 2, 2 * high)
        axes.errorbar(
            x, median, [[median - bottom], [top - median]], fmt="o", color=colour, capsize=3
        )
        if np.isinf(percentiles[1]):
            edge = axes.get_xaxis_transform()
            axes.text(x, 0.93, UNBOUNDED, transform=edge, ha="center", size=7.5, color=colour)
    test = tests[0][0]
    axes.set_xticks(range(len(drawn)), list(drawn))
    axes.set_xlabel(choice.lower())
    axes.set_ylabel(
        rf"$D_\mathrm{{KL}}$ [bits], from {test.realizations[test.quoted]} realizations"
    )
    log_ticks(axes.yaxis, most=6)
    arrange(figure)
    return figure
