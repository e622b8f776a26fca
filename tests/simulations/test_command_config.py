"""What is refused before any simulation runs, and what each source says of itself."""

import shutil

import pytest
import yaml

from stablefisher.bundle import ROOT
from stablefisher.errors import InputError
from stablefisher.pipeline.config.load import load_config
from stablefisher.pipeline.config.model import allowed_ranges
from stablefisher.pipeline.config.sources import source_of
from workflows import shipped

FIDUCIAL = {"Om": 0.3, "Ob": 0.05, "h": 0.7, "ns": 0.96, "s8": 0.8}
WITH_POWER = "nbody {{ seed }} {{ power }}"


def load(fiducial=FIDUCIAL, varied="Om", run="nbody {{ seed }} {{ Om }}", **command):
    config = {
        "name": "test",
        "box_size": 100,
        "particles": 64,
        "fiducial": fiducial,
        "parameters": {varied: {"step": 0.01}},
        "seeds": {"fiducial": 2},
        "catalogs": {"command": {"run": run, "output": "haloes.txt"} | command},
        "tracers": {"main": {}},
    }
    return load_config(config, "config")[0]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"run": "nbody {{ Om }}"}, "no step uses {{ seed }}"),
        ({"run": "nbody {{ seed }} {{ h }}"}, "no step uses {{ Om }}"),
        ({"run": "nbody {{ seed }} {Om}"}, "takes double braces, as in {{ Om }}"),
        ({"run": "nbody {{ seed }} {{ Omega }}"}, "there is no value Omega; there are Om, Ob"),
        ({"run": "nbody {{ seed }} {{ Om }} {{ input }}"}, "there is no value input"),
        ({"run": "nbody\n{{ seed } {{ Om }}"}, "step simulate: run: line 2"),
        ({"run": "nbody {{ seed }} {{ Om / redshift }}"}, "division by zero"),
        ({"templates": {"a": "absent.param"}}, "there is no file absent.param"),
        ({"depends_on": ["absent.py"]}, "there is no file absent.py"),
        ({"templates": {"../a": "x"}}, "within the step's own folder"),
        ({"output": "/data/haloes.txt"}, "within the step's own folder"),
        ({"output": "haloes_{{ seed }}.txt"}, "takes no braces"),
        ({"ranks": 4}, "nothing starts them"),
        ({"ranks": 3, "resources": {"nodes": 2}}, "3 ranks can't be shared evenly among 2 nodes"),
        ({"run": "a {{ seed }}{{ require(Om < 0.305, 'too dense') }}"}, "at Om = 0.31: run: "),
        ({"resources": {"tasks": 4}}, "tasks follows from the step's ranks"),
        ({"fiducial": FIDUCIAL | {"seed": 1}}, "seed is both a parameter and"),
        ({"run": WITH_POWER, "fiducial": {"Om": 0.3, "h": 0.7}}, "needs Ob, ns, As or s8"),
        ({"run": WITH_POWER, "fiducial": FIDUCIAL | {"fNL": 0}}, "but not fNL"),
        ({"run": WITH_POWER, "fiducial": FIDUCIAL | {"Mnu": 0.06}}, "Mnu = 0.06, but must be 0"),
        ({"run": WITH_POWER, "outside_spectrum": ["ns"]}, "does depend on ns"),
    ],
)
def test_faults_are_found_at_once(changes, cause):
    with pytest.raises(InputError) as error:
        load(**changes)
    assert cause in str(error.value)


def load_two_redshifts(catalogs):
    config = shipped("starter") | {"catalogs": catalogs}
    config["tracers"] = {"near": {}, "far": {"redshift": 0.5}}
    return load_config(config, "config")[0]


COMMAND = {"run": "nbody {{ seed }} {{ Om }}", "output": "z0.list"}


@pytest.mark.parametrize(
    "catalogs",
    [
        {"command": COMMAND, "snapshots": {0.5: "z0.list"}},
        {"command": COMMAND, "snapshots": {0.5: "./z0.list"}},
        {"path": "{cosmology}/{seed}/{snapshot}", "snapshots": {0: "z0.list", 0.5: "z0.list"}},
    ],
)
def test_one_catalogue_is_not_taken_for_two_redshifts(catalogs):
    twice = "two simulations, fiducial seed 1 at z = 0 and fiducial seed 1 at z = 0.5"
    with pytest.raises(InputError, match=twice):
        load_two_redshifts(catalogs)


def test_a_command_names_each_further_redshift_and_not_its_own_otherwise():
    snapshots = {0: "z0.list", 0.5: "z05.list"}
    assert load_two_redshifts({"command": COMMAND, "snapshots": snapshots}).redshifts == [0, 0.5]
    with pytest.raises(InputError, match="list only the further redshifts"):
        load_two_redshifts({"command": COMMAND, "snapshots": snapshots | {0: "other.list"}})


def test_a_command_needs_the_box():
    catalogs = {"command": {"run": WITH_POWER, "output": "haloes.txt"}}
    with pytest.raises(InputError, match="box_size: is required with catalogs"):
        load_config({"name": "test", "catalogs": catalogs, "tracers": {"main": {}}}, "config")


def test_a_parameter_may_act_through_the_spectrum_or_beside_it():
    config = load(varied="ns", run=WITH_POWER)
    assert source_of(config).makes_boxes
    assert allowed_ranges(config) == {"ns": (0.5, 1.5)}

    beside = {"fiducial": FIDUCIAL | {"f(NL)": 0}, "varied": "f(NL)", "outside_spectrum": ["f(NL)"]}
    with pytest.raises(InputError, match="no step uses"):
        load(run=WITH_POWER, **beside)
    assert "f(NL)" not in source_of(load(run=WITH_POWER + "{{ parameters }}", **beside)).limits()


def test_without_our_spectrum_a_command_has_no_limits():
    assert not allowed_ranges(load())


@pytest.mark.parametrize("name", ["gadget4-rockstar", "builtin-rockstar"])
def test_the_examples_load(name, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    config = yaml.safe_load((ROOT / "examples" / name / "config.yaml").read_text(encoding="utf-8"))
    assert source_of(load_config(config, name)[0]).description.endswith("then rockstar")


@pytest.mark.parametrize(
    ("name", "varied", "cause"),
    [
        ("gadget4-rockstar", "Ok", "Rockstar refuses curved"),
        ("builtin-rockstar", "Ok", "Rockstar refuses curved"),
        ("gadget4-rockstar", "w0", "w0 must be -1"),
    ],
)
def test_a_design_that_an_example_cannot_run_is_refused(name, varied, cause, monkeypatch):
    monkeypatch.chdir(ROOT)
    config = yaml.safe_load((ROOT / "examples" / name / "config.yaml").read_text(encoding="utf-8"))
    config["fiducial"] |= {"Ok": 0, "w0": -1}
    config["parameters"][varied] = {"step": 0.05}
    with pytest.raises(InputError, match=cause):
        load_config(config, name)


@pytest.mark.parametrize("name", ["quijote", "sahyadri"])
def test_the_simulator_pilots_the_public_designs(name):
    config = shipped(name) | {"particles": 64, "seeds": {"fiducial": 2}}
    assert not source_of(load_config(config, name, check_catalogs=False)[0]).makes_boxes
    varied = {n: {"step": p["step"]} for n, p in config["parameters"].items() if n != "Mnu"}
    config |= {"catalogs": {"simulate": {}}, "parameters": varied}
    pilot, _ = load_config(config, name, check_catalogs=False)
    assert source_of(pilot).makes_boxes
    assert source_of(pilot).limits().keys() >= varied.keys()
