"""How often the corrected forecast is right, on suites whose true errors are known.

    python benchmarks/calibration.py [--trials 150] [--family NAME ...] [--only TEXT]

Prints Markdown tables, and exits with status 1 if a criterion isn't met.
"""

import argparse
import zlib
from dataclasses import dataclass

import numpy as np

import stablefisher as sf
from calibration_cases import FAMILIES
from tables import heading, line

COVERAGE, MISLED = 0.85, 0.03


@dataclass(frozen=True)
class Trials:
    """One case. Errors are (trials, p), over the true error of the vector that was reported."""

    sigma: np.ndarray
    low: np.ndarray
    high: np.ndarray
    loss: np.ndarray  # that true error, over the true error of all points
    converged: np.ndarray
    quotable: np.ndarray  # which errors are `converged` by themselves
    size: np.ndarray

    @property
    def coverage(self):
        return ((self.low <= 1) & (self.high >= 1)).mean()

    def misled(self, against=1.0):
        """The share of trials that call some error `converged` that is off by over a third."""
        with np.errstate(invalid="ignore"):
            ratio = self.sigma * against
        near = (ratio >= 3 / 4) & (ratio <= 4 / 3)
        return (self.quotable & ~near).any(axis=1).mean()

    @property
    def width(self):
        with np.errstate(divide="ignore"):
            return np.median(self.high / self.low)


def run(case, trials):
    """Every suite has seeds of its own."""
    suite, rows = case.suite, []
    kind = {"conditional": True} if "fixed" in case.options else {}
    for trial in range(trials):
        arrays = suite.draw([zlib.crc32(case.name.encode()), trial])
        forecast = sf.forecast_runs if "seeds" in arrays else sf.forecast
        result = forecast(**arrays, **case.options, seed=trial)
        sigma, interval = result.sigma, result.sigma_interval
        truth = suite.sigma(result.projection, **kind)[: len(sigma)]
        best = suite.sigma(np.arange(len(result.projection)), **kind)[: len(sigma)]
        # An error that is unbounded where the truth is too is right.
        found = np.array([sigma, *interval.T])
        ratios = np.divide(found, truth, out=np.ones_like(found), where=found != truth)
        quotable = [result.verdict.errors[name].status == "converged" for name in result.parameters]
        size = result.projection.shape[1]
        rows.append((*ratios, truth / best, result.converged, quotable, size))
    return Trials(*map(np.array, zip(*rows, strict=True)))


def criteria(results):
    """(what, the target, the worst figure, whether it is met) from [(Case, Trials)]."""
    default = [r for case, r in results if "selection" not in case.options]
    worst = min(r.coverage for _, r in results)
    yield "The interval holds the truth", f"≥ {COVERAGE:.0%}", f"{worst:.0%}", worst >= COVERAGE
    shares = {
        "`converged`, yet off by over a third": [r.misled() for _, r in results],
        "The same for the default, against all points": [r.misled(r.loss) for r in default],
    }
    for what, found in shares.items():
        worst = max(found, default=0)
        yield what, f"≤ {MISLED:.0%}", f"{worst:.1%}", worst <= MISLED


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=150, help="of each case")
    parser.add_argument("--family", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--only", default="", help="the cases whose name holds this text")
    arguments = parser.parse_args()

    results = []
    for family in arguments.family:
        print(f"\n{family}\n")
        heading("Case", "Numbers", "Held", "Error", "Width", "Loss", "Converged", "Misled")
        for case in FAMILIES[family]():
            if arguments.only not in case.name:
                continue
            results.append((case, r := run(case, arguments.trials)))
            against = 1.0 if "selection" in case.options else r.loss
            line(
                *(case.name, f"{np.median(r.size):.0f}", f"{r.coverage:.0%}"),
                *(f"{x:.2f}" for x in (np.median(r.sigma), r.width, np.median(r.loss))),
                *(f"{r.converged.mean():.0%}", f"{max(r.misled(), r.misled(against)):.1%}"),
            )
    print(f"\n{arguments.trials} trials of each case.\n")
    heading("Criterion", "Target", "Worst case", "Met")
    found = list(criteria(results))
    for *cells, met in found:
        line(*cells, "yes" if met else "**no**")
    return int(not all(met for *_, met in found))


if __name__ == "__main__":
    raise SystemExit(main())
