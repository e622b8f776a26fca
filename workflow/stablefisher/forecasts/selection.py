"""From checked inputs to corrected errors, for each way of selecting the vector."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from stablefisher.arrays import Ints
from stablefisher.errors import InputError
from stablefisher.estimator.choice import MOST_PICKED, Chosen, Search, best, joined
from stablefisher.estimator.compression import (
    COMPRESSIONS,
    Part,
    Vector,
    Whitening,
    modes,
    share_among,
)
from stablefisher.estimator.derivative_noise import Means
from stablefisher.estimator.estimate import DebiasedFisher, Half, Trial
from stablefisher.estimator.matrices import divide
from stablefisher.estimator.slopes import View
from stablefisher.estimator.tuning import PICKED_CAUTION
from stablefisher.fisher.errors import CorrectedErrors, halves, measure
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.points import even_points, usual_size
from stablefisher.fisher.slopes import find_kinks, fitted, straight_lines
from stablefisher.fisher.tuning import FULLEST, PAPER_POINTS
from stablefisher.forecasts.held_out import Shapes
from stablefisher.paper.derivatives import Axes, axes_of
from stablefisher.paper.selection import paper_points

_SIZES = (2, 3, 4, 6, 8, 12, 18, 26, 40, 64, 128, 256, 512, 1024, 2048)


class Chooser:
    """The candidate vectors of one suite and its slopes, and the best of them."""

    def __init__(self, inputs: Inputs, slopes: Means) -> None:
        self.inputs, self.slopes, self.halves = inputs, slopes, halves(inputs, slopes)
        self._measured: dict[Vector, DebiasedFisher] = {}
        self._candidates: dict[str, list[Chosen]] = {}

    def automatic(self, most: float = np.inf) -> Chosen:
        """Each statistic's own best vector, end to end, with at most so many numbers if it can."""
        regions = self.inputs.by_region
        return joined([self._of_region(region, most / len(regions)) for region in regions])

    def informative(self) -> Chosen:
        """Picked points alone: `selection: information`."""
        return joined([best(self._picked(one), self.trials) for one in self.inputs.by_region])

    def trials(self, chosen: Chosen) -> list[Trial]:
        """Each half's vector, as all realizations measure it."""
        return list(map(self.trial, chosen.on_halves, self.halves))

    def trial(self, vector: Vector, half: Half) -> Trial:
        if vector not in self._measured:
            whitening = Whitening(self.inputs.covariance.matrix, vector)
            *_, self._measured[vector] = measure(self.inputs, whitening, self.slopes, (), False)
        return Trial(self._measured[vector], half)

    def _of_region(self, region: Inputs, most: float) -> Chosen:
        for name in region.curves:
            if name not in self._candidates:  # a shorter rival is chosen among the same ones
                self._candidates[name] = self._of_statistic(name)
        each = [self._candidates[name] for name in region.curves]
        if len(each) == 1:
            return best(_within(each[0], most), self.trials)
        # Where a statistic shows nothing, its candidates tie, and the shortest adds least noise.
        each = [sorted(candidates, key=lambda one: one.size) for candidates in each]
        parts = [best(candidates, self.trials) for candidates in each]

        # The statistics share one covariance, which must keep some of its freedom.
        most = min(most, FULLEST * region.covariance.realizations)
        limit = max(part.size for part in parts)
        while limit > 1 and sum(part.size for part in parts) > most:
            limit = min(limit, max(part.size for part in parts)) - 1
            parts = [best(_within(candidates, limit), self.trials) for candidates in each]

        candidates = [joined(parts)]
        if len(region.usable) <= most:
            candidates.insert(0, self._fixed(region.vector_of(region.usable, "all")))
        if candidates[-1].size > region.covariance.longest:
            candidates = self._picked(region)
        return best(candidates, self.trials)

    def _of_statistic(self, name: str) -> list[Chosen]:
        """Its candidates: each compression, and picked points if few points have neighbours."""
        own = self.inputs.only([name])
        parts = (part for part in _compressed(own, name) if part.size <= own.covariance.longest)
        found = [self._fixed(Vector((part,), len(own.coordinates))) for part in parts]
        if not found:
            return self._picked(own)
        if not share_among(own.curves[name], len(own.usable) // 2):
            found += self._picked(own, fewer_than=len(own.usable))
        return found

    def _fixed(self, vector: Vector) -> Chosen:
        return Chosen(vector, [vector] * len(self.halves))

    def _picked(self, inputs: Inputs, fewer_than: float = np.inf) -> list[Chosen]:
        """For each size, points that are spread evenly, and points that are searched for."""
        sizes = [size for size in _picked_sizes(inputs) if size < fewer_than]
        if not sizes:
            return []
        search = partial(
            Search, inputs.covariance, self.slopes, inputs.usable, partial(even_points, inputs)
        )
        searches, found = [search(half) for half in (None, *self.halves)], []
        for size in sizes:
            found.append(self._fixed(inputs.vector_of(even_points(inputs, size), "picked")))
            if size < len(inputs.usable):
                vector, *others = (inputs.vector_of(one.pick(size), "picked") for one in searches)
                found.append(Chosen(vector, others, PICKED_CAUTION))
        return found


def _within(candidates: Sequence[Chosen], most: float) -> list[Chosen]:
    """Those of at most so many numbers, or else the shortest."""
    most = max(most, min(candidate.size for candidate in candidates))
    return [candidate for candidate in candidates if candidate.size <= most]


def _compressed(inputs: Inputs, statistic: str) -> Iterator[Part]:
    """One statistic in each way and size."""
    length = len(inputs.usable)
    # With barely more numbers than parameters, a vector is quiet only because it is blind.
    p = len(inputs.parameters)
    fewest = max(p, min(2 * p, int(inputs.covariance.realizations) // 3))
    sizes = [length, *(size for size in reversed(_SIZES) if fewest <= size < length)]
    for way in COMPRESSIONS if inputs.covariance.compressible else COMPRESSIONS[:1]:
        yield from filter(None, (way(inputs.curves[statistic], size) for size in sizes))


def _picked_sizes(inputs: Inputs) -> list[int]:
    """From the largest down. They double from the paper's number, unless the user gave one."""
    usable, fullest = len(inputs.usable), int(FULLEST * inputs.covariance.realizations)
    sizes = [min(usual_size(inputs), usable)]
    largest = inputs.affordable(min(usable, fullest, MOST_PICKED))
    while inputs.settings.n_points is None and sizes[-1] < largest:
        sizes.append(min(2 * sizes[-1], largest))
    return sizes[::-1]


class Selector:
    """The slopes of a suite, from which forecasts with any selection are made."""

    def __init__(self, inputs: Inputs) -> None:
        lines = straight_lines(inputs)
        self.kinks = find_kinks(inputs, lines)
        self.with_kinks, self.inputs = inputs, inputs.without(self.kinks)
        if not len(self.inputs.usable):
            raise InputError("no point is usable: all are constant, saturated or kinked")
        self.slopes = fitted(self.inputs, lines, _views(self.inputs))
        self._made: dict[str, CorrectedErrors] = {}
        # Nothing is chosen with an eye on these, so that a prior can only narrow the errors.
        self._blind = replace(self.inputs, prior=0 * inputs.prior, derived={})

    def select(self, selection: str) -> CorrectedErrors:
        """The forecast with `auto`, `all`, `paper` or `information`."""
        if selection not in self._made:
            self._made[selection] = self._select(selection, self._blind)
        return self._made[selection]

    def given(self, points: Ints, kind: str = "given") -> CorrectedErrors:
        """The forecast from points that were chosen without looking at the derivatives."""
        whitening = self._whitened(self.inputs.vector_of(points, kind))
        errors = CorrectedErrors(self._blind, whitening, self.slopes)
        return self._with_priors(_least_biased(errors))

    def without(self, points: Ints) -> CorrectedErrors | None:
        """The default forecast if those points are set aside, or None if no other is usable."""
        inputs = self._blind.without(dict.fromkeys(points.tolist(), "excluded"))
        return self._select("auto", inputs) if len(inputs.usable) else None

    def _select(self, selection: str, inputs: Inputs) -> CorrectedErrors:
        if selection == "all":
            return self.given(inputs.usable, "all")
        chooser = Chooser(inputs, self.slopes.means)
        if selection == "paper":
            vector, trials = self._papers_vector(self._axes), self._papers_trials(chooser)
        else:
            chosen = chooser.automatic() if selection == "auto" else chooser.informative()
            vector, trials = chosen.vector, chooser.trials(chosen)
        errors = _least_biased(CorrectedErrors(inputs, self._whitened(vector), self.slopes, trials))

        if selection == "auto" and errors.biased and not errors.precise:
            # A bias, like noise, lies mostly in the finer detail of a statistic.
            shorter = chooser.automatic(most=vector.size - 1)
            whitening, trials = self._whitened(shorter.vector), chooser.trials(shorter)
            rival = CorrectedErrors(inputs, whitening, self.slopes, trials)
            if _width(rival) < _width(errors) and _agrees(rival, errors):
                errors = rival
        return self._with_priors(errors)

    def _whitened(self, vector: Vector) -> Whitening:
        return Whitening(self.inputs.covariance.matrix, vector)

    def _with_priors(self, errors: CorrectedErrors) -> CorrectedErrors:
        if not self.inputs.prior.any() and not self.inputs.derived:
            return errors
        inputs = replace(errors.inputs, prior=self.inputs.prior, derived=self.inputs.derived)
        return CorrectedErrors(inputs, errors.unweighted, errors.slopes, errors.trials)

    @cached_property
    def _axes(self) -> Axes:
        axes = axes_of(self.with_kinks)
        if not axes:
            raise InputError("`selection: paper` needs runs that move each parameter alone")
        return axes

    def _papers_trials(self, chooser: Chooser) -> list[Trial]:
        """The paper's points on each half, with the default cuts where the user's leave none."""
        same = self.inputs.settings.model_copy(update={"n_points": usual_size(self.with_kinks)})
        default = same.model_copy(update={"z_max": None, "lines": {}, "search": "stride"})
        trials = []
        for half in chooser.halves:
            part = self._on(half)
            if not len(part.inputs.usable):
                continue
            for settings in (same, default):
                with suppress(InputError):
                    axes = replace(part, inputs=replace(part.inputs, settings=settings))
                    trials.append(chooser.trial(self._papers_vector(axes), half))
                    break
        return trials

    def _papers_vector(self, axes: Axes) -> Vector:
        points = np.setdiff1d(paper_points(axes)[0], list(self.kinks))
        if not len(points):
            raise InputError("all the points of `selection: paper` are kinked; use another")
        return self.inputs.vector_of(points, "paper")

    def _on(self, half: Half) -> Axes:
        """The runs along the axes in one half. A mean derivative belongs to every half."""
        derivatives = {}
        for name, slopes in self._axes.derivatives.items():
            fit = self.slopes.of(name)[0]
            chosen = fit.variation.run_realizations[half.seeds[fit.design.groups]]
            rows = np.flatnonzero(np.isin(slopes.realizations, chosen))
            derivatives[name] = slopes.take(rows) if len(rows) else slopes
        inputs = self.with_kinks.with_fiducial(np.flatnonzero(half.fiducial))
        return Axes(inputs.for_paper, derivatives)


def _least_biased(errors: CorrectedErrors) -> CorrectedErrors:
    """With the next order for the fits whose bias costs the intervals more than its noise would."""
    raisable = (bias for bias in errors.biased if bias.allowance.raisable)
    biased = [fit for bias in raisable for fit in bias.fits if fit.stencil == "auto"]
    if not biased:
        return errors
    raised = CorrectedErrors(
        errors.inputs, errors.unweighted, errors.slopes.raised(biased), errors.trials
    )
    return raised if _width(raised) < _width(errors) else errors


def _width(errors: CorrectedErrors) -> float:
    """That of the widest interval, from 0 for none to 1 for one without an upper end."""
    low, high = errors.interval.T
    measurable = np.isfinite(low)
    ratios = divide(low[measurable], high[measurable], 1.0)
    return float(1 - ratios.min(initial=1.0))


def _agrees(rival: CorrectedErrors, errors: CorrectedErrors) -> bool:
    """Whether a rival's marginal and conditional errors lie within the intervals of those."""
    axes = np.eye(len(errors.interval))
    sigma = np.append(rival.estimate.sigma, rival.conditional(axes)[0])
    low, high = np.vstack([errors.interval, errors.conditional(axes)[1]]).T
    return bool(((low <= sigma) & (sigma <= high)).all())


def _views(inputs: Inputs) -> dict[str, View]:
    """A few numbers of each statistic, in which to look for curvature before choosing a vector."""
    views: dict[str, View] = {}
    size = inputs.affordable(min(PAPER_POINTS, int(inputs.covariance.realizations) // 4))
    for name, curves in inputs.curves.items():
        part = modes(curves, size) if inputs.covariance.compressible else None
        if not part or part.size > inputs.covariance.longest:
            part = Part("even", even_points(inputs.only([name]), size))
        vector = Vector((part,), len(inputs.coordinates))
        block = inputs.blocks[name]
        views[name] = Whitening(inputs.covariance.matrix, vector).view(
            slice(block[0], block[-1] + 1)
        )
    return views


@dataclass(frozen=True)
class Draft:
    """The errors that are to be reported, and the means to make other forecasts of the suite."""

    errors: CorrectedErrors
    selector: Selector

    @property
    def inputs(self) -> Inputs:
        return self.errors.inputs

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.errors)

    @cached_property
    def without_outlying(self) -> CorrectedErrors | None:
        """The forecast without the points that make an estimate far from Gaussian, if any do."""
        return self.selector.without(self.shapes.outlying) if len(self.shapes.outlying) else None

    @cached_property
    def set_aside(self) -> dict[int, str]:
        """Why each point that the forecast could not use was left out, by the user's index."""
        given, whitening = self.inputs.settings.points, self.errors.whitening
        offered = {*whitening.vector.points.tolist(), *(given or ())}
        unused = sorted(offered.difference(whitening.used.tolist()))
        dependent = dict.fromkeys(unused, "fixed by earlier points")
        # Given points are used even if they are kinked.
        inputs = self.selector.inputs if given is None else self.selector.with_kinks
        return inputs.by_index(dependent | inputs.set_aside)
