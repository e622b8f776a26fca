"""What a forecast paper takes from a report: derived parameters, scans, gains and shifts."""

import html
import re
from copy import deepcopy
from dataclasses import replace
from itertools import combinations
from pathlib import PurePath

import numpy as np
import pytest
from matplotlib.text import Text
from scipy.stats import chi2

import stablefisher as sf
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.analysis import analyse
from stablefisher.forecasts.record import complete_forecast
from stablefisher.report.comparison import Comparison, FigureSettings
from stablefisher.report.figures.points import correlation_figure, response_figure
from stablefisher.report.figures.style import house_style
from stablefisher.report.figures.trust import recovered_figure, runs_figure, scan_figures
from stablefisher.report.forecast import _corners, draw_forecast, write_exports
from stablefisher.report.headline import learned, next_steps, verdict_figure
from stablefisher.report.page import write_report
from stablefisher.report.tables import comparison_table, scan_table
from stablefisher.report.terminal import summary
from stablefisher.storage import write_json
from stablefisher.text.labels import Axis, cut_label
from toy_summaries import altered, toy, variations_of

K = np.tile([0.1, 0.2, 0.3, 0.4], 3)


def multipoles():
    """Three curves, of which the last is negative."""
    plain, sign = toy(seeds=(200, 40)), np.repeat([1, 1, -1], 4)
    variations = {
        name: {offset: sign * values for offset, values in runs.items()}
        for name, runs in variations_of(plain).items()
    }
    return altered(
        plain,
        fiducial=sign * plain.fiducial,
        variations=variations,
        coordinates=K,
        point_names=[f"P{2 * (i // 4)} k={k}" for i, k in enumerate(K)],
        x_axis=Axis("$k$ [h/Mpc]"),
        provenance={"notes": ["Two <rows> were empty."]},
    )


@pytest.fixture(scope="module")
def forecasts(tmp_path_factory):
    np.savetxt(change := tmp_path_factory.mktemp("paper") / "change.txt", np.linspace(0, 0.1, 12))
    parts = {"pk": multipoles(), "vvf": toy(seeds=(200, 40), seed=1)}
    shared = {"selection": "all", "kl_draws": 10, "amplitude": "pk", "derived": {"sum": "Om+2*ns"}}
    shared |= {"systematics": {"feedback": {"pk": str(change)}}}
    scan = {"statistics": "pk", "cuts": [0.1, 0.3, 0.4]}
    settings = {
        "pk": ForecastOptions(statistics="pk", scan=scan, **shared),
        "joint": ForecastOptions(statistics=("pk", "vvf"), **shared),
    }
    return {name: complete_forecast(name, parts, one) for name, one in settings.items()}


@pytest.fixture(scope="module")
def records(forecasts):
    """With the scan's first cut marked as not converged."""
    records = {name: deepcopy(one.record) | {"folder": name} for name, one in forecasts.items()}
    records["pk"]["scan"]["rows"][0]["status"] = "not converged"
    return records


def numbers(text):
    return [float(found) for found in re.findall(r"-?\d+\.?\d*", text.replace("−", "-"))]


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text))


def test_a_derived_parameters_contour_follows_from_the_covariance(forecasts):
    result = forecasts["pk"].analysis.result
    mixing = np.array([[1, 0, 0], [1, 2, 0]])
    inverse = np.linalg.inv(mixing @ result.covariance @ mixing.T)
    outline = sf.corner_plot(forecasts["pk"].record, ["Om", "sum"]).axes[1].patches[-1].get_xy()
    shifts = outline - (0.3138, 0.3138 + 2 * 0.9649)
    found = np.einsum("ni,ij,nj->n", shifts, inverse, shifts)
    np.testing.assert_allclose(found, chi2.ppf(0.68, 2), rtol=1e-4)


def test_only_the_main_figures_are_drawn_unless_all_are_asked_for(forecasts, tmp_path):
    assert draw_forecast(forecasts["pk"], tmp_path, all_figures=False) == [
        "corner",
        "scan",
        "growth",
        "response-1",
        "covariance",
    ]
    assert len(list(tmp_path.iterdir())) == 10


@pytest.mark.parametrize(
    ("limit", "points", "stem"),
    [
        ("both", [], "growth"),
        ("degeneracy", [], "corner"),
        ("non-Gaussian", [13], "scatter"),
        ("steps", [], "response-1"),
        ("kink", [12], "response-2"),
    ],
)
def test_the_figure_that_explains_a_verdict(records, limit, points, stem):
    verdict = {"limit": limit, "findings": [{"withholds": True, "points": points}]}
    assert verdict_figure(records["joint"] | {"verdict": verdict}) == stem


