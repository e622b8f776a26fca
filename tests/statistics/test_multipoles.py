"""The multipoles against direct sums over modes, and against closed forms."""

import numpy as np
import pytest
from scipy.integrate import quad

import stablefisher as sf
from direct_sums import bin_means, direct_multipoles
from stablefisher.statistics.fourier import PowerSpectrum
from stablefisher.statistics.spectrum.bins import MAX_HARMONIC, ModeBins

BOX = 250.0
FUNDAMENTAL = 2 * np.pi / BOX
WIDTHS = np.array([3.0, 5.0, 12.0])


def clumps(rng, parents=100, members=8):
    """Gaussian clumps, with a different width along each axis."""
    centres = rng.uniform(0, BOX, (parents, 3)).repeat(members, axis=0)
    return (centres + WIDTHS * rng.normal(size=centres.shape)) % BOX


POINTS = {
    "Poisson": np.random.default_rng(0).uniform(0, BOX, (700, 3)),
    "clumps": clumps(np.random.default_rng(1)),
    "sheet": np.random.default_rng(2).uniform(0, BOX, (300, 3)) * [1, 0.02, 1],
}


def subbox_multipoles(points, box_size, bins, orders, axis, subboxes):
    statistic = PowerSpectrum(edges=bins.edges.tolist(), multipoles=orders)
    values = statistic.measure(sf.Catalog(points, box_size, line_of_sight=axis), subboxes)
    return values.reshape(subboxes**3, len(orders), -1)


def assert_agree(found, direct, shot_noise):
    """Each multipole is within the documented 0.1% of the monopole with its shot noise."""
    assert np.max(np.abs(found - direct) / (direct[0] + shot_noise)) < 1e-3


@pytest.mark.parametrize("axis", "xyz")
@pytest.mark.parametrize("name", POINTS)
def test_every_multipole_of_every_bin_is_the_direct_sum(name, axis):
    harmonics, orders = np.arange(0.5, 21), (0, 2, 4, 6, 8)
    found = sf.power_spectrum(POINTS[name], BOX, harmonics * FUNDAMENTAL, orders, axis)
    direct = direct_multipoles(POINTS[name], BOX, harmonics, orders, "xyz".index(axis))
    assert_agree(found, direct, BOX**3 / len(POINTS[name]))


@pytest.mark.parametrize("error", [0, 1e-7, -1e-7])
def test_a_mode_on_an_edge_is_in_the_bin_above_however_the_edge_was_rounded(error):
    harmonics = np.array([0, 2, 3, 5, 9, 13, 15])
    found = sf.power_spectrum(POINTS["clumps"], BOX, harmonics * FUNDAMENTAL * (1 + error))
    assert_agree(found, direct_multipoles(POINTS["clumps"], BOX, harmonics), BOX**3 / 800)


@pytest.mark.parametrize(
    "reach", [1, 11, 14, 37]
)  # meshes that 3 divides and doesn't, and a tight one
def test_points_on_the_faces_and_any_mesh(reach):
    points = np.vstack([POINTS["clumps"][:60], [[0, 0, 0], [np.nextafter(BOX, 0)] * 3]])
    harmonics = np.array([reach - 0.5, reach + 0.5])
    found = sf.power_spectrum(points, BOX, harmonics * FUNDAMENTAL)
    assert_agree(found, direct_multipoles(points, BOX, harmonics), BOX**3 / 62)


def test_shot_noise_leaves_no_hexadecapole():
    # The six lowest modes have a mean 9 L₄ of 5.25. One point is all shot noise.
    edges = np.array([0.9, 1.1, 2.1]) * FUNDAMENTAL
    assert np.abs(sf.power_spectrum([[3.0, 70.0, 9.0]], BOX, edges)).max() < 1e-3 * BOX**3


def test_positions_are_wrapped_and_left_unchanged():
    edges = np.arange(0.5, 6) * FUNDAMENTAL
    moved = POINTS["clumps"] + BOX * np.random.default_rng(0).integers(-50, 50, (800, 3))
    before = moved.copy()
    inside = sf.power_spectrum(POINTS["clumps"], BOX, edges)
    assert_agree(sf.power_spectrum(moved, BOX, edges), inside, 0)
    np.testing.assert_array_equal(moved, before)


