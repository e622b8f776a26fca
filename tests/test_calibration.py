"""A quick part of benchmarks/calibration.py, on which the README's claims rest.

Its seeds are those of the benchmark's first trials.
"""

import pytest
from scipy.stats import binom

from calibration import COVERAGE, MISLED, run
from calibration_cases import FAMILIES

TRIALS = 20
CASES = {case.name: case for family in ("synthetic", "traps") for case in FAMILIES[family]()}


@pytest.mark.parametrize(
    ("name", "converges"),
    [
        ("800 + 80, negligible noise", True),
        ("27 + 27, moderate noise", False),
        ("60 + 20, 150 points in no order", False),
        ("Long steps, logarithm", False),
        ("Three lines of sight", False),
    ],
)
def test_the_interval_holds_and_the_verdict_does_not_mislead(name, converges):
    found = run(CASES[name], TRIALS)
    # So few trials can show only a rate that is clearly past its target.
    assert found.coverage * TRIALS >= binom.ppf(0.05, TRIALS, COVERAGE)
    assert found.misled() * TRIALS <= binom.ppf(0.95, TRIALS, MISLED)
    if converges:
        assert found.converged.all()


def test_the_luck_of_picked_points_does_not_narrow_the_interval():
    """Without the further caution for picked points, two thirds of these intervals hold."""
    trials = 2 * TRIALS
    found = run(CASES["40 + 20, independent points, `information`"], trials)
    assert found.coverage * trials >= binom.ppf(0.05, trials, COVERAGE)