def test_the_counts_of_close_runs_do_not_overlap():
    suite = toy(offsets=(-8, -1, -0.5, 0, 0.5, 1, 8), seeds=(200, 120), subboxes=1)
    analysis = complete_forecast("f", {"a": suite}, ForecastOptions(statistics="a")).analysis
    with house_style():
        (axes,) = runs_figure(analysis, analysis.precision, analysis.result.plan).axes
    boxes = [text.get_window_extent() for text in axes.texts]
    assert len(boxes) >= 8
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_the_first_figures_hold_the_logarithmic_derivatives_and_the_correlations():
    suite = toy(offsets=(-1, 0, 1), seeds=(200, 40), subboxes=1)
    settings = ForecastOptions(
        statistics="a", range=(20, None), derivative="difference", kl_draws=1
    )
    analysis = complete_forecast("f", {"a": suite}, settings).analysis
    with house_style():
        axes = response_figure(analysis, "a").axes[1]
        image = correlation_figure(analysis).axes[0].images[0]
    inside, step, runs = suite.x >= 20, suite.parameters["Om"].step, suite.along("Om")
    slopes = ((runs[step] - runs[-step]) / (2 * step) / suite.fiducial.mean(axis=0))[:, inside]
    assert r"\ln S" in axes.get_ylabel() and not inside.all()
    assert axes.lines[0].get_ydata()[inside] == pytest.approx(slopes.mean(axis=0))
    band = axes.collections[0].get_paths()[0].vertices
    widths = [np.ptp(band[band[:, 0] == x, 1]) / 2 for x in suite.x[inside]]
    assert widths == pytest.approx(slopes.std(axis=0, ddof=1) / np.sqrt(40), rel=0.02)
    assert image.get_array().data == pytest.approx(np.corrcoef(suite.fiducial[:, inside].T))


def test_the_correlations_have_round_ticks_at_their_coordinates():
    k = 0.0131 + 0.005 * np.arange(40)
    suite = altered(toy(points=40, seeds=(200, 40), subboxes=1), coordinates=k)
    with house_style():
        axes = correlation_figure(analyse({"a": suite}, ForecastOptions(statistics="a"))).axes[0]
    values = [float(label.get_text()) for label in axes.get_xticklabels()]
    assert values == [0.05, 0.1, 0.15, 0.2]
    assert 0.0131 + 0.005 * axes.get_xticks() == pytest.approx(values)


def test_a_statistic_that_changes_sign_has_no_logarithmic_derivative():
    plain = toy(seeds=(200, 40))
    level = np.median(plain.fiducial)
    crossing = replace(plain, values=plain.values - level, other_subsamples={})
    settings = ForecastOptions(statistics="a", kl_draws=1)
    with house_style():
        figure = response_figure(analyse({"a": crossing}, settings), "a")
    assert figure.axes[1].get_ylabel().endswith("/ scatter")


def test_the_corner_plot_of_the_papers_estimate_has_its_numbers(forecasts):
    paper = forecasts["pk"].analysis.result.paper
    with house_style():
        axes = dict(_corners(forecasts["pk"]))["corner-dhawalikar"]().axes
    assert numbers(axes[0].texts[0].get_text()) == pytest.approx([paper.sigma[0]], rel=0.05)
    expected = paper.covariance[0, 1] / paper.sigma[0] / paper.sigma[1]
    assert numbers(axes[1].texts[0].get_text()) == pytest.approx([expected], abs=0.005)


def test_the_recovered_values_are_drawn_against_the_true_ones(forecasts):
    with house_style():
        axes = recovered_figure(forecasts["pk"].analysis).axes[0]
    true, found = axes.containers[1].lines[0].get_data()
    assert np.ptp(true.astype(float)) > 0 and true.mean() == pytest.approx(0.3138)
    assert found.astype(float) == pytest.approx(true.astype(float), abs=0.003)
    assert not axes.texts  # the boxes gave the covariance, so they can only scatter as it says


def test_multipoles_are_told_apart_and_shown_below_zero(forecasts):
    with house_style():
        figure = response_figure(forecasts["pk"].analysis, "pk")
    assert len(figure.axes) == 3  # the amplitude has no runs
    assert figure.axes[0].get_ylim()[0] < -2.5
    assert [text.get_text() for text in figure.legends[0].texts[-3:]] == ["P0", "P2", "P4"]


