"""Initial conditions: a Gaussian field, and its displacements to second order (2LPT)."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from stablefisher.arrays import Singles
from stablefisher.simulations.builtin.power import LinearPower

# Fields are in single precision, which halves time and memory.
FourierModes = NDArray[np.complex64]  # a real field's transform, as `rfftn` lays it out


def linear_density(
    power: LinearPower, rng: np.random.Generator, box_size: float, side: int
) -> FourierModes:
    """The modes of a linear overdensity at z = 0, on side³ points.

    The white noise depends only on `rng` and `side`: that is what matches seeds across cosmologies.
    """
    spacing = box_size / side
    modes = fft.rfftn(rng.standard_normal((side, side, side), dtype=np.float32))
    kx, ky, kz = wavevectors(side)
    # k² is a whole number of squared fundamentals, so P is needed at few distinct values.
    shell = np.rint((kx**2 + ky**2 + kz**2) * (side / (2 * np.pi)) ** 2).astype(np.int32)
    k = 2 * np.pi / box_size * np.sqrt(np.arange(1, shell.max() + 1))
    amplitude = np.sqrt(np.append(0.0, power(k)) / spacing**3).astype(np.float32)
    return _drop_nyquist(modes * amplitude[shell])


def displacements(density: FourierModes) -> tuple[Singles, Singles]:
    """ψ₁ and ψ₂ of x = q + D₁ψ₁ + D₂ψ₂, each (side³, 3) in grid spacings, in C order of q.

    With ∇²φ = δ: ψ₁ = −∇φ, and ∇·ψ₂ = Σ_{i<j} (φ,ii φ,jj − φ,ij²) (Scoccimarro 1998).
    """
    side = len(density)
    k = wavevectors(side)
    green = inverse_square(*k)

    def field(modes: FourierModes) -> Singles:
        return fft.irfftn(modes, s=(side, side, side))

    def with_divergence(modes: FourierModes) -> Singles:
        return np.stack([field(-1j * along * green * modes).ravel() for along in k], axis=1)

    stretch = [field(along**2 * green * density) for along in k]
    source = sum(
        stretch[i] * stretch[j] - field(k[i] * k[j] * green * density) ** 2
        for i, j in combinations(range(3), 2)
    )
    return with_divergence(-density), with_divergence(_drop_nyquist(fft.rfftn(source)))


def _drop_nyquist(modes: FourierModes) -> FourierModes:
    """Zero the Nyquist planes, where a wave has no direction and so no gradient."""
    half, odd = divmod(len(modes), 2)
    if not odd:
        modes[half] = modes[:, half] = modes[:, :, half] = 0
    return modes


def wavevectors(side: int) -> list[Singles]:
    """kx, ky and kz in radians per grid spacing, shaped to broadcast against `FourierModes`."""
    full = (2 * np.pi * np.fft.fftfreq(side)).astype(np.float32)
    return [full[:, None, None], full[None, :, None], np.abs(full[None, None, : side // 2 + 1])]


def inverse_square(kx: Singles, ky: Singles, kz: Singles) -> Singles:
    """1/k², and 0 for the mean."""
    squared = kx**2 + ky**2 + kz**2
    squared[0, 0, 0] = np.inf
    return np.reciprocal(squared, out=squared)
