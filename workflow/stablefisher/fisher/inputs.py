"""A forecast that is still to be made, and the checked inputs that each of its steps works from.

The points outside a range, or of other statistics, are taken out of the runs before anything else
looks at them, so the forecast is exactly that of the shorter vector.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints, as_columns, curves_of, extent, has_several
from stablefisher.errors import InputError
from stablefisher.estimator.compression import Curve, Part, Vector
from stablefisher.estimator.covariance import SPARE_REALIZATIONS, Covariance
from stablefisher.estimator.matrices import constant
from stablefisher.fisher.covariance import (
    Region,
    covariance_of,
    papers_covariance,
    regions_of,
    sparse_points,
)
from stablefisher.fisher.option_types import check_statistics, separate_volumes
from stablefisher.fisher.options import ForecastOptions, Term
from stablefisher.fisher.parameters.priors import Linearised, linearise, prior_matrix
from stablefisher.fisher.parameters.systematics import affected, systematics, with_terms
from stablefisher.fisher.point_names import PointNames
from stablefisher.fisher.result import Estimate, Prior, posterior
from stablefisher.fisher.runs import Runs, Variation, variation_of
from stablefisher.fisher.screening import refuse_damaged, unusable_points, without_copies
from stablefisher.fisher.tuning import NEIGHBOURLY

End = Literal["low", "high"]
# An end includes the coordinates that equal it but for single precision's rounding.
ROUNDING = 2e-7
_MOST_EDGES = 12  # that a message lists
MAX_POINTS = 5_000
MAX_PARAMETERS = 30


@dataclass(frozen=True)
class Problem:
    """The runs and settings of a forecast of D points, before any range is applied."""

    runs: Runs
    settings: ForecastOptions
    x: Floats  # (D, n) the coordinates, NaN where a statistic has fewer, or none
    edges: Floats  # (D, 2) of each point's bin; without one, its least and greatest coordinate
    spans: dict[str, Ints]  # each statistic's points
    small_scales: Mapping[str, End | None]  # the end at which they lie, where that is known
    diagonal: Collection[str]  # statistics whose covariance the paper takes as diagonal
    unrepeated: Runs | None = None  # with one repeat of any random draws, as the paper has them
    unsampled: Runs | None = None  # without sub-sampling, for the paper's baseline

    def changed(self, **settings: Any) -> "Problem":
        """With those settings in place of its own."""
        return replace(self, settings=self.settings.model_copy(update=settings))

    def only(self, statistics: Sequence[str]) -> "Problem":
        """Of those statistics, with the same parameters."""
        settings = self.settings
        names = tuple(name for name in self.spans if name in statistics)
        kept = np.isin(np.arange(len(self.x)), np.concatenate([self.spans[n] for n in names]))
        if settings.points and not kept[list(settings.points)].any():
            raise InputError("none of the given points is in this statistic")

        def among(these: Sequence[str]) -> tuple[str, ...]:
            return tuple(name for name in these if name in names)

        volumes = separate_volumes(settings.independent, self.spans, settings.volume_ratio)
        changes: dict[str, Any] = {
            "statistics": names,
            "range": settings.ranges(names),
            "independent": tuple(
                volume.model_copy(update={"statistics": among(volume.statistics)})
                for volume in volumes
                if among(volume.statistics)
            ),
            "amplitude": {},
            "shot_noise": {},
        }
        for name, term in settings.terms(list(self.spans)).items():
            changes[term.kind][name] = among(term.statistics)
        if len(names) == 1 and names[0] in self.diagonal:
            changes["paper_covariance"] = settings.paper_covariance or "diagonal"
        runs, places = cut_runs(self.runs, kept), np.cumsum(kept) - 1
        # Another statistic's nuisance parameter has a slope of exactly zero in these points.
        idle = [name for name in settings.nuisance if name in runs.parameters and _idle(runs, name)]
        changes["exact"] = (*settings.exact, *idle)
        return replace(
            self,
            runs=runs,
            unrepeated=self.unrepeated and cut_runs(self.unrepeated, kept),
            unsampled=None,
            settings=cut_settings(settings, kept).model_copy(update=changes),
            x=self.x[kept],
            edges=self.edges[kept],
            spans={name: places[self.spans[name]] for name in names},
        )


def _idle(runs: Runs, parameter: str) -> bool:
    first, *others = (c.values for c in runs.variation(parameter).cosmologies if not c.borrowed)
    return all(np.array_equal(first, values) for values in others)


def edges_of(coordinates: Floats, bin_edges: Floats | None) -> Floats:
    """(D, 2) where each point begins and ends: its bin, or else its coordinates."""
    return extent(coordinates) if bin_edges is None else bin_edges


def in_range(settings: ForecastOptions, edges: Floats, blocks: Mapping[str, Ints]) -> Bools:
    """(D,) which points lie within the settings' `range`, with both of their `edges` (D, 2)."""
    if isinstance(settings.range, dict):
        check_statistics("range", settings.range, blocks)
    inside = np.ones(len(edges), dtype=bool)
    for name, (low, high) in settings.ranges(blocks).items():
        block, which = blocks[name], name or "the statistic"
        lower, upper = edges[block].T
        if np.isnan(lower).any():
            raise InputError(
                f"range needs coordinates, but {which} has none; give it some, or choose its "
                "points by index with `exclude`"
            )
        low = -np.inf if low is None else low
        high = np.inf if high is None else high
        above_low = lower + ROUNDING * abs(lower) >= low
        below_high = upper - ROUNDING * abs(upper) <= high
        inside[block] = above_low & below_high
        if not inside[block].any():
            raise InputError(f"the range from {low:g} to {high:g} {_misses(which, edges[block])}")
    return inside


