"""The folder that shows how forecasts depend on the choices behind them."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from stablefisher.fisher.result import PaperEstimate
from stablefisher.forecasts.analysis import Analysis
from stablefisher.forecasts.record import Record, describe, forecast_record, plain
from stablefisher.forecasts.studies import Robustness, Study, Variant
from stablefisher.report.comparison import Comparison
from stablefisher.report.figures.corner import Gaussian, Posterior, corner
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
from stablefisher.report.folder import results_folder
from stablefisher.report.headline import STUDIES
from stablefisher.report.page import embed, render
from stablefisher.report.tables import study_table
from stablefisher.storage import write_json, write_text
from stablefisher.text.numbers import UNBOUNDED

_LEGENDS = {"subsamples": "{} sub-samples", "order": "order {}"}


def write_robustness(title: str, forecasts: Sequence[Robustness], folder: str | Path) -> None:
    """Fill `folder` with the counterparts of Dhawalikar et al.'s Tables 3, 4 and Figures 9, 10."""
    with results_folder(Path(folder), "robustness") as scratch:
        records = {}
        for place, forecast in enumerate(forecasts, 1):
            name, reference = forecast.name, forecast.reference
            studies = {
                kind: _write_study(name, reference, kind, study, scratch / f"{place}-{kind}")
                for kind, study in forecast.studies.items()
            }
            records[name] = describe(reference) | {
                "statistics": list(reference.parts),
                "studies": studies,
            }

        images = {svg.stem: embed(svg) for svg in scratch.glob("*.svg")}
        page = render("robustness.html", title=title, forecasts=records, images=images)
        write_text(scratch / "robustness.html", page)
        files = sorted(file.name for file in scratch.iterdir())
        content = {"title": title, "forecasts": records, "files": files}
        write_json(scratch / "robustness.json", "robustness", content)


def _write_study(name: str, reference: Analysis, kind: str, study: Study, stem: Path) -> Record:
    if isinstance(study, str):
        return {"applies": False, "reason": study}
    variants = [_variant_record(variant, reference) for variant in study]
    table = stem.with_suffix(".tex")
    write_text(table, study_table(name, forecast_record(reference), kind, variants))
    figures = []
    if kind in ("subsamples", "order"):
        figures = draw_study(reference, kind, study, stem)
    return {"applies": True, "variants": variants, "table": table.name, "figures": figures}


def _variant_record(variant: Variant, reference: Analysis) -> Record:
    record: Record = {
        "label": variant.label,
        "reference": variant.result is reference.result,
        "valid_points": variant.valid,
        "problem": variant.problem,
    }
    result = variant.result
    if result is None:
        return record
    assert result.paper
    paper, test = result.paper, result.paper.convergence
    found = {
        "relaxed": variant.relaxed,
        "z_max": plain([cuts.z_max for cuts in paper.cuts], infinite=None),
        "paper_points": paper.points,
        "paper_sigma": paper.sigma,
        "kl_from_reference": variant.kl,
        "kl_realizations": test and test.realizations[test.quoted],
        "kl": test and test.kl[test.quoted],
        "sigma": result.sigma,
        "sigma_interval": result.sigma_interval,
        "status": result.verdict.status,
    }
    return record | plain(found)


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
        shown = Comparison({"": forecast_record(reference)}, free)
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
