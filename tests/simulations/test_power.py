import subprocess
import sys

import numpy as np
import pytest

from stablefisher.errors import InputError
from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.simulations.builtin.power import linear_power, read_power, write_power


def test_sigma8_is_plancks(fiducial_power):
    """Planck 2018 has 0.811 with a 0.06 eV neutrino, which takes off 1.4%."""
    k = fiducial_power.k
    window = 3 * (np.sin(8 * k) - 8 * k * np.cos(8 * k)) / (8 * k) ** 3
    variance = np.trapezoid(k**2 * fiducial_power.power * window**2, k) / (2 * np.pi**2)
    assert np.sqrt(variance) == pytest.approx(0.811 * 1.014, rel=0.003)


def test_amplitude_and_tilt_act_as_a_power_law(fiducial_power):
    fiducial = Cosmology()
    varied = linear_power(Cosmology(As=1.1 * fiducial.As, ns=fiducial.ns + 0.05))
    assert np.array_equal(varied.k, fiducial_power.k)
    expected = 1.1 * (varied.k * fiducial.h / 0.05) ** 0.05
    np.testing.assert_allclose(varied.power / fiducial_power.power, expected, rtol=1e-5)


def test_curvature_changes_small_scales_by_the_growth_alone(fiducial_power, growing_mode):
    closed = linear_power(Cosmology(Ok=-0.1))
    expected = (growing_mode(closed.cosmology, 1.0) / growing_mode(Cosmology(), 1.0)) ** 2
    ratio = (closed.power / fiducial_power.power)[closed.k > 0.03]
    np.testing.assert_allclose(ratio, expected, rtol=0.003)


def test_a_stored_spectrum_reads_back_without_camb(fiducial_power, tmp_path):
    path = tmp_path / "power.h5"
    write_power(path, fiducial_power)
    stored = read_power(path)
    assert stored.cosmology == fiducial_power.cosmology
    assert np.array_equal([stored.k, stored.power], [fiducial_power.k, fiducial_power.power])
    script = (
        "import sys, stablefisher.simulations.builtin.cosmology\n"
        "import stablefisher.simulations.builtin.accuracy\n"
        "assert 'numpy' not in sys.modules\n"
        "from stablefisher.simulations.builtin.power import read_power\n"
        "read_power(sys.argv[1])\n"
        "assert 'camb' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"h": 67.36}, "h = 67.36"),
        ({"As": 2.1}, "As = 2.1"),
        ({"Om": -0.3}, "Om = -0.3"),
        ({"ns": float("nan")}, "ns = nan"),
        ({"Ok": -2.0}, "Ok = -2"),
        ({"Om": 0.1, "Ob": 0.12}, "not less than Om"),
    ],
)
def test_unphysical_cosmologies_are_refused(values, cause):
    with pytest.raises(InputError, match=cause):
        Cosmology(**values)
