import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from howto import fewer_figures, follow
from stablefisher import InputError
from stablefisher.cli.forecast import forecast
from stablefisher.cli.summaries_files import read_files
from stablefisher.fisher.options import ForecastOptions
from stablefisher.report.folder import results_folder
from stablefisher.storage import write_json
from toy_summaries import save_arrays, toy


def run(*arguments):
    return CliRunner().invoke(forecast, [str(word) for word in arguments], catch_exceptions=False)


def only_forecast(folder):
    (record,) = json.loads((folder / "forecast.json").read_text())["forecasts"].values()
    return record


def test_the_how_to(tmp_path):
    quicker = fewer_figures("mine")
    printed = follow(Path(__file__).parents[2] / "docs/own-summaries.md", tmp_path, quicker)
    assert "power: converged" in printed
    # The page's model: 10 independent points with 2% scatter.
    k = np.geomspace(0.02, 0.5, 10)
    slopes = np.array([3 + np.log(k), -0.6 * k / (k + 0.1)]) / 0.02
    truth = np.sqrt(np.diag(np.linalg.inv(slopes @ slopes.T)))
    np.testing.assert_allclose(only_forecast(tmp_path / "report")["sigma"], truth, rtol=0.1)
    assert list(only_forecast(tmp_path / "joint")["alone"]) == ["power", "counts"]
    # Its files hold 12 such points, each of which responds to Om with a slope of 3.
    assert "The points are from columns 1, 2" in printed
    truth = 0.02 / 3 / np.sqrt(12)
    assert only_forecast(tmp_path / "multipoles")["sigma"] == pytest.approx([truth], rel=0.15)
    from_python = printed.partition("From Python:")[2].split()[:2]
    assert list(map(float, from_python)) == pytest.approx(
        only_forecast(tmp_path / "joint")["sigma"]
    )
    by_workflow = json.loads((tmp_path / "results/mine/forecast.json").read_text())["forecasts"]
    for name in ("joint", "multipoles"):
        assert by_workflow[name]["sigma"] == pytest.approx(only_forecast(tmp_path / name)["sigma"])


def test_mean_derivatives_get_no_verdict_and_a_rerun_keeps_a_users_files(tmp_path):
    np.savez(tmp_path / "own.npz", fiducial=toy().fiducial, w_derivative=np.ones(12))
    arguments = (tmp_path / "own.npz", "-o", tmp_path, "--points", "0,3", "--axes", "$k$", "P")
    first = " ".join(run(*arguments).output.split())
    assert "own: not assessed" in first
    assert "can't be assessed" in first
    assert "its size was not given" in first

    (tmp_path / "files/notes.txt").write_text("mine")
    run(*arguments, "--volume", 1e9)
    assert only_forecast(tmp_path)["volume"] == 1e9
    assert (tmp_path / "files/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["report.html", "forecast.json"])
def test_a_users_file_is_not_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name}: stablefisher did not write this"):
        run(save_arrays(toy(), tmp_path / "own.npz"), "-o", tmp_path)
    assert sorted(file.name for file in tmp_path.iterdir()) == sorted([name, "own.npz"])
    assert (tmp_path / name).read_text() == "mine"


def fill(folder, *names, text="ours"):
    with results_folder(folder, "forecast") as scratch:
        for name in names:
            (scratch / name).write_text(text)
        write_json(scratch / "forecast.json", "forecast", {"files": names})


