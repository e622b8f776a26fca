"""Runs at any parameter values, with any seeds."""

import numpy as np
import pytest

import p3m
import stablefisher as sf
from synthetic import OFFSETS, Suite, true_sigma

X = np.linspace(0, 1, 8)
SLOPES = np.array([1 + X, 1 + X**2, np.cos(3 * X)])
NAMES = ("a", "b", "c")


def suite(places, seeds, noise=0.05, bend=0.0, cubic=0.0, fiducial=400, seed=0):
    """Unit cosmic variance. `seeds[k]` are those of `places[k]`."""
    rng, p = np.random.default_rng(seed), len(places[0])
    runs = [(np.zeros(p), s) for s in range(fiducial)]
    runs += [(place, s) for place, own in zip(places, seeds, strict=True) for s in own]
    offsets, labels = (np.array(column) for column in zip(*runs, strict=True))
    cosmic, linear = rng.normal(size=(labels.max() + 1, 8)), offsets @ SLOPES[:p]
    values = cosmic[labels] + linear + noise * rng.normal(size=linear.shape)
    values += bend * offsets[:, :1] * offsets[:, 1:2] * X + cubic * offsets[:, :1] ** 3 * X**3
    return {
        "values": values,
        "parameters": dict(zip(NAMES, 5 + offsets.T, strict=False)),
        "fiducial": dict.fromkeys(NAMES[:p], 5),
        "seeds": labels,
        "kl_draws": 1,
    }


def truth(result):
    return true_sigma(SLOPES[: len(result.sigma)], np.eye(8), result.projection)


def test_offsets_along_the_axes_are_one_case_of_runs():
    arrays = Suite(points=20, fiducial=80, varied=80, subboxes=4, offsets=OFFSETS[5]).draw(0)
    blocks = [({}, arrays["fiducial"])]
    for name, by_offset in arrays["variations"].items():
        blocks += [({name: x}, values) for x, values in by_offset.items() if x]
    order = np.random.default_rng(0).permutation(len(blocks))
    parameters = {
        n: np.repeat([1 + blocks[k][0].get(n, 0) for k in order], 80) for n in ("Om", "ns")
    }
    ours = sf.forecast_runs(
        np.concatenate([blocks[k][1] for k in order]),
        parameters,
        {"Om": 1, "ns": 1},
        np.tile(arrays["fiducial_seeds"], len(blocks)),
        coordinates=arrays["coordinates"],
        kl_draws=10,
    )
    theirs = sf.forecast(**arrays, kl_draws=10)
    assert ours.sigma_interval == pytest.approx(theirs.sigma_interval)
    assert ours.paper.sigma == pytest.approx(theirs.paper.sigma)
    assert ours.simulations == theirs.simulations == 20 * 9


def test_slopes_are_those_of_least_squares_with_an_intercept_for_each_seed():
    places = [(1, 0), (-1, 1), (0, -1), (2, 2)]
    arrays = suite(places, [range(12), range(6, 20), range(9), range(3, 15)], fiducial=60)
    result = sf.forecast_runs(**arrays, derivative="line", selection="all")
    offsets = np.column_stack(list(arrays["parameters"].values())) - 5
    design = np.hstack([offsets, np.eye(60)[arrays["seeds"]]])
    slopes = np.linalg.lstsq(design, arrays["values"])[0][:2]
    fisher = slopes @ np.linalg.solve(np.cov(arrays["values"][:60].T), slopes.T)
    assert result.cross_checks.standard.fisher == pytest.approx(fisher * result.hartlap)


def test_the_noise_term_is_unbiased_with_different_seeds_at_different_points():
    places, seeds = [(1, -1), (-1, 1), (0, 1), (0, -1)], [range(12), range(4, 14), *[range(5)] * 2]
    ratios = []
    for seed in range(120):
        arrays = suite(places, seeds, noise=1.5, seed=seed)
        result = sf.forecast_runs(**arrays, derivative="line", selection="all")
        found = result.conditional_sigma**-2, np.diag(result.cross_checks.standard.fisher)
        ratios.append(np.array(found) * (1 + 1.5**2) / (SLOPES[:2] ** 2).sum(axis=1))
    corrected, raw = np.mean(ratios, axis=0)
    assert corrected == pytest.approx(1, abs=0.08)
    assert (raw > corrected + 0.05).all()


