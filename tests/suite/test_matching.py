"""When two values of a parameter are the same, and which rows are each other's twins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stablefisher as sf
from stablefisher.suite.arrays import from_runs
from stablefisher.suite.hdf5 import read_hdf5, write_summaries
from stablefisher.suite.join import join, parameters_of
from stablefisher.suite.model import Parameter, Rows, suite_of


def runs(values, seeds, **steps):
    vectors = np.arange(len(seeds), dtype=float)[:, None]
    return from_runs(vectors, {"Om": values}, {"Om": 0.31377}, seeds, steps)


def test_rounded_values_are_one_cosmology():
    suite = runs([0.31377, 0.31378, 0.329459, 0.32946, 0.32946], [1, 2, 1, 2, 3], Om=0.01569)
    assert suite.offsets.ravel().tolist() == [0, 0, 0.01569, 0.01569, 0.01569]
    assert len(suite.fiducial) == 2


def test_runs_of_one_seed_at_nearly_one_value_are_asked_about():
    values, seeds = [0.31377, 0.31378, 0.41377], [1, 1, 1]
    with pytest.raises(sf.InputError, match="seed 1 has two different runs at the fiducial"):
        runs(values, seeds)
    assert len(runs(values, seeds, Om=1e-5).cosmologies) == 2


def test_a_dense_hypercube_keeps_its_cosmologies():
    """Neighbouring values of each parameter are closer than rounding, but no two runs are."""
    count, rng = 32_768, np.random.default_rng(0)
    places = np.column_stack([rng.permutation(np.linspace(-1, 1, count)) for _ in "abc"])
    places = np.vstack([np.zeros((5, 3)), places])
    parameters = dict(zip("abc", places.T, strict=True))
    suite = from_runs(places, parameters, dict.fromkeys("abc", 0), np.arange(len(places)))
    joint = join({"x": suite, "y": suite}, suite.parameters)
    assert len(joint.cosmologies) == count
    assert abs(joint.values[:, 3:] - joint.offsets).max() <= 2e-4


CELLS = st.tuples(st.integers(-1, 2), st.integers(-1, 1), st.integers(8, 11))


@given(st.sets(CELLS, max_size=25), st.booleans(), st.randoms())
def test_any_design_is_stored_and_joined_row_for_row(tmp_path_factory, cells, baseline, random):
    cells |= {(0, 0, 9), (0, 0, 10), (1, 0, 9), (0, 1, 10)}

    def suite(sign):
        """Each value spells out its own row, and each seed has two sub-boxes."""
        order = random.sample(sorted(cells), len(cells))
        rows = [Rows({"a": a, "b": b}, [str(seed)] * 2) for a, b, seed in order]
        values = [[*cell, place, 0] for cell in order for place in (0, 1)]
        if baseline:
            rows.append(Rows({"a": 0}, ["9"] * 2, axis="a"))
            values += [[0, 0, 9, place, 1] for place in (0, 1)]
        return suite_of(rows, sign * np.array(values, float), dict.fromkeys("ab", Parameter()))

    path = tmp_path_factory.mktemp("stored") / "suite.h5"
    write_summaries(path, suite(1))
    parts = {"stored": read_hdf5(path), "negative": suite(-1)}
    joint = join(parts, parameters_of(parts))
    keys = np.column_stack([joint.offsets, joint.seeds.astype(int), joint.places])
    expected = np.column_stack([keys, joint.baselines == "a"])
    np.testing.assert_array_equal(joint.values, np.hstack([expected, -expected]))
    assert len(keys) == 2 * (len(cells) + baseline)
