"""The batches in which a user's function is given the files of a suite."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from stablefisher.pipeline.config.files import summaries_source
from stablefisher.pipeline.config.model import Config
from stablefisher.pipeline.jobs.workload import files_in_a_job
from stablefisher.pipeline.stages.recipes import FileBatchRecipe, files_stamp
from stablefisher.statistics.code import code_digest
from stablefisher.statistics.function_keys import script_of
from stablefisher.suite.pattern import find_simulations, path_of

FOLDER = "measured_files"  # in the results, and among the recipes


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
            batch = f"{FOLDER}/{name}/{cosmology}/{first}-{first + size - 1}"
            batches[batch] += map(path_of, simulations.boxes[cosmology][seed].values())
    code = code_digest(script_of(source.function), source.depends_on)
    return {
        batch: FileBatchRecipe(
            function=source.function,
            options=source.options,
            depends_on=source.depends_on,
            code=code,
            files=tuple(map(str, paths)),
            stamp=files_stamp(_stats(paths)),
        ).current()
        for batch, paths in batches.items()
    }


def bytes_in(paths: Iterable[str | Path]) -> int:
    """The size of those files and folders together."""
    return sum(stat.st_size for stat in _stats(map(Path, paths)).values())


def _stats(paths: Iterable[Path]) -> dict[str, os.stat_result]:
    """A folder, such as that of a snapshot in many pieces, stands for all the files in it."""
    files = (file for path in paths for file in (path, *sorted(path.rglob("*"))))
    return {str(file): file.stat() for file in files if file.is_file()}
