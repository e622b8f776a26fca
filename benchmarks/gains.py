"""How often the interval on a statistic's gain over a baseline holds the true gain.

    python benchmarks/gains.py [--trials 150] [--only TEXT]

Prints a Markdown table, and exits with status 1 if a case holds it too seldom.
"""

import argparse
import zlib

import numpy as np

import stablefisher as sf
from calibration import COVERAGE
from calibration_cases import gains
from several import first_alone
from tables import heading, line


def trial(case, number):
    """(5, p): the true gain, the same with all points, the interval, and that of unrelated ones."""
    suite = case.suite
    arrays = suite.draw([zlib.crc32(case.name.encode()), number])
    forecast = sf.forecast_runs if "seeds" in arrays else sf.forecast
    options = case.options | {"seed": number, "kl_draws": 1}
    both = forecast(**arrays, **options, gain_over="a")
    alone = forecast(**first_alone(arrays), **options)
    truth = suite.sigma(alone.projection) / suite.sigma(both.projection)
    best = np.divide(*(suite.sigma(np.arange(len(one.projection))) for one in (alone, both)))
    widths = [np.diff(np.log(one.sigma_interval))[:, 0] for one in (alone, both)]
    return truth, best, *both.gains.rows[0].gain_interval.T, np.exp(np.hypot(*widths))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=150, help="of each case")
    parser.add_argument("--only", default="", help="the cases whose name holds this text")
    arguments = parser.parse_args()

    heading("Case", "Gain", "Held", "Held, all points", "Width", "Width if unrelated")
    worst = 1.0
    for case in (case for case in gains() if arguments.only in case.name):
        found = [trial(case, number) for number in range(arguments.trials)]
        truth, best, low, high, unrelated = np.swapaxes(found, 0, 1)
        # A gain of exactly 1 is often an end of the interval, but for rounding error.
        held = [((low <= x * (1 + 1e-9)) & (x <= high * (1 + 1e-9))).mean() for x in (truth, best)]
        with np.errstate(divide="ignore"):
            widths = (f"{np.median(width):.2f}" for width in (high / low, unrelated))
        line(case.name, f"{np.median(best):.2f}", *(f"{x:.0%}" for x in held), *widths)
        worst = min(worst, held[0])
    print(f"\n{arguments.trials} trials of each case. The worst holds it in {worst:.0%}.")
    return int(worst < COVERAGE)


if __name__ == "__main__":
    raise SystemExit(main())
