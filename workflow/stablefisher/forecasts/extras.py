"""The errors against the number of realizations, and the selections side by side."""

from collections.abc import Iterable
from contextlib import suppress
from math import ceil

import numpy as np

from stablefisher.arrays import Ints
from stablefisher.estimator.compression import Whitening
from stablefisher.estimator.covariance import SPARE_REALIZATIONS
from stablefisher.fisher.errors import CorrectedErrors, regions_of_numbers
from stablefisher.fisher.points import even_points, random_points, usual_size
from stablefisher.fisher.result import ErrorTrend, Extras, Selection
from stablefisher.forecasts.selection import Selector
from stablefisher.paper.derivatives import axes_of
from stablefisher.paper.selection import NoValidPoint

_STAGES = 7


def find_extras(
    errors: CorrectedErrors, selection: str, selector: Selector, unoptimised: Selector
) -> Extras:
    """The trends of the reported forecast, and its rivals. `unoptimised` has no sub-sampling."""
    inputs, size = selector.inputs, usual_size(selector.inputs)
    rivals = {selection: errors}
    names = ["auto"] if selection == "given" else ["auto", "paper", "information"]
    for name in names:
        if name != "paper" or axes_of(inputs):
            with suppress(NoValidPoint):
                rivals[name] = selector.select(name)
    rivals["even"] = selector.given(even_points(inputs, size))
    rivals["random"] = unoptimised.given(
        random_points(unoptimised.inputs, size * len(inputs.by_region))
    )
    selections = {name: _summarise(rival) for name, rival in rivals.items()}
    return Extras(_derivative_trend(errors), _covariance_trend(errors), selections)


def _summarise(errors: CorrectedErrors) -> Selection:
    points, size = errors.inputs.indices[errors.whitening.vector.points], errors.size
    return Selection(points, size, errors.standard.sigma, errors.estimate.sigma, errors.interval)


def _derivative_trend(errors: CorrectedErrors) -> ErrorTrend | None:
    """With the first seeds of the variations. A parameter with fewer keeps what it has of them."""
    means = errors.slopes.means
    if errors.unassessed.any() or not means.shares.any():
        return None
    # The fewest seeds in which every noisy parameter has two.
    fewest = (np.cumsum(means.shares > 0, axis=0) > 1).argmax(axis=0).max() + 1
    seeds = np.arange(len(means.shares))
    counts = _counts(seeds, fewest)
    stages = []
    for n in counts:
        part = means.from_seeds(seeds < n)
        stage = CorrectedErrors(
            errors.inputs, errors.unweighted, errors.slopes, errors.trials, part
        )
        stage.biases = errors.biases  # which are of the same fits, and slow to find
        stages.append(_summarise(stage))
    runs = [(fit.variation.run_realizations, fit.design.groups) for fit, *_ in errors.slopes.fits]
    rows = [max(len(np.unique(own[groups < n])) for own, groups in runs) for n in counts]
    return _trend(rows, stages)


def _covariance_trend(errors: CorrectedErrors) -> ErrorTrend:
    """With the first rows of the fiducial."""
    inputs, size = errors.inputs, errors.size
    boxes = inputs.covariance.units
    stages = {}
    longest = np.bincount(regions_of_numbers(inputs, errors.whitening)).max()
    fewest = ceil((longest + SPARE_REALIZATIONS) * len(boxes) / inputs.covariance.realizations)
    for n in _counts(boxes, max(fewest, longest + SPARE_REALIZATIONS)).tolist()[:-1]:
        fewer = inputs.with_fiducial(np.arange(n))
        whitening = Whitening(fewer.covariance.matrix, errors.whitening.vector)
        # Sparse counts may not have varied yet in the first few realizations.
        if len(whitening.kept) == size:
            part = CorrectedErrors(fewer, whitening, errors.slopes, errors.trials)
            stages[round(fewer.covariance.realizations)] = _summarise(part)
    stages[round(inputs.covariance.realizations)] = _summarise(errors)
    return _trend(list(stages), stages.values())


def _counts(groups: Ints, fewest: int) -> Ints:
    """Numbers of rows from an eighth to all, evenly in the logarithm, in whole groups."""
    ends = np.append(np.flatnonzero(np.diff(groups)) + 1, len(groups))
    wanted = np.geomspace(max(fewest, len(groups) / 8), len(groups), _STAGES)
    return np.unique(ends[np.searchsorted(ends, np.minimum(wanted - 1e-6, len(groups)))])


def _trend(counts: list[int], found: Iterable[Selection]) -> ErrorTrend:
    stages = list(found)
    return ErrorTrend(
        np.array(counts),
        np.array([stage.uncorrected for stage in stages]),
        np.array([stage.sigma for stage in stages]),
        np.array([stage.sigma_interval for stage in stages]),
    )
