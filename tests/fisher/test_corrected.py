"""The corrected forecast: against formulae, another package and suites with a known answer."""

import numpy as np
import pytest
from CompressedFisher import gaussianFisher

import stablefisher as sf
from internals import inputs_of
from stablefisher.fisher.errors import halves
from stablefisher.forecasts.selection import Selector
from synthetic import OFFSETS, Suite

POINTS = np.arange(2, 40, 5)
SMALL = Suite(points=40, fiducial=200, varied=40, subboxes=1, offsets=OFFSETS[3], noise=0.2)
ARRAYS = SMALL.draw(0)


def forecast(arrays=ARRAYS, **options):
    return sf.forecast(**arrays, **{"points": POINTS, "kl_draws": 10} | options)


def test_the_noise_term_and_hartlaps_factor():
    varied = ARRAYS["variations"]
    slopes = np.array(
        [(varied[p][d] - varied[p][-d])[:, POINTS] / (2 * d) for p, d in SMALL.steps.items()]
    )
    precision = np.linalg.inv(np.cov(ARRAYS["fiducial"][:, POINTS].T)) * (200 - 8 - 2) / 199
    # Products of different realizations alone hold no noise term.
    products = np.einsum("aki,ij,blj->abkl", slopes, precision, slopes)
    unbiased = (products.sum(axis=(2, 3)) - np.einsum("abkk", products)) / (40 * 39)
    raw, result = products.mean(axis=(2, 3)), forecast()
    assert result.fisher == pytest.approx(unbiased)
    assert result.noise.share == pytest.approx(1 - np.diag(unbiased) / np.diag(raw))
    shares = np.linalg.eigvals(np.linalg.solve(raw, raw - unbiased))
    assert result.noise.worst_share == pytest.approx(shares.max())
    assert result.conditional_sigma == pytest.approx(np.diag(unbiased) ** -0.5)


def test_cross_checks_are_compressedfishers():
    result, names = forecast(), list(SMALL.steps)
    other = gaussianFisher(names, 40, deriv_finite_dif_accuracy=2)
    other.initailize_covmat(ARRAYS["fiducial"][:, POINTS])
    other.initailize_mean(ARRAYS["fiducial"][:, POINTS])
    pairs = {
        name: np.stack([ARRAYS["variations"][name][x][:, POINTS] for x in (-step, step)])
        for name, step in SMALL.steps.items()
    }
    other.initailize_deriv_sims(dic_deriv_sims=pairs, dict_param_steps=SMALL.steps)
    matrices = []
    inputs = inputs_of(ARRAYS, points=POINTS)
    for half in halves(inputs, Selector(inputs).slopes.means):
        # Its public method draws a split of its own, whichever it is given.
        other._apply_deriv_split(*map(np.flatnonzero, (half.seeds, ~half.seeds)))
        compressed = other.compute_compressed_fisher_forecast(names)
        matrices.append(np.linalg.inv([compressed, other.compute_combined_fisher_forecast(names)]))
    compressed, combined = np.mean(matrices, axis=0)
    assert result.cross_checks.compressed.fisher == pytest.approx(compressed, rel=1e-6)
    assert result.cross_checks.combined.fisher == pytest.approx(combined, rel=1e-6)


def test_priors_fixed_parameters_and_volume():
    plain = forecast()
    assert forecast(volume_ratio=9).sigma == pytest.approx(plain.sigma / 3)
    assert forecast(volume_ratio=9, periodic=True).sigma_interval == pytest.approx(
        plain.sigma_interval / 3
    )
    both = forecast(volume_ratio=9, priors={"ns": 0.01})
    assert both.fisher == pytest.approx(9 * plain.fisher + np.diag([0, 1e4]))
    fixed = forecast(fixed=["ns"])
    assert fixed.parameters == ("Om",)
    assert fixed.sigma == pytest.approx(plain.conditional_sigma[:1])


