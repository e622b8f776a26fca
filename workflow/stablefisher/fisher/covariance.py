"""The covariance that a forecast takes: its kind, its separate volumes, and a survey's own term.

The super-sample covariance is what a survey's unknown mean density adds to a periodic box's. It is
σ_b²(V)·r·rᵀ, where r is the statistic's response to the mean density, and σ_b² is that density's
variance in the volume V (Li, Hu & Takada 2014, arXiv:1401.0385). The symbols are those of
"Super-sample covariance" in docs/estimator.md.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Ints
from stablefisher.errors import InputError, concerning
from stablefisher.estimator.covariance import (
    AddedTerm,
    Covariance,
    DiagonalCovariance,
    GivenCovariance,
    Overlap,
    ShiftedCovariance,
)
from stablefisher.estimator.matrices import divide, standardised
from stablefisher.fisher.option_types import separate_volumes
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.parameters.quantities import USUAL
from stablefisher.fisher.runs import CovarianceSource, Runs
from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.simulations.builtin.power import LinearPower, linear_power
from stablefisher.suite.subboxes import SubBoxes

# Those that the options `covariance` and `paper_covariance` can name.
COVARIANCES: tuple[type[Covariance], ...] = (Covariance, DiagonalCovariance)
_UNIVERSE = 10  # a periodic box of this many times a survey's side has all the modes that matter
_HARMONICS = 1_000  # of a cube's side. Shorter waves add under 0.2%, even to 1,000 (Gpc/h)³.
_BINS = 100
_WAVENUMBERS = np.geomspace(1e-4, 5.0, 500)  # in h/Mpc
_OF_THE_SPECTRUM = ("Om", "Ob", "h", "ns", "s8", "As")


class SuperSample(NamedTuple):
    """What turns one realization's covariance into its share of a survey's."""

    term: AddedTerm  # whose weight is negative if the realizations have more than their share
    origin: str  # "sub-boxes" or "separate universes"


@dataclass(frozen=True)
class Region:
    """One volume of a survey, such as a redshift bin. It has no covariance with any other."""

    statistics: tuple[str, ...]
    points: Ints
    volume_ratio: float  # its volume over that of one realization
    survey: bool  # whether it is a survey's, and not just one realization
    super_sample: SuperSample | None


def regions_of(runs: Runs, blocks: dict[str, Ints], options: ForecastOptions) -> tuple[Region, ...]:
    """The volumes that the statistics with those points are measured in."""
    regions = []
    for volume in separate_volumes(options.independent, blocks, options.volume_ratio):
        points = np.concatenate([blocks[name] for name in volume.statistics])
        ratio = volume.volume_ratio or options.volume_ratio
        scaled = ratio != 1 or volume.survey_volume or options.survey_volume
        survey = bool(scaled) and not options.periodic
        term = super_sample(runs.source, points, ratio, options.fiducial_values) if survey else None
        regions.append(Region(volume.statistics, points, ratio, survey, term))
    return tuple(regions)


def covariance_of(runs: Runs, regions: Sequence[Region], name: str) -> Covariance:
    """That of the corrected forecast, of the kind with that name."""
    source, kind = runs.source, _named(name)
    rows = runs.fiducial if source.rows is None else source.rows
    boxes = runs.fiducial_seeds if source.boxes is None else source.boxes
    blocks = np.zeros(rows.shape[1], dtype=np.int64)
    for number, region in enumerate(regions):
        blocks[region.points] = number
    added = tuple(region.super_sample.term for region in regions if region.super_sample)
    if kind is Covariance and source.subboxes and source.subboxes.shifts > 1:
        return _shifted(source.subboxes, blocks, added)
    if kind is Covariance and source.stands_for:
        share = source.stands_for / len(rows)
        return GivenCovariance(rows, boxes, blocks, added, realizations_per_row=share)
    return kind(rows, boxes, blocks, added)


def papers_covariance(covariance: Covariance, runs: Runs, name: str) -> Covariance:
    """That of the paper's estimate: of aligned sub-boxes, and without a super-sample term."""
    kind, kept = _named(name), covariance.aligned
    if runs.source.paper_skips_first and covariance.box_count > 1:
        kept = kept & (covariance.boxes > 0)  # equation A.1
    if type(covariance) is kind and kept.all() and not covariance.added:
        return covariance
    boxes = np.unique(covariance.boxes[kept], return_inverse=True)[1]
    return kind(covariance.rows[kept], boxes, covariance.blocks)


def _named(name: str) -> type[Covariance]:
    return next(kind for kind in COVARIANCES if kind.kind == name)


