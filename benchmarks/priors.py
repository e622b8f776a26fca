"""How often the intervals hold the truth under a full prior, for derived errors and for shifts.

    STABLEFISHER_TEST_DATA=FOLDER python benchmarks/priors.py [--trials 60] [--only TEXT]

A trial is a subset of a real suite's seeds, judged against plain numpy on the whole suite. Prints
a Markdown table, and exits with status 1 if some kind of interval holds in under 85% of trials.
"""

import argparse
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import stablefisher as sf
from calibration import COVERAGE
from measured import Subsets, particle_mesh, quijote
from tables import heading, line


@dataclass(frozen=True)
class Case:
    """Parameters are in steps. The prior's widths are `prior` times the whole suite's errors."""

    name: str
    suite: Subsets
    prior: float | None = None
    amplitude: bool = False


def cases(folder):
    power = quijote(folder / "quijote_pk.npz")
    counts = particle_mesh(folder / "pm_runs.npz", "hmf")
    suites = {
        "Quijote P(k), 40 + 10": Subsets(power, 40, 10),
        "Quijote P(k), 160 + 50": Subsets(power, 160, 50),
        "Mass function at ±1Δ, 150 + 40": Subsets(counts, 150, 40, ((1, 0), (0, 1))),
        "Mass function at ±2Δ, 150 + 40": Subsets(counts, 150, 40, ((2, 0), (0, 2))),
    }
    for name, suite in suites.items():
        yield Case(name, suite)
        yield Case(f"{name}, prior", suite, prior=2.0)
    yield Case("Quijote P(k), 160 + 50, amplitude", suites["Quijote P(k), 160 + 50"], None, True)


def truth(case, projection, prior, change):
    """The whole suite's covariance of the parameters, and their shifts, for one vector."""
    whole = case.suite.whole
    slopes, covariance = whole._truth
    root = np.linalg.cholesky(projection.T @ covariance @ projection)
    whiten, n = np.linalg.solve(root, projection.T).T, whole.fiducial.sum()
    white = slopes @ whiten
    mean, scatter = white.mean(axis=0), white - white.mean(axis=0)
    noise = (scatter @ scatter.mT).sum(axis=0) / len(white) / (len(white) - 1)
    if case.amplitude:
        mean = np.vstack([mean, whole.values[whole.fiducial].mean(axis=0) @ whiten])
        noise, prior = np.pad(noise, (0, 1)), np.pad(prior, (0, 1))
    hartlap = (n - len(root) - 2) / (n - 1)
    posterior = np.linalg.inv((mean @ mean.T - noise) * hartlap + prior)
    return posterior, posterior @ mean @ (change @ whiten) * hartlap


def run(case, trials):
    """Whether each interval holds the truth, by kind, and the verdicts."""
    whole, rng = case.suite.whole, np.random.default_rng(0)
    p, sigma = whole.offsets.shape[1], whole.sigma(np.arange(case.suite.points))
    names, options, prior = [f"p{k}" for k in range(p)], {}, np.zeros((p, p))
    if case.prior:
        links = np.corrcoef(rng.normal(size=(p, p + 2)))
        covariance = links * np.outer(sigma, sigma) * case.prior**2
        options["prior_covariance"], prior = (names, covariance), np.linalg.inv(covariance)
    # The best measured combination, and two at random.
    unit = truth(case, np.eye(case.suite.points), prior, np.zeros(case.suite.points))[0][:p, :p]
    gradients = np.vstack(
        [np.linalg.eigh(unit).eigenvectors[:, 0], rng.normal(size=(2, p)) / sigma]
    )
    options["derived"] = {
        f"d{k}": " + ".join(f"{weight:.17g}*{name}" for weight, name in zip(g, names, strict=True))
        for k, g in enumerate(gradients)
    }
    # A suppression that grows towards the last point.
    change = -0.05 * whole.values[whole.fiducial].mean(axis=0)
    change *= np.linspace(0, 1, len(change)) ** 2
    options |= {"systematics": {"s": change}, "amplitude": case.amplitude, "kl_draws": 1}
    every = np.vstack([np.eye(p), gradients])

    held, converged, misled = {"errors": [], "derived": [], "shifts": []}, [], []
    for trial in range(trials):
        arrays = case.suite.draw([zlib.crc32(case.name.encode()), trial])
        result = sf.forecast_runs(**arrays, **options, seed=trial)
        posterior, shifts = truth(case, result.projection, prior, change)
        errors, ratios = np.sqrt(np.diag(every @ posterior[:p, :p] @ every.T)), []
        quantities = zip([*names, *result.derived], errors, every @ shifts[:p], strict=True)
        for name, error, shift in quantities:
            found, (low, high) = result.error(name)
            held["errors" if name in names else "derived"].append(low <= error <= high)
            ratios.append(found / error)
            if (one := result.shifts["s"].get(name)) and np.isfinite(one.shift_interval).all():
                held["shifts"].append(one.shift_interval[0] <= shift <= one.shift_interval[1])
        converged.append(result.converged)
        misled.append(result.converged and not 3 / 4 <= min(ratios) <= max(ratios) <= 4 / 3)
    return [np.mean(found) for found in held.values()], np.mean(converged), np.mean(misled)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=60, help="of each case")
    parser.add_argument("--only", default="", help="the cases whose name holds this text")
    arguments, worst = parser.parse_args(), 1.0
    heading("Case", "Errors", "Derived errors", "Shifts", "Converged", "Misled")
    for case in cases(Path(os.environ.get("STABLEFISHER_TEST_DATA", "."))):
        if arguments.only in case.name:
            held, *verdicts = run(case, arguments.trials)
            line(case.name, *(f"{share:.0%}" for share in (*held, *verdicts)))
            worst = min(worst, *held)
    return int(worst < COVERAGE)


if __name__ == "__main__":
    raise SystemExit(main())
