"""Statistics of a batch of tracer samples: the VVF in two steps, the others in one."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stablefisher.arrays import Bools, Floats
from stablefisher.catalogs.catalog import Catalog, subbox_index, turned, turned_back
from stablefisher.catalogs.formats.hdf5 import read_native
from stablefisher.errors import concerning
from stablefisher.pipeline.jobs import ownership
from stablefisher.pipeline.stages.recipes import JobRecipe, MeasurementRecipe, View
from stablefisher.statistics.measurement import (
    FULL,
    Tiled,
    draw_members,
    in_halves,
    in_tilings,
    read_provenance,
    write_measurement,
)
from stablefisher.statistics.statistic import Statistic
from stablefisher.statistics.voronoi.volumes import check_total, subsample_volumes
from stablefisher.statistics.voronoi.volumes import ranks as mpi_ranks
from stablefisher.statistics.vvf import VoronoiVolumeFunction
from stablefisher.storage import atomic, create_hdf5, open_hdf5
from stablefisher.suite.source import FIDUCIAL
from stablefisher.text.ranges import parse_ranges

# (rows, subboxes³, points) of a statistic in one box, which may have been translated, for some
# rows of the batch's draws.
Draws = Callable[[Statistic, Catalog, int, list[int]], Floats]


@dataclass(frozen=True)
class Batch:
    """Some draws of some simulations of one cosmology."""

    recipe: MeasurementRecipe
    tracers: Path  # the folder of the job that selected them
    cosmology: str
    seeds: list[int]
    draws: list[int]

    def tracer_file(self, seed: int) -> Path:
        return self.tracers / self.recipe.sample.folder / f"{seed}.h5"

    def read(self, seed: int) -> Catalog:
        sample = self.recipe.sample
        tracers = sample.settings.describe(read_native(self.tracer_file(seed)))
        return turned(tracers, sample.view.sight) if sample.view.sight else tracers

    def members(self, tracers: Catalog, seed: int) -> Bools:
        fraction, simulation = self.recipe.statistic.fraction, f"{self.cosmology}/{seed}"
        sample, positions = self.recipe.sample, tracers.positions
        if sample.view.repeat:
            simulation += f"/{sample.view.repeat}"
        matched = bool(sample.view.nuisance or sample.settings.min_mass or sample.settings.hod)
        return draw_members(positions, self.draws, fraction, self.recipe.seed, simulation, matched)


def _batch(job: JobRecipe, tracers: Path, draws: str) -> Batch:
    """`tracers` is the output of the job that selected them."""
    recipe, (cosmology, seeds) = job.part(MeasurementRecipe), tracers.parts[-4:-2]
    return Batch(recipe, tracers.parent, cosmology, parse_ranges(seeds), parse_ranges(draws))


def tessellate(output: Path, job: JobRecipe, selected: Path, **options: str) -> None:
    """Write the cell volumes of the tracers in some sub-boxes. Every rank calls this."""
    # freud imports matplotlib if it can find it, which would double the start-up of every rank.
    sys.modules["matplotlib"] = None  # type: ignore[assignment]
    batch, subboxes = _batch(job, selected, options["draws"]), parse_ranges(options["subboxes"])
    recipe = batch.recipe
    assert recipe.engine is not None
    with (
        mpi_ranks(int(options["ranks"])) as comm,
        nullcontext(output) if comm and comm.rank else atomic(output) as folder,
    ):
        if not comm or comm.rank == 0:
            job.store()
        for seed in batch.seeds:
            tracers = batch.read(seed)
            positions, box_size = tracers.positions, tracers.box_size
            wanted = np.isin(subbox_index(positions, box_size, recipe.subboxes), subboxes)
            with concerning(tracers.source):
                members = batch.members(tracers, seed)
                volumes = subsample_volumes(
                    positions, box_size, members, recipe.engine, wanted, comm
                )
            if volumes is not None:
                with create_hdf5(folder / f"{seed}.h5", "volumes") as file:
                    file["draws"], file["rows"] = batch.draws, np.flatnonzero(wanted)
                    file["volumes"] = volumes.compress(wanted, axis=1)
                print(f"seed {seed}: {np.count_nonzero(volumes):,} cells", flush=True)


def vvf(done: Path, job: JobRecipe, selected: Path, *pieces: Path) -> None:
    """Join the pieces of each tessellation, check that they fill the box, and write the VVF."""
    batch = _batch(job, selected, job.details["draws"])
    statistic = batch.recipe.statistic
    assert isinstance(statistic, VoronoiVolumeFunction)

    def prepare(tracers: Catalog, seed: int) -> Draws:
        volumes = np.zeros((len(batch.draws), len(tracers)))
        for piece in pieces:
            with open_hdf5(piece / f"{seed}.h5", "volumes") as file:
                draws = [batch.draws.index(draw) for draw in file["draws"][:]]
                volumes[np.ix_(draws, file["rows"][:])] = file["volumes"][:]
        check_total(volumes, tracers.box_size)
        return lambda _, moved, subboxes, rows: statistic.of_cells(volumes[rows], moved, subboxes)

    _store(batch, prepare, done.parent)
    # Snakemake removes temporary volumes whole, but only if this job succeeds.
    ownership.refuse(file for piece in pieces for file in ownership.foreign(piece))
    ownership.finish_batch(done)


def measure(done: Path, job: JobRecipe, selected: Path) -> None:
    measure_batch(_batch(job, selected, job.details["draws"]), done.parent)
    ownership.finish_batch(done)


def measure_batch(batch: Batch, output: Path) -> None:
    """Write any statistic that needs no cells."""

    def prepare(tracers: Catalog, seed: int) -> Draws:
        members = batch.members(tracers, seed)
        return lambda one, moved, subboxes, rows: one.measure_draws(moved, members[rows], subboxes)

    _store(batch, prepare, output)


def _tiled(
    batch: Batch, seed: int, tracers: Catalog, draws: Draws, aligned: Floats
) -> Tiled | None:
    """The statistic itself, which is a mean of draws, in every tiling of a fiducial box."""
    recipe = batch.recipe
    wanted = range(1, recipe.statistic.subsamples + 1) or [FULL]
    itself = recipe.sample.view == View() and set(wanted) <= set(batch.draws)
    if batch.cosmology != FIDUCIAL or not itself:
        return None
    rows = [batch.draws.index(draw) for draw in wanted]

    def measure(statistic: Statistic, moved: Catalog, subboxes: int) -> Floats:
        return draws(statistic, moved, subboxes, rows).mean(axis=0)

    among_first = seed <= recipe.tiled_up_to
    if recipe.subboxes == 1:
        return in_halves(recipe.statistic, tracers, measure) if among_first else None
    shifts = recipe.shifts if among_first else 1
    return in_tilings(recipe.statistic, tracers, measure, aligned[rows].mean(axis=0), shifts)


def _store(batch: Batch, prepare: Callable[[Catalog, int], Draws], output: Path) -> None:
    ownership.clear_batch(output)
    statistic = batch.recipe.statistic
    record = statistic.recorder(batch.recipe.code)
    for seed in batch.seeds:
        tracers = batch.read(seed)
        origin = read_provenance(tracers.source)
        with concerning(f"{origin['catalog']}, sample {batch.recipe.sample.name}"):
            draws, every = prepare(tracers, seed), list(range(len(batch.draws)))
            measured = draws(statistic, tracers, batch.recipe.subboxes, every)
            tiled = _tiled(batch, seed, tracers, draws, measured)
        sight = batch.recipe.sample.view.sight
        if sight:
            measured = turned_back(measured, sight, batch.recipe.subboxes)
        provenance = origin | {
            "tracers": len(tracers),
            "box_size": tracers.box_size,
            "h": tracers.h,
            "measurement": batch.recipe.model_dump(mode="json", exclude={"sample"}),
        }
        provenance |= record(tracers)
        if tracers.mass_column:
            provenance["lightest"] = float(tracers.masses.min())
        points = statistic.points()
        write_measurement(output / f"{seed}.h5", batch.draws, measured, points, provenance, tiled)
        print(f"seed {seed}: {measured.shape[-1]} points", flush=True)
