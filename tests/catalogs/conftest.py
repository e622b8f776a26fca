import gc

import pytest

from catalog_files import mock_catalog
from stablefisher.catalogs import source
from stablefisher.catalogs.formats import astropy_tables, binary_tables, text


@pytest.fixture(scope="session")
def haloes():
    return mock_catalog(3000, redshift=1.0)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Make even the tests' small files stream in several blocks."""
    monkeypatch.setattr(source, "BLOCK_ROWS", 700)
    monkeypatch.setattr(text, "BLOCK_BYTES", 60_000)
    monkeypatch.setattr(astropy_tables, "BLOCK_BYTES", 60_000)
    monkeypatch.setattr(binary_tables, "BLOCK_ROWS", 700)


@pytest.fixture(autouse=True)
def no_forced_collection(monkeypatch):
    """abacusutils collects garbage after each file, which is slow among pytest's many objects."""
    monkeypatch.setattr(gc, "collect", lambda *_: 0)
