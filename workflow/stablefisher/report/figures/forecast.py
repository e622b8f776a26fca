"""All the figures of one forecast."""

from collections.abc import Iterator, Mapping
from itertools import cycle
from pathlib import Path

from matplotlib.figure import Figure

from stablefisher.analysis.run import Analysis
from stablefisher.fisher.planning.plan import Plan
from stablefisher.fisher.result import Convergence
from stablefisher.notation.labels import text_label
from stablefisher.notation.numbers import UNBOUNDED, number
from stablefisher.report.figures.corner import Posterior, corner
from stablefisher.report.figures.points import covariance_figure, plane_figure, response_figure
from stablefisher.report.figures.runs import runs_figure
from stablefisher.report.figures.scatter import scatter_figure
from stablefisher.report.figures.style import BLUE, INK, ORANGE, SERIES, house_style, save
from stablefisher.report.figures.trust import growth_figure, kl_figure, selections_figure


def draw_forecast(
    analysis: Analysis, alone: Mapping[str, Analysis], plan: Plan | None, folder: Path
) -> list[str]:
    """Save each figure that applies as STEM.pdf and STEM.svg, and return the stems."""
    with house_style():
        return [save(figure, folder, stem) for stem, figure in _figures(analysis, alone, plan)]


def _figures(
    analysis: Analysis, alone: Mapping[str, Analysis], plan: Plan | None
) -> Iterator[tuple[str, Figure]]:
    result, paper = analysis.result, analysis.result.paper
    corrected = Posterior("corrected", result, BLUE, filled=True)
    uncorrected = [Posterior("the paper's estimate", paper, ORANGE, dashes="--")] if paper else []
    verdict = f"Verdict: {result.verdict.status}."
    yield "corner", corner(analysis, [corrected, *uncorrected], verdict)
    if alone:
        each = [
            Posterior(f"{text_label(name).mathtext} alone", one.result, colour)
            for (name, one), colour in zip(alone.items(), cycle(SERIES))
        ]
        joint = Posterior("joint", result, BLUE, filled=True)
        yield "corner-joint", corner(analysis, [joint, *each], verdict)
    if plan and result.outlook and len(result.outlook.pilot.offsets):
        yield "runs", runs_figure(analysis, result.outlook, plan)
    yield "scatter", scatter_figure(analysis)
    if result.extras:
        yield "growth", growth_figure(analysis, result.extras)
        yield "selections", selections_figure(analysis, result.extras)

    for place, statistic in enumerate(analysis.parts, 1):
        yield f"response-{place}", response_figure(analysis, statistic)
        if paper and len(analysis.joint.mean_derivatives) < len(analysis.joint.parameters):
            yield f"plane-{place}", plane_figure(analysis, statistic)
    yield "covariance", covariance_figure(analysis)

    tests = {"optimised": paper.convergence, "unoptimised": paper.baseline} if paper else {}
    done = {kind: test for kind, test in tests.items() if test}
    for kind, test in done.items():
        yield f"corner-{kind}", corner(analysis, _examples(test))
    if done:
        yield "kl", kl_figure(done)


def _examples(test: Convergence) -> list[Posterior]:
    posteriors = [Posterior("all realizations", test.estimate, INK)]
    for example, colour in zip(test.examples, cycle(SERIES)):
        kl = number(example.kl).latex
        label = f"{example.realizations} drawn: KL {kl}" + (" bits" if kl != UNBOUNDED else "")
        posteriors.append(Posterior(label, example.estimate, colour))
    return posteriors
