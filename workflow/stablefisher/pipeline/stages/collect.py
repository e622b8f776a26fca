"""One statistic over the whole suite: from the workflow's measurements, or the user's files."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError, listing
from stablefisher.pipeline.stages.recipes import (
    ExternalRecipe,
    FileBatchRecipe,
    JobRecipe,
    MeasurementRecipe,
    RunGroup,
    SuiteRecipe,
    View,
)
from stablefisher.settings import script_of
from stablefisher.statistics.custom import CodeWatch, UserFunction, changed_modules, present_digest
from stablefisher.statistics.measurement import (
    ENOUGH_BOXES,
    FULL,
    ROBUSTNESS_SUBSAMPLES,
    Tiled,
    mean_of_first,
    read_draws,
    read_provenance,
    read_tiled,
)
from stablefisher.statistics.statistic import Record
from stablefisher.storage import create_hdf5, open_hdf5
from stablefisher.suite.hdf5 import write_summaries
from stablefisher.suite.join import joined_tilings
from stablefisher.suite.model import Draws, Rows, SubBoxes, Suite, suite_of
from stablefisher.suite.pattern import measure_file
from stablefisher.suite.read import read_source
from stablefisher.suite.source import FIDUCIAL
from stablefisher.text.ranges import parse_ranges

# By cosmology and seed, then by the number of sub-samples: (sub-boxes, points).
Means = dict[tuple[str, int], dict[int, Floats]]
Files = dict[tuple[str, int], list[Path]]


def measure_files(output: Path, job: JobRecipe) -> None:
    """Write the rows that a user's function gives for each of some files, such as snapshots."""
    recipe = job.part(FileBatchRecipe)
    watch = CodeWatch(script_of(recipe.function), recipe.depends_on, recipe.code)
    function = UserFunction(recipe.function, recipe.options, None)
    with create_hdf5(output, "measurement") as stored:
        for number, path in enumerate(recipe.files):
            stored[f"values/{number}"] = values = measure_file(function, Path(path))
            print(f"{path}: {values.shape[1]} points", flush=True)
        provenance = {"files": recipe.files, "modules": watch.modules()}
        stored.attrs["provenance"] = json.dumps(provenance)


def import_summaries(output: Path, job: JobRecipe, *batches: Path) -> None:
    """`batches` hold what a user's function gave, if the summaries come from one."""
    found = {}
    for batch in batches:
        with open_hdf5(batch, "measurement") as stored:
            provenance = json.loads(stored.attrs["provenance"])
            edited = changed_modules(provenance["modules"])
            if edited:
                raise InputError(f"{edited[0]} changed while the workflow ran; start it again")
            for number, path in enumerate(provenance["files"]):
                found[Path(path)] = np.asarray(stored[f"values/{number}"])
    write_summaries(output, read_source(job.part(ExternalRecipe).source, found))


def collect_summaries(output: Path, job: JobRecipe, *measurements: Path) -> None:
    views = job.of_kind(MeasurementRecipe, "measurements/")
    batches = [done.parent for done in measurements]
    write_summaries(output, collect(job.part(SuiteRecipe), views, batches))


