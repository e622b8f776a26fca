"""One simulation, from a linear power spectrum to a catalogue of friends-of-friends haloes.

Particles start from a Gaussian field by 2LPT, and take FastPM steps (Feng et al. 2016) on a mesh.
"""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.integrate import solve_ivp

from stablefisher.arrays import Floats, Ints, Singles
from stablefisher.catalogs import expected
from stablefisher.catalogs.catalog import Catalog, wrap
from stablefisher.catalogs.cells import PointIndices, sort_into_cells
from stablefisher.errors import InputError
from stablefisher.simulations.builtin.accuracy import SimulatorSettings
from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.simulations.builtin.power import LinearPower

# Fields are in single precision, which halves time and memory.
FourierModes = NDArray[np.complex64]  # a real field's transform, as `rfftn` lays it out
_EARLY = 1e-5  # a scale factor at which only matter counts

_HUBBLE_CONSTANT = 100.0  # km/s per Mpc/h

# Layers copied round the potential, so that the gradient's stencil never has to wrap.
_BELOW, _ABOVE = 2, 3

_Axis = tuple[int, np.float32, np.float32]  # the stride in memory, and a particle's two weights


def simulate_particles(
    power: LinearPower,
    seed: int | np.random.Generator,
    box_size: float,
    particles: int,
    redshift: float,
    settings: SimulatorSettings,
) -> tuple[Singles, Singles]:
    """The particles behind the haloes of `simulate_box`, for a halo finder of your own.

    Args:
        power: The linear power spectrum, which carries the cosmology.
        seed: Chooses the initial white noise.
        box_size: The side of the box in Mpc/h.
        particles: Particles per side.
        redshift: Where the simulation stops.
        settings: The simulator's accuracy.

    Returns:
        Comoving positions in Mpc/h and peculiar velocities in km/s, each (particles³, 3).
    """
    settings.check_box(box_size, particles, redshift)
    density = linear_density(power, np.random.default_rng(seed), float(box_size), particles)
    return evolve(density, power.cosmology, float(box_size), redshift, settings)


def simulate_box(
    power: LinearPower,
    seed: int,
    box_size: float,
    particles: int,
    redshift: float,
    settings: SimulatorSettings,
) -> Catalog:
    """The friends-of-friends haloes of `particles`³ particles in `box_size` Mpc/h, heaviest first.

    Boxes with the same `seed` and `particles` are seed-matched, whatever their cosmology. The
    columns are `id`, `pid` (all -1), `mfof` (Msun/h) and `vx`, `vy`, `vz` (peculiar, km/s).
    """
    if seed < 0:
        raise InputError(f"a simulation's seed must not be negative, but is {seed}")
    rng = np.random.default_rng(seed)
    positions, velocities = simulate_particles(power, rng, box_size, particles, redshift, settings)
    cosmology = power.cosmology
    box_size = float(box_size)  # an integer would compile the kernels a second time
    spacing = box_size / particles
    groups = friends_of_friends(positions, box_size, settings.linking_length * spacing)

    members = np.flatnonzero(np.bincount(groups)[groups] >= settings.min_particles)
    anchors, halo, counts = np.unique(groups[members], return_inverse=True, return_counts=True)
    offsets = positions[members] - positions[groups[members]]
    offsets -= box_size * np.rint(offsets / box_size)
    centres = wrap(positions[anchors] + _means(offsets, halo, counts), box_size)
    vx, vy, vz = _means(velocities[members], halo, counts).T

    ids, dither = _identify(rng, particles**3, members, halo, len(counts))
    particle_mass = expected.particle_mass(cosmology.Om, box_size, particles)
    mass = (counts + dither) * particle_mass
    catalog = Catalog(
        centres,
        box_size,
        {"id": ids, "pid": np.full_like(ids, -1), "mfof": mass, "vx": vx, "vy": vy, "vz": vz},
        source=f"simulation with seed {seed}",
        omega_m=cosmology.Om,
        h=cosmology.h,
        redshift=redshift,
        particle_mass=particle_mass,
    )
    return catalog.take(np.argsort(-mass, kind="stable"))


def _means(vectors: Singles, halo: Ints, counts: Ints) -> Floats:
    """Each halo's mean of its members' (n, 3) vectors."""
    return np.stack([np.bincount(halo, component) / counts for component in vectors.T], axis=1)


def _identify(
    rng: np.random.Generator, particles: int, members: Ints, halo: Ints, haloes: int
) -> tuple[Ints, Floats]:
    """Each halo's ID, and a dither in [−0.5, 0.5) for its particle count.

    Whole counts would alias against fixed mass bins as Om changes the particle mass. Particles are
    numbered at random, and a halo takes the lowest number among its members, and that number's
    dither. So most haloes keep both from one seed-matched box to the next, and the dither adds
    little noise to derivatives.
    """
    ids = np.full(haloes, particles)
    np.minimum.at(ids, halo, rng.permutation(particles)[members])
    return ids, rng.uniform(-0.5, 0.5, particles)[ids]


def friends_of_friends(positions: Singles, box_size: float, linking_length: float) -> PointIndices:
    """For each of (n, 3) positions in [0, L], the index of one fixed member of its group."""
    # Cells of half the mean spacing balance visits to empty cells against pairs in full ones.
    side = max(1, int(min(2 * len(positions) ** (1 / 3), box_size / linking_length)))
    order, starts = sort_into_cells(positions, box_size, side)
    roots = _link(positions.take(order, axis=0), starts, box_size, side, linking_length)
    groups = np.empty_like(order)
    groups[order] = order[roots]
    return groups


@numba.njit(cache=True)
def _root(parents: PointIndices, p: int) -> int:
    while parents[p] != p:
        parents[p] = parents[parents[p]]
        p = parents[p]
    return p