def test_without_runs_along_every_axis_there_is_no_estimate_of_the_papers():
    arrays = suite([(2, -2), (-2, 2), (0, 1), (0, -1)], [range(20)] * 4, bend=0.02)
    result = sf.forecast_runs(**arrays, extras=True)
    assert (result.paper, result.converged, result.simulations) == (None, True, 480)
    assert result.sigma == pytest.approx(truth(result), rel=0.12)
    assert sf.forecast_runs(**arrays, fixed=["a"]).paper is not None
    with pytest.raises(sf.InputError, match="needs runs that move each parameter alone"):
        sf.forecast_runs(**arrays, selection="paper")


def test_the_order_rises_where_the_runs_call_for_it():
    places = [(s * a, s * b) for a, b in [(1, 0), (3, 0), (0, 1), (2, -2)] for s in (-1, 1)]
    arrays = suite(places, [range(20)] * 8, cubic=0.05)
    result, line = (sf.forecast_runs(**arrays, derivative=kind) for kind in ("auto", "line"))
    assert result.derivatives["a"] == "cubic"
    assert result.sigma == pytest.approx(truth(result), rel=0.15)
    assert line.sigma != pytest.approx(truth(line), rel=0.15)


def test_a_grid_of_one_seed_shows_its_noise_round_the_fit():
    places = np.random.default_rng(1).uniform(-2, 2, (50, 3))
    result = sf.forecast_runs(**suite(places, [[0]] * 50, noise=0.01, bend=0.05))
    assert result.converged
    assert result.sigma == pytest.approx(truth(result), rel=0.15)


def test_runs_that_share_no_seed_are_noisy_but_legitimate():
    places = np.random.default_rng(1).uniform(-5, 5, (300, 2))
    result = sf.forecast_runs(**suite(places, [[400 + k] for k in range(300)]))
    assert result.sigma == pytest.approx(truth(result), rel=0.3)
    assert np.isfinite(result.sigma_interval).all()


def test_a_fit_never_follows_lone_runs_so_closely_that_their_noise_vanishes():
    for seed in range(4):
        places = np.random.default_rng(seed).uniform(-0.3, 0.3, (10, 2))
        result = sf.forecast_runs(**suite(places, [[400 + k] for k in range(10)], seed=seed))
        assert result.derivatives["a"] == "line"
        assert (result.sigma_interval[:, 1] > truth(result)).all()


def test_a_step_to_one_side_is_noticed_where_it_is_shared_with_another_parameter():
    arrays = suite([(1, 0), (-1, 0), (0, 1), (1, 1)], [range(20)] * 4, noise=0.005)
    verdict = sf.forecast_runs(**arrays).verdict
    assert "whether the response to b bends" in verdict.text
    assert "{a: line, b: line}" in verdict.text
    assert sf.forecast_runs(**arrays, derivative={"a": "line", "b": "line"}).converged


def test_pairs_without_twins_show_their_bend_against_the_fiducial():
    places, seeds = [(1, 1), (-1, -1), (1, -1), (-1, 1)], [range(400, 440)] * 4
    assert sf.forecast_runs(**suite(places, seeds, noise=0.005)).converged
    arrays = suite(places, seeds, noise=0.005)
    arrays["values"][400:] += 2 * np.cos(3 * X)  # the same at all four corners
    assert sf.forecast_runs(**arrays).verdict.limit == "steps"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fiducial": {"a": 5.5, "b": 5}}, "no run is at the fiducial values"),
        ({"fiducial": {"a": 5}}, "b has no fiducial value"),
        ({"steps": {"a": -1}}, "every step must be positive"),
        ({"seeds": [1, 2]}, "one label for each of 420 rows"),
        ({"parameters": {"a": np.full(420, 5)}}, "no run varies a"),
        ({}, "don't move a, b in enough directions"),
    ],
)
def test_bad_runs_are_named(change, message):
    with pytest.raises(sf.InputError, match=message):
        sf.forecast_runs(**suite([(1, -1), (-1, 1)], [range(10)] * 2) | change)


@pytest.mark.parametrize(("only_long_steps", "limit"), [(False, None), (True, "steps")])
def test_the_simulated_mass_function(only_long_steps, limit):
    long_steps = p3m.Part("hmf", 101, {(4, 0): 12, (0, 4): 12})
    suite = long_steps.draw(0)["fiducial"] if only_long_steps else p3m.whole("hmf")
    result = sf.forecast_runs(**p3m.as_runs(suite), kl_draws=1)
    truth = long_steps.sigma(np.arange(suite.n_points))
    low, high = result.sigma_interval.T
    assert (result.converged, result.verdict.limit) == (limit is None, limit)
    assert all(low < truth) and all(truth < high)
