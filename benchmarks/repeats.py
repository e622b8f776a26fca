"""What repeated draws, scatter and matched haloes do to the noise of the VVF's slopes.

The noise is that of one pair of boxes, over the information: tr(C⁻¹S)/(sᵀC⁻¹s). The covariance C is
always that of one repeat. The matched rows try what the workflow doesn't do: they give twins the
same draws for haloes that have the same ID.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from boxes import haloes
from stablefisher.catalogs.galaxies import populate
from stablefisher.catalogs.ranking import redrawn, row_hashes
from stablefisher.catalogs.samples import HODSettings
from stablefisher.catalogs.tracers import scattered
from stablefisher.statistics.measurement import draw_members
from stablefisher.statistics.vvf import VoronoiVolumeFunction
from tables import heading, line

NS, STEP = 0.9649, 0.15  # the step is a share of ns, and about as long as the planner takes
PAIRS, BOXES, PARTICLES = 40, 60, 64
TRACERS = 654  # the study's density
AVERAGES = 6  # of the logarithm, each over a stretch of percentiles
REPEATS = 4
VVF = VoronoiVolumeFunction()
HOD = HODSettings(log_m_min=13.0, sigma_log_m=0.2, log_m0=13.3, log_m1=14.0, alpha=1.0)


def top(scatter):
    def select(box, tags):
        return box.take(np.argsort(-scattered(box.masses, tags, scatter))[:TRACERS])

    return select


def galaxies(box, tags):
    hosts = replace(box, columns=box.columns | {"tag": tags}, omega_m=0.3138)
    return populate(hosts, "mfof", HOD, box.masses.min())


SAMPLES = {"Ranked by mass": top(0.0), "`scatter: 0.15`": top(0.15), "HOD": galaxies}


def measured(select, matched, side, seed, repeat):
    """(AVERAGES,) the VVF of one box, from its ten sub-samples."""
    box = haloes({"ns": NS * (1 + side * STEP), "As": 2.0989e-9}, seed, PARTICLES)
    identities = box["id"].astype(np.uint64) if matched else row_hashes(box.positions.T)
    tracers = select(box, redrawn(identities, f"{seed}/{repeat}"))
    draws, name = range(1, VVF.subsamples + 1), f"{side}/{seed}/{repeat}"
    members = draw_members(tracers.positions, draws, VVF.fraction, 0, name)
    percentiles = VVF.measure_draws(tracers, members, 1, "clip").mean(axis=(0, 1))
    return [np.log(part).mean() for part in np.array_split(percentiles, AVERAGES)]


def pairs(select, matched):
    """(PAIRS, REPEATS, 2, AVERAGES) at both ends of the step."""
    cases = product(range(PAIRS), range(REPEATS), (-1, 1))
    values = [measured(select, matched, side, seed, repeat) for seed, repeat, side in cases]
    return np.reshape(values, (PAIRS, REPEATS, 2, AVERAGES))


def rows(name, select):
    """Matching leaves the statistic as it is, so both rows have one covariance and information."""
    ways = {name: pairs(select, matched=False)}
    if select is not SAMPLES["Ranked by mass"]:
        ways[f"{name}, matched"] = pairs(select, matched=True)
    fiducial = [measured(select, False, 0, seed, 0) for seed in range(PAIRS, BOXES)]
    # Over the seeds of each cosmology and repeat, and then over those.
    tables = np.concatenate(list(ways.values()), axis=1).reshape(PAIRS, -1, AVERAGES)
    varied = np.mean([np.cov(table.T) for table in tables.swapaxes(0, 1)], axis=0)
    covariance = (PAIRS * varied + len(fiducial) * np.cov(np.transpose(fiducial))) / BOXES
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    slopes = {way: np.diff(ends, axis=2)[:, :, 0] @ whitening.T / 2 for way, ends in ways.items()}

    def noise(values):
        return values.var(axis=0, ddof=1).sum(axis=-1).mean()

    best = np.mean(list(slopes.values()), axis=(0, 2))
    information = (best.mean(axis=0) ** 2).sum() - noise(best) / PAIRS
    for way, own in slopes.items():
        drawn = noise(own.swapaxes(0, 1))
        noises = noise(own), noise(own.mean(axis=1)), noise(own) - drawn
        yield way, f"{information:.2f}", *(f"{one / information:.2f}" for one in noises)


if __name__ == "__main__":
    heading("Sample", "Information", "Noise, one repeat", f"{REPEATS} repeats", "Without end")
    for name, select in SAMPLES.items():
        for row in rows(name, select):
            line(*row)
