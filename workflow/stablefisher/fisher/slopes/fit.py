"""The slopes of the free parameters: one polynomial for each variation and statistic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.runs import Variation
from stablefisher.fisher.slopes.design import Design
from stablefisher.fisher.slopes.kinks import kinked
from stablefisher.fisher.slopes.means import Means, join, stack
from stablefisher.fisher.slopes.noise import DerivativeNoise
from stablefisher.fisher.slopes.order import View, choose_order, ladder
from stablefisher.fisher.slopes.response import Response
from stablefisher.fisher.tuning import BENT, FALSE_ALARM, LOGARITHM_DOUBT
from stablefisher.suite.matching import SAME_OFFSET
from stablefisher.text.plain import listed

_ORDERS = {"line": 1, "quadratic": 2, "cubic": 3}
_NAMES = {order: name for name, order in _ORDERS.items()}
# The noise's cost goes as the square of the parameters times the seeds or the points, whichever
# are fewer. Beyond this product, seeds are pooled.
_LARGEST_PRODUCT = 1_200


@dataclass(frozen=True)
class Fit:
    """The slopes of one statistic for the parameters of one variation."""

    statistic: str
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
        offsets = self.design.variation.offsets[:, 0]
        steps = offsets[:, None] / self.design.variation.steps[0]
        near = np.flatnonzero(abs(steps - [-1, 0, 1]).min(axis=1) < SAME_OFFSET)
        if len(near) < 2:
            raise InputError("`difference` needs two of the offsets −Δ, 0 and Δ of each parameter")
        weights = np.zeros((len(offsets), 1))
        weights[near[[0, -1]], 0] = np.array([-1, 1]) / np.ptp(offsets[near])
        return weights

    @property
    def name(self) -> str:
        """Such as "central", "line" or "cubic of the logarithm"."""
        variation = self.design.variation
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
        varied = [name for fits in self.fits for name in fits[0].design.variation.parameters]
        return stack(rows).rows([varied.index(name) for name in self.parameters])

    def of(self, parameter: str) -> list[Fit]:
        """Each statistic's fit for one parameter."""
        return next(fits for fits in self.fits if parameter in fits[0].design.variation.parameters)

    @property
    def names(self) -> dict[str, str]:
        """By parameter: the kind of slope, or each statistic's if they differ."""
        kinds = {name: [fit.name for fit in self.of(name)] for name in self.parameters}
        return {name: " + ".join(k) if len(set(k)) > 1 else k[0] for name, k in kinds.items()}

    def raised(self, biased: Sequence[Fit]) -> "Slopes":
        """With the next order for each of those fits."""

        def higher(fit: Fit) -> Fit:
            return replace(fit, order=min(n for n in ladder(fit.design) if n > fit.order))

        fits = [[higher(fit) if fit in biased else fit for fit in row] for row in self.fits]
        return Slopes(self.parameters, fits)

    def retested(self, views: Mapping[str, View]) -> "Slopes":
        """With a higher order wherever these views of the statistics call for one."""

        def retest(fit: Fit) -> Fit:
            if fit.stencil != "auto" or fit.statistic not in views:
                return fit
            order = choose_order(fit.response, views[fit.statistic])
            return replace(fit, order=order) if order > fit.order else fit

        fits = [list(map(retest, row)) for row in self.fits]
        return self if fits == self.fits else Slopes(self.parameters, fits)


def responses(inputs: Inputs) -> list[dict[str, Response]]:
    """For each variation, the response of each statistic."""
    groups, count = [], inputs.runs.groups.max() + 1
    for variation in inputs.variations:
        realizations = np.concatenate([c.realizations for c in variation.cosmologies])
        groups.append(inputs.runs.groups[realizations])
        if len(variation.realizations) == 1:  # only the runs themselves can be independent
            groups[-1], count = count + np.arange(len(realizations)), count + len(realizations)
    # Fiducial runs that no variation shares a seed with would be empty groups.
    used, labels = np.unique(np.concatenate(groups), return_inverse=True)
    count, p = len(used), len(inputs.parameters)
    hypercube = any(variation.hypercube for variation in inputs.variations)
    if p * (count if hypercube else min(count, len(inputs.usable))) > _LARGEST_PRODUCT:
        count = _LARGEST_PRODUCT // p  # sums of independent seeds are independent too
    groups = np.split(labels % count, np.cumsum([len(one) for one in groups])[:-1])
    designs = [Design(v, own, count) for v, own in zip(inputs.variations, groups, strict=True)]
    return [
        {name: Response(design, _span(block)) for name, block in inputs.blocks.items()}
        for design in designs
    ]


