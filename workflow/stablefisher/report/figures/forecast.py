"""All the figures of one forecast."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path

from matplotlib.figure import Figure

from stablefisher.fisher.result import Convergence
from stablefisher.forecasts.analysis import Analysis
from stablefisher.forecasts.complete import CompleteForecast
from stablefisher.report.columns import Record, columns
from stablefisher.report.comparison import Comparison
from stablefisher.report.figures.comparison import posterior_of
from stablefisher.report.figures.contours import Gaussian
from stablefisher.report.figures.corner import Posterior, Shown, corner, shown_in
from stablefisher.report.figures.points import covariance_figure, plane_figure, response_figure
from stablefisher.report.figures.runs import runs_figure
from stablefisher.report.figures.scan import scan_figures
from stablefisher.report.figures.scatter import scatter_figure
from stablefisher.report.figures.style import BLUE, INK, ORANGE, PALETTE, SERIES, house_style, save
from stablefisher.report.figures.trust import growth_figure, kl_figure, selections_figure
from stablefisher.text.labels import text_label
from stablefisher.text.numbers import UNBOUNDED, number


def draw_forecast(forecast: CompleteForecast, folder: Path) -> list[str]:
    """Save each figure that applies as STEM.svg and as a plain STEM.pdf, and return the stems."""
    with house_style():
        stems = [save(one, folder, stem, plain) for stem, one, plain in _corners(forecast)]
        return stems + [save(figure, folder, stem) for stem, figure in _others(forecast)]


def _corners(forecast: CompleteForecast) -> Iterator[tuple[str, Figure, Figure]]:
    """Each corner plot with the report's annotations, and without them."""
    record, analysis = forecast.record, forecast.analysis
    names, paper = analysis.result.parameters, analysis.result.paper
    shown = [Shown(one.name, one.label.mathtext, one.fiducial) for one in columns(record).values()]
    volume = f"Errors are for {analysis.volume_text}."
    note = f"{volume}\nVerdict: {record['verdict']['status']}."

    both = [posterior_of("corrected", record, BLUE)]
    if paper:
        estimate = Gaussian.of_estimate(names, paper)
        both.append(Posterior("the paper's estimate", estimate, ORANGE, dashes=":"))
    yield "corner", corner(shown, both, note), corner(shown, [posterior_of("", record, BLUE)])
    if alone := list(_each_alone(record)):
        each = [posterior_of("joint", record, BLUE), *alone]
        yield "corner-joint", corner(shown, each, note), corner(shown, each)
    for kind, test in _tests(analysis).items():
        free, examples = shown_in(analysis), _examples(names, test)
        yield f"corner-{kind}", corner(free, examples, volume), corner(free, examples)


def _others(forecast: CompleteForecast) -> Iterator[tuple[str, Figure]]:
    analysis, result = forecast.analysis, forecast.analysis.result
    for figure in scan_figures(Comparison({"": forecast.record})):
        yield "scan", figure
    if result.plan and analysis.precision and len(analysis.precision.pilot.offsets):
        yield "runs", runs_figure(analysis, analysis.precision, result.plan)
    yield "scatter", scatter_figure(analysis)
    if result.extras:
        yield "growth", growth_figure(analysis, result.extras)
        yield "selections", selections_figure(analysis, result.extras)

    for place, (statistic, part) in enumerate(analysis.parts.items(), 1):
        yield f"response-{place}", response_figure(analysis, statistic)
        if result.paper and (part.parameters.keys() - part.mean_derivatives) & {*result.parameters}:
            yield f"plane-{place}", plane_figure(analysis, statistic)
    yield "covariance", covariance_figure(analysis)
    if tests := _tests(analysis):
        yield "kl", kl_figure(tests)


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
    posteriors = [Posterior("all realizations", Gaussian.of_estimate(names, test.estimate), INK)]
    for example, colour in zip(test.examples, cycle(SERIES)):
        kl = number(example.kl).latex
        label = f"{example.realizations} drawn: KL {kl}" + (" bits" if kl != UNBOUNDED else "")
        posteriors.append(Posterior(label, Gaussian.of_estimate(names, example.estimate), colour))
    return posteriors