@pytest.mark.parametrize("selection", ["auto", "paper", "information"])
def test_units_do_not_matter(selection):
    arrays = Suite(points=40, parameters=4, noise=0.05).draw(3)
    scale = 10 ** np.random.default_rng(0).uniform(-12, 12, 40)
    units = dict(zip(arrays["steps"], [1e-9, 1, 1e7, 1e9], strict=True))
    converted = arrays | {
        "fiducial": arrays["fiducial"] * scale,
        "steps": {name: step * units[name] for name, step in arrays["steps"].items()},
        "variations": {
            name: {x * units[name]: values * scale for x, values in by_offset.items()}
            for name, by_offset in arrays["variations"].items()
        },
    }
    one, other = (forecast(a, points=None, selection=selection) for a in (arrays, converted))
    factors = np.array(list(units.values()))
    assert other.points.tolist() == one.points.tolist()
    assert other.paper.sigma / factors == pytest.approx(one.paper.sigma, rel=1e-6, abs=0)
    found = other.sigma_interval / factors[:, None]
    assert found == pytest.approx(one.sigma_interval, rel=1e-4, abs=0)
    assert other.verdict.status == one.verdict.status
    assert other.verdict.more_seeds == one.verdict.more_seeds


def test_twin_parameters_are_unbounded_but_their_sum_is_measured():
    twins = {"variations": dict.fromkeys("ab", ARRAYS["variations"]["Om"])}
    result = forecast(ARRAYS | twins | {"steps": dict.fromkeys("ab", SMALL.steps["Om"])})
    assert np.isinf(result.sigma).all()
    assert result.verdict.limit == "degeneracy"
    assert result.conditional_sigma == pytest.approx(forecast().conditional_sigma[0])
    assert result.best_combination.weights == pytest.approx([0.5**0.5] * 2)
    assert not np.isnan(result.covariance).any()


def test_pure_noise_sets_no_upper_limit():
    suite = Suite(points=40, response=0.0)
    results = [forecast(suite.draw(seed)) for seed in range(20)]
    assert np.mean([np.isinf(result.sigma_interval[:, 1]) for result in results]) > 0.9
    assert all(np.isfinite(result.paper.sigma).all() for result in results)
    assert not any(result.converged for result in results)


def test_mean_derivatives_get_no_verdict():
    means = {
        name: {x: values.mean(axis=0) for x, values in by_offset.items()}
        for name, by_offset in ARRAYS["variations"].items()
    }
    result = forecast(ARRAYS | {"variations": means, "variation_seeds": None})
    assert (result.verdict.status, result.noise, result.converged) == ("not assessed", None, False)
    assert result.paper.sigma == pytest.approx(forecast().paper.sigma)


@pytest.mark.parametrize(("cubic", "kind"), [(0, "line"), (0.1, "cubic")])
def test_a_line_is_used_unless_the_response_bends(cubic, kind):
    suite = Suite(points=40, cubic=cubic, noise=0.05)
    kinds = [k for seed in range(10) for k in forecast(suite.draw(seed)).derivatives.values()]
    assert kinds.count(kind) >= 17


def test_one_statistics_curvature_leaves_the_others_slope_alone():
    arrays = Suite(points=40, noise=0.05).draw(0)
    for offset, values in arrays["variations"]["Om"].items():
        values[:, 20:] += 0.01 * (offset / 0.01569) ** 3
    result = forecast(arrays, blocks={"straight": 20, "bent": 20})
    assert result.derivatives == {"Om": "line + cubic", "ns": "line"}
    assert result.sigma == pytest.approx(Suite(points=40, noise=0.05).sigma(POINTS), rel=0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fiducial": ARRAYS["fiducial"][:9], "fiducial_seeds": None}, "at most 6 points, not 8"),
        ({"fiducial": ARRAYS["fiducial"][:, :39]}, "has 40 points, but the fiducial has 39"),
        ({"fiducial": ARRAYS["fiducial"] * np.nan}, "NaN"),
        ({"steps": {"Om": 1, "ns": 1}}, "needs two of the offsets"),
        ({"priors": {"om": 1}}, "priors names 'om'"),
        ({"zmax": 2}, "zmax"),
        ({"variation_seeds": [1, 2]}, "one label for each of 40 rows"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(sf.InputError, match=message):
        forecast(ARRAYS | change)
