"""Shifted sub-boxes, the super-sample covariance, and a covariance from elsewhere."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.ndimage import uniform_filter
from scipy.stats import chi2

import stablefisher as sf
from stablefisher.cli.main import main
from stablefisher.estimator.covariance import Overlap
from stablefisher.fisher.covariance import density_variance
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.studies import robustness_of
from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.simulations.builtin.power import LinearPower, linear_power
from stablefisher.statistics.measurement import overdensities, translated
from stablefisher.suite.arrays import matrix_suite
from stablefisher.suite.hdf5 import read_hdf5, write_summaries
from stablefisher.suite.model import Parameter, Rows, SubBoxes, suite_of
from workflows import gather, write_suite

SLOPE = np.array([1.0, 0.8, 0.5, 0.3])
QUICK = {"selection": "all", "kl_draws": 1}


@pytest.fixture(scope="module")
def spectrum():
    return linear_power(Cosmology(s8=0.8), np.geomspace(1e-4, 5, 500))


def tilings(rng, n, s, points):
    """(s³, n³, points) means of white noise in the sub-boxes of every tiling, of unit variance."""
    field = rng.normal(size=(n * s, n * s, n * s, points))
    means = uniform_filter(field, (s, s, s, 1), mode="wrap") * s**1.5
    return (
        means.reshape(n, s, n, s, n, s, -1).transpose(1, 3, 5, 0, 2, 4, 6).reshape(s**3, n**3, -1)
    )


def moved(fiducial, seeds, steps, **description):
    """A suite in which each parameter of `steps` adds its slope, without noise, to some boxes."""
    rows, tables = [Rows({}, seeds)], [fiducial]
    for name, (step, slope) in steps.items():
        for x in (-step, step):
            rows.append(Rows({name: x}, seeds[:54]))
            tables.append(fiducial[:54] + x * slope)
    parameters = {name: Parameter(step, 0.0) for name, (step, _) in steps.items()}
    return suite_of(rows, np.concatenate(tables), parameters, **description)


def shifted_suite(seed, boxes=1):
    rng = np.random.default_rng(seed)
    values = np.array([tilings(rng, 3, 3, len(SLOPE)) for _ in range(boxes)])
    subboxes = SubBoxes(
        values=values.reshape(-1, len(SLOPE)),
        densities=rng.normal(size=(729 * boxes, 1)),
        shot_noise=np.zeros(1),
        samples=np.zeros(len(SLOPE), dtype=int),
        box_size=300.0,
        per_side=3,
        shifts=3,
        of_whole_boxes=False,
    )
    seeds = [str(box) for box in range(boxes) for _ in range(27)]
    aligned = values[:, 0].reshape(-1, len(SLOPE))
    return moved(aligned, seeds, {"a": (0.1, SLOPE)}, subboxes=subboxes, paper_skips_first=True)


@pytest.mark.parametrize(("n", "s", "boxes"), [(3, 3, 1), (2, 2, 1), (2, 3, 4)])
def test_the_effective_number_is_that_of_white_noise(n, s, boxes):
    rng = np.random.default_rng(0)
    rows = np.concatenate([tilings(rng, n, s, 4000).reshape(-1, 4000) for _ in range(boxes)])
    variances = rows.var(axis=0)
    freedom = 2 * variances.mean() ** 2 / variances.var()
    assert Overlap(n, s).realizations(len(rows)) - 1 == pytest.approx(freedom, rel=0.1)


def test_one_shifted_box_converges_and_its_interval_holds():
    truth = 1 / np.linalg.norm(SLOPE)
    results = [sf.forecast(shifted_suite(seed), **QUICK) for seed in range(40)]
    assert results[0].covariance_realizations == 81
    assert np.mean([(truth / one.sigma[0]) ** 2 for one in results]) == pytest.approx(1, abs=0.08)
    assert np.mean([low < truth < high for low, high in (r.error("a")[1] for r in results)]) >= 0.85
    assert np.mean([one.converged for one in results]) > 0.8
    assert not sf.forecast(replace(shifted_suite(0), subboxes=None), **QUICK).converged


def test_every_box_counts_except_in_the_papers_estimate():
    suite = shifted_suite(0, boxes=2)
    result = sf.forecast(suite, points=[0, 1, 2, 3], kl_draws=1)
    assert result.covariance_realizations > 150
    np.testing.assert_allclose(result.paper.point_covariance, np.cov(suite.fiducial[27:].T))


def test_tilings_hold_the_tracers_of_shifted_cubes():
    positions = np.random.default_rng(0).uniform(0, 12, (500, 3))
    last = list(translated(sf.Catalog(positions, 12.0), 2, 3))[-1]
    inside = ((positions >= 4) & (positions < 10)).all(axis=1)
    assert overdensities(last, 2)[0] == pytest.approx(8 * inside.mean() - 1)


def test_the_variance_of_a_cubes_density_for_white_noise():
    """It is P/V, less the part that a periodic box's fixed mean takes."""
    flat = LinearPower(Cosmology(), np.array([1e-6, 1e3]), np.array([50.0, 50.0]))
    assert density_variance(flat, 100) == pytest.approx(50 / 100**3, rel=0.06)
    assert density_variance(flat, 100, 200) == pytest.approx(50 / 100**3 * 7 / 8, rel=0.06)


