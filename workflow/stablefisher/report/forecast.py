"""One forecast's folder: its numbers, its figures, and its files for other programs."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stablefisher.arrays import Floats
from stablefisher.forecasts.complete import CompleteForecast
from stablefisher.report.figures.forecast import draw_forecast
from stablefisher.report.folder import results_folder
from stablefisher.report.headline import set_aside_in_words
from stablefisher.report.tables import errors_table, gains_table, origin, scan_table, shifts_table
from stablefisher.storage import create_hdf5, write_json, write_text
from stablefisher.text.labels import parameter_tex
from stablefisher.text.numbers import UNBOUNDED

# The tables of the results that only some forecasts have, by their keys in forecast.json.
_FURTHER_TABLES = {"scan": scan_table, "gains": gains_table, "shifts": shifts_table}


def write_forecast(
    forecast: CompleteForecast, folder: str | Path, all_figures: bool = True
) -> None:
    """Fill `folder` with a finished forecast, and with all of its figures or the main ones."""
    record = dict(forecast.record)
    with results_folder(Path(folder), "forecast") as scratch:
        record["exports"] = write_exports(forecast.name, record, scratch)
        record["exports"] |= write_projection(forecast.analysis.result.projection, scratch)
        record["figures"] = draw_forecast(forecast, scratch, all_figures)
        record["all_figures"] = all_figures
        files = sorted(file.name for file in scratch.iterdir())
        content = {"forecasts": {forecast.name: record | {"folder": "."}}, "files": files}
        write_json(scratch / "forecast.json", "forecast", content)


def write_exports(name: str, record: dict[str, Any], folder: Path) -> dict[str, str]:
    """Write the exports of one record of forecast.json, and return their file names by kind."""
    texts = {"tex": errors_table(name, record)}
    # No number can stand for an unbounded error. What remains when its row and column are left
    # out is the covariance of the other parameters, still marginalised over that one.
    bounded = [k for k, sigma in enumerate(record["sigma"]) if sigma != UNBOUNDED]
    if bounded:
        texts["covmat"], texts["paramnames"] = _covmat(record, bounded)
    files = {kind: f"forecast.{kind}" for kind in texts}
    for kind, table in _FURTHER_TABLES.items():
        if record.get(kind):
            texts[kind], files[kind] = table(name, record), f"{kind}.tex"
    for kind, text in texts.items():
        write_text(folder / files[kind], text)
    return files


def write_projection(projection: Floats, folder: Path) -> dict[str, str]:
    """Write the (points, numbers) matrix that the forecast applies to the statistic."""
    with create_hdf5(folder / "projection.h5", "projection") as file:
        file.create_dataset("projection", data=projection, compression="lzf")
    return {"projection": "projection.h5"}


def _covmat(record: dict[str, Any], kept: Sequence[int]) -> tuple[str, str]:
    names = _identifiers(record["parameters"])
    notes = [record["conditions"], f"Verdict: {record['verdict']['status']}."]
    if record["set_aside"]:
        notes.append(set_aside_in_words(record))
    unbounded = [name for k, name in enumerate(names) if k not in kept]
    if unbounded:
        notes.append(f"Unbounded, so marginalised over and left out: {', '.join(unbounded)}.")
    # One line of ASCII, which a reader in any locale takes for a comment.
    note = " ".join(notes).replace("³", "^3").replace("±", "+-").replace("×", "x")
    note = re.sub(r"[^ -~]", "?", note)

    covmat = ["# " + " ".join(names[k] for k in kept), f"# {note}", f"# {origin('covmat')}"]
    covmat += [" ".join(f"{record['covariance'][j][k]: .16e}" for k in kept) for j in kept]
    paramnames = []
    for k in kept:
        upright = r"\mathrm{" + names[k].replace("_", r"\_") + "}"
        tex = parameter_tex(record["parameters"][k], record["labels"][k]) or upright
        paramnames.append(f"{names[k]}\t{tex}\t#{note}")
    return "\n".join(covmat) + "\n", "\n".join(paramnames) + "\n"


def _identifiers(names: Sequence[str]) -> list[str]:
    """The names as Cobaya and GetDist can take them: one word each, and distinct."""
    words: list[str] = []
    for name in names:
        word = re.sub(r"\W", "_", name, flags=re.ASCII)
        while word in words or (word != name and word in names):
            word += "_"
        words.append(word)
    return words
