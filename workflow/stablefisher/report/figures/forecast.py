"""The figures of one forecast."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path

from matplotlib.figure import Figure

from stablefisher.fisher.result import Convergence
from stablefisher.forecasts.analysis import Analysis
from stablefisher.forecasts.complete import CompleteForecast
from stablefisher.report.columns import Record, columns
from stablefisher.report.comparison import Comparison
from stablefisher.report.figures.contours import Gaussian
from stablefisher.report.figures.corner import (
    Posterior,
    corner,
    posterior_of,
    posteriors_in,
    shown_in,
)
from stablefisher.report.figures.points import (
    correlation_figure,
    papers_covariance_figure,
    plane_figure,
    response_figure,
)
from stablefisher.report.figures.runs import runs_figure
from stablefisher.report.figures.scan import scan_figures
from stablefisher.report.figures.style import BLUE, INK, ORANGE, PALETTE, SERIES, house_style, save
from stablefisher.report.figures.trust import (
    growth_figure,
    kl_figure,
    recovered_figure,
    scatter_figure,
    selections_figure,
)
from stablefisher.report.headline import verdict_figure
from stablefisher.report.words import DHAWALIKAR
from stablefisher.text.labels import text_label
from stablefisher.text.numbers import UNBOUNDED, number

Drawing = tuple[str, Callable[[], Figure]]  # a file's stem, and what draws it

_TO_PUBLISH = ("corner", "corner-joint", "scan", "covariance", "recovered")


def draw_forecast(forecast: CompleteForecast, folder: Path, all_figures: bool) -> list[str]:
    """Save figures as STEM.svg and STEM.pdf, and return the stems.

    Without `all_figures`, they are those to publish, and the one that explains the verdict.
    """
    main = (*_TO_PUBLISH, verdict_figure(forecast.record))
    with house_style():
        return [
            save(draw(), folder, stem)
            for stem, draw in (*_corners(forecast), *_others(forecast))
            if all_figures or stem in main or stem.startswith("response")
        ]


def _corners(forecast: CompleteForecast) -> Iterator[Drawing]:
    record, analysis = forecast.record, forecast.analysis
    names, paper = analysis.result.parameters, analysis.result.paper
    comparison = Comparison({"": record}, list(columns(record)))
    shown = shown_in(comparison)
    free = shown[: len(names)]
    yield "corner", partial(corner, shown, posteriors_in(comparison))
    alone = list(_each_alone(record))
    if alone:
        yield "corner-joint", partial(corner, shown, [posterior_of("joint", record, BLUE), *alone])
    if paper:
        theirs = Posterior(
            DHAWALIKAR, Gaussian.of_estimate(names, paper), ORANGE, dashes=":", printed=True
        )
        both = [posterior_of("corrected", record, BLUE), theirs]
        yield "corner-dhawalikar", partial(corner, free, both)
    for kind, test in _tests(analysis).items():
        yield f"corner-{kind}", partial(corner, free, _examples(names, test))


def _others(forecast: CompleteForecast) -> Iterator[Drawing]:
    analysis, result = forecast.analysis, forecast.analysis.result
    if result.scan:
        yield "scan", partial(next, scan_figures(Comparison({"": forecast.record})))
    if result.plan and analysis.precision and len(analysis.precision.pilot.offsets):
        yield "runs", partial(runs_figure, analysis, analysis.precision, result.plan)
    if len(result.recovery.true) and min(result.sigma) < math.inf:
        yield "recovered", partial(recovered_figure, analysis)
    yield "scatter", partial(scatter_figure, analysis)
    if result.extras:
        yield "growth", partial(growth_figure, analysis, result.extras)
        yield "selections", partial(selections_figure, analysis, result.extras)

    for place, (statistic, part) in enumerate(analysis.parts.items(), 1):
        yield f"response-{place}", partial(response_figure, analysis, statistic)
        if result.paper and (part.parameters.keys() - part.mean_derivatives) & {*result.parameters}:
            yield f"plane-{place}", partial(plane_figure, analysis, statistic)
    yield "covariance", partial(correlation_figure, analysis)
    if result.paper:
        yield "covariance-dhawalikar", partial(papers_covariance_figure, analysis, result.paper)
    if _tests(analysis):
        yield "kl", partial(kl_figure, _tests(analysis))


def _each_alone(record: Record) -> Iterator[Posterior]:
    """The posterior from each statistic of a joint forecast that has a forecast of its own."""
    names = [name for name, one in record["alone"].items() if "problem" not in one]
    for name, colour in zip(names, cycle(PALETTE[1:])):
        own = {"parameters": record["parameters"], **record["alone"][name]}
        yield posterior_of(f"{text_label(name).mathtext} alone", own, colour)


def _tests(analysis: Analysis) -> dict[str, Convergence]:
    paper = analysis.result.paper
    tests = {"optimised": paper.convergence, "unoptimised": paper.baseline} if paper else {}
    return {kind: test for kind, test in tests.items() if test}


def _examples(names: Sequence[str], test: Convergence) -> list[Posterior]:
    posteriors = [
        Posterior("all realizations", Gaussian.of_estimate(names, test.estimate), INK, printed=True)
    ]
    for example, colour in zip(test.examples, cycle(SERIES)):
        kl = number(example.kl).latex
        label = f"{example.realizations} drawn: KL {kl}" + (" bits" if kl != UNBOUNDED else "")
        posteriors.append(Posterior(label, Gaussian.of_estimate(names, example.estimate), colour))
    return posteriors
