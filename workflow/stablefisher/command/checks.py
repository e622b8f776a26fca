"""Faults in a chain of steps that can be found before any simulation is paid for."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from stablefisher.command.chain import Link
from stablefisher.command.recipe import job_values, spectrum_values
from stablefisher.errors import InputError
from stablefisher.simulate.cosmology import NAMES, Cosmology

_SHAPE = ("Om", "Ob", "h", "ns")
_SINGLE_BRACES = re.compile(r"(?<![{$])\{\s*(\w+)\s*\}(?!\})")


def chain_faults(
    chain: Sequence[Link], cosmologies: Sequence[Mapping[str, float]], varied: Collection[str]
) -> Iterator[str]:
    """One message for each fault.

    Args:
        chain: The steps.
        cosmologies: The parameter values of each cosmology of the suite, the fiducial first.
        varied: The parameters whose values differ among them.
    """
    fiducial = cosmologies[0]
    faults = []
    for link in chain:
        try:
            faults += [f"step {link.step.name}: {fault}" for fault in _step_faults(link, fiducial)]
        except InputError as error:
            faults.append(f"step {link.step.name}: {error}")
    if not faults:
        faults += [*_spectrum_faults(chain, cosmologies), *_unused(chain, fiducial, varied)]
    return (f"catalogs.command: {fault}" for fault in faults)


def _stand_ins() -> dict[str, Any]:
    """Values like those that only a job knows, with which to try the templates."""
    return job_values(1, Path(), 2, 1, "mpiexec") | spectrum_values([[0.1, 5e3], [1.0, 70.0]], 0.8)


def _step_faults(link: Link, fiducial: Mapping[str, float]) -> Iterator[str]:
    given = [*link.values("", fiducial), *_stand_ins()]
    known = list(dict.fromkeys([*fiducial, *given]))
    ambiguous = fiducial.keys() & given
    ambiguous.discard("sigma8")  # the parameter and the spectrum's value mean the same
    for name in link.names & ambiguous:
        yield f"{name} is both a parameter and a value that the workflow gives; rename the first"
    for name in sorted(set(_SINGLE_BRACES.findall(link.step.run)).intersection(known)):
        yield f"run: a value takes double braces, as in {{{{ {name} }}}}"
    unknown = sorted(link.names.difference(known))
    if unknown:
        yield f"there is no value {', '.join(unknown)}; there are {', '.join(known)}"
        return
    if link.step.ranks > 1 and link.names.isdisjoint({"mpi", "ranks"}):
        yield "it has several ranks, but nothing starts them; put {{ mpi }} before the program"
    link.recipe("", "fiducial", fiducial).filled(_stand_ins())


def _spectrum_faults(
    chain: Sequence[Link], cosmologies: Sequence[Mapping[str, float]]
) -> Iterator[str]:
    """No parameter may be left out of the spectrum, or take a default, without the user's word."""
    fiducial = cosmologies[0]
    for name in chain[0].outside_spectrum:
        if name in NAMES:
            yield f"outside_spectrum: the linear power spectrum does depend on {name}"
    link = next((link for link in chain if link.spectrum(fiducial)), None)
    if link is None:
        return
    spectra = [spectrum.values for spectrum in map(link.spectrum, cosmologies) if spectrum]
    given = {NAMES.get(name) for name in fiducial}
    missing = [name for name in _SHAPE if name not in given]
    if given.isdisjoint({"As", "s8"}):
        missing.append("As or s8")
    if missing:
        yield f"the linear power spectrum needs {', '.join(missing)} in `fiducial`"
    unknown = [name for name in spectra[0] if name not in NAMES]
    if unknown:
        yield (
            f"the linear power spectrum knows {', '.join(NAMES)}, but not {', '.join(unknown)}. "
            "List in `outside_spectrum` those that leave it unchanged; for others, compute the "
            "spectrum in a step of your own"
        )
        return
    try:
        for values in spectra:
            Cosmology.from_values(values)
    except InputError as error:
        yield f"the linear power spectrum: {error}"


def _unused(
    chain: Sequence[Link], fiducial: Mapping[str, float], varied: Collection[str]
) -> Iterator[str]:
    """A parameter that no step uses changes no box, so its derivative would be only noise."""
    used = set().union(*(link.names for link in chain))
    for link in chain:
        spectrum = link.spectrum(fiducial)
        if spectrum:
            used |= spectrum.values.keys()
    if "parameters" in used:  # which hands a step all of them at once
        used.update(varied)
    for name in ("seed", *varied):
        if name not in used:
            yield f"no step uses {{{{ {name} }}}}, so the boxes would not depend on it"