def _misses(statistic: str, edges: Floats) -> str:
    """What a range that keeps nothing should have held."""
    if (edges[:, 0] == edges[:, 1]).any():  # they are no bins
        return (
            f"holds no point of {statistic}, whose coordinates run from {edges.min():g} to "
            f"{edges.max():g}"
        )
    shown = [f"{edge:.4g}" for edge in np.unique(edges)]
    if len(shown) > _MOST_EDGES:
        shown = [*shown[:3], "…", *shown[-3:]]
    return (
        f"holds no whole bin of {statistic}, whose edges are {', '.join(shown)}; widen the range, "
        "or measure narrower bins"
    )


def cut_runs(runs: Runs, inside: Bools) -> Runs:
    """The runs with only those points."""
    if inside.all():
        return runs
    fiducial, variations = runs.fiducial.compress(inside, axis=1), []
    for variation in runs.variations:
        # Whether the fiducial may stand in for a missing offset 0 is judged anew on these points.
        own = [c for c in variation.cosmologies if not c.borrowed]
        own = [replace(c, values=c.values.compress(inside, axis=1)) for c in own]
        steps = dict(zip(variation.parameters, variation.steps.tolist(), strict=True))
        if variation.hypercube:
            variations.append(replace(variation, cosmologies=tuple(own)))
        else:
            variations.append(variation_of(variation.parameters, own, fiducial, steps))
    source = runs.source.of_points(inside)
    return replace(runs, fiducial=fiducial, variations=tuple(variations), source=source)


def cut_settings(settings: ForecastOptions, inside: Bools) -> ForecastOptions:
    """The settings with the indices of `points` and `exclude` among the points inside."""
    places = np.cumsum(inside) - 1

    def among_inside(given: Iterable[int | str]) -> tuple[int | str, ...]:
        kept = [k for k in given if isinstance(k, str) or inside[k]]
        return tuple(k if isinstance(k, str) else int(places[k]) for k in kept)

    points, exclude = among_inside(settings.points or ()), among_inside(settings.exclude)
    if settings.points and not points:
        raise InputError("none of `points` is within the range")
    return settings.model_copy(update={"points": points or None, "exclude": exclude})


