"""However the work is cut into jobs and ranks, the numbers are the same."""

import h5py
import numpy as np
import pytest

import stablefisher as sf
from stablefisher.suite.hdf5 import read_hdf5
from workflows import jobs, measured, snakemake, write_suite

SUMMARIES = "results/test/summaries/main/vvf.h5"


@pytest.fixture(scope="module")
def batched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batched")
    config = write_suite(folder, seeds=2)
    config["parameters"]["Om"]["offsets"] = [-1]
    assert jobs(snakemake(folder, config, SUMMARIES))["tessellate"] == 2
    return folder, config


@pytest.mark.parametrize(
    ("change", "count"),
    [
        ({"jobs": {"simulations": 1}}, 4),
        ({"jobs": {"subsamples": 1}}, 6),
        ({"jobs": {"subboxes": 3, "ranks": 2}}, 6),
        ({"jobs": {"subsamples": 2, "subboxes": 4, "ranks": 3}, "engine": "clip"}, 8),
    ],
)
def test_every_fan_out_agrees(batched, tmp_path, change, count):
    folder, config = batched
    printed = snakemake(tmp_path, config | change, SUMMARIES, "--cores", 3)
    assert jobs(printed)["tessellate"] == count
    assert measured(tmp_path) == pytest.approx(measured(folder), rel=1e-9)
    assert not list(tmp_path.glob("results/test/volumes/**/*.h5"))


def test_each_row_is_the_realization_that_it_should_be(batched):
    folder, _ = batched
    full = read_hdf5(folder / SUMMARIES).with_subsamples(0)

    def by_hand(cosmology, seed, omega_m):
        haloes = sf.read_catalog(folder / cosmology / f"{seed}.list")
        particle = 2.77536627e11 * omega_m * (200 / 256) ** 3
        keep = (haloes["pid"] == -1) & (abs(2 * haloes["t_over_u"] - 1) <= 0.5)
        keep &= haloes["m200b"] > 39.9 * particle
        top = np.argsort(-haloes["vpeak"][keep])[: int(2400 * 6e-9 * (200 / 0.6736) ** 3)]
        return sf.vvf(haloes.positions[keep][top], 200, subsamples=0)

    boxes = [by_hand("fiducial", seed, 0.3138) for seed in (1, 2)]
    assert full.fiducial == pytest.approx(np.concatenate(boxes))
    assert full.along("Om")[0][:8] == pytest.approx(by_hand("fiducial", 1, 0.3138))
    assert full.along("Om")[-0.01569][8:] == pytest.approx(by_hand("Om_m", 2, 0.29811))


def test_volumes_are_kept_on_request(batched, tmp_path):
    config = batched[1] | {"jobs": {"keep_volumes": True}}
    snakemake(tmp_path, config, "results/test/measurements/main/vvf/Om_m/1-2/batch.done")
    (path,) = tmp_path.glob("results/test/volumes/main/vvf/Om_m/1-2/*/2.h5")
    with h5py.File(path) as file:
        assert file["volumes"][:].sum(axis=1) == pytest.approx([200**3] * 3)
