"""A result in Python: printed, saved, read again, pickled, and handed to GetDist.

The files in `released` are what `stablefisher forecast` of each release wrote for made-up tables.
"""

import json
import lzma
import pickle
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import stablefisher as sf
import synthetic
from stablefisher.cli.forecast import forecast as command
from stablefisher.cli.forecast import plan
from stablefisher.fisher.result import OnDemand
from stablefisher.forecasts.analysis import analyse
from stablefisher.report.figures.points import response_figure
from stablefisher.suite.hdf5 import write_summaries
from toy_summaries import toy

OPTIONS = {"derived": {"d": "Om + 2*ns"}, "figure_of_merit": ["Om", "d"], "kl_draws": 20}


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("stablefisher.report.forecast.draw_forecast", lambda *_: [])


def assert_same(made, read, place=""):
    if isinstance(made, OnDemand):
        assert_same(made.value, read.value, place)
    elif is_dataclass(made):
        for name in {field.name for field in fields(made)} - {"point_covariance"}:
            if name not in ("_record", "_source", "settings", "alone"):
                assert_same(getattr(made, name), getattr(read, name), f"{place}.{name}")
    elif isinstance(made, dict):
        assert list(made) == list(read), place
        assert_same(tuple(made.values()), tuple(read.values()), place)
    elif isinstance(made, tuple):
        assert isinstance(read, tuple) and len(read) == len(made), place
        for one, other in zip(made, read, strict=True):
            assert_same(one, other, place)
    else:
        np.testing.assert_array_equal(read, made, place, strict=True)


def test_python_prints_and_saves_what_the_command_does(tmp_path, monkeypatch, no_figures):
    monkeypatch.chdir(tmp_path)
    write_summaries("pk.h5", toy(seeds=(200, 40)))
    flags = ["--derived=d=Om + 2*ns", "--figure-of-merit=Om", "--figure-of-merit=d"]
    printed = CliRunner().invoke(command, ["pk.h5", *flags, "--kl-draws=20"]).output
    result = sf.forecast({"pk": sf.read_summaries("pk.h5")}, **OPTIONS)
    assert "figure of merit of Om and d" in str(result) and printed.startswith(f"{result}\n")

    result.save("saved")
    Path("report/report.html").write_text(
        Path("report/report.html").read_text().replace("pk.h5: ", "")
    )
    for file in ("report.html", "files/forecast.tex", "files/forecast.covmat"):
        assert Path("saved", file).read_text() == Path("report", file).read_text()
    assert "Figure of merit" in Path("saved/files/forecast.tex").read_text()
    assert "figure of merit" in Path("saved/report.html").read_text()

    Path("saved/report.html").write_text("mine")
    with pytest.raises(sf.InputError, match="did not write this"):
        result.save("saved")


def test_python_writes_the_table_of_runs_that_the_command_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_summaries("pk.h5", toy(seeds=(60, 4), noise=1))
    CliRunner().invoke(plan, ["pk.h5", "--budget=60"], catch_exceptions=False)
    sf.forecast(sf.read_summaries("pk.h5")).save_plan("runs.csv", budget=60)
    assert Path("runs.csv").read_text() == Path("next-runs.csv").read_text()
    _, _, *boxes = Path("runs.csv").read_text().splitlines()
    assert 0 < len(boxes) <= 60
    with pytest.raises(sf.InputError, match="No more runs are needed"):
        sf.forecast(toy(seeds=(200, 40))).save_plan("none.csv")


def test_printing_makes_nothing_that_it_does_not_show(monkeypatch):
    for slow in ("paper_method", "_conditional"):
        monkeypatch.setattr(f"stablefisher.forecasts.assemble.{slow}", pytest.fail)
    result = sf.forecast({"<b>pk": toy(seeds=(200, 40))})
    assert str(result).startswith("<b>pk: converged\n") and len(str(result).splitlines()) < 12
    page = result._repr_html_()
    assert "&lt;b&gt;pk: converged" in page and page.count("<tr>") == 3


@pytest.mark.parametrize(("seeds", "noise"), [((200, 40), 0.1), ((60, 4), 1)])
def test_a_saved_or_pickled_result_is_the_same_again(tmp_path, no_figures, seeds, noise):
    suites = {"a": toy(seeds=seeds, noise=noise), "b": toy(seeds=seeds, noise=noise, seed=1)}
    prior = (["Om", "ns"], np.diag([1.0, 100.0]))
    more = {"prior_covariance": prior, "systematics": {"s": np.ones(24)}, "amplitude": ["a"]}
    result = sf.forecast(suites, extras=True, scan={"cuts": 2}, **more, **OPTIONS)
    copy = pickle.loads(pickle.dumps(result))
    copy.save(tmp_path)
    read = sf.read_forecast(tmp_path)
    for again in (copy, read, pickle.loads(pickle.dumps(read))):
        assert_same(result, again)
        assert str(again) == str(result)
        assert again.alone["b"].error("d")[0] == result.alone["b"].error("d")[0]
    assert read.settings.derived == OPTIONS["derived"]
    with pytest.raises(sf.InputError, match="copy its folder"):
        read.save(tmp_path / "other")


