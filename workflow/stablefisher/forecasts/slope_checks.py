"""Checks of the slopes and the points: long steps, hypercubes, kinks and jitter."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.estimator.compression import nearest, smoothing
from stablefisher.estimator.matrices import divide
from stablefisher.estimator.slopes import MAX_TERMS, count_monomials
from stablefisher.fisher.errors import CorrectedErrors, FitBias, measure
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.result import Finding, posterior
from stablefisher.fisher.runs import Variation
from stablefisher.fisher.slopes import Fit
from stablefisher.fisher.tuning import (
    DISAGREEMENT,
    JITTER_LOSS,
    LOSSY,
    ORDERED,
    OUTSIDE,
    SHAPE_STANDARD_ERRORS,
    TOO_BIASED,
)
from stablefisher.forecasts.selection import Draft
from stablefisher.text.plain import kind_of_reason, listed

_JITTER_CURE = (
    "Measure the statistic so that it varies smoothly, for example with each halo spread over ±½ "
    "particle. If the features are real, as acoustic wiggles in wide bins are, set "
    "`sharp_features`."
)


def one_sided(draft: Draft) -> Iterator[Finding]:
    errors = draft.errors
    biases = [bias for bias in errors.biases if bias.unseen]
    unseen = {name for bias in biases for name in bias.unseen}
    names = [name for name in errors.inputs.parameters if name in unseen]
    if not names:
        return
    cause = (
        f"The runs can't show whether the response to {listed(names)} bends. The steps go one "
        "way only, so a bend would bias the slope in proportion to the step."
    )
    # Parameters that runs move together share one fit.
    together = errors.inputs.runs.variation(names[0]).parameters
    lines = ", ".join(f"{name}: line" for name in together)
    cure = (
        "Add runs on the other side, or at twice the step. If you know the response to be "
        f"straight, say so with `derivative: {{{lines}}}`."
    )
    variation = errors.inputs.runs.variation(names[0])
    if variation.hypercube:
        cause, cure = _too_few_cosmologies(variation)
    check = "few cosmologies" if variation.hypercube else "one-sided"
    spoiled = (_total(errors, biases) > TOO_BIASED) | ~errors.every.known
    finding = _finding(errors, check, cause, cure, spoiled)
    if not finding.withholds:
        finding = replace(
            finding, cause=f"{cause} That costs only wider intervals, which allow for it."
        )
    yield finding


def _too_few_cosmologies(hypercube: Variation) -> tuple[str, str]:
    """The cause and the cure."""
    terms = sum(count_monomials(len(hypercube.parameters), order) for order in (1, 2, 3))
    cause = (
        f"A cubic in {listed(hypercube.parameters)} can't be fitted to the hypercube's "
        f"{len(hypercube.varied):,} cosmologies. Over a wide range, its terms may bias the slopes."
    )
    cure = f"It needs more than {2 * terms:,} cosmologies that fill the range."
    if terms > MAX_TERMS:
        cure = f"It has {terms:,} terms, and the limit is {MAX_TERMS}."
    return cause, f"{cure} If you know a `line` or a `quadratic` to do, name it in `derivative`."


def long_steps(draft: Draft) -> Iterator[Finding]:
    errors = draft.errors
    biases = [bias for bias in errors.biased if not bias.unseen]
    if not biases:
        return
    total = _total(errors, [bias for bias in errors.biases if not bias.unseen])
    worst = np.argmax(total * np.isin(errors.every.names, errors.quoted.names))
    names = dict.fromkeys(name for bias in biases for name in bias.parameters)
    size = f"{total[worst]:.0%}" if total[worst] < 1 else "a factor of two or more"
    wide = all(bias.variation.hypercube for bias in biases)
    where = "the hypercube's range" if wide else "the steps"
    cause = (
        f"The response bends over {where} in {listed(names)}, which could bias the error on "
        f"{errors.every.names[worst]} by {size}. The intervals allow for that."
    )
    cure = "Add runs at half of those steps, so that a higher order can be fitted."
    if set(names) <= set(errors.inputs.nuisance):
        cure = "Use a shorter step."
    elif wide:
        cure = _cure_for_hypercubes(biases)
    elif any(bias.allowance.raisable and bias.fits[0].stencil != "auto" for bias in biases):
        cure = "Use `derivative: auto`, or add runs at half of those steps."
    elif all(bias.allowance.raisable for bias in biases):
        cure = "Add seeds at the shorter of those steps, so that a higher order can be fitted."
    elif any(c.borrowed for bias in biases for c in bias.variation.cosmologies):
        cure += " If the fiducial has other initial conditions, give runs like these at offset 0."
    yield _finding(errors, "steps", cause, cure, total > TOO_BIASED)


def _cure_for_hypercubes(biases: Sequence[FitBias]) -> str:
    near = "seed-matched runs a short step to either side of the fiducial, in each parameter"
    if any(bias.allowance.raisable and bias.fits[0].stencil != "auto" for bias in biases):
        return f"Use `derivative: auto`, or add {near}."
    if all(bias.allowance.raisable or bias.allowance.design.next_terms for bias in biases):
        return f"Add cosmologies, so that a higher order can be fitted, or else {near}."
    return f"No higher order can be fitted, so add {near}."


def _total(errors: CorrectedErrors, biases: Sequence[FitBias]) -> Floats:
    """The share by which those biases together could change each error."""
    chosen = np.array([bias in biases for bias in errors.biases], dtype=bool)
    return np.linalg.norm(errors.every.biases[:, chosen], axis=1)


def _finding(errors: CorrectedErrors, check: str, cause: str, cure: str, spoiled: Bools) -> Finding:
    """It withholds the verdict if it spoils an error that is to be quoted."""
    names = tuple(compress(errors.every.names, spoiled))
    withholds = not set(names).isdisjoint(errors.quoted.names)
    if errors.precise and not withholds:
        cure = ""
    return Finding(check, cause, cure, withholds, errors=names)


def outside(draft: Draft) -> Iterator[Finding]:
    """A fiducial value that the runs don't reach, as when two columns are taken for each other."""
    for variation in (one for one in draft.inputs.variations if one.hypercube):
        low, high = variation.extent
        beyond = np.maximum(low, -high) / (high - low)
        if beyond.max() <= OUTSIDE:
            continue
        worst = beyond.argmax()
        name = variation.parameters[worst]
        centre = draft.inputs.settings.fiducial_values.get(name, 0.0)
        cause = (
            f"The fiducial lies outside the hypercube: {name} is {centre:g} there, and runs from "
            f"{centre + low[worst]:.3g} to {centre + high[worst]:.3g}. The slopes are extrapolated."
        )
        cure = "Check the fiducial values, and which column holds which parameter."
        yield Finding("outside", cause, cure, True)


