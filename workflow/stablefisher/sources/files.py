"""Catalogues that exist already, named by a pattern or a sample sheet."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from stablefisher.catalogs.files import catalog_stats
from stablefisher.ranges import parse_ranges
from stablefisher.sources.source import CatalogSource

if TYPE_CHECKING:
    from stablefisher.config.suite import Suite


class Files(CatalogSource):
    """The user's own catalogues, which the workflow only reads."""

    keys = ("path", "sheet")
    makes_boxes = False

    @property
    def description(self) -> str:
        return str(self.block.path or self.block.sheet)

    def catalogs(
        self, suite: "Suite", results: str, cosmology: str, seeds: str, redshift: float
    ) -> list[str]:
        return [
            str(Path(suite.paths[cosmology, s, redshift]).expanduser()) for s in parse_ranges(seeds)
        ]

    def inputs(
        self, suite: "Suite", results: str, cosmology: str, seeds: str, redshift: float
    ) -> list[str]:
        return list(batch_stats(suite, cosmology, parse_ranges(seeds), redshift))

    def input_stats(self, suite: "Suite") -> Iterator[os.stat_result]:
        for path in suite.paths.values():
            yield from catalog_stats(path).values()

    def size(self, suite: "Suite", cosmology: str, seeds: Sequence[int], redshift: float) -> float:
        return sum(stat.st_size for stat in batch_stats(suite, cosmology, seeds, redshift).values())


def batch_stats(
    suite: "Suite", cosmology: str, seeds: Sequence[int], redshift: float
) -> dict[str, os.stat_result]:
    """The status of every file of a batch's catalogues."""
    paths = (suite.paths[cosmology, seed, redshift] for seed in seeds)
    return {file: stat for path in paths for file, stat in catalog_stats(path).items()}