@numba.njit(cache=True)
def _fold(cell: int, side: int) -> int:
    return cell if 0 <= cell < side else cell % side


@numba.njit(cache=True)
def _link(
    points: Singles, starts: PointIndices, box_size: float, side: int, reach: float
) -> PointIndices:
    """Union-find over the points, sorted by cell. Each looks in the cells its reach touches."""
    scale = side / box_size
    parents = np.arange(len(points), dtype=np.int32)

    def touched(x: float) -> range:
        return range(int(np.floor((x - reach) * scale)), int((x + reach) * scale) + 1)

    def squared_gap(x: float, other: float) -> float:
        gap = abs(x - other)
        return min(gap, box_size - gap) ** 2

    for p in range(len(points)):
        x, y, z = np.float64(points[p, 0]), np.float64(points[p, 1]), np.float64(points[p, 2])
        root = p
        for i in touched(x):
            for j in touched(y):
                row = (_fold(i, side) * side + _fold(j, side)) * side
                for k in touched(z):
                    cell = row + _fold(k, side)
                    for q in range(starts[cell], min(starts[cell + 1], p)):
                        if parents[q] == root:
                            continue
                        distance = (
                            squared_gap(x, points[q, 0])
                            + squared_gap(y, points[q, 1])
                            + squared_gap(z, points[q, 2])
                        )
                        if distance <= reach**2:
                            other = _root(parents, q)
                            root, merged = min(root, other), max(root, other)
                            parents[merged] = root
    # A parent always comes before its children, so one pass flattens every tree.
    for p in range(len(points)):
        parents[p] = parents[parents[p]]
    return parents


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


class Growth(NamedTuple):
    """Growth factors D, with D₁ = 1 today and D₂ ≈ −3/7 D₁², and their momenta a² (dD/dt) / H₀."""

    d1: float
    p1: float
    d2: float
    p2: float


def growth_history(cosmology: Cosmology) -> Callable[[float], Growth]:
    """The growth as a function of the scale factor, up to 1."""

    def rates(a: float, state: Floats) -> list[float]:
        d1, p1, d2, p2 = state
        drift = 1 / (a**3 * cosmology.hubble(a))
        kick = 1.5 * cosmology.Om * a * drift
        return [drift * p1, kick * d1, drift * p2, kick * (d2 - d1**2)]

    momentum = _EARLY**3 * cosmology.hubble(_EARLY)
    start = [_EARLY, momentum, -3 / 7 * _EARLY**2, -6 / 7 * _EARLY * momentum]
    solution = solve_ivp(rates, (_EARLY, 1), start, "DOP853", dense_output=True, rtol=1e-9, atol=0)
    today = float(solution.y[0, -1])

    def growth(a: float) -> Growth:
        d1, p1, d2, p2 = solution.sol(a).tolist()
        return Growth(d1 / today, p1 / today, d2 / today**2, p2 / today**2)

    return growth


def evolve(
    density: FourierModes,
    cosmology: Cosmology,
    box_size: float,
    redshift: float,
    settings: SimulatorSettings,
) -> tuple[Singles, Singles]:
    """Positions (Mpc/h, in [0, L] once rounded) and peculiar velocities (km/s), each (n, 3).

    There is one particle for each grid point of `density`, the linear overdensity at z = 0. The
    steps are a leapfrog whose kicks and drifts are scaled by the growth factor and its momentum, so
    that large scales grow as linear theory says however few the steps.
    """
    growth = growth_history(cosmology)
    final = 1 / (1 + redshift)
    times = np.linspace(1 / (1 + settings.initial_redshift), final, 2 * settings.steps + 1)
    history = [growth(a) for a in times]
    # The force is known at whole steps, and the momenta at the half steps between them.
    whole = history[::2]
    half = [history[0], *history[1::2], history[-1]]

    mesh = Mesh(len(density) * settings.mesh_per_particle)
    positions, momenta = _start(density, whole[0], mesh.side)
    for step, now in enumerate(whole):
        if step > 0:
            _drift(positions, momenta, (now.d1 - whole[step - 1].d1) / half[step].p1, mesh.side)
        mesh.kick(positions, momenta, (half[step + 1].p1 - half[step].p1) / now.d1)

    cell = box_size / mesh.side
    positions *= cell
    momenta *= cell * _HUBBLE_CONSTANT / final
    return positions, momenta


def _start(density: FourierModes, growth: Growth, mesh_side: int) -> tuple[Singles, Singles]:
    """2LPT positions in mesh cells, and momenta a² (dx/dt) / H₀."""
    side = len(density)
    spacing = mesh_side / side
    first, second = displacements(density)
    # The lattice sits at cell centres: on the nodes, cloud-in-cell has a kink.
    lattice = np.indices((side,) * 3, np.float32).reshape(3, -1).T * spacing + 0.5
    positions = np.ascontiguousarray(lattice)
    _drift(positions, growth.d1 * first + growth.d2 * second, spacing, mesh_side)
    momenta = spacing * (growth.p1 * first + growth.p2 * second)
    return positions, momenta.astype(np.float32, copy=False)


@numba.njit(cache=True)
def _drift(positions: Singles, momenta: Singles, factor: float, side: int) -> None:
    """Move by `factor` × momenta, and wrap into [0, side)."""
    for p in range(len(positions)):
        for axis in range(3):
            x = positions[p, axis] + factor * momenta[p, axis]
            wrapped = np.float32(x if 0 <= x < side else x % side)
            positions[p, axis] = wrapped if wrapped < side else 0


class Mesh:
    """A periodic mesh of side³ cells that solves for the particles' gravity.

    Positions are in mesh cells, in [0, side).
    """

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
