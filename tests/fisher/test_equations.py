"""Each of the paper's equations against a case worked by hand."""

from itertools import combinations

import numpy as np
import pytest

import stablefisher as sf
from stablefisher.estimator.matrices import sample_covariance as covariance
from stablefisher.paper.derivatives import Derivatives, diagnostics
from stablefisher.paper.divergence import kl_divergence
from stablefisher.paper.selection import candidate_sets
from synthetic import OFFSETS, Suite


def derivatives(variation, step, order=3):
    """From {offset: (realizations, points)}."""
    offsets = sorted(variation)
    values = [np.array(variation[x], dtype=float) for x in offsets]
    return Derivatives(np.array(offsets) / step, values, np.arange(len(values[0])), step, order)


def cubics(coefficients, step=1.0):
    """One point. Realization k is the cubic b·x + c·x² + d·x³ with its own (b, c, d)."""
    return {
        x: np.array([[b * x + c * x**2 + d * x**3] for b, c, d in coefficients])
        for x in step * np.array(OFFSETS[7])
    }


def test_covariance_a1():
    # Residuals are (-1, 0, 1) and (-2, -1, 3).
    assert covariance(np.array([[1.0, 2], [2, 3], [3, 7]])) == pytest.approx(
        np.array([[1, 2.5], [2.5, 7]])
    )


def test_differences_a2_and_fits():
    slopes = derivatives(cubics([(2, 3, 4)], step=0.5), step=0.5)
    assert slopes.differences["central"].item() == pytest.approx(2 + 4 * 0.25)
    assert slopes.differences["forward"].item() == pytest.approx(3 + 3 * 0.5)
    assert slopes.differences["backward"].item() == pytest.approx(3 - 3 * 0.5)
    assert slopes.polynomial.item() == pytest.approx(2)
    # A line's slope is b + d·Σx⁴/Σx².
    assert slopes.fits["line"].item() == pytest.approx(2 + 4 * 0.25 * 17.0625 / 5.25)


def test_fits_are_numpys_and_symmetric_offsets_pair_their_orders():
    values = np.random.default_rng(0).normal(size=(7, 1, 5))
    variation = dict(zip(OFFSETS[7], values, strict=True))
    slope = {n: derivatives(variation, 1, order=n).polynomial[0] for n in range(1, 6)}
    for order, found in slope.items():
        assert found == pytest.approx(np.polyfit(OFFSETS[7], values[:, 0], order)[-2])
    assert slope[1] == pytest.approx(slope[2])
    assert slope[3] == pytest.approx(slope[4])
    assert not np.allclose(slope[2], slope[3])


def test_one_sided_offsets_give_the_second_order_formula():
    slopes = derivatives({0: [[1.0]], 0.1: [[2.0]], 0.2: [[7.0]]}, step=0.1)
    assert list(slopes.differences) == ["forward"]
    assert slopes.difference.item() == pytest.approx(10)
    assert slopes.polynomial.item() == pytest.approx((-3 * 1 + 4 * 2 - 7) / 0.2)


def test_diagnostics_with_a_polynomial_3_1_to_3_4():
    # True slopes -1 and -3, and central differences -2 and -9, so R is 2 and 3.
    found = diagnostics(derivatives(cubics([(-1, 5, -1), (-3, 0, -6)]), 1), np.array([[400.0]]))
    assert (found.setup, found.Q) == ("polynomial", None)
    assert found.R.item() == pytest.approx(2.5)
    assert found.X.item() == pytest.approx(np.log10(2.5))
    assert found.Y.item() == pytest.approx(1)
    assert found.Z.item() == pytest.approx(np.sqrt(2) / 2)


def test_diagnostics_with_differences_3_6_to_3_10():
    # Backward, central and forward differences are (1, 2, 3) and (-2, 4, 10).
    variation = {-1: [[-1.0], [2.0]], 0: [[0.0], [0.0]], 1: [[3.0], [10.0]]}
    found = diagnostics(derivatives(variation, 1), np.array([[0.09]]))
    assert found.setup == "differences"
    assert found.X.item() == pytest.approx(np.log10((3 + 5) / 2))
    assert found.Y.item() == pytest.approx(-1)
    assert found.Z.item() == pytest.approx(np.sqrt(2) / 3)
    assert found.Q.item() == pytest.approx((3 - 5) / 2)


