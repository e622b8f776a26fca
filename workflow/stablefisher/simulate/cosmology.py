"""The six parameters of the paper's Table 1."""

from dataclasses import dataclass

from stablefisher.errors import InputError

# Far wider than any data allow. Every universe inside them has expanded from a big bang.
_RANGES = {
    "Om": (0.1, 1.0),
    "ns": (0.5, 1.5),
    "h": (0.4, 1.0),
    "As": (1e-11, 2e-8),
    "Ob": (0.01, 0.15),
    "Ok": (-0.3, 0.3),
}


@dataclass(frozen=True)
class Cosmology:
    """ΛCDM with curvature and massless neutrinos; Λ makes up 1 − Om − Ok.

    `Om` is all matter, so raising `Ob` lowers the cold dark matter. `As` is at k = 0.05/Mpc.
    """

    Om: float = 0.3138
    ns: float = 0.9649
    h: float = 0.6736
    As: float = 2.0989e-9
    Ob: float = 0.0493
    Ok: float = 0.0

    def __post_init__(self) -> None:
        faults = [
            f"{name} = {getattr(self, name):g} is not between {low:g} and {high:g}"
            for name, (low, high) in _RANGES.items()
            if not low <= getattr(self, name) <= high
        ]
        if self.Ob >= self.Om:
            faults.append(f"Ob = {self.Ob:g} is not less than Om = {self.Om:g}, which includes it")
        if faults:
            raise InputError(f"cannot simulate this cosmology: {'; '.join(faults)}")

    def hubble(self, a: float) -> float:
        """H/H₀ at scale factor `a`, without radiation.

        >>> Cosmology(Om=1.0).hubble(0.25)
        8.0
        """
        return (self.Om / a**3 + self.Ok / a**2 + 1 - self.Om - self.Ok) ** 0.5