def test_separate_universes_add_the_super_sample_term(spectrum):
    fiducial = 1e-3 * np.random.default_rng(0).normal(size=(2000, 4))
    steps = {"a": (1e-4, SLOPE), "DC": (0.035, np.ones(4))}
    seeds = list(map(str, range(2000)))
    suite = moved(fiducial, seeds, steps, volume=1e9, constants={"s8": 0.8})
    result = sf.forecast(suite, survey_volume=8e9, **QUICK)
    covariance = np.cov(fiducial.T) / 8 + density_variance(spectrum, 2000)
    assert (result.parameters, result.super_sample) == (("a",), "separate universes")
    assert result.sigma[0] == pytest.approx(
        (SLOPE @ np.linalg.solve(covariance, SLOPE)) ** -0.5, 5e-3
    )
    assert "periodic" not in result.verdict.text

    without = moved(fiducial, seeds, {"a": steps["a"]}, volume=1e9)
    periodic = sf.forecast(without, survey_volume=8e9, **QUICK)
    assert periodic.sigma[0] < result.sigma[0] / 2
    assert periodic.super_sample is None
    assert "for periodic boxes" in periodic.verdict.text
    assert "several times larger" in periodic.verdict.text
    assert "periodic" not in sf.forecast(without, **QUICK).verdict.text
    with pytest.raises(sf.InputError, match="s8 or As"):
        sf.forecast(replace(suite, constants={}), survey_volume=8e9)


@pytest.mark.parametrize("side", [300, 3000])
@pytest.mark.parametrize("whole", [False, True])
def test_sub_boxes_give_a_surveys_term_from_their_densities(spectrum, whole, side):
    """The statistic is noise plus its response to a density that has the theory's variance."""
    rng, response, boxes = np.random.default_rng(0), np.ones(4), 500
    density = np.sqrt(density_variance(spectrum, 100, 200)) * rng.normal(size=(boxes, 8))
    density = (density - density.mean(axis=1, keepdims=True)) * np.sqrt(8 / 7)
    halves = 0.1 * rng.normal(size=(boxes, 8, 4)) + density[..., None] * response
    subboxes = SubBoxes(
        values=halves.reshape(-1, 4),
        densities=2.5 * density.reshape(-1, 1),  # the tracers are biased
        shot_noise=np.zeros(1),
        samples=np.zeros(4, dtype=int),
        box_size=200.0,
        per_side=2,
        shifts=1,
        of_whole_boxes=whole,
    )
    fiducial = halves.mean(axis=1) if whole else subboxes.values
    seeds = [str(box) for box in range(boxes) for _ in range(1 if whole else 8)]
    description = {"subboxes": subboxes, "volume": 8e6 if whole else 1e6, "constants": {"s8": 0.8}}
    suite = moved(fiducial, seeds, {"a": (0.01, SLOPE)}, **description)
    result = sf.forecast(suite, survey_volume=side**3, **QUICK)
    covariance = 0.1**2 * 1e6 / side**3 * np.eye(4) + density_variance(spectrum, side)
    assert result.super_sample == "sub-boxes"
    assert result.sigma[0] == pytest.approx(
        (SLOPE @ np.linalg.solve(covariance, SLOPE)) ** -0.5, 0.1
    )


