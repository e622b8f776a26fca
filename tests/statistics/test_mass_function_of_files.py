"""Whole-particle masses, from each format's file to a suite's mass function."""

import numpy as np
import pytest

import catalog_files as files
from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.formats.hdf5 import write_catalog
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.catalogs.tracers import select_tracers
from stablefisher.pipeline.stages.collect import collect
from stablefisher.pipeline.stages.measure import Batch, measure_batch
from stablefisher.pipeline.stages.recipes import (
    MeasurementRecipe,
    RunGroup,
    SampleRecipe,
    SuiteRecipe,
)
from stablefisher.statistics.hmf import MassFunction
from stablefisher.suite.model import Parameter

UNCUT = {"min_particles": 0, "relaxed": None, "hosts_only": False}


@pytest.mark.parametrize(
    ("write", "name", "mass"),
    [
        (files.write_hlist, "hlist.list", "m200b"),
        (files.write_rockstar, "out_0.list", "m200b"),
        (files.write_sahyadri, "out.fits", "m200b"),
        (files.write_gadget, "gadget", "mfof"),
        (files.write_group_tab, "quijote", "mfof"),
        (files.write_ahf, "ahf", "mvir"),
        (files.write_soap, "soap.hdf5", "m200b"),
        (files.write_table, "haloes.ecsv", "m200b"),
    ],
)
def test_every_format_is_spread_over_half_a_particle(tmp_path, write, name, mass):
    haloes, settings = files.mock_catalog(), MassFunction(log_mass=(12, 14), units="Msun/h")
    sample = {"all": TracerSettings(mass=mass, **UNCUT)}
    path, expected = write(tmp_path / name, haloes), Expected(box_size=200, h=haloes.h, redshift=0)
    tracers = select_tracers(path, sample, expected, ReadSettings())["all"]
    found = settings.measure(tracers, 1)[0] * 0.1 * 200**3

    edges = 10**settings.edges / haloes.particle_mass
    flat = np.diff((edges[:, None] - haloes["particles"] + 0.5).clip(0, 1).sum(axis=1))
    plain, _ = np.histogram(haloes["particles"], edges)
    assert abs(plain - flat).max() > 30
    # The slope across each step moves a few haloes more than a flat spread does.
    assert found == pytest.approx(flat, abs=5)


@pytest.mark.parametrize(("plain_counts", "first_edge"), [(False, 1), (True, 0)])
def test_a_bin_that_the_lightest_tracers_spread_into_is_left_out(
    tmp_path, plain_counts, first_edge
):
    boxes = {
        "fiducial": files.mock_catalog(),
        "Om_p": files.mock_catalog(variation=1, omega_m=0.3238),
    }
    # The first bin begins a quarter of a particle above the lightest tracer of the heavier box.
    low = np.log10(20.25 * boxes["Om_p"].particle_mass)
    settings = MassFunction(log_mass=(low, low + 1), units="Msun/h", plain_counts=plain_counts)
    sample = SampleRecipe(name="all", settings=TracerSettings(**UNCUT)).current()
    recipe = MeasurementRecipe(sample=sample, name="hmf", statistic=settings, subboxes=1, seed=0)
    recipe, outputs = recipe.current(), []
    for cosmology, haloes in boxes.items():
        batch = Batch(recipe, tmp_path / "tracers" / cosmology, cosmology, [1], [0])
        origin = {"catalog": cosmology, "sample": sample.model_dump(mode="json")}
        write_catalog(batch.tracer_file(1), haloes, origin)
        outputs.append(tmp_path / "all/hmf" / cosmology / "1")
        measure_batch(batch, outputs[-1])

    varied, parameters = [RunGroup("Om_p", (1,), {"Om": 0.01})], [("Om", Parameter(0.01, 0.3138))]
    suite = SuiteRecipe(box_size=200, fiducial_seeds="1", parameters=parameters, varied=varied)
    first = collect(suite, [recipe], outputs).coordinates[0]
    assert first == pytest.approx(low + 0.1 * first_edge + 0.05)
