"""Checks of the realizations: their scatter, their volume, and which of them share a seed."""

from collections.abc import Iterator
from itertools import combinations, compress

import numpy as np
from scipy.special import betaincinv

from stablefisher.arrays import Floats, Ints, take_rows, thinned
from stablefisher.estimator.covariance import chi_squared
from stablefisher.estimator.matrices import divide, whitener
from stablefisher.estimator.tuning import BEYOND_DOUBT
from stablefisher.fisher.covariance import sparse_points
from stablefisher.fisher.errors import CorrectedErrors
from stablefisher.fisher.result import Finding
from stablefisher.fisher.runs import CosmologyRuns
from stablefisher.fisher.tuning import (
    CORRELATED,
    LAG_STANDARD_ERRORS,
    MANY_TWINS,
    MATCHED,
    MISFIT,
    UNMATCHED,
)
from stablefisher.forecasts.held_out import own_boxes, scatter_in
from stablefisher.forecasts.selection import Draft
from stablefisher.text.plain import counted, listed

_NUMBERS, _FEWEST_ROWS = 8, 24
_TWIN_NUMBERS, _TWIN_ROWS = 40, 300
_FEWEST_PAIRS, _POINTS, _MOST_COSMOLOGIES = 8, 50, 32


def given_covariance(draft: Draft) -> Iterator[Finding]:
    """A covariance from elsewhere that the suite's own boxes contradict."""
    source, (rows, boxes) = draft.inputs.runs.source, own_boxes(draft.inputs)
    if source.rows is None:
        return
    if len(rows) == 1:
        cause = "The suite has no two boxes at one cosmology to test the given covariance with."
        yield Finding("given covariance", cause, "", False)
        return
    found = _misfit(draft.errors, np.sqrt(source.own_volume) * rows, boxes)
    if not found:
        return
    ratio, words = found
    cause = f"In the suite's own boxes, {words} as the given covariance says."
    if ratio < 1:
        cause += " Fixed amplitudes do that, and otherwise the errors are too large."
    cure = (
        "Check that it is the covariance of these points in these units. If it is for another "
        "volume, give the `volume` of both."
    )
    yield Finding("given covariance", cause, cure, ratio > 1, lower_limits=ratio > 1)


def diagonal(draft: Draft) -> Iterator[Finding]:
    """A diagonal covariance, or another simplified one, for points that are in fact correlated."""
    covariance = draft.inputs.covariance
    if covariance.compressible:
        return
    found = _misfit(draft.errors, covariance.rows, covariance.boxes)
    if found:
        cause = f"The points are correlated: {found[1]} as a {covariance.kind} covariance says."
        yield Finding("diagonal", cause, "Use `covariance: full`.", True)


def _misfit(errors: CorrectedErrors, rows: Floats, boxes: Ints) -> tuple[float, str] | None:
    """How much more, or failing that less, an estimate scatters in the rows than is claimed.

    The estimates are those of every error that is reported, and None means that they all agree.
    """
    every, inputs = errors.every, errors.inputs
    best = errors.best_combination.weights * inputs.steps
    directions = np.vstack([every.directions, np.eye(len(best)), best])
    alone = [f"{name} with the others fixed" for name in inputs.parameters]
    names = [*every.names, *alone, "the best-measured combination"]
    ratios, freedom = scatter_in(errors, rows, boxes, directions)

    # What chance allows in ln σ. The covariance's reach in ln q is as far out as those limits.
    tails = np.where(ratios > 1, 1 - BEYOND_DOUBT, BEYOND_DOUBT)
    by_chance = np.log(chi_squared(freedom, tails) / freedom) / 2
    allowed = np.maximum(MISFIT, np.hypot(by_chance, errors.debiased.covariance.reach))
    misfit = np.log(np.maximum(ratios, 1e-30)) / allowed
    worst = misfit.argmax() if misfit.max() > 1 else misfit.argmin()
    if abs(misfit[worst]) <= 1:
        return None
    ratio = float(ratios[worst])
    return ratio, f"the estimate of {names[worst]} scatters {ratio:.3g} times as much"


