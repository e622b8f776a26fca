"""From the rows measured at each cosmology to `Runs`. This is the one place that aligns seeds."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError
from stablefisher.fisher.runs import SAME_OFFSET, Cosmology, Runs, Variation

MAX_COSMOLOGIES = 2_500
# No bend puts the fiducial this many times as far from a pair of runs as they are from each other.
_OTHER_BASELINE = 3.0


class Rows(NamedTuple):
    """The realizations at one cosmology. Rows of one seed are sub-boxes, in one order throughout.

    Rows whose offsets are all zero are the seed-matched fiducial of the parameters that they name.
    """

    offsets: Mapping[str, float]
    seeds: Sequence[Hashable]
    values: Floats

    @property
    def moved(self) -> list[str]:
        return [name for name, offset in self.offsets.items() if offset]


def align(fiducial: Rows, others: Sequence[Rows], steps: Mapping[str, float | None]) -> Runs:
    """A suite. `steps` has every parameter, in order, with its Δ or None to find one."""
    if len(others) > MAX_COSMOLOGIES:
        raise InputError(
            f"the runs have {len(others):,} sets of parameter values; the limit is "
            f"{MAX_COSMOLOGIES:,}"
        )
    names, keys = list(steps), [_realizations(rows.seeds) for rows in others]
    # Realizations with more runs come first, so a parameter with fewer has the first of them.
    runs = Counter(key for rows, own in zip(others, keys, strict=True) if rows.moved for key in own)
    runs.update(dict.fromkeys((key for own in keys for key in own), 0))
    number = {key: k for k, (key, _) in enumerate(runs.most_common())}
    numbers = [np.array([number[key] for key in own]) for own in keys]

    moves = np.array([[name in rows.moved for name in names] for rows in others], dtype=float)
    idle = [name for name, own in zip(names, moves.T, strict=True) if not own.any()]
    if idle:
        raise InputError(f"no run varies {idle[0]}")
    count, family = connected_components(moves.T @ moves)
    variations = []
    for k in range(count):
        own = tuple(name for name, label in zip(names, family, strict=True) if label == k)
        cosmologies = _cosmologies(own, others, numbers)
        variations.append(variation_of(own, cosmologies, fiducial.values, steps))
    seeds = [seed for seed, _ in number]
    return Runs(
        fiducial=fiducial.values,
        fiducial_seeds=_numbered(fiducial.seeds),
        fiducial_labels=tuple(fiducial.seeds),
        variations=tuple(variations),
        seeds=_numbered(seeds),
        labels=tuple(dict.fromkeys(seeds)),
        parameters=tuple(names),
    )


def _realizations(seeds: Sequence[Hashable]) -> list[tuple[Hashable, int]]:
    """Each row's seed, and how many earlier rows have it."""
    seen: Counter[Hashable] = Counter()
    keys = []
    for seed in seeds:
        keys.append((seed, seen[seed]))
        seen[seed] += 1
    return keys


def _numbered(labels: Sequence[Hashable]) -> Ints:
    numbers = {label: k for k, label in enumerate(dict.fromkeys(labels))}
    return np.array([numbers[label] for label in labels])


def _cosmologies(
    names: tuple[str, ...], others: Sequence[Rows], numbers: Sequence[Ints]
) -> list[Cosmology]:
    """Those of one variation, by rising offsets. A run that is given twice counts once."""
    found = defaultdict(list)
    for rows, realizations in zip(others, numbers, strict=True):
        if not set(names).isdisjoint(rows.moved or rows.offsets):
            offsets = tuple(float(f"{rows.offsets.get(name, 0.0) + 0.0:.10g}") for name in names)
            found[offsets].append((realizations, rows.values))
    cosmologies = []
    for offsets, parts in sorted(found.items()):
        realizations, first = np.unique(np.concatenate([n for n, _ in parts]), return_index=True)
        values = parts[0][1]
        if len(parts) > 1 or (first != np.arange(len(first))).any():
            values = np.concatenate([rows for _, rows in parts])[first]
        cosmologies.append(Cosmology(np.array(offsets), realizations, values))
    return cosmologies


