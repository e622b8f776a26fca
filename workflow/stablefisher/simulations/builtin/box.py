"""One simulation, from a linear power spectrum to a catalogue of friends-of-friends haloes."""

import numba
import numpy as np

from stablefisher.arrays import Floats, Ints, Singles
from stablefisher.catalogs import expected
from stablefisher.catalogs.catalog import Catalog, wrap
from stablefisher.catalogs.cells import PointIndices, sort_into_cells
from stablefisher.errors import InputError
from stablefisher.simulations.builtin.accuracy import SimulatorSettings
from stablefisher.simulations.builtin.fastpm import evolve, linear_density
from stablefisher.simulations.builtin.power import LinearPower


def simulate_particles(
    power: LinearPower,
    seed: int,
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
    return _particles(power, seed, box_size, particles, redshift, settings)[:2]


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
    positions, velocities, rng = _particles(power, seed, box_size, particles, redshift, settings)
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


def _particles(
    power: LinearPower,
    seed: int,
    box_size: float,
    particles: int,
    redshift: float,
    settings: SimulatorSettings,
) -> tuple[Singles, Singles, np.random.Generator]:
    if seed < 0:
        raise InputError(f"a simulation's seed must not be negative, but is {seed}")
    rng = np.random.default_rng(seed)
    settings.check_box(box_size, particles, redshift)
    density = linear_density(power, rng, float(box_size), particles)
    return *evolve(density, power.cosmology, float(box_size), redshift, settings), rng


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
