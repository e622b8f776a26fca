"""What each safeguard of the estimator is for: the case of the calibration that fails without it.

    STABLEFISHER_TEST_DATA=FOLDER python benchmarks/ablation.py [--trials 40] [--only TEXT]

Compare each row with the same case in benchmarks/calibration.py. Either the interval holds less
often, or trials mislead, or fewer converge. Constants that are not here have a test of their own.
"""

import argparse
import sys
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

from calibration import run
from calibration_cases import FAMILIES
from stablefisher.estimator import choice
from stablefisher.estimator.bias import SlopeBias
from stablefisher.estimator.compression import all_points, averages
from stablefisher.estimator.covariance import BoxNoise, CovarianceNoise
from stablefisher.fisher.regions import SummedNoise
from stablefisher.forecasts import verdict  # noqa: F401, so that every module is there to patch
from tables import heading, line

FEW_BOXES = "3 fiducial boxes whose sub-boxes share noise"
LONG_STEPS = "Mass function at ±4Δ, 150 + 40"
QUIJOTE = "Quijote P(k), 100 + 10"
SCORE = choice._score

# A constant, function or method, what takes its place, and the case.
ABLATIONS = [
    ("WARY", 1, "A slope far below its noise"),  # which takes 150 trials to show
    ("FEWEST_BOXES", 2, FEW_BOXES),
    ((BoxNoise, "_widened"), CovarianceNoise._widened, FEW_BOXES),
    ((BoxNoise, "_hartlap_along"), CovarianceNoise._hartlap_along, "Three lines of sight"),
    ((BoxNoise, "_leverage"), CovarianceNoise._leverage, "200 + 60, heavy tails, `all`"),
    ("UNSEEN_TAIL", 0, "Moments 2 to 4 of lognormal field, 1 boxes"),
    ("SKEWNESS_STANDARD_ERRORS", 0, QUIJOTE),
    ("COMPRESSIONS", (all_points, averages), QUIJOTE),
    ("_score", lambda *given, caution, floor: SCORE(*given, 0, floor), QUIJOTE),
    ("UNRESOLVED", 0, "The same, with only the order of the rows"),
    ("PICKED_CAUTION", 1.5, "40 + 20, independent points, `information`"),
    ("optimism", lambda _, modes: np.zeros((2, len(modes))), "30 + 20, 30 of 150 points respond"),
    ("FALSE_ALARM", 1e-30, "800 + 80, clear cubic term"),
    ("straightened", lambda response, *_: response, "Long steps, exponential"),
    ("BENT", 0, QUIJOTE),
    ((SlopeBias, "_logarithm_doubt"), lambda _, u: 0 * u.lengths, "A parabola like an exponential"),
    ("SERIES_MARGIN", 1, LONG_STEPS),
    ("BREAKDOWN", np.inf, LONG_STEPS),
    ("LIKELY", 0.001, LONG_STEPS),
    ((SlopeBias, "_remainder"), lambda _, u, tail: 0 * u.lengths, "A cubic that doesn't fit"),
    ("SATURATION", 1, "A plateau, one-sided"),
    ("DOUBTFUL_SHIFT", 0, "800 + 80, faint cubic term"),
    ("UNSEEN_SHIFT", 0, "A single step to one side"),
    ("find_kinks", lambda *_: {}, "A kinked bin"),
    ("KINK_OUTLIER", 0, "Long steps, logarithm"),
    (
        "_only_bent",
        lambda one: np.isnan(one.levels[0]),
        "P³M mass function to 4Δ, 20 + 4, ns fixed",
    ),
    ("JITTER_LOSS", np.inf, "Whole particles"),
    ("ORDERED", 1e9, "Quijote's, 250 in 5"),
    ("WORTH_MATCHING", -1, "500 in 3, seeds equal only in number"),
    ((SummedNoise, "_coherence"), lambda _, u: np.ones(len(u)), "24 + 4, eight volumes"),
    (
        (SummedNoise, "_links"),
        lambda _, u: np.array([np.eye(2)] * len(u)),
        "27 + 27, negligible noise, correlation 0.9",
    ),
]


def places(what):
    """Where it is looked up: its class, or each module that has imported it."""
    if isinstance(what, tuple):
        return [what]
    ours = [module for name, module in sys.modules.items() if name.startswith("stablefisher.")]
    return [(module, what) for module in ours if what in vars(module)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40, help="of each case")
    parser.add_argument("--only", default="", help="the safeguards whose name holds this text")
    arguments = parser.parse_args()

    families = set(FAMILIES) - {"simulated", "few-boxes"}  # which take minutes to simulate
    cases = {case.name: case for family in families for case in FAMILIES[family]()}
    heading("Without", "Case", "Held", "Width", "Loss", "Converged", "Misled")
    for what, stand_in, case in ABLATIONS:
        (_, name), *_ = found = places(what)
        if arguments.only not in name or case not in cases:
            continue
        with ExitStack() as patches:
            for place in found:
                patches.enter_context(patch.object(*place, stand_in))
            r = run(cases[case], arguments.trials)
        against = 1.0 if "selection" in cases[case].options else r.loss
        line(
            *(f"`{name}`", case, f"{r.coverage:.0%}", f"{r.width:.2f}", f"{np.median(r.loss):.2f}"),
            *(f"{r.converged.mean():.0%}", f"{max(r.misled(), r.misled(against)):.1%}"),
        )


if __name__ == "__main__":
    main()
