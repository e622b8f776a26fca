"""What a catalogue holds, and how dense a complete tracer sample it can give."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from stablefisher.catalogs.checks import BoxCheck
from stablefisher.catalogs.expected import Expected, particle_mass
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.ranking import (
    largest_complete,
    rank_keys,
    row_hashes,
    unresolved_places,
)
from stablefisher.catalogs.read import Stream
from stablefisher.catalogs.samples import TracerSettings, density_of
from stablefisher.catalogs.tracers import HaloCuts

_MASSES = ("m200b", "mvir", "mfof", "msub", "mass")
_DENSITY = "highest complete density"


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
