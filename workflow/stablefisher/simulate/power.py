"""The linear matter power spectrum today, from CAMB."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.simulate.cosmology import Cosmology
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


def linear_power(cosmology: Cosmology) -> LinearPower:
    """Run CAMB, which takes about a second."""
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
            WantCls=False,
        )
        # CAMB's limit is in 1/Mpc, which covers the table for any h up to 1.
        parameters.set_matter_power(redshifts=[0.0], kmax=WAVENUMBERS[-1], silent=True)
        spline = camb.get_results(parameters).get_matter_power_interpolator(nonlinear=False)
    except (camb.CAMBError, camb.CAMBValueError) as error:
        raise InputError(f"CAMB cannot compute {cosmology}: {error}") from error
    return LinearPower(cosmology, WAVENUMBERS, spline.P(0.0, WAVENUMBERS))


def write_power(path: str | Path, power: LinearPower) -> None:
    with create_hdf5(path, "power") as file:
        file.create_group("cosmology").attrs.update(asdict(power.cosmology))
        file.create_dataset("k", data=power.k).attrs["unit"] = "h/Mpc"
        file.create_dataset("power", data=power.power).attrs["unit"] = "(Mpc/h)^3"


def read_power(path: str | Path) -> LinearPower:
    with open_hdf5(path, "power") as file:
        parameters = {name: float(value) for name, value in file["cosmology"].attrs.items()}
        return LinearPower(Cosmology(**parameters), file["k"][:], file["power"][:])
