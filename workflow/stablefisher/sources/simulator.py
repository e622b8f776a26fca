"""Catalogues from the built-in simulator."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from stablefisher.errors import InputError
from stablefisher.ranges import batch_name, parse_ranges
from stablefisher.simulate.cosmology import NAMES, Cosmology, parameter_limits
from stablefisher.sources.source import CatalogSource

if TYPE_CHECKING:
    from stablefisher.config.suite import Suite


class Simulator(CatalogSource):
    """One job simulates a batch of boxes into one folder, once for each redshift."""

    keys = ("simulate",)
    makes_boxes = True

    @property
    def description(self) -> str:
        return "the built-in simulator: approximate, with friends-of-friends haloes"

    def catalogs(
        self, suite: "Suite", results: str, cosmology: str, seeds: str, redshift: float
    ) -> list[str]:
        (folder,) = self.inputs(suite, results, cosmology, seeds, redshift)
        return [f"{folder}/{seed}.h5" for seed in parse_ranges(seeds)]

    def inputs(
        self, suite: "Suite", results: str, cosmology: str, seeds: str, redshift: float
    ) -> list[str]:
        batch = batch_name(seeds, self.design.other_redshift(redshift))
        return [f"{results}/catalogs/{cosmology}/{batch}"]

    def limits(self) -> dict[str, tuple[float, float]]:
        return parameter_limits(self.design.fiducial)

    def origin(self, values: Mapping[str, float]) -> dict[str, Any]:
        return {"simulator": self.block.simulate, "values": values}

    def faults(self, suite: "Suite") -> Iterator[str]:
        design = self.design
        assert self.block.simulate and design.box_size and design.particles
        unknown = [name for name in design.fiducial if name not in NAMES]
        if unknown:
            yield f"fiducial: the simulator knows {', '.join(NAMES)}, but not {', '.join(unknown)}"
            return
        for parameter in suite.baselines:
            yield f"parameters.{parameter}.baseline: the simulator needs none"
        try:
            for redshift in design.redshifts:
                self.block.simulate.check_box(design.box_size, design.particles, redshift)
            for cosmology in suite.cosmologies.values():
                Cosmology.from_values(cosmology.values)
        except InputError as error:
            yield f"catalogs.simulate: {error}"
