"""Scans, gains and separate volumes of summaries, as the config and the command give them."""

from dataclasses import replace

import numpy as np
import pytest

from stablefisher import InputError
from stablefisher.cli.forecast import forecast
from stablefisher.cli.summaries_files import read_files
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.analysis import analyse
from stablefisher.forecasts.next_runs import next_runs
from stablefisher.forecasts.record import complete_forecast
from stablefisher.text.labels import Axis
from toy_summaries import THREE, save_arrays, toy

FAST = {"selection": "all", "kl_draws": 1}


def settings(*statistics, **options):
    return ForecastOptions.checked(statistics=statistics, **FAST | options)


def test_a_range_brings_a_scan_of_the_small_scales_and_a_joint_forecast_its_gains():
    xi = replace(toy(points=4, seed=1), x_axis=Axis("$r$", True, "low"))
    parts = {"main/vvf": toy(points=4), "main/xi": xi}
    record = complete_forecast("f", parts, settings(*parts, range={"xi": [40, 100]})).record
    scan, gains = record["scan"], record["gains"]
    assert (scan["statistics"], scan["end"], scan["coordinate"]) == (["main/xi"], "low", "$r$")
    assert [(row["cut"], row["points"]) for row in scan["rows"]] == [(40, 3), (70, 2), (100, 1)]
    assert scan["rows"][0]["sigma"] == record["sigma"] == gains["rows"][0]["sigma"]
    by_itself = analyse(parts, settings("main/vvf")).result.sigma.tolist()
    assert gains["sigma"] == record["alone"]["main/vvf"]["sigma"] == pytest.approx(by_itself)


def test_separate_volumes_need_the_runs_that_one_larger_volume_does():
    one = toy(seeds=(40, 5), offsets=THREE, noise=1.0)
    parts, groups = {"near": one, "far": one}, ["near", {"statistics": "far", "survey_volume": 5e6}]
    apart = settings(*parts, independent=groups, survey_volume=2e6, periodic=True)
    found, wanted = (
        next_runs({"f": (parts, own)}, budget=200)
        for own in (apart, settings("near", survey_volume=7e6, periodic=True))
    )
    assert found.runs() == wanted.runs() != []
    analysis = found.analyses["f"]
    np.testing.assert_allclose(analysis.result.sigma, wanted.analyses["f"].result.sigma)
    assert analysis.volume == 7e6
    assert "2e6 (Mpc/h)³ for near and 5e6 (Mpc/h)³ for far" in analysis.volume_text


def test_volumes_of_different_suites_are_refused():
    parts = {"near": toy(), "far": toy(seeds=(40, 5))}
    with pytest.raises(InputError, match="near and far are not of one suite"):
        analyse(parts, settings(*parts, independent=True))


def test_the_commands_options(tmp_path):
    def read(*words):
        with forecast.make_context("forecast", [str(word) for word in words]) as context:
            options = {k: v for k, v in context.params.items() if k not in ("output", "title")}
        return read_files(**options)[1]

    a, b = (save_arrays(toy(), tmp_path / f"{name}.npz") for name in ("a", "z=1"))
    groups = ("--separate-volume", "a=2e9", "--separate-volume", "z=1")
    found = read(a, b, *groups, "--gain-over", "z=1", "--scan-statistic", "a", "--scan-cuts", "5,9")
    assert [(v.statistics, v.survey_volume) for v in found.independent] == [
        (("a",), 2e9),
        (("z=1",), None),
    ]
    assert (found.gain_over, found.scan.statistics, found.scan.cuts) == (("z=1",), ("a",), (5, 9))
    assert read(a, a, "--independent", "--scan").statistics == ("a_1", "a_2")
    assert (read(a).scan, read(a, "--no-scan").scan) == (None, False)
    with pytest.raises(InputError, match="a file is given twice"):
        read(a, a)
    with pytest.raises(InputError, match="not both"):
        read(a, "--no-scan", "--scan-end", "low")
