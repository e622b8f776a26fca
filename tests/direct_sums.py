"""Spectra by their definitions: one sum over points for every mode."""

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


def direct_cross(first, first_weights, second, second_weights, side, harmonics, axis=2):
    """(3, bins) multipoles from every pair of one point of each sample, unless they coincide."""
    n = np.arange(-int(harmonics[-1]), int(harmonics[-1]) + 1)
    offsets = (first[:, None] - second).reshape(-1, 3)
    weights = np.outer(first_weights, second_weights).ravel() * offsets.any(axis=1)
    x, y, z = (np.exp(2j * np.pi / side * np.outer(n, column)) for column in offsets.T)
    sums = np.array([(y * wave * weights) @ z.T for wave in x]).real
    power = sums * side**3 / np.sum(first_weights) / np.sum(second_weights)
    return bin_means(power, harmonics, axis=axis)


def direct_bispectrum(positions, side, harmonics, orders=(0,), axis=2):
    """{(a, b, c): multipoles} by a visit to every closed triangle, for edges in fundamentals."""
    reach, count = int(harmonics[-1]), len(positions)
    vectors = np.indices((2 * reach + 1,) * 3).reshape(3, -1).T - reach
    length = np.linalg.norm(vectors, axis=1)
    kept = (length > 0) & (length >= harmonics[0]) & (length < harmonics[-1])
    vectors, length = vectors[kept], length[kept]
    bins = np.digitize(length, harmonics) - 1
    waves = np.exp(2j * np.pi / side * vectors @ positions.T).sum(axis=1)

    row_of = np.full((4 * reach + 1,) * 3, -1)
    row_of[tuple(vectors.T)] = range(len(vectors))
    i, j = np.nonzero(bins[:, None] >= bins)
    k = row_of[tuple((-vectors[i] - vectors[j]).T)]
    closed = (k >= 0) & (bins[j] >= bins[k])
    i, j, k = i[closed], j[closed], k[closed]

    power = np.abs(waves) ** 2
    triples = (waves[i] * waves[j] * waves[k]).real - power[i] - power[j] - power[k] + 2 * count
    triples *= side**6 / count**3
    shape = (len(harmonics) - 1,) * 3
    labels = np.ravel_multi_index((bins[i], bins[j], bins[k]), shape)
    mu = vectors[:, axis] / length
    sums = np.transpose(
        [np.bincount(labels, (2 * n + 1) * eval_legendre(n, mu)[i] * triples) for n in orders]
    )
    counts = np.bincount(labels)
    return {
        tuple(map(int, np.unravel_index(label, shape))): sums[label] / counts[label]
        for label in np.flatnonzero(counts)
    }
