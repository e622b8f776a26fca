from dataclasses import replace

import h5py
import numpy as np
import pytest

import stablefisher as sf
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.runs import runs_of
from stablefisher.forecasts.analysis import analyse
from stablefisher.pipeline.stages.paper import write_derivatives
from stablefisher.suite.join import join
from toy_summaries import SCATTER, SEVEN, altered, slopes, toy, with_mean_derivative

ALL = tuple(range(12))


def run(parts, **options):
    settings = ForecastOptions(**{"statistics": tuple(parts), "kl_draws": 10} | options)
    return analyse(parts, settings)


def test_errors_are_those_of_the_model():
    result = run({"a": toy(p=4, seeds=(2000, 20))}, points=ALL).result
    truth = np.linalg.inv(slopes(4, 12) @ slopes(4, 12).T / SCATTER**2)
    np.testing.assert_allclose(result.sigma, np.sqrt(np.diag(truth)), rtol=0.05)


def test_a_survey_scales_the_errors_and_is_named():
    one, survey = (run({"a": toy()}, points=ALL, survey_volume=v) for v in (None, 1e8))
    np.testing.assert_allclose(survey.result.sigma, one.result.sigma / 10)
    assert (one.volume, survey.volume) == (1e6, 1e8)
    assert survey.volume_text == "periodic boxes of 1e8 (Mpc/h)³ in all, scaled from 1e6 (Mpc/h)³"
    with pytest.raises(sf.InputError, match="needs the volume of one realization"):
        run({"a": replace(toy(), volume=None)}, survey_volume=1e8)


def test_parameters_left_out_are_fixed():
    chosen = run({"a": toy(p=3)}, points=ALL, parameters=("As", "Om"))
    fixed = run({"a": toy(p=3)}, points=ALL, fixed=("ns",))
    assert chosen.held_fixed == fixed.held_fixed == ["ns"]
    np.testing.assert_allclose(chosen.result.sigma, fixed.result.sigma[::-1])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"priors": {"om": 1}}, "priors names 'om', but the parameters are Om, ns"),
        ({"parameters": ("h",)}, "a has no parameter h"),
        ({"fixed": ("Om", "ns")}, "nothing to forecast"),
        ({"statistics": "b"}, "no summaries b"),
    ],
)
def test_unknown_names_are_refused(options, cause):
    with pytest.raises(sf.InputError, match=cause):
        run({"a": toy()}, **options)


def test_only_the_papers_estimate_of_a_mass_function_is_diagonal():
    result = run({"a": replace(toy(), diagonal=True)}, points=ALL).result
    assert np.count_nonzero(result.paper.point_covariance) == 12
    assert np.count_nonzero(result.point_covariance) == 144


def test_a_joint_forecast_counts_shared_information_once():
    a, b = toy(seeds=(1000, 10)), toy(seeds=(1000, 10), seed=1)
    # The same response and nearly the same scatter: a second look at the same thing.
    echo = altered(a, fiducial=a.fiducial + 0.2 * (b.fiducial - b.fiducial.mean(axis=0)))
    alone = run({"a": a}, points=ALL).result.sigma
    for other, gain in ((b, np.sqrt(2)), (echo, 1)):
        joint = run({"a": a, "b": other}, points=tuple(range(24))).result.sigma
        np.testing.assert_allclose(alone / joint, gain, rtol=0.05)


def test_statistics_are_joined_by_seed():
    a, b = toy(), toy(seed=1)
    shuffled = b.only(np.random.default_rng(0).permutation(len(b.seeds)))
    joint = join({"a": a, "b": shuffled}, a.parameters)
    np.testing.assert_equal(joint.fiducial, np.hstack([a.fiducial, b.fiducial]))
    np.testing.assert_equal(joint.along("ns")[0][:, 12:], b.along("ns")[0])


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (toy(seeds=(50, 9)), r"at Om -0\.01569, seed 10 has 0 rows in b"),
        (toy(subboxes=1), "seed 1 has 1 rows in b, and 2 in another"),
        (toy(offsets=SEVEN), r"a has no runs at Om -0\.03138"),
        (replace(toy(), volume=8e6), "their volumes"),
        (toy(p=1), "b has no parameter ns"),
    ],
)
def test_other_realizations_cannot_be_joined(other, cause):
    with pytest.raises(sf.InputError, match=cause):
        run({"a": toy(), "b": other})


def test_a_parameter_with_fewer_seeds_meets_the_same_seeds():
    whole = toy()
    partial = whole.only((whole.offsets[:, 1] == 0) | np.isin(whole.seeds, ["7", "8"]))
    runs = runs_of(partial)
    assert [runs.labels[seed] for seed in runs.seeds[:6]] == ["7", "7", "8", "8", "1", "1"]
    centre = runs.variation("Om").cosmologies[1]
    np.testing.assert_equal(centre.values[:4], whole.along("Om")[0][12:16])


def test_the_derivatives_file(tmp_path):
    plain = toy(offsets=SEVEN, noise=0)
    summaries = with_mean_derivative(plain, "a/b", np.arange(12.0))
    write_derivatives(summaries, tmp_path / "d.h5")
    with h5py.File(tmp_path / "d.h5") as file:
        np.testing.assert_allclose(file["covariance"], np.cov(plain.fiducial.T), atol=1e-15)
        ns = file["parameters/ns"]
        assert {"central", "forward", "backward", "line", "polynomial"} <= set(ns["derivatives"])
        for rows in ns["derivatives"].values():
            np.testing.assert_allclose(rows, np.tile(slopes(2, 12)[1], (20, 1)))
        expected = np.log10(plain.fiducial.std(axis=0, ddof=1) / abs(slopes(2, 12)[1]))
        np.testing.assert_allclose(ns["diagnostics/Y"], expected)
        assert file["parameters/a%2Fb/derivatives/mean"][0].tolist() == list(range(12))
