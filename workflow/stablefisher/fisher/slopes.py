"""The slopes of the free parameters: one polynomial for each variation and statistic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
from scipy.special import stdtrit

from stablefisher.arrays import SAME_OFFSET, Bools, Floats, Ints, as_columns, curves_of, has_several
from stablefisher.errors import InputError
from stablefisher.estimator.compression import nearest
from stablefisher.estimator.derivative_noise import Means, join, stack
from stablefisher.estimator.matrices import divide
from stablefisher.estimator.slopes import (
    Design,
    Response,
    View,
    choose_order,
    monomials,
    straightened,
)
from stablefisher.estimator.tuning import FALSE_ALARM
from stablefisher.fisher.hypercube import HypercubeDesign
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.runs import Variation
from stablefisher.fisher.tuning import KINK_NEIGHBOURS, KINK_OUTLIER, KINK_SHARE
from stablefisher.text.plain import listed

_ORDERS = {"line": 1, "quadratic": 2, "cubic": 3}
_NAMES = {order: name for name, order in _ORDERS.items()}
# The noise's cost goes as the square of the parameters times the seeds or the points, whichever
# are fewer. Beyond this product, seeds are pooled.
_LARGEST_PRODUCT = 1_200
_MOST_COSMOLOGIES = 64  # Among more, a kink is left to the checks of bends and jitter.


@dataclass(frozen=True, eq=False)
class Fit:
    """The slopes of one statistic for the parameters of one variation."""

    statistic: str
    columns: slice  # its points
    variation: Variation
    response: Response
    stencil: str  # as it was asked for
    order: int

    @property
    def design(self) -> Design:
        return self.response.design

    @cached_property
    def weights(self) -> Floats:
        """(J, q) of each cosmology's level in each slope."""
        if self.stencil != "difference":
            return self.design.slope(self.order)
        offsets = self.variation.offsets[:, 0]
        steps = offsets[:, None] / self.variation.steps[0]
        near = np.flatnonzero(abs(steps - [-1, 0, 1]).min(axis=1) < SAME_OFFSET)
        if len(near) < 2:
            raise InputError("`difference` needs two of the offsets −Δ, 0 and Δ of each parameter")
        weights = np.zeros((len(offsets), 1))
        weights[near[[0, -1]], 0] = np.array([-1, 1]) / np.ptp(offsets[near])
        return weights

    @property
    def name(self) -> str:
        """Such as "central", "line" or "cubic of the logarithm"."""
        variation = self.variation
        used = variation.offsets[abs(self.weights * self.design.reach).max(axis=1) > SAME_OFFSET]
        if used.shape == (2, 1):
            name = "forward" if used[0] >= 0 else "backward" if used[1] <= 0 else "central"
        elif self.stencil == "polynomial":
            name = self.stencil
        else:
            name = _NAMES.get(self.order, f"order {self.order}")
        return f"{name} of the logarithm" if self.response.logarithmic else name


@dataclass(frozen=True)
class Slopes:
    """A fit for each variation (outer) and statistic (inner)."""

    parameters: tuple[str, ...]  # the free ones
    fits: list[list[Fit]]

    @cached_property
    def means(self) -> Means:
        """(p, D) the slopes, with their noise."""
        rows = [join([fit.response.sums(fit.weights) for fit in fits]) for fits in self.fits]
        varied = [name for fits in self.fits for name in fits[0].variation.parameters]
        return stack(rows).rows([varied.index(name) for name in self.parameters])

    def of(self, parameter: str) -> list[Fit]:
        """Each statistic's fit for one parameter."""
        return next(fits for fits in self.fits if parameter in fits[0].variation.parameters)

    @property
    def names(self) -> dict[str, str]:
        """By parameter: the kind of slope, or each statistic's if they differ."""
        kinds = {name: [fit.name for fit in self.of(name)] for name in self.parameters}
        return {name: " + ".join(k) if len(set(k)) > 1 else k[0] for name, k in kinds.items()}

    def raised(self, biased: Sequence[Fit]) -> "Slopes":
        """With the next order for each of those fits."""

        def higher(fit: Fit) -> Fit:
            return replace(fit, order=min(n for n in fit.design.ladder if n > fit.order))

        fits = [[higher(fit) if fit in biased else fit for fit in row] for row in self.fits]
        return Slopes(self.parameters, fits)


