"""Whether more repeats of the random draws should come before more boxes."""

from collections.abc import Sequence
from typing import NamedTuple

from stablefisher.design.moves import Space
from stablefisher.design.plan import plan
from stablefisher.design.precision import ExpectedPrecision
from stablefisher.fisher.result import Plan
from stablefisher.suite.model import MAX_REPEATS

# Repeats are doubled until the draws would cause no more than this share of the slopes' noise.
_SMALL_SHARE = 0.25
_MOST_TIMES = 8  # in one step, since the share is only roughly known
_LEAST_SAVING = 0.1  # of the plan's boxes


class MoreRepeats(NamedTuple):
    """A number of repeats that is worth its cost."""

    repeats: int
    times: int  # as many as now
    share: float  # of the slopes' noise that comes from the draws now
    plan: Plan  # with those repeats
    without: Plan


def more_repeats(
    precisions: Sequence[ExpectedPrecision], repeats: int, space: Space
) -> MoreRepeats | None:
    """For forecasts that have `repeats` now, or None if more would save too few boxes."""

    def share(times: int) -> float:
        """The largest among the errors that have yet to converge."""
        return max(float(p.repeated(times).drawn[~p.quotable].max(initial=0)) for p in precisions)

    times = 1
    while share(times) > _SMALL_SHARE and 2 * times <= min(_MOST_TIMES, MAX_REPEATS / repeats):
        times *= 2
    if times == 1:
        return None
    without = plan(precisions, space)
    quieter = plan([precision.repeated(times) for precision in precisions], space)
    if without.converges and quieter.boxes > (1 - _LEAST_SAVING) * without.boxes:
        return None
    return MoreRepeats(times * repeats, times, share(1), quieter, without)
