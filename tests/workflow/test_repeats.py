"""Repeated draws through the stages, against the mean of the repeats made by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.catalogs.tracers import select_tracers
from stablefisher.pipeline.config.load import load_config
from stablefisher.pipeline.jobs.parts import config_parts
from workflows import gather, write_suite

FUNCTION = "def centre(box):\n    return box.positions.mean(axis=0)\n"
SAMPLE = {"density": 1e-5, "scatter": 0.03}


@pytest.fixture
def config(tmp_path):
    (tmp_path / "mine.py").write_text(FUNCTION)
    statistics = {"centre": {"function": "mine.py:centre", "subsamples": 0}}
    changes = {"statistics": statistics, "forecasts": {}, "subboxes": 1}
    return write_suite(tmp_path, seeds=4) | changes


def test_slopes_have_every_repeat_and_the_covariance_has_one(tmp_path, config):
    def by_hand(cosmology, seed, repeat):
        path, samples = tmp_path / cosmology / f"{seed}.list", {"s": TracerSettings(**SAMPLE)}
        options = Expected(particles=256), ReadSettings(), {"s": repeat}
        return select_tracers(path, samples, *options)["s"].positions.mean(axis=0)

    def differences(repeats):
        each = [
            [by_hand("Om_p", s, k) - by_hand("fiducial", s, k) for k in repeats] for s in (1, 2)
        ]
        return np.mean(each, axis=1)

    suite = gather(tmp_path, config | {"tracers": {"main": SAMPLE}, "repeats": 3}, "main", "centre")
    assert_allclose(suite.fiducial, [by_hand("fiducial", seed, 0) for seed in (1, 2, 3, 4)])
    for one, repeats in ((suite, range(3)), (suite.unrepeated(), [0])):
        _, centre, high = one.along("Om").values()
        assert_allclose(high - centre, differences(repeats), atol=1e-6)


@pytest.mark.parametrize(("subsamples", "repeats"), [(10, 1), (3, 1), (10, 4)])
def test_the_noise_of_sub_samples_is_that_of_sampling_theory(tmp_path, config, subsamples, repeats):
    config["statistics"]["centre"]["subsamples"] = subsamples
    suite = gather(tmp_path, config | {"subboxes": 2, "repeats": repeats}, "main", "centre")
    full = suite.with_subsamples(0)
    left, estimated = (
        np.subtract(*(values[rows] for rows in suite.cosmologies))
        for values in (suite.values - full.values, suite.draws.noise)
    )
    # A sub-box has about 47 tracers, spread evenly over 100 Mpc/h, and a draw takes 70% of them.
    expected = np.sqrt(2 * 100**2 / 12 / 47 * (1 / 0.7 - 1) / (subsamples * repeats))
    assert left.std() == pytest.approx(expected, rel=0.3)
    assert estimated.std() == pytest.approx(expected, rel=0.3)
    assert set(suite.other_subsamples) == {0}


def test_only_what_is_drawn_at_random_is_repeated(config):
    config |= {"statistics": ["vvf", "hmf"], "repeats": 2}
    names = config_parts(*load_config(config, "config"))
    assert [name for name in names if "+" in name] == ["measurements/main+r1/vvf"]
