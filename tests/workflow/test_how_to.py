"""The how-to pages, followed to a report."""

import numpy as np
import pytest
import yaml

from howto import fewer_figures, follow
from stablefisher.bundle import ROOT
from stablefisher.suite.hdf5 import read_hdf5
from workflows import forecasts, jobs, snakemake


def test_own_catalogues(tmp_path):
    quicker = [("name: mine\n", "name: mine\nengine: clip\n")]
    printed = follow(ROOT / "docs/own-catalogues.md", tmp_path, quicker)
    assert "Report: results/mine/report.html" in printed
    assert list(forecasts(tmp_path / "results/mine")) == ["haloes-vvf", "haloes-hmf"]
    hmf = read_hdf5(tmp_path / "results/mine/summaries/haloes/hmf.h5")
    assert hmf.fiducial.shape[0] == 20 * 8

    # The page's masses have a power law of slope -1.2, and 98% of haloes are relaxed.
    lightest = {om: 1e13 * om / 0.7 for om in (0.31, 0.33)}
    above = 10 ** (hmf.coordinates[0] - 0.05)
    density = 3000 * 0.976 * (above / lightest[0.31]) ** -1.2 / (200 / 0.7) ** 3
    assert 0.1 * hmf.fiducial.mean(axis=0).sum() == pytest.approx(density, rel=0.02)
    # The sample's edge, which is highest in the boxes of highest Ωm, is in the bin below.
    edge = lightest[0.33] * (8e-5 * (200 / 0.7) ** 3 / (3000 * 0.976)) ** (-1 / 1.2)
    assert edge < above < 1.3 * edge


def test_one_box(tmp_path):
    smaller = [("box_size: 400", "box_size: 200"), ("particles: 128", "particles: 64")]
    printed = follow(ROOT / "docs/covariance.md", tmp_path, smaller + fewer_figures("one-box"))
    alone = forecasts(tmp_path / "results/one-box")["Om"]
    assert (alone["covariance_realizations"], alone["simulations"]) == (81, 3)
    assert alone["super_sample"] == "sub-boxes"
    assert "with this plan" in printed


def test_own_statistic(tmp_path):
    printed = follow(ROOT / "docs/own-statistic.md", tmp_path, fewer_figures("cells"))
    marked = np.loadtxt(printed.partition("# your statistic")[2].splitlines())
    assert marked[:, 0].tolist() == [0.2, 0.4, 0.6] * 2
    joint = forecasts(tmp_path / "results/cells")["joint"]
    assert list(joint["alone"]) == ["haloes/cells", "haloes/hmf"]
    assert "corner-joint" in joint["figures"]
    cells = read_hdf5(tmp_path / "results/cells/summaries/haloes/cells.h5")
    assert (np.diff(cells.fiducial.mean(axis=0)) > 0).tolist() == [True] * 4

    with (tmp_path / "cells.py").open("a") as file:
        file.write("import edited\n")
    config = yaml.safe_load((tmp_path / "config.yaml").read_text())
    printed = snakemake(tmp_path, config, succeeds=False)
    assert not jobs(printed)
    assert "cells.py:variance failed at line 8: ModuleNotFoundError" in printed
    assert "Traceback" not in printed


def test_own_files(tmp_path):
    follow(ROOT / "docs/own-files.md", tmp_path, fewer_figures("maps"))
    result = forecasts(tmp_path / "results/maps")["variance"]
    # The variance of 1,024 Gaussian pixels holds all that they say of their amplitude.
    assert result["sigma"] == pytest.approx([0.8 / np.sqrt(2 * 1024)], rel=0.2)

    config = yaml.safe_load((tmp_path / "config.yaml").read_text())
    assert "measure_files" not in snakemake(tmp_path, config, "--dry-run")
    (tmp_path / "maps/s8_p/3.npy").write_text("damaged")
    printed = snakemake(tmp_path, config, succeeds=False)
    assert jobs(printed)["measure_files"] == 1
    assert "maps/s8_p/3.npy: moments.py:variances failed at line 6" in printed
    assert "Traceback" not in printed
    assert not (tmp_path / "results/maps/report.html").exists()
    with (tmp_path / "moments.py").open("a") as file:
        file.write("# edited\n")
    assert jobs(snakemake(tmp_path, config, "--dry-run"))["measure_files"] == 3