def find_kinks(inputs: Inputs, measured: list[dict[str, Response]]) -> dict[int, str]:
    """The usable points with a kink, and for which parameters."""
    usable = np.isin(np.arange(len(inputs.coordinates)), inputs.usable) * inputs.covariance.scatter
    reasons: dict[int, str] = {}
    for response in (one for by_statistic in measured for one in by_statistic.values()):
        names = response.design.variation.parameters
        if not inputs.settings.sharp_features and not set(names) <= set(inputs.settings.exact):
            own = response.columns
            found = kinked(
                response, inputs.covariance.mean[own], usable[own], inputs.scattered(own)
            )
            for point in (response.columns.start + np.flatnonzero(found)).tolist():
                reasons.setdefault(point, f"kinked in {listed(names)}")
    return reasons


def fit_slopes(
    inputs: Inputs, measured: list[dict[str, Response]], views: Mapping[str, View]
) -> Slopes:
    """The slopes that the settings ask for. Any choice is made on `views` of each statistic.

    Each statistic is fitted apart, so that one's curvature doesn't add noise to another's slope.
    """
    fits = []
    for variation, by_statistic in zip(inputs.variations, measured, strict=True):
        stencil, row = _stencil(inputs, variation), []
        for statistic, response in by_statistic.items():
            own = views.get(statistic)
            if stencil == "auto" and own:
                response = _straightened(response, inputs.covariance.mean[response.columns], own)
                order = choose_order(response, own)
            else:
                asked = inputs.settings.polynomial_order if stencil == "polynomial" else 1
                orders = response.design.terms if variation.hypercube else ladder(response.design)
                order = max(n for n in orders if n <= _ORDERS.get(stencil, asked))
            row.append(Fit(statistic, response, stencil, order))
        fits.append(row)
    return Slopes(inputs.parameters, fits)


def _span(block: Ints) -> slice:
    return slice(int(block[0]), int(block[-1]) + 1)


def _stencil(inputs: Inputs, variation: Variation) -> str:
    stencils = {inputs.settings.stencil(name) for name in variation.parameters}
    if len(variation.parameters) > 1 and (len(stencils) > 1 or "difference" in stencils):
        raise InputError(
            f"runs move {listed(variation.parameters)} together, so they need one kind of "
            "derivative, which can't be `difference`"
        )
    return stencils.pop()


def _straightened(response: Response, mean: Floats, view: View) -> Response:
    """The response of the logarithm, if that is much straighter."""
    design = response.design
    if 2 not in design.terms or design.model is None:
        return response
    coefficients = design.coefficients(2)
    farthest = abs(design.x).argmax(axis=0)

    def part(one: Response, order: int) -> DerivativeNoise:
        weights = coefficients[order] @ design.terms[order][farthest].T
        return DerivativeNoise(one.sums(weights).transformed(view))

    def size(noise: DerivativeNoise) -> float:
        return float(np.trace(noise.raw - noise.term))

    bend = part(response, 2)
    if min(map(bend.chance, np.eye(len(farthest)))) > FALSE_ALARM:
        return response
    if size(bend) < BENT**2 * size(part(response, 1)) or (response.means * mean <= 0).any():
        return response
    logarithm = Response(design, response.columns, mean)
    left = np.sqrt(max(size(part(logarithm, 2)), 0) / size(bend))
    logarithm.doubtful = min(LOGARITHM_DOUBT * left, 1) * (logarithm.levels - response.levels)
    return logarithm if left < 0.5 else response
