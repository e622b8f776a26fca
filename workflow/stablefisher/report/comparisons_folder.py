"""The folder `comparisons/`: corner plots, scans and tables that compare a report's forecasts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stablefisher.errors import InputError, concerning
from stablefisher.report.columns import Record
from stablefisher.report.comparison import Comparison
from stablefisher.report.figure_options import FigureSettings, Limits
from stablefisher.report.figures.corner import corner, posteriors_in, shown_in
from stablefisher.report.figures.scan import scan_figures
from stablefisher.report.figures.style import house_style, save
from stablefisher.report.folder import results_folder
from stablefisher.report.tables import comparison_table
from stablefisher.storage import write_json, write_text
from stablefisher.text.plain import listed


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
                comparison = _comparison(figure, records)
                own_files = _write(comparison, figure.limits, scratch, name)
            written[name] = {
                "forecasts": dict(figure.forecasts),
                "parameters": list(comparison.parameters),
                "cautions": comparison.cautions(),
                **own_files,
            }
        stems = [stem for one in written.values() for stem in (one["corner"], *one["scans"])]
        twice = [stem for stem in stems if stems.count(stem) > 1]
        if twice:
            raise InputError(f"figures.{twice[0]}: another figure's scan has this name; rename it")
        files = sorted(file.name for file in scratch.iterdir())
        content = {"comparisons": written, "files": files}
        write_json(scratch / "comparisons.json", "comparisons", content)
    return written


def _write(
    comparison: Comparison, limits: Mapping[str, Limits], folder: Path, name: str
) -> dict[str, Any]:
    """Write one comparison's corner plot, scans and table, and return their names."""
    save(corner(shown_in(comparison, limits), posteriors_in(comparison)), folder, name)
    write_text(folder / f"{name}.tex", comparison_table(comparison))
    scans = [
        save(figure, folder, f"{name}-scan" if place == 1 else f"{name}-scan-{place}")
        for place, figure in enumerate(scan_figures(comparison), 1)
    ]
    return {"corner": name, "scans": scans, "table": f"{name}.tex"}


def _comparison(figure: FigureSettings, records: Mapping[str, Record]) -> Comparison:
    unknown = [name for name in figure.forecasts if name not in records]
    if unknown:
        raise InputError(f"there is no forecast {unknown[0]}; there are {listed(records)}")
    labelled = {label: records[name] for name, label in figure.forecasts.items()}
    return Comparison(labelled, figure.parameters)


def _everything(records: Mapping[str, Record]) -> FigureSettings:
    """Nobody asked for this comparison, so it must not fail: derived namesakes are left out."""
    try:
        parameters = tuple(Comparison(records).parameters)
    except InputError:
        free = (name for record in records.values() for name in record["parameters"])
        parameters = tuple(dict.fromkeys(free))
    return FigureSettings(forecasts={name: name for name in records}, parameters=parameters)
