"""The folder `comparisons/`: corner plots, scans and tables that compare a report's forecasts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stablefisher.errors import InputError, concerning
from stablefisher.report.columns import Record
from stablefisher.report.comparison import Comparison
from stablefisher.report.figure_options import FigureSettings
from stablefisher.report.figures.comparison import comparison_figure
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
    comparisons = {name: _comparison(name, one, records) for name, one in figures.items()}
    labels = {name: dict(one.forecasts) for name, one in figures.items()}
    if not figures:
        labels["all"] = {name: name for name in records}
        comparisons["all"] = _everything(records)

    with results_folder(folder, "comparisons") as scratch, house_style():
        written = {}
        for name, comparison in comparisons.items():
            write_text(scratch / f"{name}.tex", comparison_table(comparison))
            scans = enumerate(scan_figures(comparison), 1)
            written[name] = {
                "forecasts": labels[name],
                "parameters": list(comparison.parameters),
                "cautions": comparison.cautions(),
                "corner": save(comparison_figure(comparison), scratch, name),
                "scans": [
                    save(one, scratch, f"{name}-scan" + f"-{k}" * (k > 1)) for k, one in scans
                ],
                "table": f"{name}.tex",
            }
        stems = [stem for one in written.values() for stem in (one["corner"], *one["scans"])]
        if twice := [stem for stem in stems if stems.count(stem) > 1]:
            raise InputError(f"figures.{twice[0]}: another figure's scan has this name; rename it")
        files = sorted(file.name for file in scratch.iterdir())
        content = {"comparisons": written, "files": files}
        write_json(scratch / "comparisons.json", "comparisons", content)
    return written


def _comparison(name: str, figure: FigureSettings, records: Mapping[str, Record]) -> Comparison:
    with concerning(f"figures.{name}"):
        if unknown := [one for one in figure.forecasts if one not in records]:
            raise InputError(f"there is no forecast {unknown[0]}; there are {listed(records)}")
        labelled = {label: records[one] for one, label in figure.forecasts.items()}
        return Comparison(labelled, figure.parameters)


def _everything(records: Mapping[str, Record]) -> Comparison:
    """Nobody asked for this comparison, so it must not fail: derived namesakes are left out."""
    try:
        return Comparison(records)
    except InputError:
        free = (name for record in records.values() for name in record["parameters"])
        return Comparison(records, list(dict.fromkeys(free)))
