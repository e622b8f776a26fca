"""The bispectrum, as a function and as a statistic of a config."""

import numpy as np
import pytest

import stablefisher as sf
from direct_sums import direct_bispectrum
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.statistics.fourier import Bispectrum
from stablefisher.statistics.statistic import Box

BOX = 100.0
FUNDAMENTAL = 2 * np.pi / BOX
REAL, REDSHIFTED = TracerSettings(), TracerSettings(redshift_space="x")


def clumps(seed, parents=40):
    """Clumps that are longer along some axes than along others."""
    rng = np.random.default_rng(seed)
    centres = rng.uniform(0, BOX, (parents, 3)).repeat(rng.poisson(8, parents), axis=0)
    return rng.normal(centres, [6, 1, 3])


@pytest.mark.parametrize(
    ("harmonics", "orders", "axis"),
    [
        ([0.5, 1.5, 2.5, 3.5, 4.5, 5.5], (0, 2), "x"),
        ([0, 2, 3, 5, 6.1], (4, 0, 2), "y"),  # with edges on modes
        ([0.9, 1.1, 2.1, 2.3, 4.4], (2,), "z"),  # with bins that could close, but don't
    ],
)
def test_it_is_the_direct_sum_over_every_closed_triangle(harmonics, orders, axis):
    positions, edges = clumps(0), np.array(harmonics) * FUNDAMENTAL
    triangles, values = sf.bispectrum(positions, BOX, edges, orders, axis)
    direct = direct_bispectrum(positions, BOX, harmonics, orders, "xyz".index(axis))
    assert list(map(tuple, triangles)) == list(direct)
    shot_noise = (BOX**3 / len(positions)) ** 2
    np.testing.assert_allclose(values.T, list(direct.values()), rtol=1e-3, atol=0.01 * shot_noise)


def test_two_points_too_few_for_a_triple_and_a_lone_triple_have_closed_forms():
    edges = np.array([0.5, 3.5, 6.5, 9.5]) * FUNDAMENTAL
    assert not sf.bispectrum([[1, 2, 3], [4, 5, 6]], BOX, edges)[1].any()
    # Of the 5³ ordered triples of five coincident points, 5 × 4 × 3 are of different points.
    _, values = sf.bispectrum(np.full((5, 3), 12.3), BOX, edges, (0, 2))
    np.testing.assert_allclose(values / BOX**6 - [[60 / 125], [0]], 0, atol=1e-3)


def test_unclustered_points_have_none_on_average():
    rng, edges = np.random.default_rng(1), np.array([0.5, 4.5, 8.5]) * FUNDAMENTAL
    boxes = rng.uniform(0, BOX, (100, 20, 3))
    values = np.array([sf.bispectrum(box, BOX, edges, (0, 2))[1] for box in boxes])
    error = values.std(axis=0) / np.sqrt(len(values))
    assert np.all(np.abs(values.mean(axis=0)) < 4 * error)
    assert np.all(error < 0.05 * (BOX**3 / 20) ** 2)  # so the shot noise would have been seen


def test_quijotes_bins_hold_its_1898_triangles_whose_centres_close():
    statistic = Bispectrum(edges=(np.arange(1.5, 80, 3) * 2 * np.pi / 1000).tolist())
    k1, k2, k3 = statistic.points().T
    assert np.sum(k1 < k2 + k3 + 1e-9) == 1898


@pytest.mark.parametrize(("sample", "orders"), [(REAL, [0]), (REDSHIFTED, [0, 2])])
def test_each_sub_box_is_a_cube_by_itself(sample, orders):
    positions = clumps(2, parents=100) % BOX
    positions = positions[(positions > 50).any(axis=1)]  # the first sub-box is empty
    tracers = sf.Catalog(positions, BOX, line_of_sight=sample.redshift_space)
    statistic = Bispectrum(k_max=0.6).for_sample(sample, Box(BOX, 2, None))
    values = statistic.measure(tracers, 2)
    assert not values[0].any()

    last = positions[(positions > 50).all(axis=1)]
    direct = direct_bispectrum(last, 50, np.arange(0.5, 5), orders, axis=0)
    sides = np.round(statistic.points() / (2 * FUNDAMENTAL)).astype(int) - 1
    curves = [orders.index(int(name[1])) for name in statistic.curve_names()]
    expected = [direct[tuple(bins)][curve] for bins, curve in zip(sides, curves, strict=True)]
    np.testing.assert_allclose(
        values[-1], expected, rtol=1e-3, atol=0.01 * (50**3 / len(last)) ** 2
    )


def test_points_are_named_and_ordered_by_their_longest_side():
    statistic = Bispectrum(edges=[0.1, 0.2, 0.4]).for_sample(REDSHIFTED, Box(BOX, 1, None))
    assert statistic.points()[:, 0].tolist() == [0.15, 0.3, 0.3, 0.3] * 2
    assert statistic.bin_edges()[:4].tolist() == [[0.1, 0.2], [0.1, 0.4], [0.1, 0.4], [0.2, 0.4]]
    assert statistic.point_names()[6] == "B2 k=0.3,0.3,0.15"
    assert statistic == Bispectrum.model_validate_json(statistic.model_dump_json())


@pytest.mark.parametrize("size", [10, 200, 1000, 4000])
def test_the_default_bins_suit_any_box(size):
    box = Box(size, 1, None)
    assert not list(Bispectrum().for_sample(REDSHIFTED, box).faults(REDSHIFTED, box))


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ({"k_max": 11}, "k_max: the bins reach k = 11 h/Mpc, but the limit"),
        ({"edges": [1, 11]}, "edges: the bins reach k = 11 h/Mpc, but the limit"),
        ({"edges": [0.02, 0.05, 0.2]}, "edges: the bin from k = 0.02 to 0.05 h/Mpc holds no mode"),
    ],
)
def test_bins_that_a_box_cannot_have_are_faults(keys, fault):
    box = Box(BOX, 1, None)
    [found] = Bispectrum(**keys).for_sample(REAL, box).faults(REAL, box)
    assert found.startswith(fault)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"edges": [1, 11]}, "160 times its lowest mode"),
        ({"edges": np.arange(0.5, 82) * FUNDAMENTAL}, "may have 80 bins, not 81"),
        ({"multipoles": [1]}, "some of 0, 2"),
        ({"axis": 2}, "line of sight"),
        ({"positions": np.full((4, 3), np.nan)}, "NaN"),
    ],
)
def test_refusals(arguments, cause):
    usual = {"positions": np.ones((4, 3)), "box_size": BOX, "edges": [0.1, 0.2]}
    with pytest.raises(sf.InputError, match=cause):
        sf.bispectrum(**usual | arguments)
