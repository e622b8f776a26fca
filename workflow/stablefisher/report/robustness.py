"""The folder that shows how forecasts depend on the choices behind them."""

from collections.abc import Sequence
from pathlib import Path

from stablefisher.forecasts.analysis import Analysis
from stablefisher.forecasts.record import Record, describe, forecast_record, plain
from stablefisher.forecasts.studies import Robustness, Study, Variant
from stablefisher.report.figures.study import draw_study
from stablefisher.report.folder import results_folder
from stablefisher.report.html import embed, render
from stablefisher.report.tables import study_table
from stablefisher.storage import write_json, write_text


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
