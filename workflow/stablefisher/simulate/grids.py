"""Fields on a periodic cubic grid. They are single precision, which halves time and memory."""

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]
Modes = NDArray[np.complex64]  # a real field's transform, as `rfftn` lays it out


def wavevectors(side: int) -> list[Singles]:
    """kx, ky and kz in radians per grid spacing, shaped to broadcast against `Modes`."""
    full = (2 * np.pi * np.fft.fftfreq(side)).astype(np.float32)
    return [full[:, None, None], full[None, :, None], np.abs(full[None, None, : side // 2 + 1])]


def inverse_square(kx: Singles, ky: Singles, kz: Singles) -> Singles:
    """1/k², and 0 for the mean."""
    squared = kx**2 + ky**2 + kz**2
    squared[0, 0, 0] = np.inf
    return np.reciprocal(squared, out=squared)