def test_points_with_too_few_tracers_are_not_scaled_to_a_survey():
    suite = replace(shifted_suite(0, boxes=4), unscalable=np.array([False, False, False, True]))
    assert not sf.forecast(suite, **QUICK).set_aside
    some = sf.forecast(suite, volume_ratio=10, periodic=True, **QUICK)
    assert some.converged
    assert some.set_aside == {3: "too sparse to scale to a survey"}
    every = sf.forecast(
        replace(suite, unscalable=np.ones(4, bool)), volume_ratio=10, periodic=True, **QUICK
    )
    assert every.verdict.limit == "sparse realizations"


@pytest.mark.parametrize(("subboxes", "rows"), [(2, 3 * 8 * 27), (1, 6 * 8)])
def test_the_workflow_measures_and_stores_the_sub_boxes(tmp_path, subboxes, rows):
    config = write_suite(tmp_path / "data", seeds=3 if subboxes > 1 else 6)
    config |= {"subboxes": subboxes, "statistics": {"pk": {"k_max": 0.3}}, "forecasts": {}}
    measured = gather(tmp_path, config, "main", "pk")
    write_summaries(tmp_path / "pk.h5", measured)
    suite = read_hdf5(tmp_path / "pk.h5")
    np.testing.assert_array_equal(suite.subboxes.values, measured.subboxes.values)
    assert len(suite.subboxes.values) == len(suite.subboxes.densities) == rows
    assert len(set(suite.seeds[suite.fiducial_rows])) == config["seeds"]["fiducial"]
    if subboxes > 1:
        first_tilings = suite.subboxes.values.reshape(3, 27, 8, -1)[:, 0]
        np.testing.assert_array_equal(first_tilings.reshape(24, -1), suite.fiducial)
    else:  # the lowest wavenumber doesn't fit into half a box
        assert suite.subboxes.values.any(axis=0).tolist() == [False] + [True] * (suite.n_points - 1)
    assert sf.forecast(suite, survey_volume=1e9, kl_draws=1).super_sample == "sub-boxes"


def one_seed(rng):
    """27 sub-boxes of one seed at each cosmology, with a little noise."""
    box = 5 + rng.normal(size=(27, 4))
    runs = {x: box + x * SLOPE + 0.02 * rng.normal(size=(27, 4)) for x in (-0.2, 0.2)}
    seeds = {"fiducial_seeds": np.zeros(27), "variation_seeds": np.zeros(27)}
    return {"fiducial": box, "variations": {"a": runs}, "steps": {"a": 0.2}, **seeds}


@pytest.mark.parametrize("count", [12, 200, 5000, "exact"])
def test_a_given_matrix_gets_the_correction_for_its_realizations(count):
    matrix = np.diag([1.0, 2, 3, 4]) + 0.5
    arrays = one_seed(np.random.default_rng(0))
    arrays["variations"]["a"] = {x: 5 + x * SLOPE for x in (-0.2, 0.2)}
    del arrays["variation_seeds"]
    result = sf.forecast(**arrays, covariance_from=(matrix, count), exact=["a"], **QUICK)
    plain = (SLOPE @ np.linalg.solve(matrix, SLOPE)) ** -0.5
    if count == "exact":
        assert result.covariance_realizations is None
        assert [result.sigma[0], *result.sigma_interval[0]] == pytest.approx([plain] * 3, rel=1e-3)
        return
    assert result.sigma[0] == pytest.approx(plain * np.sqrt((count - 1) / (count - 6)))
    ends = plain * np.sqrt((count - 1) / chi2.ppf([0.95, 0.05], count - 4))
    assert result.sigma_interval[0] == pytest.approx(ends, rel=1e-3)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((np.eye(3), 100), "has 3 points, but the forecast has 4"),
        ((np.triu(np.ones((4, 4))), 100), "not symmetric"),
        ((2 * np.eye(4) - 1, 100), "negative variance"),
        ((np.eye(4), 4), "rank 4"),
        ((np.eye(4), "many"), "realizations"),
        (np.eye(4), "pair"),
    ],
)
def test_a_matrix_that_will_not_do_is_refused(given, message):
    with pytest.raises(sf.InputError, match=message):
        sf.forecast(**one_seed(np.random.default_rng(0)), covariance_from=given)


