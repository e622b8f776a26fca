"""A new user's paper: a marked power spectrum against P(k), with a prior and a free threshold."""

import re

import numpy as np
import pytest
import yaml

from howto import BLOCK
from stablefisher.bundle import ROOT
from stablefisher.suite.hdf5 import read_hdf5
from workflows import forecasts, jobs, snakemake

# It names none of the simulator's columns or cuts, nor h, Ob or ns, which the prior needs.
CONFIG = """
name: marked
box_size: 100
particles: 32
fiducial: { Om: 0.31, s8: 0.81 }
parameters: { Om: { step: 0.03, offsets: [1] } }
seeds: { fiducial: 12 }
catalogs: { simulate: {} }
tracers: { haloes: { min_mass: 1.0e+13, redshift_space: z } }
nuisance: { Mmin: { setting: min_mass } }
subboxes: 1
statistics:
  pk: { edges: [0.1, 0.3, 0.5, 0.7], multipoles: [0, 2] }
  marked: { function: "marked.py:power" }
forecasts:
  joint: { statistics: [pk, marked], prior_file: planck.covmat, range: [0, 0.55], scan: false }
all_figures: false
"""
PLANCK = {"omegabh2": 1.5e-4, "omegach2": 1.2e-3, "H0": 0.54, "ns": 4.2e-3}  # without correlations


def test_it_takes_one_correction_and_that_before_any_box(tmp_path):
    page = (ROOT / "docs/own-statistic.md").read_text(encoding="utf-8")
    (function,) = (block["text"] for block in BLOCK.finditer(page) if block["name"] == "marked.py")
    (tmp_path / "marked.py").write_text(function)
    covariance = np.diag(list(PLANCK.values())) ** 2
    np.savetxt(tmp_path / "planck.covmat", covariance, header=" ".join(PLANCK))
    config, results = yaml.safe_load(CONFIG), tmp_path / "results/marked"

    refusal = snakemake(tmp_path, config, succeeds=False)
    assert refusal.count("\n  - ") == 1 and not results.exists()
    advised = re.search(r"`min_mass: (\S+)`", refusal)[1]
    config["tracers"]["haloes"]["min_mass"] = float(advised)
    snakemake(tmp_path, config)

    marked = read_hdf5(results / "summaries/haloes/marked.h5")
    assert marked.coordinates.tolist() == [0.2, 0.4, 0.6] * 2
    assert marked.curve_names == ("M0",) * 3 + ("M2",) * 3
    assert (marked.x_axis.label, marked.y_axis.label) == ("$k$", "$M(k)$")
    joint = forecasts(results)["joint"]
    assert joint["parameters"] == ["Om", "Mmin"]
    # Om = (ombh2 + omch2)/h², at the simulator's h. So small a box adds little to that.
    h = 0.6736
    prior = np.linalg.norm([1.5e-4 / h**2, 1.2e-3 / h**2, 2 * 0.31 * 0.0054 / h])
    assert joint["sigma"][0] == pytest.approx(prior, rel=0.05)

    config["fiducial"] |= {"Ob": 0.0493, "h": h, "w": -1}
    config["catalogs"]["simulate"]["steps"] = 10
    planned = jobs(snakemake(tmp_path, config, "--dry-run"))
    assert planned.keys().isdisjoint({"simulate", "tracers", "measure"})