def collect(
    suite: SuiteRecipe, recipes: Sequence[MeasurementRecipe], batches: Sequence[Path]
) -> Suite:
    """One statistic's summaries.

    Args:
        suite: Which simulation is which realization.
        recipes: How each view of the tracer sample was measured, the sample itself first.
        batches: The measurements' folders, each `<view>/<statistic>/<cosmology>/<seeds>`.
    """
    recipe = recipes[0]
    statistic, subboxes = recipe.statistic, recipe.subboxes**3
    views: dict[View, Means] = {}
    records: list[Record] = []
    lengths: dict[int, Path] = {}
    for one in recipes:
        files = _files(batch for batch in batches if batch.parents[2].name == one.sample.name)
        provenances = {path: read_provenance(path) for paths in files.values() for path in paths}
        _refuse_mixture(one, provenances)
        if one is recipe:
            fiducial = [
                files[FIDUCIAL, seed] for seed in sorted(parse_ranges(suite.fiducial_seeds))
            ]
        views[one.sample.view] = _read_means(files, statistic.subsamples, lengths)
        records += provenances.values()
    occupied = np.any([box[FULL].any(axis=0) for box in views[View()].values()], axis=0)
    statistic = statistic.as_measured(records)
    points = statistic.usable(occupied, records)
    # Only the nuisance parameters that this statistic responds to have views.
    groups = [RunGroup(FIDUCIAL, tuple(parse_ranges(suite.fiducial_seeds)), {})]
    groups += [group for group in suite.varied if group.view in views]
    moved = {view.nuisance for view in views}
    parameters = {name: one for name, one in suite.parameters if not one.nuisance or name in moved}
    rows = []
    for group in groups:
        seeds = [str(seed) for seed in group.seeds for _ in range(subboxes)]
        rows.append(Rows(group.offsets, seeds, group.axis))

    def table(views: Mapping[View, Means], count: int) -> Floats:
        alike = defaultdict(list)
        for view, means in views.items():
            alike[view.surveyed].append(means)
        boxes = [
            _box(alike, group.view, group.cosmology, seed, count)[:, points]
            for group in groups
            for seed in group.seeds
        ]
        return np.concatenate(boxes)

    unrepeated = {view: means for view, means in views.items() if not view.repeat}
    half, repeats = statistic.subsamples // 2, 1 + max(view.repeat for view in views)
    values = first = table(unrepeated, statistic.subsamples)
    draws = None
    if repeats > 1:
        values = table(views, statistic.subsamples)
        draws = Draws(repeats, first, _noise(values, first, repeats))
    elif half:
        draws = Draws(1, first, _noise(values, table(views, half), statistic.subsamples / half))
    counts = set(next(iter(views[View()].values())))
    robustness = ROBUSTNESS_SUBSAMPLES if counts.issuperset(ROBUSTNESS_SUBSAMPLES) else ()
    others = {0, *robustness} - {statistic.subsamples}

    box = f"a {suite.box_size:g} Mpc/h box"
    x, edges = statistic.points(), statistic.bin_edges()
    names, curves = statistic.point_names(), statistic.curve_names()
    tracers = np.mean([record["tracers"] for record in records]) / subboxes
    unscalable = statistic.unscalable(tracers * (statistic.fraction if statistic.subsamples else 1))
    x_axis, y_axis = statistic.axes(recipe.name)
    redshift = recipe.sample.settings.redshift
    collected = suite_of(
        rows,
        values,
        parameters,
        volume=suite.box_size**3 / subboxes,
        volume_note=f"one of the {subboxes} sub-boxes of {box}" if subboxes > 1 else box,
        redshift=suite.redshift if redshift is None else redshift,
        diagonal=statistic.diagonal,
        paper_skips_first=True,
        constants={name: x for name, x in suite.fiducial.items() if name not in parameters},
        subsamples=statistic.subsamples,
        fraction=statistic.fraction,
        other_subsamples={count: table(unrepeated, count) for count in sorted(others)},
        draws=draws,
        provenance=recipe.model_dump(mode="json"),
        coordinates=None if x is None else x[points],
        bin_edges=None if edges is None else edges[points],
        point_names=names and names[points],
        curve_names=curves and curves[points],
        unscalable=None if unscalable is None else unscalable[points],
        x_axis=x_axis,
        y_axis=y_axis,
    )
    return replace(collected, subboxes=_subboxes(fiducial, recipe, points, collected))


def _subboxes(
    fiducial: Sequence[Sequence[Path]], recipe: MeasurementRecipe, points: slice, suite: Suite
) -> SubBoxes | None:
    """From the files of each fiducial box, in the order of their seeds."""
    whole = recipe.subboxes == 1
    measured = fiducial[:ENOUGH_BOXES] if whole else fiducial
    boxes = [next(filter(None, map(read_tiled, paths)), None) for paths in measured]
    tiled = [box._replace(values=box.values[:, :, points]) for box in boxes if box]
    if len(tiled) < len(boxes) or (whole and not _like_whole_boxes(tiled, suite)):
        return None
    assert suite.volume
    return joined_tilings(tiled, recipe.subboxes * float(np.cbrt(suite.volume)), whole)


