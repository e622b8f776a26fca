"""The how-to for a forecast paper, followed on fewer and smaller boxes."""

import numpy as np
import pytest

import stablefisher as sf
from howto import follow
from stablefisher.bundle import ROOT
from stablefisher.catalogs.formats.hdf5 import read_native
from stablefisher.suite.hdf5 import read_hdf5
from workflows import forecasts

SMALLER = [
    ("box_size: 200", "box_size: 100"),
    ("particles: 64", "particles: 32"),
    ("fiducial: 200, variations: 40", "fiducial: 40, variations: 4"),
    ("Om: { step: 0.04 }", "Om: { step: 0.04, offsets: [1] }"),
    ("s8: { step: 0.08 }", "s8: { step: 0.08, offsets: [1] }"),
    ("step: 4.0e12,", "step: 4.0e12, seeds: 4,"),
    ("bins: 6", "bins: 3"),
    ("engine: clip", "jobs: { ranks: 1 }\nall_figures: false"),
    ("subsamples: 3", "subsamples: 1"),
    ("--max-simulations 800", "--max-simulations 48 || test $? = 3"),  # too few to converge
]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    printed = follow(ROOT / "docs/forecast-paper.md", folder, SMALLER)
    assert "What to do next" in printed
    return folder / "results/paper"


def test_it_ends_in_the_central_figures_and_table(results):
    for name in ("central.pdf", "central-scan.pdf"):
        assert (results / "comparisons" / name).read_bytes().startswith(b"%PDF")
    table = (results / "comparisons/central.tex").read_text()
    assert "+ VVF" in table and "$S_{8}$ & 0.82339 &" in table
    assert "a dagger marks what has not converged" in table


@pytest.mark.parametrize("name", ["pk", "joint"])
def test_each_forecast_has_the_threshold_the_prior_s8_and_the_scan(results, name):
    found = forecasts(results)[name]
    assert (found["parameters"], found["simulations"]) == (["Om", "s8", "Mmin"], 48)
    assert np.less_equal(found["sigma"][:2], [0.1001, 0.1501]).all()
    gradient = np.array([0.81 / 2 / np.sqrt(0.31 * 0.3), np.sqrt(0.31 / 0.3)])
    covariance = np.array([row[:2] for row in found["covariance"][:2]])
    assert found["derived"]["S8"]["sigma"] == pytest.approx(
        (gradient @ covariance @ gradient) ** 0.5
    )
    assert found["scan"]["rows"][-1]["sigma"][:2] == pytest.approx(found["sigma"][:2])
    assert len(found["scan"]["rows"]) == 3


def test_the_multipoles_are_those_of_the_displaced_haloes(results):
    (path,) = results.glob("catalogs/fiducial/*/2.h5")
    haloes = read_native(path)
    haloes = haloes.take(haloes["mfof"] >= 4e13)
    positions = haloes.positions + np.outer(haloes["vz"] / 100, [0, 0, 1])
    summaries = read_hdf5(results / "summaries/haloes/pk.h5")
    expected = sf.power_spectrum(positions % 100, 100, summaries.provenance["statistic"]["edges"])
    assert summaries.fiducial[1] == pytest.approx(expected.ravel(), rel=1e-4)
