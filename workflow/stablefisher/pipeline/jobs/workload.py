"""What each stage costs, and so the batches, ranks, minutes and megabytes of its jobs.

The batches are chosen so that those already finished are kept.
"""

import math
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from stablefisher.pipeline.config.model import Config
from stablefisher.pipeline.config.sources import source_of, summaries_source
from stablefisher.pipeline.config.suite import SimulationList
from stablefisher.pipeline.jobs.ownership import DONE
from stablefisher.pipeline.jobs.parts import fiducial_seeds, sample_of
from stablefisher.pipeline.stages.recipes import FileBatchRecipe, SampleRecipe, files_stamp
from stablefisher.settings import script_of
from stablefisher.statistics.custom import code_digest
from stablefisher.statistics.measurement import FULL
from stablefisher.statistics.vvf import VoronoiVolumeFunction
from stablefisher.suite.pattern import find_simulations, path_of
from stablefisher.suite.source import FIDUCIAL
from stablefisher.text.ranges import BATCH_PATTERN, format_ranges, parse_batch, parse_ranges

_USUAL_POINTS = 200  # taken for a statistic that is not stored yet

# Rates on one core, on the slow side of those in the benchmarks.
_CELLS_PER_SECOND = {"freud": 20e3, "clip": 150e3}
_BYTES_PER_SECOND = 30e6
_MESH_STEPS_PER_SECOND = 20e6
_FORECAST_MB_PER_SECOND = 4  # of what it holds

_HALOES_TIMES_MASS = 5e9  # roughly M n(>M), in Msun/h per (Mpc/h)³

_SHORT_JOB = 60.0  # core-seconds: long enough that starting it doesn't count
_LONG_JOB = 3600.0
_JOBS_PER_STAGE = 500  # above this, jobs grow longer rather than more numerous
_LARGEST_BATCH = 200
_LONGEST_NAME = 120  # a batch names a folder
_MOST_RANKS = 8
_BASE_MB = 600  # Python, the libraries and numba's compiler
_COVARIANCES_MB = 1000  # five matrices of the 5,000 points that a forecast may have

_SAMPLES_IN_A_JOB = 24  # their digests name its folder


@dataclass(frozen=True)
class Cost:
    """Of one job."""

    seconds: float  # core-seconds
    megabytes: float = 0.0  # a rank, above the base
    ranks: int = 1

    def minutes(self, attempt: int) -> int:
        """Four times the estimate and ten minutes to spare, doubled at each retry."""
        return math.ceil(10 + 4 * self.seconds / self.ranks / 60) * 2 ** (attempt - 1)

    def mem_mb(self, attempt: int) -> int:
        """For each rank, doubled at each retry."""
        return math.ceil(_BASE_MB + self.megabytes) * 2 ** (attempt - 1)


def files_in_a_job(size: float) -> int:
    """How many files of that many bytes a user's function is given in one job."""
    # Few values are possible, so that a file of slightly another size moves no batch.
    return next(n for n in (50, 10, 1) if n == 1 or function_of_files(n, size).seconds < _LONG_JOB)


def function_of_files(count: int, size: float) -> Cost:
    """A guess for a user's function of `count` files of that many bytes each."""
    return Cost(count * (_SHORT_JOB + size / _BYTES_PER_SECOND), 1000 + 4 * size / 1e6)


def forecasting(summaries: Iterable[str]) -> Cost:
    """Of a job that holds six copies of those files' numbers, and some of their covariance.

    Snakemake asks again just before it submits a job, when the files are there.
    """
    megabytes = 6 * sum(map(_unpacked_bytes, summaries)) / 1e6 + _COVARIANCES_MB
    return Cost(300 + megabytes / _FORECAST_MB_PER_SECOND, megabytes)


def _unpacked_bytes(path: str) -> int:
    with suppress(OSError, zipfile.BadZipFile):
        if not path.lower().endswith(".npz"):
            return Path(path).stat().st_size
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    return 0


def bytes_in(paths: Iterable[str | Path]) -> int:
    """The size of those files and folders together."""
    return sum(stat.st_size for stat in file_stats(map(Path, paths)).values())


