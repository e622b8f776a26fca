"""Points in the unit box for the tessellation benchmark."""

from functools import cache

import numpy as np

from stablefisher.arrays import Floats


def poisson(count: int) -> Floats:
    return np.random.default_rng(0).random((count, 3))


def clustered(count: int) -> Floats:
    """Four fifths of the points in cusped clumps of 10 to 3,000, at 200 times the mean density."""
    rng = np.random.default_rng(0)
    inside = count * 4 // 5
    richness = np.minimum(10 / (1 - rng.random(inside // 10)), 3000).astype(int)
    clump = np.repeat(np.arange(len(richness)), richness)[:inside]
    radii = np.cbrt(richness / (200 * count * 4 / 3 * np.pi))
    offsets = rng.normal(size=(inside, 3))
    offsets *= (radii[clump] * np.sqrt(rng.random(inside)) / np.linalg.norm(offsets, axis=1))[
        :, None
    ]
    members = rng.random((len(richness), 3))[clump] + offsets
    return rng.permutation(np.vstack([members % 1, rng.random((count - inside, 3))]))


def one_clump(count: int) -> Floats:
    """Nine tenths of the points in one Gaussian clump, a hundredth of the box wide."""
    rng = np.random.default_rng(0)
    inside = rng.normal(0.5, 0.01, (count * 9 // 10, 3))
    return rng.permutation(np.vstack([inside, rng.random((count - len(inside), 3))]))


def sheet(count: int) -> Floats:
    """All the points in a hundredth of the box's height."""
    return poisson(count) * [1, 1, 0.01]


def haloes(count: int) -> Floats:
    """The heaviest haloes of a simulated box, repeated periodically to reach larger counts.

    Each copy of a halo is moved by about 0.1 Mpc/h, so that no two cells are the same.
    """
    rng = np.random.default_rng(0)
    box = _simulated_box()
    copies = int(np.ceil(np.cbrt(count / len(box))))
    corners = np.indices((copies,) * 3).reshape(3, -1).T
    points = (box[: -(-count // copies**3), None] + corners).reshape(-1, 3)[:count]
    return rng.permutation((points + rng.normal(0, 0.1 / 200, points.shape)) / copies % 1)


@cache
def _simulated_box() -> Floats:
    from stablefisher.simulations.builtin.accuracy import SimulatorSettings
    from stablefisher.simulations.builtin.box import simulate_box
    from stablefisher.simulations.builtin.cosmology import Cosmology
    from stablefisher.simulations.builtin.power import linear_power

    catalog = simulate_box(linear_power(Cosmology()), 1, 200.0, 128, 0.0, SimulatorSettings())
    return catalog.positions / catalog.box_size


POINT_SETS = {"haloes": haloes, "Poisson": poisson, "clustered": clustered}
