"""Summaries measured elsewhere, as the workflow's input."""

import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from stablefisher import InputError, read_summaries
from stablefisher.fisher.inputs import MAX_POINTS
from stablefisher.forecasts.analysis import analyse
from stablefisher.pipeline.jobs.jobs import WorkflowJobs
from stablefisher.suite.hdf5 import read_hdf5, write_summaries
from toy_summaries import save_arrays, toy
from workflows import outdated, pretend_finished, reasons, snakemake

STORED = "results/mine/summaries/pk.h5"


def test_a_change_to_any_simulations_file_reads_them_again(tmp_path):
    rng = np.random.default_rng(1)
    noise = {seed: rng.normal(size=3) for seed in range(1, 7)}

    def save(cosmology, seed, shift):
        path = tmp_path / f"pk/{cosmology}/{seed}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, np.transpose([[0.1, 0.2, 0.3], noise[seed] + shift]))
        return path

    for cosmology, shift in {"fiducial": 0, "Om_m": -1, "Om_p": 1}.items():
        for seed in range(1, 5):
            save(cosmology, seed, shift)
    config = {"name": "mine", "parameters": {"Om": {"step": 0.01}}}
    config["summaries"] = {"pk": "pk/{cosmology}/{seed}.txt"}
    snakemake(tmp_path, config, STORED)
    assert read_hdf5(tmp_path / STORED).along("Om")[0.01][2] == pytest.approx(noise[3] + 1)
    assert reasons(tmp_path, config) == {}

    os.utime(save("Om_p", 3, 2), (0, 0))
    assert "summaries/pk: the path, size or date" in snakemake(tmp_path, config, STORED)
    assert read_hdf5(tmp_path / STORED).along("Om")[0.01][2] == pytest.approx(noise[3] + 2)

    save("fiducial", 5, 0)
    assert list(reasons(tmp_path, config)) == ["summaries/pk"]


def test_jobs_ask_for_memory_by_the_size_of_their_summaries(tmp_path):
    np.savez_compressed(tmp_path / "big.npz", fiducial=np.zeros((500, 3000)))
    config = {"name": "mine", "output": str(tmp_path / "out")}
    config["summaries"] = {"big": str(tmp_path / "big.npz")}
    config["summaries"]["small"] = str(save_arrays(toy(), tmp_path / "small.npz"))
    config["forecasts"] = {"joint": {"statistics": ["big", "small"]}}
    workflow = WorkflowJobs(config, "config", check_catalogs=True)
    job = SimpleNamespace(forecast="joint", summaries="big", name="big")
    covariances = 8 * 5 * MAX_POINTS**2 / 1e6
    needed = 8 * 6 * 500 * 3000 / 1e6
    assert workflow.import_cost(job).megabytes - covariances == pytest.approx(needed, rel=1e-3)

    # Once summaries are stored, their own size counts.
    for name in ("big", "small"):
        write_summaries(tmp_path / f"out/summaries/{name}.h5", read_summaries(tmp_path / "big.npz"))
    assert workflow.derivatives_cost(job).megabytes - covariances == pytest.approx(needed, rel=0.02)
    for cost in (workflow.forecast_cost(job), workflow.robustness_cost(job)):
        assert cost.megabytes - covariances == pytest.approx(2 * needed, rel=0.02)


def test_a_config_takes_its_covariance_from_a_suite_or_a_matrix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    big, small = rng.normal(size=(20, 3)), 2 * rng.normal(size=(300, 3))
    np.savez("big.npz", fiducial=big, a=[big - 1, big + 1], a_offsets=[-1, 1])
    np.savez("small.npz", fiducial=small)
    np.savetxt("covariance.txt", 12 * np.eye(3))
    model = {"path": "covariance.txt", "realizations": "exact", "volume": 1e9}
    config = {"name": "mine", "all_figures": False}
    config["summaries"] = {"big": "big.npz", "small": "small.npz", "model": model}
    quick = {"statistics": ["big"], "selection": "all", "kl_draws": 1}
    config["forecasts"] = {name: quick | {"covariance_from": [name]} for name in ("small", "model")}
    jobs = WorkflowJobs(config, "config", check_catalogs=True)
    for name in jobs.config.summaries:
        suite = read_summaries(**jobs.config.summaries[name].model_dump(exclude_defaults=True))
        write_summaries(f"results/mine/summaries/{name}.h5", suite)

    def sigma(name):
        files = jobs.summaries(SimpleNamespace(forecast=name))
        suites = {Path(file).stem: read_hdf5(file) for file in files}
        return analyse(suites, jobs.config.analyses[name]).result.sigma[0]

    information = np.linalg.inv(np.cov(small.T)).sum() * 295 / 299
    assert (sigma("small"), sigma("model")) == pytest.approx((information**-0.5, 2), rel=1e-3)

    pretend_finished(tmp_path, config)
    for forecast in map(Path, jobs.forecasts):
        forecast.parent.mkdir(parents=True)
        forecast.touch()
    assert not outdated(tmp_path, config).changed
    model["realizations"] = 50
    assert outdated(tmp_path, config).changed == {"summaries/model", "forecasts/model"}

    config["forecasts"]["model"]["covariance_from"] = ["modle"]
    with pytest.raises(InputError, match="covariance_from: modle is not"):
        outdated(tmp_path, config)