def disagreement(draft: Draft) -> Iterator[Finding]:
    """A hypercube whose fit, at the fiducial values, is far from the fiducial boxes' mean."""
    inputs = draft.inputs
    usable = np.isin(np.arange(len(inputs.coordinates)), inputs.usable)
    for fits in draft.errors.slopes.fits:
        if not fits[0].variation.hypercube or fits[0].design.model is None:
            continue
        gaps, doubts = np.hstack([_gaps(inputs, fit) for fit in fits])
        far = usable & (abs(gaps) - doubts > DISAGREEMENT)
        if not far.any():
            continue
        worst = np.argmax(abs(gaps) * far)
        cause = (
            "The hypercube disagrees with its fiducial boxes. At the fiducial values, its fit "
            f"misses their mean in {far.sum():,} of {usable.sum():,} points, and in "
            f"{inputs.names.in_words([inputs.indices[worst]])} by {abs(gaps[worst]):,.0f} times "
            "their scatter. Their covariance may then not be the hypercube's."
        )
        cure = (
            "Check that both have the same resolution, redshift, tracers and units, that the "
            "fiducial values are right, and that each row of parameters belongs to its run."
        )
        yield Finding("disagreement", cause, cure, True, tuple(inputs.indices[far].tolist()))


def _gaps(inputs: Inputs, fit: Fit) -> Floats:
    """(2, points) the fit less the fiducial mean, and its doubt, in units of the scatter."""
    response, design, mean = fit.response, fit.design, inputs.covariance.mean[fit.columns]
    varied = design.x.any(axis=1)
    means = response.means[varied]
    centroid = (mean * np.log(means / mean) if response.logarithmic else means - mean).mean(axis=0)

    # The fit at the fiducial is the mean over the cosmologies, less the mean of each of its terms.
    def mean_of_terms(order: int) -> Floats:
        each = design.coefficients(order).items()
        return np.sum([weights @ design.terms[n][varied].mean(axis=0) for n, weights in each], 0)

    orders = list(design.ladder)[-2:]
    terms = response.sums(np.column_stack([mean_of_terms(order) for order in orders]))
    scatter = response.residuals[varied[design.cosmology]].std(axis=0)
    noise = np.sqrt((terms.residuals[:, -1] ** 2).sum(axis=0) + scatter**2 / len(means))
    # What the fit leaves out may be as large as its scatter, or as the change by its last step.
    doubt = SHAPE_STANDARD_ERRORS * noise + np.maximum(np.ptp(terms.mean, axis=0), 2 * scatter)
    found = np.array([centroid - terms.mean[-1], doubt])
    return divide(found, inputs.covariance.scatter[fit.columns])


