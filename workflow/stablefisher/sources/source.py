"""What the workflow asks of a source of catalogues."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from stablefisher.stages.recipes import Recipe

if TYPE_CHECKING:
    from stablefisher.config.design import Design
    from stablefisher.config.suite import Snapshot, Suite


class CatalogSource(ABC):
    """The source that a design's `catalogs` block chooses.

    In its methods, `results` is the results folder, and a batch is some `seeds` of one `cosmology`,
    written as ranges such as `1-10`, at one `redshift`.
    """

    keys: ClassVar[tuple[str, ...]]
    """The keys of `catalogs` that choose this source."""

    makes_boxes: ClassVar[bool]
    """Whether the workflow can have it make new boxes, with any seed and parameter values."""

    def __init__(self, design: "Design") -> None:
        assert design.catalogs is not None
        self.design, self.block = design, design.catalogs

    @property
    @abstractmethod
    def description(self) -> str:
        """The source in a few words, for the report."""

    @abstractmethod
    def catalogs(
        self, suite: "Suite", results: str, cosmology: str, seeds: str, redshift: float
    ) -> list[str]:
        """The path of the catalogue of each seed of a batch."""

    @abstractmethod
    def inputs(
        self, suite: "Suite", results: str, cosmology: str, seeds: str, redshift: float
    ) -> list[str]:
        """The files and folders that must exist before a batch can be read."""

    def named(self, suite: "Suite", results: str) -> "Mapping[Snapshot, str]":
        """The catalogues whose names the user chose, and so may have chosen twice."""
        return suite.paths

    def limits(self) -> dict[str, tuple[float, float]]:
        """The lowest and highest value of each parameter that has limits, by the config's name."""
        return {}

    def faults(self, suite: "Suite") -> Iterator[str]:
        """Whatever would keep it from giving the suite's catalogues, one message for each."""
        return iter(())

    def origin(self, values: Mapping[str, float]) -> dict[str, Any]:
        """The fields of a `CatalogRecipe` that say how the boxes with these values are made."""
        return {}

    def recipes(self, suite: "Suite") -> Iterator[tuple[str, Recipe]]:
        """The recipes of its own jobs, by the name of the folder of each."""
        return iter(())

    def input_stats(self, suite: "Suite") -> Iterator[os.stat_result]:
        """The status of the user's files that it reads, which no run may remove."""
        return iter(())

    def lost(self, suite: "Suite", results: str) -> Iterator[tuple[str, str]]:
        """The outputs to make whatever Snakemake finds, each with a reason or an empty string."""
        return iter(())

    def size(self, suite: "Suite", cosmology: str, seeds: Sequence[int], redshift: float) -> float:
        """About how many bytes these catalogues have, as known before any job has run."""
        return 0.0
