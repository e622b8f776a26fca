"""The steps of a config with their templates read, and what each of them uses."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from stablefisher.command.recipe import FROM_SPECTRUM, Spectrum, StepRecipe
from stablefisher.command.settings import CommandSettings, Step
from stablefisher.command.templates import names_in
from stablefisher.errors import InputError, concerning

_LEAST_K_RANGE = (1e-3, 20.0)  # h/Mpc, which is wide enough for a program to integrate σ8


@dataclass(frozen=True)
class Box:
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
class Link:
    """One step in its place in the chain. Its properties raise `InputError` for a bad file."""

    step: Step
    before: Step | None
    box: Box
    outside_spectrum: tuple[str, ...]

    @property
    def files(self) -> list[Path]:
        """The user's files that the step depends on."""
        named = (*self.step.templates.values(), *self.step.depends_on)
        return [Path(path).expanduser() for path in named]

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

    def recipe(self, cosmology: str, alias: str, parameters: Mapping[str, float]) -> StepRecipe:
        """The step's recipe for a cosmology, whose name for the user's programs is `alias`."""
        values = dict(parameters) | self.values(alias, parameters)
        return StepRecipe(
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
                with _existing(path).open("rb") as file:
                    digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
            except OSError as error:
                raise InputError(f"{path}: cannot be read ({error})") from error
        return digests


def links(settings: CommandSettings, box: Box) -> Iterator[Link]:
    """The steps in their order."""
    for before, step in zip((None, *settings.steps), settings.steps, strict=False):
        yield Link(step, before, box, settings.outside_spectrum)


def _existing(path: str) -> Path:
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"there is no file {path}")
    return file
