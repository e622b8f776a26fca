"""The list of the statistics. The config, its reference and the commands follow from it."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Discriminator, Tag

from stablefisher.statistics import custom, fourier, hmf, radial, vvf
from stablefisher.statistics.statistic import Statistic

STATISTICS: tuple[type[Statistic], ...] = (
    vvf.VoronoiVolumeFunction,
    hmf.MassFunction,
    fourier.PowerSpectrum,
    fourier.Bispectrum,
    radial.CorrelationFunction,
    radial.NearestNeighbours,
    custom.OwnStatistic,
)

BUILT_IN = {kind.tag(): kind for kind in STATISTICS if kind is not custom.OwnStatistic}


def _tag(block: Any) -> str:
    if isinstance(block, Statistic):
        return f"<{block.tag()}>"
    keys = block if isinstance(block, dict) else {}
    return "<function>" if "function" in keys else f"<{keys.get('kind')}>"


if TYPE_CHECKING:
    AnyStatistic = Statistic
else:
    AnyStatistic = Annotated[
        reduce(or_, (Annotated[kind, Tag(f"<{kind.tag()}>")] for kind in STATISTICS)),
        Discriminator(
            _tag,
            custom_error_type="unknown_statistic",
            custom_error_message=f"is not one of {', '.join(BUILT_IN)}, and has no `function` or "
            "such a `kind`",
        ),
    ]
