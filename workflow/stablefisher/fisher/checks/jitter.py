"""A result that hangs on differences between neighbouring points.

Whole particle counts that alias against fixed bins give such jitter. It is the same in every seed,
so no estimate of the noise sees it, but it breaks degeneracies that are real.
"""

from collections.abc import Iterator

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.fisher.checks.draft import Draft
from stablefisher.fisher.estimate.debiased import DebiasedFisher
from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.matrices import along, divide, posterior
from stablefisher.fisher.neighbours import nearest, smoothing
from stablefisher.fisher.result import Finding
from stablefisher.fisher.slopes.bias import SlopeBias
from stablefisher.fisher.tuning import JITTER_LOSS, LESSER_JITTER_LOSS, ORDERED, ROUGH_BEND

_CURE = (
    "Measure the statistic so that it varies smoothly, for example with each halo spread over ±½ "
    "particle. If the features are real, as acoustic wiggles in wide bins are, set "
    "`sharp_features`."
)


def jitter(draft: Draft) -> Iterator[Finding]:
    errors, inputs = draft.errors, draft.inputs
    sigma, curves = errors.estimate.sigma, _curves(inputs)
    # An error that noise leaves without an upper limit can't be said to hang on anything else.
    bounded = np.isfinite(sigma if errors.unassessed.any() else errors.noise_interval[:, 1])
    if inputs.settings.sharp_features or not bounded.any() or not curves:
        return
    rough = _Roughness(inputs, curves)
    smooth = errors.slopes.means.transformed(lambda rows: rows - rough(rows))
    debiased = DebiasedFisher(errors.whitening, smooth)
    # The most that the smooth slopes could say, so that noise alone raises no alarm.
    moments = debiased.mode_moments
    left = np.maximum(moments.information, 0)
    least = posterior(debiased.assemble(moments.bound(left, +1))).sigma
    loss = divide(np.where(bounded, least, 0), np.where(bounded, sigma, 1))
    if np.isnan(inputs.coordinates[errors.whitening.vector.points]).all():
        before, after = (np.diag(one.regularised) for one in (errors.debiased, debiased))
        loss = loss * (before < ORDERED**2 * after).all()
    # With few points to each parameter, what tells the parameters apart can't be very smooth.
    enough = sum(map(len, curves)) >= 2 * len(sigma) + 2
    hangs = loss > JITTER_LOSS * (1 if enough else 2)
    if not hangs.any() and (loss > LESSER_JITTER_LOSS).any():
        hangs = (loss > LESSER_JITTER_LOSS) & (_rough_bends(errors, rough) > ROUGH_BEND)
    if not hangs.any():
        yield from _beside_kinks(draft, bounded)
        return
    worst = np.argmax(np.where(hangs, loss, 0))
    smoothed = posterior(debiased.assemble(left)).sigma[worst]
    cause = (
        "The result hangs on point-to-point jitter: with each slope averaged with its neighbours', "
        f"the error on {inputs.parameters[worst]} goes from {sigma[worst]:.2g} to "
        f"{f'{smoothed:.2g}' if np.isfinite(smoothed) else 'unbounded'}, and the truth may be far "
        "larger. Masses that are whole particles do this to counts in fixed bins."
    )
    yield Finding("jitter", cause, _CURE, True, lower_limits=True)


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
        yield Finding("jitter", cause, _CURE, True, points, lower_limits=True)


def _curves(inputs: Inputs) -> list[Ints]:
    """Stretches of neighbours. A statistic without coordinates is taken in its order."""
    curves = []
    for name, own in inputs.curves.items():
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


class _Roughness:
    """What smoothing takes from rows (n, D), with each point in units of its scatter.

    Along one coordinate, it is an average with weights ¼, ½, ¼.
    """

    def __init__(self, inputs: Inputs, curves: list[Ints]) -> None:
        self._scatter, self._curves = inputs.covariance.scatter, curves
        self._smoothings = [x if x is None else smoothing(x) for x in map(inputs.scattered, curves)]

    def __call__(self, rows: Floats) -> Floats:
        rough = np.zeros_like(rows)
        for curve, matrix in zip(self._curves, self._smoothings, strict=True):
            values = rows[:, curve] / self._scatter[curve]
            if matrix is None:
                lost = np.diff(np.diff(values), prepend=0, append=0) / -4
            else:
                lost = values - values @ matrix.T
            rough[:, curve] = lost * self._scatter[curve]
        return rough


def _rough_bends(errors: CorrectedErrors, rough: _Roughness) -> Floats:
    """(p,) the rough part of the response's bends, over the slope that sets each error."""

    def view(columns: slice, rows: Floats) -> Floats:
        full = np.zeros((len(rows), len(errors.inputs.coordinates)))
        full[:, columns] = rows
        return errors.whitening(rough(full))

    squares = np.zeros(len(errors.inputs.parameters))
    for bias in errors.biases:
        bends = SlopeBias(bias.fits, view, errors.inputs.parameters)
        squares += bends.highest_terms(errors.marginal_directions(bias.fits[0])) ** 2
    raw = along(errors.debiased.noise.raw, errors.debiased.marginal_directions)
    return np.sqrt(divide(squares, raw))
