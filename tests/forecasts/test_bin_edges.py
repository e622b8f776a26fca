"""A range keeps nothing beyond its ends, where the edges of the bins are known."""

from dataclasses import replace

import numpy as np
import pytest

from stablefisher import InputError
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.analysis import analyse
from stablefisher.forecasts.record import complete_forecast
from stablefisher.statistics.fourier import PowerSpectrum
from stablefisher.statistics.hmf import MassFunction
from stablefisher.statistics.radial import CorrelationFunction, NearestNeighbours
from stablefisher.statistics.statistic import Box
from stablefisher.suite.hdf5 import read_hdf5, write_summaries
from toy_summaries import toy

SIDE = 75
PK = PowerSpectrum(multipoles=(0, 2)).for_sample(TracerSettings(), Box(2 * SIDE, 2, 0.7))
XI = CorrelationFunction(radii=(1, 64), bins=6)
HMF = MassFunction(log_mass=(13, 14), bin_width=0.1)


def measured(statistic, usable=slice(None)):
    x, edges = statistic.points()[usable], statistic.bin_edges()
    return replace(
        toy(p=1, points=len(x)),
        coordinates=x,
        bin_edges=None if edges is None else edges[usable],
        x_axis=statistic.axes("s")[0],
        fraction=statistic.fraction,
        provenance={"statistic": statistic.model_dump(mode="json")},
    )


def settings(*statistics, **options):
    return ForecastOptions.checked(statistics=statistics, selection="all", kl_draws=1, **options)


def forecast(summaries, ends):
    return analyse({"s": summaries}, settings("s", range=ends)).result


@pytest.mark.parametrize("cut", [0.13, 0.18, 0.21, 0.26, 0.45])
def test_no_mode_lies_beyond_the_cut(cut):
    steps = np.arange(-8, 9)
    k = 2 * np.pi / SIDE * np.linalg.norm(np.meshgrid(steps, steps, steps), axis=0).ravel()
    monopole, quadrupole = forecast(measured(PK), [None, cut]).in_range.reshape(2, -1)
    bins, count = np.digitize(k, PK.edges) - 1, monopole.sum()
    assert k[np.isin(bins, np.flatnonzero(monopole))].max() <= cut < PK.edges[count + 1]
    assert quadrupole.tolist() == monopole.tolist()


def test_a_cut_within_the_first_bin_is_refused_with_the_edges():
    with pytest.raises(InputError, match=r"no whole bin .* 0\.04189, 0\.1257, .* narrower bins"):
        forecast(measured(PK), [None, 0.1])


@pytest.mark.parametrize(
    ("statistic", "ends", "kept"),
    [
        (XI, [2.5, 30], [2, 3]),  # the edges are 1, 2, 4, …, 64
        (XI, [2, 32], [1, 2, 3, 4]),
        (HMF, [13.32, 13.78], [4, 5, 6]),
        (HMF, [13.3, 13.8], [3, 4, 5, 6, 7]),
        (NearestNeighbours(radii=(1, 32), bins=6, neighbours=(1,)), [2, 17], [1, 2, 3, 4]),
    ],
)
def test_both_ends_keep_whole_bins(statistic, ends, kept):
    assert np.flatnonzero(forecast(measured(statistic), ends).in_range).tolist() == kept


@pytest.mark.parametrize(
    ("statistic", "cuts", "points"),
    [
        (PK, [0.13, 0.21, 0.3, 0.38, 0.47], [2, 4, 6, 8, 10]),
        (XI, [1, 2, 4, 8, 16, 30], [6, 5, 4, 3, 2, 1]),
    ],
)
def test_a_scan_cuts_at_the_edges_and_each_row_is_its_range(statistic, cuts, points):
    parts = {"other": toy(p=1, points=3, seed=1), "s": measured(statistic)}
    found = analyse(parts, settings(*parts, scan="s"), extras=True).result.scan
    assert [row.cut for row in found.rows] == cuts
    assert [row.points for row in found.rows] == points
    for row in found.rows:
        ends = [None, row.cut] if found.end == "high" else [row.cut, None]
        assert row.sigma == analyse(parts, settings(*parts, range={"s": ends})).result.sigma


def test_a_statistic_alone_has_the_same_bins_as_in_the_joint_forecast():
    parts = {"other": toy(p=1, points=3, seed=1), "s": measured(XI)}
    record = complete_forecast("f", parts, settings(*parts, range={"s": [2.5, 30]})).record
    assert record["alone"]["s"]["points"] == [2, 3]
    assert "keeps 2 of 6 points of s, from 4 to 16" in record["conditions"]


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize(
    ("statistic", "usable"), [(PK, slice(None)), (XI, slice(None)), (HMF, slice(3, 8))]
)
def test_stored_summaries_have_their_edges(tmp_path, statistic, usable, older):
    """An earlier release stored only the settings of the measurement."""
    summaries = measured(statistic, usable)
    stored = replace(summaries, bin_edges=None, fraction=None) if older else summaries
    write_summaries(tmp_path / "s.h5", stored)
    found = read_hdf5(tmp_path / "s.h5")
    np.testing.assert_array_equal(found.bin_edges, summaries.bin_edges)
    assert found.fraction == 0.7
