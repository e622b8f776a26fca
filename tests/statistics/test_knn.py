import freud
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import binom

from stablefisher.catalogs.catalog import Catalog, subbox_index
from stablefisher.errors import InputError
from stablefisher.statistics.clustering import knn_cdf
from stablefisher.statistics.radial import NearestNeighbours

BOX = 100.0


def clumpy(count):
    """Half in a clump round the box's corner, half uniform."""
    rng = np.random.default_rng(count)
    return (
        np.vstack([rng.normal(0, 8, (count // 2, 3)), rng.uniform(0, BOX, (count // 2, 3))]) % BOX
    )


def grid(side):
    return (np.indices((side,) * 3).reshape(3, -1).T + 0.5) * BOX / side


def below(distances, radii, neighbours):
    """(queries, neighbours, radii): whether the k-th nearest is closer than the radius."""
    return np.sort(distances)[:, np.array(neighbours) - 1, None] < radii


@pytest.mark.parametrize("count", [8, 100, 1000])
@pytest.mark.parametrize("radii", [np.geomspace(1, 50, 15), np.array([9.0])])
def test_a_whole_box_matches_brute_force(count, radii):
    positions, neighbours = clumpy(count), [3, 1, 8]
    offsets = (grid(11)[:, None] - positions + BOX / 2) % BOX - BOX / 2
    expected = below(np.linalg.norm(offsets, axis=2), radii, neighbours).mean(axis=0)
    assert np.array_equal(knn_cdf(positions, BOX, radii, neighbours, 1, 11), [expected.ravel()])


def test_a_whole_box_matches_freud():
    positions, radii, neighbours = clumpy(5000), np.geomspace(2, 15, 10), [1, 2, 4, 8]
    tree = freud.locality.AABBQuery(freud.box.Box.cube(BOX), positions - BOX / 2)
    found = tree.query(grid(20) - BOX / 2, {"num_neighbors": 8}).toNeighborList()
    expected = below(found.distances.reshape(-1, 8), radii, neighbours).mean(axis=0)
    measured = knn_cdf(positions, BOX, radii, neighbours, 1, 20)
    np.testing.assert_allclose(measured, [expected.ravel()], atol=1.5 / 20**3)


@pytest.mark.parametrize(("subboxes", "queries"), [(2, 16), (3, 20)])
def test_a_subbox_matches_brute_force_on_its_own_tracers(subboxes, queries):
    positions, radii, neighbours = clumpy(2000), np.geomspace(2, 13, 7), [1, 4]
    side, points = BOX / subboxes, grid(queries)
    for subbox, measured in enumerate(
        knn_cdf(positions, BOX, radii, neighbours, subboxes, queries)
    ):
        own_points = points[subbox_index(points, BOX, subboxes) == subbox]
        own_tracers = positions[subbox_index(positions, BOX, subboxes) == subbox]
        depth = np.minimum(own_points % side, -own_points % side)
        weight = np.clip((depth[..., None] - radii) * queries / BOX, 0, 1).prod(axis=1)[:, None]
        hits = below(cdist(own_points, own_tracers), radii, neighbours)
        expected = (weight * hits).sum(axis=0) / weight.sum(axis=0)
        np.testing.assert_allclose(measured, expected.ravel(), atol=1e-12)


@pytest.mark.parametrize("subboxes", [1, 2])
def test_the_mean_for_uniform_points_is_binomial(subboxes):
    rng = np.random.default_rng(0)
    radii, neighbours = np.array([5.0, 7, 9]), np.array([1, 2, 4])
    cdf = np.array(
        [
            knn_cdf(rng.uniform(0, BOX, (1500, 3)), BOX, radii, neighbours, subboxes, 20)
            for _ in range(60)
        ]
    ).mean(axis=1)
    expected = binom.sf(neighbours[:, None] - 1, 1500, 4 / 3 * np.pi * (radii / BOX) ** 3).ravel()
    assert np.all(np.abs(cdf.mean(axis=0) - expected) < 4 * cdf.std(axis=0) / np.sqrt(len(cdf)))


def test_saturated_points_are_exactly_one():
    assert np.all(knn_cdf(grid(20), BOX, np.array([9.1, 13.7]), [1, 2], 3, 25) == 1)


@pytest.mark.parametrize(
    ("radii", "neighbours", "subboxes", "queries", "cause"),
    [
        ([1, 51], [1], 1, 8, "too large for a box of side 100"),
        ([1, 26], [1], 2, 8, "too large for a sub-box of side 50"),
        ([1, 20], [1], 2, 8, "keep them under 18.75"),
        ([1, 18.75], [1], 2, 8, "keep them under 18.75"),
        ([0.5, 1], [1], 3, 2, "keep them under 0"),
        ([5, 2], [1], 1, 8, "must be below"),
        ([1, 5], [0], 1, 8, "neighbours"),
        ([1, 5], [11], 1, 8, "number of tracers, 10"),
    ],
)
def test_refusals(radii, neighbours, subboxes, queries, cause):
    keys = {"radii": radii, "neighbours": neighbours, "queries_per_side": queries}
    with pytest.raises(InputError, match=cause):
        NearestNeighbours.checked(**keys).measure(Catalog(clumpy(10), BOX, h=1), subboxes)


def test_the_largest_radius_that_fits_has_query_points():
    statistic = NearestNeighbours(radii=(1, 18.749), queries_per_side=8)
    assert np.isfinite(statistic.measure(Catalog(clumpy(100), BOX, h=1), 2)).all()
