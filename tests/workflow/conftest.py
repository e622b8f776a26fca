import copy
import shutil

import pytest

from workflows import ODD, snakemake, write_suite


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished") / ODD
    config = write_suite(folder / ODD, seeds=4)
    config["seeds"]["fiducial"] = 3
    config["catalogs"]["path"] = ODD + "/{cosmology}/{seed}.list"
    printed = snakemake(folder, config)
    assert printed.endswith("Report: results/test/report.html\n")
    assert "steps (100%) done" in printed
    assert (folder / "results/test/comparisons/all.pdf").exists()
    return folder, config


@pytest.fixture
def run(finished, tmp_path):
    """A copy of the finished run, and its config."""
    return shutil.copytree(finished[0], tmp_path / ODD), copy.deepcopy(finished[1])
