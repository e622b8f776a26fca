"""Linear theory: the matter power spectrum today from CAMB, and how many haloes the simulator will
find, which is estimated in a millisecond from fitting formulas."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.catalogs.expected import CRITICAL_DENSITY
from stablefisher.errors import InputError
from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.storage import create_hdf5, open_hdf5

# In h/Mpc, and the same for every cosmology, so that interpolation errors cancel in differences.
WAVENUMBERS = np.geomspace(1e-3, 20.0, 2000)
_K = np.geomspace(1e-3, 50, 200)  # h/Mpc
_HUBBLE_RADIUS = 2997.92458  # Mpc/h
_PIVOT = 0.05  # of As, in 1/Mpc
_COLLAPSE = 1.686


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


def halo_densities(cosmology: Cosmology, redshift: float, edges: Floats) -> Floats:
    """The haloes per (Mpc/h)³ between those edges in Msun/h, after Sheth & Tormen (1999)."""
    matter = CRITICAL_DENSITY * cosmology.Om
    radii = np.cbrt(edges / (4 / 3 * np.pi * matter))
    sigma = _sigma(cosmology, radii) * _growth(cosmology, 1 / (1 + redshift))
    if cosmology.s8:
        sigma *= cosmology.s8 / (_sigma(cosmology, np.array([8.0])) * _growth(cosmology, 1))
    peak = 0.707 * _COLLAPSE**2 / (sigma[:-1] * sigma[1:])
    mass_share = 0.3222 * (1 + peak**-0.3) * np.sqrt(2 * peak / np.pi) * np.exp(-peak / 2)
    return mass_share * -np.diff(np.log(sigma)) * matter / np.sqrt(edges[:-1] * edges[1:])


def _sigma(cosmology: Cosmology, radii: Floats) -> Floats:
    """The linear scatter in spheres of those radii, at a growth factor of 1 and with its As."""
    primordial = cosmology.As * (_K * cosmology.h / _PIVOT) ** (cosmology.ns - 1)
    poisson = 0.4 * (_K * _HUBBLE_RADIUS) ** 2 / cosmology.Om
    variance_per_log_k = primordial * (poisson * _transfer(cosmology)) ** 2
    x = np.outer(radii, _K)
    window = 3 * (np.sin(x) - x * np.cos(x)) / x**3
    return np.sqrt(np.trapezoid(variance_per_log_k * window**2, np.log(_K)))


def _transfer(cosmology: Cosmology) -> Floats:
    """The transfer function without wiggles: equations 26 to 31 of Eisenstein & Hu (1998)."""
    h, baryons = cosmology.h, cosmology.Ob / cosmology.Om
    matter = cosmology.Om * h**2
    sound_horizon = 44.5 * np.log(9.83 / matter) / np.sqrt(1 + 10 * (baryons * matter) ** 0.75)
    alpha = 1 - 0.328 * np.log(431 * matter) * baryons + 0.38 * np.log(22.3 * matter) * baryons**2
    shape = cosmology.Om * h * (alpha + (1 - alpha) / (1 + (0.43 * _K * h * sound_horizon) ** 4))
    q = _K * (2.7255 / 2.7) ** 2 / shape
    logarithm = np.log(2 * np.e + 1.8 * q)
    return np.asarray(logarithm / (logarithm + (14.2 + 731 / (1 + 62.5 * q)) * q**2))


def _growth(cosmology: Cosmology, a: float) -> float:
    """The growth factor, which is `a` at early times, for a growth rate of Ωm(a)^0.55."""
    earlier = np.geomspace(1e-3, a, 40)
    rates = [(cosmology.Om / x**3 / cosmology.hubble(x) ** 2) ** 0.55 for x in earlier]
    return float(earlier[0] * np.exp(np.trapezoid(rates, np.log(earlier))))
