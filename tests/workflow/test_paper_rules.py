"""The paper's method in its own rules."""

import json

import numpy as np
import pytest

import stablefisher as sf
from workflows import PAPER, forecasts, jobs, snakemake

RESULTS = "results/test"


def stored(folder, step):
    return json.loads((folder / RESULTS / f"paper/vvf/{step}.json").read_text())


def rewrite(folder, step, content):
    (folder / RESULTS / f"paper/vvf/{step}.json").write_text(json.dumps(content))


def in_python(folder, **options):
    return sf.forecast(
        sf.read_summaries(folder / RESULTS / "summaries/main/vvf.h5"), kl_draws=20, **options
    )


def test_the_rules_give_what_python_gives(finished):
    folder, _ = finished
    ours, theirs = in_python(folder), sf.read_forecast(folder / RESULTS)
    assert stored(folder, "selection")["points"] == ours.paper.points.tolist()
    np.testing.assert_array_equal(theirs.diagnostics["Om"].Z, ours.diagnostics["Om"].Z)
    np.testing.assert_allclose(theirs.paper.fisher, ours.paper.fisher, rtol=1e-12)
    np.testing.assert_allclose(theirs.paper.baseline.kl, ours.paper.baseline.kl, rtol=1e-9)


def test_one_rule_reruns_alone_and_each_reads_the_one_before(run):
    folder, config = run
    selection, target = stored(folder, "selection"), f"{RESULTS}/paper/vvf/selection.json"
    assert jobs(snakemake(folder, config, target, "--force")) == {"paper_selection": 1}
    assert stored(folder, "selection") == selection

    # A point whose slopes are said to disagree in sign is no longer selected.
    diagnostics, spoilt = stored(folder, "diagnostics"), selection["points"][0]
    diagnostics["parameters"]["Om"]["Q"][spoilt] = -1
    rewrite(folder, "diagnostics", diagnostics)
    after = {"paper_selection": 1, "paper_estimate": 1, "forecast": 1, "report": 1}
    assert jobs(snakemake(folder, config)) == after
    paper = forecasts(folder / RESULTS)["vvf"]["paper"]
    assert spoilt not in paper["points"]
    assert paper["sigma"] == pytest.approx(in_python(folder, points=paper["points"]).paper.sigma)


def test_the_files_of_a_forecast_that_is_gone_go_too_but_not_a_users(run):
    folder, config = run
    (folder / RESULTS / "paper/vvf/mine.json").write_text("{}")
    config["forecasts"] = {"renamed": config["forecasts"]["vvf"]}
    snakemake(folder, config)
    assert [file.name for file in (folder / RESULTS / "paper/vvf").iterdir()] == ["mine.json"]


def test_without_a_valid_point_the_report_lacks_only_the_papers_estimate(run):
    folder, config = run
    before = forecasts(folder / RESULTS)["vvf"]
    config["forecasts"]["vvf"]["z_max"] = 1e-9
    assert jobs(snakemake(folder, config)) == PAPER | {"forecast": 1, "report": 1}
    assert stored(folder, "selection")["points"] is None

    after = forecasts(folder / RESULTS)["vvf"]
    changed = {key for key in before if before[key] != after[key]}
    assert changed == {"paper", "paper_problem", "settings", "extras"}
    assert after["paper"] is None
    assert before["extras"]["selections"].pop("paper")
    assert before["extras"] == after["extras"]
    page = (folder / RESULTS / "report.html").read_text()
    assert "There is no estimate by the method of" in page
    assert "would keep enough" in page