def test_one_seed_in_big_boxes_takes_its_covariance_from_many_small_ones(tmp_path):
    held = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        arrays, small = one_seed(rng), 5 + 2 * rng.normal(size=(300, 4))
        np.savez(tmp_path / "small.npz", fiducial=small, volume=1e8)
        other = sf.read_summaries(tmp_path / "small.npz")
        result = sf.forecast(
            **arrays, covariance_from=other, survey_volume=4e8, periodic=True, **QUICK
        )
        low, high = result.sigma_interval[0]
        held.append(low < 1 / np.linalg.norm(SLOPE) < high)
        assert result.converged
        assert (result.covariance_realizations, result.simulations) == (300, 303)
    assert np.mean(held) >= 0.8
    with pytest.raises(sf.InputError, match="no parameter is varied"):
        sf.forecast(other)
    with pytest.raises(sf.InputError, match="its mean is far from"):
        sf.forecast(**arrays, covariance_from=replace(other, values=other.values + 20))


def test_the_command_takes_a_matrix_from_a_file(tmp_path):
    arrays = one_seed(np.random.default_rng(0))
    runs = list(arrays["variations"]["a"].values())
    np.savez(tmp_path / "big.npz", fiducial=arrays["fiducial"], a=runs, a_offsets=[-0.2, 0.2])
    np.savetxt(tmp_path / "matrix.txt", 4 * np.eye(4), header="a covariance")
    files = [str(tmp_path / "big.npz"), "--covariance-from", str(tmp_path / "matrix.txt")]
    flags = ["--covariance-realizations", "exact", "--covariance-volume", "1e8"]
    flags += ["--survey-volume", "4e8", "-o", str(tmp_path / "report")]
    done = CliRunner().invoke(main, ["forecast", *files, *flags])
    assert done.exit_code == 0, done.output
    (record,) = json.loads((tmp_path / "report/forecast.json").read_text())["forecasts"].values()
    assert record["sigma"][0] == pytest.approx(1 / np.linalg.norm(SLOPE), rel=0.03)
    assert "scaled from a given matrix" in record["conditions"]


def test_copies_in_another_suite_count_once():
    rng = np.random.default_rng(0)
    arrays, small = one_seed(rng), 5 + rng.normal(size=(12, 4))

    def forecast(rows):
        other = suite_of([Rows({}, list(map(str, range(len(rows)))))], rows, {})
        return sf.forecast(**arrays, covariance_from=other, **QUICK)

    once, repeated = forecast(small), forecast(rng.permutation(np.tile(small, (10, 1))))
    assert repeated.covariance_realizations == 12
    assert repeated.sigma == pytest.approx(once.sigma)
    assert "copies" in [finding.check for finding in repeated.verdict.findings]


def sub_sampled_survey():
    """Four shifted boxes, whose values are nearly the same without sub-sampling."""
    suite = shifted_suite(0, boxes=4)
    return replace(suite, volume=1e6, subsamples=2, other_subsamples={0: 1.01 * suite.values})


def test_a_study_of_sub_sampling_keeps_the_super_sample_term_or_says_that_it_has_none():
    suite, settings = sub_sampled_survey(), ForecastOptions(statistics=("s",), survey_volume=1e9)
    _, without = robustness_of("f", {"s": suite}, settings).studies["subsampling"]
    assert (without.label, without.result.super_sample) == ("without", "sub-boxes")

    halves = replace(suite.subboxes, of_whole_boxes=True, shifts=1)
    study = robustness_of("f", {"s": replace(suite, subboxes=halves)}, settings).studies
    assert study["subsampling"][1].label == "without, for periodic boxes"


def test_the_studies_keep_a_covariance_from_elsewhere():
    boxes = np.random.default_rng(0).normal(size=(60, 4))
    offsets = (0, -0.1, 0.1, -0.05, 0.05)
    rows = [Rows({"a": x} if x else {}, list(map(str, range(60)))) for x in offsets]
    values = np.concatenate([boxes + x * SLOPE for x in offsets])
    suite = suite_of(
        rows, values, {"a": Parameter(0.1)}, subsamples=2, other_subsamples={0: values}
    )
    suites = {"s": suite, "matrix": matrix_suite(9 * np.eye(4), "exact")}
    settings = ForecastOptions(statistics=("s",), covariance_from=("matrix",), **QUICK)
    studies = robustness_of("f", suites, settings).studies
    assert studies["step"][1].result.sigma[0] == pytest.approx(3 / np.linalg.norm(SLOPE), rel=1e-3)
    assert "from elsewhere" in studies["subsampling"]