def _like_whole_boxes(halves: Sequence[Tiled], suite: Suite) -> bool:
    """Whether the halves give the same statistic, as a mere count would not."""
    mean = np.mean([box.values[0] for box in halves], axis=(0, 1))
    whole = suite.fiducial
    allowed = abs(whole.mean(axis=0)) / 3 + whole.std(axis=0)
    return bool((abs(mean - whole.mean(axis=0)) <= allowed).mean() > 0.5)


def _box(
    alike: Mapping[View, Sequence[Means]], view: View, cosmology: str, seed: int, count: int
) -> Floats:
    """One run's (sub-boxes, points) values. `alike` has each surveyed view, and then its others.

    A varied run is its fiducial twin as a survey has it, plus its difference from that twin
    averaged over the lines of sight and the repeats. Every difference between runs is then such an
    average, while the fiducial boxes, which give the covariance, stay as a survey has them.
    """

    def average(view: View, cosmology: str) -> Floats:
        return np.mean([means[cosmology, seed][count] for means in alike[view]], axis=0)

    if len(alike[view]) == 1 or (cosmology == FIDUCIAL and not view.offset):
        return alike[view][0][cosmology, seed][count]
    twin = alike[View()][0].get((FIDUCIAL, seed))
    if twin is None:
        return average(view, cosmology)
    return twin[count] + average(view, cosmology) - average(View(), FIDUCIAL)


def _noise(mean: Floats, part: Floats, parts: float) -> Floats:
    """A realization of the noise in a mean of draws, from the mean of one of its equal `parts`.

    If the mean has the variance v, a part has parts·v, and their difference (parts − 1)·v.
    """
    return (part - mean) / np.sqrt(parts - 1)


def _files(batches: Iterable[Path]) -> Files:
    files = defaultdict(list)
    for batch in batches:
        for seed in parse_ranges(batch.name):
            files[batch.parent.name, seed].append(batch / f"{seed}.h5")
    return files


def _read_means(files: Files, subsamples: int, lengths: dict[int, Path]) -> Means:
    """`lengths` gathers the first file that has each number of points."""
    means: Means = {}
    for simulation, paths in files.items():
        draws: dict[int, Floats] = {}
        for path in paths:
            stored = read_draws(path)
            draws |= stored
            lengths.setdefault(stored[max(stored)].shape[1], path)
        if len(lengths) > 1:
            listed = " but ".join(f"{path} has {count}" for count, path in lengths.items())
            raise InputError(f"a statistic needs a fixed number of points: {listed}")
        counts = {0, subsamples // 2, subsamples}
        if max(draws) >= max(ROBUSTNESS_SUBSAMPLES):
            counts.update(ROBUSTNESS_SUBSAMPLES)
        means[simulation] = {count: mean_of_first(draws, count) for count in sorted(counts)}
    return means


def _refuse_mixture(recipe: MeasurementRecipe, provenances: Mapping[Path, dict[str, Any]]) -> None:
    """Refuse files that say that other settings, algorithms or code gave them than `recipe`."""
    faults = {}
    modules: dict[str, str] = {}  # the digest that each of a user's modules should have
    for path, provenance in provenances.items():
        try:
            made = MeasurementRecipe(**provenance["measurement"], sample=provenance["sample"])
            differences = made.differences(recipe)
        except (KeyError, ValueError):
            differences = ["it was not made by this release's workflow"]
        for name, digest in provenance.get("modules", {}).items():
            if modules.setdefault(name, present_digest(name) or digest) != digest:
                differences.append(f"{name} changed")
        if differences:
            faults[path.parent] = f"{path.parent}: {'; '.join(differences)}"
    if faults:
        raise InputError(
            f"{recipe.name}: some measurements are out of date, and won't be mixed with others. "
            f"Delete these folders, and run the workflow again:\n{listing(list(faults.values()))}"
        )