@pytest.mark.parametrize(
    ("options", "label"),
    [({}, "upper scale cut"), ({"axes": ["$k$ [h/Mpc]", "P"]}, r"$k_{\max}$ [h/Mpc]")],
)
def test_the_cut_on_summaries_from_elsewhere_has_a_name(tmp_path, options, label):
    boxes = np.random.default_rng(0).normal(size=(30, 12))
    runs = {"a": [boxes - 1, boxes + 1], "a_offsets": [-0.1, 0.1]}
    np.savez(tmp_path / "pk.npz", fiducial=boxes, coordinates=np.linspace(0.1, 1, 12), **runs)
    suite = sf.read_summaries(tmp_path / "pk.npz", **options)
    assert cut_label(suite.x_axis.label, "high").mathtext == label


def test_a_scan_fills_only_the_markers_that_have_converged(records):
    rows = records["pk"]["scan"]["rows"]
    assert [row["status"] == "converged" for row in rows] == [False, True, True]
    with house_style():
        (figure,) = scan_figures(Comparison(records, ["sum"]))
    (axes,) = figure.axes
    filled = [line for line in axes.lines if line.get_markerfacecolor() != "w"]
    expected = [[0.1, np.nan], *([row["cut"], row["sigma"][-1]] for row in rows[1:])]
    np.testing.assert_array_equal(filled[0].get_xydata(), expected)
    assert axes.get_xlabel() == r"$k_{\max}$ [h/Mpc]"
    assert "not converged" in words(figure)


def test_the_central_table_has_the_gain_only_beside_its_own_baseline(records):
    table = comparison_table(Comparison(records)).splitlines()
    assert table[5] == r"Parameter & Fiducial & (1) pk & (2) joint & Gain, (1)/(2) \\"
    assert [row.split(" &")[0] for row in table[11:14:2]] == ["sum", r"\hline"]
    before, after = (one["derived"]["sum"] for one in records.values())
    errors = [before["sigma"], after["sigma"], before["sigma"] / after["sigma"]]
    assert numbers(table[11]) == pytest.approx([0.3138 + 2 * 0.9649, *errors], rel=0.05)
    intervals = [*before["sigma_interval"], *after["sigma_interval"]]
    assert numbers(table[12])[:4] == pytest.approx(intervals, rel=0.05)

    other = records["pk"] | {"sigma": [1.0, 1.0, 1.0]}
    assert "Gain" not in comparison_table(Comparison(records | {"pk": other}))


def test_tables_have_distinct_headings_and_short_captions(records, tmp_path):
    prior = {"conditions": "The prior is on ombh2 = Ob*h**2.", "prior": {"source": "x.covmat"}}
    four = records | {f"{name} + prior": one | prior for name, one in records.items()}
    tables = [comparison_table(Comparison(four))]
    for name, record in records.items():
        shifts = dict.fromkeys(("feedback", "dust"), record["shifts"]["feedback"])
        files = write_exports(name, record | prior | {"shifts": shifts}, tmp_path).values()
        tables += [(tmp_path / file).read_text() for file in files if file.endswith(".tex")]
    assert len(tables) == 7 and tables[0].count("Gain") == 2
    assert "priors in pk + prior and joint + prior" in tables[0]
    for table in tables:
        headings = table.splitlines()[5].removesuffix(r" \\").split(" & ")
        assert len(set(headings)) == len(headings)
        caption = re.search(r"\\caption{(.*)}", table)[1]
        assert len(re.findall(r"\.(?: [A-Z]|$)", caption)) <= 3 and len(caption.split()) < 80
        assert "*" not in caption and "`" not in caption
        assert "% " in table and "Ob*h**2" in table


def test_the_rows_of_a_scan_are_told_apart(records):
    record = deepcopy(records["pk"])
    for row, sigma in zip(record["scan"]["rows"], (0.01004, 0.01001, 0.00998), strict=True):
        row["sigma"][0], row["sigma_interval"][0] = sigma, [0.0095, 0.0104]
    lines = scan_table("pk", record).splitlines()
    assert [line.split(" & ")[2] for line in lines[7:13:2]] == ["0.01004", "0.01001", "0.009980"]


