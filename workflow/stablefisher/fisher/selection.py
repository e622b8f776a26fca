"""From checked inputs to corrected errors, for each way of selecting the vector."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from stablefisher.arrays import Ints
from stablefisher.errors import InputError
from stablefisher.fisher.compression.choice import automatic, informative, together
from stablefisher.fisher.compression.holdout import Half, halves
from stablefisher.fisher.compression.spread import even_points, usual_size
from stablefisher.fisher.compression.vector import Vector
from stablefisher.fisher.compression.ways import Modes
from stablefisher.fisher.estimate.debiased import DebiasedFisher
from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.estimate.optimism import Trial
from stablefisher.fisher.estimate.whitening import Whitening
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.paper.derivatives import Axes, axes_of
from stablefisher.fisher.paper.estimate import paper_points
from stablefisher.fisher.slopes.fit import Slopes, find_kinks, fit_slopes, responses
from stablefisher.fisher.slopes.order import View
from stablefisher.fisher.tuning import FIRST_VIEW_SIZE

_CHOICES = {"auto": automatic, "information": informative}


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

    def select(self, selection: str) -> CorrectedErrors:
        """The forecast with `auto`, `all`, `paper` or `information`."""
        if selection not in self._made:
            self._made[selection] = self._select(selection, self.inputs)
        return self._made[selection]

    def given(self, points: Ints, kind: str = "given") -> CorrectedErrors:
        """The forecast from points that were chosen without looking at the derivatives."""
        whitening = Whitening(self.inputs, Vector.of_points(self.inputs, points, kind))
        return _least_biased(CorrectedErrors(whitening, self.slopes.retested(_views(whitening))))

    def without(self, points: Ints) -> CorrectedErrors | None:
        """The default forecast if those points are set aside, or None if no other is usable."""
        inputs = self.inputs.without(dict.fromkeys(points.tolist(), "excluded"))
        return self._select("auto", inputs) if len(inputs.usable) else None

    def extended(
        self, errors: CorrectedErrors, statistics: Sequence[str]
    ) -> CorrectedErrors | None:
        """With the best vector of each of those statistics added, or None if that is too long."""
        inputs, vectors = self.inputs, [errors.whitening.vector]
        for name in (name for name in statistics if name in inputs.curves):
            vectors.append(automatic(inputs.only([name]), errors.slopes.means).best())
        vector = Vector.joined(vectors)
        longest = max(
            sum(part.size for part in vector.parts if part.statistic in own.blocks)
            for own in inputs.regions
        )
        if longest > inputs.affordable(longest):
            return None
        return CorrectedErrors(Whitening(inputs, vector), errors.slopes, errors.trials)

    def _select(self, selection: str, inputs: Inputs) -> CorrectedErrors:
        if selection == "all":
            return self.given(inputs.usable, "all")
        whitening, trials = self._choose(selection, inputs, self.slopes)
        # A closer look may show that the slopes bend, and then the choice is made once more.
        slopes = self.slopes.retested(_views(whitening))
        if slopes is not self.slopes:
            whitening, trials = self._choose(selection, inputs, slopes)
        return _least_biased(CorrectedErrors(whitening, slopes, trials))

    def _choose(
        self, selection: str, inputs: Inputs, slopes: Slopes
    ) -> tuple[Whitening, list[Trial]]:
        """The vector, and what each half of the seeds would have chosen."""
        if selection == "paper":
            vector, trials = self._paper(slopes)
        else:
            choices = [_CHOICES[selection](region, slopes.means) for region in inputs.regions]
            vector, trials = together(inputs, slopes.means, choices)
        return Whitening(inputs, vector), trials

    @cached_property
    def _axes(self) -> Axes:
        axes = axes_of(self.with_kinks)
        if not axes:
            raise InputError("`selection: paper` needs runs that move each parameter alone")
        return axes

    def _paper(self, slopes: Slopes) -> tuple[Vector, list[Trial]]:
        """The paper's points, and those of each half, with the defaults where the user's fail."""
        inputs, trials = self.inputs, []
        same = inputs.settings.model_copy(update={"n_points": usual_size(self.with_kinks)})
        default = same.model_copy(update={"z_max": None, "lines": {}, "search": "stride"})
        for half in halves(inputs, slopes.means):
            part = self._on(half)
            for settings in (same, default) if len(part.inputs.usable) else ():
                with suppress(InputError):
                    axes = replace(part, inputs=replace(part.inputs, settings=settings))
                    vector = self._papers_vector(axes)
                    trials.append(Trial(DebiasedFisher.of(inputs, vector, slopes.means), half))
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
    before, after = (np.divide(*one.interval.T).min() for one in (errors, raised))
    return raised if after > before else errors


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
