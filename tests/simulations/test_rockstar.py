"""The real Rockstar on particles from the built-in simulator, through to a report."""

import shutil
import subprocess

import numpy as np
import psutil
import pytest
import yaml
from scipy.spatial import KDTree

from stablefisher.bundle import ROOT
from stablefisher.simulations.builtin.accuracy import SimulatorSettings
from stablefisher.simulations.builtin.box import simulate_box
from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.simulations.builtin.power import linear_power
from stablefisher.simulations.command.step import fill_file
from workflows import ODD, forecasts, planned, snakemake

pytestmark = pytest.mark.rockstar


def test_the_example_runs_to_a_report(tmp_path):
    assert shutil.which("rockstar-galaxies"), "install rockstar-galaxies from conda-forge"
    folder = tmp_path / ODD
    example = shutil.copytree(ROOT / "examples", folder / "examples") / "builtin-rockstar"
    config = yaml.safe_load((example / "config.yaml").read_text(encoding="utf-8"))
    config["seeds"] = {"fiducial": 2, "variations": 1}

    assert "Report: results/builtin-rockstar/report.html" in snakemake(folder, config)
    results = folder / "results/builtin-rockstar"
    assert list(forecasts(results)) == ["haloes-hmf"]
    assert not list(results.glob("boxes/*/*/particles"))
    assert not planned(folder, config)

    def heaviest(cosmology):
        """The positions and the M200b of Rockstar's ten heaviest haloes."""
        rows = np.loadtxt(results / "boxes" / cosmology / "1/rockstar/out_0.list")
        rows = rows[np.argsort(-rows[:, 20])[:10]]
        return rows[:, 8:11], rows[:, 20]

    lower, fiducial, higher = (heaviest(name)[1].sum() for name in ("s8_m", "fiducial", "s8_p"))
    assert lower < fiducial < higher

    # Friends-of-friends must find the same clusters among the same particles.
    power = linear_power(Cosmology.from_values(config["fiducial"]))
    settings = SimulatorSettings(mesh_per_particle=3, steps=20)
    groups = simulate_box(power, 1, config["box_size"], config["particles"], 0, settings)
    tree = KDTree(groups.positions[:30], boxsize=config["box_size"])
    distances, nearest = tree.query(heaviest("fiducial")[0])
    assert np.median(distances) < 0.5
    ratios = heaviest("fiducial")[1] / groups.columns["mfof"][nearest]
    assert np.median(ratios) == pytest.approx(1, abs=0.25)


def test_the_script_fails_at_once_when_rockstars_reader_does(tmp_path):
    values = {"Om": 0.3, "h": 0.7, "box_size": 60, "particles": 48, "redshift": 0}
    template = (ROOT / "examples/builtin-rockstar/rockstar.cfg").read_text(encoding="utf-8")
    text = fill_file(template, values | {"input": "absent.txt", "parameters": {}})
    (tmp_path / "rockstar.cfg").write_text(text)
    command = ["bash", ROOT / "examples/rockstar.sh", "rockstar-galaxies"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "[Error]" in done.stdout
    assert not [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(tmp_path)]