def test_a_sub_box_is_the_direct_sum_over_its_own_tracers():
    harmonics, side = np.arange(0.5, 7), BOX / 3
    points = POINTS["clumps"][POINTS["clumps"].max(axis=1) > side]  # the first is empty
    bins = ModeBins(side, harmonics * 2 * np.pi / side)
    found = subbox_multipoles(points, BOX, bins, (0, 2, 4), "y", 3)
    for row, corner in zip(found, np.ndindex(3, 3, 3), strict=True):
        inside = points[(points // side == corner).all(axis=1)]
        direct = direct_multipoles(inside, side, harmonics, axis=1)
        np.testing.assert_allclose(row, direct, atol=1e-3 * np.abs(direct).max())


def test_sub_boxes_see_the_power_through_the_window_of_a_cube():
    rng, side, harmonics = np.random.default_rng(3), BOX / 4, np.array([0.5, 1.5, 2.5])
    bins = ModeBins(side, harmonics * 2 * np.pi / side)
    boxes = [clumps(rng, parents=3000) for _ in range(3)]
    found = np.vstack([subbox_multipoles(box, BOX, bins, (0, 2, 4), "z", 4) for box in boxes])

    def expected(window):
        """The transform of the Gaussian ξ of the clumps, which separates by axis."""

        def along(width, n):
            def pairs(r):
                return window(r) * np.exp(-((r / width / 2) ** 2)) / width / np.sqrt(np.pi)

            return quad(pairs, 0, side, weight="cos", wvar=2 * np.pi * n / side)[0]

        factors = [[along(width, n) for n in range(-2, 3)] for width in WIDTHS]
        return bin_means(np.einsum("i,j,k", *factors) * BOX**3 * 7 / 24_000, harmonics)

    error = found.std(axis=0) / np.sqrt(len(found))
    assert np.abs((found.mean(axis=0) - expected(lambda r: 1 - r / side)) / error).max() < 3.5
    assert np.abs((found.mean(axis=0) - expected(lambda r: 1)) / error).max() > 5


def test_sub_boxes_have_the_variance_of_their_own_volume():
    rng, side = np.random.default_rng(4), BOX / 6
    bins = ModeBins(side, np.array([0.5, 2.5, 3.5]) * 2 * np.pi / side)
    found = subbox_multipoles(rng.uniform(0, BOX, (50_000, 3)), BOX, bins, [0], "z", 6)[:, 0]
    variance = 2 / bins.modes * (BOX**3 / 50_000) ** 2
    np.testing.assert_allclose(found.var(axis=0), variance, rtol=3 * np.sqrt(2 / len(found)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"edges": [0.1, 1.001 * MAX_HARMONIC * FUNDAMENTAL]}, "the limit .* is 12.87 h/Mpc"),
        ({"edges": [0, 0.01, 0.1]}, "from k = 0 to 0.01 h/Mpc holds no mode"),
        ({"edges": [0, 0.01]}, "holds no mode"),
        ({"edges": np.array([2.5, 2.8]) * FUNDAMENTAL}, "holds no mode"),  # no n² is 7
        ({"edges": [0.2, 0.1]}, "must increase"),
        ({"edges": [-0.1, 0.1]}, "not be negative"),
        ({"edges": [0.1, np.nan]}, "finite"),
        ({"edges": 10}, "at least two"),
        ({"edges": "low"}, "must be numbers"),
        ({"multipoles": [0, 1]}, "some of 0, 2, 4"),
        ({"multipoles": []}, "must be some of"),
        ({"axis": "xy"}, "line of sight"),
        ({"box_size": 0}, "box size"),
        ({"positions": np.zeros((3, 5))}, "shape"),
        ({"positions": [[0, 1, np.inf]]}, "NaN or infinite"),
    ],
)
def test_bad_input_is_refused_by_cause(change, cause):
    arguments = {"positions": POINTS["Poisson"], "box_size": BOX, "edges": [0.1, 0.2]}
    with pytest.raises(sf.InputError, match=cause):
        sf.power_spectrum(**arguments | change)
