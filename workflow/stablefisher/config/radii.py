"""Radii that are too large for the sub-boxes, found before any job runs."""

from collections.abc import Iterator

from stablefisher.config.background import expected
from stablefisher.config.model import Config
from stablefisher.config.suite import Suite
from stablefisher.statistics.settings import KNNSettings, RadialSettings


def radius_faults(config: Config, suite: Suite) -> Iterator[str]:
    """One fault for each statistic whose largest radius does not fit in every cosmology."""
    assert config.box_size is not None
    # A box is smallest in Mpc where h is largest. Where only the catalogues state h, it is unknown.
    h = max(expected(config, cosmology.values).h or 0 for cosmology in suite.cosmologies.values())
    for name in dict.fromkeys(name for _, name in config.measured):
        statistic = config.statistics[name]
        if isinstance(statistic, RadialSettings) and (unit := h if statistic.units == "Mpc" else 1):
            side = config.box_size / unit / config.subboxes
            if statistic.radii[1] > (limit := side * _reach(statistic, config.subboxes)):
                yield (
                    f"statistics.{name}.radii: {statistic.radii[1]:g} is too large for a "
                    f"{'sub-box' if config.subboxes > 1 else 'box'} of side {side:.4g} "
                    f"{statistic.units}; keep them under {limit:.4g}"
                )


def _reach(statistic: RadialSettings, subboxes: int) -> float:
    """The largest radius that fits, as a share of a sub-box's side."""
    if subboxes == 1 or not isinstance(statistic, KNNSettings):
        return 0.5
    # Every sub-box needs a query point whose sphere lies inside it.
    depths = [0.0] * subboxes
    for query in range(statistic.queries_per_side):
        subbox, place = divmod((query + 0.5) * subboxes / statistic.queries_per_side, 1)
        depths[int(subbox)] = max(depths[int(subbox)], min(place, 1 - place))
    return min(depths)