@dataclass(frozen=True)
class Inputs:
    """A suite of N fiducial realizations of D points, with p free parameters.

    These are only the points within the settings' `range`, and every index counts among them.
    """

    runs: Runs
    parameters: tuple[str, ...]  # the free ones
    covariance: Covariance
    regions: tuple[Region, ...]  # one, unless the statistics are of separate volumes
    coordinates: Floats  # (D, n) NaN where a statistic has fewer, or none
    blocks: dict[str, Ints]  # each statistic's points; one block named "" if there is one
    set_aside: dict[int, str]
    usable: Ints  # the points that a selection may take
    copies: int  # rows that were dropped as copies of others
    settings: ForecastOptions
    in_range: Bools  # which points of the user's whole vector these D are
    names: PointNames  # of the points of that whole vector
    terms: tuple[str, ...]  # the amplitude and shot-noise terms, which come last among the runs
    derived: dict[str, Linearised]
    prior: Floats  # (p, p) Fisher matrix of the priors
    prior_account: Prior | None  # what the priors' matrices gave to that
    systematics: dict[str, Floats]  # (D,) each

    @cached_property
    def indices(self) -> Ints:
        """(D,) each point's index in the user's whole vector, by which `names` knows it."""
        return np.flatnonzero(self.in_range)

    @cached_property
    def steps(self) -> Floats:
        """(p,) each parameter's Δ."""
        return np.array([self.runs.step(name) for name in self.parameters])

    @cached_property
    def prior_alone(self) -> Estimate | None:
        """What the priors give without the data, for the free and then the derived parameters."""
        if not self.prior.any():
            return None
        return posterior(self.prior, self.gradients)

    @cached_property
    def gradients(self) -> Floats:
        """(m, p) of the free parameters, and then of the derived ones."""
        derived = [one.gradient for one in self.derived.values()]
        return np.vstack([np.eye(len(self.parameters)), *derived])

    @cached_property
    def variations(self) -> list[Variation]:
        """Those that vary a free parameter."""
        return [
            v for v in self.runs.variations if not set(v.parameters).isdisjoint(self.parameters)
        ]

    @cached_property
    def nuisance(self) -> tuple[str, ...]:
        """The free parameters whose runs are the fiducial boxes again, the terms among them."""
        return tuple(name for name in self.parameters if name in self.settings.nuisance)

    @cached_property
    def simulated(self) -> list[Variation]:
        """Those of `variations` whose runs are boxes of their own."""
        return [v for v in self.variations if v.parameters[0] not in self.settings.nuisance]

    @cached_property
    def curves(self) -> dict[str, list[Curve]]:
        """Each statistic's usable points, by curve."""
        curves: dict[str, list[Curve]] = {}
        for name, block in self.blocks.items():
            for points in self._neighbours(block):
                if len(points):
                    curve = Curve(points, self.covariance.scatter[points], self.scattered(points))
                    curves[name] = [*curves.get(name, ()), curve]
        return curves

    def _neighbours(self, block: Ints) -> list[Ints]:
        points = np.intersect1d(block, self.usable)
        if has_several(self.coordinates[block]):
            # A point that is set aside must not move its repeats to another curve.
            return [
                np.intersect1d(block[own], points) for own in curves_of(self.coordinates[block])
            ]
        x = self.coordinates[points, 0]
        if not np.isnan(x).any():
            return [points[curve] for curve in curves_of(x)]
        scatter = self.covariance.scatter[points]
        links = self.covariance.sample[points[1:], points[:-1]]
        return np.split(
            points, np.flatnonzero(links < NEIGHBOURLY * scatter[1:] * scatter[:-1]) + 1
        )

    def scattered(self, points: Ints | slice) -> Floats | None:
        """(points, n) the coordinates of some of one statistic's points, if they have several.

        It is None if they don't, and then a point's neighbours are those before and after it.
        """
        own = self.coordinates[points]
        return as_columns(own) if has_several(own) else None

    @cached_property
    def region_sizes(self) -> Floats:
        """The volume of each region, over their mean."""
        return np.array([region.volume_ratio for region in self.regions]) / self.volume_ratio

    @property
    def volume_ratio(self) -> float:
        """That mean, over the volume of one realization."""
        return float(np.mean([region.volume_ratio for region in self.regions]))

    @cached_property
    def by_region(self) -> list["Inputs"]:
        """Each region that has usable points by itself, to choose its vector."""
        each = [self.only(region.statistics) for region in self.regions]
        return [own for own in each if len(own.usable)]

    def vector_of(self, points: Ints, kind: str) -> Vector:
        """Those points as they are, and in their order."""
        return Vector((Part(kind, points),), len(self.coordinates))

    def only(self, statistics: Collection[str]) -> "Inputs":
        """For choosing among those statistics of one region."""
        blocks = {name: block for name, block in self.blocks.items() if name in statistics}
        usable = np.intersect1d(self.usable, np.concatenate([self.usable[:0], *blocks.values()]))
        return replace(self, blocks=blocks, usable=usable)

    @cached_property
    def for_paper(self) -> "Inputs":
        """With the covariance of the paper's estimate."""
        kind = self.settings.paper_covariance or self.settings.covariance
        return replace(self, covariance=papers_covariance(self.covariance, self.runs, kind))

    def by_index(self, reasons: Mapping[int, str]) -> dict[int, str]:
        """The same reasons, under the points' indices in the user's whole vector."""
        return {int(self.indices[point]): reason for point, reason in reasons.items()}

    def along_whole_vector(self, values: Floats, outside: float) -> Floats:
        """`values` (D, ...) with a row for each point of the user's whole vector."""
        if self.in_range.all():
            return values
        whole = np.full((len(self.in_range), *values.shape[1:]), outside)
        whole[self.in_range] = values
        return whole

    def affordable(self, size: int) -> int:
        """`size`, or as many numbers as the covariance can be inverted for."""
        return max(1, min(size, self.covariance.longest))

    def total(self, fisher: Floats) -> Floats:
        """One realization's Fisher matrix scaled to the survey's volume, with the priors."""
        return self.volume_ratio * fisher + self.prior

    def without(self, reasons: Mapping[int, str]) -> "Inputs":
        """With these points set aside too."""
        usable = np.setdiff1d(self.usable, np.array(list(reasons), dtype=np.int64))
        return replace(self, set_aside=dict(reasons) | self.set_aside, usable=usable)

    def with_only(self, parameter: str) -> "Inputs":
        """With every other parameter fixed."""
        own = [self.parameters.index(parameter)]
        return replace(
            self, parameters=(parameter,), prior=self.prior[np.ix_(own, own)], derived={}
        )

    def with_fiducial(self, rows: Ints) -> "Inputs":
        """With only these fiducial realizations."""
        covariance = self.covariance.of_rows(rows)
        usable = np.setdiff1d(self.usable, np.flatnonzero(constant(covariance.rows)))
        return replace(self, covariance=covariance, usable=usable)


