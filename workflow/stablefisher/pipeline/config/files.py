"""The files that a config names: whether they are there, and whether they changed."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache

from stablefisher.catalogs.files import catalog_stats
from stablefisher.pipeline.config.design import SuiteDesign
from stablefisher.pipeline.config.suite import SimulationList, Snapshot
from stablefisher.suite.pattern import source_files
from stablefisher.suite.source import External, SummariesSource
from stablefisher.text.ranges import format_ranges


def path_faults(key: str, path: str) -> Iterator[str]:
    if re.search(r"\{.*\}|\n", path):
        yield f"{key}: Snakemake takes no path with braces or line breaks, as in {path!r}"


def summaries_source(external: External, design: SuiteDesign) -> SummariesSource:
    """Summaries measured elsewhere, with all that the rest of a config says about them."""
    source = SummariesSource(
        **external.model_dump(),
        fiducial=design.fiducial,
        steps={name: varied.step for name, varied in design.parameters.items() if varied.step},
        labels={name: one.label for name, one in design.parameters.items() if one.label},
    )
    if not external.is_pattern:
        return source
    varied, seeds = design.parameters.items(), design.seeds
    return source.model_copy(
        update={
            "names": external.names or (design.catalogs.names if design.catalogs else {}),
            "offsets": {n: p.offsets for n, p in varied if "offsets" in p.model_fields_set},
            "run_columns": design.run_columns,
            "ignore_columns": design.ignore_columns,
            "baselines": {name: one.baseline for name, one in varied if one.baseline},
            "seed_counts": {name: one.seeds for name, one in varied if one.seeds},
            "fiducial_seeds": seeds and format_ranges(seeds.fiducial),
            "varied_seeds": seeds and format_ranges(seeds.variations or seeds.fiducial),
        }
    )


@cache
def _summaries_stats(source: str) -> dict[str, os.stat_result]:
    files = source_files(SummariesSource.model_validate_json(source))
    return {str(file): file.stat() for file in files}


def summaries_stats(source: SummariesSource) -> dict[str, os.stat_result]:
    """The files of summaries measured elsewhere, looked up once however many rules ask."""
    return _summaries_stats(source.model_dump_json())


def repeated_catalogs(paths: Mapping[Snapshot, str]) -> Iterator[str]:
    """One fault for each file that stands for two boxes, or for two redshifts of one box."""
    several_redshifts = len({redshift for *_, redshift in paths}) > 1
    owners: dict[object, str] = {}
    for (cosmology, seed, redshift), path in paths.items():
        name = f"{cosmology} seed {seed}"
        if several_redshifts:
            name += f" at z = {redshift:g}"
        owner = owners.setdefault(_file_identity(path), name)
        if owner != name:
            yield f"one file is given as two simulations, {owner} and {name}: {path}"


def _file_identity(path: str) -> object:
    """What all the names of one file share. A file that is yet to be made has only its path."""
    stats = list(catalog_stats(path).values())
    return (stats[0].st_dev, stats[0].st_ino) if stats else os.path.normpath(path)


def catalog_faults(suite: SimulationList, downloadable: bool) -> Iterator[str]:
    """Catalogues that are missing, or whose paths Snakemake can't take."""
    missing = defaultdict(list)
    for (cosmology, seed, redshift), path in suite.paths.items():
        yield from path_faults("catalogs", path)
        if not downloadable and not catalog_stats(path):
            missing[cosmology, redshift].append(seed)
    for (cosmology, redshift), seeds in missing.items():
        shown = [suite.paths[cosmology, seed, redshift] for seed in seeds[:5]]
        if len(seeds) > 5:
            shown.append("...")
        yield f"no catalogue for {cosmology} seed {format_ranges(seeds)}: {', '.join(shown)}"