def design_of(variation: Variation, groups: Ints, count: int) -> Design:
    """`groups` (R,) labels the runs that share noise, out of `count`."""
    sizes = [len(one.values) for one in variation.cosmologies]
    cosmology = np.repeat(np.arange(len(sizes)), sizes)
    kind = HypercubeDesign if variation.hypercube else Design
    intercepts = variation.run_realizations * variation.matched
    return kind(variation.offsets, cosmology, intercepts, groups, count)


def straight_lines(inputs: Inputs) -> Slopes:
    """A line through the runs of each variation and statistic, from which the choice starts."""
    fits = []
    for variation, design in zip(inputs.variations, _designs(inputs), strict=True):
        stencil, row = _stencil(inputs, variation), []
        for statistic, block in inputs.blocks.items():
            columns = slice(int(block[0]), int(block[-1]) + 1)
            response = Response(design, [one.values[:, columns] for one in variation.cosmologies])
            row.append(Fit(statistic, columns, variation, response, stencil, order=1))
        fits.append(row)
    return Slopes(inputs.parameters, fits)


def fitted(inputs: Inputs, lines: Slopes, views: Mapping[str, View]) -> Slopes:
    """The slopes that the settings ask for. Any choice is made on `views` of each statistic.

    Each statistic is fitted apart, so that one's curvature doesn't add noise to another's slope.
    """

    def chosen(fit: Fit) -> Fit:
        view = views.get(fit.statistic)
        if fit.stencil == "auto" and view:
            response = straightened(fit.response, inputs.covariance.mean[fit.columns], view)
            return replace(fit, response=response, order=choose_order(response, view))
        asked = _ORDERS.get(fit.stencil, 1)
        if fit.stencil == "polynomial":
            asked = inputs.settings.polynomial_order
        orders = fit.design.terms if fit.variation.hypercube else fit.design.ladder
        return replace(fit, order=max(order for order in orders if order <= asked))

    return Slopes(lines.parameters, [list(map(chosen, row)) for row in lines.fits])


def _designs(inputs: Inputs) -> list[Design]:
    """Those of the variations, with one numbering of the groups of runs that share noise."""
    groups, count = [], inputs.runs.groups.max() + 1
    for variation in inputs.variations:
        realizations = variation.run_realizations
        if len(variation.realizations) > 1:
            groups.append(inputs.runs.groups[realizations])
        else:  # only the runs themselves can be independent
            groups.append(count + np.arange(len(realizations)))
            count += len(realizations)
    # Fiducial runs that no variation shares a seed with would be empty groups.
    used, labels = np.unique(np.concatenate(groups), return_inverse=True)
    count, p = len(used), len(inputs.parameters)
    hypercube = any(variation.hypercube for variation in inputs.variations)
    if p * (count if hypercube else min(count, len(inputs.usable))) > _LARGEST_PRODUCT:
        count = _LARGEST_PRODUCT // p  # sums of independent seeds are independent too
    groups = np.split(labels % count, np.cumsum([len(one) for one in groups])[:-1])
    return [design_of(v, own, count) for v, own in zip(inputs.variations, groups, strict=True)]


def _stencil(inputs: Inputs, variation: Variation) -> str:
    stencils = {inputs.settings.stencil(name) for name in variation.parameters}
    if len(variation.parameters) > 1 and (len(stencils) > 1 or "difference" in stencils):
        raise InputError(
            f"runs move {listed(variation.parameters)} together, so they need one kind of "
            "derivative, which can't be `difference`"
        )
    return stencils.pop()


def find_kinks(inputs: Inputs, lines: Slopes) -> dict[int, str]:
    """The usable points with a kink, such as the bin that holds the edge of a sample.

    A finite difference across a kink is no derivative. It differs from its neighbours' in every
    seed alike, and so breaks degeneracies that are real.
    """
    settings, covariance = inputs.settings, inputs.covariance
    scatter = covariance.scatter * np.isin(np.arange(len(inputs.coordinates)), inputs.usable)
    reasons: dict[int, str] = {}
    for fit in chain(*lines.fits):
        names, own = fit.variation.parameters, fit.columns
        if not settings.sharp_features and not set(names) <= set(settings.exact):
            found = _kinked(
                fit.response, covariance.mean[own], scatter[own], inputs.coordinates[own]
            )
            for point in (own.start + np.flatnonzero(found)).tolist():
                reasons.setdefault(point, f"kinked in {listed(names)}")
    return reasons


