"""What every output says beside the errors: which have converged, and what they are made of."""

import html
import re
from dataclasses import replace

import numpy as np
import pytest

import stablefisher as sf
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.record import complete_forecast
from stablefisher.report.comparison import Comparison
from stablefisher.report.headline import learned
from stablefisher.report.page import write_report
from stablefisher.report.tables import comparison_table, errors_table, gains_table
from stablefisher.report.terminal import summary
from stablefisher.statistics.custom import OwnStatistic
from stablefisher.statistics.listing import BUILT_IN
from stablefisher.storage import write_json
from stablefisher.suite.read import read_summaries
from toy_summaries import altered, toy, variations_of


def record_of(parts, **options):
    settings = ForecastOptions.checked(statistics=tuple(parts), kl_draws=1, **options)
    return complete_forecast("f", parts, settings).record


def shown(record, folder):
    """The terminal's lines, and the report's text."""
    stored = record | {"figures": [], "exports": {}}
    write_json(folder / "f/forecast.json", "forecast", {"forecasts": {"f": stored}})
    write_report("T", [folder / "f"], folder, {})
    page = (folder / "report.html").read_text().partition("<h1>")[2]
    page = html.unescape(re.sub(r"<[^>]*>", "", page.replace("</td>", " ")))
    return summary(folder / "forecast.json"), " ".join(page.split())


def headline(text):
    return " ".join(text.split()).partition("What to do next")[0]


def cells(table, row):
    return table.splitlines()[7 + row].removesuffix(r" \\").split(" & ")


def plain_covariance(summaries, names, projection):
    """Of the parameters, from central differences and Hartlap's factor."""
    slopes = []
    for name in names:
        runs, step = summaries.along(name), summaries.parameters[name].step
        slopes.append((runs[step] - runs[-step]).mean(axis=0) @ projection / (2 * step))
    fiducial, slopes = summaries.fiducial @ projection, np.array(slopes)
    n, d = fiducial.shape
    inverse = np.linalg.inv(np.cov(fiducial.T)) * (n - d - 2) / (n - 1)
    return np.linalg.inv(slopes @ inverse @ slopes.T)


def test_uncorrected_is_the_plain_fisher_error_of_the_same_vector():
    noisy = toy(points=40, noise=2.0, seeds=(100, 20), subboxes=1)
    settings = ForecastOptions(statistics="a", kl_draws=1, derived={"sum": "Om + ns"})
    forecast = complete_forecast("f", {"a": noisy}, settings)
    record, projection = forecast.record, forecast.analysis.result.projection
    covariance = plain_covariance(noisy, ["Om", "ns"], projection)
    expected = pytest.approx(np.sqrt(np.diag(covariance)))
    assert projection.shape[1] < 40 and record["sigma"] != expected
    assert record["uncorrected_sigma"] == expected
    assert record["derived"]["sum"]["uncorrected_sigma"] == pytest.approx(covariance.sum() ** 0.5)
    extras = record["extras"]
    assert extras["selections"]["auto"]["uncorrected"] == expected
    assert extras["derivative_growth"]["uncorrected"][-1] == expected
    assert extras["covariance_growth"]["uncorrected"][-1] == expected


def test_the_latex_table_of_quijote_tells_uncorrected_from_the_papers(real_data):
    pk = read_summaries(real_data / "quijote_pk.npz")
    names = ["Om", "Ob", "h", "ns", "s8"]
    record = record_of({"pk": pk}, parameters=names, paper_estimate=True)
    expected = np.sqrt(np.diag(plain_covariance(pk, names, np.eye(98))))
    assert record["uncorrected_sigma"] == pytest.approx(expected)
    assert expected[0] == pytest.approx(0.0155, rel=0.01)
    table = errors_table("f", record)
    assert cells(table, -2)[-2:] == [r"Uncorrected $\sigma$", "Dhawalikar et al."]
    assert cells(table, 0)[-2:] == ["0.0155", "0.130"]


def test_only_some_built_in_statistics_are_sub_sampled_by_default():
    defaults = {name: kind().subsamples for name, kind in BUILT_IN.items()}
    assert defaults == {"vvf": 10, "2pcf": 10, "knn": 10, "pk": 0, "bk": 0, "hmf": 0}
    assert OwnStatistic(function="mine.py:f").subsamples == 0
    assert OwnStatistic(function="mine.py:f", subsamples=5, fraction=0.5).subsamples == 5
    with pytest.raises(sf.InputError, match="as in `subsamples: 10`"):
        OwnStatistic.checked(function="mine.py:f", fraction=0.5)