@pytest.mark.parametrize(("release", "version"), [("0.1.0", 1), ("0.2.0", 2), ("0.3.0", 3)])
def test_a_released_file_gives_a_result(tmp_path, release, version):
    file = Path(__file__).with_name("released") / f"{release}-forecast.json.xz"
    (tmp_path / "forecast.json").write_bytes(lzma.decompress(file.read_bytes()))
    content = json.loads((tmp_path / "forecast.json").read_text())
    assert content["format_version"] == version
    (stored,) = content["forecasts"].values()

    result = sf.read_forecast(tmp_path)
    assert result.sigma.tolist() == stored["sigma"]
    assert result.paper.sigma.tolist() == stored["paper"]["sigma"]
    assert result.conditional_sigma.tolist() == stored["conditional_sigma"]
    assert result.verdict.errors["Om"].status == "converged" and result.mean is None
    assert str(result).startswith("pk + counts: converged") and "<table>" in result._repr_html_()
    assert len(sf.corner_plot(result, ["Om", "s8"]).axes) == 3
    with pytest.raises(sf.InputError, match=r"there is no forecast x; it holds pk \+ counts"):
        sf.read_forecast(tmp_path, "x")


def test_getdist_has_the_derived_parameters():
    result = sf.forecast(toy(seeds=(200, 40)), **OPTIONS)
    samples = result.to_getdist()
    assert samples.getCov() == pytest.approx(result.extended_covariance, rel=1e-6)
    assert samples.getParamNames().getDerivedNames() == ["d"]
    values = samples.getParams()
    assert values.d == pytest.approx(values.Om + 2 * values.ns, abs=1e-5)
    assert values.Om.mean() == pytest.approx(result.fiducial_values["Om"])
    with pytest.warns(UserWarning, match="Not converged"):
        sf.forecast(toy(seeds=(60, 2), noise=3), priors={"Om": 1, "ns": 1}).to_getdist()


def test_the_figure_of_merit_is_of_the_pair_and_its_interval_holds_the_truth():
    suite = synthetic.Suite(points=12, parameters=3, likeness=0.5)
    slopes = suite.responses / np.array(list(suite.steps.values()))[:, None]
    pair = np.ix_([0, 2], [0, 2])
    truth = np.linalg.inv(slopes @ np.linalg.solve(suite.covariance, slopes.T))[pair]
    held = 0
    for seed in range(10):
        result = sf.forecast(**suite.draw(seed), selection="all", figure_of_merit=["Om", "h"])
        merit = result.figure_of_merit
        assert merit.value == pytest.approx(np.linalg.det(result.covariance[pair]) ** -0.5)
        low, high = merit.interval
        assert merit.converged and high < 2 * low
        held += low < np.linalg.det(truth) ** -0.5 < high
    assert held >= 8


def test_a_figure_of_merit_is_withheld_with_its_errors_and_needs_a_free_pair():
    result = sf.forecast(toy(seeds=(60, 2), noise=3), **OPTIONS)
    assert not result.figure_of_merit.converged and "is not known" in str(result)
    result = sf.forecast(toy(seeds=(24, 4), subboxes=1), **OPTIONS)
    assert result.figure_of_merit.value > 0 and not result.figure_of_merit.converged
    assert "It has not converged" in " ".join(str(result).split())
    for options in ({"fixed": "Om"}, {"derived": {"d": "2*Om"}}, {"figure_of_merit": "Om"}):
        with pytest.raises(sf.InputError, match="figure_of_merit"):
            sf.forecast(toy(), **OPTIONS | options)


def test_arrays_without_coordinates_are_saved_with_their_figures(tmp_path):
    result = sf.forecast(**synthetic.Suite(points=6, fiducial=80).draw(0), kl_draws=20)
    result.save(tmp_path)
    assert (tmp_path / "files/response-1.pdf").is_file()
    read = sf.read_forecast(tmp_path)
    assert read.sigma.tolist() == result.sigma.tolist() and "nan" not in str(read)


def test_mean_derivatives_beside_a_matrix_have_no_mean(tmp_path):
    np.savez(tmp_path / "pk.npz", a_derivative=np.arange(1.0, 5))
    result = sf.forecast(
        sf.read_summaries(tmp_path / "pk.npz"), covariance_from=(4 * np.eye(4), 500)
    )
    assert result.mean is None and result.slopes["a"] == pytest.approx([1, 2, 3, 4])
    first = response_figure(analyse(*result._source), "").axes[0]
    assert first.get_ylabel() == "scatter" and first.lines[0].get_ydata() == pytest.approx(2)
