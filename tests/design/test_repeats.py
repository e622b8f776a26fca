"""The planner on suites whose slopes have a known share of noise from random draws."""

from dataclasses import replace

import numpy as np
import pytest

import stablefisher as sf
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.record import complete_forecast
from stablefisher.suite.hdf5 import read_hdf5, write_summaries
from stablefisher.suite.model import Draws
from toy_summaries import SCATTER, toy

NOISE = 3.0  # of one run with one repeat, over the scatter


def drawn(share, repeats=1, seeds=12):
    """With that share of one repeat's noise from the draws."""
    suite = toy(seeds=(200, seeds), noise=NOISE * np.sqrt(1 - share))
    size = NOISE * SCATTER * np.sqrt(share) * ~suite.in_covariance[:, None]
    rng = np.random.default_rng(1)
    each = size * rng.normal(size=(max(repeats, 2), *suite.values.shape))
    if repeats == 1:
        values = suite.values + each.mean(axis=0) * np.sqrt(2)
        noise = (each[0] - each[1]) / np.sqrt(2)
        return replace(suite, values=values, draws=Draws(1, values, noise))
    values, first = suite.values + each.mean(axis=0), suite.values + each[0]
    noise = (first - values) / np.sqrt(repeats - 1)
    return replace(suite, values=values, draws=Draws(repeats, first, noise))


def complete(parts, **options):
    settings = ForecastOptions(statistics=tuple(parts), selection="all", kl_draws=1, **options)
    return complete_forecast("a", parts, settings)


@pytest.mark.parametrize("options", [{}, {"range": (20, 90)}, {"amplitude": True}])
def test_the_share_of_the_draws_is_found(options):
    found = complete({"a": drawn(0.6, seeds=60)}, **options).analysis.precision.drawn
    assert found == pytest.approx(0.6, abs=0.08)


def test_the_advice_comes_before_the_boxes():
    before = complete({"a": drawn(0.7)})
    more, verdict = before.record["plan"]["more_repeats"], before.analysis.result.verdict
    assert more["repeats"] == 8
    assert verdict.text.index("`repeats: 8`") < verdict.text.index("a plan of")
    assert before.record["plan"]["text"].startswith("Random draws cause")
    assert more["boxes"] < 0.7 * before.record["plan"]["boxes"]


def test_repeats_quieten_the_slopes_as_expected():
    before, after = (
        complete({"a": drawn(0.7, repeats, seeds=200)}).analysis.precision for repeats in (1, 8)
    )
    assert after.gain == pytest.approx(before.repeated(8).gain, rel=0.3)
    assert after.drawn == pytest.approx(before.repeated(8).drawn, abs=0.05)


def test_a_small_share_brings_no_advice():
    record = complete({"a": drawn(0.1)}).record
    assert record["plan"]["boxes"] and record["plan"]["more_repeats"] is None


def test_the_papers_estimate_takes_one_repeat_even_in_a_stored_joint_forecast(tmp_path):
    suite = drawn(0.7, repeats=8)
    write_summaries(tmp_path / "a.h5", suite)
    other = {"b": toy(seeds=(200, 12), seed=1)}
    repeated, once = (
        sf.forecast({"a": one} | other, kl_draws=1, range={"a": (0, 90)})
        for one in (read_hdf5(tmp_path / "a.h5"), suite.unrepeated())
    )
    assert repeated.paper.sigma == pytest.approx(once.paper.sigma, rel=1e-9)
    assert (repeated.uncorrected_sigma != once.uncorrected_sigma).all()
