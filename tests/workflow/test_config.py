"""What a config must say, and how its faults are reported."""

import re
import tomllib
from pathlib import Path

import pytest
import yaml

from stablefisher import InputError
from stablefisher.bundle import ROOT
from stablefisher.catalogs.samples import tracer_count
from stablefisher.pipeline.config.load import load_config
from stablefisher.pipeline.config.reference import generated
from workflows import shipped, write_suite


@pytest.fixture
def config(tmp_path):
    return write_suite(tmp_path, rows=30)


@pytest.mark.parametrize(
    ("name", "boxes"),
    [
        ("config", 61 + 10 * 10),
        ("starter", 12 + 2 * 5),
        ("sinhagad", 221 + 4 * 4),
        ("sinhagad-pm", 221),
        ("sahyadri", 9),
        ("quijote", 15_000 + 16 * 500),
    ],
)
def test_the_shipped_designs(name, boxes):
    _, suite = load_config(shipped(name), name, check_catalogs=False)
    assert sum(map(len, suite.seeds.values())) == boxes


def test_no_test_works_in_the_checkout():
    assert Path.cwd() != ROOT


def test_the_papers_densities_give_its_counts():
    samples = [*shipped("sahyadri")["tracers"].values(), *shipped("sinhagad")["tracers"].values()]
    counts = [tracer_count(sample["density"], 200, 0.6736) for sample in samples]
    assert counts == [523_496, 52_349, 5_234]


def test_the_schema_and_the_reference_are_current():
    for path, text in generated().items():
        assert path.read_text(encoding="utf-8") == text, "run `make reference`"


def test_the_conda_environment_has_the_same_pins():
    def name(requirement):
        return re.match(r"[\w-]+", requirement)[0].lower()

    pinned = (ROOT / "envs/requirements.txt").read_text().splitlines()
    conda = yaml.safe_load((ROOT / "envs/stablefisher.yaml").read_text())["dependencies"][-1]["pip"]
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert set(conda) <= set(pinned)
    assert {n for n in map(name, needed) if "snakemake" not in n} <= set(map(name, conda))


def test_all_faults_are_reported_at_once(tmp_path, config):
    (tmp_path / "Om_p/2.list").unlink()
    config["subbox"] = 2
    config["tracers"]["main"]["min_particle"] = 3
    config["seeds"]["variations"] = [1, 2, 7]
    with pytest.raises(InputError) as refusal:
        load_config(config, "config.yaml")
    for fault in (
        "config.yaml:",
        "subbox: unknown key; did you mean subboxes?",
        "tracers.main.min_particle: unknown key; did you mean min_particles?",
        "unmatched seed 7",
        "no catalogue for Om_p seed 2",
    ):
        assert fault in str(refusal.value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fiducial": {"h": 0.7}}, "Om is varied, but has no value"),
        ({"parameters": {"Om": {"step": 0.01, "offsets": [-0.01, 0.01]}}}, "in units of the step"),
        ({"statistics": ["vfv"]}, "is not one of vvf, hmf"),
        ({"statistics": {"vvf": {"function": "absent.py:f"}}}, "there is no file absent.py"),
        ({"forecasts": {"a": {"statistics": "hmf"}}}, "hmf is not exactly one of main/vvf"),
        ({"forecasts": {"a": {"statistics": "vvf", "priors": {"ns": 1}}}}, "priors names .ns."),
        ({"seeds": {"fiducial": 10**9}}, "over the limit of 200,000"),
        ({"fiducial": {"Om": 0.3138, "omega_m": 0.14}}, "Om and omega_m are both taken for"),
        ({"forecasts": {"a": {"statistics": "vvf", "parameters": "ns"}}}, "ns is not a varied"),
        ({"forecasts": {"a": {"statistics": "vvf", "survey_volume": 20}}}, "give 20e9"),
        ({"forecasts": {"a": {"statistics": "vvf", "derived": {"x": "2*ns"}}}}, "a: .*ns"),
        ({"statistics": {"knn": {"bins": 300}}}, "1200 points are over the limit"),
        ({"output": "a{b}"}, "no path with braces"),
        ({"tracers": {"../up": {}}}, "should match pattern"),
    ],
)
def test_faults_are_named(config, change, message):
    with pytest.raises(InputError, match=message):
        load_config(config | change, "mine.yaml")


def test_one_file_as_two_simulations(tmp_path, config):
    (tmp_path / "Om_p/1.list").unlink()
    (tmp_path / "Om_p/1.list").symlink_to(tmp_path / "Om_m/1.list")
    with pytest.raises(InputError, match="two simulations, Om_m seed 1 and Om_p seed 1"):
        load_config(config, "mine.yaml")


def test_a_sheet_gives_the_suite_of_a_pattern(tmp_path, config):
    _, expected = load_config(config, "pattern")
    rows = [f"{path};{seed};{name.upper()}" for (name, seed, _), path in expected.paths.items()]
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("\r\n".join(["My suite", "Path;Seed;Cosmology", *reversed(rows), ";;"]))
    config |= {"catalogs": {"sheet": str(sheet)}, "seeds": None}
    assert load_config(config, "sheet")[1] == expected

    sheet.write_text("\n".join(["path;seed;cosmology", *rows[:-1], rows[0]]))
    with pytest.raises(InputError, match=r"(?s)line 8: FIDUCIAL seed 1 is listed twice.*seed 2"):
        load_config(config, "sheet")