def _kinked(response: Response, mean: Floats, scatter: Floats, coordinates: Floats) -> Bools:
    """Which of the response's points bend unlike their neighbours.

    `mean` and `scatter` are each point's at the fiducial. One with no scatter is passed over.
    """
    design, found = response.design, np.zeros(len(scatter), dtype=bool)
    varies, count = np.flatnonzero(scatter), len(design.x)
    bends_show = design.model is not None and len(design.terms) > 1
    if not bends_show or len(varies) < 3 or count > _MOST_COSMOLOGIES:
        return found
    around = _around(varies, coordinates)
    line, centre = design.coefficients(1)[1], abs(design.x).sum(axis=1).argmin()
    departures = design.normal.known_part(np.eye(count)) - line @ design.x.T
    departures -= departures[:, [centre]]

    def shares(levels: Floats) -> Floats:
        """(J, points) each departure from the straight line, over the response."""
        # Along a degeneracy the parameters' effects cancel, but their curvatures need not.
        straight = abs(design.x - design.x[centre]) @ abs(line.T @ levels) / scatter[varies]
        straight = np.maximum(straight, [np.median(row[around], axis=1) for row in straight])
        return divide(abs(departures.T @ levels) / scatter[varies], straight, np.inf)

    # An exponential may bend as much, but its logarithm is straight.
    levels = response.levels[:, varies] - response.levels[centre, varies]
    ratios = 1 + levels / np.where(mean[varies] == 0, np.nan, mean[varies])
    positive = (ratios > 0).all(axis=0)
    logarithms = levels.copy()
    logarithms[:, positive] = mean[varies][positive] * np.log(ratios[:, positive])
    large = np.minimum(shares(levels), shares(logarithms)) > KINK_SHARE
    large &= ~_only_bent(response)[varies]
    for j in np.flatnonzero(large.any(axis=1) & departures.any(axis=0)):
        bend = response.sums(departures[:, [j]])
        size = abs(bend.mean[0, varies])
        noise = np.sqrt((bend.residuals[:, 0, varies] ** 2).sum(axis=0))
        certain = size > -stdtrit(bend.freedom[0], FALSE_ALARM / 2 / len(varies) / count) * noise
        size /= scatter[varies]
        usual = np.median(size[around], axis=1)
        found[varies] |= large[j] & certain & (size > KINK_OUTLIER * usual + 1e-9)
    return found


def _only_bent(response: Response) -> Bools:
    """The points that straighten as the steps shrink, which a kink never does.

    A bend leaves the line as the square of the step, and a kink in proportion to it. Where runs
    at several lengths of step can tell the two apart, the better fit decides.
    """
    design = response.design
    bend = monomials(design.x, 2)
    kink = divide(bend, np.linalg.norm(design.x, axis=1, keepdims=True))
    totals = design.normal.times(response.levels)
    models = [design.model_of(np.hstack([design.x, terms])) for terms in (bend, kink)]
    by_bend, by_kink = (((model.T @ totals) ** 2).sum(axis=0) for model in models)
    return by_bend > (1 + 1e-6) * by_kink


def _around(points: Ints, coordinates: Floats) -> Ints:
    """(points, neighbours) the places among `points` of those nearest to each, itself included.

    They are of its own curve, since another multipole need not bend as it does.
    """
    if has_several(coordinates):
        return nearest(as_columns(coordinates)[points], KINK_NEIGHBOURS)
    curves = [np.flatnonzero(np.isin(points, curve)) for curve in curves_of(coordinates)]
    width = min(KINK_NEIGHBOURS, max(map(len, curves)))
    around = []
    for curve in filter(len, curves):
        first = (np.arange(len(curve)) - width // 2).clip(0, max(len(curve) - width, 0))
        around.append(curve[(first[:, None] + np.arange(width)) % len(curve)])
    return np.vstack(around)