def check(problem: Problem) -> Inputs:
    """Check the runs and the settings against each other, and take the covariance."""
    runs, settings, x, spans = problem.runs, problem.settings, problem.x, problem.spans
    assert not settings.input_files, "forecasts.option_files reads them first"
    settings.check_units(runs.source.volume)
    whole = runs.fiducial.shape[1]
    names = PointNames(x, spans)
    settings = _with_indices(settings, names, whole)
    inside = in_range(settings, problem.edges, spans)
    size = int(inside.sum())
    if size > MAX_POINTS:
        within = " within the range" if size < whole else ""
        raise InputError(f"the statistic has {size:,} points{within}; the limit is {MAX_POINTS:,}")
    runs, settings = cut_runs(runs, inside), cut_settings(settings, inside)
    terms = settings.terms(list(spans))
    varied = (*runs.parameters, *terms)
    _check_nuisance(settings, runs)
    settings = _with_terms(settings, terms)
    free = tuple(name for name in varied if name not in settings.fixed)
    if not 0 < len(free) <= MAX_PARAMETERS:
        raise InputError(f"1 to {MAX_PARAMETERS} parameters must be free, not {len(free)}")
    own = spans_of({name: int(inside[span].sum()) for name, span in spans.items()})
    candidates = _candidates(settings, size)
    allowed = {name: np.intersect1d(span, candidates) for name, span in own.items()}
    refuse_damaged(runs, allowed, settings.nuisance)
    runs, copies = without_copies(runs, settings.nuisance)
    regions = regions_of(runs, own, settings)
    covariance = covariance_of(runs, regions, settings.covariance)
    n = round(covariance.realizations)
    if n <= SPARE_REALIZATIONS:
        distinct = " distinct" if copies else ""
        raise InputError(
            f"the covariance needs at least 4{distinct} fiducial realizations, but has {n}"
        )

    changed = {name: (term, affected(term, x, spans)[inside]) for name, term in terms.items()}
    runs = with_terms(runs, changed)
    derived = linearise(settings, varied, free) if settings.derived else {}
    prior, account = prior_matrix(settings, (*varied, *runs.left_out), free, derived)

    indices = np.flatnonzero(inside)
    reasons = unusable_points(
        covariance.rows,
        covariance.sample,
        candidates,
        settings.points is not None,
        lambda point: names.in_words([indices[point]]),
    )
    for block in own.values():
        # A statistic that has no other points keeps these, and a check withholds the verdict.
        few = np.intersect1d(block, sparse_points(runs, regions))
        if len(few) < len(block) and settings.points is None:
            reasons |= dict.fromkeys(few.tolist(), "too sparse to scale to a survey")
    reasons |= dict.fromkeys(map(int, settings.exclude), "excluded")
    unusable = [*reasons, *np.flatnonzero(covariance.scatter == 0)]
    inputs = Inputs(
        runs=runs,
        parameters=free,
        covariance=covariance,
        regions=regions,
        coordinates=x[inside],
        blocks=own,
        set_aside=reasons,
        usable=np.setdiff1d(np.arange(size), np.array(unusable, dtype=np.int64)),
        copies=copies,
        settings=settings,
        in_range=inside,
        names=names,
        terms=tuple(terms),
        derived=derived,
        prior=prior,
        prior_account=account,
        systematics=systematics(settings, x, spans, inside),
    )
    taken = inputs.usable
    if settings.points is not None:
        taken = np.setdiff1d(settings.points, np.array(list(reasons), dtype=np.int64))
    # Each separate volume has a covariance of its own.
    wanted = int(np.bincount(covariance.blocks[taken], minlength=1).max())
    if settings.points is None and settings.selection != "all":
        wanted = min(settings.n_points or 1, wanted)
    if wanted == 0:
        raise InputError("no point is usable: all are excluded, constant or saturated")
    if wanted > inputs.affordable(wanted):
        raise InputError(
            f"{n} fiducial realizations support at most {inputs.affordable(wanted)} points, "
            f"not {wanted}: the covariance would have no usable inverse"
        )
    return inputs


