"""The cases of the calibration."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np

import p3m
from heavy_tails import Moments, haloes, lognormal
from hypercubes import Hypercube, QuijoteHypercube
from measured import JointQuijote, Subsets, Whole, both_statistics, particle_mesh, quijote
from several import ManyVolumes, Snapshots, Split, SplitVolumes
from stablefisher.statistics.fourier import PowerSpectrum
from stablefisher.statistics.hmf import MassFunction as MassFunctionOfHaloes
from synthetic import OFFSETS, Suite
from tiled_boxes import FewBoxes
from traps import (
    PLAIN,
    Altered,
    Buried,
    Curved,
    Independent,
    Kinked,
    MassFunction,
    Overlapping,
    Skewed,
)
from triangles import Triangles

NEGLIGIBLE, LITTLE = 0.002, 0.05
DESIGNS = {
    "800 + 80": Suite(points=60),
    "27 + 27": Suite(fiducial=27, varied=27, subboxes=27, offsets=OFFSETS[3], points=60),
}
CONDITIONS = {
    "negligible noise": {"noise": NEGLIGIBLE},
    "moderate noise": {"noise": 0.3},
    "strong noise": {"noise": 0.9},
    "dominant noise": {"noise": 0.9, "response": 0.15},
    "5 parameters": {"parameters": 5, "noise": 0.2},
    "nearly degenerate": {"likeness": 0.9, "noise": LITTLE},
    "heavy tails": {"tails": 5, "noise": 0.2},
    "clear cubic term": {"cubic": 0.1, "noise": LITTLE},
    "faint cubic term": {"cubic": 0.02, "noise": 0.2},
}


@dataclass(frozen=True)
class Case:
    """A suite to draw from, and the forecast's options."""

    name: str
    suite: object  # with `draw(seed)` and `sigma(projection)`
    options: dict = field(default_factory=dict)  # any `fixed` are all parameters but the first


def synthetic() -> Iterator[Case]:
    """Three offsets can't tell a cubic term from the slope, so those cases have none."""
    for design, base in DESIGNS.items():
        for condition, changes in CONDITIONS.items():
            if "cubic" not in changes or len(base.offsets) > 3:
                yield Case(f"{design}, {condition}", replace(base, **changes))
        for selection in ("paper", "information"):
            suite = replace(base, noise=0.3)
            yield Case(f"{design}, moderate noise, `{selection}`", suite, {"selection": selection})
    unordered = Altered("shuffled", replace(PLAIN, fiducial=60, varied=20, points=150, noise=0.3))
    yield Case("60 + 20, 150 points in no order", unordered)
    yield Case("30 + 20, 30 of 150 points respond", Independent(30, 30, noise=1.5))
    for selection in ("paper", "information"):
        name = f"40 + 20, independent points, `{selection}`"
        yield Case(name, Independent(40, 150, noise=2), {"selection": selection, "n_points": 10})
    heavy = replace(PLAIN, fiducial=200, points=100, tails=5)
    yield Case("200 + 60, heavy tails, `all`", heavy, {"selection": "all"})
    many = replace(PLAIN, fiducial=30, parameters=6, points=20, noise=0.01)
    yield Case("30 + 60, 6 parameters, `all`", many, {"selection": "all"})
    yield Case("400 + 60, `all`", replace(PLAIN, noise=0.3), {"selection": "all"})


