"""Power spectrum multipoles by the definition: one sum over points for every mode."""

import numpy as np
from scipy.special import eval_legendre


def direct_multipoles(positions, side, harmonics, orders=(0, 2, 4), axis=2):
    """(orders, bins), for edges in fundamentals."""
    harmonics = np.asarray(harmonics, float)
    n = np.arange(-int(harmonics[-1]), int(harmonics[-1]) + 1)
    sums = np.zeros((len(n),) * 3, complex)
    for chunk in np.array_split(positions, 1 + len(positions) // 5000):
        x, y, z = (np.exp(-2j * np.pi / side * np.outer(n, column)) for column in chunk.T)
        for plane, wave in zip(sums, x, strict=True):
            plane += (y * wave) @ z.T
    power = (np.abs(sums) ** 2 - len(positions)) * side**3 / max(1, len(positions)) ** 2
    return bin_means(power, harmonics, orders, axis)


def bin_means(power, harmonics, orders=(0, 2, 4), axis=2):
    """The multipoles of a cube of powers, whose middle is k = 0."""
    n = np.arange(len(power)) - len(power) // 2
    vectors = np.meshgrid(n, n, n, indexing="ij", sparse=True)
    length = np.sqrt(sum(component**2 for component in vectors))
    kept = (length > 0) & (length >= harmonics[0]) & (length < harmonics[-1])
    bins = np.digitize(length[kept], harmonics) - 1
    mu = np.broadcast_to(vectors[axis], length.shape)[kept] / length[kept]
    weighted = [(2 * order + 1) * eval_legendre(order, mu) * power[kept] for order in orders]
    return np.array([np.bincount(bins, values) for values in weighted]) / np.bincount(bins)
