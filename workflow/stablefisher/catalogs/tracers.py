"""One pass over a catalogue, which gives its tracer samples (section 2.2), or tells what it holds
and how dense a complete sample of it can be."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Bools, Floats
from stablefisher.catalogs.catalog import Catalog, wrap
from stablefisher.catalogs.checks import BoxCheck
from stablefisher.catalogs.expected import Expected, particle_mass
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.ranking import (
    KEY,
    Draw,
    RunningTop,
    Tags,
    largest_complete,
    rank_keys,
    redrawn,
    row_hashes,
    uniform,
    unresolved_places,
)
from stablefisher.catalogs.read import Stream
from stablefisher.catalogs.samples import MASS_ROUNDING, TracerSettings, density_of
from stablefisher.catalogs.source import Block
from stablefisher.catalogs.whole_particles import continuous_masses
from stablefisher.errors import InputError, concerning

_CONTINUOUS = "continuous mass"

_MASSES = ("m200b", "mvir", "mfof", "msub", "mass")
_DENSITY = "highest complete density"


def select_tracers(
    path: str | Path,
    samples: Mapping[str, TracerSettings],
    expected: Expected,
    read: ReadSettings,
    repeats: Mapping[str, int] | None = None,
) -> dict[str, Catalog]:
    """Each named sample of the catalogue at `path`, holding in memory little more than the samples.

    Tracers come highest ranked first (heaviest, where a sample isn't ranked), in an order that
    doesn't depend on the file's, with the sample's mass, ranking and `keep` columns.

    `repeats` may give a sample the index of another draw of its scatter or galaxies than the first.
    """
    stream = Stream(path, read, expected)
    check = BoxCheck(stream.known("box_size", "for the positions"))
    selections = [
        _SampleSelector(stream, name, settings, expected, (repeats or {}).get(name, 0))
        for name, settings in samples.items()
    ]
    for block in stream.blocks(name for one in selections for name in one.settings.columns):
        hashes = row_hashes(block[axis] for axis in "xyz")
        check.add(block, hashes)
        for selection in selections:
            selection.add(block, hashes)
    problem = check.problem()
    if problem:
        raise InputError(f"{path}: {problem}")
    return {selection.name: selection.tracers(check.rows) for selection in selections}


def check_header(
    path: Path, name: str, settings: TracerSettings, expected: Expected, read: ReadSettings
) -> None:
    """Refuse a catalogue whose header and columns would not give that sample."""
    _SampleSelector(Stream(path, read, expected), name, settings, expected, repeat=0)


class _SampleSelector:
    """One sample, while the catalogue goes by."""

    def __init__(
        self,
        stream: Stream,
        name: str,
        settings: TracerSettings,
        expected: Expected,
        repeat: int,
    ) -> None:
        usual_mass = settings.mass == TracerSettings.model_fields["mass"].default
        needed = settings.min_particles or settings.min_mass or settings.hod
        if usual_mass and not needed and settings.mass not in stream.columns:
            settings = settings.model_copy(update={"mass": None})  # no cut needs it
        self.name, self._stream, self.settings = name, stream, settings
        self._repeat = repeat if settings.is_drawn else 0
        self._where = f"{stream.path}: tracer sample {name!r}"
        self._box_size = stream.known("box_size", "for the positions")
        self._cuts = HaloCuts(stream, settings)
        self._ranking = [settings.ordered_by] if settings.ordered_by else []
        self._held = list(dict.fromkeys([*"xyz", *settings.kept, *settings.velocities]))
        if settings.redshift_space:
            self._shift = _shift_per_velocity(stream, expected)
        # Haloes are held from half the lightest mass that counts, to show the steps of the masses.
        self._lightest_held = 0.0
        if settings.hod:
            from stablefisher.catalogs.galaxies import lightest_host  # slow to import

            stream.known("omega_m", "for the radii of the galaxies' hosts")
            self._lightest_held = lightest_host(settings.hod) / 2
        elif settings.min_mass:
            self._lightest_held = settings.min_mass / 2

        self._h = 1.0
        if settings.needs_h:
            self._h = stream.known("h", "to count the tracers at a density in Mpc⁻³")
        self._count = settings.size(self._box_size, self._h)
        if self._count == 0:
            raise InputError(f"{self._where}: {settings.amount} is less than one halo in the box")
        self._resolved, self._unresolved = RunningTop(self._count), RunningTop(self._count)
        self._passed = self._checksum = 0
        self._lightest = math.inf  # the mass at which the resolved haloes begin
        # Of the haloes that scatter could bring into the sample, resolved or not.
        self._candidates, self._lowest_rank = 0, math.inf

    def add(self, block: Block, position_hashes: NDArray[np.uint64]) -> None:
        resolved, unresolved = self._cuts.split(block)
        if self._lightest_held:
            masses = block[str(self.settings.mass)]
            self._lightest = min(self._lightest, masses[resolved].min(initial=math.inf))
            if unresolved.any():
                self._lightest = min(self._lightest, self._cuts.least_mass)
            resolved = resolved & (masses >= self._lightest_held)
        ranks = self._cuts.ranks(block)
        if self.settings.scatter:
            ranks = self._scattered(ranks, self._tags(position_hashes), resolved | unresolved)
        keys = {KEY: rank_keys(ranks, position_hashes)}
        self._resolved.add(keys | {name: block[name] for name in self._held}, resolved)
        if self._count:
            self._unresolved.add(keys, unresolved)
        self._passed += int(resolved.sum())
        # Before the cuts, which differ between cosmologies even when the file is the same.
        hashes = row_hashes([block[name] for name in self._ranking], position_hashes)
        self._checksum = (self._checksum + int(hashes.sum())) % 2**64

    def _tags(self, position_hashes: Tags) -> Tags:
        """What each halo's random numbers follow from."""
        return redrawn(position_hashes, str(self._repeat)) if self._repeat else position_hashes

    def _scattered(self, ranks: Floats, tags: Tags, candidates: Bools) -> Floats:

        settings = self.settings
        assert settings.scatter
        if (ranks[candidates] < 0).any():
            raise InputError(
                f"{self._where}: scatter is in dex, but some values of {settings.rank_by} are "
                "negative"
            )
        positive = ranks[candidates & (ranks > 0)]
        self._candidates += len(positive)
        self._lowest_rank = min(self._lowest_rank, positive.min(initial=math.inf))
        return scattered(ranks, tags, settings.scatter)

    def tracers(self, haloes: int) -> Catalog:
        if not self._passed:
            raise InputError(
                f"{self._where}: no halo passes the cuts. Are masses in Msun/h (`units`), does "
                "`pid` mark the hosts (`hosts_only`), and is the particle count right "
                "(`min_particles`)?"
            )
        if self._count:
            self._check_complete(self._count)
            if self.settings.scatter:
                self._check_deep_enough(self._count, self.settings.scatter)
        catalog = self.settings.describe(self._stream.catalog(self._resolved.rows()))
        if self._lightest_held:
            with concerning(self._where):
                catalog = self._by_mass(catalog)
        axis = self.settings.redshift_space
        if axis:
            along = catalog.positions[:, "xyz".index(axis)]
            along[:] = wrap(along + self._shift * catalog[f"v{axis}"], self._box_size)
        catalog = replace(
            catalog,
            columns={name: catalog[name] for name in self.settings.kept if name in catalog},
            checksum=f"{self._checksum:016x}",
            selected_from=haloes,
        )
        return self.settings.describe(catalog)

    def _by_mass(self, haloes: Catalog) -> Catalog:
        """The haloes above the threshold, or their galaxies."""
        settings = self.settings
        tags = self._tags(row_hashes(haloes.positions.T))
        masses, lowest = continuous_masses(haloes.masses, tags, haloes.particle_mass)
        lowest = min(lowest, self._lightest)
        if settings.hod:
            from stablefisher.catalogs.galaxies import populate  # slow to import

            columns = haloes.columns | {"tag": tags, _CONTINUOUS: masses}
            return populate(replace(haloes, columns=columns), _CONTINUOUS, settings.hod, lowest)
        assert settings.min_mass
        if lowest > settings.min_mass:
            raise InputError(
                f"min_mass is {settings.min_mass:.4g} Msun/h, but the resolved haloes begin at "
                f"{lowest:.4g}, so the sample would be incomplete. Raise it, or lower "
                "`min_particles` if the catalogue has lighter haloes"
            )
        if masses.max() < settings.min_mass:
            raise InputError("no halo is above min_mass. Are masses in Msun/h (`units`)?")
        return haloes.take(masses >= settings.min_mass)

    def _check_deep_enough(self, count: int, scatter: float) -> None:
        """Refuse scatter that would bring in haloes from below the end of the catalogue."""

        settings, share = self.settings, 1.0
        threshold = -np.partition(np.concatenate(self._resolved.keys()).real, count - 1)[count - 1]
        if threshold > 0:
            margin = math.log10(threshold / self._lowest_rank) / scatter
            share = absent_share(margin, self._candidates / count)
        if share > settings.max_unresolved:
            how_many = f"about {share:.1%}" if share < 1 else "many"
            raise InputError(
                f"{self._where}: with {scatter:g} dex of scatter, {how_many} of the tracers would "
                f"have {settings.rank_by} below {self._lowest_rank:.4g}, where the catalogue ends. "
                f"A complete sample lacks at most {settings.max_unresolved:.2%}, so lower the "
                "scatter, or take fewer tracers"
            )

    def _check_complete(self, count: int) -> None:
        settings = self.settings
        places = unresolved_places(self._resolved.keys(), self._unresolved.keys())
        complete = largest_complete(places, min(count, self._passed), settings.max_unresolved)
        if complete == count:
            return
        if self._passed < count:
            cause = f"only {self._passed:,} pass the cuts"
        else:
            cause = (
                f"{np.count_nonzero(places <= count) / count:.2%} of the top {count:,} by "
                f"{settings.rank_by} have under {settings.min_particles} particles, and a "
                f"complete sample has at most {settings.max_unresolved:.2%}"
            )
        remedy = "No smaller sample passes"
        if complete and settings.density:
            density = density_of(complete, self._box_size, self._h)
            remedy = (
                f"Below it, the highest density that passes is {density!r} ({complete:,} haloes)"
            )
        elif complete:
            remedy = f"Below it, the highest count that passes is {complete}"
        raise InputError(
            f"{self._where}: {settings.amount} takes {count:,} haloes, but {cause}. {remedy}"
        )


def _shift_per_velocity(stream: Stream, expected: Expected) -> float:
    """(1 + z)/H(z), in Mpc/h per km/s: how far a peculiar velocity moves a halo's redshift."""
    redshift = stream.known("redshift", "for redshift space")
    if math.isclose(1 + redshift, 1):
        return 1 / 100
    omega_m = stream.known("omega_m", "for redshift space")
    return (1 + redshift) / (100 * expected.expansion_rate(redshift, omega_m))


class HaloCuts:
    """A sample's cuts, on a catalogue that is checked to have their columns."""

    def __init__(self, stream: Stream, settings: TracerSettings) -> None:
        self._settings, self._rank_by = settings, settings.ordered_by
        stream.require(settings.columns)
        if settings.mass:
            stream.columns.take_as_mass(settings.mass)
        self.least_mass = -np.inf
        if settings.min_particles:
            mass = stream.known("particle_mass", "for the particle cut (`min_particles`)")
            self.least_mass = settings.min_particles * mass * (1 - MASS_ROUNDING)

    def split(self, block: Block) -> tuple[Bools, Bools]:
        """The rows that pass every cut, and those that fail the particle cut alone."""
        settings = self._settings
        passed = np.ones(len(block["x"]), bool)
        if settings.hosts_only:
            passed &= block["pid"] == -1
        if settings.relaxed:
            # In single precision, so that an end such as 0.7 falls alike in text and binary files.
            low, high = np.float32(settings.relaxed[0]), np.float32(settings.relaxed[1])
            ratio = 2 * block["t_over_u"].astype(np.float32)
            passed &= (low <= ratio) & (ratio <= high)
        if not settings.mass:
            return passed, np.zeros_like(passed)
        resolved = block[settings.mass] >= self.least_mass
        return passed & resolved, passed & ~resolved

    def ranks(self, block: Block) -> Floats:
        """The values that put the haloes in order, highest first."""
        return block[self._rank_by] if self._rank_by else np.zeros(len(block["x"]))


def scattered(values: Floats, tags: Tags, scatter: float) -> Floats:
    """Each halo's value, moved by a Gaussian of `scatter` dex, as in abundance matching."""
    from scipy.special import ndtri  # slow to import

    return values * 10 ** (scatter * ndtri(uniform(tags, Draw.SCATTER)))


def absent_share(margin: float, haloes_per_tracer: float) -> float:
    """Roughly the share of a scattered sample that would come from below the catalogue's end.

    The haloes' abundance is continued downwards as a power law, with its mean slope between that
    end and the sample's threshold. Real ones flatten, so this errs on the high side.

    Args:
        margin: The threshold's height above the catalogue's lowest value, over the scatter.
        haloes_per_tracer: The size of the catalogue over that of the sample.
    """
    from scipy.special import ndtr  # slow to import

    # With N(> x) ∝ exp(−slope·x), that ratio is exp(slope·margin − slope²/2).
    discriminant = margin**2 - 2 * math.log(haloes_per_tracer)
    if margin <= 0 or discriminant < 0:
        return 1.0
    slope = margin - math.sqrt(discriminant)
    return float(ndtr(slope - margin) - haloes_per_tracer * ndtr(-margin))


def describe(
    path: str | Path,
    read: ReadSettings,
    expected: Expected,
    rank_by: str | None = None,
    mass: str | None = None,
    min_particles: int = TracerSettings().min_particles,
) -> dict[str, str]:
    """Labelled lines for a person to read. The cuts are the default ones that the file allows."""
    stream = Stream(path, read, expected)
    mass = mass or next((name for name in _MASSES if name in stream.columns), None)
    rank_by = rank_by or next((name for name in ("vpeak", "vmax") if name in stream.columns), mass)
    placed = stream.header.box_size is not None and all(axis in stream.columns for axis in "xyz")
    inferred = ""
    if placed and mass and stream.header.particle_mass is None:
        stream.require({mass.lower(): "for the particle cut"})
        stream.columns.take_as_mass(mass.lower())
        side = _particles_a_side(stream, mass.lower())
        if side:
            stream = Stream(path, read, replace(expected, particles=side))
            inferred = f" (from the masses, which fit {side}³ particles)"

    header = stream.header
    chunks = f", in {len(stream.files)} files" if len(stream.files) > 1 else ""
    lines = {
        "format": stream.format + chunks,
        "rows": "",
        "box": _stated(header.box_size, " Mpc/h"),
        "omega_m": _stated(header.omega_m),
        "h": _stated(header.h),
        "redshift": _stated(header.redshift and round(header.redshift, 6)),
        "particle mass": _stated(header.particle_mass, f" Msun/h{inferred}"),
        "columns": ", ".join(stream.columns),
    }
    if not placed:
        needs = "--box-size" if header.box_size is None else "x, y and z (--column)"
        return lines | {"rows": f"{stream.count_rows():,}", _DENSITY: f"unknown: give {needs}"}
    settings = TracerSettings(
        count=1,  # any number has the haloes ranked
        rank_by=rank_by or "",
        mass=mass,
        min_particles=min_particles if mass and header.particle_mass else 0,
        hosts_only="pid" in stream.columns,
        relaxed=TracerSettings().relaxed if "t_over_u" in stream.columns else None,
    )
    return lines | _survey(stream, settings, settings.min_particles == min_particles)


def _stated(value: float | None, unit: str = "") -> str:
    return "not stated" if value is None else f"{value:g}{unit}"


def _survey(stream: Stream, settings: TracerSettings, can_resolve: bool) -> dict[str, str]:
    """The lines that take a pass over the rows."""
    box_size = stream.known("box_size", "for the positions")
    cuts, check = HaloCuts(stream, settings), BoxCheck(box_size)
    hosts, resolved, unresolved = 0, [], []
    for block in stream.blocks(settings.columns):
        hashes = row_hashes(block[axis] for axis in "xyz")
        check.add(block, hashes)
        hosts += int(np.sum(block["pid"] == -1)) if settings.hosts_only else 0
        keys = rank_keys(cuts.ranks(block), hashes)
        passed, too_light = cuts.split(block)
        resolved.append(keys[passed])
        unresolved.append(keys[too_light])

    counts = [f"{check.rows:,}"]
    if settings.hosts_only:
        counts.append(f"{hosts:,} hosts")
    if settings.relaxed:
        relaxed = sum(map(len, resolved + unresolved))
        counts.append(
            f"{relaxed:,} relaxed hosts" if settings.hosts_only else f"{relaxed:,} relaxed"
        )
    lines = {"rows": "; ".join(counts)}
    problem = check.problem()
    if problem:
        return lines | {_DENSITY: f"none: {problem}"}
    if stream.header.h is None:
        return lines | {_DENSITY: "unknown: give --h"}
    if not can_resolve:
        needs = "--particles and --omega-m" if settings.mass else "--mass"
        return lines | {_DENSITY: f"unknown: give {needs}, or --min-particles 0"}
    most = sum(map(len, resolved))
    count = largest_complete(unresolved_places(resolved, unresolved), most, settings.max_unresolved)
    density = f"{density_of(count, box_size, stream.header.h)!r} Mpc⁻³ ({count:,} haloes)"
    keys_used = {"rank_by", "mass", "min_particles", "hosts_only", "relaxed"}
    return lines | {
        _DENSITY: density if count else "none: the top-ranked haloes are unresolved",
        "with the tracer settings": settings.model_dump_json(include=keys_used)
        .replace('"', "")
        .replace(":", ": ")
        .replace(",", ", "),
    }


def _particles_a_side(stream: Stream, mass: str) -> int | None:
    """The fewest particles a side for which the light haloes' masses are whole numbers of them."""
    omega_m, box_size = stream.header.omega_m, stream.header.box_size
    if omega_m is None or box_size is None:
        return None
    masses = np.unique(next(stream.blocks([mass]))[mass])
    lightest = masses[masses > 0][:20]
    sides = np.arange(16, 16385)
    counts = lightest / (particle_mass(omega_m, box_size, 1) / sides[:, None] ** 3)
    # The chance that twenty unrelated masses all lie this close to whole numbers is 10⁻¹⁴.
    whole = (np.abs(counts - counts.round()) < 0.1).all(axis=1)
    distinct = (np.diff(counts.round(), prepend=0) > 0).sum(axis=1) == 20
    fits = sides[whole & distinct]
    return int(fits[0]) if fits.size else None
