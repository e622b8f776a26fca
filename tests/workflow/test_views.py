"""Lines of sight, nuisance parameters and snapshots, against the same made by hand."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from catalog_files import mock_catalog, write_hlist
from stablefisher import InputError
from stablefisher.pipeline.config.load import load_config
from stablefisher.statistics.measurement import draw_members
from stablefisher.suite.hdf5 import read_hdf5
from workflows import OMEGA_M, forecasts, jobs, planned, snakemake

# It takes the line of sight to be z, as a user's function well may.
FUNCTION = """\
import numpy as np

def depths(box):
    depth = box.positions[:, 2]
    return [len(box), np.sin(depth / 9).sum(), (box["vz"] * np.cos(depth / 7)).sum()]
"""
THRESHOLD, STEP, SEEDS = 1.5e12, 1e11, 5


def haloes(cosmology, seed, redshift=0):
    """Their masses are continuous, so a plain cut gives the right sample."""
    variation = list(OMEGA_M).index(cosmology) + 3 * redshift
    found = mock_catalog(2400, seed, variation, omega_m=OMEGA_M[cosmology], redshift=redshift)
    masses = found["m200b"] + found.particle_mass * np.sin(found["id"]) / 2
    return replace(found, columns=found.columns | {"m200b": masses})


def by_hand(cosmology, seed, axis, threshold=THRESHOLD):
    """(8, 3), the function's values with the line of sight along that axis."""
    found = haloes(cosmology, seed)
    found = found.take((found["m200b"] > threshold) & (found["pid"] == -1))
    velocity, positions = found["v" + "xyz"[axis]], found.positions
    positions[:, axis] = (positions[:, axis] + velocity / 100) % 200
    home, depth = (positions // 100 @ [4, 2, 1]).astype(int), positions[:, axis] % 100
    terms = [None, np.sin(depth / 9), velocity * np.cos(depth / 7)]
    return np.column_stack([np.bincount(home, term, 8) for term in terms])


def averaged(cosmology, seeds, **cut):
    return np.vstack(
        [np.mean([by_hand(cosmology, s, k, **cut) for k in range(3)], 0) for s in seeds]
    )


def the_config():
    cuts = {"min_mass": THRESHOLD, "min_particles": 20, "relaxed": None, "keep": ["vx", "vy", "vz"]}
    return {
        "name": "test",
        "box_size": 200,
        "particles": 256,
        "fiducial": {"Om": 0.3138, "h": 0.6736},
        "parameters": {"Om": {"step": 0.01569, "offsets": [1]}},
        "seeds": {"fiducial": SEEDS, "variations": 2},
        "catalogs": {"path": "{cosmology}/{seed}_{snapshot:02d}.list", "snapshots": {0: 9, 1.0: 4}},
        "tracers": {"now": cuts | {"redshift_space": "xyz"}, "then": cuts | {"redshift": 1}},
        "statistics": {"depths": {"function": "mine.py:depths", "subsamples": 0}},
        "nuisance": {"Mmin": {"setting": "min_mass", "tracers": "now", "step": STEP}},
        "forecasts": {"both": {"statistics": ["now/depths", "then/depths"], "kl_draws": 20}},
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("views")
    (folder / "mine.py").write_text(FUNCTION)
    for cosmology in ("fiducial", "Om_p"):
        for seed in range(1, SEEDS + 1):
            for redshift, snapshot in ((0, "09"), (1, "04")):
                path = folder / cosmology / f"{seed}_{snapshot}.list"
                write_hlist(path, haloes(cosmology, seed, redshift))
    assert jobs(snakemake(folder, the_config()))["tracers"] == 4  # each file is read once
    return folder


def summaries(folder, sample):
    return read_hdf5(folder / f"results/test/summaries/{sample}/depths.h5")


def test_derivatives_have_three_lines_of_sight_and_the_covariance_has_one(folder):
    found = summaries(folder, "now")
    one = np.vstack([by_hand("fiducial", seed, 2) for seed in range(1, SEEDS + 1)])
    assert_allclose(found.fiducial, one, atol=0.1)
    centre, high = found.along("Om").values()
    assert_allclose(
        high - centre, averaged("Om_p", [1, 2]) - averaged("fiducial", [1, 2]), atol=0.1
    )


def test_a_threshold_is_varied_on_the_fiducial_boxes_at_no_cost(folder):
    found, seeds = summaries(folder, "now"), range(1, SEEDS + 1)
    low, high = (averaged("fiducial", seeds, threshold=THRESHOLD + x) for x in (-STEP, STEP))
    offsets = found.along("Mmin")
    assert_allclose(offsets[STEP] - offsets[-STEP], high - low, atol=0.1)
    both = forecasts(folder / "results/test")["both"]
    assert both["parameters"] == ["Om", "Mmin"]
    assert both["fiducial"] == [0.3138, THRESHOLD]
    assert both["simulations"] == SEEDS + 2


def test_each_sample_has_its_own_snapshot(folder):
    found = summaries(folder, "then")
    assert list(found.parameters) == ["Om"]
    then = haloes("fiducial", 1, redshift=1)
    assert found.fiducial[:8, 0].sum() == ((then["m200b"] > THRESHOLD) & (then["pid"] == -1)).sum()


def test_samples_at_two_redshifts_are_separate_volumes(folder):
    settings = forecasts(folder / "results/test")["both"]["settings"]
    assert "now/depths" in json.dumps(settings["independent"][0])


def test_dropping_a_view_measures_nothing_but_gathers_again(folder):
    config = the_config()
    config["tracers"]["now"]["redshift_space"] = "z"
    again = planned(folder, config, "--rerun-triggers", "mtime")
    assert again["collect"] and not again["measure"] + again["tracers"]


def test_a_forecast_may_name_a_nuisance_parameter_that_its_sample_lacks():
    shared = {"priors": {"Mmin": 1e11, "Om": 0.1}, "parameters": ["Om", "Mmin"]}
    blocks = {name: {"statistics": f"{name}/pk", **shared} for name in ("now", "then")}
    given = the_config() | {"statistics": ["pk"], "forecasts": blocks}
    config, _ = load_config(given, "mine.yaml", check_catalogs=False)
    now, then = config.analyses.values()
    assert (list(now.priors), now.parameters) == (["Mmin", "Om"], ("Om", "Mmin"))
    assert (list(then.priors), then.parameters) == (["Om"], ("Om",))


def test_two_thresholds_draw_the_tracers_that_they_share_alike():
    positions = mock_catalog().positions

    def agreement(by_position):
        wide, narrow = (
            draw_members(p, [1], 0.7, 0, "a", by_position)[0] for p in (positions, positions[:2800])
        )
        assert narrow.sum() == 1960
        return np.mean(wide[:2800] == narrow)

    assert agreement(True) > 0.99
    assert agreement(False) < 0.65


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nuisance": ["min_mass"]}, "now and then each have a min_mass; name one in `tracers`"),
        ({"nuisance": ["density"]}, "each tracer sample lacks a density"),
        (
            {"tracers": {"now": {"density": 1e-6}}, "nuisance": ["density"]},
            "is only 1.3 haloes in a box",
        ),
        ({"nuisance": ["Mmin"]}, "nuisance.Mmin: give its `setting`"),
        ({"nuisance": {"h": {"setting": "min_mass", "tracers": "now"}}}, "cosmological parameter"),
        (
            {"nuisance": {"min_mass": {"tracers": "now", "step": 2e12}}},
            r"a step of -2e\+12: min_mass",
        ),
        (
            {"tracers": {"now": {"min_mass": 1e13, "density": 1e-4}}},
            "density or min_mass, not both",
        ),
        ({"catalogs": {"path": "{cosmology}/{seed}"}}, "several redshifts, so .* needs {snapshot}"),
        ({"catalogs": {"path": "{cosmology}/{seed}/{snapshot}"}}, "stands for at redshift 0"),
        ({"catalogs": {"command": {"run": "a {{seed}} {{Om}}", "output": "a"}}}, "at redshift 1,"),
        (
            {"forecasts": {"a": {"statistics": "now/depths", "prior_file": "no.covmat"}}},
            "no.covmat",
        ),
        ({"figures": {"one": {"forecasts": ["all"]}}}, "figures.one.forecasts: all is not one of"),
    ],
)
def test_faults_are_named(change, message):
    with pytest.raises(InputError, match=message):
        load_config(the_config() | change, "mine.yaml", check_catalogs=False)
