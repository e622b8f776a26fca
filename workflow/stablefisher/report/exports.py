"""A forecast for other programs: a .covmat and .paramnames, and a LaTeX table."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stablefisher.arrays import Floats
from stablefisher.notation.labels import parameter_label, parameter_tex, prose_label, text_label
from stablefisher.notation.numbers import UNBOUNDED, Value, exact, number, relative
from stablefisher.report.headline import caveats, combination, source
from stablefisher.report.words import STUDIES
from stablefisher.storage import create_hdf5, stamp, write_text


def write_exports(name: str, record: dict[str, Any], folder: Path) -> dict[str, str]:
    """Write the exports of one record of forecast.json, and return their file names by kind."""
    texts = {"tex": _errors_table(name, record)}
    # No number can stand for an unbounded error. What remains when its row and column are left
    # out is the covariance of the other parameters, still marginalised over that one.
    bounded = [k for k, sigma in enumerate(record["sigma"]) if sigma != UNBOUNDED]
    if bounded:
        texts["covmat"], texts["paramnames"] = _covmat(record, bounded)
    for kind, text in texts.items():
        write_text(folder / f"forecast.{kind}", text)
    return {kind: f"forecast.{kind}" for kind in texts}


def write_projection(projection: Floats, folder: Path) -> dict[str, str]:
    """Write the (points, numbers) matrix that the forecast applies to the statistic."""
    with create_hdf5(folder / "projection.h5", "projection") as file:
        file.create_dataset("projection", data=projection, compression="lzf")
    return {"projection": "projection.h5"}


def study_table(name: str, record: dict[str, Any], kind: str, variants: Sequence[Any]) -> str:
    """One study of robustness.json, with a row for each variant that has a forecast."""
    labels = [
        parameter_label(*one).latex
        for one in zip(record["parameters"], record["labels"], strict=True)
    ]
    header = [STUDIES[kind].choice, "Valid points", r"$D_\mathrm{KL}$ [bits]"]
    header += [rf"$\sigma$({label})" for label in labels]
    rows = []
    for one in variants:
        valid = "--" if one["valid_points"] is None else str(one["valid_points"])
        cells = ["--"] * (1 + len(labels))
        if not one["problem"]:
            valid += r"$^\dagger$" * one["relaxed"]
            errors = zip(one["sigma"], one["paper_sigma"], strict=True)
            cells[1:] = [f"{number(ours).latex} ({number(paper).latex})" for ours, paper in errors]
            if one["kl"]:
                cells[0] = f"{number(one['kl'][1]).latex} ({_interval(one['kl'][::2])})"
        rows.append([text_label(one["label"]).latex, valid, *cells])
    caption = (
        f"{STUDIES[kind].title}, for the forecast {name}. The KL divergence is that of a random "
        "subset of realizations: its median, and 16th to 84th percentiles. Errors are corrected "
        "for noise, with the uncorrected estimate in brackets. A dagger marks cuts that had to be "
        f"relaxed. {record['conditions']}"
    )
    return _table(header, rows, caption)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], caption: str) -> str:
    """A table that needs no package. Cells are LaTeX; the caption is text."""
    lines = [
        f"% {_origin('table')}",
        r"\begin{table}",
        r"\centering",
        rf"\begin{{tabular}}{{l{'c' * (len(header) - 1)}}}",
        r"\hline",
        " & ".join(header) + r" \\",
        r"\hline",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\hline",
        r"\end{tabular}",
        rf"\caption{{{prose_label(caption).latex}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _interval(ends: Sequence[Value]) -> str:
    return " to ".join(dict.fromkeys(number(end).latex for end in ends))


def _errors_table(name: str, record: dict[str, Any]) -> str:
    header = ["Parameter", "Fiducial", r"Corrected $\sigma$", r"90\% interval", "Paper's estimate"]
    rows = []
    for k, parameter in enumerate(record["parameters"]):
        fiducial, sigma = record["fiducial"][k], record["sigma"][k]
        share = text_label(relative(sigma, fiducial)).latex
        rows.append(
            [
                parameter_label(parameter, record["labels"][k]).latex,
                "--" if fiducial is None else exact(fiducial).latex,
                number(sigma).latex + (f" ({share})" if share else ""),
                _interval(record["sigma_interval"][k]),
                number(record["paper"]["sigma"][k]).latex if record["paper"] else "--",
            ]
        )
    lead = (
        f"Marginal errors of the forecast {name}, corrected for the noise of the simulations, "
        "beside the uncorrected estimate by the method of arXiv:2506.16408."
    )
    caption = [combination(record), lead, source(record), record["conditions"], caveats(record)]
    return _table(header, rows, " ".join(filter(None, caption)))


def _covmat(record: dict[str, Any], kept: Sequence[int]) -> tuple[str, str]:
    names = _identifiers(record["parameters"])
    notes = [record["conditions"], f"Verdict: {record['verdict']['status']}."]
    if unbounded := [name for k, name in enumerate(names) if k not in kept]:
        notes.append(f"Unbounded, so marginalised over and left out: {', '.join(unbounded)}.")
    # One line of ASCII, which a reader in any locale takes for a comment.
    note = " ".join(notes).replace("³", "^3").replace("±", "+-").replace("×", "x")
    note = re.sub(r"[^ -~]", "?", note)

    covmat = ["# " + " ".join(names[k] for k in kept), f"# {note}", f"# {_origin('covmat')}"]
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


def _origin(kind: str) -> str:
    return ", ".join(f"{key} {value}" for key, value in stamp(kind).items())