def non_gaussian(draft: Draft) -> Iterator[Finding]:
    """An estimator whose scatter is far from Gaussian, so that σ is no 68% error."""
    inputs, shapes, every = draft.inputs, draft.shapes, draft.errors.every
    if not shapes.far.any():
        return
    worst = np.argmax(shapes.far * (abs(shapes.skewness) + 5 * abs(shapes.width - 1)))
    cause = (
        f"The estimates of {listed(compress(every.names, shapes.far))} scatter far from a "
        f"Gaussian, so σ is no 68% error. For {every.names[worst]} the skewness is "
        f"{shapes.skewness[worst]:.1f}, and the central 68% lie within {shapes.width[worst]:.2f} σ."
    )
    cure = "Use a larger volume for each realization, or wider bins."
    far_parameters = shapes.far[: len(inputs.parameters)]
    doubtful = shapes.far | every.gradients[:, far_parameters].any(axis=1)

    points = inputs.indices[shapes.outlying].tolist()
    if draft.without_outlying:
        other = draft.without_outlying.every
        least = np.where(np.isinf(other.sigma), other.interval[:, 0], other.sigma)
        # An error that those points take out of its interval hangs on them.
        doubtful |= (other.sigma < every.interval[:, 0]) | (least > every.interval[:, 1])
        leads = np.where(np.isinf(other.sigma), "at least ", "")
        each = map("{} {}{:.2g}".format, other.names, leads, least)
        left_out = counted(len(points), "skewed or heavy-tailed point")
        cause += f" Without the {left_out} the errors are {listed(each)}."
        names = inputs.names.of(points)
        shown = f"`exclude: [{', '.join(names)}]`" if len(names) <= 20 else "`exclude`"
        cure = f"Leave those points out with {shown}."

    spoiled = tuple(compress(every.names, doubtful))
    withholds = not set(spoiled).isdisjoint(draft.errors.quoted.names)
    if not withholds:
        cause += " That concerns only nuisance parameters, and none of the other errors."
    yield Finding("non-Gaussian", cause, cure, withholds, tuple(points), errors=spoiled)


def sparse_realizations(draft: Draft) -> Iterator[Finding]:
    """Points that are scaled to a survey from realizations with too few tracers."""
    inputs = draft.inputs
    sparse = sparse_points(inputs.runs, inputs.regions)
    used = np.intersect1d(sparse, draft.errors.whitening.vector.points)
    if len(used):
        cause = (
            "One realization has too few tracers for the scatter of these points to be scaled to a "
            "larger volume, whose errors may be several times these."
        )
        cure = "Use fewer `subboxes`, larger boxes or more tracers."
        points = tuple(inputs.indices[used].tolist())
        yield Finding("sparse realizations", cause, cure, True, points, lower_limits=True)


def periodic_boxes(draft: Draft) -> Iterator[Finding]:
    """A survey whose errors lack the super-sample covariance."""
    inputs = draft.inputs
    if all(region.super_sample or not region.survey for region in inputs.regions):
        return
    cause = (
        "The errors are for periodic boxes of that total volume. A survey's may be several times "
        "larger, because its mean density is unknown, so these are lower limits."
    )
    remedy = "Separate-universe runs would give a survey's, as the workflow's own sub-boxes do."
    if inputs.runs.source.stands_for:
        remedy = "A matrix for the survey's own volume needs no scaling."
    cure = f"{remedy} If you mean periodic boxes, set `periodic`."
    yield Finding("periodic boxes", cause, cure, True, lower_limits=True)


def shared_nuisance(draft: Draft) -> Iterator[Finding]:
    """A nuisance parameter that several separate volumes share, which is rarely meant."""
    inputs, slopes = draft.inputs, draft.errors.slopes.means.mean
    shared = [
        name
        for name, slope in zip(inputs.parameters, slopes, strict=True)
        if name in inputs.nuisance and len(np.unique(inputs.covariance.blocks[slope != 0])) > 1
    ]
    if shared:
        cause = f"The separate volumes are taken to share one value of {listed(shared)}."
        cure = "If each has its own, give it another name in each, or the errors are too small."
        yield Finding("shared nuisance", cause, cure, False)