def traps() -> Iterator[Case]:
    one_sided, sights = (0, 1, 2), replace(PLAIN, fiducial=180, subboxes=3, shared=0.9, noise=0.01)
    yield Case("Mild curve", Curved("logarithm", 0.15))
    yield Case("Long steps, exponential", Curved("exponential", 1.5))
    yield Case("Long steps, logarithm", Curved("logarithm", 0.8))
    yield Case("Mild curve, one-sided", Curved("logarithm", 0.15, one_sided))
    yield Case("A plateau, one-sided", Curved("saturating", 0.3, one_sided))
    yield Case("A parabola like an exponential", Curved("parabola", 0.8))
    yield Case("Long steps, one-sided", Curved("logarithm", 2.0, one_sided))
    yield Case("A single step to one side", Curved("logarithm", 0.6, (0, 1)))
    yield Case("A cubic that doesn't fit", Curved("saturating", 1.5, OFFSETS[5]))
    doubling = (0, 1, 2, 4)
    mild, strong = Curved("logarithm", 0.15, doubling), Curved("logarithm", 0.6, doubling)
    yield Case("Long steps, a quadratic by choice", strong, {"derivative": "quadratic"})
    yield Case("Two statistics that bend together", Overlapping(mild, replace(mild, rate=0.1)))
    yield Case("The same, with long steps in one", Overlapping(mild, strong))
    yield Case("A kinked bin", Kinked())
    yield Case("Whole particles", MassFunction(whole_particles=True))
    yield Case("The same, spread", MassFunction(whole_particles=False))
    for seeds in (2, 3, 4):
        suite = replace(PLAIN, varied=27 * seeds, fiducial=540, subboxes=27, shared=0.3, noise=0.3)
        yield Case(f"{seeds} seeds whose sub-boxes share noise", suite)
    few = replace(PLAIN, fiducial=3 * 64, varied=3 * 64, subboxes=64, shared=0.1)
    yield Case("3 fiducial boxes whose sub-boxes share noise", few)
    yield Case("Three lines of sight", sights, {"selection": "all"})
    yield Case("The same, without seeds", Altered("no seeds", sights), {"selection": "all"})
    thrice = Altered("copies", replace(PLAIN, fiducial=80))
    yield Case("Each fiducial row three times", thrice, {"selection": "all"})
    yield Case("One offset unmatched", Altered("stray"))
    yield Case("Unmatched throughout", Altered("unmatched"))
    yield Case("Skewed points", Skewed())
    yield Case("A kinked bin, at three lengths of step", Kinked(offsets=OFFSETS[7]))
    yield Case("A slope far below its noise", Buried())


def triangles() -> Iterator[Case]:
    """Noise makes up nine tenths of the plain Fisher matrix of all points."""
    yield Case("1,898 triangles, 600 + 50", Triangles())
    yield Case("The same, with only the order of the rows", Triangles(in_row_order=True))


@cache
def small_boxes() -> Whole:
    """3,000 boxes of 50 Mpc/h, in which Ωm moves by 12% and As by 20%: about four minutes."""
    from boxes import counts

    edges, runs = [12.9, 13.05, 13.2, 13.4, 13.6, 13.9, 15.5], []
    for place in [(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)]:
        values = {"Om": 0.3138 * (1 + 0.12 * place[0]), "As": 2.0989e-9 * (1 + 0.2 * place[1])}
        for seed in range(450 if any(place) else 1200):
            runs.append((counts(values, seed, 32, edges), place, seed))
    return Whole(*map(np.array, zip(*runs, strict=True)), 1, np.arange(6))


def simulated() -> Iterator[Case]:
    for fiducial, varied in ((100, 25), (200, 75)):
        name = f"Small boxes, mass function, {fiducial} + {varied}"
        yield Case(name, Subsets(small_boxes(), fiducial, varied))


def few_boxes() -> Iterator[Case]:
    """400 boxes of 200 Mpc/h, in 27 sub-boxes with their shifts: about five minutes."""
    masses = MassFunctionOfHaloes(log_mass=(13.6, 15.2), units="Msun/h")
    for boxes in (1, 2, 4):
        yield Case(f"Mass function, {boxes} + {boxes} boxes", FewBoxes(masses, boxes, boxes))
    # Quiet slopes leave the covariance as the only noise.
    for boxes in (1, 2, 4):
        yield Case(f"Mass function, {boxes} + 20 boxes", FewBoxes(masses, boxes, 20))
    power = PowerSpectrum(edges=(0.07, 0.17, 0.27, 0.37, 0.47, 0.57), multipoles=(0,))
    yield Case("Power spectrum, 1 + 50 boxes", FewBoxes(power, 1, 50))
    yield Case("Mass function in 2³ sub-boxes, 4 + 20 boxes", FewBoxes(masses, 4, 20, 2))


