"""All that can be known without the boxes is said before the first, and nothing known is asked."""

import re
from pathlib import Path

import numpy as np
import pytest

from stablefisher import InputError
from stablefisher.catalogs.formats.hdf5 import write_catalog
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.tracers import select_tracers
from stablefisher.pipeline.config.design import expected
from stablefisher.pipeline.config.load import load_config
from stablefisher.pipeline.config.trials import resolves
from stablefisher.simulations.builtin.accuracy import SimulatorSettings
from stablefisher.simulations.builtin.box import simulate_box
from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.simulations.builtin.power import halo_densities, linear_power
from workflows import write_suite

PARTICLE = 2.77536627e11 * 0.35 * (80 / 40) ** 3  # Msun/h, at the highest Om of `simulated`
HOD = {"sigma_log_m": 0.2, "log_m0": 14, "log_m1": 14, "alpha": 1}


def simulated(sample, **keys):
    return {
        "name": "early",
        "box_size": 80,
        "particles": 40,
        "fiducial": {"Om": 0.31, "s8": 0.8, "h": 0.68},
        "parameters": {"Om": {"step": 0.04}},
        "seeds": {"fiducial": 4},
        "catalogs": {"simulate": {}},
        "tracers": {"haloes": sample},
        "statistics": ["pk"],
        "subboxes": 1,
    } | keys


def faults(config):
    try:
        load_config(config, "config.yaml")
    except InputError as error:
        return str(error)
    return ""


def own(folder, body, **keys):
    (folder / "own.py").write_text(f"import os, sys\n\n\ndef f(box):\n    return {body}\n")
    return {"own": {"function": f"{folder}/own.py:f", **keys}}


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    """A box at the highest Om of `simulated`."""
    power = linear_power(Cosmology(Om=0.35, s8=0.8, h=0.68))
    haloes = simulate_box(power, 1, 80, 40, 0, SimulatorSettings())
    path = tmp_path_factory.mktemp("early") / "box.h5"
    write_catalog(path, haloes)
    return path, haloes


def test_every_kind_of_fault_is_in_one_message(tmp_path):
    prior = {"names": ["matter", "s8"], "matrix": [[1e-4, 0], [0, 1e-4]]}
    config = simulated(
        {"min_mass": 5 * PARTICLE, "keep": ["spin"]},
        statistics={"pk": {}} | own(tmp_path, "box.position"),
        forecasts={"pk": {"statistics": "pk", "prior_covariance": prior, "range": [0, 1e-3]}},
        subbox=1,
    )
    message = faults(config)
    for words in (
        "subbox: unknown key",
        "tracers.haloes: the simulator's haloes have no 'spin'",
        "tracers.haloes: this sample needs haloes down to",
        "own.py:f failed at line 5: AttributeError",
        "holds no whole bin",
        "say nothing of the free ones",
    ):
        assert words in message


def test_the_fiducial_takes_the_simulators_values_for_what_it_lacks():
    given = simulated({}, fiducial={"sigma8": 0.8}, parameters={"w": {"step": 0.1}})
    config, _ = load_config(given, "config.yaml")
    usual = {"Om": 0.3138, "Ob": 0.0493, "h": 0.6736, "ns": 0.9649, "w": -1}
    assert config.fiducial == {"sigma8": 0.8} | usual
    assert given["fiducial"] == {"sigma8": 0.8}


def test_the_estimated_mass_function_is_the_simulators(box):
    _, haloes = box
    for particles in (10, 30):
        edges = np.geomspace(particles * PARTICLE, 1e16, 100)
        estimate = halo_densities(Cosmology(Om=0.35, s8=0.8, h=0.68), 0, edges).sum() * 80**3
        assert np.sum(haloes["mfof"] > edges[0]) == pytest.approx(estimate, rel=0.2)