def test_the_further_tables_mark_what_has_not_converged(records, tmp_path):
    assert {"scan", "shifts"} <= write_exports("pk", records["pk"], tmp_path).keys()
    scan = (tmp_path / "scan.tex").read_text().splitlines()
    assert [line.split(" &")[0] for line in scan[7:13:2]] == [r"0.1$^\dagger$", "0.3", "0.4"]
    shift = records["pk"]["shifts"]["feedback"]["Om"]
    row = (tmp_path / "shifts.tex").read_text().splitlines()[7]
    assert numbers(row)[:2] == pytest.approx([shift["shift"], shift["in_sigma"]], rel=0.05)

    assert "gains" in write_exports("joint", records["joint"], tmp_path)
    row = (tmp_path / "gains.tex").read_text().splitlines()[9]
    gain = records["pk"]["sigma"][0] / records["joint"]["sigma"][0]
    assert row.startswith("Gain from vvf &") and numbers(row)[0] == pytest.approx(gain, rel=0.03)


def test_the_page_begins_with_what_was_learned(records, tmp_path):
    for name, record in records.items():
        stored = record | {
            "figures": [],
            "exports": {},
            "notes": {"pk": ["Two <rows> were empty."]},
        }
        write_json(tmp_path / name / "forecast.json", "forecast", {"forecasts": {name: stored}})
    labels = {"pk": "$P(k)$", "joint": "<b>both"}
    figure = FigureSettings(forecasts=labels, parameters="sum", limits={"sum": [2, None]})
    write_report("T", [tmp_path / name for name in records], tmp_path, {}, {"central": figure})

    page = (tmp_path / "report.html").read_text()
    assert "<b>both" not in page
    page = " ".join(html.unescape(re.sub(r"<[^>]*>", "", page.partition("<h1>")[2])).split())
    terminal = " ".join(summary(tmp_path / "forecast.json").split())
    assert page.startswith("T What was learned The forecast pk has converged.")
    assert page.index("What to do next") < page.index("The errors")
    for phrase in ("adding vvf to pk", "Shifts by feedback", "comparisons/central.tex"):
        assert phrase in page and phrase in terminal
    assert "amplitude" not in page.partition("The errors")[0]
    for heading in ("against the scale cut", "Other selections", "Two <rows> were empty."):
        assert heading in page
    assert (tmp_path / "comparisons/central-scan.pdf").is_file()


def test_the_table_of_each_statistic_alone_has_the_derived_parameters(forecasts, records, tmp_path):
    stored = records["joint"] | {"figures": [], "exports": {}}
    write_json(tmp_path / "joint/forecast.json", "forecast", {"forecasts": {"joint": stored}})
    write_report("T", [tmp_path / "joint"], tmp_path, {})

    page = (tmp_path / "report.html").read_text()
    table = page.partition("Corrected error, 90% interval")[2].partition("</table>")[0]
    heading, _, pk, _ = table.split("</tr>")[:-1]
    assert re.findall("<th>(.*?)</th>", heading)[3] == '<span class="math">sum</span>'
    sigma, ends = forecasts["pk"].analysis.result.error("sum")
    cell = re.findall("<td>(.*?)</td>", pk)[3]
    assert "pk alone" in pk and numbers(cell) == pytest.approx([sigma, *ends], rel=0.05)


@pytest.mark.parametrize(
    ("verdict", "intervals", "reason", "advice"),
    [
        ({"rough": False}, [0.5, 2], "between 0.50 and 2.0", "Run 1,234 more simulations"),
        ({"rough": True}, [3, "unbounded"], "at least 3.0", "Run 600 first"),
        ({"limit": "degeneracy"}, ["unbounded"] * 2, "can't measure Om and ns", "fix a parameter"),
        ({"status": "not assessed"}, [1, "unbounded"], "only lower limits", "`exact`"),
        (
            {
                "findings": [
                    {
                        "withholds": True,
                        "check": "steps",
                        "cause": "It bends.",
                        "cure": "Halve the step.",
                        "points": [],
                    }
                ]
            },
            [1, 1.1],
            "It bends.",
            "Halve the step.",
        ),
    ],
)
def test_a_forecast_that_has_not_converged_gets_a_reason_and_advice(
    records, verdict, intervals, reason, advice
):
    record = records["joint"] | {"converged": False, "sigma_interval": [intervals] * 3}
    record["plan"] = {"boxes": 1234, "converges": True, "rough": verdict.get("rough")}
    record["plan"]["text"] = "Run 600 first."
    verdict = {"status": "not converged"} | verdict
    errors = {name: {"status": verdict["status"]} for name in record["verdict"]["errors"]}
    record["verdict"] = record["verdict"] | verdict | {"errors": errors}
    (text,) = learned({"joint": record}).values()
    (step,) = next_steps({"forecasts": {"joint": record}}, PurePath())
    assert reason in text and "has converged" not in text and "adding" not in text
    assert advice in step and "Quote" not in step
    assert ("--one-round" in step) == bool(verdict.get("rough"))