def resolved() -> Iterator[Case]:
    """Subsets of the P³M suite, named by their fiducial boxes and the seeds at each step."""
    near, long = ((1, 0), (2, 0), (0, 1), (0, 2)), ((1, 0), (2, 0), (4, 0), (0, 1), (0, 2), (0, 4))
    fixed = {"fixed": "ns"}
    for name, statistic in (("mass function", "hmf"), ("VVF", "vvf")):
        for words, pairs in (("2Δ", near), ("4Δ", long)):
            suite = p3m.Part(statistic, 20, dict.fromkeys(pairs, 4))
            yield Case(f"P³M {name} to {words}, 20 + 4, ns fixed", suite, fixed)
            yield Case(f"P³M {name} to {words}, 20 + 4", suite)
        along = p3m.Part(statistic, 60, {(2, 0): 5, (0, 2): 5, (4, -3.6): 50})
        yield Case(f"P³M {name}, 60 + 5, and 50 along the VVF's degeneracy", along)


def tails() -> Iterator[Case]:
    """Moments of a field in cells, with the slope known."""
    fields = {"lognormal field": lognormal()}
    if (path := _data("p3m/haloes.npz")).exists():
        fields |= {"halo counts": haloes(path.parent), "halo mass": haloes(path.parent, "m200b")}
    for name, boxes in fields.items():
        for orders, count in (((2,), 1), ((2, 3), 1), ((2, 3, 4), 1), ((2, 3), 4), ((2, 3), 12)):
            case = f"Moments {orders[0]} to {orders[-1]} of {name}, {count} boxes"
            yield Case(case, Moments(boxes, orders, count))


def real() -> Iterator[Case]:
    """Suites that may not be shipped, from the folder that STABLEFISHER_TEST_DATA names."""
    if (path := _data("quijote_pk.npz")).exists():
        whole = quijote(path)
        for fiducial, varied in ((40, 10), (100, 10), (160, 50)):
            yield Case(f"Quijote P(k), {fiducial} + {varied}", Subsets(whole, fiducial, varied))
    if (path := _data("quijote_wst.npz")).exists():
        suite = JointQuijote(path.parent, 300, 50)
        yield Case("Quijote P(k) and wavelets, Mν free, 300 + 50", suite)
    if (path := _data("pm_runs.npz")).exists():
        hmf, vvf = particle_mesh(path, "hmf"), particle_mesh(path, "vvf")
        for k in (1, 2, 4):
            yield Case(f"Mass function at ±{k}Δ, 150 + 40", Subsets(hmf, 150, 40, ((k, 0), (0, k))))
        along = Subsets(hmf, 150, 40, ((2, -4.2), (0, 1)))
        yield Case("Mass function along the degeneracy, 150 + 40", along)
        axes = Subsets(vvf, 150, 40, ((1, 0), (0, 1)))
        yield Case("VVF at ±Δ, conditional, 150 + 40", axes, {"fixed": "p1"})


def _data(name):
    return Path(os.environ.get("STABLEFISHER_TEST_DATA", ".")) / name


SHORT, FEW = Suite(fiducial=200, varied=40, subboxes=1, points=20), DESIGNS["27 + 27"]
ODD, EVEN = np.s_[1::2], np.s_[::2]


def volumes() -> Iterator[Case]:
    """Separate volumes. The second of each synthetic pair is twice as large as the first."""
    for link in (0.0, 0.9):
        for name, suite in {
            "200 + 40, strong noise": replace(SHORT, noise=0.6),
            "27 + 27, negligible noise": replace(FEW, points=20, noise=NEGLIGIBLE),
        }.items():
            pair = Snapshots(suite, link, volume=2.0, alike=link > 0)
            yield Case(f"{name}, correlation {link:g}", pair)
    long = Snapshots(replace(SHORT, fiducial=50, points=30, noise=LITTLE), 0.9, 1, 2.0, True)
    yield Case("50 + 40, 30 points in each, correlation 0.9, `all`", long, {"selection": "all"})
    yield Case("24 + 4, eight volumes", ManyVolumes(), {"selection": "all", "sharp_features": True})
    if (path := _data("quijote_pk.npz")).exists():
        halves = SplitVolumes(Subsets(quijote(path), 100, 10), EVEN, ODD)
        yield Case("Quijote P(k), even and odd bins, 100 + 10", halves)
    if (path := _data("pm_runs.npz")).exists():
        both = Subsets(both_statistics(path), 150, 40, ((2, -4.2), (0, 1)))
        yield Case("Mass function and VVF, 150 + 40", SplitVolumes(both, np.s_[:6], np.s_[6:]))


