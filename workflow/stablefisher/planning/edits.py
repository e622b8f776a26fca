"""Measurements that Snakemake would take as finished, though a change has outdated them."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from stablefisher.errors import InputError
from stablefisher.ranges import parse_ranges
from stablefisher.statistics.code import changed_modules
from stablefisher.statistics.custom import OwnStatistic
from stablefisher.statistics.measurement import read_provenance


def incomplete_batches(batches: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each folder among `batches` that lacks a simulation, with the reason."""
    for batch in filter(os.path.isdir, batches):
        wanted = {f"{seed}.h5" for seed in parse_ranges(Path(batch).name)}
        lacking = wanted - {file.name for file in Path(batch).iterdir()}
        if lacking:
            yield batch, f"{batch}: {min(lacking)} is missing"


def edited_batches(statistic: OwnStatistic, batches: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each folder among `batches` whose user's modules have changed, with the reason."""
    for batch in batches:
        # The last simulation of a batch lists every module that the job imported.
        last = Path(batch, f"{parse_ranges(Path(batch).name)[-1]}.h5")
        try:
            listed = read_provenance(last).get("modules", {})
        except (InputError, KeyError):
            continue
        changed = changed_modules(listed)
        if changed:
            yield batch, f"{statistic.function}: {changed[0]} changed"
