"""What each name in an expression stands for: a parameter, a derived one, or a result of CAMB."""

import math
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from stablefisher.errors import InputError, concerning
from stablefisher.fisher.parameters.expressions import Expression, Value, chained
from stablefisher.linear_theory import STEPS, linear, linear_slopes

# Other programs' names for the same parameter. Those that mean Ω to one program and Ω h² to
# another, such as omega_b, are left out.
SPELLINGS = {
    "Om": ("Om", "omegam", "Omega_m", "Omegam", "OmegaM", "Omega_M"),
    "Ob": ("Ob", "omegab", "Omega_b", "Omegab", "OmegaB"),
    "h": ("h",),
    "ns": ("ns", "n_s"),
    "As": ("As", "A_s"),
    "s8": ("s8", "sigma8", "sigma_8"),
    "Mnu": ("Mnu", "mnu", "M_nu"),
    "w": ("w", "w0", "w0_fld"),
    "Ok": ("Ok", "omk", "omegak", "Omega_k"),
}
USUAL = {spelling: name for name, spellings in SPELLINGS.items() for spelling in spellings}
# The parameters beyond flat ΛCDM, with the values that they have in it.
EXTENSIONS = {"Mnu": 0.0, "w": -1.0, "Ok": 0.0}
THETA = "theta_MC_100"
# The usual parameters of a suite that varies the first name in their place.
_IMPLIED = (
    ("H0", "h", "H0/100"),
    ("logA", "As", "1e-10*exp(logA)"),
    ("ombh2", "Ob", "ombh2/h**2"),
)
# Parameters that change σ8, and that CAMB is not told of here.
_BEYOND_CAMB = {"wa", "wa_fld", "neff", "n_eff", "nnu", "n_ur", "nrun", "alpha_s", "omch2"}
_LARGEST_AS, _LARGEST_S8 = 1e-6, 10.0


class Quantities:
    """Values and derivatives at the fiducial, by name.

    Args:
        varied: The parameters by which derivatives are taken.
        values: The fiducial values that are known, of those and of any others.
        derived: The expression of each derived parameter, which may use those before it.
        run_camb: If False, CAMB's results are left unknown.
    """

    def __init__(
        self,
        varied: Collection[str],
        values: Mapping[str, float],
        derived: Mapping[str, str],
        run_camb: bool = True,
    ) -> None:
        self._varied, self._values, self._run_camb = varied, values, run_camb
        self.derived: dict[str, Value] = {}
        for name, text in implied(varied, derived).items():
            with suppress(InputError):  # it is only missed by an expression that uses it
                self.derived[name] = self.evaluate(text)
        for name, text in derived.items():
            with concerning(f"derived parameter {name}"):
                if name in varied:
                    raise InputError("a varied parameter has that name already")
                self.derived[name] = self.evaluate(text)

    def evaluate(self, text: str) -> Value:
        """An expression's value and derivatives."""
        return Expression(text).evaluate(self._look_up)

    def lacking(self, value: Value) -> list[str]:
        """The parameters that a value depends on, and that have no fiducial value."""
        return [name for name in value.slopes if math.isnan(self._fiducial(name))]

    def _look_up(self, name: str) -> Value:
        if found := self._among(name, self.derived, self._varied):
            return found
        # σ8 follows from As, or the reverse, unless both are constants that are given.
        other = {"s8": "As", "As": "s8"}.get(USUAL.get(name, ""), "")
        given = self._among(name, self._values)
        source = self._among(other, self.derived, self._varied, () if given else self._values)
        if source or (name == THETA and not given):
            return self._from_camb(name, source)
        if given or name == "pi":
            return given or Value(math.pi, {})
        known = ", ".join(dict.fromkeys([*self._varied, *self._values, *self.derived]))
        raise InputError(
            f"{name} is no parameter with a fiducial value, nor an earlier derived one; there are "
            f"{known}"
        )

    def _among(self, name: str, *groups: Collection[str]) -> Value | None:
        """The quantity of that name, or of another spelling of it, in the first group with one."""
        for group in groups:
            if (own := spelled(name, group)) is not None:
                slopes = {own: 1.0} if own in self._varied else {}
                return self.derived.get(own) or Value(self._fiducial(own), slopes)
        return None

    def _fiducial(self, name: str) -> float:
        return self._values.get(spelled(name, self._values) or "", math.nan)

    def _from_camb(self, name: str, source: Value | None) -> Value:
        """σ8 from the `source` As, As from the `source` σ8, or with none the acoustic angle."""
        arguments = {}
        for own in STEPS:
            found = self._among(own, self.derived, self._varied, self._values)
            if not found and own not in EXTENSIONS:
                raise InputError(f"{name} comes from CAMB, which needs the fiducial value of {own}")
            arguments[own] = found or Value(EXTENSIONS[own], {})
        through = {own for one in arguments.values() for own in one.slopes}
        if beyond := [k for k in self._varied if k.lower() in _BEYOND_CAMB and k not in through]:
            raise InputError(
                f"{name} comes from CAMB, which is given only {', '.join(STEPS)} and the "
                f"amplitude, but it also changes with {beyond[0]}"
            )
        every = [*arguments.values(), *filter(None, [source])]
        if not self._run_camb or any(math.isnan(one.value) for one in every):
            return chained(math.nan, ((math.nan, one) for one in every))
        if source and not 0 < source.value < (_LARGEST_AS if USUAL[name] == "s8" else _LARGEST_S8):
            raise InputError(
                f"{name} comes from CAMB, which needs As near 2e-9 or σ8 near 0.8, not "
                f"{source.value:g}"
            )
        cosmology = {own: one.value for own, one in arguments.items()}
        centre = linear(cosmology)
        slopes = [(linear_slopes(cosmology, k), one) for k, one in arguments.items() if one.slopes]
        if not source:
            return chained(centre.theta, ((slope.theta, one) for slope, one in slopes))
        # σ8 = ratio · As^½, and As = ratio⁻² · σ8².
        of_ratio, of_source = (1, 0.5) if USUAL[name] == "s8" else (-2, 2)
        value = math.exp(of_ratio * centre.log_ratio) * source.value**of_source
        parts = [(value * of_ratio * slope.log_ratio, one) for slope, one in slopes]
        return chained(value, [*parts, (value * of_source / source.value, source)])


def implied(varied: Collection[str], derived: Collection[str]) -> dict[str, str]:
    """The expression of each usual parameter that a suite varies in another form.

    >>> implied(["Om", "H0"], [])
    {'h': 'H0/100'}
    """
    own = [*varied, *derived]
    return {name: text for key, name, text in _IMPLIED if key in varied and not spelled(name, own)}


def spelled(name: str, among: Iterable[str]) -> str | None:
    """That name, or another for the same parameter, if there is one among those.

    >>> spelled("sigma8", ["Om", "s8"]), spelled("S8", ["Om", "s8"])
    ('s8', None)
    """
    names = set(among)
    spellings = (name, *SPELLINGS.get(USUAL.get(name, ""), ()))
    return next((spelling for spelling in spellings if spelling in names), None)
