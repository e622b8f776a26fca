"""Joint forecasts of suites that differ in their fiducial boxes, or in their redshift."""

from dataclasses import replace

import numpy as np
import pytest

import stablefisher as sf
from stablefisher.suite.hdf5 import write_summaries
from toy_summaries import toy

QUICK = {"selection": "all", "kl_draws": 1}


def first_boxes(suite, count):
    return suite.only(suite.seeds.astype(int) <= count)


def test_the_fiducial_boxes_that_all_share_are_used():
    a, b = toy(seeds=(1000, 10)), first_boxes(toy(seeds=(1000, 10), seed=1), 500)
    result = sf.forecast({"a": a, "b": b}, **QUICK)
    by_hand = sf.forecast({"a": first_boxes(a, 500), "b": b}, **QUICK)
    np.testing.assert_allclose(result.sigma, by_hand.sigma)
    assert "the 500 fiducial boxes that all share are used: a has 1,000" in result.verdict.text
    assert "share are used" not in by_hand.verdict.text


def test_suites_with_no_box_in_common_are_refused():
    other = replace(toy(), seeds=np.strings.add(toy().seeds, "b"))
    with pytest.raises(sf.InputError, match="same realizations"):
        sf.forecast({"a": toy(), "b": other})


def test_stored_summaries_of_two_redshifts_are_separate_volumes(tmp_path):
    def stored(seed, redshift, **more):
        write_summaries(tmp_path / "s.h5", replace(toy(seed=seed), redshift=redshift, **more))
        return sf.read_summaries(tmp_path / "s.h5")

    suites = {"a": stored(0, 0.0), "b": stored(1, 0.5), "c": stored(2, 0.0)}
    volumes = sf.forecast(suites, **QUICK).separate_volumes
    assert [one.statistics for one in volumes] == [("a", "c"), ("b",)]
    assert sf.forecast(suites, independent=[], **QUICK).separate_volumes == volumes
    assert not sf.forecast(suites, independent=False, **QUICK).separate_volumes
    assert not sf.forecast({"a": suites["a"], "b": toy(seed=1)}, **QUICK).separate_volumes

    # Earlier releases recorded only a sample's own redshift.
    own, other, config = (
        stored(seed, None, provenance={"sample": {"settings": {"redshift": z}}})
        for seed, z in enumerate((0.5, 1.0, None))
    )
    assert len(sf.forecast({"a": own, "b": other}, **QUICK).separate_volumes) == 2
    with pytest.raises(sf.InputError, match="that of b is unknown"):
        sf.forecast({"a": own, "b": config})
