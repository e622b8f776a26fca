"""The files that a config names: whether they are there, and whether they changed."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from stablefisher.catalogs.files import catalog_stats
from stablefisher.config.suite import Suite
from stablefisher.ranges import format_ranges
from stablefisher.summaries.settings import SummariesSource


def files_stamp(stats: dict[str, os.stat_result]) -> str:
    """A digest that changes with the files, even if an older one is copied in with its date."""
    facts = [(file, stat.st_size, stat.st_mtime_ns) for file, stat in stats.items()]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def path_faults(key: str, path: str) -> Iterator[str]:
    if re.search(r"\{.*\}|\n", path):
        yield f"{key}: Snakemake takes no path with braces or line breaks, as in {path!r}"


@cache
def _summaries_stats(source: str) -> dict[str, os.stat_result]:
    return {str(file): file.stat() for file in SummariesSource.model_validate_json(source).files()}


def summaries_stats(source: SummariesSource) -> dict[str, os.stat_result]:
    """The files of summaries measured elsewhere, looked up once however many rules ask."""
    return _summaries_stats(source.model_dump_json())


def catalog_faults(suite: Suite, downloadable: bool) -> Iterator[str]:
    """Catalogues that are missing, or that stand for two simulations."""
    missing = defaultdict(list)
    several = len({redshift for *_, redshift in suite.paths}) > 1
    owners: dict[tuple[int, int], str] = {}
    for (cosmology, seed, redshift), path in suite.paths.items():
        yield from path_faults("catalogs", path)
        if not (stats := catalog_stats(path)):
            missing[cosmology, redshift].append(seed)
            continue
        first, name = next(iter(stats.values())), f"{cosmology} seed {seed}"
        name += f" at z = {redshift:g}" * several
        if (owner := owners.setdefault((first.st_dev, first.st_ino), name)) != name:
            yield f"one file is given as two simulations, {owner} and {name}: {path}"
    if downloadable:
        return
    for (cosmology, redshift), seeds in missing.items():
        paths = [suite.paths[cosmology, seed, redshift] for seed in seeds]
        yield (
            f"no catalogue for {cosmology} seed {format_ranges(seeds)}: "
            + ", ".join(paths[:5] + ["..."] * (len(paths) > 5))
        )
