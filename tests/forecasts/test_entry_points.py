"""Python, the command and the workflow take the same options, and give the same forecast."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import stablefisher as sf
from stablefisher.cli.forecast import forecast
from stablefisher.fisher.options import ForecastOptions
from stablefisher.pipeline.config.load import load_config
from stablefisher.pipeline.config.sources import summaries_source
from stablefisher.pipeline.stages import paper
from stablefisher.pipeline.stages.forecast import forecast as forecast_job
from stablefisher.pipeline.stages.recipes import ForecastRecipe, JobRecipe
from stablefisher.suite.hdf5 import write_summaries
from stablefisher.suite.read import read_source
from toy_summaries import toy

FIDUCIAL = {"Om": 0.313772, "ns": 0.9649, "w": -1.0, "h": 0.67}
STEPS = {"Om": 0.0156886, "ns": 0.048245, "w": 0.05}
K = np.linspace(0.05, 0.4, 8)
SHARED = {
    "periodic": True,
    "derived": {"omh2": "Om*h**2"},
    "range": [None, 0.36],
    "scan": False,
    "kl_draws": 20,
}


def rounded_runs():
    """The runs in a random order, with every other one's values typed to five digits."""
    rng = np.random.default_rng(0)
    moves = [*np.eye(3), *-np.eye(3), np.array([2, -2, 0]), np.array([-2, 2, 0])]
    steps = np.array([np.zeros(3)] * 150 + [move for move in moves for _ in range(15)])
    seeds = np.array([*range(150), *list(range(15)) * len(moves)])
    slopes = np.array([3 + np.log(K), 4 * K, np.cos(9 * K)])
    values = rng.normal(size=(150, 8))[seeds] + steps @ slopes + rng.normal(0, 0.1, (len(seeds), 8))
    places = [FIDUCIAL[name] for name in STEPS] + steps * list(STEPS.values())
    places[::2] = places[::2].round(5)
    order = rng.permutation(len(seeds))
    return values[order], dict(zip(STEPS, places[order].T, strict=True)), seeds[order]


def numbers(folder):
    (record,) = json.loads(Path(folder, "forecast.json").read_text())["forecasts"].values()
    errors = [record["derived"]["omh2"]["sigma"], *record["sigma"], *record["paper"]["sigma"]]
    return [*errors, *np.ravel(record["sigma_interval"]), record["simulations"]]


def numbers_of(result):
    errors = [result.derived["omh2"].sigma, *result.sigma, *result.paper.sigma]
    return [*errors, *result.sigma_interval.ravel(), result.simulations]


def test_the_same_runs_give_the_same_forecast(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("stablefisher.report.forecast.draw_forecast", lambda *_: [])
    values, parameters, seeds = rounded_runs()
    table = np.column_stack([seeds, *parameters.values(), values])
    header = ",".join(["seed", *STEPS, *map(str, K)])
    np.savetxt("pk.csv", table, delimiter=",", header=header, comments="")
    np.savez("pk.npz", seeds=seeds, values=values, coordinates=K, **parameters)

    arrays = {"steps": STEPS, "coordinates": K, "volume_ratio": 4, "fixed": "w"}
    result = sf.forecast_runs(values, parameters, FIDUCIAL, seeds, **arrays, **SHARED)
    assert result.covariance_realizations == 150
    expected = pytest.approx(numbers_of(result), rel=1e-9)

    options = {"parameters": ["Om", "ns"], "survey_volume": 4e9, **SHARED}
    for path in ("pk.csv", "pk.npz"):
        suite = sf.read_summaries(path, fiducial=FIDUCIAL, steps=STEPS, volume=1e9)
        assert numbers_of(sf.forecast(suite, **options)) == expected

    words = ["pk.csv", "--volume=1e9", "--survey-volume=4e9", "--free=Om", "--free=ns"]
    words += [
        "--derived=omh2=Om*h**2",
        "--range",
        "none",
        "0.36",
        "--no-scan",
        "--periodic",
        "--kl-draws=20",
    ]
    words += [f"--fiducial={name}={value}" for name, value in FIDUCIAL.items()]
    words += [f"--step={name}={step}" for name, step in STEPS.items()]
    monkeypatch.setattr("stablefisher.report.page.write_report", lambda *_: None)
    monkeypatch.setattr("stablefisher.report.terminal.what_next", str)
    assert CliRunner().invoke(forecast, words, catch_exceptions=False).exit_code == 0
    assert numbers("report/files") == expected

    # The workflow's jobs, without Snakemake round them.
    config = {"name": "same", "fiducial": FIDUCIAL}
    config["parameters"] = {name: {"step": step} for name, step in STEPS.items()}
    config["summaries"] = {"pk": {"path": "pk.csv", "volume": 1e9}}
    config["forecasts"] = {"f": {"statistics": "pk", **options}}
    checked, _ = load_config(config, "config")
    write_summaries("pk.h5", read_source(summaries_source(checked.summaries["pk"], checked)))
    recipe = ForecastRecipe(name="f", settings=checked.analyses["f"]).current()
    job = JobRecipe(".", "forecasts/f", {"forecasts/f": recipe.model_dump(mode="json")})
    files = map(Path, ("pk.h5", "diagnostics.json", "selection.json", "estimate.json"))
    summaries, diagnostics, selection, estimate = files
    paper.paper_diagnostics(diagnostics, job, summaries)
    paper.paper_selection(selection, job, diagnostics, summaries)
    paper.paper_estimate(estimate, job, diagnostics, selection, summaries)
    forecast_job(Path("stored/forecast.json"), job, estimate, summaries)
    assert numbers("stored") == expected


def test_a_mapping_of_suites_is_the_joint_vector():
    a, b = toy(seeds=(200, 10)), toy(seeds=(200, 10), seed=1)
    options = {"selection": "all", "kl_draws": 1, "gain_over": "a", "range": {"b": (None, 50)}}
    variations = {
        name: {x: np.hstack([values, b.along(name)[x]]) for x, values in a.along(name).items()}
        for name in a.parameters
    }
    from_arrays = sf.forecast(
        np.hstack([a.fiducial, b.fiducial]),
        variations,
        {name: one.step for name, one in a.parameters.items()},
        fiducial_seeds=np.arange(400) // 2,
        variation_seeds=np.arange(20) // 2,
        coordinates=np.tile(a.x, 2),
        blocks={"a": 12, "b": 12},
        **options,
    )
    joint = sf.forecast({"a": a, "b": b}, **options)
    assert joint.sigma_interval == pytest.approx(from_arrays.sigma_interval, rel=1e-9)
    assert joint.gains.rows[0].gain == pytest.approx(from_arrays.gains.rows[0].gain, rel=1e-9)


@pytest.mark.parametrize(
    ("suites", "options", "cause"),
    [
        (toy(), {"steps": {"Om": 0.01}}, "a suite holds its own runs, steps"),
        ({"pk": "pk.csv"}, {}, "a mapping from names to suites"),
        (toy(), {"survey": 1e9}, "survey: unknown key"),
        (toy(), {"amplitude": "pk"}, "the statistic has no name"),
    ],
)
def test_what_does_not_go_with_a_suite_is_refused(suites, options, cause):
    with pytest.raises(sf.InputError, match=cause):
        sf.forecast(suites, **options)


def test_every_option_has_a_flag_with_help():
    flags = {flag.name: flag for flag in forecast.params}
    others = {"statistics", "fiducial_values", "allowed", "lines"}
    assert set(ForecastOptions.model_fields) - set(flags) == others
    assert all(flags[name].help for name in set(ForecastOptions.model_fields) - others)