def false_match(draft: Draft) -> Iterator[Finding]:
    """Seeds that were equal in number only."""
    link = draft.inputs.runs.false_match
    if link is not None:
        cause = (
            f"The hypercube's runs correlate {link:z.2f} with others of the same seed number, so "
            "each was taken to have initial conditions of its own."
        )
        yield Finding("own seeds", cause, "", False)


def jitter(draft: Draft) -> Iterator[Finding]:
    """A result that hangs on differences between neighbouring points.

    Whole particle counts that alias against fixed bins give such jitter. It is the same in every
    seed, so no estimate of the noise sees it, but it breaks degeneracies that are real.
    """
    errors, inputs = draft.errors, draft.inputs
    sigma, curves = errors.estimate.sigma, _curves(inputs)
    # An error that noise leaves without an upper limit can't be said to hang on anything else.
    bounded = np.isfinite(sigma if errors.unassessed.any() else errors.noise_interval[:, 1])
    if inputs.settings.sharp_features or not bounded.any() or not curves:
        return
    smooth = errors.slopes.means.transformed(partial(_smoothed, inputs, curves))
    *_, debiased = measure(inputs, errors.unweighted, smooth, (), tails=False)
    # The most that the smooth slopes could say, so that noise alone raises no alarm.
    moments = debiased.mode_moments
    left = np.maximum(moments.information, 0)
    least = posterior(debiased.with_modes(moments.bound(left, +1))).sigma
    loss = divide(np.where(bounded, least, 0), np.where(bounded, sigma, 1))
    if np.isnan(inputs.coordinates[errors.whitening.vector.points]).all():
        before, after = (np.diag(one.regularised) for one in (errors.debiased, debiased))
        loss = loss * (before < ORDERED**2 * after).all()
    # With few points to each parameter, what tells the parameters apart can't be very smooth.
    enough = sum(map(len, curves)) >= 2 * len(sigma) + 2
    hangs = loss > JITTER_LOSS * (1 if enough else 2)
    if not hangs.any():
        yield from _beside_kinks(draft, bounded)
        return
    worst = np.argmax(np.where(hangs, loss, 0))
    smoothed = posterior(debiased.with_modes(left)).sigma[worst]
    cause = (
        "The result hangs on point-to-point jitter: with each slope averaged with its neighbours', "
        f"the error on {inputs.parameters[worst]} goes from {sigma[worst]:.2g} to "
        f"{f'{smoothed:.2g}' if np.isfinite(smoothed) else 'unbounded'}, and the truth may be far "
        "larger. Masses that are whole particles do this to counts in fixed bins."
    )
    yield Finding("jitter", cause, _JITTER_CURE, True, lower_limits=True)


def _beside_kinks(draft: Draft, bounded: Bools) -> Iterator[Finding]:
    """Counts that jump across a bin's edge leave a kink on one side, and may bias the other."""
    errors, kinks = draft.errors, np.array(list(draft.selector.kinks), dtype=np.int64)
    beside = np.intersect1d(_beside(errors.inputs, kinks), errors.whitening.vector.points)
    other = draft.selector.without(beside) if len(beside) else None
    if other is None:
        return
    sigma = errors.estimate.sigma
    loss = divide(np.where(bounded, other.noise_interval[:, 0], 0), np.where(bounded, sigma, 1))
    if loss.max() > JITTER_LOSS:
        cause = (
            "The result hangs on point-to-point jitter: without the points next to a kink, the "
            f"error on {errors.inputs.parameters[loss.argmax()]} is at least {loss.max():.2g} "
            "times as large. Masses that are whole particles do this to counts in fixed bins."
        )
        points = tuple(errors.inputs.indices[beside].tolist())
        yield Finding("jitter", cause, _JITTER_CURE, True, points, lower_limits=True)


