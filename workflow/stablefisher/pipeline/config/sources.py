"""Where a suite's catalogues and summaries come from, and whether their files are there."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from stablefisher.catalogs.files import catalog_stats
from stablefisher.errors import InputError
from stablefisher.pipeline.config.design import SuiteDesign
from stablefisher.pipeline.config.suite import SimulationList, Snapshot
from stablefisher.simulations.builtin.cosmology import Cosmology, parameter_limits
from stablefisher.simulations.command.chain import BoxSetup, LinkedStep, chain_faults, links
from stablefisher.simulations.command.folders import BOXES
from stablefisher.simulations.command.model import StepCommand
from stablefisher.suite.pattern import source_files
from stablefisher.suite.source import FIDUCIAL, External, SummariesSource
from stablefisher.text.ranges import batch_name, format_ranges, parse_ranges

_BYTES_PER_PARTICLE = 2  # of a halo list in text


class CatalogSource:
    """The user's own catalogues, which the workflow only reads. Its subclasses make them.

    In its methods, `results` is the results folder, and a batch is some `seeds` of one `cosmology`,
    written as ranges such as `1-10`, at one `redshift`.
    """

    makes_boxes = False  # with any seed and parameter values

    def __init__(self, design: SuiteDesign) -> None:
        assert design.catalogs is not None
        self.design, self.block = design, design.catalogs

    @property
    def description(self) -> str:
        """The source in a few words, for the report."""
        return str(self.block.path or self.block.sheet)

    def catalogs(
        self, suite: SimulationList, results: str, cosmology: str, seeds: str, redshift: float
    ) -> list[str]:
        """The path of the catalogue of each seed of a batch."""
        paths = (suite.paths[cosmology, seed, redshift] for seed in parse_ranges(seeds))
        return [str(Path(path).expanduser()) for path in paths]

    def inputs(self, results: str, cosmology: str, seeds: str, redshift: float) -> list[str]:
        """The workflow's own files that must exist before a batch can be read."""
        return []

    def limits(self) -> dict[str, tuple[float, float]]:
        """The lowest and highest value of each parameter that has limits, by the config's name."""
        return {}

    def faults(self, suite: SimulationList) -> Iterator[str]:
        """Whatever would keep it from giving the suite's catalogues, one message for each."""
        return iter(())

    def size(
        self, suite: SimulationList, cosmology: str, seeds: Sequence[int], redshift: float
    ) -> float:
        """About how many bytes these catalogues have, as known before any job has run."""
        if self.makes_boxes:
            assert self.design.particles
            return len(seeds) * _BYTES_PER_PARTICLE * self.design.particles**3
        paths = (suite.paths[cosmology, seed, redshift] for seed in seeds)
        return sum(stat.st_size for path in paths for stat in catalog_stats(path).values())


class SimulatorSource(CatalogSource):
    """One job simulates a batch of boxes into one folder, once for each redshift."""

    makes_boxes = True

    @property
    def description(self) -> str:
        return "the built-in simulator: approximate, with friends-of-friends haloes"

    def catalogs(
        self, suite: SimulationList, results: str, cosmology: str, seeds: str, redshift: float
    ) -> list[str]:
        (folder,) = self.inputs(results, cosmology, seeds, redshift)
        return [f"{folder}/{seed}.h5" for seed in parse_ranges(seeds)]

    def inputs(self, results: str, cosmology: str, seeds: str, redshift: float) -> list[str]:
        batch = batch_name(seeds, self.design.other_redshift(redshift))
        return [f"{results}/catalogs/{cosmology}/{batch}"]

    def limits(self) -> dict[str, tuple[float, float]]:
        return parameter_limits(self.design.fiducial)

    def faults(self, suite: SimulationList) -> Iterator[str]:
        design = self.design
        assert self.block.simulate and design.box_size and design.particles
        for parameter in suite.baselines:
            yield f"parameters.{parameter}.baseline: the simulator needs none"
        try:
            for redshift in design.redshifts:
                self.block.simulate.check_box(design.box_size, design.particles, redshift)
            for cosmology in suite.cosmologies.values():
                Cosmology.from_values(cosmology.values)
        except InputError as error:
            yield f"catalogs.simulate: {error}"


class CommandSource(CatalogSource):
    """Each step of each box is one job, and the last step's output is the catalogue."""

    makes_boxes = True

    @cached_property
    def chain(self) -> list[LinkedStep]:
        design = self.design
        assert self.block.command and design.box_size and design.particles
        box = BoxSetup(design.box_size, design.particles, design.redshift)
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
        self, suite: SimulationList, results: str, cosmology: str, seeds: str, redshift: float
    ) -> list[str]:
        catalog = f"{self.chain[-1].step.name}/{self._outputs[redshift]}"
        return [f"{results}/{BOXES}/{cosmology}/{seed}/{catalog}" for seed in parse_ranges(seeds)]

    def inputs(self, results: str, cosmology: str, seeds: str, redshift: float) -> list[str]:
        """An empty file stands for the boxes, which are no rule's output."""
        return [f"{results}/recipes/boxes/{cosmology}/{seeds}.ready"]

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

    def faults(self, suite: SimulationList) -> Iterator[str]:
        cosmologies = [self.design.fiducial, *(c.values for c in suite.cosmologies.values())]
        faults = list(chain_faults(self.chain, cosmologies, self.design.parameters))
        yield from faults
        for redshift in set(self.design.redshifts) - self._outputs.keys():
            yield (
                f"catalogs.snapshots: name the catalogue that the last step writes at redshift "
                f"{redshift:g}, as in {{{redshift:g}: out_3.list}}"
            )
        seed = suite.seeds[FIDUCIAL][0]  # the folder of every box has the same names in it
        of_one_box = {(FIDUCIAL, seed, z): name for z, name in sorted(self._outputs.items())}
        yield from repeated_catalogs(of_one_box)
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

    def commands(self, suite: SimulationList, cosmology: str) -> list[StepCommand]:
        """What each step does for the boxes of one cosmology."""
        alias = self.block.names.get(cosmology, cosmology)
        values = suite.cosmologies[cosmology].values
        return [link.command(cosmology, alias, values) for link in self.chain]

    @property
    def catalog_names(self) -> set[str]:
        """The catalogues that a finished box must have in its last step's folder."""
        return {self._outputs[z] for z in (self.design.redshift, *self.design.redshifts)}


def source_of(design: SuiteDesign) -> CatalogSource:
    """The source of a design that has `catalogs`."""
    assert design.catalogs is not None
    if design.catalogs.simulate:
        return SimulatorSource(design)
    return CommandSource(design) if design.catalogs.command else CatalogSource(design)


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
        # All the names of one file share its inode. One that is yet to be made has only its path.
        stats = list(catalog_stats(path).values())
        identity = (stats[0].st_dev, stats[0].st_ino) if stats else os.path.normpath(path)
        owner = owners.setdefault(identity, name)
        if owner != name:
            yield f"one file is given as two simulations, {owner} and {name}: {path}"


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
