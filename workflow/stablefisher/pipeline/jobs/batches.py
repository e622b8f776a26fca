"""The batches that a suite is worked in, chosen so that those already finished are kept."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from stablefisher.pipeline.config.model import Config
from stablefisher.pipeline.config.sources import source_of, summaries_source
from stablefisher.pipeline.config.suite import SimulationList
from stablefisher.pipeline.jobs.ownership import DONE
from stablefisher.pipeline.jobs.parts import fiducial_seeds, sample_of
from stablefisher.pipeline.jobs.workload import (
    Workload,
    bytes_in,
    file_stats,
    files_in_a_job,
    split,
)
from stablefisher.pipeline.stages.recipes import FileBatchRecipe, SampleRecipe, files_stamp
from stablefisher.settings import script_of
from stablefisher.statistics.custom import code_digest
from stablefisher.suite.pattern import find_simulations, path_of
from stablefisher.suite.source import FIDUCIAL
from stablefisher.text.ranges import BATCH_PATTERN, parse_batch, parse_ranges

_SAMPLES_IN_A_JOB = 24  # their digests name its folder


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
