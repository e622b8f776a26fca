import numpy as np
import pytest

from catalog_files import mock_catalog
from stablefisher import Catalog
from stablefisher.catalogs.checks import density_field, mismatch


def field(positions):
    return density_field(Catalog(positions % 50, 50.0))


def test_the_field_of_a_plane_wave():
    x = np.linspace(0, 50, 200_000, endpoint=False)
    rng = np.random.default_rng(0)
    x = x[rng.random(len(x)) < (1 + np.cos(2 * np.pi * x / 50)) / 2]
    modes = field(np.column_stack([x, rng.uniform(0, 50, (len(x), 2))]))
    amplitudes = np.sort(np.hypot(*modes.T))[::-1] / len(x)
    assert modes.shape == (258, 2)
    assert amplitudes[:3] == pytest.approx([1, 0.5, 0], abs=0.015)


@pytest.mark.parametrize("rows", [100, 5000])
def test_matched_boxes_pass_and_unrelated_ones_do_not(rows):
    """The variation moves every halo by 1.7 Mpc/h and swaps a third of them for others."""
    rng = np.random.default_rng(0)
    fields = []
    for seed in range(25):
        positions = mock_catalog(4 * rows // 3, seed, box_size=50).positions
        moved = positions + rng.normal(0, 1, positions.shape)
        fields.append(field(positions[:rows]))
        assert mismatch(fields[-1], field(moved[-rows:])) is None
    for index, first in enumerate(fields):
        for second in fields[:index]:
            assert "don't correlate" in mismatch(first, second)


def test_a_paired_simulation_with_reversed_phases_is_not_matched():
    modes = density_field(mock_catalog())
    assert "agree at -1.00" in mismatch(modes, np.vstack([modes[:1], -modes[1:]]))


def test_a_handful_of_tracers_cannot_tell():
    assert mismatch(*(density_field(mock_catalog(10, seed)) for seed in (1, 2))) is None
