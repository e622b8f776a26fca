import freud
import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import qmc

from stablefisher.catalogs.catalog import Catalog, subbox_index
from stablefisher.errors import InputError
from stablefisher.statistics.clustering import correlation_function
from stablefisher.statistics.radial import CorrelationFunction

BOX = 100.0


def thomas_process(rng, parents, children, width):
    """Gaussian clumps, each with a Poisson number of points."""
    centres = rng.uniform(0, BOX, (parents, 3)).repeat(rng.poisson(children, parents), axis=0)
    return rng.normal(centres, width) % BOX


def shell_volumes(edges):
    return np.diff(4 / 3 * np.pi * edges**3)


@pytest.mark.parametrize("parents", [1, 10, 150])
@pytest.mark.parametrize(
    "edges", [np.linspace(0, 50, 8), np.geomspace(0.01, 12, 40), np.array([3.0, 4.0])]
)
def test_a_whole_box_matches_brute_force(parents, edges):
    positions = thomas_process(np.random.default_rng(parents), parents, 8, 2.0)
    positions[1] = positions[0]
    n = len(positions)
    offsets = (positions[:, None] - positions + BOX / 2) % BOX - BOX / 2
    pairs, _ = np.histogram(np.linalg.norm(offsets, axis=2)[np.triu_indices(n, 1)], edges)
    expected = pairs / (n * (n - 1) / 2 * shell_volumes(edges) / BOX**3) - 1
    np.testing.assert_allclose(correlation_function(positions, BOX, edges, 1), [expected], 1e-10)


def test_a_whole_box_matches_freud():
    positions = thomas_process(np.random.default_rng(0), 500, 10, 3.0)
    rdf = freud.density.RDF(bins=9, r_min=2, r_max=20, normalization_mode="finite_size")
    rdf.compute((freud.box.Box.cube(BOX), positions - BOX / 2))
    xi = correlation_function(positions, BOX, np.linspace(2, 20, 10), 1)
    np.testing.assert_allclose(1 + xi[0], rdf.rdf, rtol=1e-4)


def test_a_lattice_has_its_coordination_numbers_in_half_open_bins():
    positions = np.indices((8, 8, 8)).reshape(3, -1).T
    edges = np.array([0.5, 1, 1.2, 1.5, 2, 2.1])
    xi = correlation_function(positions, 8, edges, 1)[0]
    np.testing.assert_allclose((1 + xi) * shell_volumes(edges) * 511 / 512, [0, 6, 12, 8, 6])


def test_subboxes_match_landy_szalay_with_random_points():
    positions = thomas_process(np.random.default_rng(1), 60, 8, 4.0)
    edges = np.array([4.0, 10, 18, 25])
    randoms = 50 * qmc.Sobol(3, seed=0).random(2**15)
    rr = np.histogram(pdist(randoms[:4096]), edges)[0] * 2 * (50**3 / 4096) ** 2
    index = subbox_index(positions, BOX, 2)
    for subbox, xi in enumerate(correlation_function(positions, BOX, edges, 2)):
        data = positions[index == subbox] % 50
        density = len(data) / 50**3
        dd = 2 * np.histogram(pdist(data), edges)[0] / density / (density - 50**-3)
        dr = np.histogram(cdist(data, randoms), edges)[0] * 50**3 / len(randoms) / density
        np.testing.assert_allclose(xi, (dd - 2 * dr + rr) / rr, rtol=0.005, atol=0.003)


def test_tracers_on_a_corner_an_edge_and_a_face_see_part_of_each_shell():
    """Coincident tracers have ξ = 1 − 2DR/RR beyond r = 0, and a lone one or none has ξ = 0."""
    places = np.array([[0, 0, 0], [0, 0, 75], [0, 75, 25], [25, 75, 75]])
    positions = np.vstack([places, places, [[75, 25, 25]]])
    xi = correlation_function(positions, BOX, np.array([1.0, 10, 20]), 2)
    seen = (1 - xi[:4]) / (1 - xi[3])
    np.testing.assert_allclose(seen.T, [[1 / 8, 1 / 4, 1 / 2, 1]] * 2, atol=1e-12)
    assert not xi[4:].any()


def test_a_subbox_knows_nothing_of_the_density_outside_it():
    positions = thomas_process(np.random.default_rng(4), 200, 8, 2.0)
    thinned = positions[(positions[:, 0] < 50) | (positions[:, 1] < 25)]
    edges = np.geomspace(1, 16, 6)
    np.testing.assert_allclose(
        correlation_function(thinned, BOX, edges, 2)[:4],
        correlation_function(positions, BOX, edges, 2)[:4],
    )


@pytest.mark.parametrize("subboxes", [1, 2, 3])
def test_the_mean_is_the_closed_form_of_a_thomas_process(subboxes):
    parents, width, edges = 400, 2.0, np.array([1.0, 2, 4, 7, 11, 16])
    rng = np.random.default_rng(2)
    boxes = [thomas_process(rng, parents, 6, width) for _ in range(100)]
    xi = np.array([correlation_function(box, BOX, edges, subboxes) for box in boxes])
    # Each sub-box is weighted by its number of pairs, as a share of an unclustered one's.
    counts = np.array([np.bincount(subbox_index(box, BOX, subboxes)) for box in boxes])
    total = counts.sum(axis=1, keepdims=True)
    shares = counts * (counts - 1) / (total * (total - 1)) * subboxes**6
    xi = (xi * shares[..., None]).mean(axis=1)
    # One pair in `parents` is from one clump, with a Gaussian separation; the rest are uniform.
    r = np.linspace(edges[:-1], edges[1:], 200)
    exact = (
        BOX**3 * np.exp(-(r**2) / (4 * width**2)) / (4 * np.pi * width**2) ** 1.5 - 1
    ) / parents
    # A cube's share of pairs falls with their separation; a periodic box's doesn't.
    x = r * subboxes / BOX if subboxes > 1 else 0
    pairs = r**2 * (1 - 3 / 2 * x + 2 / np.pi * x**2 - x**3 / (4 * np.pi))
    expected = np.trapezoid(exact * pairs, axis=0) / np.trapezoid(pairs, axis=0)
    # The integral constraint: the mean of ξ over all pairs in a sub-box is lost.
    expected -= shares.mean() - 1
    assert np.all(np.abs(xi.mean(axis=0) - expected) < 4 * xi.std(axis=0) / np.sqrt(len(xi)))


def test_units_and_row_order_do_not_matter():
    positions = thomas_process(np.random.default_rng(3), 100, 8, 2.0)
    edges = np.geomspace(1, 16, 6)
    np.testing.assert_allclose(
        correlation_function(positions[::-1] * 1e-7, BOX * 1e-7, edges * 1e-7, 3),
        correlation_function(positions, BOX, edges, 3),
        atol=1e-10,
    )


@pytest.mark.parametrize(
    ("tracers", "keys", "subboxes", "cause"),
    [
        (5, {"radii": [1, 51]}, 1, "too large for a box of side 100"),
        (5, {"radii": [1, 26]}, 2, "too large for a sub-box of side 50"),
        (5, {"radii": [5, 5]}, 1, "must be below"),
        (5, {"radii": [-1, 5]}, 1, "greater than 0"),
        (5, {"bins": 0}, 1, "bins"),
        (1, {}, 1, "two tracers"),
    ],
)
def test_refusals(tracers, keys, subboxes, cause):
    catalog = Catalog(np.ones((tracers, 3)), BOX, h=1)
    with pytest.raises(InputError, match=cause):
        CorrelationFunction.checked(**keys).measure(catalog, subboxes)
