"""What a forecast's covariance is made from: its own suite, or those of `covariance_from`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError, concerning
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.runs import CovarianceSource, Runs, numbered
from stablefisher.fisher.screening import refuse_damaged
from stablefisher.suite import quijote
from stablefisher.suite.join import coordinates_of, unscalable_points
from stablefisher.suite.model import Suite
from stablefisher.suite.subboxes import joined_subboxes

# Suites of one statistic differ by their boxes' size, but in most points by less than this share.
_ALIKE = 1 / 3
_SAME_BIN = 0.05  # the share by which a bin's mean coordinate may depend on the size of the box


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
