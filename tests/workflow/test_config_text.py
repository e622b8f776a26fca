"""Faults in a config's text, and radii that don't fit."""

import subprocess

import numpy as np
import pytest

from stablefisher import InputError
from stablefisher.bundle import SNAKEFILE
from stablefisher.catalogs.catalog import Catalog
from stablefisher.pipeline.config.load import check_syntax, load_config
from stablefisher.statistics.listing import BUILT_IN
from workflows import shipped


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("a: 1\nb: 2\na: 1", "line 3: a is given twice, first on line 1"),
        ("a:\n  - { b: 1, 'b': 2 }", "line 2: b is given twice"),
        ('{\n\t"a": {"b": 1, "b": 2}\n}', "line 2: b is given twice"),
        ("a: &x {b: 1}\nc: {<<: *x, d: 2, d: 3}", "line 2: d is given twice"),
        ("a: 1\noutput: {{ seed }}", "line 2: found unhashable key"),
        ("a:\n\tb: 1", "line 2: found character"),
        ("a: [1, 2\nb: 3", "line 2: expected ',' .* starts on line 1"),
        ('a: 1\nlabel: "\\Omega"', "line 2: found unknown escape"),
        ("a: 1\npath: {cosmology}/{seed}.txt", "line 2: "),
        ("a: 1\n# \xe9", "line 2: this is not UTF-8"),
        ("a: 1\nb: \0", "line 2: special characters"),
    ],
)
def test_a_fault_has_its_line(tmp_path, text, fault):
    (tmp_path / "mine.yaml").write_text(text, encoding="latin-1")
    with pytest.raises(InputError, match=f"mine.yaml:\n  - {fault}"):
        check_syntax(tmp_path / "mine.yaml")


@pytest.mark.parametrize(
    "text", ["a: &x {b: 1}\nc: {<<: *x, b: 2}", '{\n\t"a": 1\n}', "\ufeffa: {b: 1}\r\nc: {b: 1}"]
)
def test_a_key_may_recur_in_another_block(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text, encoding="utf-8")
    assert check_syntax(tmp_path / "mine.yaml") is None


@pytest.mark.parametrize(
    ("text", "arguments", "fault"),
    [
        ("name: mine\n  subboxes: 2", [], "line 2: mapping values"),
        ("name: a\nname: b", ["--configfile", "config.yaml"], "line 2: name is given twice"),
        ("name: mine\nsummaries: {a: a.npz}\nsubbox: 2", [], "subbox: unknown key"),
    ],
)
def test_snakemake_names_a_fault_before_any_job(tmp_path, text, arguments, fault):
    (tmp_path / "config.yaml").write_text(text)
    command = ["snakemake", "--snakefile", SNAKEFILE, *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode
    assert f"config.yaml:\n  - {fault}" in done.stderr
    assert not (tmp_path / "results").exists()
    assert "Traceback" not in done.stderr


def refuses(function, *arguments):
    try:
        function(*arguments)
    except InputError as error:
        return "radi" in str(error)
    return False


@pytest.mark.parametrize("subboxes", [1, 2, 3])
@pytest.mark.parametrize("statistic", [{"kind": "2pcf"}, {"kind": "knn", "queries_per_side": 10}])
@pytest.mark.parametrize("units", ["Mpc", "Mpc/h"])
def test_the_config_refuses_just_the_radii_that_a_job_would(subboxes, statistic, units):
    config = shipped("starter") | {"subboxes": subboxes, "parameters": {"h": {"step": 0.1}}}
    smallest_box = Catalog(np.zeros((8, 3)), 75.0, h=0.7736)
    refused = []
    for radius in np.geomspace(5, 60, 24):
        keys = statistic | {"radii": [1, float(radius)], "units": units}
        by_job = refuses(BUILT_IN[keys["kind"]](**keys).measure, smallest_box, subboxes)
        config["statistics"] = {"mine": keys}
        assert refuses(load_config, config, "config") == by_job
        refused.append(by_job)
    assert set(refused) == {True, False}