def variation_of(
    names: tuple[str, ...],
    cosmologies: list[Cosmology],
    fiducial: Floats,
    steps: Mapping[str, float | None],
) -> Variation:
    """The runs that vary `names`. The fiducial stands in for a missing offset 0 where it may."""
    varied = [cosmology for cosmology in cosmologies if cosmology.offsets.any()]
    if len(cosmologies) < 2 or _rank(
        np.array([c.offsets - cosmologies[0].offsets for c in cosmologies])
    ) < len(names):
        raise InputError(
            f"the runs don't move {', '.join(names)} in enough directions to tell their effects "
            "apart: add runs in another direction"
        )
    matched = _differences_suffice(cosmologies)
    if matched:
        used = np.concatenate([cosmology.realizations for cosmology in varied])
        twins = (c.only(used) if not c.offsets.any() else c for c in cosmologies)
        cosmologies = [cosmology for cosmology in twins if len(cosmology.values)]
    rows = np.unique(np.concatenate([c.realizations for c in varied]))[: len(fiducial)]
    if (
        matched
        and len(cosmologies) == len(varied)
        and len(rows) > 1
        and _may_borrow(fiducial, varied)
    ):
        # It has no weight in the central differences, but shows how far the response bends.
        centre = Cosmology(np.zeros(len(names)), rows, fiducial[: len(rows)], borrowed=True)
        cosmologies.insert(len(varied) // 2, centre)
    sizes = [steps[name] or _step(varied, k) for k, name in enumerate(names)]
    return Variation(names, np.array(sizes, dtype=float), tuple(cosmologies), matched)


def _rank(differences: Floats) -> int:
    reach = abs(differences).max(axis=0)
    return int(np.linalg.matrix_rank(differences / np.where(reach, reach, 1), SAME_OFFSET))


def _differences_suffice(cosmologies: list[Cosmology]) -> bool:
    """Whether the differences between runs of one realization reach in every direction."""
    rows = np.repeat(np.arange(len(cosmologies)), [len(c.realizations) for c in cosmologies])
    shared = coo_array(
        (np.ones(len(rows)), (rows, np.concatenate([c.realizations for c in cosmologies])))
    )
    _, linked = connected_components(shared @ shared.T)
    offsets = np.array([cosmology.offsets for cosmology in cosmologies])
    differences = offsets - offsets[np.unique(linked, return_index=True)[1]][linked]
    return _rank(differences) == offsets.shape[1]


def _may_borrow(fiducial: Floats, varied: list[Cosmology]) -> bool:
    """Whether the runs are pairs at ±x that lack a centre, and were measured like the fiducial."""
    offsets = np.array([cosmology.offsets for cosmology in varied])
    mirrored = abs(offsets + offsets[::-1]) <= SAME_OFFSET * abs(offsets).max(axis=0)
    # Two pairs along one axis show the bend by themselves.
    if not mirrored.all() or (offsets.shape[1] == 1 and len(offsets) > 2):
        return False
    low, high = (cosmology.values.mean(axis=0) for cosmology in (varied[0], varied[-1]))
    apart = abs((low + high) / 2 - fiducial.mean(axis=0)) > _OTHER_BASELINE * abs(high - low)
    return bool(apart.mean() < 0.5)


def _step(varied: list[Cosmology], k: int) -> float:
    """Δ of parameter k: the middle size of its offsets, along its axis if it has runs there."""
    moving = [c.offsets for c in varied if c.offsets[k]]
    alone = [offsets for offsets in moving if np.count_nonzero(offsets) == 1]
    sizes = np.sort([abs(offsets[k]) for offsets in alone or moving])
    sizes = sizes[np.diff(sizes, prepend=0) > SAME_OFFSET * sizes]
    return float(sizes[(len(sizes) - 1) // 2])
