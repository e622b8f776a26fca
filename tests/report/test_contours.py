import numpy as np

from stablefisher.fisher.matrices import posterior
from stablefisher.report.figures.contours import contour

LEVEL = 6.18  # Δχ² that holds 95.4% for two parameters


def test_an_ellipse_holds_its_share_in_any_units():
    units = np.array([0.01, 1.0, 2e-10])
    covariance = np.array([[1, 0.3, -0.8], [0.3, 1, 0], [-0.8, 0, 1]]) * np.outer(units, units)
    outline = contour(posterior(np.linalg.inv(covariance)), (0, 2), (1, 1)) / units[::2, None]
    chi2 = np.einsum("in,ij,jn->n", outline, np.linalg.inv([[1, -0.8], [-0.8, 1]]), outline)
    np.testing.assert_allclose(chi2, LEVEL, rtol=1e-3)


def test_a_degeneracy_is_a_band_along_it():
    # The data measure a + 2b + c and c, each to ±1, and so a + 2b to ±√2.
    rows = np.array([[1, 2e9, 1], [0, 0, 1]])
    estimate = posterior(rows.T @ rows)
    a, b = contour(estimate, (0, 1), (10, 1e-8))
    np.testing.assert_allclose(abs(a + 2e9 * b), np.sqrt(2 * LEVEL), rtol=1e-3)
    assert abs(a).min() > 10

    a, c = contour(estimate, (0, 2), (10, 10))
    np.testing.assert_allclose(abs(c), np.sqrt(LEVEL), rtol=1e-3)


def test_nothing_is_drawn_when_a_third_parameter_absorbs_everything():
    assert contour(posterior(np.ones((3, 3))), (0, 1), (1, 1)) is None
