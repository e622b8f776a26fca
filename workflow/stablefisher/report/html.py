"""What the pages share: their templates, and the filters that put numbers and labels in them."""

import base64
import re
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from stablefisher import __version__
from stablefisher.report import headline
from stablefisher.report.columns import (
    Record,
    columns,
    converged_in,
    errors_of,
    of_interest,
    shows_paper,
    verdicts_differ,
)
from stablefisher.report.folder import GENERATOR
from stablefisher.report.words import DERIVATIVES, MORE_FIGURES, SELECTIONS, STUDIES
from stablefisher.text import numbers
from stablefisher.text.labels import Label, cut_label, mixed_label, parameter_label, prose_label
from stablefisher.text.numbers import UNBOUNDED, Value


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
        columns=columns,
        of_interest=of_interest,
        errors_of=errors_of,
        converged_in=converged_in,
        shows_paper=shows_paper,
        verdicts_differ=verdicts_differ,
        correlations=_correlations,
        cut_label=cut_label,
        with_interval=numbers.with_interval,
        MORE_FIGURES=MORE_FIGURES,
        combination=_combination,
        headline=headline,
        SELECTIONS=SELECTIONS,
        DERIVATIVES=DERIVATIVES,
        STUDIES=STUDIES,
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


def _combination(record: dict[str, Any], weights: Sequence[float]) -> Markup:
    """Σ weight·θ/Δ, without the terms that round to nothing."""
    terms = [
        Markup("{} {:.2f} {}/Δ").format("−" if weight < 0 else "+", abs(weight), label)
        for weight, label in zip(weights, _labels(record), strict=True)
        if round(weight, 2)
    ]
    return Markup(re.sub("^− ", "−", " ".join(terms).removeprefix("+ ")))