def check_options(
    settings: ForecastOptions, varied: Sequence[str], nuisance: Collection[str]
) -> None:
    """Refuse what can be known to be wrong without a suite, whose parameters would be those.

    The settings must have their files read, and all the fiducial values that are known.
    """
    settings.check_parameters(varied)
    terms = settings.terms(settings.statistics)
    every = [*varied, *terms]
    free = settings.free(every, [*nuisance, *terms])
    declared = settings.model_copy(update={"nuisance": (*settings.nuisance, *nuisance)})
    settings = _with_terms(declared, terms)
    prior_matrix(settings, every, free, linearise(settings, every, free))


def _check_nuisance(settings: ForecastOptions, runs: Runs) -> None:
    for variation in runs.variations:
        if len({name in settings.nuisance for name in variation.parameters}) > 1:
            raise InputError(
                f"runs move {', '.join(variation.parameters)} together, so either all or none of "
                "them are nuisance parameters"
            )


def _with_terms(settings: ForecastOptions, terms: Mapping[str, Term]) -> ForecastOptions:
    """The terms are nuisance parameters, to which the response is exactly straight."""
    values = {name: term.fiducial for name, term in terms.items()} | settings.fiducial_values
    lists = {key: (*getattr(settings, key), *terms) for key in ("exact", "nuisance")}
    return settings.model_copy(update={"fiducial_values": values, **lists})


def _with_indices(settings: ForecastOptions, names: PointNames, size: int) -> ForecastOptions:
    """The settings with indices for the names in `exclude`, and with every index checked."""
    excluded = []
    for point in settings.exclude:
        excluded += names.find(point) if isinstance(point, str) else [point]
    for key, points in (("points", settings.points), ("exclude", excluded)):
        if points and max(points) >= size:
            raise InputError(f"{key} holds {max(points)}, but the last index is {size - 1}")
    if settings.points and len(set(settings.points)) < len(settings.points):
        raise InputError("points holds an index twice")
    return settings.model_copy(update={"exclude": tuple(excluded)})


def _candidates(settings: ForecastOptions, size: int) -> Ints:
    """The points that the settings allow."""
    allowed = np.array(settings.points or range(size))
    return allowed[~np.isin(allowed, settings.exclude)]


def spans_of(sizes: Mapping[str, int]) -> dict[str, Ints]:
    """Each statistic's points, from its number of them."""
    ends = np.cumsum(list(sizes.values()))
    return dict(zip(sizes, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