def one_seed(draft: Draft) -> Iterator[Finding]:
    """Rows that stand in for seeds. The workflow's own sub-boxes are calibrated as such."""
    inputs, runs = draft.inputs, draft.inputs.runs
    if runs.source.subboxes and runs.source.rows is None:
        return
    lone = []
    for name, unassessed in zip(inputs.parameters, draft.errors.unassessed, strict=True):
        rows = runs.variation(name).realizations
        if len(rows) > 1 and runs.count_seeds(rows) == 1 and not unassessed:
            lone.append(name)
    what = [f"the derivatives for {listed(lone)}"] if lone else []
    if inputs.covariance.box_count == 1:
        what.append("the covariance")
    if what:
        cause = (
            f"There is one seed for {listed(what)}, so its sub-boxes are taken as independent. "
            "If they share noise, the errors are less certain than their intervals say."
        )
        yield Finding("one seed", cause, "A second seed would tell.", False)


def copies(draft: Draft) -> Iterator[Finding]:
    """Rows that were given twice."""
    count = draft.inputs.copies
    if count:
        cause = f"{counted(count, 'realization')} only repeated others, and each was counted once."
        yield Finding("copies", cause, "", False)


def hidden_twins(draft: Draft) -> Iterator[Finding]:
    """Rows of one box, such as its three lines of sight, that have no seed in common."""
    inputs, errors = draft.inputs, draft.errors
    points = errors.whitening.vector.points
    points = points[thinned(len(points), _NUMBERS)]
    aligned = np.flatnonzero(inputs.covariance.aligned)
    fiducial, seeds = take_rows(inputs.covariance.rows, aligned), inputs.covariance.boxes[aligned]
    tables = {"the fiducial": (fiducial[:, points], seeds)}
    for variation in (one for one in inputs.variations if not one.hypercube):
        first, last = variation.cosmologies[0], variation.cosmologies[-1]
        if np.array_equal(first.realizations, last.realizations):
            changes = last.values[:, points] - first.values[:, points]
            tables[listed(variation.parameters)] = changes, inputs.runs.groups[last.realizations]
    for name, (values, labels) in tables.items():
        found = _lagged_correlation(values, labels) if labels.any() else None
        if found:
            cause = (
                f"Rows of {name} that lie {found[0]:,} apart correlate {found[1]:.2f}, as lines of "
                "sight or parts of one box do, but they have different seeds. Counting them as "
                "independent makes the errors too small."
            )
            cure = "Give the rows of one box the same seed."
            yield Finding("correlated rows", cause, cure, True, lower_limits=True)
            return
    share = _share_with_twins(fiducial, seeds, inputs.usable)
    if share > MANY_TWINS:
        cause = (
            f"{share:.0%} of the fiducial rows have a near twin with another seed, as lines of "
            "sight or rounded copies do. Counting them as independent makes the errors too small."
        )
        cure = "Give the rows of one box the same seed, and leave out any copies."
        yield Finding("correlated rows", cause, cure, True, lower_limits=True)