def file_stats(paths: Iterable[Path]) -> dict[str, os.stat_result]:
    """A folder, such as that of a snapshot in many pieces, stands for all the files in it."""
    files = (file for path in paths for file in (path, *sorted(path.rglob("*"))))
    return {str(file): file.stat() for file in files if file.is_file()}


@dataclass(frozen=True)
class Workload:
    """Estimates from the config alone, so that every process divides the work alike."""

    config: Config

    def tracers(self, sample: str) -> float:
        """About how many a sample has in a box."""
        config, settings = self.config, self.config.tracers[sample]
        assert config.box_size and config.particles
        resolved = config.particles**3 / 500
        hod = settings.hod
        if hod:
            galaxies = 10 ** (hod.sigma_log_m**2 - hod.log_m_min) + 5 * 10**-hod.log_m1
            return _HALOES_TIMES_MASS * config.box_size**3 * galaxies
        if settings.min_mass:
            return min(resolved, _HALOES_TIMES_MASS * config.box_size**3 / settings.min_mass)
        return settings.size(config.box_size, config.box.h or 0.7) or resolved

    def simulation(self, count: int) -> Cost:
        catalogs, particles = self.config.catalogs, self.config.particles
        assert catalogs and catalogs.simulate and particles
        mesh = (particles * catalogs.simulate.mesh_per_particle) ** 3
        seconds = mesh * catalogs.simulate.steps / _MESH_STEPS_PER_SECOND
        return Cost(count * seconds, (150 * particles**3 + 24 * mesh) / 1e6)

    def reading(self, size: float, samples: Iterable[str]) -> Cost:
        """Of selecting those samples from catalogues of `size` bytes in all."""
        kept = sum(map(self.tracers, samples))
        return Cost(size / _BYTES_PER_SECOND, 500 + 600 * kept / 1e6)

    def tessellation(
        self, sample: str, statistic: str, count: int, draws: Sequence[int], subboxes: int
    ) -> Cost:
        """Of those draws, in that many sub-boxes of each of `count` simulations."""
        tracers = self.tracers(sample)
        cells = tracers * self._drawn(statistic, draws) * subboxes / self.config.subboxes**3
        seconds = count * cells / _CELLS_PER_SECOND[self.config.engine]
        ranks = self.config.jobs.ranks or min(math.ceil(seconds / _SHORT_JOB / 2), _MOST_RANKS)
        return Cost(seconds, 500 + tracers * (200 + 20 * len(draws)) / 1e6, max(ranks, 1))

    def measurement(self, sample: str, statistic: str, count: int, draws: Sequence[int]) -> Cost:
        """Of any statistic; for the VVF, given the volumes."""
        tracers, box = self.tracers(sample), self.config.box
        measured = self.config.statistic(sample, statistic)
        seconds = sum(measured.seconds(tracers * self._drawn(statistic, [d]), box) for d in draws)
        return Cost(
            count * seconds, measured.megabytes(tracers, box) + 20 * tracers * len(draws) / 1e6
        )

    def gathering(self, simulations: int) -> Cost:
        """Of gathering one statistic of the whole suite."""
        values = simulations * self.config.subboxes**3 * _USUAL_POINTS
        return Cost(300 + simulations / 100, 400 + 200 * values / 1e6)

    def batch_size(self, simulations: int, catalog_bytes: float) -> int:
        """Simulations in a job, judged by the costliest stage."""
        config = self.config
        assert config.catalogs is not None
        costs = [
            self.simulation(1) if config.catalogs.simulate else self.reading(catalog_bytes, ())
        ]
        for sample, name in config.measured:
            draws = range(config.statistics[name].subsamples + 1)
            costs.append(self.measurement(sample, name, 1, draws))
            if isinstance(config.statistics[name], VoronoiVolumeFunction):
                costs.append(self.tessellation(sample, name, 1, draws, config.subboxes**3))
        each = max(cost.seconds for cost in costs)
        target = min(max(_SHORT_JOB, each * simulations / _JOBS_PER_STAGE), _LONG_JOB)
        return config.jobs.simulations or max(1, min(int(target / each), _LARGEST_BATCH))

    def pieces(
        self, sample: str, statistic: str, count: int, draws: Sequence[int]
    ) -> list[tuple[str, str]]:
        """The draws and the sub-boxes of each job that tessellates a batch of `count`."""
        jobs, subboxes = self.config.jobs, self.config.subboxes**3
        seconds = self.tessellation(sample, statistic, count, draws, subboxes).seconds
        wanted = math.ceil(seconds / (_SHORT_JOB * _MOST_RANKS if count == 1 else _LONG_JOB))
        # freud tessellates each draw by itself, whereas clip shares one search among the draws.
        if self.config.engine == "freud":
            by_draw = min(wanted, len(draws))
            by_subbox = math.ceil(wanted / by_draw)
        else:
            by_subbox = min(wanted, subboxes)
            by_draw = math.ceil(wanted / by_subbox)
        return [
            (some_draws, some_subboxes)
            for some_draws in split(draws, jobs.subsamples or math.ceil(len(draws) / by_draw))
            for some_subboxes in split(
                range(subboxes), jobs.subboxes or math.ceil(subboxes / by_subbox)
            )
        ]

    def _drawn(self, statistic: str, draws: Sequence[int]) -> float:
        """The tracers in those draws, in units of the full sample."""
        fraction = self.config.statistics[statistic].fraction
        return sum(1 if draw == FULL else fraction for draw in draws)


