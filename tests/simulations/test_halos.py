import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from stablefisher.simulations.builtin.box import friends_of_friends


@pytest.mark.parametrize(("points", "linking_length"), [(4000, 0.12), (4000, 0.5), (12, 3.0)])
def test_groups_are_scipys_connected_components(points, linking_length):
    rng = np.random.default_rng(points)
    # Clumps on a corner, an edge and a face of the box, over a uniform background.
    centres = rng.choice([[0, 0, 0], [0, 0, 5], [0, 5, 5]], points // 2)
    clumps = rng.normal(centres, 0.4) % 10
    positions = np.vstack([clumps, rng.uniform(0, 10, clumps.shape)]).astype(np.float32)
    positions[0] = 10.0

    pairs = cKDTree(positions % 10, boxsize=10).query_pairs(linking_length, output_type="ndarray")
    links = coo_array((np.ones(len(pairs)), pairs.T), shape=(points, points))
    count, expected = connected_components(links, directed=False)

    groups = friends_of_friends(positions, 10.0, linking_length)
    assert 1 < count < points
    assert len(set(groups)) == len(set(zip(groups, expected, strict=True))) == count
    assert np.array_equal(groups[groups], groups)
