"""The particle-mesh force. Positions are in mesh cells, in [0, side)."""

import numba
import numpy as np
from scipy import fft

from stablefisher.simulate.grids import Singles, inverse_square, wavevectors

# Layers copied round the potential, so that the gradient's stencil never has to wrap.
_BELOW, _ABOVE = 2, 3

_Axis = tuple[int, np.float32, np.float32]  # the stride in memory, and a particle's two weights


class Mesh:
    """A periodic mesh of side³ cells that solves for the particles' gravity."""

    def __init__(self, side: int) -> None:
        self.side = side
        k = wavevectors(side)
        # Dividing out one cloud-in-cell window keeps linear growth within 2% down to the particle
        # spacing. Dividing out both, the deposit's and the read-out's, overshoots there by 25%.
        self._green = inverse_square(*k)
        for along in k:
            self._green /= np.sinc(along / (2 * np.pi)) ** 2

    def kick(self, positions: Singles, momenta: Singles, factor: float) -> None:
        """Add `factor` × (−∇φ) to the (n, 3) momenta, where ∇²φ = δ."""
        side = self.side
        counts = np.zeros((side, side, side), np.float32)
        _deposit(positions, counts)
        modes = fft.rfftn(counts)
        del counts
        modes *= self._green  # now those of −φ, the depth of the potential
        # In two stages, because `irfftn` would copy the modes.
        depth = fft.irfft(fft.ifftn(modes, axes=(0, 1), overwrite_x=True), side)
        del modes
        depth = np.pad(depth, (_BELOW, _ABOVE), "wrap")
        _add_gradient(positions, depth, np.float32(factor * side**3 / len(positions)), momenta)


@numba.njit(cache=True)
def _cloud(x: np.float32) -> tuple[int, tuple[np.float32, np.float32]]:
    """The node below `x`, and the cloud-in-cell weights of that node and the next."""
    node = int(x)
    above = x - np.float32(node)
    return node, (np.float32(1) - above, above)


@numba.njit(cache=True)
def _deposit(positions: Singles, counts: Singles) -> None:
    side = len(counts)
    for p in range(len(positions)):
        x, wx = _cloud(positions[p, 0])
        y, wy = _cloud(positions[p, 1])
        z, wz = _cloud(positions[p, 2])
        for a in range(2):
            i = np.uint64(x + a if x + a < side else 0)
            for b in range(2):
                j = np.uint64(y + b if y + b < side else 0)
                for c in range(2):
                    k = np.uint64(z + c if z + c < side else 0)
                    counts[i, j, k] += wx[a] * wy[b] * wz[c]


@numba.njit(cache=True, fastmath={"contract"})
def _add_gradient(
    positions: Singles, padded: Singles, factor: np.float32, momenta: Singles
) -> None:
    """Four-point differences, taken only round each particle, so no mesh of forces is needed."""
    side = len(padded)
    field = padded.reshape(-1)
    scale, eight = factor / np.float32(12), np.float32(8)

    def line(node: int, u: _Axis) -> np.float32:
        # Unsigned indices spare numba's test for negative ones.
        return u[1] * field[np.uint64(node)] + u[2] * field[np.uint64(node + u[0])]

    def plane(node: int, u: _Axis, v: _Axis) -> np.float32:
        return v[1] * line(node, u) + v[2] * line(node + v[0], u)

    def slope(node: int, along: _Axis, u: _Axis, v: _Axis) -> np.float32:
        step, here, next_ = along
        a, b, c = plane(node - 2 * step, u, v), plane(node - step, u, v), plane(node, u, v)
        d, e = plane(node + step, u, v), plane(node + 2 * step, u, v)
        f = plane(node + 3 * step, u, v)
        return here * (eight * (d - b) - (e - a)) + next_ * (eight * (e - c) - (f - b))

    for p in range(len(positions)):
        i, wx = _cloud(positions[p, 0])
        j, wy = _cloud(positions[p, 1])
        k, wz = _cloud(positions[p, 2])
        node = ((i + _BELOW) * side + j + _BELOW) * side + k + _BELOW
        x, y, z = (side * side, *wx), (side, *wy), (1, *wz)
        momenta[p, 0] += scale * slope(node, x, z, y)
        momenta[p, 1] += scale * slope(node, y, z, x)
        momenta[p, 2] += scale * slope(node, z, y, x)