def test_every_output_says_what_was_sub_sampled(tmp_path):
    pk = toy(seeds=(200, 40))
    vvf = replace(toy(seeds=(200, 40), others=(0,), seed=1), fraction=0.6)
    alone, joint = record_of({"pk": pk}), record_of({"pk": pk, "vvf": vvf})
    assert [one["fraction"] for one in joint["statistics"].values()] == [1, 0.6]
    marked, both = "vvf (60% of the tracers)", Comparison({"alone": alone, "joint": joint})
    for text in shown(joint, tmp_path):
        assert f"Sub-sampled: {marked}." in " ".join(text.split())
        assert f"dding {marked} to pk" in headline(text)
    assert f"Gain from {marked}" in text
    assert f"Sub-sampled: {marked} in joint." in both.cautions()[0]
    marked = marked.replace("%", r"\%")
    assert cells(gains_table("f", joint), 2)[0] == f"Gain from {marked}"
    for table in (errors_table("f", joint), comparison_table(both)):
        assert f"{marked} sub-sampled" in table

    assert "ub-sampled" not in errors_table("f", alone) + shown(alone, tmp_path / "alone")[0]
    assert not Comparison({"a": alone, "b": alone}).cautions()


def with_kink(summaries, point):
    """That point responds to Om on one side only, and much more than its neighbours."""
    runs = {offset: values.copy() for offset, values in summaries.along("Om").items()}
    runs[max(runs)][:, point] += 0.5
    return altered(summaries, variations={**variations_of(summaries), "Om": runs})


@pytest.mark.parametrize("seeds", [(200, 40), (12, 40)])
def test_the_headline_says_what_was_set_aside(tmp_path, seeds):
    clean = replace(toy(points=20, seeds=seeds), coordinates=np.arange(100.0, 120))
    record = record_of({"hmf": with_kink(clean, 9)}, range=[102, None], exclude=[19], scan=False)
    assert record["converged"] == (seeds[0] == 200)
    assert (
        "The errors are without 2 of the 18 points. Set aside: the point at 109 as kinked in Om; "
        "the point at 119 as excluded." in record["verdict"]["text"]
    )
    caption = (
        "They leave out 2 points set aside as (kinked in Om or excluded|excluded or kinked in Om)"
    )
    assert re.search(caption, errors_table("f", record))
    for text in map(headline, shown(record, tmp_path)):
        assert "The errors are without the points set aside as" in text
        assert "as kinked in Om: 109" in text and "as excluded: 119" in text

    record = record_of({"hmf": clean}, range=[102, None], scan=False)
    assert "without" not in record["verdict"]["text"] + learned({"f": record})["f"]


def with_noisy_ns(seed):
    """Om changes the first six points. Only the others respond to ns, and mostly with noise."""
    plain, rng = toy(seeds=(300, 40), seed=seed), np.random.default_rng(seed + 10)
    first, centre = np.arange(12) < 6, plain.along("Om")[0]
    variations = {
        "Om": {x: centre + 3 * x * first for x in plain.along("Om")},
        "ns": {
            x: centre + x * ~first * (0.3 + 2 * rng.normal(size=centre.shape))
            for x in plain.along("ns")
        },
    }
    return altered(plain, variations=variations)


def test_an_error_that_has_converged_can_be_told_from_one_that_has_not(tmp_path):
    parts = {"a": with_noisy_ns(0), "b": with_noisy_ns(1)}
    alone, record = record_of({"a": parts["a"]}), record_of(parts)
    assert record["converged"] is False
    assert record["verdict"]["errors"] == {
        "Om": {"status": "converged", "limit": None},
        "ns": {"status": "not converged", "limit": "noise"},
    }
    assert record["gains"]["rows"][0]["converged"] == [True, False]

    terminal, page = shown(record, tmp_path)
    heading, om, ns = terminal.splitlines()[1:4]
    assert heading.endswith("converged") and om.endswith("yes") and ns.endswith("no (noise)")
    assert "has converged only in part" in headline(page)
    assert page.count("limit: noise") >= 1 and "Verdict" in page
    assert re.search(r"gives σ\(Ωm\) = .*, but σ\(ns\) should not be quoted", headline(page))
    terminal = " ".join(terminal.split())
    assert "Quote only σ(Om)." in terminal and "Quote the errors" not in terminal
    assert re.search(r"adding b to a: Om 1\.\d+ \(.*\)\. It is not known for ns", terminal)

    both = Comparison({"a": alone, "joint": record})
    for table, second, marks in [(errors_table("f", record), 1, 1), (comparison_table(both), 2, 3)]:
        assert [str(cells(table, row)).count("dagger") for row in (0, second)] == [0, marks]
    assert ["dagger" in cell for cell in cells(gains_table("f", record), 2)] == [False, False, True]
    assert "joint has converged for Om, but not for all" in both.cautions()[1]


def test_a_single_seed_is_not_called_a_mean_derivative(tmp_path):
    record = record_of({"a": toy(seeds=(100, 1), subboxes=1)})
    assert record["verdict"]["status"] == "not assessed"
    for text in shown(record, tmp_path):
        text = " ".join(text.split())
        assert "only a mean" not in text and "mean derivative" not in text
        assert "Give a row for each of two or more seeds" in text