def gains() -> Iterator[Case]:
    """The gain of the statistics `a` and `b` together over `a`."""
    for name, suite in {
        "200 + 40, little noise": replace(SHORT, noise=LITTLE),
        "200 + 40, strong noise": replace(SHORT, noise=0.5),
        "27 + 27": replace(FEW, points=20),
    }.items():
        yield Case(f"{name}, nothing added", Snapshots(suite, 0.0, 0.0))
        yield Case(f"{name}, little added", Snapshots(suite, 0.0, 0.3))
        yield Case(f"{name}, much added", Snapshots(suite, 0.5))
    every = {"selection": "all"}
    for strength, added in ((0.0, "nothing"), (0.3, "little")):
        suite = Snapshots(replace(SHORT, noise=0.2), 0.0, strength)
        yield Case(f"200 + 40, {added} added, `all`", suite, every)
    yield Case("200 + 40, heavy tails", Snapshots(replace(SHORT, tails=5), 0.5, 0.5))
    yield Case("200 + 40, a second volume", Snapshots(replace(SHORT, noise=0.3), 0.9, volume=1.0))
    if (path := _data("quijote_pk.npz")).exists():
        suite = Subsets(quijote(path), 160, 50)
        yield Case("Quijote P(k), above k = 0.25", Split(suite, np.s_[:49], np.s_[49:]))
        yield Case("Quijote P(k), the last 8 bins", Split(suite, np.s_[:90], np.s_[90:]))
        yield Case(
            "Quijote P(k), odd bins, `all`", Split(suite, np.s_[:60:2], np.s_[1:60:2]), every
        )
    if (path := _data("pm_runs.npz")).exists():
        both = Subsets(both_statistics(path), 150, 40, ((2, -4.2), (0, 1)))
        yield Case("The VVF over the mass function", Split(both, np.s_[:6], np.s_[6:]))


def hypercubes() -> Iterator[Case]:
    """Named by their cosmologies and parameters."""
    plain = Hypercube(cosmologies=500)
    five = replace(plain, cosmologies=1000, parameters=5)
    for name, suite in {
        "500 in 3, straight, weak": replace(plain, curve="straight", response=1.5),
        "500 in 3, exponential": replace(plain, rate=2.0),
        "500 in 3, logarithm": replace(plain, curve="logarithm", rate=0.85),
        "500 in 3, saturating": replace(plain, curve="saturating", rate=3.0),
        "500 in 3, saturating, weak": replace(plain, curve="saturating", rate=2.0, response=2.0),
        "500 in 3, nearly a step": replace(plain, curve="saturating", rate=8.0, response=30.0),
        "500 in 3, fiducial at an edge": replace(plain, curve="saturating", last=-1.0),
        "60 in 3, saturating": replace(plain, curve="saturating", rate=2.0, cosmologies=60),
        "100 in 5, saturating": replace(five, curve="saturating", rate=3.0, cosmologies=100),
        "1,000 in 5, saturating": replace(five, curve="saturating", rate=3.0),
        "500 in 3, seeds equal only in number": replace(plain, seeds="numbered"),
        "500 in 3, fiducial twins": replace(plain, seeds="twins", response=1.5),
        "100 in 3, five shared seeds": replace(
            plain, curve="saturating", rate=2.0, cosmologies=100, seeds="shared", per_cosmology=5
        ),
    }.items():
        yield Case(name, suite)
    if (path := _data("quijote_lh_betti.npz")).exists():
        for size in (100, 250, 500):
            yield Case(f"Quijote's, {size} in 5", QuijoteHypercube(path, size, 400))


FAMILIES = {
    "real": real,
    "p3m": resolved,
    "tails": tails,
    "simulated": simulated,
    "few-boxes": few_boxes,
    "traps": traps,
    "synthetic": synthetic,
    "triangles": triangles,
    "volumes": volumes,
    "hypercubes": hypercubes,
}
