"""A damaged realization is named, and a heavy tail is not taken for one."""

from dataclasses import replace

import numpy as np
import pytest

import stablefisher as sf
from traps import PLAIN, Skewed

QUICK = {"selection": "all", "kl_draws": 1}
SMALL = replace(PLAIN, fiducial=120, varied=30, points=12, noise=0.02)


def suite():
    return SMALL.draw(0) | QUICK


def varied(arrays):
    return arrays["variations"]["Om"][arrays["steps"]["Om"]]


@pytest.mark.parametrize(
    ("factor", "cause"), [(0, "is all zeros"), (0.67**3, "standard deviations from the median")]
)
def test_a_fiducial_box_of_zeros_or_in_another_unit(factor, cause):
    arrays = suite()
    arrays["fiducial"][77] *= factor
    with pytest.raises(sf.InputError, match=f"seed 77, .* at the fiducial cosmology .*{cause}"):
        sf.forecast(**arrays)


def test_several_are_named_together():
    arrays = suite()
    varied(arrays)[[3, 11]] *= 10
    with pytest.raises(sf.InputError, match=r"seeds 3 and 11, .* with Om at offset 0\.01569 is"):
        sf.forecast(**arrays)


def test_the_file_of_another_seed_shows_in_the_change_between_cosmologies():
    arrays = suite()
    varied(arrays)[5] = arrays["fiducial"][100]
    with pytest.raises(sf.InputError, match=r"seed 5, .* changes from Om at offset 0 to"):
        sf.forecast(**arrays)


def test_a_jump_in_one_sub_box_of_a_seed_passes():
    arrays = replace(SMALL, subboxes=8, fiducial=240, varied=240).draw(0) | QUICK
    varied(arrays)[3] += arrays["fiducial"].std(axis=0)
    assert np.isfinite(sf.forecast(**arrays).sigma).all()
    varied(arrays)[:8] += arrays["fiducial"].std(axis=0)
    with pytest.raises(sf.InputError, match="for seed 0, "):
        sf.forecast(**arrays)


def test_the_statistic_is_named_and_points_that_are_left_out_do_not_count():
    arrays = suite() | {"blocks": {"pk": 9, "counts": 3}}
    arrays["fiducial"][40, 9:] *= 100
    with pytest.raises(sf.InputError, match="for seed 40, counts at"):
        sf.forecast(**arrays)
    assert len(sf.forecast(**arrays, exclude="9-11").points) == 9


@pytest.mark.parametrize("model", [replace(SMALL, tails=5), Skewed()], ids=["Student", "skewed"])
def test_heavy_tails_pass(model):
    for seed in range(5):
        assert np.isfinite(sf.forecast(**model.draw(seed), **QUICK).sigma).all()


def test_sparse_counts_may_be_all_zero():
    rng = np.random.default_rng(0)
    fiducial = rng.poisson(0.5, (200, 4))
    assert not fiducial.any(axis=1).all()
    runs = {x: fiducial[:60] + rng.poisson(0.5 * x, (60, 4)) for x in (0, 1, 2)}
    assert np.isfinite(sf.forecast(fiducial, {"a": runs}, {"a": 1}, **QUICK).sigma).all()
