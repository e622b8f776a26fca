import numpy as np
import pytest
from getdist.gaussian_mixtures import GaussianND
from matplotlib.path import Path
from scipy.stats import chi2

from stablefisher.fisher.result import posterior
from stablefisher.report.figures.corner import LEVELS, Gaussian

LEVEL = chi2.ppf(0.95, 2)


def gaussian(fisher):
    return Gaussian.of_estimate("abc", posterior(np.array(fisher, dtype=float)))


@pytest.mark.parametrize("level", LEVELS)
def test_an_ellipse_holds_its_share_in_any_units(level):
    units = np.array([0.01, 1.0, 2e-10])
    correlation = np.array([[1, 0.3, -0.8], [0.3, 1, 0], [-0.8, 0, 1]])
    ours = gaussian(np.linalg.inv(correlation) / np.outer(units, units))
    outline = ours.contour(("a", "c"), level, (1, 1)).T / units[::2]

    samples = np.random.default_rng(0).multivariate_normal([0, 0, 0], correlation, 40_000)
    assert Path(outline).contains_points(samples[:, ::2]).mean() == pytest.approx(level, abs=0.007)
    density = GaussianND([0, 0, 0], correlation, names=list("abc")).density2D(["a", "c"])
    np.testing.assert_allclose(
        density.Prob(*outline.T), density.getContourLevels([level])[0], rtol=0.01
    )


def test_a_degeneracy_is_a_band_along_it():
    # The data measure a + 2b + c and c, each to ±1, and so a + 2b to ±√2.
    rows = np.array([[1, 2e9, 1], [0, 0, 1]])
    a, b = gaussian(rows.T @ rows).contour(("a", "b"), 0.95, (10, 1e-8))
    np.testing.assert_allclose(abs(a + 2e9 * b), np.sqrt(2 * LEVEL), rtol=1e-6)
    assert abs(a).min() > 10

    a, c = gaussian(rows.T @ rows).contour(("a", "c"), 0.95, (10, 10))
    np.testing.assert_allclose(abs(c), np.sqrt(LEVEL), rtol=1e-6)


@pytest.mark.parametrize("fisher", [np.ones((3, 3)), np.diag([0, 0, 1])])
def test_nothing_is_drawn_when_no_combination_of_the_pair_is_measured(fisher):
    assert gaussian(fisher).contour(("a", "b"), 0.95, (1, 1)) is None
