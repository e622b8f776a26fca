"""What holds for every test, the examples in docstrings among them."""

import contextlib

import pytest


@pytest.fixture(scope="session", autouse=True)
def away_from_the_checkout(tmp_path_factory):
    """Work in an empty folder, so that no test finds the `results` or `.snakemake` of a run."""
    with contextlib.chdir(tmp_path_factory.mktemp("working-folder")):
        yield
