"""The folders of figures, tables and exports: each forecast's, and that of their comparisons."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from stablefisher.errors import InputError, concerning
from stablefisher.fisher.result import Convergence
from stablefisher.forecasts.analysis import Analysis
from stablefisher.forecasts.record import CompleteForecast
from stablefisher.report import tables
from stablefisher.report.comparison import Comparison, FigureSettings
from stablefisher.report.figures import points, trust
from stablefisher.report.figures.corner import (
    Gaussian,
    Posterior,
    corner,
    posterior_of,
    posteriors_in,
)
from stablefisher.report.figures.style import BLUE, INK, ORANGE, PALETTE, SERIES, house_style, save
from stablefisher.report.folder import results_folder
from stablefisher.report.headline import DHAWALIKAR, set_aside_in_words, verdict_figure
from stablefisher.report.records import Record, columns, for_periodic_boxes, identifiers
from stablefisher.storage import create_hdf5, write_json, write_text
from stablefisher.text.labels import text_label
from stablefisher.text.numbers import UNBOUNDED, number
from stablefisher.text.plain import listed

Drawing = tuple[str, Callable[[], Figure]]  # a file's stem, and what draws it

_TO_PUBLISH = ("corner", "corner-joint", "scan", "covariance")


def write_forecast(
    forecast: CompleteForecast, folder: str | Path, all_figures: bool = True
) -> None:
    """Fill `folder` with a finished forecast, and with all of its figures or the main ones."""
    record = dict(forecast.record)
    with results_folder(Path(folder), "forecast") as scratch:
        record["exports"] = write_exports(forecast.name, record, scratch)
        with create_hdf5(scratch / "projection.h5", "projection") as file:
            projection = forecast.analysis.result.projection
            file.create_dataset("projection", data=projection, compression="lzf")
        record["exports"]["projection"] = "projection.h5"
        record["figures"] = draw_forecast(forecast, scratch, all_figures)
        record["all_figures"] = all_figures
        files = sorted(file.name for file in scratch.iterdir())
        content = {"forecasts": {forecast.name: record | {"folder": "."}}, "files": files}
        write_json(scratch / "forecast.json", "forecast", content)


def write_exports(name: str, record: dict[str, Any], folder: Path) -> dict[str, str]:
    """Write the exports of one record of forecast.json, and return their file names by kind."""
    texts = {"tex": tables.errors_table(name, record)}
    # No number can stand for an unbounded error. What remains when its row and column are left
    # out is the covariance of the other parameters, still marginalised over that one.
    bounded = [k for k, sigma in enumerate(record["sigma"]) if sigma != UNBOUNDED]
    if bounded:
        texts["covmat"], texts["paramnames"] = _covmat(record, bounded)
    files = {kind: f"forecast.{kind}" for kind in texts}
    for kind, table in tables.FURTHER.items():
        if record.get(kind):
            texts[kind], files[kind] = table(name, record), f"{kind}.tex"
    for kind, text in texts.items():
        write_text(folder / files[kind], text)
    return files


def _covmat(record: dict[str, Any], kept: Sequence[int]) -> tuple[str, str]:
    names = list(identifiers(record["parameters"]).values())
    notes = [record["conditions"], f"Verdict: {record['verdict']['status']}."]
    if for_periodic_boxes(record):
        notes.append("A survey's errors may be several times those of periodic boxes.")
    if record["set_aside"]:
        notes.append(set_aside_in_words(record))
    unbounded = [name for k, name in enumerate(names) if k not in kept]
    if unbounded:
        notes.append(f"Unbounded, so marginalised over and left out: {', '.join(unbounded)}.")
    # One line of ASCII, which a reader in any locale takes for a comment.
    note = " ".join(notes).replace("³", "^3").replace("±", "+-").replace("×", "x")
    note = re.sub(r"[^ -~]", "?", note)

    covmat = ["# " + " ".join(names[k] for k in kept), f"# {note}", f"# {tables.origin('covmat')}"]
    covmat += [" ".join(f"{record['covariance'][j][k]: .16e}" for k in kept) for j in kept]
    shown = list(columns(record).values())
    paramnames = [f"{names[k]}\t{shown[k].tex}\t#{note}" for k in kept]
    return "\n".join(covmat) + "\n", "\n".join(paramnames) + "\n"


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
    every, free = Comparison({"": record}, list(columns(record))), Comparison({"": record}, names)
    yield "corner", partial(corner, every, posteriors_in(every))
    alone = list(_each_alone(record))
    if alone:
        yield "corner-joint", partial(corner, every, [posterior_of("joint", record, BLUE), *alone])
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
        yield "scan", partial(next, trust.scan_figures(Comparison({"": forecast.record})))
    if result.plan and analysis.precision and len(analysis.precision.pilot.offsets):
        yield "runs", partial(trust.runs_figure, analysis, analysis.precision, result.plan)
    if len(result.recovery.true) and min(result.sigma) < math.inf:
        yield "recovered", partial(trust.recovered_figure, analysis)
    yield "scatter", partial(trust.scatter_figure, analysis)
    if result.extras:
        yield "growth", partial(trust.growth_figure, analysis, result.extras)

    for place, (statistic, part) in enumerate(analysis.parts.items(), 1):
        yield f"response-{place}", partial(points.response_figure, analysis, statistic)
        if result.paper and (part.parameters.keys() - part.mean_derivatives) & {*result.parameters}:
            yield f"plane-{place}", partial(points.plane_figure, analysis, statistic)
    yield "covariance", partial(points.correlation_figure, analysis)
    if result.paper:
        yield "covariance-dhawalikar", partial(points.papers_matrices, analysis, result.paper)
    if _tests(analysis):
        yield "kl", partial(trust.kl_figure, _tests(analysis))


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


def write_comparisons(
    records: Mapping[str, Record], figures: Mapping[str, FigureSettings], folder: Path
) -> dict[str, dict[str, Any]]:
    """Fill `folder`, and return what each comparison holds.

    If no figure is asked for, one named `all` compares all the forecasts.
    """
    if not figures:
        figures = {"all": _everything(records)}
    with results_folder(folder, "comparisons") as scratch, house_style():
        written = {}
        for name, figure in figures.items():
            with concerning(f"figures.{name}"):
                written[name] = _write_comparison(name, figure, records, scratch)
        stems = [stem for one in written.values() for stem in (one["corner"], *one["scans"])]
        twice = [stem for stem in stems if stems.count(stem) > 1]
        if twice:
            raise InputError(f"figures.{twice[0]}: another figure's scan has this name; rename it")
        files = sorted(file.name for file in scratch.iterdir())
        content = {"comparisons": written, "files": files}
        write_json(scratch / "comparisons.json", "comparisons", content)
    return written


def _write_comparison(
    name: str, settings: FigureSettings, records: Mapping[str, Record], folder: Path
) -> dict[str, Any]:
    """Write its corner plot, scans and table, and return what it holds."""
    unknown = [one for one in settings.forecasts if one not in records]
    if unknown:
        raise InputError(f"there is no forecast {unknown[0]}; there are {listed(records)}")
    labelled = {label: records[one] for one, label in settings.forecasts.items()}
    comparison = Comparison(labelled, settings.parameters, limits=settings.limits)
    write_text(folder / f"{name}.tex", tables.comparison_table(comparison))
    return {
        "forecasts": dict(settings.forecasts),
        "parameters": list(comparison.parameters),
        "cautions": comparison.cautions(),
        "corner": save(corner(comparison, posteriors_in(comparison)), folder, name),
        "scans": [
            save(figure, folder, f"{name}-scan" if place == 1 else f"{name}-scan-{place}")
            for place, figure in enumerate(trust.scan_figures(comparison), 1)
        ],
        "table": f"{name}.tex",
    }


def _everything(records: Mapping[str, Record]) -> FigureSettings:
    """Nobody asked for this comparison, so it must not fail: derived namesakes are left out."""
    try:
        parameters = tuple(Comparison(records).parameters)
    except InputError:
        free = (name for record in records.values() for name in record["parameters"])
        parameters = tuple(dict.fromkeys(free))
    return FigureSettings(forecasts={name: name for name in records}, parameters=parameters)
