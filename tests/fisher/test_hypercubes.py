"""Latin hypercubes with fiducial boxes."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import pytest
from scipy.sparse import csr_array

import stablefisher as sf
from hypercubes import Hypercube
from stablefisher.estimator.slopes import NormalMatrix
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.next_runs import next_runs

SMALL = Hypercube(cosmologies=200, parameters=2, fiducial=300, points=6, rate=0.5)


def forecast(suite, **options):
    return sf.forecast_runs(**suite.draw(0), kl_draws=1, selection="all", **options)


def checks(result):
    return [finding.check for finding in result.verdict.findings]


def plain_slopes(offsets, values, order):
    axes = range(offsets.shape[1])
    powers = [c for n in range(order + 1) for c in combinations_with_replacement(axes, n)]
    terms = np.column_stack([offsets[:, list(power)].prod(axis=1) for power in powers])
    return np.linalg.lstsq(terms, values)[0][1 : len(axes) + 1]


def test_the_normal_matrix_is_that_of_the_dense_formula():
    rng = np.random.default_rng(0)
    links = np.kron(np.eye(3), np.ones((4, 5))) * rng.integers(1, 4, (12, 15))
    dense = np.diag(links.sum(axis=1)) - links / links.sum(axis=0) @ links.T
    normal, levels = NormalMatrix(csr_array(links)), rng.normal(size=(12, 2))
    assert normal.times(levels) == pytest.approx(dense @ levels)
    assert normal.solve(levels) == pytest.approx(np.linalg.pinv(dense, 1e-10) @ levels)
    assert normal.diagonal == pytest.approx(np.diag(dense))


@pytest.mark.parametrize("seeds", ["own", "twins"])
def test_slopes_are_those_of_plain_least_squares_without_the_fiducial(seeds):
    suite = replace(SMALL, seeds=seeds, shift=2.0, response=3.0)
    arrays, result = suite.draw(0), forecast(suite, derivative="cubic")
    fiducial, varied = np.split(arrays["values"], [300])
    offsets = np.column_stack(list(arrays["parameters"].values()))[300:]
    slopes = plain_slopes(offsets, varied - fiducial[:200] * (seeds == "twins"), 3)
    fisher = slopes @ np.linalg.solve(np.cov(fiducial.T), slopes.T)
    assert result.cross_checks.standard.fisher == pytest.approx(fisher * result.hartlap)
    assert "own seeds" not in checks(result)


def test_the_noise_of_a_high_order_is_measured_without_bias():
    suite = replace(SMALL, curve="straight", cosmologies=80, fiducial=500)
    found = []
    for seed in range(8):
        options = {"derivative": "polynomial", "polynomial_order": 6, "selection": "all"}
        arrays = suite.draw(seed)
        result = sf.forecast_runs(**arrays, **options, kl_draws=1)
        offsets = np.column_stack(list(arrays["parameters"].values()))[500:]
        weights = plain_slopes(offsets, np.diag(1 + 0.2 * offsets[:, 0]), 6)
        term = result.noise.share * np.diag(result.cross_checks.standard.fisher)
        found.append(term / (suite.points * (weights**2).sum(axis=1)))
    assert np.mean(found) == pytest.approx(1, abs=0.15)


def test_seeds_that_are_equal_only_in_number_are_not_matched():
    own, numbered = (forecast(replace(SMALL, seeds=kind)) for kind in ("own", "numbered"))
    assert checks(numbered) == ["own seeds"]
    assert checks(own) == []
    assert numbered.sigma == pytest.approx(own.sigma, rel=1e-3)
    assert numbered.converged


@pytest.mark.parametrize("seeds", ["own", "twins"])
def test_a_hypercube_that_disagrees_with_its_fiducial_is_named(seeds):
    suite = replace(SMALL, seeds=seeds)
    clean, shifted = forecast(suite), forecast(replace(suite, shift=200.0))
    assert clean.converged
    assert shifted.verdict.limit == "disagreement"
    assert "disagrees with its fiducial boxes" in shifted.verdict.text
    assert "more simulations" not in shifted.verdict.text
    assert shifted.sigma == pytest.approx(clean.sigma, rel=0.05)


def test_a_fiducial_outside_of_the_hypercube_is_named():
    assert "outside" not in checks(forecast(replace(SMALL, last=-1.0)))
    assert forecast(replace(SMALL, last=-1.5)).verdict.limit == "outside"


def test_too_few_cosmologies_for_a_cubic_do_not_hide_its_bias():
    suite = Hypercube("saturating", 3.0, cosmologies=100, parameters=5)
    result = forecast(suite)
    truth = suite.sigma(result.projection)
    assert (result.sigma > 1.3 * truth).all()
    assert (result.sigma_interval[:, 0] < truth).all()
    assert result.verdict.limit == "few cosmologies"


def test_a_failed_run_is_refused():
    arrays = SMALL.draw(0)
    arrays["values"] += 100
    arrays["values"][307] = 0
    with pytest.raises(sf.InputError, match=r"seed 307, .* in the hypercube is all zeros"):
        sf.forecast_runs(**arrays)


def test_seed_matched_steps_take_the_place_of_a_hypercube():
    arrays = SMALL.draw(0)
    steps = np.repeat([[0.1, 0], [-0.1, 0], [0, 0.1], [0, -0.1]], 20, axis=0)
    twins = np.tile(np.arange(20), 4)
    noise = np.random.default_rng(1).normal(0, 0.01, (80, 6))
    values = arrays["values"][twins] + steps @ SMALL.slopes + noise
    arrays["values"] = np.vstack([arrays["values"], values])
    arrays["seeds"] = np.append(arrays["seeds"], twins)
    for own, name in zip(steps.T, ("p0", "p1"), strict=True):
        arrays["parameters"][name] = np.append(arrays["parameters"][name], own)
    result = sf.forecast_runs(**arrays, kl_draws=1)
    assert (result.simulations, result.converged) == (380, True)


def test_a_plan_fills_in_the_hypercube_and_is_about_enough(tmp_path):
    suite = replace(SMALL, curve="straight", response=2.0, fiducial=600)
    arrays = suite.draw(0)
    np.savez(
        tmp_path / "a.npz", values=arrays["values"], seeds=arrays["seeds"], **arrays["parameters"]
    )
    read = sf.read_summaries(tmp_path / "a.npz", fiducial=arrays["fiducial"])
    planned = next_runs({"a": ({"a": read}, ForecastOptions(statistics=("a",)))})
    added = [run for run in planned.runs() if run.cosmology != "fiducial"]
    values = np.array([list(run.values.values()) for run in added])
    assert len({run.seed for run in added} - set(read.seeds)) == len(np.unique(values[:, 0]))
    assert np.array([values.min(), values.max()]) == pytest.approx([-1.1, 0.9], abs=0.02)
    assert "at new cosmologies across the hypercube" in sf.forecast(read).verdict.text

    more = replace(suite, cosmologies=200 + len(added), fiducial=600 + planned.plan.fiducial)
    result = forecast(more)
    assert abs(result.sigma_interval / result.sigma[:, None] - 1).max() == pytest.approx(0.22, 0.4)


def test_quijotes_hypercube(real_data):
    fiducial = {"Om": 0.3175, "Ob": 0.049, "h": 0.6711, "ns": 0.9624, "s8": 0.834}
    suite = sf.read_summaries(real_data / "quijote_lh_betti.npz", fiducial=fiducial)
    result = sf.forecast(suite, fixed=["Ob", "h", "ns"], exclude=[2])
    assert result.converged
    assert 0.0054 <= result.sigma[0] <= 0.0058
    assert 0.0039 <= result.sigma[1] <= 0.0041