def _shifted(subboxes: SubBoxes, blocks: Ints, added: tuple[AddedTerm, ...]) -> ShiftedCovariance:
    shape = subboxes.shape
    order = np.arange(len(subboxes.values)).reshape(shape).swapaxes(1, 2).ravel()
    boxes, tilings, cells = np.unravel_index(order, shape)
    overlap, cells = Overlap(subboxes.per_side, subboxes.shifts), boxes * shape[2] + cells
    rows = subboxes.values[order]
    return ShiftedCovariance(
        rows, boxes, blocks, added, overlap=overlap, cells=cells, tilings=tilings
    )


def density_variance(spectrum: LinearPower, side: float, box_size: float | None = None) -> float:
    """σ_b² = Σ P(k)·W²(k)/L³ of a cube, within a periodic box of side L or within the universe."""
    box_size = box_size or _UNIVERSE * side
    harmonics = np.arange(round(_HARMONICS * box_size / side) + 1)
    window = np.sinc(harmonics * side / box_size) ** 2 * np.where(harmonics > 0, 2, 1)
    # Along each axis, the higher harmonics are summed in bins over which the spectrum is smooth.
    firsts = np.unique(np.geomspace(1, len(harmonics), _BINS).astype(int)) - 1
    squares = np.add.reduceat(window * harmonics**2, firsts)
    window = np.add.reduceat(window, firsts)
    k = 2 * np.pi / box_size * np.sqrt(divide(squares, window))
    lengths = np.sqrt(k[:, None, None] ** 2 + k[:, None] ** 2 + k**2)
    power = np.zeros_like(lengths)  # the box's own mean density is fixed
    within = (lengths > 0) & (lengths < _WAVENUMBERS[-1])
    power[within] = spectrum(lengths[within])
    return float(np.einsum("ijk,i,j,k", power, window, window, window)) / box_size**3


def super_sample(
    source: CovarianceSource, points: Ints, ratio: float, values: Mapping[str, float]
) -> SuperSample | None:
    """The term for one survey, or None if the suite doesn't show the response.

    Args:
        source: What the covariance is made from.
        points: Those that the survey measures.
        ratio: Its volume over that of one realization.
        values: The fiducial cosmology, as far as it is known.
    """
    subboxes, slope = source.subboxes, source.density_slope
    if source.volume is None:
        return None
    side = float(np.cbrt(ratio * source.volume))
    # Sub-boxes have a super-sample term of their own, which only their densities can tell.
    if subboxes and (slope is None or not subboxes.of_whole_boxes):
        return _from_subboxes(subboxes, points, side, ratio, _spectrum(**_cosmology(values)))
    if slope is None:
        return None
    cosmology = _cosmology(values)
    if not {"s8", "As"} & set(cosmology):
        raise InputError("the super-sample covariance needs the fiducial value of s8 or As")
    response = np.zeros(len(slope))
    response[points] = slope[points]
    weight = ratio * density_variance(_spectrum(**cosmology), side)
    return SuperSample(AddedTerm(response, weight), "separate universes")


def _from_subboxes(
    subboxes: SubBoxes, points: Ints, side: float, ratio: float, spectrum: LinearPower
) -> SuperSample:
    """r is the statistic's covariance with the sub-boxes' density, in that density's scatter."""
    # Each tracer sample of the region measures the same density, in a unit of its own.
    samples = np.unique(subboxes.samples[points])
    each = subboxes.densities[:, samples]
    density = standardised(standardised(each).mean(axis=1))
    response = np.zeros(subboxes.values.shape[1])
    response[points] = density @ subboxes.values[:, points] / len(density)

    own = density_variance(spectrum, subboxes.box_size / subboxes.per_side, subboxes.box_size)
    weight = ratio * density_variance(spectrum, side) / own
    if not subboxes.of_whole_boxes:
        weight -= 1
    if weight < 0:  # a survey has less of the density's variance, but no less of its shot noise
        shot_noise = divide(subboxes.shot_noise[samples], each.var(axis=0), 1.0)
        weight *= max(1 - shot_noise.max(), 0)
    return SuperSample(AddedTerm(response, weight), "sub-boxes")


def _cosmology(values: Mapping[str, float]) -> dict[str, float]:
    named = {USUAL.get(name, name): value for name, value in values.items()}
    return {name: named[name] for name in _OF_THE_SPECTRUM if name in named}


@cache
def _spectrum(**values: float) -> LinearPower:
    """The linear spectrum today. Parameters that aren't given have Planck's values."""
    with concerning("the super-sample covariance"):
        return linear_power(Cosmology(**values), _WAVENUMBERS)


def sparse_points(runs: Runs, regions: Sequence[Region]) -> Ints:
    """Those that are scaled to a larger volume, though their variance doesn't fall with it."""
    flagged = np.flatnonzero(False if runs.source.unscalable is None else runs.source.unscalable)
    larger = [region.points for region in regions if region.volume_ratio > 1]
    return np.intersect1d(flagged, np.concatenate([flagged[:0], *larger]))