def _curves(inputs: Inputs) -> list[Ints]:
    """Stretches of neighbours. A statistic without coordinates is taken in its order."""
    curves = []
    for name, each in inputs.curves.items():
        own = [curve.points for curve in each]
        unplaced = np.isnan(inputs.coordinates[inputs.blocks[name]]).all()
        curves += [np.concatenate(own)] if unplaced else own
    return [curve for curve in curves if len(curve) > 2]


def _beside(inputs: Inputs, points: Ints) -> Ints:
    """The points that are one step from any of those."""
    beside = []
    for block in inputs.blocks.values():
        own, scattered = np.intersect1d(points, block), inputs.scattered(block)
        if scattered is None or not len(own):
            beside += [own - 1, own + 1]
        else:
            near = nearest(scattered, 1 + 2 * scattered.shape[1])
            beside.append(block[near[own - block[0], 1:]].ravel())
    return np.concatenate(beside)


def _smoothed(inputs: Inputs, curves: list[Ints], rows: Floats) -> Floats:
    """Rows (n, D) with each point averaged with its neighbours, in units of their scatter.

    Along one coordinate, the weights are ¼, ½ and ¼.
    """
    smooth = rows.copy()
    for curve in curves:
        scatter, coordinates = inputs.covariance.scatter[curve], inputs.scattered(curve)
        values = rows[:, curve] / scatter
        if coordinates is None:
            values = values + np.diff(np.diff(values), prepend=0, append=0) / 4
        else:
            values = values @ smoothing(coordinates).T
        smooth[:, curve] = values * scatter
    return smooth


def kinks(draft: Draft) -> Iterator[Finding]:
    """Points with a kink. Selections leave them out, but given points are used as they are."""
    used = np.intersect1d(draft.errors.whitening.vector.points, list(draft.selector.kinks))
    if not len(used):
        return
    points = draft.inputs.indices[used.astype(np.int64)].tolist()
    cause = (
        f"The response has a kink in {draft.inputs.names.in_words(points)}, as at the edge of a "
        "sample. A difference across a kink is no derivative."
    )
    cure = "Leave that out of `points`."
    yield Finding("kink", cause, cure, True, tuple(points), lower_limits=True)


def lossy_selection(draft: Draft) -> Iterator[Finding]:
    """A selection of the user's that loses much of what the statistic knows."""
    errors, settings = draft.errors, draft.inputs.settings
    if settings.selection == "auto" and settings.points is None:
        return
    default = draft.selector.select("auto")
    sigma, best = errors.estimate.sigma, default.estimate.sigma
    high = np.where(default.unassessed.any(), best, default.noise_interval[:, 1])
    worse = (sigma > LOSSY * best) & (sigma > high)
    if worse.any():
        worst = np.argmax(np.where(worse, sigma, 0) / np.nan_to_num(best))
        name, ratio = errors.inputs.parameters[worst], sigma[worst] / best[worst]
        how = f"{ratio:.2g} times as large as" if np.isfinite(ratio) else "unbounded, against"
        cause = (
            f"These points lose much of what the statistic knows: the error on {name} is {how} "
            f"the {best[worst]:.2g} of the default selection."
        )
        key = "selection" if settings.points is None else "points"
        yield Finding("selection", cause, f"Leave `{key}` unset to use it.", False)


def set_aside(draft: Draft) -> Iterator[Finding]:
    """Points that the forecast could not use. Its errors are those of the other points."""
    reasons = draft.set_aside
    if not reasons:
        return
    total = len(draft.inputs.indices)
    by_kind = defaultdict(list)
    for point in sorted(reasons):
        by_kind[kind_of_reason(reasons[point])].append(point)
    groups = "; ".join(
        f"{draft.inputs.names.in_words(points)} as {kind}" for kind, points in by_kind.items()
    )
    cause = f"The errors are without {len(reasons)} of the {total} points. Set aside: {groups}."
    kinked = any(kind.startswith("kinked") for kind in by_kind)
    cure = "Runs at shorter steps would show if a kink is only a bend." if kinked else ""
    yield Finding("set aside", cause, cure, False, tuple(sorted(reasons)))