def test_a_folder_loses_only_its_own_stale_files(tmp_path):
    fill(tmp_path / "out", "stale", "kept")
    (tmp_path / "out/mine").write_text("mine")
    fill(tmp_path / "out", "kept")
    with pytest.raises(InputError, match="mine: stablefisher did not write this"):
        fill(tmp_path / "out", "kept", "mine", text="newer")
    found = {file.name: file.read_text() for file in (tmp_path / "out").iterdir()}
    assert found == {"kept": "ours", "mine": "mine", "forecast.json": found["forecast.json"]}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--fiducial", "om=0.3"), "no parameter om"),
        (("--prior", "Om=-1"), "priors.Om"),
        (("--points", "1,x"), "points: x is no index"),
        (("--kl-draws", "0"), "kl_draws"),
        (("--z-max", "1e-6", "--selection", "paper"), "forecast own: none of the 12 points"),
        (("own.npz",), "given twice"),
        (("--offsets", "Om=1"), "are for a pattern"),
        (("--y", "1", "--y", "2"), "give --y once"),
        (("--y", "1"), "`x` and `y` are for"),
    ],
)
def test_bad_options_leave_nothing_behind(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        run(save_arrays(toy(), tmp_path / "own.npz"), *options)
    assert [file.name for file in tmp_path.iterdir()] == ["own.npz"]


def options_of(*arguments):
    """The statistics and settings that a command line stands for."""
    options = forecast.make_context("forecast", list(map(str, arguments))).params
    del options["output"], options["title"]
    return read_files(**options)


def test_options_reach_the_forecasts_settings(tmp_path):
    path = save_arrays(toy(), tmp_path / "own.npz")
    _, settings = options_of(path)
    assert settings == ForecastOptions(statistics=("own",))
    _, settings = options_of(
        *(path, "--selection", "all", "--points", "0-2,7", "--exclude", "1", "--exact", "ns"),
        *("--derivative", "Om=cubic", "--derivative", "ns=line", "--sharp-features"),
    )
    assert settings == ForecastOptions(
        statistics=("own",),
        selection="all",
        points=(0, 1, 2, 7),
        exclude=(1,),
        exact=("ns",),
        derivative={"Om": "cubic", "ns": "line"},
        sharp_features=True,
    )
    assert options_of(path, "--derivative", "line")[1].derivative == "line"
    assert run(path, "--derivative", "line", "--derivative", "Om=cubic").exit_code == 2


def test_ranges_priors_and_derived_parameters_reach_the_settings(tmp_path):
    paths = [save_arrays(toy(), tmp_path / name) for name in ("pk.npz", "xi.npz")]
    (covmat := tmp_path / "p.covmat").write_text("# Omega_matter ns\n1 0\n0 4\n")
    (change := tmp_path / "s.csv").write_bytes(b"\xef\xbb\xbfchange\r\n" + b"0.5\r\n" * 24)
    _, settings = options_of(
        *(*paths, "--range", "-1", "50", "--range", "20", "none", "--shot-noise", "pk"),
        *("--prior-file", covmat, "--prior-name", "Omega_matter=Om", "--prior-name", "ns="),
        *("--derived", "omh2=Om*h**2", "--fiducial", "h=0.7", "--systematic", f"s={change}"),
    )
    assert settings == ForecastOptions(
        statistics=("pk", "xi"),
        range={"pk": (-1, 50), "xi": (20, None)},
        shot_noise=["pk"],
        prior_covariance={
            "names": ["Omega_matter", "ns"],
            "matrix": np.diag([1, 4]),
            "source": str(covmat),
        },
        prior_names={"Omega_matter": "Om", "ns": None},
        derived={"omh2": "Om*h**2"},
        fiducial_values={"h": 0.7},
        systematics={"s": [0.5] * 24},
    )


def test_a_systematic_may_change_only_one_statistic(tmp_path):
    paths = [save_arrays(toy(), tmp_path / f"{name}.npz") for name in ("pk", "xi")]
    np.savetxt(change := tmp_path / "change.txt", [0.5] * 12)
    _, settings = options_of(*paths, "--systematic", f"s:xi={change}")
    assert settings.systematics == {"s": {"xi": (0.5,) * 12}}
    with pytest.raises(InputError, match="names 'vvf', but the statistics are pk, xi"):
        options_of(*paths, "--systematic", f"s:vvf={change}")
    with pytest.raises(InputError, match="not both"):
        options_of(*paths, "--systematic", f"s:xi={change}", "--systematic", f"s={change}")


def test_one_file_of_runs_may_give_two_statistics(tmp_path):
    a, b = np.random.default_rng(0).normal(size=(2, 6, 3))
    path = tmp_path / "runs.npz"
    np.savez(path, seeds=[0, 1, 2, 3, 0, 1], Om=[0.3] * 4 + [0.31] * 2, h=[0.7] * 6, a=a, b=b)
    fiducial = ("--fiducial", "Om=0.3", "--fiducial", "h=0.7")
    parts, _ = options_of(path, path, "--y", "a", "--y", "b", *fiducial)
    assert list(parts) == ["runs a", "runs b"]
    assert parts["runs b"].along("Om")[0.01].tolist() == b[4:].tolist()
