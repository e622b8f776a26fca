"""What each statistic of a joint forecast gains over a baseline."""

from collections.abc import Callable, Collection, Sequence
from itertools import compress

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.fisher.assemble import Assessed
from stablefisher.fisher.comparisons.problem import columns
from stablefisher.fisher.comparisons.ratio import Side, ratio_interval
from stablefisher.fisher.comparisons.tables import Gain, Gains, Status
from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.result import Forecast
from stablefisher.text.plain import listed

# The forecast from some of the statistics, in their order, or the reason why it can't be made.
Subset = Callable[[tuple[str, ...]], Assessed | str]


def gains_of(
    statistics: Sequence[str], baseline: Collection[str], subset: Subset, asked: bool
) -> Gains | None:
    """The table. If the baseline has no forecast, that is an error only if the user `asked`."""
    first = tuple(name for name in statistics if name in baseline)
    base = subset(first)
    if isinstance(base, str):
        if asked:
            raise InputError(f"gain_over: there is no forecast from {listed(first)} alone: {base}")
        return None
    others = tuple(name for name in statistics if name not in baseline)
    rows = []
    for added in dict.fromkeys([*((name,) for name in others), others]):
        both = subset(tuple(name for name in statistics if name in (*first, *added)))
        rows.append(_gain(first, added, base, both))
    converged, status = _converged(base.result), base.result.verdict.status
    return Gains(first, *columns(base.result), converged, status, tuple(rows))


def _gain(
    baseline: Sequence[str], added: tuple[str, ...], base: Assessed, both: Assessed | str
) -> Gain:
    before = columns(base.result)
    if isinstance(both, str):
        _, sigma, interval = before.unknown()
        text = f"No forecast can be made with {listed(added)}: {both}."
        unknown, none = (None,) * len(sigma), (False,) * len(sigma)
        return Gain(added, sigma, interval, unknown, interval, none, "not converged", text)

    after, sides = columns(both.result), _sides(base.errors, before.interval)
    interval = np.array(list(map(ratio_interval, sides, _sides(both.errors, after.interval))))
    converged = _converged(base.result, both.result)
    forecasts = {listed(baseline): base.result, listed([*baseline, *added]): both.result}
    status, text = _verdict(forecasts, list(compress(before.names, converged)))
    gains = tuple(
        None if np.isinf(old) and np.isinf(new) else old / new
        for old, new in zip(before.sigma.tolist(), after.sigma.tolist(), strict=True)
    )
    same = list(compress(before.names, np.isfinite(before.sigma) & (after.sigma >= before.sigma)))
    if same:
        text += f" Nothing was gained on {listed(same)}: a gain below 1 is only noise."
    return Gain(added, after.sigma, after.interval, gains, interval, converged, status, text)


def _converged(*forecasts: Forecast) -> tuple[bool, ...]:
    """(m,) whether each error has converged in all those forecasts."""
    return tuple(
        all(one.verdict.errors[name].status == "converged" for one in forecasts)
        for name in columns(forecasts[0]).names
    )


def _sides(errors: CorrectedErrors, reported: Floats) -> list[Side]:
    every = errors.every
    each = every.sigma, every.directions, every.marginalised, every.noise_interval, reported
    return [Side(errors, *values) for values in zip(*each, strict=True)]


def _verdict(forecasts: dict[str, Forecast], quotable: Sequence[str]) -> tuple[Status, str]:
    """For the ratio of two forecasts, each under the names of its statistics."""
    verdicts = {name: one.verdict for name, one in forecasts.items() if not one.converged}
    if not verdicts:
        return "converged", "Both forecasts have converged."
    faults = (
        f"from {name} is {one.status}" + (f" (limit: {one.limit})" if one.limit else "")
        for name, one in verdicts.items()
    )
    assessed = all(one.status != "not assessed" for one in verdicts.values())
    lead = f"Quote only the gain on {listed(quotable)}" if quotable else "Don't quote these gains"
    text = f"{lead}: the forecast {', and that '.join(faults)}."
    return "not converged" if assessed else "not assessed", text
