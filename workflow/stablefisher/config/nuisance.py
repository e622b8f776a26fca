"""Nuisance parameters: settings of a tracer sample that are varied on the fiducial boxes."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

from pydantic import Field, PositiveFloat

from stablefisher.catalogs.settings import TracerSettings
from stablefisher.errors import InputError
from stablefisher.settings import Settings

Setting = Literal["min_mass", "density", "log_m_min", "sigma_log_m", "log_m0", "log_m1", "alpha"]

_USUAL_STEP = 0.05


class Nuisance(Settings):
    """A setting of a tracer sample that forecasts marginalise over. It costs no simulations."""

    setting: Setting | None = None
    """The key of the sample, or of its `hod`, that is varied. It is needed only if you give the
    nuisance parameter another name."""

    tracers: str | None = None
    """The tracer sample whose setting is varied. It is needed only if several samples have that
    setting."""

    step: PositiveFloat | None = None
    """The setting is lowered and raised by this much, in its own units. The default is 5% of
    `min_mass` or `density`, and 0.05 for a parameter of the HOD."""

    seeds: int = Field(default=500, ge=2)
    """The derivative is taken on the first fiducial boxes, up to this number of them."""

    label: str | None = None
    r"""The parameter's symbol in figures and tables, as LaTeX without dollar signs, such as
    `M_{\rm min}`."""

    def of(self, name: str, samples: Mapping[str, TracerSettings]) -> "Varied":
        """This parameter with its defaults filled in. An `InputError` says why it can't be."""
        setting = self.setting or name
        if setting not in get_args(Setting):
            raise InputError(f"give its `setting`, one of {', '.join(get_args(Setting))}")
        if self.tracers and self.tracers not in samples:
            raise InputError(f"there is no tracer sample {self.tracers}")
        values = {}
        for sample in [self.tracers] if self.tracers else samples:
            value = getattr(_block(samples[sample], setting), setting, None)
            if value is not None:
                values[sample] = value
        if not values:
            raise InputError(f"{self.tracers or 'each tracer sample'} lacks a {setting} to vary")
        if len(values) > 1:
            raise InputError(
                f"{' and '.join(values)} each have a {setting}; name one in `tracers`, and give "
                "any other a nuisance parameter of its own"
            )
        ((sample, value),) = values.items()
        usual = _USUAL_STEP * (value if setting in TracerSettings.model_fields else 1)
        return Varied(sample, setting, value, self.step or float(f"{usual:.10g}"))


class Varied(NamedTuple):
    """Which setting of which sample a nuisance parameter varies."""

    sample: str
    setting: str
    fiducial: float
    step: float

    def moved(self, sample: TracerSettings, offset: int) -> TracerSettings:
        """The sample with this setting moved by that many steps."""
        keys = sample.model_dump()
        block = keys if self.setting in keys else keys["hod"]
        block[self.setting] = self.fiducial + offset * self.step
        return TracerSettings.checked(**keys)


def _block(sample: TracerSettings, setting: str) -> Settings | None:
    return sample if setting in TracerSettings.model_fields else sample.hod
