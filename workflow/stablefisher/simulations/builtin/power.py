"""The linear matter power spectrum today, from CAMB."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.storage import create_hdf5, open_hdf5

# In h/Mpc, and the same for every cosmology, so that interpolation errors cancel in differences.
WAVENUMBERS = np.geomspace(1e-3, 20.0, 2000)


@dataclass(frozen=True)
class LinearPower:
    """P(k) of all matter at z = 0, in (Mpc/h)³, at increasing `k` in h/Mpc."""

    cosmology: Cosmology
    k: Floats
    power: Floats

    def __call__(self, k: Floats) -> Floats:
        """P at any k > 0 within the table."""
        return np.exp(np.interp(np.log(k), np.log(self.k), np.log(self.power)))

    def sigma8(self) -> float:
        """The root mean square of the linear overdensity in spheres of 8 Mpc/h."""
        x = 8 * self.k
        window = 3 * (np.sin(x) - x * np.cos(x)) / x**3
        variance = np.trapezoid(self.k**3 * self.power * window**2, np.log(self.k)) / (2 * np.pi**2)
        return float(np.sqrt(variance))


def linear_power(cosmology: Cosmology, k: Floats = WAVENUMBERS) -> LinearPower:
    """Run CAMB, for about a second, at increasing `k` that span at least `WAVENUMBERS`."""
    import camb  # slow to import, and the jobs that only read a spectrum don't need it

    h = cosmology.h
    try:
        parameters = camb.set_params(
            H0=100 * h,
            ombh2=cosmology.Ob * h**2,
            omch2=(cosmology.Om - cosmology.Ob) * h**2,
            omk=cosmology.Ok,
            mnu=0.0,
            num_massive_neutrinos=0,
            As=cosmology.As,
            ns=cosmology.ns,
            w=cosmology.w0,
            WantCls=False,
        )
        # CAMB's limit is in 1/Mpc, which covers the table for any h up to 1.
        parameters.set_matter_power(redshifts=[0.0], kmax=k[-1], silent=True)
        spline = camb.get_results(parameters).get_matter_power_interpolator(nonlinear=False)
    except (camb.CAMBError, camb.CAMBValueError) as error:
        raise InputError(f"CAMB cannot compute {cosmology}: {error}") from error
    power = LinearPower(cosmology, k, spline.P(0.0, k))
    if cosmology.s8 is None:
        return power
    return LinearPower(cosmology, k, power.power * (cosmology.s8 / power.sigma8()) ** 2)


def write_power(path: str | Path, power: LinearPower) -> None:
    with create_hdf5(path, "power") as file:
        file.create_group("cosmology").attrs.update(power.cosmology.values)
        file.create_dataset("k", data=power.k).attrs["unit"] = "h/Mpc"
        file.create_dataset("power", data=power.power).attrs["unit"] = "(Mpc/h)^3"


def read_power(path: str | Path) -> LinearPower:
    with open_hdf5(path, "power") as file:
        parameters = {name: float(value) for name, value in file["cosmology"].attrs.items()}
        return LinearPower(Cosmology(**parameters), file["k"][:], file["power"][:])
