"""How often the corrected forecast is right, on suites whose true errors are known.

    python benchmarks/calibration.py [--trials 100] [--only TEXT]

Prints Markdown tables, and exits with status 1 if a criterion isn't met.
"""

import argparse
import time
import zlib
from dataclasses import dataclass, replace

import numpy as np

import stablefisher as sf
from synthetic import OFFSETS, Suite
from tables import heading, line

DESIGNS = {
    "800 + 80": Suite(),
    "27 + 27": Suite(fiducial=27, varied=27, subboxes=27, offsets=OFFSETS[3]),
}
NEGLIGIBLE, LITTLE = 0.002, 0.05
CONDITIONS = {
    "negligible noise": {"noise": NEGLIGIBLE},
    "little noise": {"noise": LITTLE},
    "moderate noise": {"noise": 0.3},
    "strong noise": {"noise": 0.9},
    "dominant noise": {"noise": 0.9, "response": 0.15},
    "5 parameters, negligible noise": {"parameters": 5, "noise": NEGLIGIBLE},
    "5 parameters, moderate noise": {"parameters": 5, "noise": 0.2},
    "nearly degenerate": {"likeness": 0.9, "noise": LITTLE},
    "heavy tails": {"tails": 5, "noise": 0.2},
    "clear cubic term": {"cubic": 0.1, "noise": LITTLE},
    "faint cubic term": {"cubic": 0.02, "noise": 0.2},
}
SELECTIONS = ("fixed", "paper", "information")


@dataclass(frozen=True)
class Trials:
    """One case. Errors are (trials, p), over the true error of the points that were reported."""

    sigma: np.ndarray
    low: np.ndarray
    high: np.ndarray
    uncorrected: np.ndarray  # the paper's estimate, over the truth for its own points
    truth: np.ndarray  # over the true error of using all points
    converged: np.ndarray
    points: np.ndarray
    seconds: float

    @property
    def coverage(self):
        return ((self.low <= 1) & (self.high >= 1)).mean()

    @property
    def misled(self):
        """The share of trials that say `converged` with an error under 0.75 of the truth."""
        return (self.converged & (self.sigma < 0.75).any(axis=1)).mean()

    @property
    def width(self):
        return np.median(self.high / self.low)


def cases():
    """(design, condition, suite). Three offsets can't tell a cubic term from the slope."""
    for design, base in DESIGNS.items():
        for condition, changes in CONDITIONS.items():
            if "cubic" not in changes or len(base.offsets) > 3:
                yield design, condition, replace(base, **changes)


def run(suite, selection, trials):
    """Every suite has seeds of its own, and its selections share them."""
    options = {"selection": selection}
    if selection == "fixed":
        size = 13 if suite.fiducial > 100 else 7
        options = {"points": np.linspace(5, suite.points - 6, size).astype(int)}
    best, rows, seconds = suite.sigma(np.arange(suite.points)), [], 0.0
    for trial in range(trials):
        arrays = suite.draw([zlib.crc32(repr(suite).encode()), trial])
        # The KL draws bear on nothing that is judged here, so only the timed trial has them all.
        start = time.process_time()
        result = sf.forecast(**arrays, **options, seed=trial, **({"kl_draws": 1} if trial else {}))
        seconds = seconds or time.process_time() - start
        truth = suite.sigma(result.points)
        ratios = np.array([result.sigma, *result.sigma_interval.T]) / truth
        uncorrected = result.paper.sigma / suite.sigma(result.paper.points)
        rows.append((*ratios, uncorrected, truth / best, result.converged, len(result.points)))
    return Trials(*map(np.array, zip(*rows, strict=True)), seconds)


def criteria(results):
    """(what, the worst figure, whether it is met) from {(design, condition, selection): Trials}."""

    def having(design="", condition="", selection=""):
        wanted = (design, condition, selection)
        return {k: r for k, r in results.items() if all(map(str.__contains__, k, wanted))}

    clean = having("800", "negligible").values()
    informed = having(selection="information")
    little = having("", "negligible", "information") | having("", "little", "information")
    loss = [np.median(r.truth, axis=0).max() for r in little.values()]
    rivalry = [
        np.median(r.truth / results[*key[:2], "paper"].truth, axis=0).max()
        for key, r in informed.items()
    ]
    bias = [abs(np.median(r.sigma, axis=0) - 1).max() for r in clean]
    checks = [
        ("The interval holds the truth", [r.coverage for r in results.values()], min, 0.85, ".0%"),
        ("Negligible noise: median error off the truth by", bias, max, 0.05, ".1%"),
        ("Negligible noise: upper over lower end", [r.width for r in clean], max, 1.3, ".2f"),
        ("Negligible noise: `converged`", [r.converged.mean() for r in clean], min, 0.9, ".0%"),
        ("`converged`, yet under 0.75", [r.misled for r in results.values()], max, 0.03, ".1%"),
        ("Little noise: `information` over all points", loss, max, 1.25, ".2f"),
        ("`information` over the paper's selection", rivalry, max, 1.05, ".2f"),
    ]
    for what, figures, worst, goal, form in checks:
        if figures:
            target = f"{'≥' if worst is min else '≤'} {goal:{form}}"
            yield what, target, f"{worst(figures):{form}}", worst(*figures, goal) == goal


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100, help="of each case")
    parser.add_argument("--only", default="", help="the cases whose name holds this text")
    arguments = parser.parse_args()

    heading(
        *("Realizations", "Case", "Points", "Held", "Corrected", "Paper's", "Width"),
        *("Converged", "Misled", "Loss"),
    )
    results = {}
    for design, condition, suite in cases():
        if arguments.only not in f"{design} {condition}":
            continue
        for selection in SELECTIONS:
            r = results[design, condition, selection] = run(suite, selection, arguments.trials)
            medians = (f"{np.median(v):.2f}" for v in (r.sigma, r.uncorrected, r.width))
            line(
                *(design, condition, f"{selection} ({np.median(r.points):.0f})"),
                *(f"{r.coverage:.0%}", *medians, f"{r.converged.mean():.0%}"),
                *(f"{r.misled:.0%}", f"{np.median(r.truth):.2f}"),
            )
    print(f"\n{arguments.trials} trials of each case.\n")
    heading("Criterion", "Target", "Worst case", "Met")
    found = list(criteria(results))
    for *cells, met in found:
        line(*cells, "yes" if met else "**no**")
    print()
    heading("Points", "CPU seconds a forecast, slowest case")
    for selection in SELECTIONS:
        line(selection, f"{max(r.seconds for k, r in results.items() if k[2] == selection):.2f}")
    return int(not all(met for *_, met in found))


if __name__ == "__main__":
    raise SystemExit(main())
