"""One report with hard cases: a joint forecast, an unbounded error, names that look like code."""

import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from getdist.covmat import CovMat
from getdist.paramnames import ParamNames

from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.analysis import analyse
from stablefisher.forecasts.record import complete_forecast
from stablefisher.report.forecast import write_exports, write_forecast
from stablefisher.report.page import write_report
from stablefisher.report.terminal import summary
from stablefisher.suite.model import Parameter
from stablefisher.text.labels import Axis
from toy_summaries import altered, seeds_of, toy

ODD = r"<script>$\x_% a"
SETTINGS = ForecastOptions(statistics=("a", ODD), kl_draws=50, survey_volume=8e6, priors={"Om": 1})


def hard_case(**options):
    """Om, As, and a parameter at 0 that has no effect. The first point is constant."""
    plain = toy(p=3, **options)
    variations = {name: plain.along(name) for name in ("Om", "As")}
    variations[ODD] = dict.fromkeys((-0.05, 0, 0.05), plain.along("Om")[0])
    parameters = {name: plain.parameters[name] for name in ("Om", "As")}
    return altered(
        plain,
        fiducial=np.where(np.arange(12) == 0, 1, plain.fiducial),
        variations=variations,
        variation_seeds=dict.fromkeys(variations, seeds_of(plain, "Om")),
        parameters=parameters | {ODD: Parameter(0.05, 0.0, r"\frac{")},
        x_axis=Axis(r"$\nonsense$ <script>"),
        volume_note=ODD,
    )


PARTS = {"a": hard_case(others=(0,)), ODD: hard_case(seed=1)}


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    output = tmp_path_factory.mktemp("report")
    write_forecast(complete_forecast(ODD, PARTS, SETTINGS), output / "my files#1")
    write_report(ODD, [output / "my files#1"], output, {ODD: ODD}, figures={})
    return output


@pytest.fixture(scope="module")
def record(output):
    text = (output / "forecast.json").read_text()
    return json.loads(text, parse_constant=pytest.fail)["forecasts"][ODD]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.unfolded, self.unfolded_images, self._open = "", 0, []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag in ("details", "summary", "style"):
            self._open.append(tag)
        if tag == "img" and not self._open:
            self.unfolded_images += 1

    def handle_endtag(self, tag):
        if tag in ("details", "summary", "style"):
            assert self._open.pop() == tag

    def handle_data(self, data):
        self.text += data
        if self._open in ([], ["details", "summary"]):
            self.unfolded += data


def test_json_holds_the_result(record):
    result = analyse(PARTS, SETTINGS).result
    assert record["sigma"] == [*result.sigma[:2], "unbounded"]
    assert record["paper"]["sigma"][:2] == result.paper.sigma[:2].tolist()
    assert (record["volume"], record["realization_volume"]) == (8e6, 1e6)
    assert record["converged"] is False
    assert record["set_aside"] == {"0": "constant", "12": "constant"}

    alone = analyse(PARTS, SETTINGS.model_copy(update={"statistics": ("a",)})).result
    assert record["alone"]["a"]["sigma"][:2] == alone.sigma[:2].tolist()


def test_every_key_is_documented(record):
    def keys(value):
        if isinstance(value, dict):
            return set(value).union(*map(keys, value.values()))
        return set().union(*map(keys, value)) if isinstance(value, list) else set()

    manual = (Path(__file__).parents[2] / "docs/forecast-json.md").read_text()
    found = keys(record | {"settings": None}) - {*record["parameters"], *PARTS}
    assert {key for key in found if not key.isdigit() and f"`{key}`" not in manual} == set()


def test_the_page_stands_alone_and_keeps_names_as_text(output, record):
    page = Page(output / "report.html")
    assert not {"script", "link", "iframe"} & {tag for tag, _ in page.tags}
    sources = [attrs["src"] for tag, attrs in page.tags if tag == "img"]
    assert len(sources) == len(record["figures"]) + 1 == 17  # with the shared corner plot
    assert all(source.startswith("data:") for source in sources)
    assert ODD in page.text
    assert record["verdict"]["text"].replace("`", "") in page.text
    assert not re.search(r"\b(nan|inf|None)\b", page.text)


def test_the_page_folds_away_all_but_the_errors_one_figure_and_what_to_do(output):
    page = Page(output / "report.html")
    assert page.unfolded_images == 2  # with the shared corner plot
    assert len(page.unfolded.split()) < 600 < len(page.text.split()) / 3
    assert "What to do." in page.unfolded and "The method of Dhawalikar et al." in page.unfolded
    section = page.text.rpartition("The method of Dhawalikar et al.")[2]
    assert all(f"{stem}.pdf" in section for stem in ("kl", "plane-2", "corner-optimised"))


