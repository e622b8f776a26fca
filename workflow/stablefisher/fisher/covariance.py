"""The covariance that a forecast takes: its rows, its kind, its volumes, and a survey's own term.

The rows are the suite's own, or those of `covariance_from`. The super-sample covariance is what a
survey's unknown mean density adds to a periodic box's. It is σ_b²(V)·r·rᵀ, where r is the
statistic's response to the mean density, and σ_b² is that density's variance in the volume V (Li,
Hu & Takada 2014, arXiv:1401.0385). The symbols are those of "Super-sample covariance" in
docs/estimator.md.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Floats, Ints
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
from stablefisher.fisher.runs import CovarianceSource, Runs, numbered
from stablefisher.fisher.screening import refuse_damaged
from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.simulations.builtin.power import LinearPower, linear_power
from stablefisher.suite import quijote
from stablefisher.suite.join import coordinates_of, joined_subboxes, unscalable_points
from stablefisher.suite.model import SubBoxes, Suite

# Suites of one statistic differ by their boxes' size, but in most points by less than this share.
_ALIKE = 1 / 3
_SAME_BIN = 0.05  # the share by which a bin's mean coordinate may depend on the size of the box
# Those that the options `covariance` and `paper_covariance` can name.
COVARIANCES: tuple[type[Covariance], ...] = (Covariance, DiagonalCovariance)
_UNIVERSE = 10  # a periodic box of this many times a survey's side has all the modes that matter
_HARMONICS = 1_000  # of a cube's side. Shorter waves add under 0.2%, even to 1,000 (Gpc/h)³.
_BINS = 100
_WAVENUMBERS = np.geomspace(1e-4, 5.0, 500)  # in h/Mpc
_OF_THE_SPECTRUM = ("Om", "Ob", "h", "ns", "s8", "As")


def covariance_source(
    suites: Mapping[str, Suite], joint: Suite, options: ForecastOptions
) -> tuple[Suite, CovarianceSource]:
    """The suite whose realizations the covariance is for, and all that it is made from."""
    parts = [suites[name] for name in options.statistics]
    slope = _density_slope(parts, options.separate_universe)
    unconverted = any(part.provenance.get("unconverted_separate_universes") for part in parts)
    if unconverted and _is_survey(options):
        raise InputError(quijote.UNCONVERTED)
    if not options.covariance_from:
        _require_fiducial(joint)
        return joint, CovarianceSource(
            subboxes=joint.subboxes,
            density_slope=slope,
            unscalable=joint.unscalable,
            volume=joint.volume,
            paper_skips_first=joint.paper_skips_first,
        )
    others = [suites[name] for name in options.covariance_from]
    first = others[0]
    with concerning(f"the covariance from {' and '.join(options.covariance_from)}"):
        rows = _side_by_side(others)
        mean = _fiducial_mean(joint)
        _check_alike(others, rows, joint, mean)
        seeds = first.seeds[first.fiducial_rows]
        alone = Runs(rows, numbered(seeds), tuple(seeds.tolist()), (), np.zeros(0, int), (), ())
        refuse_damaged(alone, {"": np.arange(rows.shape[1])}, ())
    terms = options.terms(options.statistics).values()
    has_mean = mean is not None or not first.stands_for
    if not has_mean and any(term.kind == "amplitude" for term in terms):
        raise InputError("a free amplitude needs the statistic itself: give its fiducial values")
    # The fit of the slopes takes the fiducial mean from these rows.
    shift = 0.0 if mean is None else mean - rows.mean(axis=0)
    subboxes = joined_subboxes([other.subboxes for other in others])
    return first, CovarianceSource(
        rows=rows + shift,
        boxes=alone.fiducial_seeds,
        stands_for=first.stands_for,
        has_mean=has_mean,
        subboxes=subboxes and replace(subboxes, values=subboxes.values + shift),
        density_slope=None if first.stands_for else slope,  # a matrix may hold that term already
        unscalable=np.concatenate([unscalable_points(other) for other in others]),
        volume=first.volume,
        own_volume=joint.volume / first.volume if joint.volume and first.volume else 1.0,
    )


def _is_survey(options: ForecastOptions) -> bool:
    groups = options.independent if isinstance(options.independent, tuple) else ()
    scaled = any(one.survey_volume or one.volume_ratio for one in groups)
    return (
        bool(scaled or options.survey_volume or options.volume_ratio != 1) and not options.periodic
    )


def _require_fiducial(suite: Suite) -> None:
    """Refuse a suite that has no run at the fiducial values, and name the likely ones."""
    if suite.fiducial_boxes:
        return
    text = "no run is at the fiducial values, so there is no covariance"
    if suite.cosmologies:
        busiest = suite.offsets[max(suite.cosmologies, key=len)[0]]
        each = zip(suite.parameters.items(), busiest, strict=True)
        values = [f"{name} = {(one.fiducial or 0) + x:.8g}" for (name, one), x in each]
        text += f"; the most runs are at {', '.join(values)}"
    raise InputError(
        f"{text}. Check the fiducial values, or for a pattern the name of their folder (`names`, "
        "or --name fiducial=FOLDER), or take the covariance from elsewhere (`covariance_from`)"
    )


def _fiducial_mean(suite: Suite) -> Floats | None:
    """(D,) the statistic at the fiducial values, or None if there are only mean derivatives.

    If no run is there, it is the constant term of a line or a quadratic through those around.
    """
    if suite.fiducial_boxes:
        return np.asarray(suite.fiducial.mean(axis=0))
    if not suite.cosmologies:
        return None
    offsets = suite.offsets[:, suite.offsets.any(axis=0)]
    x = np.column_stack([np.ones(len(offsets)), offsets / abs(offsets).max(axis=0)])
    first, second = np.triu_indices(x.shape[1])
    if len(suite.cosmologies) >= 2 * len(first):
        x = x[:, first] * x[:, second]
    return np.asarray(np.linalg.lstsq(x, suite.values)[0][0])


def _density_slope(parts: Sequence[Suite], parameter: str) -> Floats | None:
    """(D,) the slope between the outermost separate universes, if every statistic has them."""
    slopes = []
    for part in parts:
        if parameter in part.mean_derivatives:
            slopes.append(part.mean_derivatives[parameter])
            continue
        axis = part.axis(parameter) if parameter in part.parameters else {}
        if len(axis) < 2:
            return None
        low, high = axis[min(axis)], axis[max(axis)]
        shared = np.intersect1d(part.realizations[low], part.realizations[high])
        if len(shared):
            low, high = (rows[np.isin(part.realizations[rows], shared)] for rows in (low, high))
        change = part.values[high].mean(axis=0) - part.values[low].mean(axis=0)
        slopes.append(change / (max(axis) - min(axis)))
    return np.concatenate(slopes)


def _side_by_side(suites: Sequence[Suite]) -> Floats:
    """(N, D) their fiducial rows, which must be of the same realizations."""
    first, *others = suites
    if not first.fiducial_boxes:
        raise InputError("it has no run at the fiducial values")
    for other in others:
        if first.stands_for or other.stands_for:
            raise InputError("a matrix must be the only one, and cover all the statistics")
        if not np.array_equal(first.seeds[first.fiducial_rows], other.seeds[other.fiducial_rows]):
            raise InputError("they must have the same fiducial seeds")
        if not math.isclose(first.volume or 0, other.volume or 0, rel_tol=1e-5):
            raise InputError("they must have the same volume")
    return np.hstack([suite.fiducial for suite in suites])


def _check_alike(suites: Sequence[Suite], rows: Floats, joint: Suite, mean: Floats | None) -> None:
    """Refuse rows that are of other points, or in other units, than the statistics'."""
    if rows.shape[1] != joint.n_points:
        raise InputError(f"it has {rows.shape[1]} points, but the forecast has {joint.n_points}")
    both = coordinates_of([*suites, joint])
    theirs, ours = np.split(both, 2)
    apart = np.argwhere(abs(theirs - ours) > _SAME_BIN * abs(ours))
    if len(apart):
        point, k = apart[0]
        raise InputError(
            f"its point {point} is at {theirs[point, k]:g}, and not at {ours[point, k]:g}"
        )
    if suites[0].stands_for or mean is None:
        return
    allowed = _ALIKE * abs(mean) + 3 * rows.std(axis=0)
    if (abs(rows.mean(axis=0) - mean) > allowed).mean() > 0.5:
        raise InputError(
            "its mean is far from the suite's own. Both must measure one statistic in one unit, "
            "which doesn't grow with the volume as a count does"
        )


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