def _share_with_twins(fiducial: Floats, seeds: Ints, usable: Ints) -> float:
    """The share of rows that point the way of another seed's row more closely than chance would."""
    n, points = len(seeds), usable[thinned(len(usable), _TWIN_NUMBERS)]
    values = fiducial[:, points[: n // 4]]
    # Rows of small counts are alike by chance.
    values = values[:, (values == np.median(values, axis=0)).mean(axis=0) < 0.2]
    if values.shape[1] < _NUMBERS:
        return 0.0
    white = (values - values.mean(axis=0)) @ whitener(np.cov(values.T))
    white = divide(white, np.linalg.norm(white, axis=1, keepdims=True))
    rows = thinned(n, _TWIN_ROWS)
    closest = ((white[rows] @ white.T) * (seeds[rows, None] != seeds)).max(axis=1)
    limit = betaincinv(0.5, (max(white.shape[1], 2) - 1) / 2, 1 - 0.02 / n)
    return float((closest**2 > limit).mean())


def _lagged_correlation(values: Floats, labels: Ints) -> tuple[int, float] | None:
    """The lag at which rows with different labels correlate most, if that is beyond doubt."""
    n, residuals = len(values), values - values.mean(axis=0)
    if n < _FEWEST_ROWS or (residuals.std(axis=0) <= 1e-9 * abs(values).max(axis=0)).all():
        return None
    # Signs alone keep a few outlying rows from making a correlation.
    white = residuals @ whitener(residuals.T @ residuals / n)
    white = np.sign(white - np.median(white, axis=0))
    power = abs(np.fft.rfft(white, 2 * n, axis=0)) ** 2
    sums = np.fft.irfft(power.mean(axis=1))[1 : 2 * n // 3]
    for lag in (1 + np.argsort(-sums)[:30]).tolist():
        apart = labels[lag:] != labels[:-lag]
        if apart.sum() > n / 4:
            products = (white[lag:] * white[:-lag])[apart]
            link = np.sin(np.pi / 2 * products.mean())
            if products.mean() > LAG_STANDARD_ERRORS / np.sqrt(products.size) and link > CORRELATED:
                return lag, float(link)
    return None


def unmatched(draft: Draft) -> Iterator[Finding]:
    """Offsets whose rows aren't seed-matched, in a suite in which others are."""
    inputs = draft.inputs
    points = inputs.usable[thinned(len(inputs.usable), _POINTS)]
    best: dict[str, float] = {}  # each cosmology's highest correlation with another
    nearest: dict[str, float] = {}  # and its distance from the nearest, in steps
    # The longest distance over which rows are seen to be matched. A nuisance parameter's rows are
    # of the same boxes, which says nothing of how well other simulations should match.
    reach = {False: 0.0, True: 0.0}
    remeasured: dict[str, bool] = {}
    # A nuisance term's rows are made from the fiducial's, so they say nothing about the suite.
    for variation in (v for v in inputs.runs.variations if v.parameters[0] not in inputs.terms):
        own = [c for c in variation.cosmologies if not c.borrowed][:_MOST_COSMOLOGIES]
        nuisance = variation.parameters[0] in inputs.settings.nuisance
        for one, other in combinations(own, 2):
            link = _correlation(one, other, points)
            if link is None:
                continue
            distance = float(np.linalg.norm((one.offsets - other.offsets) / variation.steps))
            reach[nuisance] = max(reach[nuisance], distance * (link > MATCHED))
            for name in map(variation.describe, (one, other)):
                remeasured[name] = nuisance
                best[name] = max(best.get(name, -1.0), link)
                nearest[name] = min(nearest.get(name, np.inf), distance)
    # A long step can undo the matching by itself.
    near = {name for name, far in nearest.items() if far < 1.01 * min(reach[remeasured[name]], 2)}
    used = [v.describe(c) for v in inputs.variations if not v.hypercube for c in v.cosmologies]
    strays = [name for name in used if name in near and best[name] < UNMATCHED]
    if not strays:
        return
    cause = (
        f"The rows of {listed(strays)} aren't seed-matched: they correlate "
        f"{max(best[name] for name in strays):.2f} with the other offsets, where matched ones "
        f"reach {max(best.values()):.2f}. Their cosmic variance doesn't cancel."
    )
    if draft.errors.precise:
        cause += " That costs only wider intervals, and these are narrow enough."
    cure = "Put the rows of every offset in the same order of seeds."
    yield Finding("unmatched", cause, cure, not draft.errors.precise)


def _correlation(one: CosmologyRuns, other: CosmologyRuns, points: Ints) -> float | None:
    """The mean over the points, in the realizations that both have."""
    _, *rows = np.intersect1d(one.realizations, other.realizations, return_indices=True)
    if len(rows[0]) < _FEWEST_PAIRS:
        return None
    a, b = (c.values[np.ix_(own, points)] for c, own in zip((one, other), rows, strict=True))
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    norms = np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0)
    return float(divide((a * b).sum(axis=0), norms)[norms > 0].mean()) if norms.any() else None