def test_every_output_says_periodic_boxes_and_names_the_authors(output):
    tables = [*output.glob("*/*.tex")]
    texts = [re.search(r"\\caption{.*", table.read_text())[0] for table in tables]
    texts += [
        (output / "my files#1/forecast.covmat").read_text(),
        summary(output / "forecast.json"),
    ]
    texts.append(Page(output / "report.html").text.partition("What to do next")[0])
    assert len(tables) == 3
    for text in texts:
        text = " ".join(text.split())
        assert "periodic boxes" in text and "may be several times" in text and "set aside" in text
        assert "survey of" not in text
    for text in (*texts, Page(output / "report.html").text):
        assert "the paper" not in text.lower()


def test_every_link_leads_to_a_file(output, record):
    links = [attrs["href"] for tag, attrs in Page(output / "report.html").tags if tag == "a"]
    names = {link.removeprefix("my%20files%231/") for link in links if not link.startswith("#")}
    files = (output / "my files#1").iterdir()
    shared = {"comparisons/all.pdf", "comparisons/all.tex"}
    assert names == {file.name for file in files if file.suffix != ".svg"} | shared
    assert all((output / name).is_file() for name in shared)
    for stem in record["figures"]:
        pdf = (output / "my files#1" / f"{stem}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF")
        assert b"/Type3" not in pdf


def test_getdist_loads_the_bounded_parameters(output, record):
    covmat = CovMat(str(output / "my files#1/forecast.covmat"))
    names = ParamNames(str(output / "my files#1/forecast.paramnames"))
    assert covmat.paramNames == names.list() == ["Om", "As"]
    assert names.labels() == [r"\Omega_{\mathrm{m}}", r"A_{\mathrm{s}}"]
    assert covmat.matrix.tolist() == [row[:2] for row in record["covariance"][:2]]
    assert "8e6 (Mpc/h)^3" in names.names[0].comment


def test_getdist_takes_any_names(record, tmp_path):
    renamed = {"parameters": ["a b", "a_b", "c*\n"], "labels": [None] * 3, "sigma": [1, 1, 1]}
    errors = dict(zip(renamed["parameters"], record["verdict"]["errors"].values(), strict=True))
    renamed["verdict"] = record["verdict"] | {"errors": errors}
    write_exports(
        "x", record | renamed | {"covariance": np.eye(3).tolist(), "gains": None}, tmp_path
    )
    names = ParamNames(str(tmp_path / "forecast.paramnames")).list()
    assert names == CovMat(str(tmp_path / "forecast.covmat")).paramNames == ["a_b_", "a_b", "c__"]


def test_no_covmat_when_nothing_is_bounded(record, tmp_path):
    write_exports("x", record | {"sigma": ["unbounded"] * 3, "gains": None}, tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["forecast.tex"]


def test_the_latex_table(output):
    table = (output / "my files#1/forecast.tex").read_text()
    assert r"$A_{\mathrm{s}}$ & $2.0989\times10^{-9}$ &" in table
    assert r"$<$script$>$\$\textbackslash{}x\_\% a & 0 & unbounded$^\dagger$ & unbounded &" in table
    assert r"periodic boxes of $8\times10^{6}$ (Mpc/h)$^3$" in table


def test_the_terminal_summary(output, record):
    lines = summary(output / "forecast.json").splitlines()
    assert lines[0] == f"{ODD}: not converged"
    assert float(lines[3].split()[2]) == pytest.approx(record["sigma"][1], rel=0.05)
    assert lines[4].split()[-4:] == ["0", *["unbounded"] * 3]
    text = " ".join(" ".join(lines).split())
    assert "Errors are for periodic boxes of 8e6 (Mpc/h)³" in text
    assert "several times" in text
    assert text.count("et aside") == text.count("can't measure") == 1
    assert "set aside as constant: a 8.333" in text


@pytest.mark.parametrize(
    ("modules", "heavy"),
    [
        (("report.terminal", "fisher.options", "cli.forecast"), "numpy"),
        (("report.page",), "matplotlib"),
    ],
)
def test_light_imports(modules, heavy):
    imports = ", ".join(f"stablefisher.{module}" for module in modules)
    subprocess.run(
        [sys.executable, "-c", f"import sys, {imports}; assert {heavy!r} not in sys.modules"],
        check=True,
    )
