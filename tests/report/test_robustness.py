import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.studies import robustness_of
from stablefisher.report.robustness import write_robustness
from toy_summaries import SEVEN, toy, variations_of

NOISY = toy(points=60, offsets=SEVEN, noise=1.0, others=(0, 5, 30), subboxes=4)
SETTINGS = ForecastOptions(
    statistics="a", z_max=1.2, automatic_lines=False, n_points=4, kl_draws=50
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("robustness") / "out"
    suites = {"<i>noisy": NOISY, "bare": toy()}
    found = [robustness_of(name, {"a": suite}, SETTINGS) for name, suite in suites.items()]
    write_robustness("Title", found, folder)
    return folder


@pytest.fixture(scope="module")
def forecasts(folder):
    return json.loads((folder / "robustness.json").read_text())["forecasts"]


def column(forecasts, study, key):
    return {one["label"]: one[key] for one in forecasts["<i>noisy"]["studies"][study]["variants"]}


def count_valid(summaries, z_max):
    """Equations 3.2 and 3.4, written out."""
    valid = True
    for name, by_offset in variations_of(summaries).items():
        step, values = summaries.parameters[name].step, np.array(list(by_offset.values()))
        fit = np.polyfit(list(by_offset), values.reshape(7, -1), 3)[2].reshape(values.shape[1:])
        ratio = (by_offset[step] - by_offset[-step]) / (2 * step) / fit
        valid &= (ratio.mean(axis=0) > 0) & (
            fit.std(axis=0, ddof=1) <= z_max * abs(fit.mean(axis=0))
        )
    return valid.sum()


def test_valid_points_are_counted_under_the_same_cuts(forecasts):
    counts = column(forecasts, "subsamples", "valid_points")
    assert counts == {str(n): count_valid(NOISY.with_subsamples(n), 1.2) for n in (5, 10, 30)}
    assert counts["5"] < counts["10"] < counts["30"]


def test_cuts_that_leave_nothing_are_relaxed_and_marked(forecasts, folder):
    assert column(forecasts, "subsampling", "valid_points")["without"] == 0
    assert column(forecasts, "subsampling", "relaxed") == {"with": False, "without": True}
    assert r"without & 0$^\dagger$" in (folder / "1-subsampling.tex").read_text()


def test_half_the_step_is_noisier(forecasts):
    kl = column(forecasts, "step", "kl")
    assert kl["Δ/2"][1] > kl["Δ"][1]


def test_orders_three_and_four_agree(forecasts):
    points = column(forecasts, "order", "paper_points")
    assert list(points) == ["2", "3", "4", "5"]
    assert points["3"] == points["4"]


def test_what_does_not_apply_says_why(forecasts, folder):
    reasons = [study["reason"] for study in forecasts["bare"]["studies"].values()]
    assert len(reasons) == 4
    assert "There are no simulations at Δ/2 for Om, ns." in reasons
    page = (folder / "robustness.html").read_text()
    assert reasons[2] in page
    assert "<i>noisy" not in page
    assert page.count("<img ") == 4
    assert all((folder / link).is_file() for link in re.findall(r'href="([^#"]+)"', page))


def test_five_offsets_do_not_allow_order_five():
    parts = {"a": toy(offsets=(-2, -1, 0, 1, 2))}
    order = robustness_of("f", parts, SETTINGS).studies["order"]
    assert [variant.problem for variant in order] == [None, None, None, "it needs 6 offsets"]


def test_a_joint_forecast_varies_only_what_is_subsampled():
    parts = {"a": toy(others=(0, 5)), "b": replace(toy(seed=1), diagonal=True)}
    settings = ForecastOptions(statistics=("a", "b"), kl_draws=10)
    studies = robustness_of("f", parts, settings).studies
    assert [variant.label for variant in studies["subsamples"] if variant.result] == ["5", "10"]


def test_every_key_is_documented(forecasts):
    manual = (Path(__file__).parents[2] / "docs/forecast-json.md").read_text()
    study = forecasts["<i>noisy"]["studies"]["order"]
    keys = {*forecasts["bare"], *study, *study["variants"][0], "reason"}
    assert {key for key in keys if f"`{key}`" not in manual} == set()
