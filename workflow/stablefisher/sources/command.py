"""Catalogues from the user's own programs."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stablefisher.command.chain import Box, Link, links
from stablefisher.command.checks import chain_faults
from stablefisher.command.folder import BOXES
from stablefisher.command.run import is_there
from stablefisher.cosmology_names import FIDUCIAL
from stablefisher.errors import InputError
from stablefisher.ranges import parse_ranges
from stablefisher.simulate.cosmology import parameter_limits
from stablefisher.sources.source import CatalogSource
from stablefisher.stages.recipes import Recipe

if TYPE_CHECKING:
    from stablefisher.config.suite import Snapshot, Suite

_BYTES_PER_PARTICLE = 2  # of a halo list in text


class Command(CatalogSource):
    """Each step of each box is one job, and the last step's output is the catalogue."""

    keys = ("command",)
    makes_boxes = True

    @cached_property
    def chain(self) -> list[Link]:
        design = self.design
        assert self.block.command and design.box_size and design.particles
        box = Box(design.box_size, design.particles, design.redshift)
        return list(links(self.block.command, box))

    @cached_property
    def _outputs(self) -> dict[float, str]:
        """The catalogue in the last step's folder, by redshift."""
        further = {redshift: str(name) for redshift, name in self.block.snapshots.items()}
        return further | {self.design.redshift: self.chain[-1].step.output}

    @property
    def description(self) -> str:
        return "your own programs: " + ", then ".join(link.step.name for link in self.chain)

    def catalogs(
        self, suite: "Suite", results: str, cosmology: str, seeds: str, redshift: float
    ) -> list[str]:
        folders = self.inputs(suite, results, cosmology, seeds, redshift)
        return [f"{folder}/{self._outputs[redshift]}" for folder in folders]

    def inputs(
        self, suite: "Suite", results: str, cosmology: str, seeds: str, redshift: float
    ) -> list[str]:
        return [self._last_folder(results, cosmology, seed) for seed in parse_ranges(seeds)]

    def named(self, suite: "Suite", results: str) -> "Mapping[Snapshot, str]":
        """Those of one box, since the folder of every box has the same names in it."""
        seed = suite.seeds[FIDUCIAL][0]
        folder = self._last_folder(results, FIDUCIAL, seed)
        return {
            (FIDUCIAL, seed, z): f"{folder}/{name}" for z, name in sorted(self._outputs.items())
        }

    def limits(self) -> dict[str, tuple[float, float]]:
        """Those of the linear power spectrum, if a step uses it."""
        design = self.design
        if not (design.box_size and design.particles):
            return {}
        # This is also asked of a config with faults, which are then reported all together.
        with suppress(InputError):
            for link in self.chain:
                spectrum = link.spectrum(design.fiducial)
                if spectrum:
                    return parameter_limits(spectrum.values)
        return {}

    def faults(self, suite: "Suite") -> Iterator[str]:
        cosmologies = [self.design.fiducial, *(c.values for c in suite.cosmologies.values())]
        faults = list(chain_faults(self.chain, cosmologies, self.design.parameters))
        yield from faults
        for redshift in set(self.design.redshifts) - self._outputs.keys():
            yield (
                f"catalogs.snapshots: name the catalogue that the last step writes at redshift "
                f"{redshift:g}, as in {{{redshift:g}: out_3.list}}"
            )
        own, output = self.design.redshift, self.chain[-1].step.output
        if os.path.normpath(str(self.block.snapshots.get(own, output))) != output:
            yield (
                f"catalogs.snapshots: the catalogue at the config's redshift, {own:g}, is the last "
                f"step's output, {output}; list only the further redshifts"
            )
        if not faults and all("cosmology" not in link.names for link in self.chain):
            for parameter in suite.baselines:
                yield (
                    f"parameters.{parameter}.baseline: its boxes would be the fiducial's, since "
                    "no step uses {{ cosmology }}"
                )

    def origin(self, values: Mapping[str, float]) -> dict[str, Any]:
        snapshots = {repr(redshift): str(name) for redshift, name in self.block.snapshots.items()}
        return {"last_step": self.chain[-1].step.name, "snapshots": snapshots}

    def recipes(self, suite: "Suite") -> Iterator[tuple[str, Recipe]]:
        for link in self.chain:
            for name, cosmology in suite.cosmologies.items():
                recipe = link.recipe(name, self.block.names.get(name, name), cosmology.values)
                yield f"steps/{link.step.name}/{name}", recipe

    def input_stats(self, suite: "Suite") -> Iterator[os.stat_result]:
        return (file.stat() for link in self.chain for file in link.files)

    def lost(self, suite: "Suite", results: str) -> Iterator[tuple[str, str]]:
        """Snakemake would not miss a deleted catalogue whose tracers it still has."""
        output = self.chain[-1].step.output
        for cosmology, seeds in suite.seeds.items():
            for seed in seeds:
                folder = self._last_folder(results, cosmology, seed)
                if not Path(folder).is_dir():
                    yield folder, ""
                elif not is_there(Path(folder, output)):
                    yield folder, f"{folder}: {output} is missing"

    def size(self, suite: "Suite", cosmology: str, seeds: Sequence[int], redshift: float) -> float:
        return len(seeds) * _BYTES_PER_PARTICLE * self.chain[0].box.particles ** 3

    def _last_folder(self, results: str, cosmology: str, seed: int) -> str:
        return f"{results}/{BOXES}/{cosmology}/{seed}/{self.chain[-1].step.name}"
