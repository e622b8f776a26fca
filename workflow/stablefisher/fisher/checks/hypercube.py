"""Checks of a hypercube against the fiducial boxes that are to give its covariance."""

from collections.abc import Iterator

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.fisher.checks.draft import Draft
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.matrices import divide
from stablefisher.fisher.result import Finding
from stablefisher.fisher.slopes.order import ladder
from stablefisher.fisher.slopes.response import Response
from stablefisher.fisher.tuning import DISAGREEMENT, OUTSIDE, SHAPE_STANDARD_ERRORS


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
        design = fits[0].design
        if not design.variation.hypercube or design.model is None:
            continue
        gaps, doubts = np.hstack([_gaps(inputs, fit.response) for fit in fits])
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


def _gaps(inputs: Inputs, response: Response) -> Floats:
    """(2, points) the fit less the fiducial mean, and its doubt, in units of the scatter."""
    design, mean = response.design, inputs.covariance.mean[response.columns]
    varied = design.x.any(axis=1)
    means = response.means[varied]
    centroid = (mean * np.log(means / mean) if response.logarithmic else means - mean).mean(axis=0)

    # The fit at the fiducial is the mean over the cosmologies, less the mean of each of its terms.
    def mean_of_terms(order: int) -> Floats:
        each = design.coefficients(order).items()
        return np.sum([weights @ design.terms[n][varied].mean(axis=0) for n, weights in each], 0)

    orders = list(ladder(design))[-2:]
    terms = response.sums(np.column_stack([mean_of_terms(order) for order in orders]))
    scatter = response.residuals[varied[design.cosmology]].std(axis=0)
    noise = np.sqrt((terms.residuals[:, -1] ** 2).sum(axis=0) + scatter**2 / len(means))
    # What the fit leaves out may be as large as its scatter, or as the change by its last step.
    doubt = SHAPE_STANDARD_ERRORS * noise + np.maximum(np.ptp(terms.mean, axis=0), 2 * scatter)
    found = np.array([centroid - terms.mean[-1], doubt])
    return divide(found, inputs.covariance.scatter[response.columns])


def false_match(draft: Draft) -> Iterator[Finding]:
    """Seeds that were equal in number only."""
    link = draft.inputs.runs.false_match
    if link is not None:
        cause = (
            f"The hypercube's runs correlate {link:z.2f} with others of the same seed number, so "
            "each was taken to have initial conditions of its own."
        )
        yield Finding("own seeds", cause, "", False)
