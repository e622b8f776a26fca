from dataclasses import fields, replace

import h5py
import numpy as np
import pytest

from stablefisher import InputError, forecast_runs
from stablefisher.suite.hdf5 import write_summaries
from stablefisher.suite.read import read_summaries
from toy_summaries import SEVEN, save_arrays, toy, variations_of, with_mean_derivative

FIDUCIAL = np.arange(12.0).reshape(4, 3) ** 2
GOOD = {"fiducial": FIDUCIAL, "Om": np.ones((2, 4, 3)), "Om_offsets": [-0.01, 0.01]}


def test_our_file_keeps_everything(tmp_path):
    plain = toy(p=3, offsets=SEVEN, others=(0, 5))
    written = replace(
        with_mean_derivative(plain, "a/b Ω", np.arange(12.0), label=r"\beta"),
        point_names=tuple("abcdefghijkl"),
        curve_names=("P0",) * 6 + ("P2",) * 6,
        diagonal=True,
    )
    write_summaries(tmp_path / "s.h5", written)
    found = read_summaries(tmp_path / "s.h5")
    assert list(found.parameters) == list(written.parameters)
    for field in fields(written):
        np.testing.assert_equal(getattr(found, field.name), getattr(written, field.name))


def test_another_number_of_subsamples_swaps_places():
    ten = toy(others=(0, 5))
    five = ten.with_subsamples(5)
    assert (five.subsamples, sorted(five.other_subsamples)) == (5, [0, 10])
    assert five.values is ten.other_subsamples[5]
    assert five.with_subsamples(10).values is ten.values


def test_our_file_may_not_be_contradicted_or_damaged(tmp_path):
    write_summaries(tmp_path / "s.h5", toy())
    with pytest.raises(InputError, match=r"s\.h5: the volume is 1e\+06 in the file"):
        read_summaries(tmp_path / "s.h5", volume=8e6)
    with h5py.File(tmp_path / "s.h5", "a") as file:
        del file["subsamples"]
    with pytest.raises(InputError, match=r"s\.h5: the file is damaged"):
        read_summaries(tmp_path / "s.h5")


def test_arrays_give_the_summaries_they_came_from(tmp_path):
    written = toy(p=3, offsets=SEVEN)
    found = read_summaries(save_arrays(written, tmp_path / "own.npz"))
    np.testing.assert_equal(variations_of(found), variations_of(written))
    np.testing.assert_equal(found.fiducial, written.fiducial)
    assert found.seeds.tolist() == written.seeds.tolist()
    assert [p.step for p in found.parameters.values()] == [
        p.step for p in written.parameters.values()
    ]


def test_fiducial_rows_are_lent_only_to_named_seeds(tmp_path):
    one_sided = {"fiducial": FIDUCIAL, "M_nu": np.ones((1, 2, 3)), "M_nu_offsets": [0.1]}
    np.savez(tmp_path / "own.npz", **one_sided, seeds=[5, 6, 7, 8], M_nu_seeds=[8.0, 6.0])
    found = read_summaries(tmp_path / "own.npz")
    np.testing.assert_equal(found.along("M_nu")[0.0], FIDUCIAL[[1, 3]])

    np.savez(tmp_path / "own.npz", **one_sided)
    with pytest.raises(InputError, match="one side only"):
        read_summaries(tmp_path / "own.npz")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"fiducial": None, "Om_offsets": None}, "no array named fiducial, only Om"),
        ({"fiducial": np.where(FIDUCIAL == 25, np.nan, 1)}, r"fiducial\[1, 2\] is nan"),
        ({"fiducial": FIDUCIAL.T}, "Om has 3 points, but the other arrays have 4"),
        ({"Om": np.ones((4, 2, 3))}, "first axis must run over the 2 offsets"),
        ({"Om": np.ones((2, 4, 3), complex)}, "not real numbers"),
        ({"Om": np.array([{}, {}])}, "cannot be read as plain arrays"),
        ({"Om": None}, "the array Om is missing"),
        ({"Om_offsets": None}, "the array Om has no place"),
        ({"Om_offsets": [0.01, 0.01]}, "an offset twice"),
        ({"Om_offsets": [0.3075, 0.3275]}, "look like the parameter's values"),
        ({"Om_derivative": np.ones(3)}, "both variations and a mean derivative"),
        ({"w_derivative": np.ones(4)}, "the derivative for w: the shape"),
        ({"seeds": [1, 2, 3, 4]}, "both seeds and Om_seeds"),
        ({"coordinates": [1, 2]}, "the coordinates: the shape"),
    ],
)
def test_faults_are_refused_by_file_and_cause(tmp_path, changes, cause):
    np.savez(tmp_path / "own.npz", **{k: v for k, v in (GOOD | changes).items() if v is not None})
    with pytest.raises(InputError, match=rf"own\.npz: .*{cause}"):
        read_summaries(tmp_path / "own.npz")


@pytest.mark.parametrize("name", ["a.npz", "a.h5", "a.csv"])
@pytest.mark.parametrize("content", [None, b"", b"\x93NUMPY\xff"])
def test_missing_empty_and_foreign_files(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read_summaries(tmp_path / name)


def test_seeds_that_single_precision_has_merged_are_refused_in_python_too():
    seeds = np.float32(10**8 + np.arange(4))
    with pytest.raises(InputError, match="seeds are too long for float32"):
        forecast_runs(FIDUCIAL, {"Om": [0.3, 0.3, 0.3, 0.31]}, {"Om": 0.3}, seeds)
