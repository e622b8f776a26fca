"""The steps of a config with their templates read, and their faults, found before any runs."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from stablefisher.errors import InputError, concerning
from stablefisher.simulations.builtin.cosmology import NAMES, Cosmology
from stablefisher.simulations.command.model import CommandSettings, Spectrum, Step, StepCommand
from stablefisher.simulations.command.step import (
    FROM_SPECTRUM,
    Cores,
    fill_step,
    job_values,
    names_in,
    spectrum_values,
)
from stablefisher.storage import file_digest

_LEAST_K_RANGE = (1e-3, 20.0)  # h/Mpc, which is wide enough for a program to integrate σ8

_SHAPE = ("Om", "Ob", "h", "ns")
_SINGLE_BRACES = re.compile(r"(?<![{$])\{\s*(\w+)\s*\}(?!\})")


@dataclass(frozen=True)
class BoxSetup:
    """What all the boxes of a suite have in common."""

    box_size: float
    particles: int
    redshift: float

    @property
    def k_range(self) -> tuple[float, float]:
        """From half the fundamental mode to twice the particles' Nyquist wavenumber, at least."""
        low, high = _LEAST_K_RANGE
        fundamental = 2 * math.pi / self.box_size
        return min(low, fundamental / 2), max(high, fundamental * self.particles)


@dataclass(frozen=True)
class LinkedStep:
    """One step in its place in the chain. Its properties raise `InputError` for a bad file."""

    step: Step
    before: Step | None
    box: BoxSetup
    outside_spectrum: tuple[str, ...]

    @cached_property
    def templates(self) -> dict[str, str]:
        """The text of each template, by its name in the step's folder."""
        texts = {}
        for name, path in self.step.templates.items():
            try:
                texts[name] = _existing(path).read_text(encoding="utf-8-sig")
            except (OSError, UnicodeError) as error:
                raise InputError(f"{path}: cannot be read as UTF-8 text ({error})") from error
        return texts

    @cached_property
    def names(self) -> set[str]:
        """The values that the step's command and templates ask for."""
        texts = {self.step.templates[name]: text for name, text in self.templates.items()}
        names: set[str] = set()
        for where, text in (texts | {"run": self.step.run}).items():
            with concerning(where):
                names |= names_in(text)
        return names

    def values(self, cosmology: str, parameters: Mapping[str, float]) -> dict[str, Any]:
        """All that the config tells a step of its box, but for the parameters by their names."""
        values = vars(self.box) | {
            "cosmology": cosmology,
            "parameters": dict(parameters),
            "output": self.step.output,
        }
        if self.before:
            folder = f"../{self.before.name}"
            values |= {"input": f"{folder}/{self.before.output}", "input_folder": folder}
        return values

    def spectrum(self, parameters: Mapping[str, float]) -> Spectrum | None:
        """The linear power spectrum for these parameter values, if the step uses it."""
        if (self.names - parameters.keys()).isdisjoint(FROM_SPECTRUM):
            return None
        values = {n: v for n, v in parameters.items() if n not in self.outside_spectrum}
        return Spectrum(values=values, k_range=self.box.k_range)

    def command(self, cosmology: str, alias: str, parameters: Mapping[str, float]) -> StepCommand:
        """What the step does for a cosmology, whose name for the user's programs is `alias`."""
        values = dict(parameters) | self.values(alias, parameters)
        return StepCommand(
            cosmology=cosmology,
            step=self.step.name,
            run=self.step.run,
            output=self.step.output,
            templates=self.templates,
            depends_on=self._digests,
            values={name: value for name, value in values.items() if name in self.names},
            spectrum=self.spectrum(parameters),
            input=values["input"] if self.before else None,
        )

    @cached_property
    def _digests(self) -> dict[str, str]:
        digests = {}
        for path in self.step.depends_on:
            try:
                digests[path] = file_digest(_existing(path))
            except OSError as error:
                raise InputError(f"{path}: cannot be read ({error})") from error
        return digests


def links(settings: CommandSettings, box: BoxSetup) -> Iterator[LinkedStep]:
    """The steps in their order."""
    for before, step in zip((None, *settings.steps), settings.steps, strict=False):
        yield LinkedStep(step, before, box, settings.outside_spectrum)


def _existing(path: str) -> Path:
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"there is no file {path}")
    return file


def chain_faults(
    chain: Sequence[LinkedStep], cosmologies: Sequence[Mapping[str, float]], varied: Collection[str]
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
            faults += [
                f"step {link.step.name}: {fault}" for fault in _step_faults(link, cosmologies)
            ]
        except InputError as error:
            faults.append(f"step {link.step.name}: {error}")
    if not faults:
        faults += [*_spectrum_faults(chain, cosmologies), *_unused(chain, fiducial, varied)]
    return (f"catalogs.command: {fault}" for fault in faults)


def _stand_ins() -> dict[str, Any]:
    """Values like those that only a job knows, with which to try the templates."""
    spectrum = spectrum_values([[0.1, 5e3], [1.0, 70.0]], 0.8)
    return job_values(1, Path(), Cores(2, 1, "mpiexec")) | spectrum


def _step_faults(link: LinkedStep, cosmologies: Sequence[Mapping[str, float]]) -> Iterator[str]:
    fiducial = cosmologies[0]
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
    for values in cosmologies:
        moved = [f"{name} = {value:g}" for name, value in values.items() if value != fiducial[name]]
        with concerning(f"at {', '.join(moved)}") if moved else nullcontext():
            fill_step(link.command("", "fiducial", values), _stand_ins())


def _spectrum_faults(
    chain: Sequence[LinkedStep], cosmologies: Sequence[Mapping[str, float]]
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
    chain: Sequence[LinkedStep], fiducial: Mapping[str, float], varied: Collection[str]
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