@pytest.mark.parametrize(
    ("resolved", "unresolved"),
    [
        ({"min_mass": 10 * PARTICLE}, {"min_mass": 9.9 * PARTICLE}),
        (
            {"min_mass": 40 * PARTICLE, "min_particles": 40},
            {"min_mass": 39.5 * PARTICLE, "min_particles": 40},
        ),
        ({"count": 220}, {"count": 420}),
        ({"density": 1.3e-4}, {"density": 2.6e-4}),
        ({"count": 40, "scatter": 0.15}, {"count": 220, "scatter": 0.15}),
        ({"hod": HOD | {"log_m_min": 13.42}}, {"hod": HOD | {"log_m_min": 13.25}}),
    ],
)
def test_resolution_is_foretold_as_a_real_box_has_it(box, resolved, unresolved):
    def select(sample):
        config, _ = load_config(simulated(sample), "config.yaml", check_catalogs=False)
        heaviest = expected(config, config.fiducial | {"Om": 0.35})
        return select_tracers(box[0], config.tracers, heaviest, ReadSettings())["haloes"]

    assert faults(simulated(resolved)) == "" and len(select(resolved))
    with pytest.raises(InputError):
        select(unresolved)
    message = faults(simulated(unresolved))
    assert "needs haloes down to" in message
    particles = int(message.partition("`particles: ")[2].partition("`")[0])
    assert faults(simulated(unresolved, particles=particles)) == ""
    key, value = re.search(r"`(min_mass|count|log_m_min): ([^`]+)`", message).groups()
    advised = unresolved | {"density": None, key: float(value)}
    if key == "log_m_min":
        advised = {"hod": HOD | {key: float(value)}}
    assert faults(simulated(advised)) == "" and len(select(advised))


def test_a_nuisance_step_and_a_planned_run_must_be_resolved_too():
    sample = {"min_mass": 10.2 * PARTICLE}
    assert "with its nuisance steps" in faults(simulated(sample, nuisance=["min_mass"]))
    config, _ = load_config(simulated(sample), "config.yaml")
    assert [resolves(config, {"Om": om}) for om in (0.2, 0.355, 0.36)] == [True, True, False]
    config, _ = load_config(simulated({"count": 200}), "config.yaml")
    assert resolves(config, {"s8": 0.9}) and not resolves(config, {"Om": 0.42, "s8": 0.5})


def test_what_cannot_be_tried_is_named_with_the_rest():
    volumes = [{"statistics": ["pk"], "size": 1}]
    forecasts = {"pk": {"statistics": "pk", "independent": volumes}}
    fiducial = {"Om": 0.31, "fNL": 0}
    message = faults(simulated({"count": 100}, fiducial=fiducial, forecasts=forecasts))
    assert "but not fNL" in message and "size: unknown key" in message


def test_a_catalogues_missing_columns_are_found_in_its_header(tmp_path):
    config = write_suite(tmp_path, rows=30)
    assert faults(config) == ""
    config["tracers"]["main"] |= {"rank_by": "luminosity", "keep": ["colour"]}
    message = faults(config)
    assert "no column 'luminosity'" in message and "no column 'colour'" in message


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("box['spin']", "no column 'spin'"),
        ("'text'", "not a vector"),
        ("sys.exit(1)", "it ended its process"),
        ("os._exit(1)", "it ended its process"),
    ],
)
def test_a_function_that_fails_its_trial_is_refused_unless_that_is_off(tmp_path, body, words):
    assert words in faults(simulated({}, statistics=own(tmp_path, body)))
    assert faults(simulated({}, statistics=own(tmp_path, body, trial=False))) == ""


def test_a_trial_allows_nan_and_leaves_this_process_alone(tmp_path):
    here = Path.cwd()
    body = "[float('nan'), box['mfof'].min(), box['vx'][0], len(box.whole), os.chdir('/') or 0]"
    assert faults(simulated({"keep": ["vx"]}, statistics=own(tmp_path, body))) == ""
    assert Path.cwd() == here


def test_a_scan_needs_the_coordinates_that_a_function_may_give(tmp_path):
    forecasts = {"own": {"statistics": "own", "scan": "own"}}
    for body, fault in (("[1, 2]", True), ("{'values': [1, 2], 'coordinates': [3, 4]}", False)):
        message = faults(simulated({}, statistics=own(tmp_path, body), forecasts=forecasts))
        assert "needs coordinates" in message if fault else message == ""