def split(numbers: Sequence[int], size: int) -> list[str]:
    """The fewest batches of at most `size`, as even as can be.

    >>> split(range(1, 11), 4)
    ['1-3', '4-6', '7-10']
    """
    count = math.ceil(len(numbers) / size)
    batches = []
    for index in range(count):
        part = numbers[index * len(numbers) // count : (index + 1) * len(numbers) // count]
        name = format_ranges(part)
        batches += [name] if len(name) <= _LONGEST_NAME else split(part, len(part) // 2)
    return batches


class Batches:
    """The batches of a config that has catalogues. `samples` holds every view of every sample."""

    def __init__(
        self, config: Config, suite: SimulationList, samples: Mapping[str, SampleRecipe]
    ) -> None:
        self._config, self._suite, self._samples = config, suite, samples
        self._folders = {name: sample.folder for name, sample in samples.items()}
        self._seeds = {name: fiducial_seeds(config, suite, one) for name, one in samples.items()}
        self._tracers: dict[tuple[str, str], dict[str, str]] = {}

    @cached_property
    def every(self) -> list[tuple[str, str]]:
        """The cosmology and seeds of every batch. All stages share them."""
        config, suite = self._config, self._suite
        size = source_of(config).size(
            suite, FIDUCIAL, suite.seeds[FIDUCIAL][:1], config.redshifts[0]
        )
        batch_size = Workload(config).batch_size(suite.size, size)
        # The fiducial seeds that a further view needs get batches of their own.
        with_views: set[int] = set()
        for name, seeds_of_view in self._seeds.items():
            if name != sample_of(name):
                with_views |= seeds_of_view
        batches = []
        for name, seeds in suite.seeds.items():
            apart = with_views if name == FIDUCIAL else set()
            for batch in cover(seeds, self._finished(name), batch_size, apart):
                batches.append((name, batch))
        return batches

    def of(self, sample: str) -> list[tuple[str, str]]:
        """The batches that one view of a sample is measured on."""
        return [batch for batch in self.every if self._has(sample, *batch)]

    def selected(self, digests: str) -> list[SampleRecipe]:
        """The samples that have one of these digests, which `+` joins."""
        wanted = digests.split("+")
        names = [name for name, folder in self._folders.items() if _digest_of(folder) in wanted]
        return [self._samples[name] for name in names]

    def tracer_folders(self, cosmology: str, seeds: str) -> dict[str, str]:
        """The folder of the job that has selected each sample of a batch, or that will."""
        if (cosmology, seeds) not in self._tracers:
            self._tracers[cosmology, seeds] = self._find_tracers(cosmology, seeds)
        return self._tracers[cosmology, seeds]

    def _find_tracers(self, cosmology: str, seeds: str) -> dict[str, str]:
        """One job selects all that are missing at one redshift, so that it reads each file once."""
        batch = f"{self._config.folder}/tracers/{cosmology}/{seeds}"
        job_of: dict[str, str] = {}  # by a sample's folder
        for done in sorted(Path(batch).glob(f"*/{DONE}")):
            if re.fullmatch("[0-9a-f+]+", done.parent.name):  # and not a user's copy
                job_of |= {sample.name: done.parent.name for sample in done.parent.glob("*@*")}

        needed = [name for name in self._samples if self._has(name, cosmology, seeds)]
        missing = defaultdict(list)  # the samples' folders, by redshift
        for name in needed:
            if self._folders[name] not in job_of:
                missing[self._config.redshift_of(sample_of(name))].append(self._folders[name])
        for folders in missing.values():
            for start in range(0, len(folders), _SAMPLES_IN_A_JOB):
                together = folders[start : start + _SAMPLES_IN_A_JOB]
                job = "+".join(sorted(map(_digest_of, together)))
                job_of |= dict.fromkeys(together, job)
        return {name: f"{batch}/{job_of[self._folders[name]]}" for name in needed}

    def _has(self, sample: str, cosmology: str, seeds: str) -> bool:
        if cosmology != FIDUCIAL:
            return not self._samples[sample].view.nuisance
        return not self._seeds[sample].isdisjoint(parse_ranges(seeds))

    def _finished(self, cosmology: str) -> set[str]:
        """The batches that some stage has finished."""
        folder = self._config.folder
        outputs = [
            *(done.parents[1] for done in folder.glob(f"tracers/{cosmology}/*/*/{DONE}")),
            *(done.parent for done in folder.glob(f"measurements/*/*/{cosmology}/*/{DONE}")),
            *(() if self._suite.paths else folder.glob(f"catalogs/{cosmology}/[0-9]*")),
        ]
        return {parse_batch(b.name)[0] for b in outputs if re.fullmatch(BATCH_PATTERN, b.name)}


def _digest_of(sample_folder: str) -> str:
    return sample_folder.rpartition("@")[2]


def cover(
    seeds: Iterable[int], finished: Iterable[str], size: int, apart: Iterable[int] = ()
) -> list[str]:
    """Batches that hold each seed once: finished ones where they fit, and new ones for the rest.

    The seeds of `apart`, which need more work, share no new batch with the others.

    >>> cover(range(1, 9), ["1-3", "2", "8-9"], size=10)
    ['1-3', '4-8']
    >>> cover(range(1, 9), [], size=10, apart=[1, 2])
    ['1-2', '3-8']
    """
    left, kept = set(seeds), []
    for name in sorted(finished, key=lambda name: (-len(parse_ranges(name)), name)):
        members = parse_ranges(name)
        if left.issuperset(members):
            left.difference_update(members)
            kept.append(name)
    first = left.intersection(apart)
    new = split(sorted(first), size) + split(sorted(left - first), size)
    return sorted(kept + new, key=parse_ranges)


def file_batches(config: Config, name: str) -> dict[str, FileBatchRecipe]:
    """The recipes of one entry of `summaries`, by `measured_files/<name>/<cosmology>/<seeds>`.

    A batch is a fixed stretch of seeds, so further runs leave the full ones as they are.
    """
    source = summaries_source(config.summaries[name], config)
    if not source.function:
        return {}
    simulations = find_simulations(source)
    size = config.jobs.simulations or files_in_a_job(bytes_in(simulations.files[:1]))
    batches: dict[str, list[Path]] = defaultdict(list)
    for cosmology, seeds in simulations.used.items():
        for seed in seeds:
            first = seed - seed % size
            batch = f"measured_files/{name}/{cosmology}/{first}-{first + size - 1}"
            batches[batch] += map(path_of, simulations.boxes[cosmology][seed].values())
    code = code_digest(script_of(source.function), source.depends_on)
    return {
        batch: FileBatchRecipe(
            function=source.function,
            options=source.options,
            depends_on=source.depends_on,
            code=code,
            files=tuple(map(str, paths)),
            stamp=files_stamp(file_stats(paths)),
        ).current()
        for batch, paths in batches.items()
    }
