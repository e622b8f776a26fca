"""From checked inputs to corrected errors, for each way of selecting the vector."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from stablefisher.arrays import Ints
from stablefisher.errors import InputError
from stablefisher.fisher.compression.choice import Chooser
from stablefisher.fisher.compression.holdout import Half, halves
from stablefisher.fisher.compression.spread import even_points, usual_size
from stablefisher.fisher.compression.vector import Vector
from stablefisher.fisher.compression.ways import Modes
from stablefisher.fisher.estimate.debiased import DebiasedFisher
from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.estimate.optimism import Trial
from stablefisher.fisher.estimate.whitening import Whitening
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.matrices import divide
from stablefisher.fisher.paper.derivatives import Axes, axes_of
from stablefisher.fisher.paper.estimate import paper_points
from stablefisher.fisher.slopes.fit import find_kinks, fit_slopes, responses
from stablefisher.fisher.slopes.means import Means
from stablefisher.fisher.slopes.order import View
from stablefisher.fisher.tuning import FIRST_VIEW_SIZE


class Selector:
    """The slopes of a suite, from which forecasts with any selection are made."""

    def __init__(self, inputs: Inputs) -> None:
        measured = responses(inputs)
        self.kinks = find_kinks(inputs, measured)
        self.with_kinks, self.inputs = inputs, inputs.without(self.kinks)
        if not len(self.inputs.usable):
            raise InputError("no point is usable: all are constant, saturated or kinked")
        self.slopes = fit_slopes(self.inputs, measured, _first_views(self.inputs))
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
        whitening = Whitening(self._blind, Vector.of_points(self.inputs, points, kind))
        errors = CorrectedErrors(whitening, self.slopes.retested(_views(whitening)))
        return self._with_priors(_least_biased(errors))

    def without(self, points: Ints) -> CorrectedErrors | None:
        """The default forecast if those points are set aside, or None if no other is usable."""
        inputs = self._blind.without(dict.fromkeys(points.tolist(), "excluded"))
        return self._select("auto", inputs) if len(inputs.usable) else None

    def _with_priors(self, errors: CorrectedErrors) -> CorrectedErrors:
        if not self.inputs.prior.any() and not self.inputs.derived:
            return errors
        inputs = replace(errors.inputs, prior=self.inputs.prior, derived=self.inputs.derived)
        whitening = Whitening(inputs, errors.whitening.vector)
        return CorrectedErrors(whitening, errors.slopes, errors.trials)

    def _select(self, selection: str, inputs: Inputs) -> CorrectedErrors:
        if selection == "all":
            return self.given(inputs.usable, "all")
        chooser = Chooser(inputs, self.slopes.means)
        whitening, trials = self._choose(selection, chooser)
        # A closer look may show that the slopes bend, and then the choice is made once more.
        slopes = self.slopes.retested(_views(whitening))
        if slopes is not self.slopes:
            chooser = Chooser(inputs, slopes.means)
            whitening, trials = self._choose(selection, chooser)
        errors = _least_biased(CorrectedErrors(whitening, slopes, trials))
        if selection == "auto" and errors.biased and not errors.precise:
            # A bias, like noise, lies mostly in the finer detail of a statistic.
            shorter = chooser.automatic(most=whitening.vector.size - 1)
            rival = CorrectedErrors(
                Whitening(inputs, shorter.vector), slopes, chooser.trials(shorter)
            )
            if _width(rival) < _width(errors) and _agrees(rival, errors):
                errors = rival
        return self._with_priors(errors)

    def _choose(self, selection: str, chooser: Chooser) -> tuple[Whitening, list[Trial]]:
        """The vector, and what each half of the seeds would have chosen."""
        if selection == "paper":
            vector, trials = self._paper(chooser.slopes)
        else:
            chosen = chooser.automatic() if selection == "auto" else chooser.informative()
            vector, trials = chosen.vector, chooser.trials(chosen)
        return Whitening(chooser.inputs, vector), trials

    @cached_property
    def _axes(self) -> Axes:
        axes = axes_of(self.with_kinks)
        if not axes:
            raise InputError("`selection: paper` needs runs that move each parameter alone")
        return axes

    def _paper(self, slopes: Means) -> tuple[Vector, list[Trial]]:
        """The paper's points, and those of each half, with the defaults where the user's fail."""
        inputs, trials = self._blind, []
        same = inputs.settings.model_copy(update={"n_points": usual_size(self.with_kinks)})
        default = same.model_copy(update={"z_max": None, "lines": {}, "search": "stride"})
        for half in halves(inputs, slopes):
            part = self._on(half)
            for settings in (same, default) if len(part.inputs.usable) else ():
                with suppress(InputError):
                    axes = replace(part, inputs=replace(part.inputs, settings=settings))
                    vector = self._papers_vector(axes)
                    trials.append(Trial(DebiasedFisher.of(inputs, vector, slopes), half))
                    break
        return self._papers_vector(self._axes), trials

    def _papers_vector(self, axes: Axes) -> Vector:
        points = np.setdiff1d(paper_points(axes)[0], list(self.kinks))
        if not len(points):
            raise InputError("all the points of `selection: paper` are kinked; use another")
        return Vector.of_points(self.inputs, points, "paper")

    def _on(self, half: Half) -> Axes:
        """The runs along the axes in one half. A mean derivative belongs to every half."""
        derivatives = {}
        for name, slopes in self._axes.derivatives.items():
            design = self.slopes.of(name)[0].design
            chosen = design.realizations[half.seeds[design.groups]]
            rows = np.flatnonzero(np.isin(slopes.realizations, chosen))
            derivatives[name] = slopes.take(rows) if len(rows) else slopes
        inputs = self.with_kinks.with_fiducial(np.flatnonzero(half.fiducial))
        return Axes(inputs.for_paper, derivatives)


def _least_biased(errors: CorrectedErrors) -> CorrectedErrors:
    """With the next order for the fits whose bias costs the intervals more than its noise would."""
    biased = [fit for bias in errors.biased for fit in bias.raisable if fit.stencil == "auto"]
    if not biased:
        return errors
    raised = CorrectedErrors(errors.whitening, errors.slopes.raised(biased), errors.trials)
    return raised if _width(raised) < _width(errors) else errors


def _width(errors: CorrectedErrors) -> float:
    """That of the widest interval, from 0 for none to 1 for one without an upper end."""
    low, high = errors.interval.T
    return float(1 - divide(low, np.where(np.isinf(low), 0, high), 1.0).min())


def _agrees(rival: CorrectedErrors, errors: CorrectedErrors) -> bool:
    """Whether a rival's marginal and conditional errors lie within the intervals of those."""
    axes = np.eye(len(errors.interval))
    sigma = np.append(rival.estimate.sigma, rival.conditional(axes)[0])
    low, high = np.vstack([errors.interval, errors.conditional(axes)[1]]).T
    return bool(((low <= sigma) & (sigma <= high)).all())


def _views(whitening: Whitening) -> dict[str, View]:
    """How the vector sees each of the statistics that it uses."""
    blocks = whitening.inputs.blocks
    return {
        name: partial(whitening.of_columns, slice(blocks[name][0], blocks[name][-1] + 1))
        for name in {part.statistic for part in whitening.vector.parts}
    }


def _first_views(inputs: Inputs) -> dict[str, View]:
    """A few numbers of each statistic, in which to look for curvature before a vector is chosen."""
    views: dict[str, View] = {}
    size = inputs.affordable(min(FIRST_VIEW_SIZE, int(inputs.covariance.realizations) // 4))
    for name, curves in inputs.curves.items():
        part = Modes().make(inputs, name, size) if inputs.covariance.compressible else None
        if part and part.size == inputs.affordable(part.size):
            vector = Vector((part,), len(inputs.coordinates))
        else:
            own = replace(inputs, usable=np.concatenate(curves))
            vector = Vector.of_points(inputs, even_points(own, size), "even")
        views |= _views(Whitening(inputs, vector))
    return views