def whole_particle_counts(om):
    """In 15 fixed bins, of haloes whose particle mass grows with Ωm. The fiducial `om` is 1."""
    particle, n = 8.2e10 * om, np.arange(100, 3000)
    borders = particle * np.append(n - 0.5, n[-1] + 0.5)
    heavier = (
        4.6e5
        * om**1.25
        * (borders / 1.3e13) ** -0.85
        * np.exp(-((borders / (3.5e14 * om**1.5)) ** 0.75))
    )
    edges = np.geomspace(2.1e13, 11e13, 16)
    return np.histogram(n * particle, edges, weights=-np.diff(heavier))[0]


def test_the_verdict_on_a_mass_function_in_whole_particles_names_the_lost_bins():
    rng, mean = np.random.default_rng(0), whole_particle_counts(1)
    scatter = np.sqrt(mean) * rng.normal(size=(1000, 15))
    runs = {
        x: whole_particle_counts(1 + x) + scatter[:200] + 0.1 * rng.permutation(scatter[:200])
        for x in (-0.0315, 0, 0.0315)
    }
    result = sf.forecast(mean + scatter, {"Om": runs}, {"Om": 0.0315}, coordinates=np.arange(15))
    first, second = sorted(result.set_aside)
    assert result.verdict.text.startswith(
        "Converged: every error is known to 25% or better. The errors are without 2 of the 15 "
        f"points. Set aside: the points at {first} and at {second} as kinked in Om."
    )


def test_the_priors_own_errors_are_shown_and_get_the_credit(tmp_path):
    suite = toy(seeds=(200, 40))
    tight = 1e-3 * record_of({"a": suite})["conditional_sigma"][0]
    record = record_of({"a": suite}, priors={"Om": tight, "ns": 50}, derived={"d": "Om + 2*ns"})
    assert record["prior_alone"]["sigma"] == pytest.approx([tight, 50, 100])
    terminal, page = shown(record, tmp_path)
    assert "prior alone" in terminal and "Prior alone" in page
    assert float(terminal.splitlines()[3].split()[-1]) == 50
    for text in (" ".join(terminal.split()), page):
        assert "The data add nothing to the prior on Om:" in text
        assert "to the prior, and not to the data" in text
    for table in (errors_table("f", record), comparison_table(Comparison({"f": record}))):
        assert "Prior alone" in table and "add nothing" in " ".join(table.replace("%", "").split())
    assert "add nothing" not in shown(record_of({"a": suite}, priors={"ns": 50}), tmp_path)[0]


def test_a_corner_plot_has_the_prior_that_all_its_forecasts_share():
    suite, prior = toy(seeds=(200, 40)), np.array([[1e-4, 1e-4], [1e-4, 4e-4]])
    record = record_of({"a": suite}, prior_covariance=(["Om", "ns"], prior))
    outline = sf.corner_plot(record).axes[1].patches[-1]
    shifts = outline.get_xy() - record["fiducial"]
    assert outline.get_label() == "_68% prior alone"
    distances = np.einsum("ni,ij,nj->n", shifts, np.linalg.inv(prior), shifts)
    assert distances == pytest.approx(2.279, rel=1e-3)
    for other in ({}, {"priors": {"Om": 1}}):
        assert not Comparison({"a": record, "b": record_of({"a": suite}, **other)}).shared_prior


@pytest.mark.parametrize(
    ("name", "options", "is_shown"),
    [
        ("pk", {}, False),
        ("pk", {"paper_estimate": True}, True),
        ("pk", {"selection": "paper"}, True),
        ("main/vvf", {}, True),
        ("hmf", {"paper_estimate": False}, False),
    ],
)
def test_the_papers_estimate_is_shown_for_its_statistics_or_on_request(
    name, options, is_shown, tmp_path
):
    record = record_of({name: toy(seeds=(200, 40))}, **options)
    terminal, page = shown(record, tmp_path)
    first_table = page.partition("The errors")[2].partition("What to do.")[0]
    for text in (terminal.splitlines()[1], first_table, errors_table("f", record)):
        assert ("Dhawalikar" in text) == is_shown


def test_cuts_that_leave_no_point_cost_only_the_papers_estimate(tmp_path):
    record = record_of({"vvf": toy(seeds=(200, 40))}, z_max=1e-9)
    for text in shown(record, tmp_path):
        assert "There is no estimate by the method of Dhawalikar" in " ".join(text.split())
        assert "90% interval" in text


def test_conditional_errors_and_gains_say_what_they_are_worth(tmp_path):
    record = record_of({"a": toy(seeds=(200, 40)), "b": toy(seeds=(200, 40), seed=1)})
    record["one_combination"] = True
    record["conditional_verdicts"]["ns"]["status"] = "not converged"
    record["gains"]["rows"][-1]["gain"][0] = 0.99
    terminal, page = shown(record, tmp_path)
    for text in (" ".join(terminal.split()), page):
        assert re.search(r"fixed: Om [\d.]+, ns [\d.]+ \(not converged\)\.", text)
    assert "Nothing was gained on Om." in " ".join(terminal.split())