def test_slopes_that_cancel_but_for_rounding_have_no_mean():
    slopes = derivatives(cubics([(0.1, 0, 0), (0.2, 0, 0), (-0.3, 0, 0)]), step=1.0)
    found = diagnostics(slopes, np.eye(1))
    assert (found.Y.item(), found.Z.item()) == (np.inf, np.inf)


def test_kl_3_5():
    # Σ₁ = diag(2, 1/4) against Σ₂ = 1: (2.25 - 2 + ln 2) / (2 ln 2).
    expected = (0.25 + np.log(2)) / (2 * np.log(2))
    assert kl_divergence(np.diag([0.5, 4]), np.eye(2)) == pytest.approx(expected)
    assert kl_divergence(np.ones((2, 2)), np.eye(2)) == np.inf


@pytest.mark.parametrize(
    ("kind", "fisher"), [("full", [[2, -3], [-3, 5]]), ("diagonal", [[1, 0.5], [0.5, 1]])]
)
def test_fisher_matrix_a3(kind, fisher):
    # Points of covariance [[1, 1], [1, 2]], whose inverse is [[2, -1], [-1, 1]].
    first, second = np.array([[1, 1, -1, -1, 0], [1, -1, 1, -1, 0]], dtype=float)
    fiducial = np.column_stack([first, first + second])
    slopes = {"a": np.array([1.0, 0]), "b": np.array([-1.0, 1])}
    if kind == "diagonal":
        slopes["b"] = np.array([0.5, np.sqrt(1.5)])
    variations = {name: {x: [x * s, x * s] for x in (-2, 2)} for name, s in slopes.items()}
    result = sf.forecast(
        fiducial, variations, {"a": 2, "b": 2}, points=[0, 1], paper_covariance=kind
    )
    assert result.paper.fisher == pytest.approx(np.array(fisher))
    assert result.paper.sigma == pytest.approx(np.sqrt(np.diag(np.linalg.inv(fisher))))


def test_candidates_are_every_stride_from_every_start():
    found = {tuple(row) for row in candidate_sets(9, 3, "stride")}
    assert found == {s for s in combinations(range(9), 3) if s[1] - s[0] == s[2] - s[1]}


def brute_kl(first, second):
    ratio = np.linalg.solve(second, first)
    return (np.trace(ratio) - len(ratio) - np.log(np.linalg.det(ratio))) / (2 * np.log(2))


def central_differences(arrays):
    steps = arrays["steps"].items()
    varied = arrays["variations"]
    return np.array([(varied[name][d] - varied[name][-d]) / (2 * d) for name, d in steps])


@pytest.mark.parametrize("search", ["stride", "exhaustive"])
def test_the_selection_has_the_least_mean_kl(search):
    arrays = Suite(points=11, varied=16, fiducial=80, noise=0.02).draw(1)
    result = sf.forecast(**arrays, n_points=4, search=search, kl_draws=10)
    slopes, valid = central_differences(arrays), result.paper.cuts[0].valid

    def mean_kl(points):
        precision = np.linalg.inv(np.cov(arrays["fiducial"][:, points].T))
        each = [np.linalg.inv(s @ precision @ s.T) for s in slopes[:, :, points].swapaxes(0, 1)]
        return np.mean([brute_kl(one, np.mean(each, axis=0)) for one in each])

    sets = valid[candidate_sets(len(valid), 4, search)]
    scores = [mean_kl(points) for points in sets]
    assert len(sets) > 3
    assert result.paper.points.tolist() == sets[np.argmin(scores)].tolist()
    assert result.paper.mean_kl == pytest.approx(min(scores))


def test_convergence_against_every_subset():
    arrays = Suite(points=6, varied=12, subboxes=1, fiducial=50, noise=0.3).draw(2)
    result = sf.forecast(**arrays, points=range(6), kl_realizations=5)
    slopes, precision = central_differences(arrays), np.linalg.inv(np.cov(arrays["fiducial"].T))

    def errors(rows):
        mean = slopes[:, list(rows)].mean(axis=1)
        return np.linalg.inv(mean @ precision @ mean.T)

    every = [brute_kl(errors(rows), errors(range(12))) for rows in combinations(range(12), 5)]
    test = result.paper.convergence
    assert test.realizations[test.quoted] == 5
    assert test.kl[test.quoted] == pytest.approx(np.percentile(every, [16, 50, 84]), rel=0.06)
