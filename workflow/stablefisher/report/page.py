"""The report: one page and one JSON file for all forecasts, and the filters of the templates."""

import base64
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from stablefisher import __version__
from stablefisher.errors import InputError
from stablefisher.report import headline, records
from stablefisher.report.comparison import FigureSettings
from stablefisher.report.folder import (
    GENERATOR,
)
from stablefisher.report.records import Record, columns, read_records
from stablefisher.storage import atomic, write_json
from stablefisher.text import numbers
from stablefisher.text.labels import Label, cut_label, mixed_label, parameter_label, prose_label
from stablefisher.text.numbers import UNBOUNDED, Value


def write_report(
    title: str,
    folders: Sequence[str | Path],
    output: str | Path,
    about: Mapping[str, str],
    figures: Mapping[str, FigureSettings] | None = None,
) -> None:
    """Write `output`/report.html and forecast.json from folders that `write_forecast` filled.

    `about` holds facts on the suite, which the page lists as text. Unless `figures` is None, the
    folder `output`/comparisons gets those figures, or one of all forecasts if there are none.
    """
    output = Path(output)
    stored: dict[str, dict[str, Any]] = {}
    for folder in map(Path, folders):
        for name, record in read_records(folder).items():
            if name in stored:
                raise InputError(f"{folder}: a second forecast named {name}")
            stored[name] = record | {"folder": os.path.relpath(folder.resolve(), output.resolve())}

    comparisons = {}
    if figures is not None:
        from stablefisher.report.forecast import write_comparisons  # needs matplotlib

        comparisons = write_comparisons(stored, figures, output / "comparisons")
    content: dict[str, Any] = {"title": title, "about": dict(about), "forecasts": stored}
    content["comparisons"] = comparisons

    forecasts = [
        {
            **record,
            **_linked(output, record["folder"], record["figures"]),
            "name": name,
            "anchor": f"forecast-{place}",
            "explained_by": headline.verdict_figure(record),
            "to_do": headline.what_to_do(name, record, several=len(stored) > 1),
        }
        for place, (name, record) in enumerate(headline.quotable_first(stored).items(), 1)
    ]
    page = render(
        "report.html",
        title=title,
        about=about,
        notes=_notes(stored.values(), about),
        forecasts=forecasts,
        learned=headline.learned(stored),
        next_steps=headline.next_steps(content, PurePath()),
        comparisons=[
            one | _linked(output, "comparisons", [one["corner"], *one["scans"]])
            for one in comparisons.values()
        ],
    )
    # Neither file is put in place until both are written.
    with atomic(output / "report.html") as scratch:
        scratch.write_text(page, encoding="utf-8")
        write_json(output / "forecast.json", "forecast", content)


def _linked(output: Path, folder: str, stems: Iterable[str]) -> dict[str, Any]:
    """The link to a folder, and those of its figures that the page embeds."""
    images = {stem: embed(output.resolve() / folder / f"{stem}.svg") for stem in stems}
    return {"link": quote(folder), "images": images}


def _notes(records: Iterable[Record], about: Mapping[str, str]) -> dict[str, list[str]]:
    """By statistic, what was noted when it was read, unless `about` says it already."""
    notes = {name: own for record in records for name, own in record["notes"].items()}
    return {name: own for name, own in notes.items() if " ".join(own) not in about.get(name, "")}


def render(template: str, **content: Any) -> str:
    """Fill a template. Whatever isn't made by a filter below is escaped."""
    environment = Environment(
        loader=PackageLoader("stablefisher.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=_number,
        exact=lambda value: "–" if value is None else _marked(numbers.exact(value)),
        interval=_interval,
        relative=numbers.relative,
        percent=_percent,
        mixed=lambda text: Markup(mixed_label(text).html),
        prose=_prose,
        with_labels=_with_labels,
        math=_math,
        html=_marked,
    )
    environment.globals.update(
        labels=_labels,
        correlations=_correlations,
        headline=headline,
        records=records,
        cut_label=cut_label,
        with_interval=numbers.with_interval,
        UNBOUNDED=UNBOUNDED,
        generator=Markup(f'{GENERATOR} {__version__}">'),
        version=__version__,
    )
    return environment.get_template(template).render(**content)


def embed(svg: Path) -> dict[str, Any]:
    """An image's source and size, for a page that needs no other file."""
    data = svg.read_bytes()
    size = re.search(rb'width="([\d.]+)pt" height="([\d.]+)pt"', data)
    assert size, "matplotlib gives every SVG a size"
    width, height = (round(1.65 * float(points)) for points in size.groups())
    compact = re.sub(rb"\s+", b" ", data)
    source = "data:image/svg+xml;base64," + base64.b64encode(compact).decode()
    return {"source": source, "width": width, "height": height}


def _number(value: Value, digits: int = 2) -> Markup:
    return _marked(numbers.number(value, digits))


def _marked(shown: numbers.Number | Label) -> Markup:
    return Markup(shown.html.replace(UNBOUNDED, f'<span class="unbounded">{UNBOUNDED}</span>'))


def _interval(ends: Sequence[Value]) -> Markup:
    return _marked(numbers.interval(ends))


def _prose(text: str) -> Markup:
    """Sentences, in which a setting or a command stands between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", prose_label(text).html))


def _percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"


def _math(label: Label) -> Markup:
    return Markup(f'<span class="math">{label.html}</span>')


def _labels(record: Record) -> list[Markup]:
    named = zip(record["parameters"], record["labels"], strict=True)
    return [_math(parameter_label(*one)) for one in named]


def _with_labels(text: str, record: Record) -> Markup:
    """Sentences, in which each σ(name) gets that parameter's label."""
    page = str(_prose(text))
    for name, column in columns(record).items():
        page = page.replace(f"σ({escape(name)})", f"σ({_math(column.label)})")
    page = page.replace(") = ", ")&nbsp;=&nbsp;")
    return Markup(page)


def _correlations(record: Record) -> list[tuple[Markup, list[str]]]:
    """The label of each bounded free parameter, and its correlation with each before it."""
    sigma, labels = record["sigma"], _labels(record)
    bounded = [k for k, error in enumerate(sigma) if error != UNBOUNDED]
    return [
        (
            labels[k],
            [
                f"{record['covariance'][j][k] / (sigma[j] * sigma[k]):+.2f}".replace("-", "−")
                for j in bounded[:place]
            ],
        )
        for place, k in enumerate(bounded)
    ]
