"""Rows that are counted as independent, and may not be."""

from collections.abc import Iterator

import numpy as np
from scipy.special import betaincinv

from stablefisher.arrays import Floats, Ints, thinned
from stablefisher.fisher.checks.evidence import Evidence
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.matrices import divide, whitener
from stablefisher.fisher.result import Finding
from stablefisher.fisher.tuning import CORRELATED, LAG_STANDARD_ERRORS, MANY_TWINS
from stablefisher.text.plain import counted, listed

_NUMBERS, _FEWEST_ROWS = 8, 24
_TWIN_NUMBERS, _TWIN_ROWS = 40, 300


def one_seed(evidence: Evidence) -> Iterator[Finding]:
    inputs, runs = evidence.inputs, evidence.inputs.runs
    lone = []
    for name, unassessed in zip(inputs.parameters, evidence.errors.unassessed, strict=True):
        rows = runs.variation(name).realizations
        if len(rows) > 1 and runs.count_seeds(rows) == 1 and not unassessed:
            lone.append(name)
    what = [f"the derivatives for {listed(lone)}"] if lone else []
    if inputs.covariance.box_count == 1:
        what.append("the covariance")
    if what:
        cause = (
            f"There is one seed for {listed(what)}, so its sub-boxes are taken as independent. "
            "Noise that they share is not in the intervals."
        )
        yield Finding("one seed", cause, "A second seed would show it.", False)


def copies(evidence: Evidence) -> Iterator[Finding]:
    count = evidence.inputs.copies
    if count:
        cause = f"{counted(count, 'realization')} only repeated others, and each was counted once."
        yield Finding("copies", cause, "", False)


def hidden_twins(evidence: Evidence) -> Iterator[Finding]:
    """Rows of one box, such as its three lines of sight, that have no seed in common."""
    inputs, errors = evidence.inputs, evidence.errors
    points = errors.whitening.vector.points
    points = points[thinned(len(points), _NUMBERS)]
    seeds = inputs.runs.fiducial_seeds
    tables = {"the fiducial": (inputs.runs.fiducial[:, points], seeds)}
    for variation in inputs.variations:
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
    share = _share_with_twins(inputs, seeds)
    if share > MANY_TWINS:
        cause = (
            f"{share:.0%} of the fiducial rows have a near twin with another seed, as lines of "
            "sight or rounded copies do. Counting them as independent makes the errors too small."
        )
        cure = "Give the rows of one box the same seed, and leave out any copies."
        yield Finding("correlated rows", cause, cure, True, lower_limits=True)


def _share_with_twins(inputs: Inputs, seeds: Ints) -> float:
    """The share of rows that point the way of another seed's row more closely than chance would."""
    n, points = len(seeds), inputs.usable[thinned(len(inputs.usable), _TWIN_NUMBERS)]
    values = inputs.runs.fiducial[:, points[: n // 4]]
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
