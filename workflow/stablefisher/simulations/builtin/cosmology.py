"""The six parameters of the paper's Table 1, with σ8 and the dark energy's equation of state."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Self

from stablefisher.errors import InputError

# Far wider than any data allow.
RANGES = {
    "Om": (0.1, 1.0),
    "ns": (0.5, 1.5),
    "h": (0.4, 1.0),
    "As": (1e-11, 2e-8),
    "Ob": (0.01, 0.15),
    "Ok": (-0.3, 0.3),
    "s8": (0.1, 2.0),
    "w0": (-1.5, -0.5),
    "Mnu": (0.0, 0.0),  # so that a fiducial cosmology with massless neutrinos may say so
}
# The parameter that each name in a config stands for.
NAMES = {name: name for name in RANGES} | {"sigma8": "s8", "w": "w0"}


@dataclass(frozen=True)
class Cosmology:
    """Cold dark matter, baryons, curvature, massless neutrinos and dark energy of constant `w0`.

    `Om` is all matter, so raising `Ob` lowers the cold dark matter. Dark energy makes up
    1 − Om − Ok. `As` is at k = 0.05/Mpc. If `s8` is given, it sets the amplitude in place of `As`.
    """

    Om: float = 0.3138
    ns: float = 0.9649
    h: float = 0.6736
    As: float = 2.0989e-9
    Ob: float = 0.0493
    Ok: float = 0.0
    s8: float | None = None
    w0: float = -1.0

    def __post_init__(self) -> None:
        faults = [
            f"{name} = {value:g} is not between {RANGES[name][0]:g} and {RANGES[name][1]:g}"
            for name, value in vars(self).items()
            if value is not None and not RANGES[name][0] <= value <= RANGES[name][1]
        ]
        if self.Ob >= self.Om:
            faults.append(f"Ob = {self.Ob:g} is not less than Om = {self.Om:g}, which includes it")
        if not faults and min(self._hubble_squared(step / 200) for step in range(1, 200)) <= 0:
            faults.append("with these Om, Ok and w0 the universe had no big bang")
        if faults:
            raise InputError(f"cannot simulate this cosmology: {'; '.join(faults)}")

    @classmethod
    def from_values(cls, values: Mapping[str, float]) -> Self:
        """The cosmology with these values, under any of `NAMES`. The others take their defaults."""
        unknown = ", ".join(name for name in values if name not in NAMES)
        if unknown:
            raise InputError(f"the simulator knows {', '.join(NAMES)}, but not {unknown}")
        given: dict[str, str] = {}
        for name in values:
            quantity = "s8" if name == "As" else NAMES[name]
            other = given.setdefault(quantity, name)
            if other != name:
                raise InputError(f"{other} and {name} set the same thing; give only one of them")
        fields = {NAMES[name]: value for name, value in values.items()}
        mass = fields.pop("Mnu", 0)
        if mass:
            raise InputError(f"cannot simulate this cosmology: Mnu = {mass:g}, but must be 0")
        return cls(**fields)

    @property
    def values(self) -> dict[str, float]:
        """Its parameters, with the one amplitude that counts."""
        every = asdict(self)
        del every["s8" if self.s8 is None else "As"]
        return every

    def hubble(self, a: float) -> float:
        """H/H₀ at scale factor `a`, without radiation.

        >>> Cosmology(Om=1.0).hubble(0.25)
        8.0
        """
        return self._hubble_squared(a) ** 0.5

    def _hubble_squared(self, a: float) -> float:
        # The last term is exactly 0 for Λ, so it adds no rounding error there.
        with_lambda = self.Om / a**3 + self.Ok / a**2 + 1 - self.Om - self.Ok
        return with_lambda + (1 - self.Om - self.Ok) * (a ** (-3 * (1 + self.w0)) - 1)


def with_defaults(values: Mapping[str, float]) -> dict[str, float]:
    """Every parameter that a simulation takes, so that one cosmology is always written alike.

    >>> with_defaults({"sigma8": 0.8}) == with_defaults({"s8": 0.8, "Ob": 0.0493, "Mnu": 0})
    True
    """
    return Cosmology.from_values(values).values


def defaults_beside(given: Iterable[str], varied: Iterable[str]) -> dict[str, float]:
    """The defaults of flat ΛCDM's parameters, and of the varied ones, but for those that are given.

    >>> defaults_beside(["Om", "h", "sigma8"], varied=["Om", "w"])
    {'Ob': 0.0493, 'ns': 0.9649, 'w': -1.0}
    """
    stated = {NAMES[name] for name in given}
    if "s8" in stated:
        stated.add("As")
    defaults = {name: x for name, x in Cosmology().values.items() if name not in stated}
    wanted = ["Om", "Ob", "h", "ns", "As", *varied]
    return {name: defaults[NAMES[name]] for name in wanted if NAMES.get(name) in defaults}


def parameter_limits(names: Iterable[str]) -> dict[str, tuple[float, float]]:
    """The lowest and highest value that can be simulated, for each of `names` that is known.

    >>> parameter_limits(["Om", "w", "fNL"])
    {'Om': (0.1, 1.0), 'w': (-1.5, -0.5)}
    """
    return {name: RANGES[NAMES[name]] for name in names if name in NAMES}
