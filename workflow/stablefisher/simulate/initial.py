"""Initial conditions: a Gaussian field, and its displacements to second order (2LPT)."""

from itertools import combinations

import numpy as np
from scipy import fft

from stablefisher.simulate.grids import Modes, Singles, inverse_square, wavevectors
from stablefisher.simulate.power import LinearPower


def linear_density(
    power: LinearPower, rng: np.random.Generator, box_size: float, side: int
) -> Modes:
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


def displacements(density: Modes) -> tuple[Singles, Singles]:
    """ψ₁ and ψ₂ of x = q + D₁ψ₁ + D₂ψ₂, each (side³, 3) in grid spacings, in C order of q.

    With ∇²φ = δ: ψ₁ = −∇φ, and ∇·ψ₂ = Σ_{i<j} (φ,ii φ,jj − φ,ij²) (Scoccimarro 1998).
    """
    side = len(density)
    k = wavevectors(side)
    green = inverse_square(*k)

    def field(modes: Modes) -> Singles:
        return fft.irfftn(modes, s=(side, side, side))

    def with_divergence(modes: Modes) -> Singles:
        return np.stack([field(-1j * along * green * modes).ravel() for along in k], axis=1)

    stretch = [field(along**2 * green * density) for along in k]
    source = sum(
        stretch[i] * stretch[j] - field(k[i] * k[j] * green * density) ** 2
        for i, j in combinations(range(3), 2)
    )
    return with_divergence(-density), with_divergence(_drop_nyquist(fft.rfftn(source)))


def _drop_nyquist(modes: Modes) -> Modes:
    """Zero the Nyquist planes, where a wave has no direction and so no gradient."""
    half, odd = divmod(len(modes), 2)
    if not odd:
        modes[half] = modes[:, half] = modes[:, :, half] = 0
    return modes
